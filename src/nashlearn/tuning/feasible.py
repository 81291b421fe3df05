"""The action sets in NumPy. Pilots project thousands of times, and a box needs no compiled call for that."""

import jax
import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.space import ActionSpace

ON_BOUND = 1e-10  # of a coordinate, or of its travel: a smaller distance from a bound is what rounding leaves


class FeasibleSet:
    """All players' action sets, and the box around them."""

    def __init__(self, space: ActionSpace) -> None:
        self.lower, self.upper = space.bounds()
        self.movable = self.upper > self.lower
        self.constrained = space.constrained
        self.is_box = space.is_box
        self._space = space if self.is_box else jax.device_put(space)

    def project(self, x: Floats) -> Floats:
        """The nearest feasible joint action."""
        if self.is_box:
            return self.clip(x)
        return self._space.nearest(x)

    def clip(self, x: Floats) -> Floats:
        """The nearest point of the box around the sets."""
        return np.minimum(np.maximum(x, self.lower), self.upper)

    def room(self, x: Floats) -> Floats:
        """Each coordinate's distance from its nearer bound."""
        room = np.minimum(x - self.lower, self.upper - x)
        return np.where(room > ON_BOUND * abs(x), room, 0.0)

    def nearer_bound(self, x: Floats) -> Floats:
        """For each coordinate."""
        return np.where(x - self.lower < self.upper - x, self.lower, self.upper)
