"""Theorem 13: the chance that play ever leaves the ball in which the constants are proved."""

import numpy as np

from nashlearn.analysis.strong.contraction import least_loss
from nashlearn.analysis.strong.inputs import SECOND, Constants
from nashlearn.analysis.strong.recursion import Blocks
from nashlearn.core.types import Floats

EXPONENTS = np.geomspace(1, 1e4, 33)  # theta R^2. Each gives a bound, and these are a third apart
LEAST_CHANCE = 1e-9  # that is claimed, since the engine's normals are Gaussian only to about seven digits


def chances_of_leaving(game: Constants, blocks: Blocks) -> Floats:
    """At each edge, a bound on the chance that some action so far was not within the radius of x*."""
    action_norm = game.equilibrium_norm + game.radius
    gradient_norm = game.gradient_norm + game.radius / game.constant
    weights = SECOND.noise_weight * (blocks.high / game.radius) ** 2  # lengths are in radii from here on
    start = min(game.distance / game.radius, 1.0) ** 2
    added = weights * game.noise.at(action_norm, gradient_norm)
    loss = least_loss(game, blocks)

    chances = start + _running_sum(added + np.maximum(-loss, 0.0), blocks)
    if game.gaussian is not None:
        widest = weights * game.gaussian.at(action_norm, gradient_norm)
        for theta in EXPONENTS:
            kept = 1 - 2 * theta * widest
            net_loss = loss - 2 * theta * widest
            drift = np.where(net_loss > 0, net_loss / kept * np.exp(theta * (added / net_loss - 1)), np.inf)
            drift[blocks.high == 0] = 0
            chances = np.fmin(chances, np.exp(theta * (start - 1)) + _running_sum(drift, blocks))
    return chances.clip(LEAST_CHANCE, 1.0)


def _running_sum(per_round: Floats, blocks: Blocks) -> Floats:
    return np.append(0.0, np.cumsum(per_round * blocks.lengths))
