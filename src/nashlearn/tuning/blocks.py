"""The groups of coordinates that share one step."""

import numpy as np

from nashlearn.core.types import Floats, Integers
from nashlearn.games.space import ActionSpace


class Blocks:
    """Each player is a block. With `split`, each coordinate of a box is its own.

    Any other set ties its coordinates together: under unequal steps, projection would stop off the equilibrium.
    """

    def __init__(self, space: ActionSpace, *, split: bool) -> None:
        starts = np.full(space.players.dimension, split)
        self._in_budget = np.zeros(space.players.dimension, dtype=bool)
        for group in space.groups:
            if not group.sets.is_box:
                starts[group.coordinates] = False
                self._in_budget[group.coordinates] = group.sets.fixed_total
        starts[space.players.starts] = True
        self.of: Integers = np.cumsum(starts) - 1  # the block of each coordinate
        self.count = int(self.of[-1]) + 1
        lower, upper = space.bounds()
        self._movable = upper > lower
        self.widths = self.rms(upper - lower)

    def mean(self, values: Floats) -> Floats:
        """For each block, over the coordinates that can move."""
        counts = np.bincount(self.of, self._movable)
        return np.bincount(self.of, np.where(self._movable, values, 0.0)) / np.maximum(counts, 1)

    def rms(self, values: Floats) -> Floats:
        return np.sqrt(self.mean(values * values))

    def push(self, gradient: Floats) -> Floats:
        """The size of each block's gradient, less the common part that a fixed total ignores."""
        if self._in_budget.any():
            gradient = gradient - self._in_budget * self.mean(gradient)[self.of]
        return self.rms(gradient)


def first_known(*candidates: Floats | float) -> Floats:
    """For each entry, the first candidate that is positive and finite."""
    known = np.asarray(candidates[-1], dtype=float)
    for candidate in reversed(candidates[:-1]):
        known = np.where(np.greater(candidate, 0) & np.isfinite(candidate), candidate, known)
    return known


def geometric_mean(values: Floats) -> float:
    """Of the entries that are positive and finite, or 1 if there are none."""
    known = values[(values > 0) & np.isfinite(values)]
    return float(np.exp(np.log(known).mean())) if known.size else 1.0
