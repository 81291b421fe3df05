"""Estimate v(x) from payoffs at feasible actions, by central differences."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from nashlearn.games.probes import probe
from nashlearn.games.space import ActionSpace

NARROW_RADIUS = 1e-5  # of the action's size: for smooth payoffs it balances rounding against curvature
WIDE_RADIUS = 0.05  # for random or rounded payoffs, whose errors a narrow difference would magnify
TRIAL_CALLS = 4  # the fewest points that can fail to lie on a parabola
ROUGHNESS = 1e-3  # of the change in a payoff over those points: a larger third difference is noise
PAYOFF_ROUNDING = 1e-14  # of the payoff itself

Play = Callable[[Array, Array], Array]
"""The payoffs at an action, with the draws that two 32-bit words seed."""


def calls_for_gradient(dimension: int) -> int:
    """How many payoffs one estimate takes."""
    return 2 * dimension + TRIAL_CALLS


def estimate_gradient(play: Play, space: ActionSpace, x: Array, least_size: float) -> Array:
    """The estimate, in JAX. `least_size` stands in for the size of an action near zero."""

    def payoffs_at(point: Array, call: Array) -> Array:
        return play(point, jnp.stack([call, 0]).astype(jnp.uint32))

    def trial(call: Array) -> Array:
        position = call / ((TRIAL_CALLS - 1) / 2) - 1  # from -1 to 1
        return payoffs_at(line.centre + position * line.move, call)

    def payoff_and_weight(call: Array) -> Array:
        """Calls go up and then down each coordinate in turn."""
        coordinate = call >> 1
        sign = 1.0 - 2 * (call & 1)
        centre, move, weight = probe(space, x, radius, sign * (jnp.arange(len(x)) == coordinate))
        payoffs = payoffs_at(centre + move, call + TRIAL_CALLS)
        owner = jnp.asarray(space.players.owners)[coordinate]
        return jnp.stack([payoffs[owner], weight[coordinate]])

    size = jnp.maximum(jnp.sqrt((x * x).mean()), least_size)
    line = probe(space, x, NARROW_RADIUS * size, jnp.cos(jnp.arange(len(x))))  # in no special direction
    is_smooth = _lie_on_parabola(lax.map(trial, jnp.arange(TRIAL_CALLS)))
    radius = size * jnp.where(is_smooth, NARROW_RADIUS, WIDE_RADIUS)
    payoffs, weights = lax.map(payoff_and_weight, jnp.arange(2 * len(x))).T
    return (payoffs[::2] - payoffs[1::2]) * weights[::2] / 2


def _lie_on_parabola(payoffs: Array) -> Array:
    """Whether the payoffs at close, evenly spaced points change, and do so smoothly."""
    change = jnp.ptp(payoffs, axis=0)
    changes = (change > 0).any()
    third_difference = abs(jnp.diff(payoffs, 3, axis=0))
    return changes & (third_difference <= ROUGHNESS * change + PAYOFF_ROUNDING * abs(payoffs[0])).all()
