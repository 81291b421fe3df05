"""Dense and sparse matrices that multiply a vector quickly in compiled code."""

import sys
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.compiler.sparse import Rows, native_sparse_product
from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree, compact
from nashlearn.core.types import Floats


class Dense(Pytree):
    array: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape

    def __matmul__(self, x: Array) -> Array:
        return jnp.matmul(self.array, x)


class Sparse(Pytree):
    """`array` is the scipy matrix, for use outside compiled code.

    The diagonal is kept apart, so that the links of an unweighted graph need only one weight.
    """

    array: Any
    shape: tuple[int, ...]
    diagonal: Floats | None
    rest: Rows
    static: ClassVar = ("shape",)
    host: ClassVar = ("array",)

    @classmethod
    def of(cls, array: Any) -> "Sparse":
        import scipy.sparse

        diagonal = array.diagonal() if array.shape[0] == array.shape[1] else None
        rest = array if diagonal is None else (array - scipy.sparse.diags_array(diagonal)).tocsr()
        return cls(array, array.shape, None if diagonal is None else compact(diagonal), Rows.of(rest))

    def __matmul__(self, x: Array) -> Array:
        if x.shape != self.shape[1:]:
            raise TypeError(f"A matrix of shape {self.shape} cannot multiply shape {x.shape}.")
        product = native_sparse_product(self.rest, x)
        return product if self.diagonal is None else product + self.diagonal * x


Matrix = Dense | Sparse


def is_sparse(value: Any) -> bool:
    """Without importing scipy.sparse, which takes longer than a small run."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value)


def as_matrix(value: Any, name: str) -> Matrix:
    array: Any = value if is_sparse(value) else floats(value, name)
    if array.ndim != 2 or 0 in array.shape:
        raise InputError(f"{name} must be a matrix with rows and columns, not an array of shape {array.shape}.")
    if not is_sparse(array):
        return Dense(array)
    import scipy.sparse

    if array.nnz >= 2**32:
        raise InputError(f"{name} has {array.nnz:,} entries, and the limit is {2**32 - 1:,}.")
    rows = scipy.sparse.csr_array(array, copy=True)
    rows.sum_duplicates()
    for bad in np.flatnonzero(~np.isfinite(rows.data) | np.iscomplex(rows.data)):
        row = np.searchsorted(rows.indptr, bad, side="right") - 1
        raise InputError(f"{name}[{row}, {rows.indices[bad]}] is {rows.data[bad]}. Use a finite real number.")
    try:
        rows.check_format()  # the kernel trusts the indices
    except ValueError as error:
        raise InputError(f"{name} is not a valid sparse matrix: {error}.") from None
    return Sparse.of(rows.astype(np.float64, copy=False))
