"""Apply the bounds to a concrete game: find the facts that they need, or the reason why none applies."""

import math
from functools import cached_property
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.analysis.bounds import Curve, Facts, Method, bound, bound_curve, bounds
from nashlearn.analysis.bounds.guarantees import USUAL_POINTS
from nashlearn.analysis.certificate import Certificate
from nashlearn.analysis.certification.certify import certify
from nashlearn.analysis.noise_estimate import estimate_noise
from nashlearn.analysis.verdicts import Basis, Verdict
from nashlearn.core.errors import InputError
from nashlearn.core.inheritance import is_built_in
from nashlearn.core.types import Floats
from nashlearn.equilibria.solution import Solution, solved_from
from nashlearn.games.game import Game, Playable, as_game
from nashlearn.games.noise import Feedback, FeedbackKind, as_feedback, is_described
from nashlearn.games.scales import residual_step, steepness
from nashlearn.learners.learner import Learner
from nashlearn.numerics.vectors import length

EQUILIBRIUM_ERROR = 1e-6  # of its norm: a hundred times the tolerance of `solve`


class _Constants(TypedDict):
    noise: Feedback
    constant: float
    distance: float
    equilibrium_norm: float


class Arguments(_Constants, Facts):
    """All that `bound` takes but the learner, the rounds and the method."""


class Coverage:
    """The bounds for one game, its noise and a start. Each fact that they need is found when it is first asked for.

    The constant comes from `certify`, the distance to the nearest known equilibrium from `solve`, and a random game's
    noise from `estimate_noise`.

    Args:
        game: A game or a ready model.
        noise: The noise that is added to the game's own.
        x0: The start. By default that of `learn`.
        solvable: If false the equilibrium is not looked for, and so there is no bound.

    Examples:
        >>> from nashlearn.analysis.coverage import Coverage
        >>> coverage = Coverage(nl.QuadraticGame([[-1]], [1]), nl.AbsoluteNoise(1))
        >>> round(coverage.bound(nl.SGD(nl.PowerSteps(1, 2 / 3, 4)), rounds=1000), 4), coverage.basis
        (0.0067, 'proved')
    """

    def __init__(
        self, game: Playable, noise: Feedback | None = None, x0: ArrayLike | None = None, *, solvable: bool = True
    ) -> None:
        self.game = as_game(game)
        self.noise = as_feedback(noise)
        self.solvable = solvable
        self.x0 = self.game.space.start(x0)
        if noise is not None:  # for a black box, None means exact payoffs
            self.noise.check(self.game)

    def bound(self, learner: Learner, rounds: int, method: Method | str = Method.BEST, **facts: Unpack[Facts]) -> float:
        """`nl.bound` for this game. `facts` add to those that were found, or replace them."""
        return bound(learner, rounds=rounds, method=method, **self._arguments_with(facts))

    def bounds(self, learner: Learner, rounds: int, **facts: Unpack[Facts]) -> dict[Method, float]:
        """Every bound that applies, by method."""
        return bounds(learner, rounds=rounds, **self._arguments_with(facts))

    def curve(
        self,
        learner: Learner,
        rounds: int,
        method: Method | str = Method.BEST,
        points: int = USUAL_POINTS,
        **facts: Unpack[Facts],
    ) -> Curve:
        """The bound along a run, at up to `points` horizons."""
        return bound_curve(learner, rounds=rounds, method=method, points=points, **self._arguments_with(facts))

    @property
    def certificate(self) -> Certificate | None:
        """From `certify`, over a region that holds the start. `None` if it refuses the game."""
        return None if isinstance(self._certified, InputError) else self._certified

    @property
    def solution(self) -> Solution | None:
        """From `solve`. `None` if it refuses the game."""
        return None if isinstance(self._solved, InputError) else self._solved

    @property
    def refuted(self) -> bool:
        """Whether the game is known not to be co-coercive."""
        return self.certificate is not None and self.certificate.verdict == Verdict.REFUTED

    @property
    def verdict(self) -> str:
        """The verdict in a sentence."""
        found = self._certified
        if isinstance(found, InputError):
            return f"unknown. {found}"
        if self.refuted:
            return f"{found.verdict}: {found.basis}. {found.hint or found.advice}"
        sentence = f"{found.verdict}{found.proviso}, with constant {found.summary()['constant']}"
        if found.verdict == Verdict.SAMPLED:
            return f"{sentence}, {found.region}"
        return sentence

    @property
    def basis(self) -> Basis:
        """`"proved"`, or `"sampled"` if the constant or the noise comes from samples."""
        return Basis.SAMPLED if self.why_unproved else Basis.PROVED

    @property
    def proviso(self) -> str:
        """That of the certificate: what a proved bound assumes, as words to follow "proved"."""
        return self.certificate.proviso if self.certificate else ""

    @property
    def basis_in_words(self) -> str:
        """Whether a bound is proved, with what it assumes or why it is not."""
        if self.why_unproved:
            return f"not proved: {self.why_unproved}"
        return f"{Basis.PROVED}{self.proviso}"

    @property
    def why_unproved(self) -> str | None:
        """Why a bound would not be proved."""
        if self.certificate is None or self.certificate.verdict != Verdict.PROVED:
            return "the constant is sampled"
        if self.game.random:
            return "the noise of a random game is sampled"
        return None

    @property
    def why_unsolved(self) -> str | None:
        """Why no equilibrium is known."""
        return str(self._solved) if isinstance(self._solved, InputError) else self._solved.reason

    @property
    def why_no_bound(self) -> str | None:
        """Why no bound applies, whatever the learner."""
        if self.game.shared is not None:
            return "shared limits are learnt as prices, and the priced game is in general not co-coercive"
        if self.noise.kind != FeedbackKind.GRADIENT or self.game.black_box:
            return "the theorems need gradient feedback"
        if not is_described(self.noise):
            return f"{type(self.noise).__name__} observes in a way of its own, whose bias and variance are not known"
        for group in self.game.space.groups:
            if not is_built_in(type(group.sets)):
                return f"the theorems need convex action sets, and {type(group.sets).__name__} is not known to be one"
        if self.certificate is None:
            return "the game is not known to be co-coercive"
        if self.refuted:
            return "the game is not co-coercive"
        if self.why_unsolved:
            return f"the theorems need an equilibrium, and none is known. {self.why_unsolved.rstrip('.')}"
        return None

    @cached_property
    def arguments(self) -> Arguments:
        """The keywords that `nl.bound` takes for this game.

        Raises:
            InputError: If no bound applies.
        """
        if self.why_no_bound:
            raise InputError(f"No bound applies: {self.why_no_bound}.")
        game = self.game
        certificate = self.certificate
        assert certificate is not None and certificate.constant is not None
        constant = certificate.constant
        if constant == math.inf:  # a constant gradient is co-coercive with every constant
            constant = 1 / steepness(game, self.x0)

        equilibrium = self._nearest_equilibrium()
        error = EQUILIBRIUM_ERROR * length(equilibrium)
        distance = length(self.x0 - equilibrium) + error
        arguments = Arguments(
            noise=self._all_noise(distance),
            constant=constant,
            distance=distance,
            equilibrium_norm=length(equilibrium) + error,
            dimension=game.dimension,
        )
        if game.space.constrained:
            arguments["constrained"] = True
            arguments["gradient_norm"] = length(game.gradient(equilibrium)) + error / constant
            arguments["residual_step"] = residual_step(game, self.x0)
        else:
            arguments["potential"] = bool(certificate.potential)
            arguments["quadratic"] = certificate.quadratic
            arguments["symmetric"] = certificate.symmetric
        return arguments

    def _arguments_with(self, facts: Facts) -> Arguments:
        return {**self.arguments, **facts}

    def _all_noise(self, distance: float) -> Feedback:
        """With a random game's own, as far out as twice the distance to the equilibrium."""
        if not self.game.random:
            return self.noise
        return estimate_noise(self.game, self.noise, x0=self.x0, radius=2 * distance or None).noise

    def _nearest_equilibrium(self) -> Floats:
        assert self.solution is not None
        if self.solution.equilibria:
            return self.solution.equilibria.nearest(self.x0)
        return self.solution.actions

    @cached_property
    def _certified(self) -> Certificate | InputError:
        try:
            return _certify_with_start(self.game, self.x0)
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


def _certify_with_start(game: Game, x0: Floats) -> Certificate:
    """A sampled constant says nothing of a run that starts outside its region."""
    found = certify(game)
    if found.verdict != Verdict.SAMPLED or not found.region:
        return found
    lower, upper = found.region
    if ((lower <= x0) & (x0 <= upper)).all():
        return found
    return certify(game, (np.minimum(lower, x0), np.maximum(upper, x0)))
