"""What a plan is asked for, and why that may be out of reach."""

from functools import cached_property

import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from nashlearn.analysis.coverage import Coverage
from nashlearn.analysis.planning.search import Trial
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.engine.prepare import prepare
from nashlearn.equilibria.affine import as_quadratic
from nashlearn.equilibria.quadratic import dense_matrix
from nashlearn.games.game import MEAN_SAMPLES, Game
from nashlearn.games.noise import Feedback, FeedbackKind, as_feedback
from nashlearn.learners.sgd import SGD
from nashlearn.numerics.vectors import length
from nashlearn.tuning.at_start import start_variance

USUAL_TARGET = 1e-4  # of the squared residual at the start

LONG_RUN = 10_000  # rounds after which a trial is trusted to show that a target is far out of reach
NOISE_ALLOWANCE = 100  # times the least that noise leaves: a trial further above its start is being driven away
OUT_OF_REACH = 10  # times the target, after the longest run at the best possible rate

ROUNDING_PROBE = 2.0**-40  # a relative move of the equilibrium: 4,096 last digits, whose effect shows clearly
PROBE_TO_ROUNDING = 2.0**-20  # scales its squared effect down to that of four last digits


class Goal:
    """A game with its noise and start, and the mean squared residual to be reached within `max_rounds`.

    Attributes:
        job: A run of one round, which holds the game and the feedback as a learner meets them.
        payoffs_only: Players see no gradients.
        start_residual: The squared residual at the start.
    """

    def __init__(
        self, game: Game, noise: Feedback | None, x0: ArrayLike | None, target: float | None, max_rounds: int | None
    ) -> None:
        self.game = game
        self.noise = noise
        self.max_rounds = max_rounds
        self.payoffs_only = as_feedback(noise).kind == FeedbackKind.PAYOFF or game.black_box
        any_learner = None if self.payoffs_only else SGD(1.0)
        self.job = prepare(game, any_learner, noise, x0, rounds=1)
        self.x0 = self.job.x0[: game.dimension]  # without the prices of shared limits
        self.coverage = Coverage(game, noise, self.x0)

        setup = self.job.setup
        residual = setup.records["squared_residual"].read(None, setup.game, jnp.asarray(self.job.x0), jnp.asarray(0))
        self.start_residual = float(residual)
        self.target = USUAL_TARGET * self.start_residual if target is None else target
        if not self.target:
            raise InputError("The start is an equilibrium, so its residual suggests no target. Give one.")

    @property
    def ending(self) -> Floats:
        """The equilibrium or, where none is known, the start."""
        solution = self.coverage.solution
        return solution.actions if solution and solution.converged else self.x0

    @cached_property
    def final_variance(self) -> float:
        """E|M|^2 at the `ending`, relative noise aside. No learner averages it away faster than 1 / rounds."""
        if self.payoffs_only:
            return 0.0
        return start_variance(self.game, as_feedback(self.noise), self.ending, np.zeros_like(self.x0))

    @cached_property
    def floor(self) -> float:
        """The least squared residual of any action, where it is known to be positive."""
        game = self.game
        certificate = self.coverage.certificate
        if game.space.constrained or game.shared or not certificate or certificate.equilibrium_exists is not False:
            return 0.0
        quadratic = as_quadratic(game)
        if quadratic is None:
            return 0.0
        A = dense_matrix(quadratic)
        if A is None:
            return 0.0
        least_squares = np.linalg.lstsq(A, -quadratic.b)[0]
        return length(quadratic.gradient(least_squares)) ** 2

    def refuse_if_impossible(self) -> None:
        """Refuse a target below what the squared residual can show."""
        game = self.game
        solution = self.coverage.solution
        if game.sampled:
            x = solution.actions if solution else self.x0
            sampling_error = start_variance(game, Feedback(), x, np.zeros_like(x)) / MEAN_SAMPLES
            reason = f"its residual comes from {MEAN_SAMPLES} draws, as the game is random and has no mean="
            self._refuse_below(sampling_error, reason)
        if solution and solution.converged:
            change = game.gradient(solution.actions * (1 + ROUNDING_PROBE)) - game.gradient(solution.actions)
            rounding_error = float(np.nansum(change**2)) * PROBE_TO_ROUNDING
            self._refuse_below(rounding_error, "that is the rounding error of its gradient")
        self._refuse_below(self.floor, "no equilibrium exists, and no action has a smaller one")

    def _refuse_below(self, floor: float, reason: str) -> None:
        if self.target < floor:
            raise InputError(
                f"The target {self.target:g} is impossible. This game's squared residual stays above about "
                f"{floor:.3g}: {reason}."
            )

    def is_hopeless(self, trial: Trial, most_rounds: int) -> bool:
        """Whether the best trial of some length shows that no longer one is worth trying."""
        if trial.rounds < LONG_RUN:
            return False
        explained = self.start_residual + NOISE_ALLOWANCE * self.final_variance / trial.rounds
        if self.coverage.why_no_bound is not None and trial.value > explained:
            return True
        at_best = min(trial.value * trial.rounds, self.final_variance) / most_rounds
        return at_best > OUT_OF_REACH * self.target

    def why_missed(self) -> str:
        """The likeliest reason why no plan was found, and what to do."""
        solution = self.coverage.solution
        if solution and not solution.converged:
            return str(solution.reason)
        if self.coverage.refuted and not self.coverage.weighted:
            return "The game is not co-coercive, and learners may be driven away from its equilibria: see certify."
        needed = self.final_variance / self.target
        if needed > LONG_RUN:
            return f"Averaging this noise away takes about {needed:.0e} rounds. Raise the target, or max_rounds."
        return "Raise the target or max_rounds, or start nearer an equilibrium."
