"""The product of a sparse matrix and a vector: in JAX, for derivatives and GPUs, and as a kernel for the CPU loop."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from nashlearn.compiler import native
from nashlearn.compiler.native import answers_query, matrix

WINDOW = 4096  # rows that are sorted together; a wider window would scatter the results beyond the cache


class Rows(NamedTuple):
    """Compressed rows, sorted by length so that the processor predicts where each one ends."""

    order: Any  # the row at each place
    starts: Any  # of each place's entries, and their end
    columns: Any
    weights: Any  # of each entry, or a single one if all are equal
    owners: Any  # the row of each entry

    @classmethod
    def of(cls, csr: Any) -> "Rows":
        lengths = np.diff(csr.indptr)
        order: Any = np.lexsort((lengths, np.arange(len(lengths)) // WINDOW))
        rows = csr[order]
        weights = rows.data if (rows.data != rows.data[:1]).any() else np.array([rows.data[:1].sum()])
        order, starts, columns = (each.astype(np.uint32) for each in (order, rows.indptr, rows.indices))
        return cls(order, starts, columns, weights, np.repeat(order, lengths[order]))


@jax.jit
def native_sparse_product(rows: Rows, x: Array) -> Array:
    """Its name keeps it whole in a trace, so that `vectorise` can put `kernel_product` in its place."""
    terms = rows.weights * x.at[rows.columns].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return jax.ops.segment_sum(terms, rows.owners, len(rows.order), mode="promise_in_bounds")


def suits_kernel(operands: list[jax.ShapeDtypeStruct], results: list[tuple[int, ...]]) -> bool:
    """The kernel reads raw memory. Products in other types, batches and derivatives, which keep the name, do not."""
    expected = [(1, np.uint32), (1, np.uint32), (1, np.uint32), (1, np.float64), (1, np.uint32), (1, np.float64)]
    if [(operand.ndim, operand.dtype) for operand in operands] != expected:
        return False
    order, starts, *_ = operands
    return starts.size == order.size + 1 and results == [order.shape]


def kernel_product(order: Array, starts: Array, columns: Array, weights: Array, owners: Array, x: Array) -> Array:
    """`x` may have a column for each replica."""
    return native.call(_kernel, (len(order), *x.shape[1:]), order, starts, columns, weights, x)


def _kernel(frame: int) -> int:
    if answers_query(frame):
        return 0
    order, starts = matrix(frame, 0, np.uint32).ravel(), matrix(frame, 1, np.uint32).ravel()
    columns, weights = matrix(frame, 2, np.uint32).ravel(), matrix(frame, 3, np.float64).ravel()
    x, out = matrix(frame, 4, np.float64), matrix(frame, -1, np.float64)
    equal, vector, result = len(weights) == 1, x.ravel(), out.ravel()
    if x.shape[1] > 1:
        for place in range(len(order)):
            row = out[order[place]]
            row[:] = 0.0
            for entry in range(starts[place], starts[place + 1]):
                weight, source = weights[0] if equal else weights[entry], x[columns[entry]]
                for replica in range(len(row)):
                    row[replica] += weight * source[replica]
        return 0
    for place in range(len(order)):
        total = 0.0
        if equal:
            for entry in range(starts[place], starts[place + 1]):
                total += vector[columns[entry]]
            total *= weights[0]
        else:
            for entry in range(starts[place], starts[place + 1]):
                total += weights[entry] * vector[columns[entry]]
        result[order[place]] = total
    return 0
