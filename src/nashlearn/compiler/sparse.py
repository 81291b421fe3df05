"""The product of a sparse matrix and a vector: in JAX, for derivatives and GPUs, and as a kernel for the CPU loop."""

from typing import TYPE_CHECKING, NamedTuple

import jax
import numba
import numpy as np
from jax import Array
from numpy.typing import NDArray

from nashlearn.compiler import native
from nashlearn.compiler.native import answers_query, argument, result
from nashlearn.core.types import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SORTED_TOGETHER = 4096  # rows; sorting more would scatter the results beyond the cache

Indices = NDArray[np.uint32]


class Rows(NamedTuple):
    """Compressed rows, sorted by length so that the processor predicts where each one ends."""

    order: Indices  # the row at each place
    starts: Indices  # of each place's entries, and their end
    columns: Indices  # of each entry
    weights: Floats  # of each entry, or a single one if all are equal
    owners: Indices  # the row of each entry

    @classmethod
    def of(cls, matrix: "csr_array") -> "Rows":
        lengths = np.diff(matrix.indptr)
        groups = np.arange(len(lengths)) // SORTED_TOGETHER
        order = np.lexsort((lengths, groups)).astype(np.uint32)
        reordered = matrix[order]
        weights = reordered.data
        if (weights == weights[:1]).all():
            weights = weights[:1].sum(keepdims=True)  # 0 if there are no entries
        starts = reordered.indptr.astype(np.uint32)
        columns = reordered.indices.astype(np.uint32)
        return cls(order, starts, columns, weights, owners=np.repeat(order, lengths[order]))


@jax.jit
def native_sparse_product(rows: Rows, x: Array) -> Array:
    """Its name keeps it whole in a trace, so that `vectorise` can put `kernel_product` in its place."""
    terms = rows.weights * x.at[rows.columns].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return jax.ops.segment_sum(terms, rows.owners, len(rows.order), mode="promise_in_bounds")


def suits_kernel(operands: list[jax.ShapeDtypeStruct], results: list[tuple[int, ...]]) -> bool:
    """The kernel reads raw memory. Products in other types, batches and derivatives, which keep the name, do not."""
    types_of_rows_and_x = [np.uint32, np.uint32, np.uint32, np.float64, np.uint32, np.float64]
    if [operand.dtype for operand in operands] != types_of_rows_and_x:
        return False
    if any(operand.ndim != 1 for operand in operands):
        return False
    order, starts, *_ = operands
    return starts.size == order.size + 1 and results == [order.shape]


def kernel_product(order: Array, starts: Array, columns: Array, weights: Array, owners: Array, x: Array) -> Array:
    """From the fields of `Rows`. `x` may have a column for each replica."""
    return native.call(_kernel, (len(order), *x.shape[1:]), order, starts, columns, weights, x)


def _kernel(frame: int) -> int:
    if answers_query(frame):
        return 0
    order = argument(frame, 0, np.uint32).ravel()
    starts = argument(frame, 1, np.uint32).ravel()
    columns = argument(frame, 2, np.uint32).ravel()
    weights = argument(frame, 3, np.float64).ravel()
    x = argument(frame, 4, np.float64)
    if x.shape[1] > 1:
        _times_matrix(order, starts, columns, weights, x, result(frame))
    else:
        _times_vector(order, starts, columns, weights, x.ravel(), result(frame).ravel())
    return 0


@numba.njit(inline="always")
def _times_matrix(order: Indices, starts: Indices, columns: Indices, weights: Floats, x: Floats, out: Floats) -> None:
    equal_weights = len(weights) == 1
    for place in range(len(order)):
        row = out[order[place]]
        row[:] = 0.0
        for entry in range(starts[place], starts[place + 1]):
            weight = weights[0] if equal_weights else weights[entry]
            source = x[columns[entry]]
            for replica in range(len(row)):
                row[replica] += weight * source[replica]


@numba.njit(inline="always")
def _times_vector(order: Indices, starts: Indices, columns: Indices, weights: Floats, x: Floats, out: Floats) -> None:
    equal_weights = len(weights) == 1
    for place in range(len(order)):
        total = 0.0
        if equal_weights:
            for entry in range(starts[place], starts[place + 1]):
                total += x[columns[entry]]
            total *= weights[0]
        else:
            for entry in range(starts[place], starts[place + 1]):
                total += weights[entry] * x[columns[entry]]
        out[order[place]] = total
