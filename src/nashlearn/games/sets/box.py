"""Bounds on each coordinate."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.inheritance import behaves_as
from nashlearn.core.types import Floats
from nashlearn.games.sets.action_set import CLEARANCE, ActionSet, FittedProbes, Label
from nashlearn.numerics.operators import Product


class Box(ActionSet):
    r"""Bounds on each coordinate: $\text{lower} \le x \le \text{upper}$.

    Attributes:
        lower: One number, one for each of a player's coordinates, or one for each coordinate of the joint action.
            None, or an infinite entry, is no bound.
        upper: The same.

    Examples:
        >>> game = nl.QuadraticGame(-np.eye(2), [3, -1], actions=nl.Box(0, 2))
        >>> game.space.nearest([3, -1])
        array([2., 0.])
    """

    lower: ArrayLike | None = None
    upper: ArrayLike | None = None
    per_coordinate: ClassVar[tuple[str, ...]] = ("lower", "upper")
    broadcasts: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.lower is None:
            self.assign(lower=-np.inf)
        if self.upper is None:
            self.assign(upper=np.inf)
        self.assign(
            lower=floats(self.lower, f"{type(self).__name__} lower", infinite=True),
            upper=floats(self.upper, f"{type(self).__name__} upper", infinite=True),
        )

    def check(self, label: Label) -> None:
        lower = np.asarray(self.lower)
        upper = np.asarray(self.upper)
        empty = (lower > upper) | (lower == np.inf) | (upper == -np.inf)
        if empty.any():
            row, column = np.argwhere(empty)[0]
            raise InputError(
                f"The action set of {label(row)} is empty: no number lies between lower {lower[row, column]:g} "
                f"and upper {upper[row, column]:g}. Make lower at most upper."
            )

    def project(self, points: Array) -> Array:
        return clip(points, jnp.asarray(self.lower), jnp.asarray(self.upper))

    @property
    def is_box(self) -> bool:
        return behaves_as(self, Box, "project", "inside", "bounds")

    def inside(self, size: int) -> Floats:
        return inside_box(*self.limits(size))

    def bounds(self, size: int) -> tuple[Floats, Floats]:
        return self.limits(size)

    def limits(self, size: int) -> tuple[Floats, Floats]:
        return np.asarray(self.lower), np.asarray(self.upper)

    def is_flat(self, size: int) -> bool:
        lower, upper = self.limits(size)
        return bool((lower == upper).any())

    def tangent(self, size: int) -> Product:
        lower, upper = self.limits(size)
        free = lower < upper
        return lambda vectors: vectors * free

    def derivative(self, points: Floats, nearest: Floats) -> Product:
        lower, upper = self.limits(points.shape[1])
        free = (lower < nearest) & (nearest < upper)
        return lambda vectors: vectors * free

    def reach(self, points: Floats, directions: Floats) -> Floats:
        return reach_in_box(points, directions, *self.limits(points.shape[1]))

    def linear_maximum(self, directions: Array) -> Array:
        return coordinate_maxima(directions, jnp.asarray(self.lower), jnp.asarray(self.upper)).sum(axis=1)

    def within(self, lower: Floats, upper: Floats) -> "Box":
        return self.replace(lower=lower, upper=upper)

    def fit_probes(self, radius: Array, signs: Array) -> FittedProbes:
        lower = jnp.broadcast_to(jnp.asarray(self.lower), signs.shape)
        upper = jnp.broadcast_to(jnp.asarray(self.upper), signs.shape)
        room = (upper - lower) / 4  # the centres keep at least half of the box
        margin = jnp.minimum(CLEARANCE * radius, room)
        width = margin / CLEARANCE
        centres = self.replace(lower=lower + margin, upper=upper - margin)
        return FittedProbes(centres, width, width * signs)


def clip(x: Array, lower: Array, upper: Array) -> Array:
    """`jnp.clip` in fewer instructions. Like it, the comparisons keep NaN."""
    return jnp.where(x < lower, lower, jnp.where(x > upper, upper, x))


def inside_box(lower: Floats, upper: Floats) -> Floats:
    """Midway between two bounds, a bound's own size or 1 away from a lone one, and 0 where there is none."""
    has_lower = np.isfinite(lower)
    has_upper = np.isfinite(upper)
    lower = np.where(has_lower, lower, 0.0)
    upper = np.where(has_upper, upper, 0.0)
    middle = lower / 2 + upper / 2
    above = lower + np.maximum(1, abs(lower))
    below = upper - np.maximum(1, abs(upper))
    return np.select([has_lower & has_upper, has_lower, has_upper], [middle, above, below], 0.0)


def reach_in_box(points: Floats, directions: Floats, lower: Floats, upper: Floats) -> Floats:
    """The multiple of each row's direction at which its first coordinate meets a bound."""
    room = np.where(directions > 0, upper, lower) - points
    multiples = np.divide(room, directions, out=np.full_like(room, np.inf), where=directions != 0)
    return np.maximum(multiples.min(axis=1), 0.0)


def coordinate_maxima(directions: Array, lower: Array, upper: Array) -> Array:
    """The largest d x between the bounds, for each coordinate."""
    best = jnp.where(directions > 0, upper, lower)
    return jnp.where(directions == 0, 0.0, directions * best)
