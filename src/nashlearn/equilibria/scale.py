"""Each player's own scale: the length against which its distance from an equilibrium is judged."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.equilibria.geometry import Geometry
from nashlearn.equilibria.newton import Reading
from nashlearn.games.matrices import is_sparse

ZERO = 1e-7  # of the scale that the game gives a coordinate: an action below this is at zero, or on its bound
SMALL_ACTION = 0.1  # of that scale: a smaller action is a near cancellation, and is not judged by its own size
WIDE = 5  # a bound or a start that is this many times farther than the origin says nothing about the action's size
STRAYED = 0.9  # a player whose way is below this share of its largest error has been farther than it began
FAINT = 0.1  # of its noise: a smaller gradient takes hundreds of rounds to tell from zero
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


@dataclass(frozen=True)
class Travel:
    """What a run shows of the players' scales."""

    path: Floats  # actions along the run, the first being its start
    first_signal: Callable[[], float]  # the largest of the players' gradients at the start, each over its noise
    resolution: Callable[[], Floats]  # a move of each coordinate that its feedback shows clearly


def action_sizes(geometry: Geometry, targets: Floats, start: Floats) -> Floats:
    """Each coordinate's distance from its bound, or from the start if it has none. A shift changes neither."""
    bound = geometry.reference_bound
    return abs(targets - np.where(np.isfinite(bound), bound, start))


def own_scale(geometry: Geometry, targets: Floats, travel: Travel, response: Response | None = None) -> Floats:
    """For each coordinate of each row of `targets`, which are equilibria, or without a `response` best replies."""
    start = travel.path[0]
    way = _pooled(geometry, abs(targets - start))
    farthest = _pooled(geometry, np.maximum(travel.path.max(axis=0) - targets, targets - travel.path.min(axis=0)))
    magnitude = _pooled(geometry, abs(targets))
    sizes = _pooled(geometry, action_sizes(geometry, targets, start))
    bounded = np.isfinite(geometry.reference_bound)
    signed = (geometry.lower < 0) & (geometry.upper > 0)

    sizes = np.where(~bounded & (way < FAINT * farthest), 0.0, sizes)  # a way that is lost in the straying is none
    if not bounded.all() and _began_at_equilibrium(geometry, travel, way, farthest):
        sizes = np.where(bounded, sizes, np.maximum(sizes, magnitude))

    given = np.zeros_like(sizes)
    if response is not None:
        plain = np.where(magnitude > DIGITS * farthest, magnitude, way)
        given = _given_by_game(geometry, targets, _unless_wide(sizes, plain), way, response)
    zero = np.maximum(ZERO * given, DIGITS * farthest)
    if response is None:  # a best reply is too rough to tell a small signed action from zero
        magnitude = np.where(signed & (magnitude <= farthest), 0.0, magnitude)

    # What stands in for the size of an action that has none.
    stand_in = np.where(given > zero, given, farthest)
    began_there = (given <= zero) & (np.minimum(sizes, magnitude) <= zero) & (way < STRAYED * farthest)
    if began_there.any():
        resolution = travel.resolution()
        clear = np.where((resolution == 0) & (way <= zero), sizes, resolution)  # with no slope, it has only its set
        stand_in = np.where(began_there, np.maximum(farthest, clear), stand_in)
    stand_in = np.minimum(stand_in, geometry.upper - geometry.lower)

    # Zero means something to an amount that a bound keeps positive. To a signed action it is one point among others.
    plain = np.maximum(magnitude, np.where(signed, given, SMALL_ACTION * given))
    sizes = _unless_wide(sizes, np.where(magnitude > zero, plain, stand_in))
    least = np.where(bounded, SMALL_ACTION * given, given)
    scale = np.where((sizes > zero) & ~began_there, np.maximum(sizes, least), stand_in)
    scale = np.maximum(scale, DIGITS * abs(targets))
    return np.where(scale > 0, scale, 1.0)  # it never left its equilibrium, so any scale will do


def _began_at_equilibrium(geometry: Geometry, travel: Travel, way: Floats, farthest: Floats) -> bool:
    """Whether the run goes on from an equilibrium as far as its noise can tell, and so has no way to measure by.

    A player who is stuck never moves, and one who comes from afar is never farther than it began.
    """
    if (way < STRAYED * farthest).all():
        return travel.first_signal() <= 1
    moved = _pooled(geometry, np.ptp(travel.path, axis=0))
    return bool((moved >= way / 2).all()) and travel.first_signal() <= FAINT


def _given_by_game(geometry: Geometry, targets: Floats, sizes: Floats, way: Floats, response: Response) -> Floats:
    """How far the others' sizes would move each coordinate; or, on a bound, its gradient, up to its way."""
    on_bound = ((targets == geometry.lower) | (targets == geometry.upper)) & ~geometry.is_coupled
    pressed = np.where(on_bound, np.minimum(response.pressure, way), 0.0)
    given = np.maximum(response.induced(sizes[0]), pressed)
    return _pooled(geometry, np.minimum(given, geometry.upper - geometry.lower))


def _unless_wide(sizes: Floats, plain: Floats) -> Floats:
    """A very wide set or a very far start would excuse an error as large as the action itself."""
    return np.where((sizes > WIDE * plain) & (plain > 0), plain, sizes)


def _pooled(geometry: Geometry, values: Floats) -> Floats:
    """The root mean square over the coordinates that a set ties together, which must share their units."""
    values = np.array(values)
    for rows in geometry.coupled:
        values[..., rows] = np.sqrt((values[..., rows] ** 2).mean(axis=-1, keepdims=True))
    return values
