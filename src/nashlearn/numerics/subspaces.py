"""Null spaces, and systems that are singular or nearly so."""

import numpy as np

from nashlearn.core.types import Booleans, Floats

NEGLIGIBLE_ENTRY = 1e-8  # in rows of length about 1 that were computed from a solver's answer


def null_space_within(basis: Floats, rows: Floats) -> Floats:
    """Orthonormal columns for the part of the span of `basis` on which the rows, of length about 1 or 0, vanish."""
    if not rows.size or not basis.size:
        return basis
    _, singular_values, right = np.linalg.svd(rows @ basis)
    rank = (singular_values > NEGLIGIBLE_ENTRY).sum()
    return basis @ right[rank:].T


def implicit_equalities(rows: Floats) -> Booleans:
    """Which of the inequalities `rows @ z <= 0` hold with equality for every z that meets them all."""
    if not rows.size:
        return np.zeros(len(rows), bool)
    from scipy.optimize import linprog

    # Maximise the sum of slacks that are capped at 1. The set is a cone, so each slack is then 0 or 1.
    count, size = rows.shape
    cleaned = np.where(abs(rows) > NEGLIGIBLE_ENTRY, rows, 0.0)
    program = linprog(
        c=np.append(np.zeros(size), -np.ones(count)),
        A_ub=np.hstack([cleaned, np.eye(count)]),
        b_ub=np.zeros(count),
        bounds=[(None, None)] * size + [(0, 1)] * count,
    )
    slacks = program.x[size:]
    return slacks < 1 / 2


def truncated_solve(matrix: Floats, target: Floats, cutoff: float) -> Floats:
    """Least squares, without the singular values below `cutoff`. That of `numpy.linalg.lstsq` would be relative."""
    left, singular_values, right = np.linalg.svd(matrix)
    kept = singular_values > cutoff
    weights = np.divide(left.T @ target, singular_values, out=np.zeros_like(singular_values), where=kept)
    return right.T @ weights
