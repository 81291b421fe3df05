"""Find the theorems' numbers for a game, from its proved constants and a point near its equilibrium."""

import math
from functools import cached_property

import numpy as np

from nashlearn.analysis.certificate import Certificate, LocalProof
from nashlearn.analysis.certification.remainder import remainder_constants
from nashlearn.analysis.strong.inputs import Constants, Linearisation, NoiseSizes, Remainder
from nashlearn.analysis.strong.limits import LARGEST_BRACKET
from nashlearn.core.arrays import in_float64
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.equilibria.jacobian import Derivatives
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback, GradientNoise, totals
from nashlearn.games.scales import residual_step
from nashlearn.games.space import ActionSpace
from nashlearn.numerics.vectors import length

MOVE_ROUNDING = 1e-13  # of the terms of one step: what rounding may hide of a move, with room for a long formula
CONTRACTION_ROUNDING = 1e-9  # by which |I + 2 lambda A| may pass 1 where lambda is the best constant
WIDEST_RADIUS = 8  # standard deviations of play at the longest useful step, beyond which it is hardly ever found
RADIUS_SHARES = 4.0 ** -np.arange(6)  # of that radius. Later play is closer, and a smaller ball has a smaller K


class StrongGame:
    """A game that is proved to be strongly monotone, for all actions or in a ball, with its noise and start.

    Args:
        game: It is not random, and its action sets are built in.
        noise: Described by its terms.
        x0: The start.
        proof: With an infinite radius if it holds for all actions.
        near: The point z, which is feasible. How far it is from the equilibrium is worked out here.
        quadratic: Whether the gradient is known to be affine.

    Raises:
        InputError: If the start is not within the ball. Its message is a clause.
    """

    def __init__(
        self, game: Game, noise: Feedback, x0: Floats, proof: LocalProof, near: Floats, *, quadratic: bool = False
    ) -> None:
        self.game = game
        self.noise = noise
        self.near = near
        self.quadratic = quadratic
        self.gradient = game.gradient(near)
        self.constants = self._constants(x0, proof)
        if not self.constants.distance < self.constants.radius:
            raise InputError(
                f"the constants are proved only within {proof.radius:.3g} of an equilibrium, and the start is "
                f"{length(x0 - proof.centre):.3g} from it"
            )

    def _constants(self, x0: Floats, proof: LocalProof) -> Constants:
        space = self.game.space
        constant = proof.constant
        modulus = min(proof.modulus, 1 / constant)
        error = self._error(constant, modulus)
        radius = proof.radius - length(self.near - proof.centre) - error
        lower, upper = space.bounds()
        farthest = np.maximum(upper - self.near, self.near - lower)
        return Constants(
            constant=constant,
            modulus=modulus,
            distance=length(x0 - self.near) + error,
            equilibrium_norm=length(self.near) + error,
            gradient_norm=length(self.gradient) + error / constant,
            noise=NoiseSizes(*totals(self.noise)),
            gaussian=self._largest_sizes(),
            error=error,
            depth=min(_depth(space, self.near), radius),
            reach=length(farthest) + error if np.isfinite(farthest).all() else math.inf,
            residual_step=residual_step(self.game, x0) if space.constrained else math.inf,
            radius=radius,
        )

    def _error(self, constant: float, modulus: float) -> float:
        """At least |z - x*|. A step of lambda contracts by sqrt(1 - lambda mu), so its move shows how far x* is."""
        step = constant * self.gradient
        move = length(self.game.space.nearest(self.near + step) - self.near)
        hidden = MOVE_ROUNDING * (length(self.near) + length(step))
        return 2 * (move + hidden) / (constant * modulus)

    def _largest_sizes(self) -> NoiseSizes | None:
        if not isinstance(self.noise, GradientNoise):  # the gradient is exact
            return NoiseSizes(0.0, 0.0, 0.0)
        if self.noise.df is not None:
            return None
        terms = (0.0 if term is None else term for term in self.noise.terms())
        return NoiseSizes(*(float(np.max(term) if np.ndim(term) else term / len(self.near)) for term in terms))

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
        assert isinstance(self.noise, GradientNoise)
        constant = self.constants.constant
        identity = np.eye(len(self.near))
        tangent = self.game.space.tangent()(identity)
        _, jacobian = Derivatives(self.game).at(self.near)
        matrix = tangent @ np.asarray(jacobian) @ tangent
        if not (np.isfinite(matrix).all() and _is_contraction(identity + 2 * constant * matrix)):
            return None
        variances = np.asarray(self.noise.variances(self.near, self.gradient))
        offset = length(tangent @ self.gradient) + MOVE_ROUNDING * length(self.near) / constant
        return Linearisation(matrix, (tangent * variances) @ tangent, offset, self._remainders)

    @cached_property
    def _remainders(self) -> tuple[Remainder, ...]:
        if self.quadratic:
            return (Remainder(radius=math.inf, curvature=0.0),)
        game = self.constants
        radii = min(WIDEST_RADIUS * self._typical_distance, game.reach, game.radius) * RADIUS_SHARES
        curvatures = remainder_constants(self.game, self.near, radii)
        proved = np.isfinite(curvatures)
        return tuple(map(Remainder, radii[proved].tolist(), curvatures[proved].tolist()))

    @property
    def _typical_distance(self) -> float:
        """Where Theorem 11 settles at a constant step of lambda, if the noise is as at z."""
        game = self.constants
        variance = game.noise.at(length(self.near), length(self.gradient))
        return math.sqrt(game.constant * variance / game.modulus)


def proof_of_modulus(certificate: Certificate, anywhere: Floats) -> LocalProof | None:
    """The proof for all actions, as one in a ball without end, or else the local one."""
    constant = certificate.constant
    if certificate.proved_everywhere and certificate.modulus and constant and constant < math.inf:
        return LocalProof(anywhere, math.inf, constant, certificate.modulus)
    if certificate.local and certificate.local.modulus > 0:
        return certificate.local
    return None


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
