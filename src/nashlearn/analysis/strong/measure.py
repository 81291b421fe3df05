"""Find the theorems' numbers for a game, from its proved constants and a point near its equilibrium."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nashlearn.analysis.certificate import Certificate
from nashlearn.analysis.certification.remainder import remainder_constants
from nashlearn.analysis.strong.inputs import Constants, Linearisation, NoiseSizes, Remainder
from nashlearn.analysis.strong.inward import inward_constants
from nashlearn.analysis.strong.limits import LARGEST_BRACKET
from nashlearn.core.arrays import in_float64
from nashlearn.core.types import Floats
from nashlearn.equilibria.jacobian import Derivatives
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback, GradientNoise, Size
from nashlearn.games.rescaled import Scaling, rescaled
from nashlearn.games.scales import residual_step
from nashlearn.games.space import ActionSpace
from nashlearn.numerics.vectors import length

MOVE_ROUNDING = 1e-13  # of the terms of one step: what rounding may hide of a move, with room for a long formula
CONTRACTION_ROUNDING = 1e-9  # by which |I + 2 lambda A| may pass 1 where lambda is the best constant
WIDEST_RADIUS = 8  # standard deviations of play at the longest useful step, beyond which it is hardly ever found
RADIUS_SHARES = 4.0 ** -np.arange(6)  # of that radius. Later play is closer, and a smaller ball has a smaller K


class StrongProof(NamedTuple):
    """Constants that are proved for the feasible actions of a ball, or without a centre for all.

    Attributes:
        scaling: The units that they and the ball are in. None for the game's own.
        quadratic: The gradient is affine.
    """

    constant: float
    modulus: float
    centre: Floats | None = None
    radius: float = math.inf
    scaling: Scaling | None = None
    quadratic: bool = False


def strong_proof(certificate: Certificate) -> StrongProof | None:
    """The one for all actions, or else the local one."""
    constant = certificate.constant
    if certificate.proved_everywhere and certificate.modulus and constant and constant < math.inf:
        return StrongProof(constant, certificate.modulus, quadratic=certificate.quadratic)
    local = certificate.local
    if local and local.modulus > 0:
        return StrongProof(local.constant, local.modulus, local.centre, local.radius)
    return None


class StrongGame:
    """A game that is proved to be strongly monotone, with its noise and start, in the units of that proof.

    Args:
        game: It is not random, and its action sets are built in.
        noise: Described by its terms.
        x0: The start.
        proof: For all actions, or for a ball.
        near: The point z, which is feasible. How far it is from the equilibrium is worked out here.
        remainders: By default they are proved from the game.
    """

    def __init__(
        self,
        game: Game,
        noise: Feedback,
        x0: Floats,
        proof: StrongProof,
        near: Floats,
        remainders: tuple[Remainder, ...] | None = None,
    ) -> None:
        self.proof = proof
        self.is_gaussian = not isinstance(noise, GradientNoise) or noise.df is None
        self.known_remainders = (Remainder(math.inf, 0.0),) if proof.quadratic else remainders
        self.residual_step = residual_step(game, x0) if game.space.constrained else math.inf

        scaling = proof.scaling or Scaling(np.ones(game.dimension), np.ones(game.dimension))
        self.action_scales = scaling.of_actions
        self.gradient_scales = scaling.of_gradients
        self.game = rescaled(game, scaling) if proof.scaling else game
        self.x0 = self.action_scales * x0
        self.near = self.action_scales * near
        gradient = game.gradient(near)
        self.gradient = self.gradient_scales * gradient

        # The noise grows with the norms in the user's units, which the least scale turns into lengths of these.
        least_action = float(self.action_scales.min())
        least_gradient = float(self.gradient_scales.min())
        self.action_norm = least_action * length(near)
        self.gradient_norm = least_gradient * length(gradient)
        floor, growth, relative = (self.gradient_scales**2 * _by_coordinate(term, game) for term in noise.terms())
        self.noise_sizes = np.array([floor, growth / least_action**2, relative / least_gradient**2])
        self.variances = np.array([1, self.action_norm**2, self.gradient_norm**2]) @ self.noise_sizes

    @cached_property
    def constants(self) -> Constants:
        proof = self.proof
        modulus = min(proof.modulus, 1 / proof.constant)
        error = self._error(modulus)
        radius = math.inf if proof.centre is None else proof.radius - length(self.near - proof.centre) - error
        lower, upper = self.game.space.bounds()
        known = Constants(
            constant=proof.constant,
            modulus=modulus,
            distance=length(self.x0 - self.near) + error,
            equilibrium_norm=self.action_norm + error,
            gradient_norm=self.gradient_norm + error / proof.constant,
            noise=NoiseSizes(*self.noise_sizes.sum(axis=1).tolist()),
            gaussian=NoiseSizes(*self.noise_sizes.max(axis=1).tolist()) if self.is_gaussian else None,
            error=error,
            depth=min(_depth(self.game.space, self.near), radius),
            reach=length(np.maximum(upper - self.near, self.near - lower)) + error,
            residual_step=self.residual_step,
            radius=radius,
            action_scales=self.action_scales,
            gradient_scales=self.gradient_scales,
        )
        if proof.centre is not None or self.known_remainders is not None:
            return known
        return replace(known, inward=inward_constants(self.game, self.near, known))

    def _error(self, modulus: float) -> float:
        """At least |z - x*|. A step of lambda contracts by sqrt(1 - lambda mu), so its move shows how far x* is."""
        step = self.proof.constant * self.gradient
        move = length(self.game.space.nearest(self.near + step) - self.near)
        hidden = MOVE_ROUNDING * (length(self.near) + length(step))
        return 2 * (move + hidden) / (self.proof.constant * modulus)

    @property
    def why_one_sided(self) -> str | None:
        """Why Theorem 12 does not apply."""
        if self.constants.gaussian is None:
            return "the noise is not Gaussian"
        if not self.constants.is_interior:
            return "the equilibrium is on the boundary of an action set"
        if len(self.near) > LARGEST_BRACKET:
            return f"the game has more than {LARGEST_BRACKET} coordinates"
        if not self._typical_distance > self.constants.error:
            return "there is no noise at the equilibrium"
        if not self._remainders:
            return "the gradient is not proved to be smooth at the equilibrium"
        return None

    @cached_property
    @in_float64
    def linearisation(self) -> Linearisation | None:
        """None where Theorem 12 does not apply."""
        if self.why_one_sided:
            return None
        constant = self.constants.constant
        identity = np.eye(len(self.near))
        tangent = self.game.space.tangent()(identity)
        _, jacobian = Derivatives(self.game).at(self.near)
        matrix = tangent @ np.asarray(jacobian) @ tangent
        if not (np.isfinite(matrix).all() and _is_contraction(identity + 2 * constant * matrix)):
            return None
        offset = length(tangent @ self.gradient) + MOVE_ROUNDING * length(self.near) / constant
        return Linearisation(matrix, (tangent * self.variances) @ tangent, offset, self._remainders)

    @cached_property
    def _remainders(self) -> tuple[Remainder, ...]:
        if self.known_remainders is not None:
            return self.known_remainders
        game = self.constants
        radii = min(WIDEST_RADIUS * self._typical_distance, game.reach, game.radius) * RADIUS_SHARES
        curvatures = remainder_constants(self.game, self.near, radii)
        proved = np.isfinite(curvatures)
        return tuple(map(Remainder, radii[proved].tolist(), curvatures[proved].tolist()))

    @property
    def _typical_distance(self) -> float:
        """Where Theorem 11 settles at a constant step of lambda, if the noise is as at z."""
        game = self.constants
        return math.sqrt(game.constant * self.variances.sum() / game.modulus)


def _by_coordinate(term: Size | None, game: Game) -> Size:
    """One number is a total, which the coordinates share equally."""
    if term is None:
        return 0.0
    return term if np.ndim(term) else term / game.dimension


def _is_contraction(matrix: Floats) -> bool:
    return bool(np.linalg.norm(matrix, 2) <= 1 + CONTRACTION_ROUNDING)


def _depth(space: ActionSpace, point: Floats) -> float:
    """A length below which every move from the point that keeps the fixed totals stays feasible."""
    depth = math.inf
    for coordinates, sets in space.stacked():
        rows = point[coordinates]
        if sets.is_box or sets.fixed_total:
            lower, upper = sets.limits(rows.shape[1])
            least, most = sets.bounds(rows.shape[1])
            room = np.minimum(rows - lower, upper - rows)[least < most]
        else:
            room = sets.depth(rows)
        depth = min(depth, float(room.min(initial=math.inf)))
    return max(depth, 0.0)
