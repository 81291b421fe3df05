"""Bounds and a fixed total."""

import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.sets.action_set import Label
from nashlearn.games.sets.box import Box, clip

SHORT = 32  # up to this many terms are added one by one, which fuses with the work that makes them


class Budget(Box):
    """lower <= x <= upper, and the coordinates add up to exactly `total` (a number, or one for each player)."""

    total: Any = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.assign(total=floats(self.total, f"{type(self).__name__} total"))

    def stack(self, rows: int, size: int) -> Self:
        return super().stack(rows, size).replace(total=self._fit("total", rows))

    def check(self, label: Label) -> None:
        super().check(label)
        least, most = self.lower.sum(axis=1), self.upper.sum(axis=1)
        below, above = (1e-12 * abs(bound).sum(axis=1) for bound in (self.lower, self.upper))  # rounding in the sums
        for row in np.flatnonzero((self.total < least - below) | (self.total > most + above)):
            raise InputError(
                f"The action set of {label(row)} is empty: its total is {self.total[row]:g}, but its bounds allow "
                f"only totals from {least[row]:g} to {most[row]:g}. Change the total or the bounds."
            )

    def project(self, points: Array) -> Array:
        # With players last, sums over a player's coordinates run across players in vector instructions.
        y, lower, upper = points.T, jnp.asarray(self.lower).T, jnp.asarray(self.upper).T
        return clip(points - _threshold(y, lower, upper, self.total)[:, None], self.lower, self.upper)

    def inside(self, size: int) -> Floats:
        lower, upper = self.bounds(size)
        reach = 1 + abs(self.total[:, None]) + np.abs(super().inside(size)).sum(axis=1, keepdims=True)
        lower, upper = np.maximum(lower, -2 * reach), np.minimum(upper, 2 * reach)
        room = (upper - lower).sum(axis=1)
        share = np.divide(self.total - lower.sum(axis=1), room, out=np.zeros_like(room), where=room > 0)
        return lower + np.clip(share, 0, 1)[:, None] * (upper - lower)

    def bounds(self, size: int) -> tuple[Floats, Floats]:
        total = self.total[:, None]
        lower, upper = (np.clip(total - _others(far), self.lower, self.upper) for far in (self.upper, self.lower))
        return lower, upper


def _others(values: Floats) -> Floats:
    """For each entry, the sum of the rest of its row. Subtracting it from the whole would fail for huge entries."""
    padded = np.pad(values, ((0, 0), (1, 1)))
    return padded[:, :-2].cumsum(axis=1) + padded[:, :1:-1].cumsum(axis=1)[:, ::-1]


def _sum(rows: Array) -> Array:
    return functools.reduce(jnp.add, list(rows)) if len(rows) <= SHORT else rows.sum(axis=0)


def _threshold(y: Array, lower: Array, upper: Array, total: Array) -> Array:
    """For each column, the shift at which clip(y - shift) adds up to the total (Bitran and Hax's variable fixing).

    Each pass narrows a bracket around the shift, which pins at least one more coordinate to a bound, and solves for
    the rest. It ends exactly, in a few passes, and needs no sort.
    """

    def shift_within(least: Array, most: Array, fallback: Array) -> Array:
        at_lower, at_upper = (y - least <= lower) | (lower == upper), y - most >= upper
        free = _sum(jnp.where(at_lower | at_upper, 0.0, 1.0))
        excess = _sum(jnp.where(at_lower, lower, jnp.where(at_upper, upper, y))) - total
        return jnp.where(free > 0, excess / free, fallback)

    def narrow(state: Any) -> Any:
        passes, least, most, shift, _ = state
        too_much = _sum(clip(y - shift, lower, upper)) > total
        least = jnp.where(too_much, jnp.maximum(least, shift), least)
        most = jnp.where(too_much, most, jnp.minimum(most, shift))
        new = shift_within(least, most, shift)
        return passes + 1, least, most, new, (abs(new - shift) > 0).any()

    far = jnp.full(y.shape[1], jnp.finfo(float).max)
    start = (jnp.asarray(0), -far, far, shift_within(-far, far, jnp.zeros_like(far)), jnp.asarray(True))
    return jax.lax.while_loop(lambda state: state[4] & (state[0] <= len(y)), narrow, start)[3]
