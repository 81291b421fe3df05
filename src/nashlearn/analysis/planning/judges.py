"""The three ways to know how well a learner will do: exact moments, a proved bound, and simulation."""

import math
from collections.abc import Callable

import jax
import numpy as np

from nashlearn.analysis.bounds import MAX_ROUNDS
from nashlearn.analysis.coverage import Coverage
from nashlearn.analysis.moments.recursion import Moments
from nashlearn.analysis.planning.search import Judge
from nashlearn.analysis.predict import MAX_WORK
from nashlearn.core.pytree import in_float64
from nashlearn.core.types import Floats
from nashlearn.engine.learn import learn
from nashlearn.engine.loop import Setup, profile
from nashlearn.engine.statistics import Estimate
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.learners.learner import Learner
from nashlearn.learners.moving_anchor import MovingAnchor

WORK = 1e10  # the most for one exact or simulated run, in very rough nanoseconds; a clock would not repeat
PYTHON_CALL = 20_000
TUNING = 50  # runs that are this many times shorter are tuned
HEADROOM = 0.1  # over an exact mean, so that a mean over finitely many replicas is usually below the target too
STANDARD_ERRORS = 3
REPLICAS = 16, 128
SEARCH_SEED = 2**63  # far from the seeds that people type, so that their runs are fresh


def exact(moments: Moments, longest: int | None, floor: float, *, checked: bool) -> Judge:
    """Steps that are unstable for a while count as divergent, even if the residual comes down again.

    Args:
        floor: The part of the squared residual that no action removes. It needs no headroom.
        checked: Whether each value is checked for rounding error, which can take several times as long.
    """

    def value(learner: Learner, rounds: int) -> float:
        at = np.array([rounds])
        found = moments.residuals(learner, at) if checked else moments.unchecked(learner, at)
        if not moments.is_stable(found.peak) or (checked and not found.exact[0]):
            return math.inf
        return (1 + HEADROOM) * max(float(found.values[0]), 0.0) - HEADROOM * floor

    return _within(value, moments.work(MovingAnchor(1.0, 1.0)), longest)


def proved(coverage: Coverage, longest: int | None, method: str = "best") -> Judge:
    def value(learner: Learner, rounds: int) -> float:
        return float(coverage.curve(learner, rounds, method, points=1).values[0])

    return Judge(value, longest or MAX_ROUNDS, MAX_ROUNDS, growth=64)


class Simulator:
    """Runs of one game, with as many replicas as its size allows."""

    @in_float64
    def __init__(self, game: Game, noise: Feedback | None, x0: Floats, setup: Setup) -> None:
        self.game, self.noise, self.x0 = game, noise, x0
        rates = jax.tree.map(lambda rate: rate[0], setup.learner.schedule(np.arange(1)))
        found = profile(setup, rates)
        work = PYTHON_CALL if game.black_box else min(found.work, 100 * found.largest) / 4
        random = any(setup.draws) or self.game.random
        self.replicas = int(np.clip(20_000 / work, *REPLICAS)) if random else 1
        self.work = 100 + work * self.replicas

    def measure(self, learner: Learner, rounds: int, attempt: int = 0) -> Estimate:
        """The last round's mean squared residual. Each attempt has noise of its own."""
        seed = SEARCH_SEED + attempt
        result = learn(self.game, learner, self.noise, self.x0, rounds, self.replicas, seed, at=[], progress=False)
        return Estimate(*(values[-1] for values in result.mean()))

    def last(self, learner: Learner, rounds: int) -> float:
        return ceiling(self.measure(learner, rounds), 0)

    def judge(self, longest: int | None) -> Judge:
        return _within(lambda learner, rounds: ceiling(self.measure(learner, rounds)), self.work, longest)


def ceiling(found: Estimate, standard_errors: float = STANDARD_ERRORS) -> float:
    """Infinite if any replica broke."""
    value = float(found.mean + standard_errors * np.nan_to_num(found.standard_error))
    return value if value < math.inf else math.inf


def _within(value: Callable[[Learner, int], float], work: float, longest: int | None) -> Judge:
    most = max(int(WORK / work), 1000)
    return Judge(value, min(longest or most, int(MAX_WORK / work)), most // TUNING)
