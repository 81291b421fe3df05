r"""The co-coercivity of a dense matrix, exact to rounding.

Let the columns of $U$ be the eigenvectors of $H$ with positive curvature, each scaled to have curvature 1. If some
constant holds, the best one is $1 / \|J U\|^2$. If every curvature is positive, the least is $1 / \|U\|^2$.
"""

import math

import numpy as np

from nashlearn.core.types import Booleans, Floats
from nashlearn.numerics.balancing import balance
from nashlearn.numerics.cocoercivity.examination import Examination, Monotonicity
from nashlearn.numerics.operators import Product
from nashlearn.numerics.rounding import negligible_eigenvalue

ROUGH_LEAK = 1e3  # times the precision: what an inexact matrix may do along a direction that should be flat


def cocoercivity_constant(matrix: Floats, precision: float = 0.0) -> float | None:
    """The constant alone, of a matrix whose entries have this relative precision. None if no finite one is best.

    It gives an inexact matrix the benefit of the doubt, as the choice of steps needs. For a verdict, use `examine`.
    """
    if not matrix.size or not np.isfinite(matrix).all():
        return None
    curvatures, axes = _curvatures(matrix)
    tolerance = precision * abs(matrix).max()
    curved = curvatures > tolerance
    leaks = abs(matrix @ axes[:, ~curved]) > ROUGH_LEAK * tolerance
    if leaks.any() or not curved.any():
        return None
    images = matrix @ axes[:, curved] / np.sqrt(curvatures[curved])
    return float(np.linalg.norm(images, 2) ** -2)


def strongly_monotone_constant(matrix: Floats) -> float:
    """The constant of a matrix that is known to be strongly monotone, in half the time.

    It is the least curvature of the inverse.
    """
    inverse = np.linalg.inv(-matrix)
    return float(np.linalg.eigvalsh(inverse + inverse.T)[0] / 2)


def examine(matrix: Floats, units: Floats | None = None, precision: float = 0.0) -> Examination:
    """Test a matrix in every direction.

    Args:
        matrix: J.
        units: One for each coordinate. By default, those that balance the matrix.
        precision: The relative error of the entries, if it is more than rounding.
    """
    scales = balance(abs(matrix)) if units is None else units
    images = matrix * scales
    balanced = images * scales[:, None]
    return _examine(images, balanced, balanced, lambda weights: (scales * weights.T).T, precision)


def examine_along(matrix: Floats, tangents: Floats, units: Floats | None = None, precision: float = 0.0) -> Examination:
    """Test a matrix over the span of the orthonormal columns of `tangents`. `units` must map that span to itself."""
    scales = np.ones((len(tangents), 1)) if units is None else units[:, None]
    directions = scales * tangents
    images = matrix @ directions
    scaled_images = scales * images
    balanced = tangents.T @ scaled_images
    return _examine(images, scaled_images, balanced, lambda weights: directions @ weights, precision)


def _examine(
    images: Floats, scaled_images: Floats, balanced: Floats, combine: Product, precision: float
) -> Examination:
    """The test over the span of some directions B, which are in the units W.

    Args:
        images: J B.
        scaled_images: W' J B. Over part of the space it may be large where `balanced` is nothing but rounding.
        balanced: B' J B.
        combine: Multiplies a vector of weights, or each column of a matrix, by B.
        precision: As for `examine`.
    """
    curvatures, axes = _curvatures(balanced)
    largest = max(abs(scaled_images).max(), abs(curvatures).max()) or 1.0
    tolerance = max(precision, negligible_eigenvalue(len(axes)))
    curvatures = curvatures / largest
    curved = curvatures > tolerance
    constant, tightest = _best_constant(images, axes, curvatures * largest, curved)

    weakest = axes[:, 0]
    if curvatures[0] < -tolerance:
        monotonicity = Monotonicity.NOT_MONOTONE
        fails = True
    elif curved.all():
        monotonicity = Monotonicity.STRONG
        fails = False
    else:
        monotonicity = Monotonicity.MONOTONE
        leak, weights = _largest_stretch(scaled_images @ axes[:, ~curved] / largest)
        weakest = axes[:, ~curved] @ weights
        fails = leak > math.sqrt(tolerance)  # a curvature that is too small to see allows this much

    def modulus() -> float:
        if not curved.all():
            return 0.0
        return _norm(combine(axes / np.sqrt(curvatures * largest))) ** -2

    diagonal = np.diagonal(balanced) / largest
    return Examination(
        fails=fails,
        constant=constant,
        proved_constant=None if fails else constant,
        tightest=lambda: _normalised(combine(tightest)),
        curvature=float(curvatures[0]),
        weakest=lambda: _normalised(combine(weakest)),
        monotonicity=monotonicity,
        symmetric=bool(abs(balanced - balanced.T).max() <= tolerance * largest),
        convex=bool(diagonal.min() >= -tolerance and diagonal.max() > tolerance),
        modulus=modulus,
    )


def _best_constant(images: Floats, axes: Floats, curvatures: Floats, curved: Booleans) -> tuple[float, Floats]:
    """1 / |J U|^2 over the axes that are curved, and the direction that sets it."""
    if not curved.any():
        return math.inf, axes[:, 0]
    unit_axes = axes[:, curved] / np.sqrt(curvatures[curved])
    stretch, weights = _largest_stretch(images @ unit_axes)
    return stretch**-2, unit_axes @ weights


def _curvatures(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues of H, rising, and its eigenvectors in columns."""
    return np.linalg.eigh(-(matrix + matrix.T) / 2)


def _largest_stretch(matrix: Floats) -> tuple[float, Floats]:
    """The largest singular value, and its right singular vector."""
    largest = abs(matrix).max() or 1.0
    squares, directions = np.linalg.eigh((matrix / largest).T @ (matrix / largest))
    return float(largest * math.sqrt(max(squares[-1], 0.0))), directions[:, -1]


def _norm(matrix: Floats) -> float:
    """The largest singular value alone, which takes a third of the time."""
    largest = abs(matrix).max()
    return float(largest * math.sqrt(np.linalg.eigvalsh((matrix / largest).T @ (matrix / largest))[-1]))


def _normalised(direction: Floats) -> Floats:
    return direction / abs(direction).max()
