"""Test a random game's declared mean= against the game's own draws.

Each coordinate of the gradient is judged in its own units, at points of very different sizes. A small sample picks the
suspects, and only a large new one can convict.
"""

import functools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import jax
import numpy as np
from jax import Array

from nashlearn.core.checks import Floats
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64
from nashlearn.games.game import Game

DISTANCES = (1e-2, 1.0, 1.0, 3.0, 30.0, 1e3, 1e6)  # of the points from the start, where a set has no bound
BATCH_NUMBERS = 2**16  # drawn in one call
FEWEST_DRAWS, MOST_DRAWS = 32, 1024  # in one call
SCREENING_BATCHES = 8
SCREENING_SECONDS = 0.05  # at each point; it cuts the sample short only if draws are slow
CONFIRMING_BATCHES = 2048
CONFIRMING_SECONDS = 3.0
CONVICTING_DRAWS = 2**19  # before these are in, a rare and large draw may be yet to come
SUSPICION = 1e-2  # the chance that a right mean of Gaussian draws needs the large sample
STANDARD_ERRORS = 7.0  # Gaussian draws exceed this once in 4e11 tests
# Under heavy tails a sample misses the draws that carry the mean. What it misses is of the order of its range over its
# size: about 1 / (a - 1) times that for a tail of index a. This multiple leaves room down to a = 1.05.
UNSEEN_DRAWS = 1000
ROUNDING = 1e-5  # relative; it lets a mean be typed with six digits, or computed in float32


@dataclass(frozen=True)
class _Sample:
    """Of the drawn gradient, for each coordinate."""

    size: int
    mean: Floats
    standard_error: Floats
    range: Floats
    final: bool  # whether it will grow no more


@in_float64
def check_mean(game: Game) -> None:
    """Refuse a mean= that the game's draws contradict."""
    if game.mean is None:
        return
    if game.mean.sampled or game.mean.black_box:
        raise InputError("mean must be exact, so it can be neither a black box nor a random game without a mean.")
    points = _points(game)
    declared = np.array([game.gradient(x) for x in points])
    with np.errstate(all="ignore"):  # a point outside the functions' domain gives NaN, which fails no comparison
        screens = []
        for seed, x in enumerate(points):
            *_, screen = _samples(game, x, seed, SCREENING_BATCHES, SCREENING_SECONDS)
            screens.append(screen)
        # Draws that do not vary at one point have no scale of their own there, so the other points lend theirs.
        usual_size = _typical(abs(declared))
        usual_range = _typical(np.array([screen.range for screen in screens]))
        for seed, (x, v, screen) in enumerate(zip(points, declared, screens, strict=True), start=len(points)):
            rounding = ROUNDING * (abs(v) + np.where(screen.range > 0, 0, usual_size))
            level = _student_level(screen.size, SUSPICION / declared.size)
            if not (abs(screen.mean - v) > level * screen.standard_error + rounding).any():
                continue
            for sample in _samples(game, x, seed, CONFIRMING_BATCHES, CONFIRMING_SECONDS):
                unseen = UNSEEN_DRAWS * np.where(sample.range > 0, sample.range, usual_range) / sample.size
                margin = STANDARD_ERRORS * sample.standard_error + unseen + rounding
                wrong = np.flatnonzero(abs(sample.mean - v) > margin)
                if wrong.size and (sample.size >= CONVICTING_DRAWS or sample.final):
                    raise _refusal(game, x, v, sample, wrong[0])


def _points(game: Game) -> list[Floats]:
    """The default start and other feasible actions."""
    generator = np.random.default_rng(0)
    start = game.space.start()
    lower, upper = game.space.bounds()
    bounded = np.isfinite(upper - lower)
    points = [start]
    for index, distance in enumerate(DISTANCES):
        least = -1 if index % 2 else 0.5  # every other point has all actions high, and so a large total
        direction = generator.uniform(least, 1, game.dimension)
        x = start + np.where(bounded, (upper - lower) / 2, distance * np.maximum(1, abs(start))) * direction
        x = np.where(x < lower, 2 * lower - x, np.where(x > upper, 2 * upper - x, x))
        points.append(game.space.nearest(x))
    return points


def _typical(values: Floats) -> Floats:
    """The median over the points. It stands in where a point's own value happens to be near zero."""
    return np.median(np.nan_to_num(values, posinf=0), axis=0)


def _student_level(size: int, chance: float) -> float:
    """A t statistic of this many Gaussian draws exceeds the level with at most about this chance."""
    return math.sqrt(size * math.expm1(-2 * math.log(chance) / (size - 1)))


def _samples(game: Game, x: Floats, seed: int, batches: int, seconds: float) -> Iterator[_Sample]:
    """One sample as it grows, batch by batch."""
    draws = min(max(BATCH_NUMBERS // game.dimension, FEWEST_DRAWS), MOST_DRAWS)
    mean, squares, low, high = np.asarray(_summary(game, x, seed, 0, draws))
    deadline = time.monotonic() + seconds
    for done in range(1, batches + 1):
        size = done * draws
        final = done == batches or time.monotonic() > deadline
        yield _Sample(size, mean, np.sqrt(squares / (size - 1) / size), high - low, final)
        if final:
            return
        new_mean, new_squares, new_low, new_high = np.asarray(_summary(game, x, seed, done, draws))
        squares = squares + new_squares + (new_mean - mean) ** 2 * size / (done + 1)
        mean = mean + (new_mean - mean) / (done + 1)
        low = np.minimum(low, new_low)
        high = np.maximum(high, new_high)


@functools.partial(jax.jit, static_argnames="draws")
def _summary(game: Game, x: Array, seed: int, batch: int, draws: int) -> Array:
    """The mean of one batch of gradients, their squared deviations from it, and their least and greatest."""
    key = jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), batch)
    values = jax.lax.map(lambda own: game.draw_field(x, own), jax.random.split(key, draws))
    mean = values.mean(axis=0)
    return jax.numpy.stack([mean, ((values - mean) ** 2).sum(axis=0), values.min(axis=0), values.max(axis=0)])


def _refusal(game: Game, x: Floats, declared: Floats, sample: _Sample, coordinate: int) -> InputError:
    shown = np.array2string(x, precision=4, threshold=8, separator=", ")
    return InputError(
        f"mean= is not this game's expectation. At x = {shown} it gives {game.players.coordinate_name(coordinate)} a "
        f"gradient of {declared[coordinate]:.6g}, but {sample.size:,} draws average "
        f"{sample.mean[coordinate]:.6g}, with a standard error of "
        f"{sample.standard_error[coordinate]:.2g}. Correct mean=, or leave it out."
    )
