"""Try each basis in turn on one game, and say why if none meets the target."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from nashlearn.analysis.coverage import Coverage
from nashlearn.analysis.moments.frames import EPSILON
from nashlearn.analysis.moments.recursion import Moments
from nashlearn.analysis.planning import judges
from nashlearn.analysis.planning.recipes import recipes
from nashlearn.analysis.planning.search import Judge, Recipe, Trial, shortest
from nashlearn.analysis.predict import predictable
from nashlearn.core.errors import InputError
from nashlearn.engine.learn import prepare
from nashlearn.engine.statistics import WITHHELD
from nashlearn.equilibria.affine import as_quadratic
from nashlearn.equilibria.quadratic import dense_matrix
from nashlearn.games.game import MEAN_SAMPLES, Game
from nashlearn.games.noise import Feedback, as_feedback
from nashlearn.games.scales import Scales
from nashlearn.learners.learner import Learner
from nashlearn.learners.sgd import SGD
from nashlearn.numerics.cocoercivity.examination import Monotonicity
from nashlearn.numerics.vectors import length
from nashlearn.tuning.at_start import estimate_scales, start_variance

BASES = ("exact", "proved", "simulated")
PRACTICAL = 10**7  # bounds can be loose, so beyond these rounds simulation gets its turn
USUAL_TARGET = 1e-4  # of the squared residual at the start
VERIFICATIONS = 6
ROUNDING_SHARE = 1e-4  # of a value: rounding errors that add up over the rounds stay far below it
NO_SHARE = 1e-6  # of the target: a run may differ by this from a value that is next to 0
SETTLED = 10_000  # rounds after which a trial is trusted to show that a target is far out of reach


class Found(NamedTuple):
    basis: str
    learner: Learner
    rounds: int
    value: float
    evidence: str
    measure: Callable[[Learner, int], float] | None  # gives another learner's value on the same basis


class Inapplicable(InputError):
    """This basis is not for this game."""


class Planner:
    def __init__(self, game: Game, noise: Feedback | None, x0: Any, target: float | None, longest: int | None) -> None:
        self.game, self.noise, self.longest = game, noise, longest
        self.payoffs = as_feedback(noise).kind == "payoff" or game.black_box
        self.job = prepare(game, None if self.payoffs else SGD(1.0), noise, x0, rounds=1)
        self.x0 = self.job.x0[: game.dimension]
        self.coverage = Coverage(game, noise, self.x0)
        setup, first = self.job.setup, jnp.asarray(self.job.x0)
        self.start = float(setup.records["squared_residual"].read(None, setup.game, first, jnp.asarray(0)))
        self.target = USUAL_TARGET * self.start if target is None else target
        if not self.target:
            raise InputError("The start is an equilibrium, so its residual suggests no target. Give one.")
        self.notes: list[str] = []
        self.searched = 0  # the longest run that exact moments have ruled out
        if self.start <= self.target:
            self.notes.append(f"The start already meets the target: its squared residual is {self.start:.3g}.")
        else:
            self._refuse_impossible()
        if self.coverage.certificate and self.coverage.certificate.monotonicity == Monotonicity.NOT_MONOTONE:
            self.notes.append("The game is not monotone, so a small residual need not mean an equilibrium. Try solve.")

    def best(self, bases: Sequence[str]) -> Found:
        found, misses = None, []
        for basis in bases:
            try:
                found, earlier = getattr(self, f"_{basis}")(), found
            except InputError as error:
                if len(bases) == 1 or not isinstance(error, Inapplicable):
                    misses.append(str(error))
                continue
            if earlier:
                self.notes.append(f'A proved plan takes {earlier.rounds:,} rounds. Ask for it with the basis "proved".')
            if basis != "proved" or found.rounds <= PRACTICAL:
                break
        if found is None:
            raise InputError(
                f"No plan reaches {self.target:g} from {self.start:.3g}. {' '.join(misses)}{self._cause()}"
            )
        self.notes += misses
        return found

    def _exact(self) -> Found:
        try:
            moments = Moments(predictable(self.game, self.job.setup.feedback), self.job.setup.feedback, self.x0)
        except InputError as error:
            raise Inapplicable(str(error)) from None
        for checked in (False, True):
            judge = judges.exact(moments, self.longest, self._floor, checked=checked)
            self.searched = judge.most
            trial = self._search(judge, self._recipes(), "By exact moments")
            value = moments.last(trial.learner, trial.rounds)
            if value * (1 + judges.HEADROOM / 2) - judges.HEADROOM * self._floor <= self.target:
                break
        evidence = f"the mean squared residual is then {value:.3g}"
        return self._despite_rounding(Found("exact", trial.learner, trial.rounds, value, evidence, moments.last))

    def _despite_rounding(self, found: Found) -> Found:
        """Moments and bounds are those of exact arithmetic. Where a run's own rounding may matter, a run decides."""
        solution = self.coverage.solution
        ending = solution.actions if solution and solution.converged else self.x0
        size = length(np.maximum(abs(self.x0), abs(ending)))
        step = float(np.min(jax.tree.leaves(found.learner.schedule(np.array([found.rounds // 2])))[0]))
        stalled = (EPSILON * size / step) ** 2  # an action stops moving once its move is below its last digit
        if stalled <= ROUNDING_SHARE * max(found.value, NO_SHARE * self.target):
            return found
        simulator = judges.Simulator(self.game, self.noise, self.x0, self.job.setup)
        if found.rounds > simulator.judge(None).most:
            self.notes.append(f"A run rounds its actions, and so may stop falling at up to {stalled:.0e}.")
            return found
        run = simulator.measure(found.learner, found.rounds)
        least = judges.ceiling(run, -judges.STANDARD_ERRORS)
        if least <= (1 + judges.HEADROOM / 2) * found.value + NO_SHARE * self.target:
            return found
        evidence = f"a run rounds its actions, and ended at {run.mean:.3g} instead of {found.value:.3g}"
        if judges.ceiling(run) > self.target:
            raise InputError(f"The {found.basis} plan does not hold: {evidence}.")
        return Found("simulated", found.learner, found.rounds, float(run.mean), evidence, simulator.last)

    def _proved(self) -> Found:
        if reason := self.coverage.obstacle or self.coverage.doubt:
            raise Inapplicable(f"No bound is proved: {reason}.")
        trial = self._search(judges.proved(self.coverage, self.longest), self._recipes(True), "By the proved bounds")
        evidence = f"the mean squared residual is then at most {trial.value:.3g}"
        evidence += f" ({self.coverage.standing})" * bool(self.coverage.proviso)
        return self._despite_rounding(Found("proved", trial.learner, trial.rounds, trial.value, evidence, None))

    def _simulated(self) -> Found:
        simulator = judges.Simulator(self.game, self.noise, self.x0, self.job.setup)
        judge = simulator.judge(self.longest)
        if judge.most <= judge.growth * self.searched:
            raise Inapplicable("Simulation reaches no further than exact moments.")
        usual = Recipe(functools.cache(self._usual))
        trial = self._search(judge, [*([] if self.payoffs else self._recipes()), usual], "In simulation")
        # The search picks what did well on its own noise, so only fresh noise can vouch for the choice.
        for attempt in range(1, VERIFICATIONS + 1):
            learner = trial.learner
            fresh = simulator.measure(learner, trial.rounds, attempt)
            if judges.ceiling(fresh, judges.STANDARD_ERRORS - 1) <= self.target:
                evidence = f"a run without noise ended at {fresh.mean:.3g}"
                if simulator.replicas > 1:
                    evidence = (
                        f"{simulator.replicas} replicas on fresh noise ended at a mean of {fresh.mean:.3g}, "
                        f"with standard error {fresh.standard_error:.2g}"
                    )
                if fresh.withheld:
                    self.notes.append(WITHHELD)
                return Found("simulated", learner, trial.rounds, float(fresh.mean), evidence, simulator.last)
            if np.isfinite(fresh.mean):
                trial = trial._replace(rounds=min(math.ceil(1.3 * trial.rounds), judge.most))
            else:
                trial = trial._replace(powers=tuple(power - 1 for power in trial.powers))
        raise InputError(f"In simulation, {learner} met the target once but did not hold up on fresh noise.")

    def _usual(self, rounds: int) -> Learner:
        """What `learn` would choose by itself."""
        return prepare(self.game, None, self.noise, self.x0, rounds, seed=judges.SEARCH_SEED, at=[]).setup.learner

    def _recipes(self, provable: bool = False) -> list[Recipe]:
        setup, coverage = self.job.setup, self.coverage
        scales: Scales = estimate_scales(setup.game, setup.feedback, self.job.x0, 1)
        if not coverage.obstacle:
            known = coverage.arguments  # a sampled constant is that of a region's worst corner, so it is left alone
            constant = scales.constant if coverage.doubt else known["constant"]
            scales = replace(scales, constant=constant, distance=known["distance"] or scales.distance)
        rotating = coverage.refuted or self.game.shared is not None
        return recipes(scales, constrained=setup.game.space.constrained, cocoercive=not rotating, provable=provable)

    def _search(self, judge: Judge, among: Sequence[Recipe], how: str) -> Trial:
        def hopeless(trial: Trial) -> bool:
            if trial.rounds < SETTLED:
                return False
            noise = self._noise_at_rest()  # no learner averages it away faster than 1 / rounds
            stuck = self.coverage.obstacle is not None and trial.value > self.start + 100 * noise / trial.rounds
            return stuck or min(trial.value * trial.rounds, noise) / judge.most > 10 * self.target

        trial = shortest(judge, among, self.target, hopeless)
        if trial.value <= self.target:
            return trial
        reached = f"ends at {trial.value:.3g}" if trial.value < math.inf else "diverges"
        limit = "the most that were tried" if trial.rounds == judge.most else f"too far off to try {judge.most:.2g}"
        raise InputError(f"{how}, the best learner found {reached} after {trial.rounds:,} rounds, {limit}.")

    def _noise_at_rest(self) -> float:
        """E|M|^2 at the equilibrium, or else at the start, relative noise aside."""
        solution = self.coverage.solution
        x = solution.actions if solution and solution.converged else self.x0
        return 0.0 if self.payoffs else start_variance(self.game, as_feedback(self.noise), x, 0 * x)

    @functools.cached_property
    def _floor(self) -> float:
        """The least squared residual of any action, where it is known to be positive."""
        game, certificate = self.game, self.coverage.certificate
        if game.space.constrained or game.shared or not certificate or certificate.equilibrium_exists is not False:
            return 0.0
        if (quadratic := as_quadratic(game)) is None or (A := dense_matrix(quadratic)) is None:
            return 0.0
        return length(quadratic.gradient(np.linalg.lstsq(A, -quadratic.b)[0])) ** 2

    def _refuse_impossible(self) -> None:
        game, solution, floors = self.game, self.coverage.solution, {}
        if game.sampled:
            floors[f"its residual comes from {MEAN_SAMPLES} draws, as the game is random and has no mean="] = (
                start_variance(game, Feedback(), solution.actions if solution else self.x0, 0 * self.x0) / MEAN_SAMPLES
            )
        if solution and solution.converged:
            rounding = game.gradient(solution.actions * (1 + 2.0**-40)) - game.gradient(solution.actions)
            floors["that is the rounding error of its gradient"] = float(np.nansum(rounding**2)) * 2.0**-20
        floors["no equilibrium exists, and no action has a smaller one"] = self._floor
        for reason, floor in floors.items():
            if self.target < floor:
                raise InputError(
                    f"The target {self.target:g} is impossible. This game's squared residual stays above about "
                    f"{floor:.3g}: {reason}."
                )

    def _cause(self) -> str:
        solution = self.coverage.solution
        if solution and not solution.converged:
            return f" {solution.reason}"
        if self.coverage.refuted:
            return " The game is not co-coercive, and learners may be driven away from its equilibria: see certify."
        if (needed := self._noise_at_rest() / self.target) > SETTLED:
            return f" Averaging this noise away takes about {needed:.0e} rounds. Raise the target, or max_rounds."
        return " Raise the target or max_rounds, or start nearer an equilibrium."
