"""A bound on the length."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.sets.action_set import CLEARANCE, ActionSet, FittedProbes, Label
from nashlearn.numerics.operators import Product


class Ball(ActionSet):
    r"""A bound on the length of a player's action: $\lVert x \rVert \le \text{radius}$.

    Attributes:
        radius: One number, or one for each player.

    Examples:
        >>> game = nl.QuadraticGame(-np.eye(2), [3, 4], sizes=[2], actions=nl.Ball(1))
        >>> game.space.nearest([3, 4]).round(6)
        array([0.6, 0.8])
    """

    radius: ArrayLike
    per_player: ClassVar[tuple[str, ...]] = ("radius",)
    strictly_convex: ClassVar[bool] = True
    broadcasts: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.assign(radius=floats(self.radius, "Ball radius"))

    @property
    def _radii(self) -> Floats:
        return np.asarray(self.radius)

    def check(self, label: Label) -> None:
        empty = self._radii < 0
        if empty.any():
            row = int(empty.argmax())
            raise InputError(f"The action set of {label(row)} is empty: its radius is {self._radii[row]:g}, below 0.")

    def project(self, points: Array) -> Array:
        radius = jnp.asarray(self.radius)
        square = (points * points).sum(axis=1)
        within = square <= radius**2
        length = jnp.sqrt(jnp.where(within, 1.0, square))  # a length of zero would have no derivative
        return points * jnp.where(within, 1.0, radius / length)[:, None]

    def inside(self, size: int) -> Floats:
        return np.zeros((len(self._radii), size))

    def bounds(self, size: int) -> tuple[Floats, Floats]:
        upper = np.repeat(self._radii[:, None], size, axis=1)
        return -upper, upper

    def is_flat(self, size: int) -> bool:
        return bool((self._radii == 0).any())

    def tangent(self, size: int) -> Product:
        free = self._radii[:, None] > 0
        return lambda vectors: vectors * free

    def derivative(self, points: Floats, nearest: Floats) -> Product:
        """Outside the ball, a move loses its radial part and shrinks as the point does."""
        lengths = np.linalg.norm(points, axis=1)
        outside = lengths > self._radii
        normals = points[outside] / lengths[outside, None]
        shrinking = (self._radii[outside] / lengths[outside])[:, None]

        def apply(vectors: Floats) -> Floats:
            moves = vectors[..., outside, :]
            radial = normals * (moves * normals).sum(axis=-1, keepdims=True)
            result = vectors.copy()
            result[..., outside, :] = shrinking * (moves - radial)
            return result

        return apply

    def reach(self, points: Floats, directions: Floats) -> Floats:
        """The larger root of |x + t d|^2 = radius^2, which is a t^2 + 2 b t + c = 0."""
        a = (directions * directions).sum(axis=1)
        b = (directions * points).sum(axis=1)
        c = (points * points).sum(axis=1) - self._radii**2
        root = np.sqrt(np.maximum(b * b - a * c, 0))
        multiples = np.divide(root - b, a, out=np.full_like(a, np.inf), where=a > 0)
        return np.maximum(multiples, 0.0)

    def depth(self, points: Floats) -> Floats:
        return self._radii - np.linalg.norm(points, axis=1)

    def linear_maximum(self, directions: Array) -> Array:
        return jnp.asarray(self.radius) * jnp.linalg.norm(directions, axis=1)

    def fit_probes(self, radius: Array, signs: Array) -> FittedProbes:
        own_radius = jnp.asarray(self.radius)
        widest = own_radius[:, None] / (2 * CLEARANCE * signs.shape[1] ** 0.5)  # the centres keep half of the radius
        width = jnp.minimum(radius, widest)
        margin = CLEARANCE * jnp.sqrt((width**2).sum(axis=1))
        return FittedProbes(self.replace(radius=own_radius - margin), width, width * signs)
