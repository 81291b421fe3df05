"""The entry points: one bound, every bound that applies, and a bound along a run."""

from typing import NamedTuple, Unpack

import numpy as np

from nashlearn.analysis.bounds.arguments import read_assumptions
from nashlearn.analysis.bounds.blocks import COARSE, FINE
from nashlearn.analysis.bounds.facts import Facts
from nashlearn.analysis.bounds.method import Method
from nashlearn.analysis.bounds.sequences import Sequences
from nashlearn.analysis.bounds.theorems import applicable, evaluate
from nashlearn.analysis.certificate import Certificate
from nashlearn.core.checks import MAX_ROUNDS, whole
from nashlearn.core.types import Floats, Integers
from nashlearn.games.noise import Feedback
from nashlearn.learners.learner import Learner

USUAL_POINTS = 30  # enough for a smooth curve on logarithmic axes
MOST_POINTS = 10_000  # each is a bound of its own, which takes milliseconds


def bound(
    learner: Learner,
    noise: Feedback | None = None,
    *,
    constant: float | Certificate | None,
    distance: float,
    rounds: int,
    equilibrium_norm: float | None = None,
    method: Method | str = Method.BEST,
    **facts: Unpack[Facts],
) -> float:
    """`nl.bound` from constants, which holds in every game that has them."""
    rounds = checked_rounds(rounds)
    assumptions = read_assumptions(learner, noise, constant, distance, rounds, equilibrium_norm, facts)
    return evaluate(Sequences(assumptions, rounds, FINE), method)


def bounds(
    learner: Learner,
    noise: Feedback | None = None,
    *,
    constant: float | Certificate | None,
    distance: float,
    rounds: int,
    equilibrium_norm: float | None = None,
    **facts: Unpack[Facts],
) -> dict[Method, float]:
    """Every `bound` that the facts establish, by method. All but `"time-average"` are on the last iterate.

    Examples:
        >>> from nashlearn.analysis.bounds import bounds
        >>> list(bounds(nl.SGD(0.1), nl.AbsoluteNoise(1), constant=1, distance=1, rounds=100, potential=True))
        ['paper', 'time-average', 'envelope', 'potential']
    """
    rounds = checked_rounds(rounds)
    assumptions = read_assumptions(learner, noise, constant, distance, rounds, equilibrium_norm, facts)
    return applicable(Sequences(assumptions, rounds, FINE))


class Curve(NamedTuple):
    """A mean squared residual or its bound along a run, as `Result.plot(bounds={label: curve})` takes it.

    Attributes:
        rounds: The horizons, rising.
        values: The value at each.
    """

    rounds: Integers
    values: Floats


def bound_curve(
    learner: Learner,
    noise: Feedback | None = None,
    *,
    constant: float | Certificate | None,
    distance: float,
    rounds: int,
    equilibrium_norm: float | None = None,
    method: Method | str = Method.BEST,
    points: int = USUAL_POINTS,
    **facts: Unpack[Facts],
) -> Curve:
    """`bound` along one run of `rounds` rounds, at up to `points` horizons that are evenly spaced in logarithm.

    For speed it takes coarser blocks of rounds, so it may lie a few percent above `bound`.

    Examples:
        >>> from nashlearn.analysis.bounds import bound_curve
        >>> bound_curve(nl.SGD(0.1), constant=1, distance=1, rounds=1000, points=4).rounds.tolist()
        [1, 10, 100, 1000]
    """
    rounds = checked_rounds(rounds)
    horizons = spaced_horizons(rounds, points)
    assumptions = read_assumptions(learner, noise, constant, distance, rounds, equilibrium_norm, facts)
    longest_first = horizons[::-1].tolist()  # it is the first to be refused
    values = [evaluate(Sequences(assumptions, horizon, COARSE), method) for horizon in longest_first]
    return Curve(horizons, np.array(values[::-1]))


def spaced_horizons(rounds: int, points: int) -> Integers:
    """Up to `points` horizons that are evenly spaced in logarithm, and end at `rounds`."""
    points = whole(points, "points", at_least=1, at_most=MOST_POINTS)
    return np.unique(np.rint(np.geomspace(checked_rounds(rounds), 1, points)).astype(np.int64))


def checked_rounds(rounds: int) -> int:
    return whole(rounds, "rounds", at_least=1, at_most=MAX_ROUNDS)
