"""Sizes of vectors, and random ones."""

import math

import numpy as np

from nashlearn.core.types import Floats

LARGEST_SQUARABLE = 1e150  # sums of squares overflow soon after


def length(v: Floats) -> float:
    """The Euclidean norm, without BLAS: that would wake its threads, which then spin beside the run."""
    return math.sqrt(np.einsum("i,i", v, v))


def rms(values: Floats) -> float:
    """The root mean square."""
    return math.sqrt(np.mean(np.square(values)))


def uneven_signs(random: np.random.Generator, size: int) -> Floats:
    """Random signs times numbers from 0.5 to 1.5, so that no entry is small and no two cancel."""
    signs = random.choice([-1.0, 1.0], size)
    return signs * random.uniform(0.5, 1.5, size)
