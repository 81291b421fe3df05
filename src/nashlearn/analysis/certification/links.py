"""How strongly each player's gradient responds to each action, and the first weights that this suggests."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.equilibria.by_player import max_by_player
from nashlearn.equilibria.jacobian import effort
from nashlearn.games.aggregative import AggregativeGame
from nashlearn.games.game import Game
from nashlearn.games.players import Players
from nashlearn.numerics.operators import LinearMap, Operator, row_lengths
from nashlearn.numerics.weights.start import symmetrising_weights

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FORMING_WORK = 1e8  # entries times the cost of each, up to which Jacobians are read off by columns in a second or two


class Links(NamedTuple):
    """What the sizes of some Jacobians' blocks show.

    Attributes:
        own: For each player, the steepest slope of its gradient in its own action.
        start: Weights that follow the players' units.
        between: The size of each block, if the entries are known.
    """

    own: Floats
    start: Floats
    between: "csr_array | None" = None


def links_of(game: Game, jacobians: Sequence[LinearMap]) -> Links:
    """From the entries where they can be had, and otherwise from a few products."""
    if isinstance(jacobians[0], Operator):
        if isinstance(game, AggregativeGame) and len(game.players) > 1:
            return _through_the_total(game.players, jacobians)
        if len(jacobians) * game.dimension**2 * effort(game) > FORMING_WORK:
            return _by_rows(game.players, jacobians)
    return _by_entries(game.players, jacobians)


def _by_entries(players: Players, jacobians: Sequence[LinearMap]) -> Links:
    from scipy.sparse import csr_array

    largest = _largest_entries(jacobians).tocoo()
    row_owners = players.owners[largest.row]
    column_owners = players.owners[largest.col]
    between = csr_array((largest.data, (row_owners, column_owners)), shape=(len(players), len(players)))
    own_rows = np.bincount(largest.row, largest.data * (row_owners == column_owners), players.dimension)
    return Links(_by_player(own_rows.astype(float), players), symmetrising_weights(between), between)


def _largest_entries(jacobians: Sequence[LinearMap]) -> "csr_array":
    from scipy.sparse import csr_array, vstack

    def entries(jacobian: LinearMap) -> "csr_array":
        if not isinstance(jacobian, Operator):
            return csr_array(jacobian)
        size = jacobian.shape[0]
        return vstack([csr_array((jacobian @ np.eye(1, size, column)[0])[None]) for column in range(size)]).T.tocsr()

    if isinstance(jacobians[0], np.ndarray):
        return csr_array(np.abs(np.array(jacobians)).max(axis=0))
    return functools.reduce(csr_array.maximum, (abs(entries(jacobian)) for jacobian in jacobians))


def _through_the_total(players: Players, jacobians: Sequence[LinearMap]) -> Links:
    """A player responds alike to all others, so one move shows that response, and a common move then shows its own."""
    count = len(players)
    width = players.dimension // count
    to_others = np.zeros(players.dimension)
    to_itself = np.zeros(players.dimension)
    for jacobian in jacobians:
        others = np.zeros(players.dimension)
        itself = np.zeros(players.dimension)
        for axis in np.eye(width):
            first, second = (jacobian @ np.outer(np.eye(1, count, mover), axis).ravel() for mover in (0, 1))
            response = np.where(players.owners == 0, second, first)
            others += abs(response)
            itself += abs(jacobian @ np.tile(axis, count) - (count - 1) * response)
        to_others = np.maximum(to_others, others)
        to_itself = np.maximum(to_itself, itself)

    own = _by_player(to_itself, players)
    shares = max_by_player(players, to_others) / own
    usual = np.median(shares[shares > 0]) if shares.any() else 1.0
    return Links(own, 1 / (own * np.where(shares > 0, shares, usual)))


def _by_rows(players: Players, jacobians: Sequence[LinearMap]) -> Links:
    """The lengths of the rows follow the units of the utilities, though not those of the actions."""
    lengths = np.max([row_lengths(jacobian, np.ones(players.dimension)) for jacobian in jacobians], axis=0)
    own = _by_player(lengths, players)
    return Links(own, 1 / own)


def _by_player(slopes: Floats, players: Players) -> Floats:
    """Each player's steepest. One whose gradient never changes may take any step, and gets that of the steepest."""
    steepest = max_by_player(players, slopes)
    return np.where(steepest > 0, steepest, steepest.max() or 1.0)
