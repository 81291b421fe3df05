"""The game near one point as a few independent modes, found from gradients alone by Arnoldi's method."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.vectors import length
from nashlearn.tuning.oracle import UnitFree

NUDGE = 1e-6  # of the size of the way, in finite differences
GROWING = 0.01  # a mode that grows by this share of the steepest slope, and faster than it turns, is unstable
PRECISION = 1e-5  # of the steepest slope; below it a finite difference shows nothing


class Modes(NamedTuple):
    """Gradient play multiplies a mode's residual by 1 + step * rate, and adds its share of the noise."""

    rates: Any  # complex
    residuals: Floats  # squared, at the start
    shares: Floats

    def joined(self, rates: Any, residuals: Any, shares: Any) -> "Modes":
        more = np.broadcast_arrays(rates, residuals, shares)
        return Modes(*(np.append(old, new) for old, new in zip(self, more, strict=True)))

    def merged(self) -> "Modes":
        """Modes with similar rates become one, with the least damping and the fastest rotation among them."""
        parts = abs(np.array([self.rates.real, self.rates.imag]))
        bins = np.floor(np.log(parts / (parts.max() or 1.0) + 1e-300) / np.log([[1.5], [1.2]]) - 1e-9)
        group = np.unique(bins, axis=1, return_inverse=True)[1].ravel()
        damping, rotation = np.full(group.max() + 1, np.inf), np.zeros(group.max() + 1)
        np.minimum.at(damping, group, parts[0])
        np.maximum.at(rotation, group, parts[1])
        residuals, shares = (np.bincount(group, each).astype(float) for each in (self.residuals, self.shares))
        return Modes(1j * rotation - damping, residuals, shares)


class Linearised(NamedTuple):
    """The Jacobian, within the directions that the limits which bind leave free."""

    x: Floats
    v: Floats
    residual: Floats
    basis: Floats  # orthonormal rows
    jacobian: Floats  # in that basis
    steepness: float
    free: float  # the share of all directions that are free
    complete: bool  # whether the basis spans them

    def modes(self, noise_shares: Floats) -> Modes:
        """The modes of play from the origin. Schur vectors treat the Jacobian as normal; the slowest is then exact."""
        rates, vectors = np.linalg.eig(self.jacobian)
        order = np.argsort(rates.real)
        rates, schur = rates[order], np.linalg.qr(vectors[:, order])[0].conj().T
        rates = np.where(abs(rates) > PRECISION * self.steepness, np.minimum(rates.real, 0) + 1j * rates.imag, 0)
        offset = -self.x
        if not self.complete:  # the first basis vector is random, so it shows how common each rate is
            weights = abs(schur[:, :1].ravel()) ** 2
            return Modes(rates, weights * abs(rates * length(offset)) ** 2, weights * self.free)
        start = self.jacobian @ (self.basis @ offset) + self.basis @ self.residual
        return Modes(rates, abs(schur @ start) ** 2, abs(schur @ self.basis) ** 2 @ noise_shares)

    def fastest_growth(self) -> tuple[float, Floats]:
        """The rate and the direction in which play leaves this point. The rate is 0 if it does not."""
        rates, vectors = np.linalg.eig(self.jacobian)
        growing = rates.real > np.maximum(GROWING * self.steepness, abs(rates.imag))
        if not growing.any():
            return 0.0, np.zeros(len(self.x))
        # A mix of all, since the fastest alone often keeps a symmetry, and leads to another unstable point.
        weights = rates.real * growing * np.random.default_rng(5).uniform(0.5, 1, len(rates))
        direction = (vectors.real @ weights) @ self.basis
        return float(rates.real[growing].max()), direction / length(direction)

    def zero(self) -> Floats:
        """Where the linearised residual is least."""
        move = np.linalg.lstsq(self.jacobian, self.basis @ self.residual, rcond=PRECISION)[0]
        return self.x - move @ self.basis


def linearise(game: UnitFree, x: Floats, v: Floats, step: float, probes: int) -> Linearised:
    """Near x, on the face of the action sets that a gradient step lands on."""
    nudge = NUDGE * game.resolved_size
    constrained = game.constrained
    outside = x
    if constrained and np.isfinite(landed := game.gradient(game.project(x + step * v))).all():
        outside = x + step * v
        x, v = game.project(outside), landed

    def free_part(direction: Floats) -> Floats:
        if not constrained or not 0 < (scale := length(direction) / nudge) < math.inf:
            return direction
        return (game.project(outside + direction / scale) - x) * scale

    def response(direction: Floats) -> Floats:
        change = (game.gradient(game.project(outside + nudge * direction)) - v) / nudge
        return free_part(change) if np.isfinite(change).all() else np.zeros_like(change)

    basis, images, free, complete = _arnoldi(response, free_part, len(x), probes)
    steepness = math.sqrt(np.linalg.eigvalsh(images @ images.T).max(initial=0))
    residual = v if not constrained else (game.project(x + step * v) - x) / step
    return Linearised(x, v, residual, basis, basis @ images.T, steepness, free, complete)


def _arnoldi(
    response: Callable[[Floats], Floats], free_part: Callable[[Floats], Floats], size: int, probes: int
) -> tuple[Floats, Floats, float, bool]:
    """A basis, its images, the share of free directions, and whether the basis spans them all."""
    random = np.random.default_rng(0)
    basis, images, free = np.empty((probes, size)), np.empty((probes, size)), 1.0

    def novel(direction: Floats, count: int, against: float) -> Floats | None:
        for _ in range(2):  # once leaves rounding errors that then grow
            direction = direction - np.einsum("k,ki", np.einsum("ki,i", basis[:count], direction), basis[:count])
        return direction / length(direction) if length(direction) > 1e-3 * against else None

    for count in range(probes + 1):
        direction = novel(images[count - 1], count, length(images[count - 1])) if count else None
        if direction is None:
            fresh = random.random(size) - 0.4  # off centre, as crowds are stiffest when all move together
            inside = free_part(fresh)
            direction, free = novel(inside, count, length(fresh)), (length(inside) / length(fresh)) ** 2
        if direction is None:
            return basis[:count], images[:count], count / size, True
        if count < probes:
            basis[count], images[count] = direction, response(direction)
    return basis, images, free, False


def feasible_steepness(game: UnitFree, at: Linearised, probes: int) -> float:
    """The steepest slope from x into the action sets, by the power method. Noise moves play off limits that bind."""
    x, v, direction, slope = at.x, at.v, np.random.default_rng(1).random(len(at.x)) - 0.4, 0.0
    for _ in range(probes):
        reach = 1e-3 * game.size / length(direction)
        move = max((game.project(x + sign * reach * direction) - x for sign in (1, -1)), key=length)
        direction = game.gradient(x + move) - v
        if not (length(move) > NUDGE * game.size and 0 < length(direction) < math.inf):
            break
        slope = max(slope, length(direction) / length(move))
    return slope


def steepness_in_reach(game: UnitFree, at: Linearised, steepness: float, kick: float, tries: int) -> float:
    """`steepness`, raised until a step of its inverse is also safe where one round's noise of size `kick` can lead."""
    x, v, random = at.x, at.v, np.random.default_rng(3)
    for _ in range(tries):
        direction = random.choice([-kick, kick], len(x)) / (steepness * math.sqrt(len(x)))
        moves = [game.project(x + sign * direction) - x for sign in (1, -1)]
        if all(length(game.gradient(x + move) - v) <= 1.5 * steepness * length(move) for move in moves):
            break
        steepness *= 3
    return steepness
