"""A bound on the length."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.sets.action_set import ActionSet, Label


class Ball(ActionSet):
    """|x| <= radius (a number, or one for each player)."""

    radius: Any

    def __post_init__(self) -> None:
        self.assign(radius=floats(self.radius, "Ball radius"))

    def stack(self, rows: int, size: int) -> Self:
        return self.replace(radius=self._fit("radius", rows))

    def check(self, label: Label) -> None:
        for row in np.flatnonzero(self.radius < 0):
            raise InputError(f"The action set of {label(row)} is empty: its radius is {self.radius[row]:g}, below 0.")

    def project(self, points: Array) -> Array:
        square = (points * points).sum(axis=1)
        within = square <= self.radius**2
        return points * jnp.where(within, 1.0, self.radius / jnp.sqrt(jnp.where(within, 1.0, square)))[:, None]

    def inside(self, size: int) -> Floats:
        return np.zeros((len(self.radius), size))

    def bounds(self, size: int) -> tuple[Floats, Floats]:
        upper = np.repeat(self.radius[:, None], size, axis=1)
        return -upper, upper
