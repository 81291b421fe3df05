"""The product of all players' action sets."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import floats, vector
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree, compact, in_float64
from nashlearn.core.types import Floats, Integers
from nashlearn.games.players import Players
from nashlearn.games.sets.action_set import ActionSet
from nashlearn.games.sets.box import Box

Actions = ActionSet | Sequence[ActionSet | None] | None
VISIBLE_MOVE = 1e-10  # of an action; rounding leaves six digits of such a move


class Group(Pytree):
    """Players whose sets are projected together: one row of `coordinates` and of `sets` each."""

    coordinates: Integers
    sets: ActionSet


class ActionSpace(Pytree):
    """Players and their sets. The groups cover every coordinate once, or there are none and nothing is constrained."""

    players: Players
    groups: tuple[Group, ...] = ()
    order: Integers | None = None  # puts the groups' coordinates back in place; None if they already are
    static: ClassVar = ("players",)

    @classmethod
    def of(cls, players: Players, actions: Actions) -> "ActionSpace":
        if actions is None:
            return cls(players)
        groups = _shared(players, actions) if isinstance(actions, ActionSet) else _separate(players, actions)
        for group in groups:
            owners = players.owners[group.coordinates[:, 0]]
            group.sets.check(lambda row: players.label(int(owners[row])))  # noqa: B023
        if all(type(group.sets) is Box for group in groups):
            lower, upper = cls(players, tuple(groups)).bounds()
            if not np.isfinite([lower, upper]).any():
                return cls(players)
            groups = [Group(np.arange(players.dimension)[None], Box(lower[None], upper[None]))]
        groups = [group.replace(sets=jax.tree.map(compact, group.sets)) for group in groups]
        order = np.argsort(np.concatenate([group.coordinates.ravel() for group in groups]), kind="stable")
        return cls(players, tuple(groups), None if (np.diff(order) == 1).all() else order)

    @property
    def constrained(self) -> bool:
        return bool(self.groups)

    @property
    def is_box(self) -> bool:
        return all(type(group.sets) is Box for group in self.groups)

    def project(self, x: Array) -> Array:
        """The nearest feasible joint action, in JAX."""
        if not self.groups:
            return x
        parts, start = [], 0
        for group in self.groups:
            shape, end = group.coordinates.shape, start + group.coordinates.size
            rows = x[start:end].reshape(shape) if self.order is None else jnp.asarray(x)[group.coordinates]
            parts.append(group.sets.project(rows).ravel())
            start = end
        joined = jnp.concatenate(parts)
        return joined if self.order is None else joined[self.order]

    def natural_residual(self, x: Array, v: Array, step: float) -> Array:
        """(project(x + step v) - x) / step, in JAX, without losing a move that is tiny beside x."""
        if not self.groups:
            return v
        if self.is_box:
            box: Any = self.groups[0].sets
            return Box().replace(lower=(box.lower - x) / step, upper=(box.upper - x) / step).project(v[None])[0]
        size, push = self.players.sum(abs(x)), self.players.sum(abs(v))
        least = jnp.where(push > 0, VISIBLE_MOVE * size / push, 0.0)
        steps = self.players.spread(jnp.where(least > step, least, step))
        return (self.project(x + steps * v) - x) / steps

    @in_float64
    def nearest(self, x: Any) -> Floats:
        """The nearest feasible joint action, in NumPy."""
        point = vector(x, "The action", self.players.dimension)
        return np.clip(point, *self.bounds()) if self.is_box else np.array(_project(self, point))

    def stacked(self) -> list[tuple[Integers, ActionSet]]:
        """Each group's coordinates, and its sets with one full row for each row of coordinates."""
        return [(group.coordinates, group.sets.stack(*group.coordinates.shape)) for group in self.groups]

    def bounds(self) -> tuple[Floats, Floats]:
        """A box around the space; it may be infinite."""
        lower, upper = np.full(self.players.dimension, -np.inf), np.full(self.players.dimension, np.inf)
        for coordinates, sets in self.stacked():
            lower[coordinates], upper[coordinates] = sets.bounds(coordinates.shape[1])
        return lower, upper

    def start(self, x0: Any = None) -> Floats:
        """The checked start. By default it lies strictly inside the sets where they have an inside."""
        if x0 is None:
            x = np.zeros(self.players.dimension)
            for coordinates, sets in self.stacked():
                x[coordinates] = sets.inside(coordinates.shape[1])
            return x
        given = floats(x0, "x0")
        by_player = given.shape == (len(self.players), self.players.common_size)
        x = vector(given.ravel() if by_player else given, "x0", self.players.dimension)
        nearest = self.nearest(x)
        for coordinate in np.flatnonzero(abs(x - nearest) > 1e-7 * abs(x).max()):  # room for float32 input
            player = self.players.owners[coordinate]
            own = self.players.slice(player)
            raise InputError(
                f"x0 lies outside the action set of {self.players.label(player)}: it has {_text(x[own])}, and the "
                f"nearest allowed action is {_text(nearest[own])}. Move it, or leave x0 out to start inside."
            )
        return nearest


_project = jax.jit(ActionSpace.project)


def _text(values: Floats) -> str:
    return np.array2string(values.squeeze(), precision=6, threshold=8)


def _shared(players: Players, actions: ActionSet) -> list[Group]:
    everyone = np.arange(players.dimension)
    if players.common_size:
        return [Group(everyone.reshape(len(players), -1), actions.stack(len(players), players.common_size))]
    if type(actions) is Box:
        return [Group(everyone[:, None], Box(*(b.T for b in actions.stack(1, players.dimension).bounds(0))))]
    groups = []
    for size in np.unique(players.sizes):
        members = np.flatnonzero(players.sizes == size)
        sets = jax.tree.map(lambda values: values[members], actions.stack(len(players), size))  # noqa: B023
        groups.append(Group(players.starts[members, None] + np.arange(size), sets))
    return groups


def _separate(players: Players, actions: Any) -> list[Group]:
    if not isinstance(actions, Sequence) or not all(each is None or isinstance(each, ActionSet) for each in actions):
        raise InputError("actions must be a set such as Box(0, 1), or a list with one set (or None) for each player.")
    if len(actions) != len(players):
        raise InputError(f"actions lists {len(actions)} sets for {len(players)} players. Give one set or one each.")
    alike = defaultdict(list)
    for player, (each, size) in enumerate(zip(actions, players.sizes, strict=True)):
        try:
            stacked = (each or Box()).stack(1, size)
        except InputError as error:
            raise InputError(f"The action set of {players.label(player)} does not fit: {error}") from None
        alike[type(stacked), size].append(Group(players.starts[player] + np.arange(size)[None], stacked))
    return [jax.tree.map(lambda *rows: np.concatenate(rows), *members) for members in alike.values()]
