"""How far a point is from stationary, in a measure that has no units.

It is the move of one projected gradient step, over each coordinate's size. Unlike `ActionSpace.natural_residual`, which
takes one step for all, each coordinate steps by one over its own slope, so that the move estimates its error.
"""

from dataclasses import dataclass, replace

import numpy as np

from nashlearn.core.types import Booleans, Floats
from nashlearn.equilibria.geometry import Geometry
from nashlearn.equilibria.problem import Point
from nashlearn.equilibria.scaling import Sizing
from nashlearn.numerics.operators import row_lengths
from nashlearn.numerics.rounding import TINY

FLATTEST = 1e-3  # of a gradient over its coordinate's size: a slope counts as at least this, so that steps stay finite
POLE_OFFSET = 1e-6  # of the scale: how far inside its set a point's slopes are taken a second time
POLE_STEEPNESS = 1e3  # a slope counts as at most this many times that second one
OFF_BOUND = 1e-6  # of its size: a coordinate with so much room on both sides can trade with the others


@dataclass(frozen=True)
class Estimate:
    """A point as an estimate of a stationary one."""

    point: Point
    sizes: Floats  # of each coordinate
    slopes: Floats  # the most that each gradient changes when all coordinates move by their sizes, over its own size
    errors: Floats  # the move of one projected step of 1 / slopes
    residual: float  # the largest error over its size
    blur: Floats | float = 0.0  # for a smoothed game, the width of the ramps that stand in for its jumps


def measure(scaling: Sizing, point: Point) -> Estimate:
    problem = scaling.problem
    sizes = scaling.sizes(point.x)
    free_sizes = np.where(_pinned(problem.geometry, point), 0.0, sizes)  # an action held on its bound has no error
    slopes = row_lengths(point.jacobian, free_sizes) / sizes
    estimate = _with_slopes(problem.geometry, point, slopes, sizes)
    if estimate.residual > problem.tolerance or not problem.game.space.constrained:
        return estimate
    return _second_look(scaling, estimate, slopes, free_sizes)


def step_errors(geometry: Geometry, point: Point, slopes: Floats) -> Floats:
    """The size of the projected step of 1 / slopes."""
    return abs(geometry.step(point.x, point.v / np.maximum(slopes, TINY)))


def floored(slopes: Floats, point: Point, sizes: Floats) -> Floats:
    """The slopes, raised where the gradient is nearly flat but is not zero."""
    return np.maximum(slopes, FLATTEST * abs(point.v) / sizes)


def _pinned(geometry: Geometry, point: Point) -> Booleans:
    """Whether the gradient presses each coordinate against a bound of its own."""
    pressed = point.x == np.where(point.v < 0, geometry.lower, geometry.upper)
    return pressed & (point.v != 0) & ~geometry.is_coupled


def _with_slopes(geometry: Geometry, point: Point, slopes: Floats, sizes: Floats) -> Estimate:
    slopes = geometry.shared_largest(floored(slopes, point, sizes))
    errors = step_errors(geometry, point, slopes)
    return Estimate(point, sizes, slopes, errors, float((errors / sizes).max()))


def _second_look(scaling: Sizing, estimate: Estimate, slopes: Floats, free_sizes: Floats) -> Estimate:
    """Find the errors that one steep slope can hide at a point that seems stationary."""
    problem = scaling.problem
    geometry = problem.geometry
    point = estimate.point
    sizes = estimate.sizes
    # Beside a pole, such as that of a logarithm, the slope is so steep that any gradient would look small.
    inward = np.clip(geometry.inside - point.x, -scaling.scale, scaling.scale)
    _, jacobian_inside = problem.derivatives.at(geometry.project(point.x + POLE_OFFSET * inward))
    slopes = np.fmin(slopes, POLE_STEEPNESS * row_lengths(jacobian_inside, free_sizes) / sizes)
    errors = np.maximum(estimate.errors, _with_slopes(geometry, point, slopes, sizes).errors)
    errors = np.maximum(errors, _trades(geometry, point, floored(slopes, point, sizes), sizes))
    return replace(estimate, errors=errors, residual=float((errors / sizes).max()))


def _trades(geometry: Geometry, point: Point, slopes: Floats, sizes: Floats) -> Floats:
    """Where coordinates share a total, and so one step, what each would trade with the free one of least slope."""
    trades = np.zeros_like(sizes)
    for rows, sets in geometry.budgets:
        lower, upper = sets.limits(rows.shape[1])
        x = point.x[rows]
        v = point.v[rows]
        slope = slopes[rows]
        free = np.minimum(x - lower, upper - x) > OFF_BOUND * sizes[rows]
        partner = np.where(free, slope, np.inf).argmin(axis=1, keepdims=True)
        advantage = v - np.take_along_axis(v, partner, axis=1)
        stiffness = slope + np.take_along_axis(slope, partner, axis=1)
        traded = np.clip(x + advantage / np.maximum(stiffness, TINY), lower, upper)
        trades[rows] = abs(traded - x) * free.any(axis=1, keepdims=True)
    return trades
