"""Sort the players into groups whose sets are projected together."""

from collections import defaultdict
from collections.abc import Sequence

import jax
import numpy as np
from jax import Array

from nashlearn.core.errors import InputError
from nashlearn.core.inheritance import behaves_as
from nashlearn.core.pytree import Pytree
from nashlearn.core.types import Integers
from nashlearn.games.players import Players
from nashlearn.games.sets.action_set import ActionSet, FittedProbes, Label
from nashlearn.games.sets.box import Box
from nashlearn.games.sets.interior import Interior
from nashlearn.games.sets.outline import is_measurable

Actions = ActionSet | Sequence[ActionSet | None] | None
"""One set that every player has, or a set or None for each player."""


class Group(Pytree):
    """Players whose sets are projected together: one row of `coordinates` and of `sets` each.

    If every player has a box, there is one group with one row, which holds all coordinates.
    """

    coordinates: Integers
    sets: ActionSet
    interior: Interior | None = None  # for sets that fit no probes of their own; compiled code could not measure it

    def fit_probes(self, radius: Array, signs: Array) -> FittedProbes:
        if self.interior is None:
            return self.sets.fit_probes(radius, signs)
        return self.interior.fit_probes(self.sets, radius, signs)


def make_groups(players: Players, actions: Actions) -> tuple[Group, ...]:
    """Checked groups that cover every coordinate once, or none if nothing is constrained."""
    if actions is None:
        return ()
    groups = _with_one_set(players, actions) if isinstance(actions, ActionSet) else _with_own_sets(players, actions)
    for group in groups:
        group.sets.check(row_label(players, group.coordinates))
    if all(group.sets.is_box for group in groups):
        groups = _as_one_box(players, groups)
    return tuple(_prepared(group) for group in groups)


def row_label(players: Players, coordinates: Integers, suffix: str = "") -> Label:
    """Names the player who owns a row of these coordinates."""
    return lambda row: players.label(int(players.owners[coordinates[row, 0]])) + suffix


def _with_one_set(players: Players, sets: ActionSet) -> list[Group]:
    everyone = np.arange(players.dimension)
    if players.common_size:
        return [Group(everyone.reshape(len(players), -1), sets.stack(len(players), players.common_size))]
    if sets.is_box:
        lower, upper = sets.stack(1, players.dimension).bounds(players.dimension)
        return [Group(everyone[:, None], Box(lower.T, upper.T))]
    return [_of_one_size(players, sets, size) for size in np.unique(players.sizes).tolist()]


def _of_one_size(players: Players, sets: ActionSet, size: int) -> Group:
    members = np.flatnonzero(players.sizes == size)
    their_sets = jax.tree.map(lambda values: values[members], sets.stack(len(players), size))
    return Group(players.starts[members, None] + np.arange(size), their_sets)


def _with_own_sets(players: Players, actions: Sequence[ActionSet | None]) -> list[Group]:
    if not isinstance(actions, Sequence) or not all(isinstance(each, ActionSet | None) for each in actions):
        raise InputError("actions must be a set such as Box(0, 1), or a list with one set (or None) for each player.")
    if len(actions) != len(players):
        raise InputError(f"actions lists {len(actions)} sets for {len(players)} players. Give one set or one each.")
    alike = defaultdict(list)
    for player, own_set in enumerate(actions):
        alone = _of_one_player(players, player, own_set or Box())
        leaves, structure = jax.tree.flatten(alone)
        alike[structure, *map(np.shape, leaves)].append(alone)
    return [jax.tree.map(lambda *rows: np.concatenate(rows), *members) for members in alike.values()]


def _of_one_player(players: Players, player: int, own_set: ActionSet) -> Group:
    size = int(players.sizes[player])
    try:
        stacked = own_set.stack(1, size)
    except InputError as error:
        raise InputError(f"The action set of {players.label(player)} does not fit: {error}") from None
    return Group(players.starts[player] + np.arange(size)[None], stacked)


def _as_one_box(players: Players, boxes: list[Group]) -> list[Group]:
    lower = np.empty(players.dimension)
    upper = np.empty(players.dimension)
    for group in boxes:
        lower[group.coordinates], upper[group.coordinates] = group.sets.bounds(group.coordinates.shape[1])
    if not np.isfinite([lower, upper]).any():
        return []
    return [Group(np.arange(players.dimension)[None], Box(lower[None], upper[None]))]


def _prepared(group: Group) -> Group:
    """As compiled code takes it."""
    sets = group.sets.compacted()
    rows, size = group.coordinates.shape
    if behaves_as(sets, ActionSet, "fit_probes") and is_measurable(rows, size):
        return Group(group.coordinates, sets, Interior.of(sets.expanded(rows, size), rows, size))
    return Group(group.coordinates, sets)
