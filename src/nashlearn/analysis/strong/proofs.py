"""Which of a certificate's proofs serves a learner, and in which units.

With Rosen's weights W, steps beta P are one step beta in the units of `Scaling(W, P)`. So steps may differ by player,
as long as they keep their ratios.
"""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.analysis.certificate import Certificate
from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.rescaled import Scaling, can_stretch
from nashlearn.learners.steps import ConstantSteps, LinearDecay, PlayerSteps, PowerSteps, ScaledSteps, Steps

SIZE_FIELDS: dict[type[Steps], str] = {ConstantSteps: "size", PowerSteps: "scale", LinearDecay: "first"}


class ProportionalSteps(NamedTuple):
    """Coordinate j takes `common(k) * factors[j]` in round k."""

    common: Steps
    factors: Floats


class StrongProof(NamedTuple):
    """Constants that are proved for the feasible actions of a ball, or for all.

    Attributes:
        scaling: The units that they are in. None for the game's own.
        quadratic: The gradient is affine.
        proviso: That of the certificate.
    """

    constant: float
    modulus: float
    centre: Floats | None = None
    radius: float = math.inf
    scaling: Scaling | None = None
    quadratic: bool = False
    proviso: str = ""


def proportional(steps: Steps, game: Game) -> ProportionalSteps | None:
    """None unless the steps are known to keep their ratios, and are equal over coordinates projected together."""
    found = _factored(steps.placed(game), game)
    if found is None:
        return None
    for coordinates, sets in game.space.stacked():
        if not sets.is_box and np.ptp(found.factors[coordinates], axis=1).any():
            return None
    return found


def _factored(steps: Steps, game: Game) -> ProportionalSteps | None:
    if type(steps) is ScaledSteps:
        return ProportionalSteps(steps.steps, steps.factors)
    if type(steps) is PlayerSteps:
        return _factored_list(steps.each, game)
    if steps.by_player or np.ndim(steps(np.arange(1))) > 1:
        return None
    return ProportionalSteps(steps, np.ones(game.dimension))


def _factored_list(each: list[Steps], game: Game) -> ProportionalSteps | None:
    kind = type(each[0])
    if kind not in SIZE_FIELDS or any(type(steps) is not kind for steps in each):
        return None
    size = SIZE_FIELDS[kind]
    for name in each[0].field_names():
        if name != size and len({getattr(steps, name) for steps in each}) > 1:
            return None
    sizes = np.array([getattr(steps, size) for steps in each])
    return ProportionalSteps(each[0], (sizes / sizes[0])[game.players.owners])


def strong_proof(certificate: Certificate, game: Game, factors: Floats) -> StrongProof | None:
    """One for all actions if there is any, in the units of these step factors. Otherwise the local one."""
    are_equal = bool((factors == 1).all())
    if are_equal and _is_strong(certificate):
        return _for_all_actions(certificate)

    weighted = certificate if _is_strong(certificate) else certificate.weighted
    if weighted and _is_strong(weighted) and can_stretch(game.space):
        return _with_factors(weighted, game, factors)

    local = certificate.local
    if are_equal and local and local.modulus > 0:
        return StrongProof(local.constant, local.modulus, local.centre, local.radius)
    return None


def _is_strong(certificate: Certificate) -> bool:
    return certificate.proved_everywhere and bool(certificate.modulus) and certificate.constant != math.inf


def _for_all_actions(certificate: Certificate) -> StrongProof:
    assert certificate.constant and certificate.modulus
    return StrongProof(
        certificate.constant, certificate.modulus, quadratic=certificate.quadratic, proviso=certificate.proviso
    )


def _with_factors(certificate: Certificate, game: Game, factors: Floats) -> StrongProof:
    """The weights stay. Step factors other than the certificate's cost each constant their least or greatest ratio."""
    proof = _for_all_actions(certificate)
    weights = np.ones(game.dimension)
    ratios = 1 / factors
    if certificate.weights is not None and certificate.step_factors is not None:
        weights = certificate.weights[game.players.owners]
        ratios = certificate.step_factors[game.players.owners] / factors
    return proof._replace(
        constant=proof.constant * float(ratios.min()),
        modulus=proof.modulus / float(ratios.max()),
        scaling=Scaling(weights, factors),
    )
