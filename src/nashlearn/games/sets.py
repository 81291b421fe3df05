"""Action sets and their exact projections.

A set is written for one player. `stack` gives it one row for each of several players of equal size, and the other
methods work on all rows at once.
"""

import functools
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import Floats, floats
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree

Label = Callable[[Any], str]  # names the player of a row
SHORT = 32  # up to this many terms are added one by one, which fuses with the work that makes them


class ActionSet(Pytree):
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
        return _clip(points, self.lower, self.upper)

    def inside(self, size: int) -> Floats:
        has_lower, has_upper = np.isfinite(self.lower), np.isfinite(self.upper)
        lower, upper = np.where(has_lower, self.lower, 0.0), np.where(has_upper, self.upper, 0.0)
        above, below = lower + np.maximum(1, abs(lower)), upper - np.maximum(1, abs(upper))
        return np.select([has_lower & has_upper, has_lower, has_upper], [lower / 2 + upper / 2, above, below], 0.0)

    def bounds(self, size: int) -> tuple[Floats, Floats]:
        return self.lower, self.upper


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
        return _clip(points - _threshold(y, lower, upper, self.total)[:, None], self.lower, self.upper)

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


def _others(values: Floats) -> Floats:
    """For each entry, the sum of the rest of its row. Subtracting it from the whole would fail for huge entries."""
    padded = np.pad(values, ((0, 0), (1, 1)))
    return padded[:, :-2].cumsum(axis=1) + padded[:, :1:-1].cumsum(axis=1)[:, ::-1]


def _clip(x: Array, lower: Any, upper: Any) -> Array:
    # Comparisons keep NaN, as jnp.clip does, in fewer instructions.
    return jnp.where(x < lower, lower, jnp.where(x > upper, upper, x))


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
        too_much = _sum(_clip(y - shift, lower, upper)) > total
        least = jnp.where(too_much, jnp.maximum(least, shift), least)
        most = jnp.where(too_much, most, jnp.minimum(most, shift))
        new = shift_within(least, most, shift)
        return passes + 1, least, most, new, (abs(new - shift) > 0).any()

    far = jnp.full(y.shape[1], jnp.finfo(float).max)
    start = (jnp.asarray(0), -far, far, shift_within(-far, far, jnp.zeros_like(far)), jnp.asarray(True))
    return jax.lax.while_loop(lambda state: state[4] & (state[0] <= len(y)), narrow, start)[3]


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
