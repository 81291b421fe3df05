"""A game as a few independent modes, each a complex number that play multiplies in every round."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.core.types import Floats
from nashlearn.numerics.krylov import Rates
from nashlearn.numerics.rounding import TINY

# Modes merge if their rates are within these factors; by trial.
ALIKE_DAMPING = 1.5
ALIKE_ROTATION = 1.2
BIN_EDGE_MARGIN = 1e-9  # keeps the largest rate, which lies on an edge, in one bin with those that round to it


class Modes(NamedTuple):
    """Gradient play multiplies a mode's residual by 1 + step * rate, and adds its share of the noise."""

    rates: Rates  # eigenvalues of the Jacobian: minus the damping, plus i times the rotation
    residuals: Floats  # squared, at the start
    noise_shares: Floats  # of the variance of the feedback

    @property
    def rotate(self) -> bool:
        """Whether any of them does."""
        return bool(self.rates.imag.any())

    def joined(self, rates: ArrayLike, residuals: ArrayLike, noise_shares: ArrayLike = 0.0) -> "Modes":
        """These modes and one more, or several."""
        rates, residuals, noise_shares = np.broadcast_arrays(rates, residuals, noise_shares)
        return Modes(
            np.append(self.rates, rates),
            np.append(self.residuals, residuals),
            np.append(self.noise_shares, noise_shares),
        )

    def merged(self) -> "Modes":
        """Modes with similar rates become one, with the least damping and the fastest rotation among them."""
        parts = abs(np.array([self.rates.real, self.rates.imag]))
        logarithms = np.log(parts / (parts.max() or 1.0) + TINY)
        bins = np.floor(logarithms / np.log([[ALIKE_DAMPING], [ALIKE_ROTATION]]) - BIN_EDGE_MARGIN)
        group = np.unique(bins, axis=1, return_inverse=True)[1].ravel()

        damping = np.full(group.max() + 1, np.inf)
        rotation = np.zeros(group.max() + 1)
        np.minimum.at(damping, group, parts[0])
        np.maximum.at(rotation, group, parts[1])
        residuals = np.bincount(group, self.residuals).astype(float)
        noise_shares = np.bincount(group, self.noise_shares).astype(float)
        return Modes(1j * rotation - damping, residuals, noise_shares)


def optimistic_move(move: Rates) -> Rates:
    """What optimism makes of a plain step's factor 1 + move, less 1.

    That factor is the larger root of z^2 = (1 + 2 move) z - move.
    """
    return move - 0.5 + np.sqrt(0.25 + move * move)
