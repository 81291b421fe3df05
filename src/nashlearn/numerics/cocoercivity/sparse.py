"""The co-coercivity of a large matrix whose entries are known, and so can add to what its products show."""

from dataclasses import replace

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.balancing import diagonal_units
from nashlearn.numerics.cocoercivity.examination import Examination, Monotonicity
from nashlearn.numerics.cocoercivity.matrix_free import examine_large
from nashlearn.numerics.dominance import SUM_ROUNDING, absolute_sums
from nashlearn.numerics.operators import FormedMatrix
from nashlearn.numerics.rounding import TINY


def examine_sparse(matrix: FormedMatrix, work: float) -> Examination:
    """`examine_large`, with what a dominant diagonal proves and what a coordinate without curvature refutes."""
    curvatures = -matrix.diagonal()
    row_sums, column_sums = absolute_sums(matrix)
    excess = 2 * curvatures - np.maximum(row_sums, column_sums)
    dominance = excess / np.where(curvatures > 0, curvatures, TINY)
    if dominance.min() >= -SUM_ROUNDING and curvatures.any():
        return _examine_dominant(matrix, work, curvatures, dominance, row_sums)

    uneven = curvatures.min() < curvatures.max()
    units = diagonal_units(_curvature_scales(matrix)) if uneven else None
    found = examine_large(matrix, work, units)
    leaking = np.flatnonzero((curvatures <= 0) & (column_sums > 0))
    if found.fails or not leaking.size:
        return found
    worst = leaking[curvatures[leaking].argmin()]
    monotonicity = Monotonicity.NOT_MONOTONE if curvatures[worst] < 0 else Monotonicity.MONOTONE
    axis = np.eye(1, len(curvatures), worst)[0]
    return replace(found, fails=True, weakest=lambda: axis, monotonicity=monotonicity, proved_constant=None)


def _examine_dominant(
    matrix: FormedMatrix, work: float, curvatures: Floats, dominance: Floats, row_sums: Floats
) -> Examination:
    """The diagonal dominates the rows and the columns, so I + J / max(curvatures) has norm at most 1."""
    least_curvature = float((dominance * curvatures).min().clip(0))  # by Gershgorin's theorem
    found = examine_large(matrix, work, least_curvature=least_curvature)
    if dominance.min() > SUM_ROUNDING:
        found = replace(found, monotonicity=Monotonicity.STRONG)
    steepest = row_sums.max() if found.symmetric else 2 * curvatures.max()
    constant = 1 / float(steepest)
    if found.proved_constant and found.proved_constant > constant:
        return found
    return replace(found, proved_constant=constant, randomised=False, modulus=lambda: least_curvature)


def _curvature_scales(matrix: FormedMatrix) -> Floats:
    """Each coordinate's own curvature or, where it has none, the one that would match its links to the others."""
    own = abs(matrix.diagonal())
    units = np.divide(1, np.sqrt(own), out=np.zeros_like(own), where=own > 0)
    linked = ((abs(matrix) + abs(matrix.T)) @ units) ** 2
    return np.select([own > 0, linked > 0], [own, linked], own.max())
