"""Best replies in a black box from fitted parabolas. With random or rounded payoffs a search takes luck for a gain."""

from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.equilibria.replies import ReplySearch
from nashlearn.numerics.subspaces import truncated_solve

# Moves, as shares of the player's scale.
NOISY_RADIUS = 0.2  # wide enough to see through noise, narrow enough for a parabola
SMOOTH_RADIUS = 1e-3  # where there is no noise to see through
WIDE_MOVE = NOISY_RADIUS / 4  # changes even a rounded payoff
FINE_MOVE = 1e-6  # changes a payoff only if it is not rounded

NARROWEST_REPEAT = 0.6  # of the radius: each repeat has its own width, so that rounding averages out
NEUTRAL = 1e-5  # a direction in which best replies pull back less than this is one of many equilibria
CONFIRMATIONS = 32  # further draws, for a gain that was seen in one
SURE = 4  # standard errors, by which they must show it


class FittedMoves(NamedTuple):
    """Of each coordinate, to its player's best reply."""

    likeliest: Floats  # to the top of the fitted parabola
    largest: Floats  # the size of the largest move that one standard error allows


class _Parabolas(NamedTuple):
    """For each player, the payoff `slope * t - bend * t**2 / 2` along a segment from t = -1 to t = 1."""

    slopes: Floats
    slope_errors: Floats
    bends: Floats


def has_noisy_payoffs(search: ReplySearch, x: Floats, scale: Floats) -> bool:
    """Whether a payoff changes from draw to draw, or stays put under a fine move and changes under a wide one."""
    direction = search.rays.directions(scale)[-1]
    lengths = np.array([0, FINE_MOVE, -FINE_MOVE, WIDE_MOVE, -WIDE_MOVE])
    trials = search.geometry.project(x + lengths[:, None] * direction)
    payoffs = search.deviations.played(x, trials)
    redrawn = search.deviations.played(x, trials[:1], seed=1)[0]
    is_random = abs(redrawn - payoffs[0]) > 0
    after_fine, after_wide = np.split(abs(payoffs[1:] - payoffs[0]) > 0, 2)
    is_rounded = after_wide.any(axis=0) & ~after_fine.any(axis=0)
    return bool(is_random.any() or is_rounded.any())


def fitted_moves(
    search: ReplySearch, x: Floats, scale: Floats, repeats: int, radius: float = NOISY_RADIUS
) -> FittedMoves:
    """From one parabola along each of a player's axes."""
    geometry = search.geometry
    likeliest = np.zeros(len(x))
    largest = np.zeros(len(x))
    for direction in search.rays.axes(scale):
        low, high = geometry.project(x + radius * np.array([-direction, direction]))
        centre = (low + high) / 2
        half = (high - low) / 2
        parabolas = _fit(search, x, centre, half, repeats)
        slopes = parabolas.slopes + np.array([0, -1, 1])[:, None] * parabolas.slope_errors
        # A parabola that is flat or opens upwards sends the player as far as its own scale.
        tops = np.nan_to_num(slopes / np.maximum(parabolas.bends, radius * abs(slopes)))
        moves = geometry.project(centre + tops[:, search.players.owners] * half) - x
        likeliest += moves[0]
        largest = np.maximum(largest, abs(moves).max(axis=0))
    return FittedMoves(likeliest, largest)


def _fit(search: ReplySearch, x: Floats, centre: Floats, half: Floats, repeats: int) -> _Parabolas:
    """Along `centre + t * half`. The three plays of a repeat have one seed, so that common noise cancels."""
    slopes = np.zeros((repeats, len(search.players)))
    bends = np.zeros_like(slopes)
    for repeat, width in enumerate(np.linspace(1, NARROWEST_REPEAT, repeats)):
        trials = centre + width * np.array([-half, 0 * half, half])
        down, middle, up = search.deviations.played(x, trials, seed=repeat)
        slopes[repeat] = (up - down) / (2 * width)
        bends[repeat] = (2 * middle - up - down) / width**2
    return _Parabolas(slopes.mean(axis=0), slopes.std(axis=0) / repeats**0.5, bends.mean(axis=0))


def move_to_fixed_point(search: ReplySearch, x: Floats, scale: Floats) -> Floats:
    """One Newton step on the best replies. Where they follow each other closely, each is near while the end is far."""

    def to_best_replies(action: Floats) -> Floats:
        return fitted_moves(search, action, scale, repeats=1, radius=SMOOTH_RADIUS).likeliest / scale

    geometry = search.geometry
    here = to_best_replies(x)
    nudges = SMOOTH_RADIUS * scale
    nudges = np.where(x + nudges <= geometry.upper, nudges, -nudges)
    nearby = geometry.project(x + np.diag(nudges))
    changes = np.array([to_best_replies(action) - here for action in nearby]) / SMOOTH_RADIUS
    weights = truncated_solve(np.nan_to_num(changes.T), -here, cutoff=NEUTRAL)
    return geometry.step(x, weights @ (nearby - x) / SMOOTH_RADIUS)


def confirmed_far_moves(search: ReplySearch, x: Floats, scale: Floats) -> Floats:
    """The size of the move to each player's best trial in one draw, if more draws confirm the gain; else zero.

    Only moves beyond the reach of the parabolas count.
    """
    best = search.best(x, scale, climbs=0).actions
    both = np.array([x, best])
    payoffs = np.array([search.deviations.played(x, both, seed) for seed in range(1, CONFIRMATIONS + 1)])
    gains = payoffs[:, 1] - payoffs[:, 0]
    confirmed = gains.mean(axis=0) > SURE * gains.std(axis=0) / CONFIRMATIONS**0.5
    far = search.rays.lengths(best - x, scale) > NOISY_RADIUS
    return np.where((confirmed & far)[search.players.owners], abs(best - x), 0.0)
