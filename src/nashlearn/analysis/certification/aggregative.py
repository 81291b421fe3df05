"""Units in which a large aggregative game is decided after a few products."""

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.players import Players
from nashlearn.numerics.balancing import block_units, diagonal_units
from nashlearn.numerics.cocoercivity.matrix_free import PRODUCT_ROUNDING
from nashlearn.numerics.operators import LinearMap, Operator

WIDEST_BLOCK = 100  # coordinates of one player; each costs a product, and a block is decomposed for every player
OFF_DIAGONAL_SHARE = 1e-6  # of the diagonal: a block with no more beside it counts as diagonal


def aggregative_units(jacobian: LinearMap, players: Players) -> Operator | None:
    """The units in which each player's own curvature is the identity, if it is positive.

    Players meet only through the total, so the whole curvature then differs from the identity in few directions.
    """
    count = len(players)
    width = players.dimension // count
    if count < 2 or width > WIDEST_BLOCK:
        return None
    blocks = _own_curvatures(jacobian, count, width)
    diagonals = np.diagonal(blocks, axis1=1, axis2=2)
    row_sums = jacobian @ np.ones(players.dimension)
    if diagonals.min() <= PRODUCT_ROUNDING * abs(row_sums).max():
        return None
    if (abs(blocks).sum(axis=2) <= (1 + OFF_DIAGONAL_SHARE) * diagonals).all():
        return diagonal_units(diagonals.ravel())
    return block_units(blocks)


def _own_curvatures(jacobian: LinearMap, count: int, width: int) -> Floats:
    """One block for each player, from moves that leave the total alone."""
    weights = np.resize([1.0, -1.0], count)
    weights -= weights.mean()
    moves = (np.outer(weights, axis).ravel() for axis in np.eye(width))
    changes = [(jacobian @ move).reshape(count, width) for move in moves]
    return np.stack(changes, axis=1) / -weights[:, None, None]
