"""Proved bounds on the squared residual after a number of rounds. docs/theory.md has the theorems."""

from typing import Any, NamedTuple, Unpack

import numpy as np

from nashlearn.analysis.bounds.blocks import COARSE, FINE
from nashlearn.analysis.bounds.case import Facts, build_case
from nashlearn.analysis.bounds.horizon import Horizon
from nashlearn.analysis.bounds.methods import METHODS, applicable, evaluate
from nashlearn.core.checks import whole
from nashlearn.core.types import Floats, Integers
from nashlearn.games.noise import Feedback
from nashlearn.learners.learner import Learner

__all__ = ["MAX_ROUNDS", "METHODS", "Curve", "Facts", "bound", "bound_curve", "bounds"]

MAX_ROUNDS = 10**15


def bound(
    learner: Learner,
    noise: Feedback | None = None,
    *,
    constant: Any,
    distance: float,
    rounds: int,
    equilibrium_norm: float | None = None,
    method: str = "best",
    **facts: Unpack[Facts],
) -> float:
    """An upper bound on E|v(x)|^2 after `rounds` rounds, in any co-coercive game that has an equilibrium x*.

    With constraints it bounds the natural residual. It is infinite if it overflows. A failed assumption raises
    `InputError`, which says which.

    Args:
        learner: SGD or MovingAnchor, alone or in a NormalMap. Settings left out are chosen from the other arguments.
        noise: All the noise that players see. For a random game, that includes its own: see `estimate_noise`.
        constant: The co-coercivity constant, or the certificate from `certify`, whose facts then count too.
        distance: At least |x0 - x*|, not squared.
        equilibrium_norm: At least |x*|, for the same x*. Only AffineNoise needs it.
        method: One of `METHODS`. "best" is the least bound on the last iterate that the facts establish. To name
            "potential" or "quadratic" is to state that the game is of that kind.
        facts: See `Facts`. With `failure_probability`, any method bounds |v(x)|^2 itself, with that risk.
    """
    rounds = _rounds(rounds)
    case = build_case(learner, noise, constant, distance, rounds, equilibrium_norm, facts)
    return evaluate(Horizon(case, rounds, FINE), method)


def bounds(
    learner: Learner,
    noise: Feedback | None = None,
    *,
    constant: Any,
    distance: float,
    rounds: int,
    equilibrium_norm: float | None = None,
    **facts: Unpack[Facts],
) -> dict[str, float]:
    """Every `bound` that the facts establish, by method. All but "time-average" are on the last iterate."""
    rounds = _rounds(rounds)
    case = build_case(learner, noise, constant, distance, rounds, equilibrium_norm, facts)
    return applicable(Horizon(case, rounds, FINE))


class Curve(NamedTuple):
    """A bound at several horizons, as `Result.plot(bounds={label: curve})` takes it."""

    rounds: Integers
    values: Floats


def bound_curve(
    learner: Learner,
    noise: Feedback | None = None,
    *,
    constant: Any,
    distance: float,
    rounds: int,
    equilibrium_norm: float | None = None,
    method: str = "best",
    points: int = 30,
    **facts: Unpack[Facts],
) -> Curve:
    """`bound` along one run of `rounds` rounds, at up to `points` horizons that are evenly spaced in logarithm.

    For speed it takes coarser blocks, so it may lie a few percent above `bound`.
    """
    rounds, points = _rounds(rounds), whole(points, "points", at_least=1, at_most=10_000)
    case = build_case(learner, noise, constant, distance, rounds, equilibrium_norm, facts)
    horizons = np.unique(np.rint(np.geomspace(rounds, 1, points)).astype(np.int64))
    # The longest comes first, because it is the first to be refused.
    values = [evaluate(Horizon(case, horizon, COARSE), method) for horizon in horizons[::-1].tolist()]
    return Curve(horizons, np.array(values[::-1]))


def _rounds(rounds: Any) -> int:
    return whole(rounds, "rounds", at_least=1, at_most=MAX_ROUNDS)
