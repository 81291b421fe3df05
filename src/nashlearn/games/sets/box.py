"""Bounds on each coordinate."""

from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.sets.action_set import ActionSet, Label


class Box(ActionSet):
    """lower <= x <= upper. A bound is a number, a player's coordinates, or all n coordinates; None means no bound."""

    lower: Any = None
    upper: Any = None

    def __post_init__(self) -> None:
        for name, missing in (("lower", -np.inf), ("upper", np.inf)):
            value = missing if getattr(self, name) is None else getattr(self, name)
            self.assign(**{name: floats(value, f"{type(self).__name__} {name}", infinite=True)})

    def stack(self, rows: int, size: int) -> Self:
        return self.replace(lower=self._fit("lower", rows, size), upper=self._fit("upper", rows, size))

    def check(self, label: Label) -> None:
        for row, column in np.argwhere((self.lower > self.upper) | (self.lower == np.inf) | (self.upper == -np.inf)):
            raise InputError(
                f"The action set of {label(row)} is empty: no number lies between lower {self.lower[row, column]:g} "
                f"and upper {self.upper[row, column]:g}. Make lower at most upper."
            )

    def project(self, points: Array) -> Array:
        return clip(points, self.lower, self.upper)

    def inside(self, size: int) -> Floats:
        has_lower, has_upper = np.isfinite(self.lower), np.isfinite(self.upper)
        lower, upper = np.where(has_lower, self.lower, 0.0), np.where(has_upper, self.upper, 0.0)
        above, below = lower + np.maximum(1, abs(lower)), upper - np.maximum(1, abs(upper))
        return np.select([has_lower & has_upper, has_lower, has_upper], [lower / 2 + upper / 2, above, below], 0.0)

    def bounds(self, size: int) -> tuple[Floats, Floats]:
        return self.lower, self.upper


def clip(x: Array, lower: Any, upper: Any) -> Array:
    # Comparisons keep NaN, as jnp.clip does, in fewer instructions.
    return jnp.where(x < lower, lower, jnp.where(x > upper, upper, x))
