"""Action sets and their exact projections.

A set is written for one player. `stack` gives it one row for each of several players of equal size, and the other
methods work on all rows at once.
"""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from jax import Array

from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree
from nashlearn.core.registry import Named
from nashlearn.core.types import Floats

Label = Callable[[Any], str]  # names the player of a row


class ActionSet(Named, Pytree):
    """A closed convex set."""

    def stack(self, rows: int, size: int) -> Self:
        """This set for `rows` players with `size` coordinates each."""
        raise NotImplementedError

    def check(self, label: Label) -> None:
        """Refuse an empty set."""
        raise NotImplementedError

    def project(self, points: Array) -> Array:
        raise NotImplementedError

    def inside(self, size: int) -> Floats:
        """A point of each row's set, away from the boundary where the set allows."""
        raise NotImplementedError

    def bounds(self, size: int) -> tuple[Floats, Floats]:
        """A box around each row's set."""
        raise NotImplementedError

    def _fit(self, name: str, *shape: int) -> Floats:
        """A field broadcast to (rows,) or (rows, size). Values for the joint action are cut into rows."""
        value = getattr(self, name)
        if len(shape) == 2 and value.shape == (shape[0] * shape[1],):
            return value.reshape(shape)
        try:
            return np.broadcast_to(value, shape)
        except ValueError:
            options = f"one for each of the {shape[-1]} {'coordinates' if shape[1:] else 'players'}"
            raise InputError(
                f"{type(self).__name__} {name} has shape {value.shape}. Give one number or {options}."
            ) from None
