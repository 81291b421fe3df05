"""Games whose gradient is affine."""

from typing import Any, Unpack

import numpy as np
from jax import Array

from nashlearn.core.checks import vector
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.game import Game, Options
from nashlearn.games.matrices import Dense, Matrix, as_matrix
from nashlearn.games.players import Players


class QuadraticGame(Game):
    """v(x) = A x + b. A is dense or scipy.sparse, and may be non-symmetric or singular.

    By default each coordinate is a player.
    """

    matrix: Matrix
    b: Floats
    own: Matrix | Floats | None  # A's diagonal blocks: a vector if all are 1 x 1, None if one is not symmetric

    def __init__(self, A: Any, b: Any, sizes: Any = None, **options: Unpack[Options]) -> None:
        matrix = as_matrix(A, "A")
        rows, columns = matrix.shape
        if rows != columns:
            raise InputError(f"A has shape {matrix.shape}. It must be square: a row and a column for each coordinate.")
        super().__init__(rows if sizes is None else sizes, **options)
        if self.dimension != rows:
            raise InputError(f"sizes add up to {self.dimension}, but A has {rows} rows. Make them equal.")
        self.assign(matrix=matrix, b=vector(b, "b", rows), own=_own_blocks(matrix, self.players))

    @property
    def A(self) -> Any:
        """The NumPy array, or a scipy.sparse CSR array."""
        return self.matrix.array

    def draw_field(self, x: Array, key: Array | None) -> Array:
        return self.matrix @ x + self.b

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        """The utilities that have gradient v and are zero when the player's own action is."""
        if self.own is None:
            raise InputError("A player's own block of A is not symmetric, so no utility has this gradient.")
        own = self.own @ x if isinstance(self.own, Matrix) else self.own * x
        return self.players.sum(x * (self.field(x) - own / 2))


def _own_blocks(matrix: Matrix, players: Players) -> Matrix | Floats | None:
    if players.common_size == 1:
        return matrix.array.diagonal().copy()
    owners = players.owners
    if isinstance(matrix, Dense):
        blocks: Any = np.where(owners[:, None] == owners, matrix.array, 0.0)
    else:
        blocks = matrix.array.tocoo(copy=True)
        blocks.data[owners[blocks.row] != owners[blocks.col]] = 0
        blocks.eliminate_zeros()
    return as_matrix(blocks, "A") if abs(blocks - blocks.T).max() <= 1e-12 * abs(blocks).max() else None
