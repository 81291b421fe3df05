"""Square matrices in any of three forms: dense, sparse, or known only by their products."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from nashlearn.core.types import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ROW_PROBES = 6  # random products, from which the lengths of the rows follow to about 30%

Product = Callable[[Floats], Floats]
"""A linear map, as the function that multiplies by it."""


@dataclass(frozen=True)
class Operator:
    """A square matrix that is never formed. `forward` multiplies by it, and `backward` by its transpose."""

    shape: tuple[int, int]
    forward: Product
    backward: Product

    def __matmul__(self, u: Floats) -> Floats:
        return self.forward(u)

    @property
    def T(self) -> "Operator":
        return Operator(self.shape, self.backward, self.forward)


FormedMatrix: TypeAlias = "Floats | csr_array"
LinearMap: TypeAlias = "Floats | csr_array | Operator"


def is_finite(matrix: LinearMap) -> bool:
    """Whether every entry is. One that is not would spoil the sum of its row."""
    if isinstance(matrix, np.ndarray):
        return bool(np.isfinite(matrix).all())
    row_sums = matrix @ np.ones(matrix.shape[1])
    return bool(np.isfinite(row_sums).all())


def row_lengths(matrix: LinearMap, sizes: Floats) -> Floats:
    """The length of each row after column j is multiplied by sizes[j]; an estimate if only products are known."""
    if isinstance(matrix, Operator):
        images = [matrix @ (sizes * probe) for probe in _probes(len(sizes))]
        return np.hypot.reduce(images) / ROW_PROBES**0.5
    lengths = np.sqrt((matrix * matrix) @ sizes**2)
    representable = np.isfinite(lengths)
    if representable.all():
        return lengths
    return np.where(representable, lengths, abs(matrix) @ sizes)  # the squares overflow


@functools.lru_cache(maxsize=1)  # drawing them costs as much as the products
def _probes(size: int) -> Floats:
    return np.random.default_rng(0).standard_normal((ROW_PROBES, size))
