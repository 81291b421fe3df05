"""Small feasible moves around an action, from whose payoffs a gradient can be estimated.

Projecting a probe would bend it, and the estimate with it. So the centre steps back from the boundary instead, just
far enough for every probe to fit, and the move stays linear in the signs.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from nashlearn.core.errors import InputError
from nashlearn.games.sets.action_set import ActionSet
from nashlearn.games.sets.ball import Ball
from nashlearn.games.sets.box import Box
from nashlearn.games.sets.budget import Budget
from nashlearn.games.space import ActionSpace

CLEARANCE = 1.1  # probes stay off the boundary itself, where rounding could cross it and log(x) ends


class Probe(NamedTuple):
    """For signs between -1 and 1, `centre + move` is feasible."""

    centre: Array
    move: Array
    weight: Array  # payoff * weight estimates the gradient; under a total, up to a shift that projection ignores


def probe(space: ActionSpace, x: Array, radius: Any, signs: Array) -> Probe:
    """Move each coordinate by about `radius * signs`, or by less where its set is narrow."""
    width = jnp.broadcast_to(radius, signs.shape)
    move = width * signs
    if space.constrained:
        fitted = [_fit(group.sets, width[group.coordinates], signs[group.coordinates]) for group in space.groups]
        centres, widths, moves = zip(*fitted, strict=True)
        inner = tuple(group.replace(sets=sets) for group, sets in zip(space.groups, centres, strict=True))
        x = space.replace(groups=inner).project(x)
        width, move = (jnp.concatenate([part.ravel() for part in parts]) for parts in (widths, moves))
        if space.order is not None:
            width, move = width[space.order], move[space.order]
    return Probe(x, move, jnp.where(width > 0, signs / jnp.where(width > 0, width, 1.0), 0.0))


def _fit(sets: ActionSet, radius: Array, signs: Array) -> tuple[ActionSet, Array, Array]:
    """The sets of possible centres, the width of each coordinate's probe, and the move. At most half a set is lost."""
    size = signs.shape[1]
    if isinstance(sets, Ball):
        width = jnp.minimum(radius, sets.radius[:, None] / (2 * CLEARANCE * size**0.5))
        return sets.replace(radius=sets.radius - CLEARANCE * jnp.sqrt((width**2).sum(axis=1))), width, width * signs
    if not isinstance(sets, Box):
        raise InputError(f"Probes fit into a Box, Simplex, Budget or Ball, not into a {type(sets).__name__}.")
    lower, upper = jnp.broadcast_to(sets.lower, signs.shape), jnp.broadcast_to(sets.upper, signs.shape)
    room = (upper - lower) / 4
    if isinstance(sets, Budget):
        sets = Budget().replace(total=sets.total)  # a Simplex would take its lower bound to be zero
        slack = jnp.maximum(jnp.minimum(sets.total - lower.sum(axis=1), upper.sum(axis=1) - sets.total), 0.0)
        margin = jnp.minimum(2 * CLEARANCE * radius, jnp.minimum(room, slack[:, None] / (2 * size)))
        width = margin / (2 * CLEARANCE)  # taking out the mean, to keep the total, can double a move
        whole = width.sum(axis=1, keepdims=True)
        signs = signs - (width * signs).sum(axis=1, keepdims=True) / jnp.where(whole > 0, whole, 1.0)
    else:
        margin = jnp.minimum(CLEARANCE * radius, room)
        width = margin / CLEARANCE
    return sets.replace(lower=lower + margin, upper=upper - margin), width, width * signs


def cycle_length(dimension: int) -> int:
    """The plays in one cycle of orthogonal probes: each row of a Hadamard matrix, and its negative."""
    return 2 << (dimension - 1).bit_length()


def orthogonal_signs(play: Array, columns: Array) -> Array:
    """The signs of one play of the cycle. Sylvester's matrix is -1 where row and column share an odd number of bits."""
    return 1.0 - 2.0 * ((lax.population_count((play >> 1) & columns) + play) & 1)
