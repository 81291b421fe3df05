"""Weights for large matrices, from their products alone. Unlike the barrier method, it may miss weights that exist."""

import functools
from collections.abc import Sequence

import numpy as np

from nashlearn.core.types import Floats, Integers
from nashlearn.numerics.lanczos import Spectrum, enclose_spectrum
from nashlearn.numerics.operators import LinearMap, Product

PRODUCTS = (
    60  # in a run of Lanczos's method. Its Ritz vector then mixes the worst directions, which all improve together
)
FARTHEST = 12.0  # the logarithm of the largest factor on a weight
COMFORTABLE = 0.05  # of the diagonal: a least curvature that is easy to prove


class Curvatures:
    """The least curvature of some matrices as a function of the weights, in units in which `own` is 1.

    Args:
        matrices: J_k.
        own: For each block, the size of its part of the diagonal.
        owners: The block of each coordinate.
        along: Projects onto the directions that count, which never mix blocks.
    """

    def __init__(self, matrices: Sequence[LinearMap], own: Floats, owners: Integers, along: Product | None) -> None:
        self.matrices = [(matrix, matrix.T) for matrix in matrices]
        self.units = 1 / np.sqrt(own[owners])
        self.owners = owners
        self.along = along

    def least(self, weights: Floats) -> float:
        """An estimate from above."""
        _, spectrum = self._worst(weights)
        return spectrum.low

    def improved(self, weights: Floats, trials: int) -> Floats:
        """Weights with more curvature, by L-BFGS on their logarithms, in which there is no false maximum."""
        from scipy.optimize import OptimizeResult, minimize

        def loss(logs: Floats) -> tuple[float, Floats]:
            trial = weights * np.exp(logs)
            index, spectrum = self._worst(trial)
            u = spectrum.low_vector()
            image, mirrored = self._products(index, trial, u)
            return -spectrum.low, np.bincount(self.owners, u * (image - mirrored)) / 2

        def stop_if_comfortable(intermediate_result: OptimizeResult) -> None:
            if -intermediate_result.fun > COMFORTABLE:
                raise StopIteration

        found = minimize(
            loss,
            np.zeros(len(weights)),
            jac=True,
            method="L-BFGS-B",
            bounds=[(-FARTHEST, FARTHEST)] * len(weights),
            callback=stop_if_comfortable,
            options={"maxfun": trials},
        )
        return weights * np.exp(found.x)

    def _worst(self, weights: Floats) -> tuple[int, Spectrum]:
        products = (functools.partial(self._curvature, index, weights) for index in range(len(self.matrices)))
        spectra = (enclose_spectrum(product, len(self.owners), PRODUCTS, lambda _: False) for product in products)
        return min(enumerate(spectra), key=lambda found: found[1].low)

    def _curvature(self, index: int, weights: Floats, u: Floats) -> Floats:
        image, mirrored = self._products(index, weights, u)
        curvature = (image + mirrored) / -2
        if self.along is None:
            return curvature
        return self.along(curvature - u) + u  # the directions that do not count get curvature 1

    def _products(self, index: int, weights: Floats, u: Floats) -> tuple[Floats, Floats]:
        """With the rescaled matrix, and with its transpose."""
        matrix, transposed = self.matrices[index]
        roots = np.sqrt(weights)[self.owners]
        left = self.units * roots
        right = self.units / roots
        if self.along is not None:
            u = self.along(u)
        return left * (matrix @ (right * u)), right * (transposed @ (left * u))
