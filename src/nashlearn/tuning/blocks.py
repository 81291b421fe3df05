"""The groups of coordinates that share one step."""

import numpy as np

from nashlearn.core.types import Floats, Integers
from nashlearn.games.space import ActionSpace

SIZE_IN_WIDTH = 0.25  # with nothing else to go by, a block has this share of its set's width to go; by trial


class Blocks:
    """Each player is a block. With `split`, each coordinate of a box is its own.

    Any other set ties its coordinates together: under unequal steps, projection would stop off the equilibrium.

    Attributes:
        of: The block of each coordinate. So `values[blocks.of]` gives each coordinate the value of its block.
        count: The number of blocks.
        widths: The typical width of each block's set. It is 0 if the block cannot move, and may be infinite.
    """

    def __init__(self, space: ActionSpace, *, split: bool) -> None:
        starts_block = np.full(space.players.dimension, split)
        self._fixed_total = np.zeros(space.players.dimension, dtype=bool)
        for group in space.groups:
            if not group.sets.is_box:
                starts_block[group.coordinates] = False
                self._fixed_total[group.coordinates] = group.sets.fixed_total
        starts_block[space.players.starts] = True
        self.of: Integers = np.cumsum(starts_block) - 1
        self.count = int(self.of[-1]) + 1

        lower, upper = space.bounds()
        self._movable = upper > lower
        self._movable_counts = np.maximum(np.bincount(self.of, self._movable), 1)
        self.widths = self.rms(upper - lower)

    def mean(self, values: Floats) -> Floats:
        """For each block, over the coordinates that can move."""
        return np.bincount(self.of, np.where(self._movable, values, 0.0)) / self._movable_counts

    def rms(self, values: Floats) -> Floats:
        """Each block's root mean square, over the coordinates that can move."""
        return np.sqrt(self.mean(values * values))

    def push(self, gradient: Floats) -> Floats:
        """The size of each block's gradient, less the common part that a fixed total ignores."""
        if self._fixed_total.any():
            gradient = gradient - self._fixed_total * self.mean(gradient)[self.of]
        return self.rms(gradient)
