"""Sizes of vectors."""

import math

import numpy as np

from nashlearn.core.types import Floats


def length(v: Floats) -> float:
    """The Euclidean norm, without BLAS: that would wake its threads, which then spin beside the run."""
    return math.sqrt(np.einsum("i,i", v, v))


def rms(values: Floats) -> float:
    """The root mean square."""
    return math.sqrt(np.mean(np.square(values)))
