"""The noise where the pilot ended, in rescaled coordinates."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.vectors import length
from nashlearn.tuning.gradients.linearisation import Linearisation
from nashlearn.tuning.gradients.pilot import Pilot
from nashlearn.tuning.gradients.queries import RescaledGame

RANDOM_SLOPE_REACH = 1e-3  # of the size of the path: the move over which draws are compared; by trial
FADING = 30.0  # sampled noise is relative if it falls by this factor, and to within it as the residual does; by trial
VANISHED = 1e-16  # of a variance: less is what the error in the equilibrium leaves of it; by trial
BIAS_PAIRS = 8  # of opposite errors, whose linear effects cancel; by trial


class Noise(NamedTuple):
    """E|M|^2 = variance + growth * |distance from the end|^2 + relative * |gradient|^2."""

    variance: float  # what lasts at the equilibrium
    shares: Floats  # of that variance, by coordinate
    growth: float
    relative: float


def measure_noise(pilot: Pilot, local: Linearisation, steepness: float, first_variance: float) -> Noise:
    """From its formula, or from draws. `first_variance` is E|M|^2 at the start."""
    game = pilot.game
    terms = game.counted.noise_terms
    growth = float(game.gradient_scale**2 @ terms.by_action * np.mean(game.lengths**2))
    relative = float(terms.by_gradient.sum())

    x = game.action(local.y)
    lasting_gradient = _held_by_limits(game, local, x) if relative and game.constrained else None
    variances = game.gradient_scale**2 * game.counted.variances(x, lasting_gradient)
    variance = float(variances.sum())
    shares = variances / variances.sum() if variances.any() else np.full(len(x), 1 / len(x))
    if not game.counted.noise_is_sampled:
        return Noise(variance, shares, growth, relative)

    sampled_relative = _random_slope(game, local.y) / steepness
    first_relative = first_variance / (pilot.residuals[0] ** 2 or math.inf)
    follows_residual = variance <= FADING * first_relative * length(local.residual) ** 2
    if follows_residual and variance < first_variance / FADING:
        sampled_relative = max(sampled_relative, first_relative)
        variance = 0.0
    return Noise(variance, shares, growth, relative + sampled_relative)


def _held_by_limits(game: RescaledGame, local: Linearisation, x: Floats) -> Floats:
    """The part of the players' own gradients that limits hold back. It does not vanish, so nor does relative noise."""
    original = game.counted.game.original
    actions = slice(original.dimension)
    residual = local.residual / game.gradient_scale
    return original.gradient(x[actions]) - residual[actions]


def _random_slope(game: RescaledGame, y: Floats) -> float:
    """How much the slope varies between draws: its variance over its mean, in a random direction."""
    direction = np.random.default_rng(2).standard_normal(len(y))
    reach = RANDOM_SLOPE_REACH * game.size / length(direction)
    move = game.project(y + direction * reach) - y
    slopes = (game.draws(y + move) - game.draws(y)) / (length(move) or 1.0)
    variance = float(np.nan_to_num(slopes.var(axis=0).sum()))
    mean = length(np.nan_to_num(slopes.mean(axis=0)))
    return variance / (mean or math.inf)


def at_equilibrium(noise: Noise, game: RescaledGame, equilibrium: Floats, first_variance: float) -> Noise:
    """`noise` at the one equilibrium of a linear game. Noise that depends on the action may vanish there."""
    if not (noise.growth or game.counted.noise_is_sampled):
        return noise
    variance = game.variance_at_action(game.action(equilibrium))
    if variance > VANISHED * max(first_variance, noise.variance):
        return noise._replace(variance=variance)
    return noise._replace(variance=0.0)


def exploration_bias(game: RescaledGame, local: Linearisation, noise: Noise, step: float) -> float:
    """How far off the mean gradient is after one noisy step. Bends and bounds cause this. It is infinite if unknown."""
    pairs = min(BIAS_PAIRS, game.counted.gradients_left // 2)
    if pairs < 1:
        return math.inf

    def gradient_after(feedback: Floats) -> Floats:
        return game.gradient(game.project(local.y + step * feedback))

    normals = np.random.default_rng(4).standard_normal((pairs, len(local.y)))
    errors = np.sqrt(noise.variance * noise.shares) * normals
    noisy = [gradient_after(local.v + error) for error in (*errors, *-errors)]
    bias = np.mean(noisy, axis=0) - gradient_after(local.v)
    if not np.isfinite(bias).all():
        return math.inf
    if local.complete:  # then what lies outside the basis only presses on limits that bind
        bias = local.basis @ bias
    return length(bias)
