"""Both ends of the spectrum of a large symmetric matrix, each with a bound on how much further it can reach."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.operators import Product
from nashlearn.numerics.vectors import length

RISK = 1e-9  # the share of random starts for which `floor` or `ceiling` would be wrong


@dataclass(frozen=True)
class Spectrum:
    """floor <= least eigenvalue <= low, and high <= greatest eigenvalue <= ceiling."""

    floor: float
    low: float
    high: float
    ceiling: float
    vector: Callable[[int], Floats]  # of `low` for 0, and of `high` for -1


def spectrum(product: Product, size: int, steps: int, enough: Callable[[Spectrum], bool]) -> Spectrum:
    """Lanczos's method, for at most `steps` products. It keeps no basis: a vector takes a second pass."""
    diagonal, beside, check = [], [], 4
    for _, alpha, beta in _recurrence(product, size):
        diagonal.append(alpha)
        beside.append(beta)
        exhausted = not beta > 1e-14 * max(max(map(abs, diagonal)), beside[0])
        if exhausted or len(diagonal) >= min(check, steps):
            found = _ends(product, size, np.array(diagonal), np.array(beside), exhausted)
            if exhausted or len(diagonal) >= steps or enough(found):
                break
            check += max(2, check // 6)
    return found


def _recurrence(product: Product, size: int) -> Iterator[tuple[Floats, float, float]]:
    q, previous, beta = np.random.default_rng(0).standard_normal(size), np.zeros(size), 0.0
    q /= length(q)
    while True:
        previous *= -beta
        previous += product(q)
        alpha = float(np.einsum("i,i", q, previous))
        previous -= alpha * q
        beta = length(previous)
        yield q, alpha, beta
        previous /= beta
        q, previous = previous, q


def _ends(product: Product, size: int, diagonal: Floats, beside: Floats, exhausted: bool) -> Spectrum:
    from scipy.linalg import eigh_tridiagonal, eigvalsh_tridiagonal

    values = eigvalsh_tridiagonal(diagonal, beside[:-1])

    def vector(end: int) -> Floats:
        index = end % len(values)
        weights = eigh_tridiagonal(diagonal, beside[:-1], select="i", select_range=(index, index))[1][:, 0]
        total = np.zeros(size)
        for weight, (q, _, _) in zip(weights, itertools.islice(_recurrence(product, size), len(weights)), strict=True):
            total += weight * q
        return total

    low, high = float(values[0]), float(values[-1])
    if exhausted:
        return Spectrum(low, low, high, high, vector)
    return Spectrum(
        low - _reach(values - low, beside, size), low, high, high + _reach(high - values, beside, size), vector
    )


def _reach(gaps: Floats, beside: Floats, size: int) -> float:
    """How far an eigenvalue can lie beyond an end (van Dorsselaer, Hochstenbach and van der Vorst).

    The next Lanczos vector is p(matrix) times the start, and has length 1. The start's part along any one eigenvector
    is at least RISK / sqrt(size), so |p| is at most the inverse of that at every eigenvalue.
    """
    allowed = np.log(beside).sum() + math.log(math.sqrt(size) / RISK)
    least, most = math.log(beside.max()) - 40, math.log(beside.max()) + 40
    for _ in range(25):
        middle = (least + most) / 2
        least, most = (middle, most) if np.log(gaps + math.exp(middle)).sum() < allowed else (least, middle)
    return math.exp(most)
