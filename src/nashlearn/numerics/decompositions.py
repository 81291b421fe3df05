"""Decompositions of a dense matrix that may be singular."""

import numpy as np
from numpy.typing import NDArray

from nashlearn.core.types import Floats

NORMAL_ROUNDING = 1e-13  # of the largest entry: what a matrix may lack of being symmetric or normal

Numbers = NDArray[np.inexact]
"""Real or complex."""


def pseudoinverse(matrix: Floats, cutoff: float, *, balanced: bool) -> tuple[Floats, bool]:
    """With whether it is the inverse. Singular values up to `cutoff` times the largest count as zero.

    If `balanced`, which those are depends on the units of no row or column.
    """
    row_units = column_units = np.ones(len(matrix))
    if balanced:
        row_units = 1 / _largest_entries(matrix, axis=1)
        column_units = 1 / _largest_entries(matrix * row_units[:, None], axis=0)
    left, values, right = np.linalg.svd(matrix * row_units[:, None] * column_units)
    kept = values > cutoff * values[0]
    inverse = right[kept].T / values[kept] @ left[:, kept].T
    return column_units[:, None] * inverse * row_units, bool(kept.all())


def _largest_entries(matrix: Floats, axis: int) -> Floats:
    largest = abs(matrix).max(axis=axis)
    return np.where(largest > 0, largest, 1.0)


def orthonormal_eigenbasis(matrix: Floats) -> tuple[Numbers, Numbers] | None:
    """The eigenvalues, and unitary eigenvectors in columns. None unless the matrix is normal."""
    unit = matrix / (abs(matrix).max() or 1.0)
    if abs(unit - unit.T).max() <= NORMAL_ROUNDING:
        return np.linalg.eigh(matrix)
    if abs(unit @ unit.T - unit.T @ unit).max() > NORMAL_ROUNDING * len(matrix):
        return None
    from scipy.linalg import schur

    triangle, vectors = schur(matrix, output="complex")
    if abs(np.triu(triangle, 1)).max() > NORMAL_ROUNDING * abs(triangle).max():
        return None
    return triangle.diagonal().copy(), vectors
