"""Shares of a total."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from nashlearn.games.sets.budget import Budget


class Simplex(Budget):
    """x >= 0, and the coordinates add up to `total` (a number, or one for each player)."""

    def __init__(self, total: Any = 1.0) -> None:
        super().__init__(0.0, None, total)

    def project(self, points: Array) -> Array:
        """Michelot's method: drop the coordinates below the shift and solve for the rest, until none is dropped."""
        y = points.T - points.T.max(axis=0)  # so that a small total is not lost beside large coordinates

        def raised(state: Any) -> Any:
            passes, shift, _ = state
            kept = y >= shift
            new = (jnp.where(kept, y, 0.0).sum(axis=0) - self.total) / jnp.where(kept, 1.0, 0.0).sum(axis=0)
            return passes + 1, new, (new > shift).any()

        start = (jnp.asarray(0), jnp.zeros(len(points)) - self.total, jnp.asarray(True))
        x = (y - jax.lax.while_loop(lambda state: state[2] & (state[0] <= len(y)), raised, start)[1]).T
        return jnp.where(x < 0, 0.0, x)

    def __repr__(self) -> str:
        return f"Simplex(total={self.total})"
