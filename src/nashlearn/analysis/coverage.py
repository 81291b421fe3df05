"""Apply the bounds to a concrete game: find the facts that they need, or the reason why none applies."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nashlearn.analysis.bounds import Curve, Method, bound, bound_curve, bounds
from nashlearn.analysis.certificate import Certificate
from nashlearn.analysis.certification.certify import certify
from nashlearn.analysis.moments.recursion import Moments, is_linear
from nashlearn.analysis.noise_estimate import estimate_noise
from nashlearn.analysis.predict import predictable
from nashlearn.core.errors import InputError
from nashlearn.core.inheritance import is_built_in
from nashlearn.core.types import Floats
from nashlearn.engine.result import Result
from nashlearn.equilibria.solution import Solution, solved_from
from nashlearn.games.game import Game, as_game
from nashlearn.games.matrices import is_sparse
from nashlearn.games.noise import Feedback, as_feedback, is_described
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.games.scales import residual_step, steepness
from nashlearn.learners.learner import Learner
from nashlearn.numerics.vectors import length

SLACK = 1e-6  # relative to the equilibrium, which `solve` finds to 1e-8
LARGEST, LARGEST_DENSE, LARGEST_SAMPLED = 10_000, 1000, 50  # coordinates up to which a run's game is solved
EXACT_WORK = 1e9  # in the units of `Moments.work`

ROOM = 1e6  # a bound that lies further above the run would flatten its plot


class Coverage:
    """What is known about a game, its noise and a start. Each fact is found when it is first needed.

    With `solvable` false the equilibrium is not looked for, and so there is no bound.
    """

    def __init__(self, game: Game, noise: Feedback | None = None, x0: Any = None, *, solvable: bool = True) -> None:
        self.game, self.noise, self.solvable = as_game(game), as_feedback(noise), solvable
        self.x0 = self.game.space.start(x0)
        if noise is not None:  # for a black box, None means exact payoffs
            self.noise.check(self.game)

    @cached_property
    def _certified(self) -> Certificate | InputError:
        try:
            found = certify(self.game)
            if found.verdict == "sampled" and (region := found.region) and (np.clip(self.x0, *region) != self.x0).any():
                return certify(self.game, (np.minimum(region.lower, self.x0), np.maximum(region.upper, self.x0)))
            return found
        except InputError as error:
            return error

    @cached_property
    def _solved(self) -> Solution | InputError:
        if not self.solvable:
            return InputError(f"With {self.game.dimension:,} coordinates it was not looked for. Try solve.")
        try:
            return solved_from(self.game, self.x0)
        except InputError as error:
            return error

    @property
    def certificate(self) -> Certificate | None:
        return None if isinstance(self._certified, InputError) else self._certified

    @property
    def solution(self) -> Solution | None:
        return None if isinstance(self._solved, InputError) else self._solved

    @property
    def refuted(self) -> bool:
        return self.certificate is not None and self.certificate.verdict == "refuted"

    @property
    def verdict(self) -> str:
        found = self._certified
        if isinstance(found, InputError):
            return f"unknown. {found}"
        if self.refuted:
            return f"refuted: {found.basis}. {found.hint or found.advice}"
        detail = f", {found.region}" if found.verdict == "sampled" else ""
        return f"{found.verdict}{found.proviso}, with constant {found.summary()['constant']}{detail}"

    @property
    def unsolved(self) -> str | None:
        """Why no equilibrium is known."""
        return str(self._solved) if isinstance(self._solved, InputError) else self._solved.reason

    @property
    def obstacle(self) -> str | None:
        """Why no bound applies, whatever the learner."""
        if self.game.shared is not None:
            return "shared limits are learnt as prices, and the priced game is in general not co-coercive"
        if self.noise.kind != "gradient" or self.game.black_box:
            return "the theorems need gradient feedback"
        if not is_described(self.noise):
            return f"{type(self.noise).__name__} observes in a way of its own, whose bias and variance are not known"
        for group in self.game.space.groups:
            if not is_built_in(type(group.sets)):
                return f"the theorems need convex action sets, and {type(group.sets).__name__} is not known to be one"
        if self.certificate is None or self.refuted:
            return f"the game is not {'' if self.refuted else 'known to be '}co-coercive"
        return (
            f"the theorems need an equilibrium, and none is known. {self.unsolved.rstrip('.')}"
            if self.unsolved
            else None
        )

    @property
    def doubt(self) -> str | None:
        """Why a bound would not be proved."""
        if self.certificate is None or self.certificate.verdict != "proved":
            return "the constant is sampled"
        return "the noise of a random game is sampled" if self.game.random else None

    @property
    def basis(self) -> str:
        return "sampled" if self.doubt else "proved"

    @property
    def proviso(self) -> str:
        return self.certificate.proviso if self.certificate else ""

    @property
    def standing(self) -> str:
        return f"not proved: {self.doubt}" if self.doubt else f"proved{self.proviso}"

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """All that `bound` takes but the learner and the rounds."""
        if self.obstacle:
            raise InputError(f"No bound applies: {self.obstacle}.")
        game, certificate, equilibrium = self.game, self.certificate, self._nearest_equilibrium()
        assert certificate is not None and certificate.constant is not None
        # A constant gradient is co-coercive with every constant.
        constant = certificate.constant if certificate.constant < math.inf else 1 / steepness(game, self.x0)
        slack = SLACK * length(equilibrium)
        distance = length(self.x0 - equilibrium) + slack
        known: dict[str, Any] = {
            "noise": self.noise,
            "constant": constant,
            "distance": distance,
            "equilibrium_norm": length(equilibrium) + slack,
            "dimension": game.dimension,
        }
        if game.random:
            known["noise"] = estimate_noise(game, self.noise, x0=self.x0, radius=2 * distance or None).noise
        if game.space.constrained:
            push = length(game.gradient(equilibrium)) + slack / constant
            return known | {"constrained": True, "gradient_norm": push, "residual_step": residual_step(game, self.x0)}
        return known | {name: bool(getattr(certificate, name)) for name in ("potential", "quadratic", "symmetric")}

    def _nearest_equilibrium(self) -> Floats:
        assert self.solution is not None
        known = self.solution.equilibria
        return known.nearest(self.x0) if known else self.solution.actions

    def bound(self, learner: Learner, rounds: int, method: str = "best", **facts: Any) -> float:
        return bound(learner, rounds=rounds, method=method, **self.arguments | facts)

    def bounds(self, learner: Learner, rounds: int, **facts: Any) -> dict[Method, float]:
        return bounds(learner, rounds=rounds, **self.arguments | facts)

    def curve(self, learner: Learner, rounds: int, method: str = "best", points: int = 30, **facts: Any) -> Curve:
        return bound_curve(learner, rounds=rounds, method=method, points=points, **self.arguments | facts)


@dataclass
class Assessment:
    """What the theory says about a finished run."""

    lines: dict[str, str] = field(default_factory=dict)
    curves: dict[str, Curve] = field(default_factory=dict)  # for `Result.plot(bounds=...)`; labels state the basis
    certificate: Certificate | None = None
    solution: Solution | None = None


def assess(game: Game, learner: Learner, noise: Feedback | None, x0: Any, result: Result) -> Assessment:
    """The verdict, the bound and the distance to equilibrium for a run of `learn` with these arguments.

    It raises nothing: a run's result matters more than the remarks on it, so a part that fails says so in its line.
    """
    game, found = as_game(game), Assessment()
    dense = isinstance(game, QuadraticGame) and not is_sparse(game.A)
    largest = LARGEST_SAMPLED if game.sampled else LARGEST_DENSE if dense else LARGEST
    coverage = Coverage(game, noise, x0, solvable=game.dimension <= largest)

    def verdict() -> str:
        found.certificate = coverage.certificate
        return coverage.verdict

    def distance() -> str | None:
        found.solution = coverage.solution
        return _distance(coverage, result)

    parts: dict[str, Callable[[], str | None]] = {
        "co-coercive": verdict,
        "bound": lambda: _bound(coverage, learner, result, found.curves),
        "exact mean": lambda: _exact(coverage, learner, result, found.curves),
        "distance": distance,
    }
    for label, part in parts.items():
        try:
            line = part()
        except InputError as error:
            line = f"None applies. {error}" if label == "bound" else str(error)
        except Exception as error:
            line = f"not assessed, because of {type(error).__name__}: {error}"
        found.lines |= {label: line} if line else {}
    return found


def _bound(coverage: Coverage, learner: Learner, result: Result, curves: dict[str, Curve]) -> str:
    rounds, facts = int(result.rounds[-1]), {"residual_step": result.settings["residual_step"]}
    values = coverage.bounds(learner, rounds, **facts)
    method = min(values.keys() - {"time-average"}, key=lambda name: (values[name], name))
    if values[method] == math.inf:
        return "It overflows, because the noise grows with the action and the steps are long."
    drawn = {f"bound ({coverage.standing})": "best"}
    if "time-average" in values and "time_average" in result.records:
        drawn[f"bound on the time average ({'not proved' if coverage.doubt else coverage.standing})"] = "time-average"
    ceiling = ROOM * np.nanmax(result.squared_residual)
    for label, each in drawn.items():
        horizons, heights = coverage.curve(learner, rounds, each, **facts)
        if (visible := heights <= ceiling).any():
            curves[label] = Curve(horizons[visible], heights[visible])
    return f'{values[method]:.3g} on the mean squared residual at the end, by method "{method}" ({coverage.standing})'


def _exact(coverage: Coverage, learner: Learner, result: Result, curves: dict[str, Curve]) -> str | None:
    if not is_linear(learner) or coverage.game.dimension > LARGEST_DENSE:
        return None
    try:
        moments = Moments(predictable(coverage.game, coverage.noise), coverage.noise, coverage.x0)
    except InputError:
        return None
    if moments.work(learner) * result.rounds[-1] > EXACT_WORK:
        return None
    found = moments.residuals(learner, result.rounds)
    visible = (result.rounds > 0) & found.exact & (found.values >= moments.floor) & np.isfinite(found.values)
    if visible.any():
        curves["exact mean"] = Curve(result.rounds[visible], found.values[visible])
    if not found.exact[-1] or found.values[-1] < moments.floor:
        return "below rounding error at the end"
    return f"{found.values[-1]:.3g} at the end, over endlessly many replicas"


def _distance(coverage: Coverage, result: Result) -> str | None:
    solution = coverage.solution
    distances = result.distance[np.isfinite(result.distance)]
    if not distances.size:
        return None if solution and solution.converged else f"No equilibrium is known. {coverage.unsolved}"
    where = "from the nearest equilibrium found"
    if solution and solution.equilibria:
        dimension = solution.equilibria.dimension
        where = f"from the set of equilibria, which has dimension {dimension}" if dimension else "from the equilibrium"
    over = f" (root mean square over {len(distances):,} replicas)" if len(result.actions) > 1 else ""
    return f"{length(distances) / math.sqrt(len(distances)):.3g} {where}{over}"
