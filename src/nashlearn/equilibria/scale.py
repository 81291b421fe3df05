"""Each player's own scale: the length against which its distance from an equilibrium is judged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nashlearn.core.checks import Floats
from nashlearn.equilibria.geometry import Geometry
from nashlearn.equilibria.newton import Reading
from nashlearn.games.matrices import is_sparse

ZERO = 1e-7  # of the scale that the game gives a coordinate: an action below this is at zero, or on its bound
SMALL_ACTION = 0.1  # of that scale: a smaller action is a near cancellation, and is not judged by its own size
WIDE = 5  # a bound or a start that is this many times farther than the origin says nothing about the action's size
WARM_START = 0.1  # a start that is this much nearer than the player later strays says nothing either
DIGITS = 1e-10  # of the action: the least scale that floating point can resolve to 1%


@dataclass(frozen=True)
class Response:
    """How the game's gradient responds to moves about an equilibrium."""

    slopes: Floats  # of each coordinate's gradient in that coordinate
    pressure: Floats  # how far past its bound each coordinate would go
    rates: Any  # [i, j]: how far i must move to match a unit move of j; None if the Jacobian is never formed

    @classmethod
    def at(cls, reading: Reading, size: int) -> "Response":
        jacobian = reading.point.jacobian
        formed = isinstance(jacobian, np.ndarray) or is_sparse(jacobian)
        slopes = abs(jacobian.diagonal()[:size]) if formed else reading.slopes[:size]
        pressure = np.nan_to_num(abs(reading.point.v[:size]) / slopes, posinf=np.inf)
        return cls(slopes, pressure, _rates(jacobian[:size, :size], slopes) if formed else None)

    def induced(self, sizes: Floats) -> Floats:
        """The move of each coordinate that matches the largest of the others' sizes."""
        if self.rates is None:
            return np.zeros_like(sizes)
        moves = (self.rates * sizes).max(axis=1)
        return moves.toarray().ravel() if is_sparse(moves) else moves


def _rates(jacobian: Any, slopes: Floats) -> Any:
    """The lesser of how far j's move shifts i's best reply, and how far i must move to shift j's as far."""
    if isinstance(jacobian, np.ndarray):
        row, column = np.indices(jacobian.shape)
    else:
        row, column = jacobian.tocoo().coords
    forth, back = abs(jacobian[row, column]), abs(jacobian[column, row])
    shifts = np.where((row != column) & (slopes[row] > 0), forth / slopes[row], 0.0)
    rates = np.minimum(shifts, np.where(back > 0, slopes[column] / back, np.inf))
    return rates if isinstance(jacobian, np.ndarray) else type(jacobian)((rates, (row, column)), shape=jacobian.shape)


def action_sizes(geometry: Geometry, targets: Floats, start: Floats, farthest: Floats) -> Floats:
    """The size of each coordinate of `targets`: from its bound, or from the start if it has none.

    Neither changes when an action is shifted. Where they say nothing, the size is taken from zero.
    """
    bound = geometry.reference_bound
    way = abs(targets - start)
    unbounded = np.where(way < WARM_START * farthest, np.maximum(way, abs(targets)), way)
    return np.where(np.isfinite(bound), abs(targets - bound), unbounded)


def own_scale(
    geometry: Geometry,
    targets: Floats,
    path: Floats,
    resolution: Callable[[], Floats],
    response: Response | None = None,
) -> Floats:
    """For each coordinate of each row of `targets`. `path` holds actions along the run, the first being its start.

    An action at or near zero has no size of its own. It takes the scale that the game gives it, or else the length of
    its way, or else the `resolution` of its feedback. Without a `response` the targets are only best replies, which
    are too rough to tell a small action from zero.
    """
    start = path[0]
    farthest = np.maximum(abs(path.max(axis=0) - targets), abs(path.min(axis=0) - targets))
    sizes = _pooled(geometry, action_sizes(geometry, targets, start, farthest))
    farthest = _pooled(geometry, farthest)
    way = _pooled(geometry, abs(targets - start))
    plain = _pooled(geometry, abs(targets))
    width = geometry.upper - geometry.lower

    if response is None:
        given = np.zeros_like(sizes)
        plain = np.where(geometry.reference_bound == 0, plain, np.maximum(plain, way))
    else:
        on_bound = (targets == geometry.lower) | (targets == geometry.upper)
        given = np.maximum(
            response.induced(_unless_wide(sizes, plain, DIGITS * farthest)[0]),
            np.where(on_bound & ~geometry.is_coupled, response.pressure, 0.0),
        )
        given = _pooled(geometry, np.where(np.isinf(given), farthest, np.minimum(given, width)))
    zero = np.maximum(ZERO * given, DIGITS * farthest)

    # Zero means something to an amount that a bound keeps positive. To a signed action it is one point among others.
    signed = (geometry.lower < 0) & (geometry.upper > 0)
    sizes = _unless_wide(sizes, np.maximum(plain, np.where(signed, given, SMALL_ACTION * given)), zero)
    least = np.where(np.isfinite(geometry.reference_bound), SMALL_ACTION * given, given)
    scale = np.where(sizes > zero, np.maximum(sizes, least), given)

    unscaled = scale <= zero
    scale = np.where(unscaled, farthest, scale)
    started_there = unscaled & (way <= zero) & (farthest > 0)
    if response is None:  # a best reply is as uncertain as the player's own straying
        started_there = (farthest > 0) & (way <= farthest) & (scale <= farthest)
    if started_there.any():
        scale = np.where(started_there, np.maximum(scale, np.minimum(resolution(), width)), scale)
    scale = np.maximum(scale, DIGITS * abs(targets))
    return np.where(scale > 0, scale, 1.0)  # it never left its equilibrium, so any scale will do


def _unless_wide(sizes: Floats, plain: Floats, zero: Floats) -> Floats:
    """A very wide set or a very far start would excuse an error as large as the action itself."""
    return np.where((sizes > WIDE * plain) & (plain > zero), plain, sizes)


def _pooled(geometry: Geometry, values: Floats) -> Floats:
    """The root mean square over the coordinates that a set ties together, which must share their units."""
    values = np.array(values)
    for rows in geometry.coupled:
        values[..., rows] = np.sqrt((values[..., rows] ** 2).mean(axis=-1, keepdims=True))
    return values
