"""A sparse matrix of zeros and ones whose arrays keep their shapes as it fills up, so that it does not recompile."""

import functools
from typing import ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nashlearn.core.pytree import Pytree
from nashlearn.core.types import Integers

PIECE = 8  # entries that are summed without a scatter; most routes take only a few such pieces
SPARE_PIECES = 64  # beyond any headroom, so that a small network never runs out


class Incidence(Pytree):
    """Rows are cut into pieces of equal length, and there are spare pieces.

    Attributes:
        columns: (PIECE, pieces): where the ones are. Padding points at a zero that is placed after the vector.
        rows: The row of each piece.
        height: The number of rows.
    """

    columns: NDArray[np.uint32]
    rows: NDArray[np.uint32]
    height: int
    static: ClassVar = ("height",)

    @classmethod
    def of(cls, matrix: csr_array, pieces: int) -> "Incidence":
        """With a one for each entry that `matrix` stores, in this many pieces."""
        height, width = matrix.shape
        lengths = np.diff(matrix.indptr)
        counts = _pieces_in_rows(lengths)
        first_pieces = np.cumsum(counts) - counts
        shifts = PIECE * first_pieces - matrix.indptr[:-1]  # how far each row moves when those before it are padded

        columns = np.full(pieces * PIECE, width, np.uint32)
        columns[np.repeat(shifts, lengths) + np.arange(matrix.nnz)] = matrix.indices
        rows = np.full(pieces, height - 1, np.uint32)
        rows[: counts.sum()] = np.repeat(np.arange(height), counts)
        return cls(columns.reshape(-1, PIECE).T.copy(), rows, height)

    def __matmul__(self, x: Array) -> Array:
        padded = jnp.append(x, 0.0)
        terms = (padded.at[columns].get(mode="promise_in_bounds") for columns in self.columns)
        sums = functools.reduce(jnp.add, terms)
        return jax.ops.segment_sum(sums, self.rows, self.height, indices_are_sorted=True, mode="promise_in_bounds")


class Room(NamedTuple):
    """The number of pieces for a matrix, and for its transpose. Spare pieces take as long as full ones."""

    by_row: int = 0
    by_column: int = 0

    def enough_for(self, matrix: csr_array, headroom: float) -> "Room":
        """This room for as long as it will do, and then `headroom` times what is needed."""
        row_lengths = np.diff(matrix.indptr)
        column_lengths = np.bincount(matrix.indices, minlength=matrix.shape[1])
        return Room(
            by_row=_enough_pieces(row_lengths, self.by_row, headroom),
            by_column=_enough_pieces(column_lengths, self.by_column, headroom),
        )


def _enough_pieces(lengths: Integers, present: int, headroom: float) -> int:
    needed = int(_pieces_in_rows(lengths).sum())
    if needed <= present:
        return present
    return int(headroom * needed) + SPARE_PIECES


def _pieces_in_rows(lengths: Integers) -> Integers:
    return (lengths + PIECE - 1) // PIECE
