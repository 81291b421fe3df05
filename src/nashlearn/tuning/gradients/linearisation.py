"""The Jacobian at one point, found from gradients alone by Arnoldi's method."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.scales import SLOPE_NUDGE
from nashlearn.numerics.krylov import arnoldi
from nashlearn.numerics.vectors import length
from nashlearn.tuning.gradients.modes import Modes
from nashlearn.tuning.gradients.queries import RescaledGame

LEAST_RATE = 1e-5  # of the steepness, ten times SLOPE_NUDGE: a finite difference cannot tell a smaller rate from zero
UNSTABLE_RATE = 0.01  # of the steepness: a mode that grows so fast, and faster than it turns, is unstable; by trial


class Instability(NamedTuple):
    """How play leaves an unstable point."""

    rate: float
    direction: Floats  # a unit vector


class Linearisation(NamedTuple):
    """The game near y, within the directions that the limits which bind leave free."""

    y: Floats
    v: Floats  # the gradient at y
    residual: Floats  # the natural residual, as a vector
    basis: Floats  # orthonormal rows
    jacobian: Floats  # in that basis
    steepness: float  # the largest slope along the basis
    free_share: float  # of all directions
    complete: bool  # whether the basis spans the free directions

    def modes(self, noise_shares: Floats) -> Modes:
        """The modes of play from the origin, given each coordinate's share of the noise.

        Schur vectors treat the Jacobian as normal. The slowest mode is then exact.
        """
        rates, vectors = np.linalg.eig(self.jacobian)
        order = np.argsort(rates.real)
        rates = rates[order]
        schur = np.linalg.qr(vectors[:, order])[0].conj().T
        without_growth = np.minimum(rates.real, 0) + 1j * rates.imag
        rates = np.where(abs(rates) > LEAST_RATE * self.steepness, without_growth, 0)

        offset = -self.y
        if not self.complete:  # the first basis vector is random, so it shows how common each rate is
            weights = abs(schur[:, :1].ravel()) ** 2
            return Modes(rates, weights * abs(rates * length(offset)) ** 2, weights * self.free_share)
        first_residual = self.jacobian @ (self.basis @ offset) + self.basis @ self.residual
        return Modes(rates, abs(schur @ first_residual) ** 2, abs(schur @ self.basis) ** 2 @ noise_shares)

    def instability(self) -> Instability | None:
        """None if play would stay at this point."""
        rates, vectors = np.linalg.eig(self.jacobian)
        growing = rates.real > np.maximum(UNSTABLE_RATE * self.steepness, abs(rates.imag))
        if not growing.any():
            return None
        # A mix of all, since the fastest alone often keeps a symmetry, and leads to another unstable point.
        weights = rates.real * growing * np.random.default_rng(5).uniform(0.5, 1, len(rates))
        direction = (vectors.real @ weights) @ self.basis
        return Instability(float(rates.real[growing].max()), direction / length(direction))

    def zero(self) -> Floats:
        """Where the linearised residual is least."""
        move = np.linalg.lstsq(self.jacobian, self.basis @ self.residual, rcond=LEAST_RATE)[0]
        return self.y - move @ self.basis


def linearise(game: RescaledGame, y: Floats, v: Floats, step: float, probes: int) -> Linearisation:
    """Near y, on the face of the action sets that a gradient step lands on, from at most `probes` differences."""
    nudge = SLOPE_NUDGE * game.resolved_size
    outside = y  # a point that projects onto y; near it, projection keeps to the face
    if game.constrained:
        stepped = y + step * v
        landed = game.project(stepped)
        v_landed = game.gradient(landed)
        if np.isfinite(v_landed).all():
            outside = stepped
            y = landed
            v = v_landed

    def free_part(direction: Floats) -> Floats:
        if not game.constrained:
            return direction
        nudges = length(direction) / nudge
        if not 0 < nudges < math.inf:
            return direction
        return (game.project(outside + direction / nudges) - y) * nudges

    def product(direction: Floats) -> Floats:
        nudged = game.project(outside + nudge * direction)
        change = (game.gradient(nudged) - v) / nudge
        if not np.isfinite(change).all():
            return np.zeros_like(change)
        return free_part(change)

    basis, free_share, complete = arnoldi(product, free_part, len(y), probes)
    residual = game.natural_residual(y, v, step)
    return Linearisation(y, v, residual, basis.vectors, basis.matrix(), basis.norm(), free_share, complete)
