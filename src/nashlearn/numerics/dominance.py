"""The sums that show whether a diagonal dominates its matrix."""

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.operators import FormedMatrix

SUM_ROUNDING = 1e-12  # of a diagonal entry: by this much its row may outweigh it, as a Laplacian's does by rounding


def absolute_sums(matrix: FormedMatrix) -> Floats:
    """The sums of the entries' sizes: first over each row, then over each column."""
    magnitudes = abs(matrix)
    return np.stack([magnitudes.sum(axis=1), magnitudes.sum(axis=0)])
