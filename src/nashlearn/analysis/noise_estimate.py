"""The noise constants of a random game, from samples. Sampling can miss a noisier point, so they prove nothing."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import number, whole
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64
from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.noise import AffineNoise, Feedback, as_feedback, is_described
from nashlearn.games.scales import start_gradient
from nashlearn.numerics.vectors import length
from nashlearn.tuning.at_start import estimate_scales

STANDARD_ERRORS = 3
DIRECTIONS, CLIMBS = 3, 6
FRACTIONS = (-1, -0.5, 0.25, 0.5, 1)  # of the radius, along each direction


@dataclass(frozen=True, eq=False)
class NoiseEstimate:
    """`noise` lies above the variance that was measured at each of `points`, by `STANDARD_ERRORS` standard errors."""

    noise: AffineNoise
    centre: Floats
    radius: float
    points: Floats
    variances: Floats  # E|M|^2 as measured at each point
    basis: str = "sampled"

    def __repr__(self) -> str:
        return f"{self.noise}, {self.basis} at {len(self.points)} points within {self.radius:.3g} of the start"


@in_float64
def estimate_noise(
    game: Game,
    noise: Feedback | None = None,
    *,
    x0: Any = None,
    radius: float | None = None,
    samples: int = 2000,
    seed: int = 0,
) -> NoiseEstimate:
    """sigma0 and sigma1 in E|M|^2 <= sigma0^2 + sigma1^2 |x|^2, for a game's own randomness and `noise` together.

    Args:
        radius: How far from x0 to look. By default twice the estimated distance to an equilibrium, or more.
        samples: The pairs of draws at each point.
    """
    if not isinstance(game, Game) or not game.random:
        raise InputError(
            "estimate_noise is for a random game, whose function takes (x, key). Others have no own noise."
        )
    if (feedback := as_feedback(noise)).kind != "gradient":
        raise InputError("estimate_noise is about gradient feedback. Leave the payoff noise out.")
    if not is_described(feedback):
        raise InputError(
            f"{type(feedback).__name__} observes in a way of its own, whose bias and variance are not known. Put its "
            "randomness in the game, as a function of (x, key), or use a built-in noise model."
        )
    feedback.check(game)
    samples, seed = whole(samples, "samples", at_least=30, at_most=10**7), whole(seed, "seed")
    centre = game.space.start(x0)
    start_gradient(game, centre)
    if radius is None:
        radius = 2 * max(estimate_scales(game, feedback, centre, 1).distance, length(centre))
    radius = number(radius, "radius", above=0)

    # The search has keys of its own, so that it cannot pick points where the measuring sample happens to be large.
    keys = jax.random.split(jax.random.key(seed, impl="threefry2x32"), (samples + 256, 2))
    search, measure = keys[samples:], keys[:samples]
    directions = np.random.default_rng(seed).standard_normal((DIRECTIONS, game.dimension))
    noisiest = [_climb(game, centre, radius, direction, search) for direction in directions]
    around = [centre + fraction * move for move in noisiest for fraction in FRACTIONS]
    inward = centre * max(0.0, 1 - radius / (length(centre) or 1.0))
    points = np.array([game.space.nearest(x) for x in [centre, inward, *around]])

    draws = np.array([_variances(game, feedback, x, measure) for x in points])
    if not np.isfinite(draws).all():
        raise InputError(
            f"The gradient is not finite everywhere within {radius:.3g} of the start. Give a smaller radius, or "
            "action sets on which the game is defined."
        )
    variances = draws.mean(axis=1)
    ceilings = variances + STANDARD_ERRORS * draws.std(axis=1, ddof=1) / np.sqrt(samples)
    floor, growth = _line_above((points**2).sum(axis=1), ceilings)
    return NoiseEstimate(AffineNoise(floor**0.5, growth**0.5), centre, radius, points, variances)


def _climb(game: Game, centre: Floats, radius: float, direction: Floats, keys: Array) -> Floats:
    """A move of length `radius` towards more noise. If the variance is quadratic, this is the power method."""
    move = direction * (radius / length(direction))
    for _ in range(CLIMBS):
        slope = np.array(_slope(game, game.space.nearest(centre + move), keys))
        if 0 < length(slope) < np.inf:
            move = slope * (radius / length(slope))
    return move


def _line_above(squares: Floats, ceilings: Floats) -> tuple[float, float]:
    """The line a + b * square, with a, b >= 0, that is lowest on average among those above every ceiling."""
    with np.errstate(all="ignore"):  # the best line is flat, or passes through two of the points and the origin
        slopes = np.append((ceilings[:, None] - ceilings) / (squares[:, None] - squares), ceilings / squares)
    slopes = np.append(0.0, slopes[np.isfinite(slopes) & (slopes * squares.max() > 1e-9 * ceilings.max())])
    floors = (ceilings - slopes[:, None] * squares).max(axis=1, initial=0.0)
    best = np.argmin(floors + slopes * squares.mean())
    return float(floors[best]), float(slopes[best])


def _half_gap(x: Array, game: Game, pair: Array) -> Array:
    """Its mean is the variance, and it needs no estimate of the gradient's mean."""
    return ((game.draw_field(x, pair[0]) - game.draw_field(x, pair[1])) ** 2).sum() / 2


@jax.jit
def _variances(game: Game, noise: Feedback, x: Array, keys: Array) -> Array:
    return jax.lax.map(lambda pair: _half_gap(x, game, pair), keys) + noise.variance(game, x, game.field(x))


@jax.jit
def _slope(game: Game, x: Array, keys: Array) -> Array:
    def add(total: Array, pair: Array) -> tuple[Array, None]:
        return total + jax.grad(_half_gap)(x, game, pair), None

    return jax.lax.scan(add, jnp.zeros_like(x), keys)[0]
