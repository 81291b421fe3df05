"""Best replies in a black box from fitted parabolas. With random or rounded payoffs a search takes luck for a gain."""

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.equilibria.replies import ReplySearch

RADIUS = 0.2  # of the player's scale: wide enough to see through noise, narrow enough for a parabola
NUDGE = 1e-6
FINE = 1e-3  # the radius where payoffs are smooth
NEUTRAL = 1e-5  # a direction in which best replies pull back less than this is one of many equilibria
CONFIRMATIONS = 32
SURE = 4  # standard errors


def is_rough(search: ReplySearch, x: Floats, scale: Floats) -> bool:
    """Whether a payoff changes from draw to draw, or stays put under a small move and changes under a wide one."""
    direction = search.directions(scale, [])[-1]
    trials = search.geometry.project(x + np.array([0, NUDGE, -NUDGE, RADIUS / 4, -RADIUS / 4])[:, None] * direction)
    payoffs = search.deviations.played(x, trials)
    again = search.deviations.played(x, trials[:1], seed=1)[0]
    changed = abs(payoffs - payoffs[0]) > 0
    flat_nearby = ~changed[1:3].any(axis=0)
    return bool((abs(again - payoffs[0]) > 0).any() or (flat_nearby & changed[3:].any(axis=0)).any())


def fitted_moves(
    search: ReplySearch, x: Floats, scale: Floats, repeats: int, radius: float = RADIUS
) -> tuple[Floats, Floats]:
    """The move of each coordinate to the top of a fitted parabola, and the larger one that a standard error allows."""
    geometry, owners = search.geometry, search.players.owners
    moves, doubts = np.zeros((2, len(x)))
    for direction in search.axes(scale):
        low, high = geometry.project(x + radius * np.array([-direction, direction]))
        centre, half = (low + high) / 2, (high - low) / 2
        slopes, bends = np.zeros((2, repeats, len(search.players)))
        # Each repeat has its own width, so that rounding averages out, and one seed, so that common noise cancels.
        for seed, width in enumerate(np.linspace(1, 0.6, repeats)):
            trials = centre + width * np.array([-half, 0 * half, half])
            down, middle, up = search.deviations.played(x, trials, seed)
            slopes[seed] = (up - down) / (2 * width)
            bends[seed] = (2 * middle - up - down) / width**2
        slope = slopes.mean(axis=0)
        error = slopes.std(axis=0) / repeats**0.5
        tilts = slope + np.array([0, -1, 1])[:, None] * error
        tops = np.nan_to_num(tilts / np.maximum(bends.mean(axis=0), radius * abs(tilts)))
        reached = geometry.project(centre + tops[:, owners] * half) - x
        moves += reached[0]
        doubts = np.maximum(doubts, abs(reached).max(axis=0))
    return moves, doubts


def way_to_fixed_point(search: ReplySearch, x: Floats, scale: Floats) -> Floats:
    """One Newton step on the best replies. Where they follow each other closely, each is near while the end is far."""

    def moves(action: Floats) -> Floats:
        return fitted_moves(search, action, scale, repeats=1, radius=FINE)[0] / scale

    here = moves(x)
    inward = np.where(x + FINE * scale <= search.geometry.upper, 1.0, -1.0)
    nearby = search.geometry.project(x + np.diag(FINE * scale * inward))
    changes = np.array([moves(action) - here for action in nearby]) / FINE
    left, sizes, right = np.linalg.svd(np.nan_to_num(changes.T))
    weights = right.T @ np.divide(left.T @ -here, sizes, out=np.zeros_like(sizes), where=sizes > NEUTRAL)
    return search.geometry.step(x, weights @ (nearby - x) / FINE)


def far_moves(search: ReplySearch, x: Floats, scale: Floats) -> Floats:
    """The move to each player's best trial in one draw, where many more draws confirm the gain; else zero."""
    best = search.best(x, scale, [], climbs=0).actions
    pairs = np.array([search.deviations.played(x, np.array([x, best]), seed) for seed in range(1, CONFIRMATIONS + 1)])
    gains = pairs[:, 1] - pairs[:, 0]
    confirmed = gains.mean(axis=0) > SURE * gains.std(axis=0) / CONFIRMATIONS**0.5
    far = search.largest(abs(best - x) / scale) > RADIUS
    return np.where((confirmed & far)[search.players.owners], abs(best - x), 0.0)
