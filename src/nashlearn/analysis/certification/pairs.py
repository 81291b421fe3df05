"""The inequality between two actions, judged from their own gradients."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.vectors import length

CONSTANT_SLACK = 1e-6  # constants that differ by a smaller share count as equal
FUNCTION_ERROR = 1e-9  # of a value: what a user's function may lose to cancellation
TERM_ROUNDING = 1e-15  # of the largest terms in a sum: a few of a double's last digits

WITNESS_SHARES = 0.25 ** np.arange(14)
"""The shares of a chord at which a witness is sought. Over the last, rounding begins to hide the gradient's change."""


def falls_short(constant: float, other: float) -> bool:
    """Whether one constant is clearly less than another."""
    return constant < other * (1 - CONSTANT_SLACK)


@dataclass(frozen=True)
class Pair:
    """Two actions and their gradients."""

    x: Floats
    y: Floats
    vx: Floats
    vy: Floats

    @classmethod
    def between(cls, gradient: Callable[[Floats], Floats], x: Floats, y: Floats) -> "Pair":
        return cls(x, y, gradient(x), gradient(y))

    @cached_property
    def constant(self) -> float:
        """The largest constant that these two allow. Infinite if their gradients hardly differ."""
        change = self.vx - self.vy
        sizes = abs(self.vx) + abs(self.vy)
        if not (abs(change) > FUNCTION_ERROR * sizes + TERM_ROUNDING * length(sizes)).any():
            return math.inf
        distance = length(change)
        return float(-change @ (self.x - self.y) / distance / distance)

    @property
    def push(self) -> int:
        """The sign of <v(x) - v(y), x - y>, or 0 if rounding explains it. No coordinate's units matter."""
        change = self.vx - self.vy
        move = self.x - self.y
        inner = change @ move
        terms = (abs(self.vx) + abs(self.vy)) @ abs(move) + abs(change) @ (abs(self.x) + abs(self.y))
        if abs(inner) > FUNCTION_ERROR * abs(change) @ abs(move) + TERM_ROUNDING * terms:
            return int(np.sign(inner))
        return 0

    def breaks(self, constant: float = 0.0) -> bool:
        """Whether they refute this constant or, for 0, every constant."""
        if constant:
            return falls_short(self.constant, constant)
        return math.isfinite(self.constant) and self.push >= 0
