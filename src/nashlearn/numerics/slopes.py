"""The exact test of one matrix: <J u, u> <= -constant |J u|^2 for every u."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nashlearn.core.types import Floats

STRONG, MONOTONE, NOT_MONOTONE = "strongly monotone", "monotone", "not monotone"
EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Slope:
    """What one Jacobian shows. Directions are computed on demand, because for a large game that is half the work."""

    constant: float  # over the directions in which it curves down; infinite if there are none
    tightest: Callable[[], Floats]  # the direction that sets the constant
    curvature: float  # the least eigenvalue of -(J + J')/2 after balancing, over the largest entry
    weakest: Callable[[], Floats]  # its direction; if `fails`, one in which no constant works
    fails: bool
    monotonicity: str
    symmetric: bool
    convex: bool  # it curves up wherever it curves, as it does when costs are given as utilities
    assured: float | None  # a constant that is proved; for a large matrix, `constant` is an estimate from above
    randomised: bool = False  # `assured` rests on a random start, and so carries a tiny risk


def balance(magnitudes: Floats) -> Floats:
    """Units d for the coordinates in which every row and column of d J d has largest entry about 1 (Ruiz)."""
    magnitudes = np.maximum(magnitudes, magnitudes.T)
    units = np.full(len(magnitudes), 1 / math.sqrt(magnitudes.max() or 1.0))
    for _ in range(8):
        largest = (magnitudes * units).max(axis=1) * units
        units /= np.sqrt(np.where(largest > 0, largest, 1.0))
    return units


def rounding(size: int) -> float:
    """The eigenvalues that cannot be told from zero, relative to the largest."""
    return 16 * EPSILON * math.sqrt(size)


def examine(jacobian: Floats, basis: Floats, noise: float = 0.0, units: Floats | None = None) -> Slope:
    """The test over the span of the orthonormal columns of `basis`, or, given a vector, everywhere in those units.

    `units` are for the former, and must map the span to itself.
    """
    if basis.ndim == 1:
        images = jacobian * basis
        balanced = seen = images * basis[:, None]
    else:
        scaling = np.ones((len(basis), 1)) if units is None else units[:, None]
        images = jacobian @ (scaling * basis)
        seen = scaling * images  # on part of the space, J u may be large where <J u, u> is nothing but rounding
        balanced = basis.T @ seen
        basis = scaling * basis
    curvatures, axes = np.linalg.eigh(-(balanced + balanced.T) / 2)
    largest = max(abs(seen).max(), abs(curvatures).max()) or 1.0
    tolerance = max(noise, rounding(len(axes)))
    curvatures = curvatures / largest
    bent = curvatures > tolerance

    constant, tightest = math.inf, axes[:, 0]
    if bent.any():
        unit_curvature = axes[:, bent] / np.sqrt(curvatures[bent] * largest)
        stretch, direction = _most_stretched(images @ unit_curvature)
        constant, tightest = stretch**-2, unit_curvature @ direction
    weakest, fails = axes[:, 0], bool(curvatures[0] < -tolerance)
    monotonicity = NOT_MONOTONE if fails else STRONG if bent.all() else MONOTONE
    if monotonicity == MONOTONE:
        leak, direction = _most_stretched(seen @ axes[:, ~bent] / largest)
        weakest, fails = axes[:, ~bent] @ direction, leak > math.sqrt(tolerance)
    own = np.diagonal(balanced) / largest
    return Slope(
        constant,
        lambda: _spanned(basis, tightest),
        float(curvatures[0]),
        lambda: _spanned(basis, weakest),
        fails,
        monotonicity,
        symmetric=bool(abs(balanced - balanced.T).max() <= tolerance * largest),
        convex=bool(own.min() >= -tolerance and own.max() > tolerance),
        assured=None if fails else constant,
    )


def _most_stretched(matrix: Floats) -> tuple[float, Floats]:
    unit = abs(matrix).max() or 1.0
    squares, directions = np.linalg.eigh((matrix / unit).T @ (matrix / unit))
    return float(unit * math.sqrt(max(squares[-1], 0.0))), directions[:, -1]


def _spanned(basis: Floats, weights: Floats) -> Floats:
    u = basis * weights if basis.ndim == 1 else basis @ weights
    return u / abs(u).max()


def zeros_of(A: Floats, b: Floats) -> tuple[bool, Floats]:
    """Whether A x + b has a zero, and an orthonormal basis, in columns, of the directions that keep it one."""
    units = balance(abs(A))
    left, values, right = np.linalg.svd(A * units * units[:, None])
    null = values <= rounding(len(b)) * values[0]
    scaled = b * units
    # A direction that is missing from the range is known only as well as the smallest one that is present allows.
    accuracy = max(1e-12, rounding(len(b)) * values[0] / values[~null].min(initial=math.inf))
    exists = abs(scaled @ left[:, null]) <= min(accuracy, 1e-6) * (
        abs(scaled).max() * (abs(left[:, null]).T @ (b != 0))
    )
    return bool(exists.all()), np.linalg.qr((right[null] * units).T)[0]
