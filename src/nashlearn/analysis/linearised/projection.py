"""A projection whose derivative in JAX is right. That of a user's own set need not be, for example if it bisects."""

import jax
import jax.numpy as jnp
from jax import Array

from nashlearn.core.inheritance import is_built_in
from nashlearn.games.space import ActionSpace

WIDEST = 1e-6  # of a player's action: a central difference then keeps ten digits
NARROWEST = 1e-10  # and then six
OUTSIDE_SHARE = 0.1  # of the distance to the set, so that a difference does not reach across its boundary


def differentiable(space: ActionSpace) -> ActionSpace:
    """The same space, with central differences for the derivative unless all its sets are built in."""
    if all(is_built_in(type(group.sets)) for group in space.groups):
        return space
    return _Differenced(space.players, space.groups, space.order)


class _Differenced(ActionSpace):
    def project(self, x: Array) -> Array:
        return _project(ActionSpace(self.players, self.groups, self.order), x)


@jax.custom_jvp
def _project(space: ActionSpace, x: Array) -> Array:
    return space.project(x)


@_project.defjvp
def _by_differences(primals: tuple[ActionSpace, Array], tangents: tuple[ActionSpace, Array]) -> tuple[Array, Array]:
    space, x = primals
    nearest = space.project(x)
    size = space.players.sum(abs(x))
    size = jnp.where(size > 0, size, 1.0)
    outside = OUTSIDE_SHARE * space.players.sum(abs(x - nearest))
    widths = jnp.where(outside > NARROWEST * size, jnp.minimum(outside, WIDEST * size), WIDEST * size)
    moves = jnp.diag(space.players.spread(widths))
    above = x + moves
    below = x - moves
    changes = jax.vmap(space.project)(above) - jax.vmap(space.project)(below)
    return nearest, tangents[1] / jnp.diag(above - below) @ changes
