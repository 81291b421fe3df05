"""What rounding hides, and a sum that it does not spoil."""

import math

import numpy as np

from nashlearn.core.types import Floats

EPSILON = float(np.finfo(float).eps)
ROUNDOFF = 64 * EPSILON  # the relative error of a utility or a gradient, after the few steps that compute it
TINY = 1e-300  # stands in for zero where a quotient or a logarithm must stay finite
EIGENVALUE_ROUNDING = 16 * EPSILON  # of the largest eigenvalue, times the root of the size: LAPACK's error, with room
CANCELLED = 1e-3  # a sum this much smaller than its terms is added up again, exactly
SPLITTER = 2.0**27 + 1  # cuts a double into halves whose products are exact (Dekker, 1971)


def negligible_eigenvalue(size: int) -> float:
    """The eigenvalues or singular values that cannot be told from zero, relative to the largest."""
    return EIGENVALUE_ROUNDING * math.sqrt(size)


def accurate_affine(A: Floats, x: Floats, b: Floats) -> Floats:
    """A x + b, with all its digits even where its terms nearly cancel."""
    values = A @ x + b
    cancelled = abs(values) < CANCELLED * (abs(A) @ abs(x))
    for row in np.flatnonzero(cancelled):
        products = [left * right for left in _halves(A[row]) for right in _halves(x)]
        values[row] = math.fsum([b[row], *np.concatenate(products).tolist()])
    return values


def _halves(x: Floats) -> tuple[Floats, Floats]:
    high = SPLITTER * x - (SPLITTER * x - x)
    return high, x - high
