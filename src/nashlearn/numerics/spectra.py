"""Extreme eigenvalues of large matrices that need not be symmetric. `lanczos.py` is for those that are."""

import math
from typing import TYPE_CHECKING

import numpy as np

from nashlearn.numerics.operators import Product

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PERRON_ROUNDING = 1 + 1e-9  # covers the error of a sum of millions of terms that are not negative
PERRON_STEPS = 200  # the bound holds after any number, and has usually stalled long before
PERRON_STALLED = 1e-4  # a step that lowers the bound by a smaller share is the last
LEAST_WEIGHT = 1e-100  # keeps every weight positive, as the theorem needs

ARPACK_ACCURACY = 1e-7  # more digits than are ever shown
PRODUCTS_PER_RESTART = 10  # about what ARPACK takes
FEWEST_RESTARTS = 3


def perron_bound(product: Product, size: int, steps: int = PERRON_STEPS) -> float:
    """A proved upper bound on the spectral radius of a matrix M without negative entries.

    For any positive y, the largest ratio (M y)_i / y_i is one (Collatz and Wielandt). Geometric means of y and M y
    tighten it without the swings that the power method has on stars and other bipartite graphs.
    """
    weights = np.ones(size)
    bound = math.inf
    for _ in range(steps):
        ratios = product(weights) / weights
        before = bound
        bound = min(bound, float(ratios.max()))
        exact = bound == 0 or ratios.min() >= bound
        if exact or 0 < before - bound < PERRON_STALLED * bound:
            break
        weights = np.maximum(weights * np.sqrt(ratios / bound), LEAST_WEIGHT)
    return bound * PERRON_ROUNDING


def rightmost_eigenvalue(matrix: "csr_array", dense_limit: int, steps: int) -> float:
    """The largest real part of an eigenvalue of a sparse matrix with an empty diagonal, or NaN if the search fails."""
    from scipy.sparse.linalg import ArpackError, eigs

    cycles = _links_in_cycles(matrix)
    size = cycles.shape[0]
    if not cycles.nnz:
        return 0.0
    if size <= dense_limit:
        return float(np.linalg.eigvals(cycles.toarray()).real.max(initial=0))

    start = np.random.default_rng(0).random(size) if cycles.min() < 0 else np.ones(size)
    restarts = max(steps // PRODUCTS_PER_RESTART, FEWEST_RESTARTS)
    try:
        values, _ = eigs(cycles, 1, which="LR", v0=start, tol=ARPACK_ACCURACY, maxiter=restarts)
    except ArpackError:
        return math.nan
    return float(values[0].real)


def _links_in_cycles(matrix: "csr_array") -> "csr_array":
    """The other links add only zero eigenvalues, but ones that rounding scatters widely."""
    from scipy.sparse.csgraph import connected_components

    _, components = connected_components(matrix, connection="strong")
    links = matrix.tocoo(copy=True)
    links.data[components[links.row] != components[links.col]] = 0
    links.eliminate_zeros()
    if links.nnz == matrix.nnz:
        return matrix
    in_cycle = np.flatnonzero(np.bincount(components)[components] > 1)
    return links.tocsr()[in_cycle][:, in_cycle]
