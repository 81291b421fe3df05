"""Lanczos's method for the ends of the spectrum of a large symmetric matrix.

SciPy's `eigsh` does not serve here. It hides the recurrence's coefficients, from which the proved limits follow, and it
has no answer when its work runs out.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.operators import Product
from nashlearn.numerics.vectors import length

RISK = 1e-9  # the share of random starts for which a `Spectrum`'s floor or ceiling would be wrong
EXHAUSTED = 1e-14  # of the largest coefficient: a shorter new vector is rounding, so the Krylov space is complete
SETTLED = 1e-5  # of an eigenvalue: the residual at which its estimate is good to the digits that are shown
FIRST_CHECK = 4  # products before the ends are first computed
CHECK_SPACING = 6  # they are computed again after a sixth more, since that costs more than a product
LOG_RANGE = 40  # an eigenvalue's distance from an end is sought within exp(+-40) of the matrix's size
BISECTIONS = 25  # which finds that distance to about six digits


class _Step(NamedTuple):
    """A Lanczos vector, and its entries in the tridiagonal matrix. The next step overwrites the vector before it."""

    vector: Floats
    diagonal: float
    off_diagonal: float


def _recurrence(product: Product, start: Floats) -> Iterator[_Step]:
    vector = start / length(start)
    other = np.zeros(len(start))  # the previous vector, which becomes the next one in place
    off_diagonal = 0.0
    while True:
        other *= -off_diagonal
        other += product(vector)
        diagonal = float(np.einsum("i,i", vector, other))
        other -= diagonal * vector
        off_diagonal = length(other)
        yield _Step(vector, diagonal, off_diagonal)
        other /= off_diagonal
        vector, other = other, vector


def _ritz_pair(diagonal: Floats, off_diagonal: Floats, index: int) -> tuple[float, Floats]:
    """One eigenvalue of the tridiagonal matrix, and the weights of the Lanczos vectors in its eigenvector."""
    from scipy.linalg import eigh_tridiagonal

    values, vectors = eigh_tridiagonal(diagonal, off_diagonal[:-1], select="i", select_range=(index, index))
    return float(values[0]), vectors[:, 0]


def largest_eigenvalue(product: Product, size: int, steps: int) -> tuple[float, bool]:
    """An estimate from below, and whether it settled within `steps` products."""
    start = np.random.default_rng(0).random(size)  # positive, as a graph's leading eigenvector is
    diagonal = np.empty(steps)
    off_diagonal = np.empty(steps)
    for index, step in enumerate(itertools.islice(_recurrence(product, start), steps)):
        diagonal[index] = step.diagonal
        off_diagonal[index] = step.off_diagonal
        value, weights = _ritz_pair(diagonal[: index + 1], off_diagonal[: index + 1], index)
        residual = step.off_diagonal * abs(weights[-1])  # it bounds the error
        if residual <= SETTLED * abs(value):
            return value, True
    return value, False


@dataclass(frozen=True)
class Spectrum:
    """floor <= least eigenvalue <= low, and high <= greatest eigenvalue <= ceiling, except with chance `RISK`.

    No basis is kept, so each of the two vectors takes a second pass.
    """

    floor: float
    low: float
    high: float
    ceiling: float
    low_vector: Callable[[], Floats]
    high_vector: Callable[[], Floats]


def enclose_spectrum(product: Product, size: int, steps: int, enough: Callable[[Spectrum], bool]) -> Spectrum:
    """Both ends of the spectrum, after `steps` products or as soon as they are known well `enough`."""
    diagonal = []
    off_diagonal = []
    next_check = FIRST_CHECK
    for count, step in enumerate(_recurrence(product, _gaussian_start(size)), start=1):
        diagonal.append(step.diagonal)
        off_diagonal.append(step.off_diagonal)
        largest = max(max(map(abs, diagonal)), off_diagonal[0])
        exhausted = not step.off_diagonal > EXHAUSTED * largest
        finished = exhausted or count >= steps
        if finished or count >= next_check:
            spectrum = _ends(product, size, np.array(diagonal), np.array(off_diagonal), exhausted)
            if finished or enough(spectrum):
                break
            next_check += max(2, next_check // CHECK_SPACING)
    return spectrum


def _gaussian_start(size: int) -> Floats:
    """Its direction is uniform, as `_distance_beyond` assumes."""
    return np.random.default_rng(0).standard_normal(size)


def _ends(product: Product, size: int, diagonal: Floats, off_diagonal: Floats, exhausted: bool) -> Spectrum:
    from scipy.linalg import eigvalsh_tridiagonal

    def ritz_vector(index: int) -> Floats:
        _, weights = _ritz_pair(diagonal, off_diagonal, index)
        total = np.zeros(size)
        for weight, step in zip(weights, _recurrence(product, _gaussian_start(size)), strict=False):
            total += weight * step.vector
        return total

    values = eigvalsh_tridiagonal(diagonal, off_diagonal[:-1])
    floor = low = float(values[0])
    ceiling = high = float(values[-1])
    if not exhausted:
        floor -= _distance_beyond(values - low, off_diagonal, size)
        ceiling += _distance_beyond(high - values, off_diagonal, size)
    return Spectrum(floor, low, high, ceiling, lambda: ritz_vector(0), lambda: ritz_vector(len(values) - 1))


def _distance_beyond(gaps: Floats, off_diagonal: Floats, size: int) -> float:
    """How far an eigenvalue can lie beyond an end (van Dorsselaer, Hochstenbach and van der Vorst).

    The next Lanczos vector is p(matrix) times the start, and has length 1. The start's part along any one eigenvector
    is at least RISK / sqrt(size), so |p| is at most the inverse of that at every eigenvalue. The roots of p lie at
    `gaps` from the end. Bisection keeps its upper limit on the safe side, which a root finder's answer need not be.
    """
    log_allowed = np.log(off_diagonal).sum() + math.log(math.sqrt(size) / RISK)
    log_size = math.log(off_diagonal.max())
    possible = log_size - LOG_RANGE
    impossible = log_size + LOG_RANGE
    for _ in range(BISECTIONS):
        middle = (possible + impossible) / 2
        if np.log(gaps + math.exp(middle)).sum() < log_allowed:
            possible = middle
        else:
            impossible = middle
    return math.exp(impossible)
