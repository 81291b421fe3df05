"""The rounds before a horizon, cut into blocks, so that a bound at 10^12 rounds needs no array that long.

A bound takes whichever of a block's least and greatest step makes it larger, so it stays rigorous. Where each block is
one round, it is the theorem's formula exactly.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats, Integers
from nashlearn.learners.steps import ConstantSteps, GeometricSteps, LinearDecay, PowerSteps, Steps

MONOTONE = (ConstantSteps, PowerSteps, LinearDecay, GeometricSteps)
SCAN_LIMIT = 10**8
SCAN_CHUNK = 2**18


class Grid(NamedTuple):
    exact: int  # up to this horizon each block is one round
    resolution: int  # beyond it a block is this many times shorter than its distance from the nearer end


FINE, COARSE = Grid(200_000, 4_000), Grid(2_000, 500)


class Blocks(NamedTuple):
    edges: Integers  # block j is rounds edges[j] to edges[j + 1] - 1
    low: Floats
    high: Floats
    rising: bool  # whether the schedule never falls


def cut(rounds: int, grid: Grid) -> Integers:
    """Edges from 0 to `rounds`, closest at the start, where steps change fast, and at the end, where weights do."""
    if rounds <= grid.exact:
        return np.arange(rounds + 1)
    half = rounds // 2
    count = math.ceil(grid.resolution * math.log(half / grid.resolution))
    wide = np.geomspace(grid.resolution, half, count).astype(np.int64)
    side = np.concatenate([np.arange(grid.resolution), wide[np.diff(wide, append=half) > 0]])
    return np.concatenate([side, [half], rounds - side[::-1]])


def over(steps: Steps, edges: Integers) -> Blocks:
    """The range of a schedule in each block."""
    if type(steps) in MONOTONE:
        first, last = steps(edges[:-1]), steps(edges[1:] - 1)
        return Blocks(edges, np.minimum(first, last), np.maximum(first, last), bool(last[-1] >= first[0]))
    if edges[-2] > SCAN_LIMIT:
        raise InputError(
            f"A bound must evaluate {steps} at every round, which it does for up to {SCAN_LIMIT:,} rounds. "
            "For longer horizons give a number, PowerSteps or LinearDecay."
        )
    low, high, rising, previous = [], [], True, -math.inf
    starts = np.flatnonzero(np.diff(edges[:-1] // SCAN_CHUNK, prepend=-1))
    for begin, end in itertools.pairwise([*starts, len(edges) - 1]):
        values, places = steps(np.arange(edges[begin], edges[end])), edges[begin:end] - edges[begin]
        low.append(np.minimum.reduceat(values, places))
        high.append(np.maximum.reduceat(values, places))
        rising, previous = rising and bool((np.diff(values, prepend=previous) >= 0).all()), values[-1]
    return Blocks(edges, np.concatenate(low), np.concatenate(high), rising)


def suffix_sums(terms: Floats) -> Floats:
    """The sum from each edge to the end. Subtracting prefix sums would lose the small ones, which matter most."""
    return np.append(np.cumsum(terms[::-1])[::-1], 0.0)


def decay(loss: Floats, count: Floats) -> tuple[Floats, Floats]:
    """(a, g) such that `count` rounds of y <- (1 - loss) y + q give a y + g q."""
    exponent = count * np.log1p(-np.minimum(loss, 1 - 1e-16))
    return np.exp(exponent), np.where(loss == 0, count, -np.expm1(exponent) / loss)
