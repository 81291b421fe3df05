"""Units for the coordinates in which no row or column of a matrix dwarfs the others."""

import functools
import math

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.operators import Operator

RUIZ_PASSES = 8  # each halves the logarithm of the imbalance


def balance(magnitudes: Floats) -> Floats:
    """Units d in which every row and column of diag(d) J diag(d) has largest entry about 1, by Ruiz's method."""
    magnitudes = np.maximum(magnitudes, magnitudes.T)
    units = np.full(len(magnitudes), 1 / math.sqrt(magnitudes.max() or 1.0))
    for _ in range(RUIZ_PASSES):
        largest = (magnitudes * units).max(axis=1) * units
        units /= np.sqrt(np.where(largest > 0, largest, 1.0))
    return units


def diagonal_units(diagonal: Floats) -> Operator | None:
    """The units W in which W' D W is the identity, for a diagonal matrix D. None unless D is positive."""
    if diagonal.min() <= 0:
        return None
    size = len(diagonal)
    rescale = functools.partial(np.multiply, 1 / np.sqrt(diagonal))
    return Operator((size, size), rescale, rescale)


def block_units(blocks: Floats) -> Operator | None:
    """The same for the symmetric part of a block-diagonal matrix, whose blocks lie along the first axis."""
    count, width, _ = blocks.shape
    symmetric_parts = (blocks + blocks.transpose(0, 2, 1)) / 2
    try:
        inverse_roots = np.linalg.inv(np.linalg.cholesky(symmetric_parts))
    except np.linalg.LinAlgError:
        return None
    return Operator(
        (count * width, count * width),
        forward=lambda u: (u.reshape(count, 1, width) @ inverse_roots).ravel(),
        backward=lambda w: (inverse_roots @ w.reshape(count, width, 1)).ravel(),
    )
