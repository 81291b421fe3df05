"""A sparse matrix of zeros and ones whose arrays keep their shapes as it fills up, so that it does not recompile."""

import functools
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nashlearn.core.pytree import Pytree
from nashlearn.core.types import Integers

PIECE = 8  # entries that are summed without a scatter; most routes take only a few such pieces
HEADROOM = 2  # times the pieces in use, so that a run compiles again only when its routes have doubled
SPARE_PIECES = 64  # beyond that, so that a small network never does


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


def enough_pieces(lengths: Integers, present: int) -> int:
    """The pieces for rows of these lengths: the present number, for as long as that will do."""
    needed = int(_pieces_in_rows(lengths).sum())
    if needed <= present:
        return present
    return HEADROOM * needed + SPARE_PIECES


def _pieces_in_rows(lengths: Integers) -> Integers:
    return (lengths + PIECE - 1) // PIECE
