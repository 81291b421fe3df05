"""Equilibria on kinks, where no gradient vanishes: solve smoothed games, and let the smoothing go to zero."""

from dataclasses import replace
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.types import Floats
from nashlearn.equilibria.deviations import has_payoffs
from nashlearn.equilibria.jacobian import effort
from nashlearn.equilibria.newton import Newton, Reading
from nashlearn.games.game import Game
from nashlearn.games.priced import PricedGame

SHRINK = 10.0  # from one radius to the next; the first is this far below the coordinate's size
GRID_LEVELS = 12
DIFFERENCE_LEVELS = 7  # smaller differences of utilities lose their digits
MOST_FAILURES = 2
SMOOTHED_STEPS = 40  # of Newton's method at one radius
AFFORDABLE = 4e6  # evaluations times coordinates in one smoothed gradient
BATCH = 64
NEAR = 0.01  # of each player's scale
JUMP = 5


class Smoothed(Game):
    """A game whose gradient is blurred over `radii` in each coordinate, so that a jump becomes a ramp."""

    game: Game
    radii: Floats
    lower: Floats
    upper: Floats
    on_grid: bool  # whether it interpolates the gradient, or takes differences of the utilities
    static: ClassVar = ("random", "on_grid")

    def __init__(self, game: Game, radii: Floats, on_grid: bool) -> None:
        lower, upper = game.space.bounds()
        self.assign(game=game.mean or game, radii=radii, lower=lower, upper=upper, on_grid=on_grid)
        self.assign(space=game.space, shared=game.shared, constant=None, mean=None, random=False)

    def draw_field(self, x: Array, key: Array | None) -> Array:
        slope = self._interpolated if self.on_grid else self._difference
        return jax.lax.map(lambda coordinate: slope(x, coordinate), jnp.arange(len(x)), batch_size=BATCH)

    def _difference(self, x: Array, coordinate: Array) -> Array:
        """The slope of the owner's utility between the two ends of the blur."""
        owner = jnp.asarray(self.players.owners)[coordinate]
        ends = self._feasible(x[coordinate] + jnp.array([-1.0, 1.0]) * self.radii[coordinate], coordinate)
        low, high = jax.vmap(lambda end: self.game.payoffs(x.at[coordinate].set(end))[owner])(ends)
        return (high - low) / (ends[1] - ends[0])

    def _interpolated(self, x: Array, coordinate: Array) -> Array:
        """The gradient, joined by straight lines between the points of a grid."""
        place = x[coordinate] / self.radii[coordinate]
        below = jnp.floor(place)
        ends = self._feasible((below + jnp.array([0.0, 1.0])) * self.radii[coordinate], coordinate)
        low, high = jax.vmap(lambda end: self.game.field(x.at[coordinate].set(end))[coordinate])(ends)
        return low + (place - below) * (high - low)

    def _feasible(self, values: Array, coordinate: Array) -> Array:
        lower, upper = self.lower[coordinate], self.upper[coordinate]
        return jnp.where(values < lower, lower, jnp.where(values > upper, upper, values))


def solve_on_kinks(newton: Newton, stalled: Reading) -> Reading | None:
    """A point that is stationary in the limit of smoothing, from where Newton's method stalled; None if none is found.

    A grid keeps every digit, but smooths only a kink that stays where it is when the others move.
    """
    game = newton.geometry.game.original
    if game.sampled or game.dimension**2 * effort(game) > AFFORDABLE:
        return None
    found = _sharpened(newton, stalled, on_grid=True)
    if found is None and has_payoffs(game.mean or game):
        found = _sharpened(newton, stalled, on_grid=False)
        return found if found and _jumps_explain(newton, found) else None
    return found


def _jumps_explain(newton: Newton, found: Reading) -> bool:
    """Whether each true gradient differs from the smoothed one by no more than it changes across the blur.

    A difference of utilities also vanishes where they have merely run out of digits.
    """
    x, gradient = found.point.x, newton.derivatives.gradient
    excess = abs(gradient(x) - found.point.v) - newton.tolerance * found.slopes * found.sizes
    for coordinate, blur in enumerate(np.atleast_1d(found.blur)):
        if excess[coordinate] > 0 and not newton.geometry.fixed[coordinate]:
            move = blur * (np.arange(len(x)) == coordinate)
            if abs(gradient(x + move) - gradient(x - move))[coordinate] < excess[coordinate]:
                return False
    return True


def has_kink_near(newton: Newton, x: Floats, scale: Floats) -> bool:
    """Whether a gradient changes far more across a small move about x than its slopes at both ends account for."""
    move = NEAR * scale * np.random.default_rng(0).uniform(-1, 1, len(x))
    ends = [newton.geometry.project(x + way) for way in (-move, move)]
    (low, low_slopes), (high, high_slopes) = (newton.derivatives.at(end) for end in ends)
    smooth = np.maximum(*(abs(slopes @ (ends[1] - ends[0])) for slopes in (low_slopes, high_slopes)))
    return bool((abs(high - low) > JUMP * smooth + NEAR**3 * abs(low)).any())


def _sharpened(newton: Newton, stalled: Reading, on_grid: bool) -> Reading | None:
    """Solve with ever smaller radii, until two in a row agree on the limit.

    With differences, the smoothed point is off in proportion to the radius, so two radii extrapolate to the kink.
    """
    whole = newton.geometry.game
    size = whole.original.dimension
    x = limit = stalled.point.x
    sizes = newton.scale
    best, failures = None, 0
    for level in range(1, 1 + (GRID_LEVELS if on_grid else DIFFERENCE_LEVELS)):
        radii = sizes[:size] / SHRINK**level
        smoothed: Game = Smoothed(whole.original, radii, on_grid)
        if isinstance(whole, PricedGame):
            smoothed = whole.replace(game=smoothed)
        smooth = Newton(smoothed, newton.tolerance, newton.work / 10, most_steps=SMOOTHED_STEPS)
        start = smooth.point(smooth.geometry.project(limit + (x - limit) / SHRINK))
        reading = smooth.run(start, sizes) if start else None
        if reading is None or reading.residual > max(newton.tolerance, SHRINK**-level):
            failures += 1
            if failures == MOST_FAILURES:
                break
            continue
        earlier = limit
        correction = 0.0 if on_grid or level == failures + 1 else (reading.point.x - x) / (SHRINK - 1)
        x = reading.point.x
        limit = newton.geometry.project(x + correction)
        errors = np.max([abs(limit - earlier), reading.errors, np.spacing(abs(limit))], axis=0)
        if on_grid:  # the kink may be anywhere in its cell
            errors[:size] = np.maximum(errors[:size], radii)
        residual = float((errors / sizes).max())
        if level > failures + 1 and residual <= (best.residual if best else newton.tolerance):
            point = replace(reading.point, x=limit)
            best = replace(reading, point=point, errors=errors, residual=residual, blur=2 * radii)
        if best and best.residual <= newton.tolerance / 100:
            break
    return best
