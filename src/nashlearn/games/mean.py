"""Test a random game's declared mean= against the game's own draws.

Each coordinate of the gradient is judged in its own units, at points of very different sizes. A small sample picks the
suspect points, and only a large new one can refuse the mean.
"""

import functools
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from nashlearn.core.checks import Floats
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64
from nashlearn.games.game import Game

DISTANCES = (1e-2, 1.0, 3.0, 30.0, 1e3, 1e6)  # of the points from the start, where a set has no bound
NEAR_POINTS = 9  # the start and the pairs up to 30 away, which show how large a gradient usually is
BATCH_NUMBERS = 2**16  # drawn in one call, in between FEWEST_DRAWS and MOST_DRAWS gradients
FEWEST_DRAWS = 16
MOST_DRAWS = 1024

SCREENING_DRAWS = 2**13
SCREENING_SECONDS = 0.03  # at each point; it cuts the sample short only if draws are slow
SUSPICION = 1e-2  # the chance that a right mean of Gaussian draws needs the large sample
SUSPECTS = 3  # points that get one

CONFIRMING_DRAWS = 2**21
CONFIRMING_SECONDS = 3.0
EARLY_DRAWS = 2**18  # before these are in, a rare and large draw may be yet to come
STANDARD_ERRORS = 7.0  # Gaussian draws exceed this once in 4e11 tests
# Under heavy tails a sample misses the draws that carry the mean. What it misses is of the order of its range over its
# size: about 1 / (a - 1) times that for a tail of index a. This multiple leaves room down to a = 1.05.
UNSEEN_DRAWS = 1000
LARGEST_SHARE = 0.02  # if one draw makes up more of all the deviations, the sample says nothing about the mean
ROUNDING = 1e-5  # relative; it lets a mean be typed with six digits, or computed in float32


@dataclass(frozen=True)
class _Sample:
    """Of the drawn gradient at one point, for each coordinate."""

    size: int
    mean: Floats
    squares: Floats  # the sum of the squared deviations
    deviations: Floats  # the sum of their sizes
    low: Floats
    high: Floats

    @property
    def range(self) -> Floats:
        return self.high - self.low

    @property
    def standard_error(self) -> Floats:
        return np.sqrt(self.squares / (self.size - 1) / self.size)

    def joined(self, other: Self) -> "_Sample":
        size = self.size + other.size
        shift = other.mean - self.mean
        return _Sample(
            size,
            self.mean + shift * other.size / size,
            self.squares + other.squares + shift**2 * self.size * other.size / size,
            self.deviations + other.deviations,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )


@dataclass(frozen=True)
class _Claim:
    """The declared gradient at one point.

    Draws that do not vary there have no scale of their own, so the other points lend theirs.
    """

    x: Floats
    gradient: Floats
    usual_size: Floats
    widest_range: Floats

    def error(self, sample: _Sample) -> Floats:
        """How far the sample's mean is from it, beyond rounding."""
        rounding = ROUNDING * (abs(self.gradient) + np.where(sample.range > 0, 0, self.usual_size))
        return abs(sample.mean - self.gradient) - rounding

    def evidence(self, sample: _Sample) -> Floats:
        """The error as a multiple of the most that chance can explain."""
        spreads = sample.range / (sample.standard_error * math.sqrt(sample.size))  # about 8 for light tails
        unseen = np.minimum(spreads**3, UNSEEN_DRAWS) * sample.range
        unseen = np.where(sample.range > 0, unseen, UNSEEN_DRAWS * self.widest_range)
        chance = STANDARD_ERRORS * sample.standard_error + unseen / sample.size
        return np.nan_to_num(self.error(sample) / chance)


@in_float64
@np.errstate(all="ignore")  # a point outside the functions' domain gives NaN, which is no evidence
def check_mean(game: Game) -> None:
    """Refuse a mean= that the game's draws contradict."""
    if game.mean is None:
        return
    if game.mean.sampled or game.mean.black_box:
        raise InputError("mean must be exact, so it can be neither a black box nor a random game without a mean.")
    for claim in _suspects(game):
        for sample in _growing_sample(game, claim.x, 1, CONFIRMING_DRAWS, CONFIRMING_SECONDS):
            if sample.size >= EARLY_DRAWS:
                _judge(game, claim, sample, sample.range > 0)
        _judge(game, claim, sample, (sample.range > 0) | (sample.size >= EARLY_DRAWS))


def _suspects(game: Game) -> list[_Claim]:
    points = _points(game)
    declared = np.array([game.gradient(x) for x in points])
    usual_size = np.nan_to_num(abs(declared[:NEAR_POINTS]), posinf=0).max(axis=0)
    samples = [list(_growing_sample(game, x, 0, SCREENING_DRAWS, SCREENING_SECONDS))[-1] for x in points]
    widest_range = np.nan_to_num([sample.range for sample in samples], posinf=0).max(axis=0)
    suspects = []
    for x, gradient, sample in zip(points, declared, samples, strict=True):
        claim = _Claim(x, gradient, usual_size, widest_range)
        doubtful = claim.error(sample) > _student_level(sample.size, SUSPICION / declared.size) * sample.standard_error
        doubtful &= sample.range <= sample.deviations / 2  # or it is all one draw
        if doubtful.any():
            suspects.append((claim.evidence(sample)[doubtful].max(), claim))
    suspects.sort(key=lambda suspect: -suspect[0])
    return [claim for _, claim in suspects[:SUSPECTS]]


def _judge(game: Game, claim: _Claim, sample: _Sample, ready: NDArray[np.bool_]) -> None:
    telling = sample.range <= LARGEST_SHARE * sample.deviations
    for coordinate in np.flatnonzero(ready & telling & (claim.evidence(sample) > 1)).tolist():
        shown = np.array2string(claim.x, precision=4, threshold=8, separator=", ")
        raise InputError(
            f"mean= is not this game's expectation. At x = {shown} it gives "
            f"{game.players.coordinate_name(coordinate)} a gradient of {claim.gradient[coordinate]:.6g}, but "
            f"{sample.size:,} draws average {sample.mean[coordinate]:.6g}, with a standard error of "
            f"{sample.standard_error[coordinate]:.2g}. Correct mean=, or leave it out."
        )


def _points(game: Game) -> list[Floats]:
    """The default start, and pairs of feasible actions on opposite sides of it."""
    generator = np.random.default_rng(0)
    start = game.space.start()
    lower, upper = game.space.bounds()
    points = [start]
    for index, distance in enumerate(DISTANCES):
        least = 0.9 if index % 2 else -1  # every other pair moves all actions one way, for a large or small total
        reach = np.where(np.isfinite(upper - lower), (upper - lower) / 2, distance * np.maximum(1, abs(start)))
        move = reach * generator.uniform(least, 1, game.dimension)
        for x in (start + move, start - move):
            reflected = np.where(x < lower, 2 * lower - x, np.where(x > upper, 2 * upper - x, x))
            points.append(game.space.nearest(reflected))
    return points


def _student_level(size: int, chance: float) -> float:
    """A t statistic of this many Gaussian draws exceeds the level with at most about this chance."""
    return math.sqrt(size * math.expm1(-2 * math.log(chance) / (size - 1)))


def _growing_sample(game: Game, x: Floats, seed: int, most: int, seconds: float) -> Iterator[_Sample]:
    draws = min(max(BATCH_NUMBERS // game.dimension, FEWEST_DRAWS), MOST_DRAWS)
    sample = _Sample(draws, *np.asarray(_summary(game, x, seed, 0, draws)))
    deadline = time.process_time() + seconds
    yield sample
    while sample.size < most and time.process_time() < deadline:
        sample = sample.joined(_Sample(draws, *np.asarray(_summary(game, x, seed, sample.size, draws))))
        yield sample


@functools.partial(jax.jit, static_argnames="draws")
def _summary(game: Game, x: Array, seed: int, batch: int, draws: int) -> Array:
    """The fields of a `_Sample` of new draws."""
    key = jax.random.fold_in(jax.random.key(seed, impl="threefry2x32"), batch)
    values = jax.lax.map(lambda own: game.draw_field(x, own), jax.random.split(key, draws))
    mean = values.mean(axis=0)
    sizes = abs(values - mean)
    return jnp.stack([mean, (sizes**2).sum(axis=0), sizes.sum(axis=0), values.min(axis=0), values.max(axis=0)])
