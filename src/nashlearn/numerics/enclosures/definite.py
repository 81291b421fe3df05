r"""Prove that every matrix $J$ in an enclosure is co-coercive and strongly monotone.

With $H = -(J + J^T) / 2$, the constant $\lambda$ and the modulus $\mu$ hold if $H - \lambda J^T J$ and $H - \mu I$
are positive definite. Both are concave in $J$, so the affine part of an enclosure is tested at the box's vertices
alone. What its error and rounding can add is at most a diagonal matrix, by Gershgorin's theorem, and is taken off.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Booleans, Floats, Integers
from nashlearn.numerics.enclosures.intervals import UNDERFLOW, Interval

MARGIN = 2.0**-36
"""Of the entries' sizes. Forming a matrix with n rows, and eliminating in it, errs by about n^2 / 2^53 of them
(Higham, Accuracy and Stability of Numerical Algorithms, theorem 10.5), so this is ample up to MOST_ROWS."""
MOST_ROWS = 64
MOST_VERTEX_AXES = 7  # with more, the vertices cost more than the slopes do as part of the error
ENTRIES_AT_ONCE = 2**16  # so that the matrices at the vertices stay in the processor's cache
FLAT = 1e-9  # of the diagonal: a smaller curvature leaves no room for a proof


class Constants(NamedTuple):
    constant: float
    modulus: float

    def times(self, share: float) -> "Constants":
        return Constants(share * self.constant, share * self.modulus)


class Matrices(NamedTuple):
    """For each box, the matrices within `error` of `centre + slopes . e`, entry by entry, for e in [-1, 1]^k."""

    centre: Floats  # (n, n, boxes)
    slopes: Floats  # (k, n, n, boxes)
    error: Floats

    @classmethod
    def within(cls, limits: Interval) -> "Matrices":
        """`MARGIN` covers the rounding."""
        low, high = limits.low / 2, limits.high / 2
        return cls(low + high, np.zeros((0, *low.shape)), high - low)

    def times(self, factor: float) -> "Matrices":
        """The factor is positive. `MARGIN` covers the rounding."""
        return Matrices(*(part * factor for part in self))

    def without_slopes(self) -> "Matrices":
        return Matrices(self.centre, self.slopes[:0], self.error + abs(self.slopes).sum(axis=0))

    @property
    def units(self) -> Floats:
        """For each row and box, a positive factor that brings the diagonal near 1."""
        sizes = abs(self.centre) + self.error
        diagonal = np.einsum("iib->ib", sizes)
        return 1 / np.sqrt(np.where(diagonal > UNDERFLOW / MARGIN, diagonal, sizes.max(axis=(0, 1)) + UNDERFLOW))


@np.errstate(all="ignore")
def holds(matrices: Matrices, aim: Constants, tangents: Floats | None) -> Booleans:
    """For each box, whether the constants are proved along the columns of `tangents`, or else in all directions."""
    rows, _, boxes = matrices.centre.shape
    assert rows <= MOST_ROWS
    tests = [
        _Test(matrices.times(aim.constant), tangents, squared=True),
        _Test(matrices.times(1 / aim.modulus), tangents),
    ]
    passed = np.ones(boxes, dtype=bool)
    axes = len(matrices.slopes)
    for places in (np.zeros((1, axes)), _vertices(axes)):  # most boxes that fail do so at the centre already
        at_once = max(ENTRIES_AT_ONCE // (len(places) * rows * rows), 1)
        for test in tests:
            remaining = np.flatnonzero(passed)
            for start in range(0, len(remaining), at_once):
                some = remaining[start : start + at_once]
                passed[some] = test.passes(some, places)
    return passed


@functools.cache
def _vertices(axes: int) -> Floats:
    return np.array(list(itertools.product([-1.0, 1.0], repeat=axes)))


class _Test:
    """Whether -(G + G') / 2 exceeds G' G if `squared`, and else the identity."""

    def __init__(self, matrices: Matrices, tangents: Floats | None, *, squared: bool = False) -> None:
        self.matrices = matrices
        self.tangents = tangents
        self.squared = squared

        centre, slopes, error = matrices
        identity = np.eye(len(centre))[..., None]
        spread = abs(slopes).sum(axis=0)
        sizes = abs(centre) + spread + error
        if squared:  # an error D adds -(I + 2 G)' D - D' D, made symmetric
            change = _gram(abs(identity + 2 * centre) + 2 * spread + error, error)
            sizes = sizes + _gram(sizes, sizes)
        else:
            change = error
            sizes = sizes + identity
        self.slack = _dominating(change + MARGIN * sizes, matrices.units)
        if tangents is not None:
            sizes = _along(abs(tangents), sizes + identity * self.slack[:, None])
            self.tangent_slack = _dominating(MARGIN * sizes, 1 / np.sqrt(np.einsum("iib->ib", sizes)))

    def passes(self, boxes: Integers, places: Floats) -> Booleans:
        centre = self.matrices.centre[:, :, None, boxes]
        G = centre + np.moveaxis(np.tensordot(places, self.matrices.slopes[..., boxes], axes=1), 0, 2)
        margin = (G + G.swapaxes(0, 1)) / -2
        diagonal = np.einsum("ii...->i...", margin)
        diagonal -= self.slack[:, None, boxes]
        if self.squared:
            margin -= _gram(G, G)
        else:
            diagonal -= 1
        if self.tangents is not None:
            margin = _along(self.tangents, margin)
            diagonal = np.einsum("ii...->i...", margin)
            diagonal -= self.tangent_slack[:, None, boxes]
        return np.all(_is_positive_definite(margin), axis=0)


def _gram(left: Floats, right: Floats) -> Floats:
    return np.einsum("ki...,kj...->ij...", left, right)


def _along(tangents: Floats, matrices: Floats) -> Floats:
    return np.einsum("ki,kj...->ij...", tangents, np.einsum("kl...,lj->kj...", matrices, tangents))


def _dominating(limits: Floats, units: Floats) -> Floats:
    """A diagonal above the symmetric part of every matrix whose entries are within these limits in size."""
    symmetric = (limits + limits.swapaxes(0, 1)) / 2
    return (symmetric * units).sum(axis=1) / units * (1 + MARGIN) + UNDERFLOW


def _is_positive_definite(matrices: Floats) -> Booleans:
    """By the signs of the pivots. It overwrites the matrices."""
    positive = np.ones(matrices.shape[2:], dtype=bool)
    for row in range(len(matrices)):
        pivot = matrices[row, row]
        positive &= (pivot > 0) & (pivot < np.inf)
        rest = matrices[row, row + 1 :] / np.sqrt(pivot)
        matrices[row + 1 :, row + 1 :] -= rest * rest[:, None]
    return positive


def best_constants(jacobians: Floats, tangents: Floats | None) -> tuple[Floats, Floats]:
    """The constant and the modulus of each finite matrix, to rounding. Without a modulus, both are at most 0.

    They are then the least curvature in balanced units, so that the lowest marks the clearest failure.
    """
    basis = np.eye(len(jacobians)) if tangents is None else tangents
    images = np.moveaxis(jacobians, -1, 0) @ basis
    products = basis.T @ images
    diagonals = abs(np.einsum("bii->bi", products))
    units = 1 / np.sqrt(np.where(diagonals > 0, diagonals, 1.0))
    balanced = np.nan_to_num(products * units[:, None] * units[..., None])
    curvatures, axes = np.linalg.eigh(balanced / -2 + balanced.swapaxes(1, 2) / -2)
    curved = curvatures[:, 0] > FLAT

    unit_axes = units[curved, :, None] * axes[curved] / np.sqrt(curvatures[curved, None])
    constants = np.minimum(curvatures[:, 0], 0.0)
    moduli = constants.copy()
    constants[curved] = np.linalg.norm(images[curved] @ unit_axes, 2, axis=(1, 2)) ** -2.0
    moduli[curved] = np.linalg.norm(basis @ unit_axes, 2, axis=(1, 2)) ** -2.0
    return constants, moduli
