"""Dense and sparse matrices that multiply a vector quickly in compiled code."""

import functools
import sys
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import Floats, floats
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree

NARROW = 32  # rows with at most this many entries are summed as separate gathers, which fuse


class Dense(Pytree):
    array: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def __matmul__(self, x: Array) -> Array:
        return jnp.matmul(self.array, x)


class Sparse(Pytree):
    """Rows sorted into buckets of similar length and padded, so that a product is a few gathers and no scatter.

    A hub only widens its own bucket. `array` is the scipy matrix, for use outside compiled code.
    """

    array: Any
    shape: tuple[int, ...]
    diagonal: Floats | None
    columns: list[Any]  # for each bucket, (width, rows); padding points at a zero placed after x
    weights: list[Floats] | Floats  # shaped like `columns`, or one number if all are equal
    order: Any  # where each row is among the buckets' rows; None if there is one bucket
    static: ClassVar = ("shape",)
    host: ClassVar = ("array",)

    @classmethod
    def of(cls, array: Any) -> "Sparse":
        import scipy.sparse

        diagonal = array.diagonal() if array.shape[0] == array.shape[1] else None
        rest = array if diagonal is None else (array - scipy.sparse.diags_array(diagonal)).tocsr()
        lengths = np.diff(rest.indptr)
        widths = _padded(lengths)
        equal = rest.nnz == 0 or (rest.data == rest.data[0]).all()
        columns, weights, members = [], [], []
        for width in np.unique(widths):
            rows = np.flatnonzero(widths == width)
            place = np.arange(width)[:, None]
            entry = np.where(place < lengths[rows], rest.indptr[rows] + place, rest.nnz)
            columns.append(np.append(rest.indices, array.shape[1]).astype(np.uint32)[entry])
            weights.append(np.zeros(0) if equal else np.append(rest.data, 0.0)[entry])
            members.append(rows)
        order = np.argsort(np.concatenate(members)).astype(np.uint32) if len(members) > 1 else None
        return cls(array, array.shape, diagonal, columns, np.array(rest.data[:1].sum()) if equal else weights, order)

    def __matmul__(self, x: Array) -> Array:
        padded = jnp.append(x, 0.0)
        weights = self.weights if isinstance(self.weights, list) else [None] * len(self.columns)
        rows = jnp.concatenate([_bucket(padded, *bucket) for bucket in zip(self.columns, weights, strict=True)])
        rows = rows if self.order is None else _take(rows, self.order)
        rows = rows if isinstance(self.weights, list) else self.weights * rows
        return rows if self.diagonal is None else rows + self.diagonal * x


def _padded(lengths: Any) -> Any:
    """Row lengths rounded up to a few widths. Each width is compiled, so a bucket must save work to earn its place."""
    values, position, counts = np.unique(np.maximum(lengths, 1), return_inverse=True, return_counts=True)
    allowance = max(lengths.sum() / 100, 2000)
    widths, width, waste = values.copy(), values[-1], 0
    for index in reversed(range(len(values))):
        waste += (width - values[index]) * counts[index]
        if waste > allowance:
            width, waste = values[index], 0
        widths[index] = width
    return widths[position]


def _take(x: Array, indices: Array) -> Array:
    return x.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _bucket(x: Array, columns: Array, weights: Any) -> Array:
    def terms(places: int | slice) -> Array:
        return _take(x, columns[places]) * (1.0 if weights is None else weights[places])

    if len(columns) > NARROW:
        return terms(slice(None)).sum(axis=0)
    return functools.reduce(jnp.add, map(terms, range(len(columns))))


Matrix = Dense | Sparse


def is_sparse(value: Any) -> bool:
    """Without importing scipy.sparse, which takes longer than a small run."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def as_matrix(value: Any, name: str) -> Matrix:
    array = value if is_sparse(value) else floats(value, name)
    if array.ndim != 2 or 0 in array.shape:
        raise InputError(f"{name} must be a matrix with rows and columns, not an array of shape {array.shape}.")
    if not is_sparse(array):
        return Dense(array)
    import scipy.sparse

    entries = scipy.sparse.coo_array(array)
    for bad in np.flatnonzero(~np.isfinite(entries.data) | np.iscomplex(entries.data)):
        raise InputError(f"{name}[{entries.row[bad]}, {entries.col[bad]}] is {entries.data[bad]}. Use a finite real.")
    return Sparse.of(entries.astype(np.float64).tocsr())
