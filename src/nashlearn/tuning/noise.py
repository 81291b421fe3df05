"""The noise where the pilot ended, in unit-free coordinates."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.vectors import length
from nashlearn.tuning.modes import Linearised
from nashlearn.tuning.oracle import UnitFree
from nashlearn.tuning.pilot import Pilot

NEARBY = 1e-3  # of the size of the way
BIAS_PAIRS = 8
FADING = 30.0  # sampled noise is relative if it falls by this factor, and to within it as the residual does


class Noise(NamedTuple):
    variance: float  # E|M|^2 that lasts at the equilibrium
    shares: Floats  # of that variance, by coordinate
    growth: float  # the factor of the squared distance in E|M|^2
    relative: float  # the factor of the squared gradient


def measure_noise(pilot: Pilot, local: Linearised, steepness: float, first_variance: float) -> Noise:
    free = pilot.game
    oracle = free.oracle
    x = free.action(local.x)
    by_action, by_gradient = oracle.noise_terms()
    growth = float(free.gains**2 @ by_action * np.mean(free.lengths**2))
    relative = float(by_gradient.sum())
    lasting = np.zeros(len(x))
    if relative and free.constrained:  # where limits bind, the gradient does not vanish
        own = oracle.game.original
        lasting[: own.dimension] = own.gradient(x[: own.dimension]) - (local.residual / free.gains)[: own.dimension]
    variances = free.gains**2 * oracle.variances(x, lasting)
    variance = float(variances.sum())
    if oracle.is_sampled:
        sampled = _random_slope(free, local.x) / steepness
        first_share = first_variance / (pilot.residuals[0] ** 2 or math.inf)
        fading = variance <= FADING * first_share * length(local.residual) ** 2
        if fading and variance < first_variance / FADING:
            sampled = max(sampled, first_share)
            variance = 0.0
        relative += sampled
    shares = variances / variances.sum() if variances.any() else np.full(len(x), 1 / len(x))
    return Noise(variance, shares, growth, relative)


def _random_slope(free: UnitFree, x: Floats) -> float:
    """How much the slope varies between draws: its variance over its mean, in a random direction."""
    direction = np.random.default_rng(2).standard_normal(len(x))
    move = free.project(x + direction * (NEARBY * free.size / length(direction))) - x
    changes = (free.draws(x + move) - free.draws(x)) / (length(move) or 1.0)
    return float(np.nan_to_num(changes.var(axis=0).sum())) / (length(np.nan_to_num(changes.mean(axis=0))) or math.inf)


def exploration_bias(free: UnitFree, local: Linearised, noise: Noise, step: float, calls: int) -> float:
    """How far off the mean gradient is after one noisy step. Bends and bounds cause this."""
    pairs = min(BIAS_PAIRS, calls // 2)
    if pairs < 1:
        return math.inf
    kicks = np.sqrt(noise.variance * noise.shares) * np.random.default_rng(4).standard_normal((pairs, len(local.x)))
    seen = [free.gradient(free.project(local.x + step * (local.v + kick))) for kick in (*kicks, *-kicks)]
    error = np.mean(seen, axis=0) - free.gradient(free.project(local.x + step * local.v))
    if not np.isfinite(error).all():
        return math.inf
    return length(local.basis @ error if local.complete else error)
