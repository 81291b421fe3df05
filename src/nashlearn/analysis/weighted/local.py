"""A proof near the equilibrium only, in the units that suit the game there."""

import numpy as np

from nashlearn.analysis.certificate import Region
from nashlearn.analysis.certification.domain import MOST_COORDINATES
from nashlearn.analysis.certification.local import prove_near
from nashlearn.analysis.certification.region import bounded
from nashlearn.analysis.certification.weights import fit_scaling
from nashlearn.analysis.strong.measure import StrongProof
from nashlearn.core.arrays import in_float64
from nashlearn.core.types import Floats
from nashlearn.equilibria.jacobian import Derivatives
from nashlearn.games.game import Game
from nashlearn.games.rescaled import Scaling, rescaled
from nashlearn.numerics.operators import is_finite


@in_float64
@np.errstate(all="ignore")
def prove_near_with_weights(game: Game, equilibrium: Floats, x0: Floats, factors: Floats) -> StrongProof | None:
    """For steps with these factors. The ball is one of the new units, in which the least scale of an action is 1."""
    if game.dimension > MOST_COORDINATES:
        return None
    _, jacobian = Derivatives(game).at(equilibrium)
    fitted = fit_scaling(game, [jacobian]) if is_finite(jacobian) else None
    if fitted is None:
        return None
    scaling = Scaling(fitted.weights / (fitted.weights / factors).min(), factors)
    scales = scaling.of_actions
    new_game = rescaled(game, scaling)
    centre = new_game.space.nearest(scales * equilibrium)
    frame = bounded(Region(*new_game.space.bounds()), centre, scales * x0)
    local = prove_near(new_game, centre, frame)
    if local is None or not local.modulus > 0:
        return None
    return StrongProof(local.constant, local.modulus, local.centre, local.radius, scaling)
