"""The three ways to know how well a learner will do: exact moments, a proved bound, and simulation."""

import math
from collections.abc import Callable

import numpy as np

from nashlearn.analysis.bounds import Facts, Method
from nashlearn.analysis.coverage import Coverage
from nashlearn.analysis.moments.exact import Moments
from nashlearn.analysis.moments.requirements import MAX_WORK
from nashlearn.analysis.planning.goal import Goal
from nashlearn.analysis.planning.search import Evaluator
from nashlearn.analysis.verdicts import By
from nashlearn.core.arrays import in_float64
from nashlearn.core.checks import MAX_ROUNDS
from nashlearn.core.types import Floats
from nashlearn.engine.learn import learn
from nashlearn.engine.simulation.profile import profile_of
from nashlearn.engine.statistics import Estimate, estimate
from nashlearn.equilibria.solution import Solution
from nashlearn.learners.learner import Learner
from nashlearn.learners.moving_anchor import MovingAnchor

HEADROOM = 0.1  # over an exact mean, so that a mean over finitely many replicas is usually below the target too
SEARCH_STANDARD_ERRORS = 3  # over a simulated mean, since the search picks what was lucky
SEARCH_SEED = 2**63  # far from the seeds that people type, so that their runs are fresh
BOUND_GROWTH = 64  # from one length to the next, as a bound has fifteen decades to cross

# Work is in very rough nanoseconds. It is counted, because a clock would not repeat.
RUN_WORK = 1e10  # the most for one exact or simulated run, unless `max_rounds` asks for more
ALWAYS_AFFORDABLE = 1000  # rounds, however large the game
TUNING_RATIO = 50  # runs that are this many times shorter than the longest are tuned
ROUND_OVERHEAD = 100
PYTHON_CALL = 20_000  # of a black box
ROUND_WORK = 20_000  # as many replicas are run as fit into this
OPERATIONS_PER_WORK = 4  # vector instructions do several at once
OPERATIONS_PER_ENTRY = 100  # of the largest array; more than that come from matrix products, which are quick
REPLICAS = (16, 128)  # the fewest that give a standard error, and the most that are worth their time


def by_moments(moments: Moments, goal: Goal, *, checked: bool) -> Evaluator:
    """Steps that are unstable for a while count as divergent, even if the residual comes down again.

    If `checked`, each value is checked for rounding error, which can take several times as long.
    """
    residuals = moments.residuals if checked else moments.unchecked_residuals
    floor = goal.floor  # no action removes this part, so it needs no headroom

    def value(learner: Learner, rounds: int) -> float:
        found = residuals(learner, np.array([rounds]))
        if not moments.is_stable(found.peak) or (checked and not found.exact[0]):
            return math.inf
        return (1 + HEADROOM) * max(float(found.values[0]), 0.0) - HEADROOM * floor

    dearest = MovingAnchor(1.0, 1.0)
    return _affordable(value, moments.work(dearest), goal.max_rounds)


def by_bounds(
    coverage: Coverage, max_rounds: int | None = None, method: Method = Method.BEST, by: By = By.RESIDUAL
) -> Evaluator:
    def value(learner: Learner, rounds: int) -> float:
        if by == By.DISTANCE:
            distance = float(coverage.limits_for_all(learner, rounds, Facts(), quick=True).distance_high[0])
            return distance * distance
        return float(coverage.curve(learner, rounds, method, points=1).values[0])

    return Evaluator(value, most_rounds=max_rounds or MAX_ROUNDS, tuning_rounds=MAX_ROUNDS, growth=BOUND_GROWTH)


class Simulator:
    """Runs of one game, with as many replicas as its size allows."""

    @in_float64
    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        work = _replica_work(goal)
        self.replicas = 1
        if any(goal.job.setup.draws) or goal.game.random:
            self.replicas = int(np.clip(ROUND_WORK / work, *REPLICAS))
        self.work = ROUND_OVERHEAD + work * self.replicas

    def measure(self, learner: Learner, rounds: int, attempt: int = 0) -> Estimate:
        """The last round's mean squared residual or distance. Each attempt has noise of its own."""
        goal = self.goal
        seed = SEARCH_SEED + attempt
        result = learn(goal.game, learner, goal.noise, goal.x0, rounds, self.replicas, seed, at=[], progress=False)
        if goal.by == By.DISTANCE:
            return _squared_distance(goal.solution, result.actions)
        return Estimate(*(values[-1] for values in result.mean()))

    def last_value(self, learner: Learner, rounds: int) -> float:
        return confidence_limit(self.measure(learner, rounds), standard_errors=0)

    def evaluator(self, max_rounds: int | None) -> Evaluator:
        def value(learner: Learner, rounds: int) -> float:
            return confidence_limit(self.measure(learner, rounds), SEARCH_STANDARD_ERRORS)

        return _affordable(value, self.work, max_rounds)


def _squared_distance(solution: Solution, actions: Floats) -> Estimate:
    if not np.isfinite(actions).all():
        return estimate(np.full(len(actions), np.nan))
    return estimate(solution.distance(actions) ** 2)


def confidence_limit(found: Estimate, standard_errors: float) -> float:
    """So many standard errors above the mean. It is infinite if any replica broke."""
    value = float(found.mean + standard_errors * np.nan_to_num(found.standard_error))
    return math.inf if math.isnan(value) else value


def _replica_work(goal: Goal) -> float:
    """That of one round."""
    if goal.game.black_box:
        return PYTHON_CALL
    cost = profile_of(goal.job.setup)
    return min(cost.work, OPERATIONS_PER_ENTRY * cost.largest) / OPERATIONS_PER_WORK


def _affordable(value: Callable[[Learner, int], float], round_work: float, max_rounds: int | None) -> Evaluator:
    usual = max(int(RUN_WORK / round_work), ALWAYS_AFFORDABLE)
    most = min(max_rounds or usual, int(MAX_WORK / round_work))
    return Evaluator(value, most_rounds=most, tuning_rounds=usual // TUNING_RATIO)
