"""The power method and Arnoldi's method, for a linear map that is known only by its response to a direction.

SciPy's `eigs` does not serve: a product here costs a counted query and may be clipped or noisy, callers need the
basis, and importing SciPy would slow a first `learn`. `numerics.spectra` has the methods for exact products.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nashlearn.core.types import Floats
from nashlearn.numerics.operators import FormedMatrix, Product
from nashlearn.numerics.vectors import length

SINGULAR_VECTOR_STEPS = 20  # the share of a singular value below 0.9 of the largest falls to 0.9^40 = 1.5%
LEAST_NEW_SHARE = 1e-3  # of a vector: less of it outside the basis may be only the error of a finite difference

Rates = NDArray[np.complexfloating] | NDArray[np.floating]
"""Eigenvalues of a real map, or numbers made from them: complex if it rotates, and perhaps real if not."""


def random_start(random: np.random.Generator, size: int, shift: float = 0.4) -> Floats:
    """A uniform vector on [0, 1], less `shift`.

    It is off centre, because the leading eigenvector is often near (1, ..., 1), which a centred vector nearly misses.
    """
    return random.random(size) - shift


class Response(NamedTuple):
    """What a map made of one direction."""

    image: Floats
    gain: float  # the length of the image over that of the direction


def response(image: Floats, moved: float = 1.0) -> Response | None:
    """The response to a direction of length `moved`, or None if the image is zero or not finite."""
    size = length(image)
    if not 0 < size < math.inf:
        return None
    return Response(image, size / moved)


def power_method(respond: Callable[[Floats], Response | None], start: Floats, steps: int) -> Response:
    """The last image and the largest gain, from feeding a map its own images. The gain is at most the map's norm.

    Args:
        respond: Applies the map to a direction, which it first scales as it needs. None ends the iteration.
        start: The first direction. It is returned, with a gain of 0, if there is no response to it.
        steps: The most calls of `respond`.
    """
    direction = start
    largest = 0.0
    for _ in range(steps):
        found = respond(direction)
        if found is None:
            break
        direction = found.image
        largest = max(largest, found.gain)
    return Response(direction, largest)


def leading_singular_vector(A: FormedMatrix, row_divisors: Floats, column_weights: Floats | float) -> Floats:
    """About the leading right singular vector of A with its rows and columns rescaled, times its singular value."""

    def transposed(left: Floats) -> Floats:
        return column_weights * (A.T @ (left / row_divisors / length(left)))

    def there_and_back(left: Floats) -> Response | None:
        return response(A @ (column_weights * transposed(left)) / row_divisors)

    start = np.random.default_rng(0).uniform(0.5, 1, len(row_divisors))
    return transposed(power_method(there_and_back, start, SINGULAR_VECTOR_STEPS - 1).image)


def spectral_norm(A: FormedMatrix, row_weights: Floats, column_weights: Floats) -> float:
    """About the norm of A with its rows and columns multiplied by these weights."""
    return length(leading_singular_vector(A, 1 / row_weights, column_weights))


class KrylovBasis:
    """Up to `capacity` orthonormal vectors of length `size`, and their images under a linear map."""

    def __init__(self, size: int, capacity: int) -> None:
        self._vectors = np.empty((capacity, size))
        self._images = np.empty((capacity, size))
        self.count = 0

    @property
    def vectors(self) -> Floats:
        """One in each row."""
        return self._vectors[: self.count]

    @property
    def images(self) -> Floats:
        """One in each row."""
        return self._images[: self.count]

    def matrix(self) -> Floats:
        """The map in this basis. Its eigenvalues, the Ritz values, approach the outermost ones of the map."""
        return self.vectors @ self.images.T

    def norm(self) -> float:
        """The most that the map stretches a vector in the span."""
        return math.sqrt(np.linalg.eigvalsh(self.images @ self.images.T).max(initial=0))

    def outside(self, vector: Floats) -> Floats:
        """The part of `vector` that is orthogonal to the basis."""
        for _ in range(2):  # once leaves rounding errors that then grow
            coordinates = np.einsum("ki,i", self.vectors, vector)
            vector = vector - np.einsum("k,ki", coordinates, self.vectors)
        return vector

    def append(self, vector: Floats, image: Floats) -> None:
        """Add a unit vector that is orthogonal to the basis."""
        self._vectors[self.count] = vector
        self._images[self.count] = image
        self.count += 1

    def extend(self, vector: Floats, image: Floats) -> None:
        """Add what is new in any vector that is not in the span."""
        new = self.outside(vector)
        new_image = image - (self.vectors @ vector) @ self.images
        self.append(new / length(new), new_image / length(new))


class Subspace(NamedTuple):
    """What Arnoldi's method found of the subspace on which a map acts."""

    basis: KrylovBasis
    share: float  # its dimension over that of the whole space; an estimate unless `spanned`
    spanned: bool  # whether the basis spans it


def arnoldi(product: Product, restrict: Product, size: int, steps: int) -> Subspace:
    """Arnoldi's method, which goes on from a random direction whenever an image has nothing new.

    Args:
        product: Applies the map to a unit vector.
        restrict: Projects a vector onto the subspace on which the map acts.
        size: The dimension of the whole space.
        steps: The most calls of `product`.
    """
    random = np.random.default_rng(0)
    basis = KrylovBasis(size, steps)
    direction = None
    while True:
        if direction is None:
            start = random_start(random, size)
            inside = restrict(start)
            share = (length(inside) / length(start)) ** 2
            direction = _new_direction(basis, inside, length(start))
        if direction is None:
            return Subspace(basis, basis.count / size, spanned=True)
        if basis.count == steps:
            return Subspace(basis, share, spanned=False)
        image = product(direction)
        basis.append(direction, image)
        direction = _new_direction(basis, image, length(image))


def _new_direction(basis: KrylovBasis, vector: Floats, scale: float) -> Floats | None:
    """The unit vector along what is new in `vector`, or None if that is negligible beside `scale`."""
    new = basis.outside(vector)
    if length(new) > LEAST_NEW_SHARE * scale:
        return new / length(new)
    return None
