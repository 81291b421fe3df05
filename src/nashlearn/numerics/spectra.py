"""Extreme eigenvalues of matrices that are known only by their products."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.vectors import length

Product = Callable[[Floats], Floats]
ROUNDING = 1 + 1e-9  # covers the error of a sum of millions of terms that are not negative


def perron_bound(product: Product, size: int, steps: int = 200) -> float:
    """A proved upper bound on the spectral radius of a matrix without negative entries.

    For any positive y, the largest ratio (M y)_i / y_i is one (Collatz and Wielandt). Geometric means of y and M y
    tighten it without the swings that the power method has on stars and other bipartite graphs.
    """
    y, bound = np.ones(size), math.inf
    for _ in range(steps):
        ratios = product(y) / y
        before, bound = bound, min(bound, float(ratios.max()))
        if bound == 0 or 0 < before - bound < 1e-4 * bound or ratios.min() >= bound:
            break
        y = np.maximum(y * np.sqrt(ratios / bound), 1e-100)
    return bound * ROUNDING


def largest_eigenvalue(product: Product, size: int, steps: int) -> tuple[float, bool]:
    """Of a symmetric matrix, from below by Lanczos's method, and whether it settled within `steps` products.

    Unlike ARPACK it keeps three vectors, and has an answer when its work runs out.
    """
    from scipy.linalg import eigh_tridiagonal

    q, previous = np.random.default_rng(0).random(size), np.zeros(size)
    q /= length(q)
    diagonal, beside = [], [0.0]
    for step in range(steps):
        w = product(q) - beside[-1] * previous
        diagonal.append(np.einsum("i,i", w, q))
        w -= diagonal[-1] * q
        values, vectors = eigh_tridiagonal(diagonal, beside[1:], select="i", select_range=(step, step))
        beside.append(length(w))
        if beside[-1] * abs(vectors[-1, 0]) <= 1e-5 * abs(values[0]):  # the residual, which bounds the error
            return float(values[0]), True
        q, previous = w / beside[-1], q
    return float(values[0]), False


def rightmost_eigenvalue(matrix: Any, dense_limit: int, steps: int) -> float:
    """The largest real part of an eigenvalue of a sparse matrix with an empty diagonal, or NaN if the search fails."""
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import ArpackError, eigs

    # Links outside cycles add only zero eigenvalues, but ones that rounding scatters widely.
    component, entries = connected_components(matrix, connection="strong")[1], matrix.tocoo(copy=True)
    entries.data[component[entries.row] != component[entries.col]] = 0
    entries.eliminate_zeros()
    cyclic = np.flatnonzero(np.bincount(component)[component] > 1)
    core = entries.tocsr()[cyclic][:, cyclic] if entries.nnz < matrix.nnz else matrix
    if not core.nnz or core.shape[0] <= dense_limit:
        return float(np.linalg.eigvals(core.toarray()).real.max(initial=0)) if core.nnz else 0.0
    start = np.random.default_rng(0).random(core.shape[0]) if core.min() < 0 else np.ones(core.shape[0])
    try:
        return float(eigs(core, 1, which="LR", v0=start, tol=1e-7, maxiter=max(steps // 10, 3))[0][0].real)
    except ArpackError:
        return math.nan
