"""Cheap local estimates of a game's scales, from which default settings follow. They prove nothing."""

import math
from dataclasses import dataclass

import jax
import numpy as np

from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64
from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback, totals

DENSE_LIMIT = 200
POWER_STEPS = 8
LARGEST = 1e150  # sums of squares overflow soon after


def start_gradient(game: Game, x: Floats) -> Floats:
    v = game.gradient(x)
    for coordinate in np.flatnonzero(~np.isfinite(v)):
        player = game.players.label(game.players.owners[coordinate])
        raise InputError(
            f"The gradient of {player} is {v[coordinate]} at the start. Choose an x0, or action sets, "
            "where every utility is defined and smooth."
        )
    if (largest := abs(v).max()) > LARGEST:
        raise InputError(f"The gradient reaches {largest:.3g} at the start: too large to square. Rescale, or move x0.")
    return v


def length(v: Floats) -> float:
    return math.sqrt(np.einsum("i,i", v, v))  # BLAS would wake its threads, which then spin beside the run


def steepness(game: Game, x: Floats) -> float:
    """About the most that v changes for a unit move from x, by a few steps of the power method on its Jacobian.

    For a flat game it is the slope that would bring v to zero within the size of x, so that it has the right units.
    """
    v, size = game.gradient(x), length(x) or 1.0
    direction, slope = np.random.default_rng(0).random(game.dimension) - 0.4, 0.0
    for _ in range(POWER_STEPS):
        direction = (game.gradient(x + direction * (1e-6 * size / length(direction))) - v) / (1e-6 * size)
        if not 0 < length(direction) < math.inf:
            break
        slope = max(slope, length(direction))
    return slope or length(v) / size or 1.0


def residual_step(game: Game, x0: Floats) -> float:
    """The step in the natural residual (project(x + step v) - x) / step. It carries the game's units."""
    return game.constant or float(f"{1 / steepness(game, x0):.3g}")  # rounded, to be the same on every processor


@dataclass(frozen=True)
class Scales:
    """The numbers that set safe steps."""

    constant: float  # co-coercivity
    distance: float  # from the start to an equilibrium
    variance: float  # E|M|^2 at the start, relative noise aside
    growth: float  # sigma1^2
    relative: float  # tau
    rounds: int
    leeway: float = 1.0  # 1 / Lipschitz constant, as a multiple of `constant`
    opening: float = 1.0  # the share of a safe step at the equilibrium that is safe all the way there
    easing: float = 0.0  # how fast that share may grow, for each unit of the steps' sum

    @property
    def spread(self) -> float:
        """About the largest E|M|^2 on the way, relative noise aside."""
        return self.variance + self.growth * self.distance**2

    @property
    def stable(self) -> float:
        """Half the largest step at which gradient play is stable in mean square."""
        return self.constant / (1 + self.relative)

    @property
    def brisk(self) -> float:
        """`stable` for methods that look ahead, which rotation does not trouble."""
        return self.constant / (1 / self.leeway + self.relative)

    @property
    def lookahead(self) -> float:
        """The longest exploring step of extragradient. Its noise is not added to the action, so it matters less."""
        return 0.7 * self.constant * self.leeway / math.sqrt(1 + self.relative)

    @property
    def balanced(self) -> float:
        """The step at which a whole run's noise carries the iterate about as far as it has to travel."""
        return self.distance / math.sqrt(self.spread * self.rounds) if self.spread else math.inf


@in_float64
def estimate_scales(game: Game, noise: Feedback, x0: Floats, rounds: int) -> Scales:
    """Scales of the game linearised at the start."""
    v = game.gradient(x0)
    jacobian = np.array(_jacobian(game, x0)) if game.dimension <= DENSE_LIMIT else None
    constant = None if jacobian is None else cocoercivity(jacobian, 1e-10)
    move = np.linalg.lstsq(jacobian, -v, rcond=1e-10)[0] if constant and jacobian is not None else None
    constant = game.constant or constant or 1 / steepness(game, x0)
    reach = length(x0) if move is None else length(game.space.nearest(x0 + move) - x0)
    distance = max(reach, length(game.space.nearest(x0 + constant * v) - x0)) or length(x0) or 1.0
    _, growth, relative = totals(noise)
    return Scales(constant, distance, start_variance(game, noise, x0, 0 * v), growth, relative, rounds)


@in_float64
def start_variance(game: Game, noise: Feedback, x: Floats, v: Floats) -> float:
    """E|M|^2 at x, with a random game's own share estimated from samples."""
    return float(noise.variance(game, x, v)) + (float(_own_variance(game, x)) if game.random else 0.0)


def cocoercivity(jacobian: Floats, precision: float) -> float | None:
    """The constant of a Jacobian whose entries have this relative precision, if it is co-coercive."""
    if jacobian.size and np.isfinite(jacobian).all():
        curvature, axes = np.linalg.eigh(-(jacobian + jacobian.T) / 2)
        tolerance = precision * abs(jacobian).max()
        bent = curvature > tolerance
        if bent.any() and (abs(jacobian @ axes[:, ~bent]) <= 1e3 * tolerance).all():
            return float(np.linalg.norm(jacobian @ axes[:, bent] / np.sqrt(curvature[bent]), 2) ** -2)
    return None


_jacobian = jax.jit(lambda game, x: jax.jacfwd(game.field)(x))


@jax.jit
def _own_variance(game: Game, x: jax.Array) -> jax.Array:
    mean, keys = game.field(x), jax.random.split(jax.random.key(1, impl="threefry2x32"), 64)
    return jax.lax.map(lambda key: ((game.draw_field(x, key) - mean) ** 2).sum(), keys).mean()
