"""Intervals with outward rounding."""

from dataclasses import dataclass

import numpy as np

from nashlearn.core.types import Booleans, Floats

ROUNDING = 2.0**-49  # of the terms' size: 16 roundings, which is more than any one rule makes
LIBRARY_ERROR = 2.0**-40
"""Of a function's value: 4,096 units in the last place. NumPy and SciPy lose fewer than 10, and a power loses up to 400
more because its exponent is rounded."""
UNDERFLOW = 1e-300  # more than all that is lost below the smallest normal number


@dataclass(frozen=True, slots=True)
class Interval:
    """Limits on real numbers. An infinite end means no limit. NaN at both ends means that they may not be defined."""

    low: Floats
    high: Floats

    @classmethod
    def outward(cls, low: Floats, high: Floats, error: float = ROUNDING) -> "Interval":
        """From ends that were computed with this relative error."""
        return cls.checked(low - (error * abs(low) + UNDERFLOW), high + (error * abs(high) + UNDERFLOW))

    @classmethod
    def checked(cls, low: Floats, high: Floats) -> "Interval":
        """Unknown at both ends if it is at either."""
        return cls(low, high).only(low <= high)

    @property
    def known(self) -> Booleans:
        return self.low <= self.high

    @property
    def magnitude(self) -> Floats:
        return np.maximum(-self.low, self.high)

    def only(self, defined: Booleans) -> "Interval":
        """Unknown elsewhere."""
        if defined.all():
            return self
        return Interval(np.where(defined, self.low, np.nan), np.where(defined, self.high, np.nan))

    def not_negative(self, where: Booleans | bool = True) -> "Interval":
        """Take back what rounding outward put below zero, so that a root of it is still defined."""
        return Interval(np.where(where & (self.low < 0), 0.0, self.low), self.high)

    def __neg__(self) -> "Interval":
        return Interval(-self.high, -self.low)

    def __mul__(self, other: "Interval") -> "Interval":
        """Zero times an infinite end is left out: the numbers themselves are finite, and the other corners cover it."""
        corners = np.array([self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high])
        product = Interval.outward(np.fmin.reduce(corners), np.fmax.reduce(corners))
        return product.not_negative((self.low >= 0) & (other.low >= 0))

    def affine(self, weight: float, offset: float = 0.0) -> "Interval":
        return weighted_sum(np.array([weight]), [self], offset)


def weighted_sum(weights: Floats, terms: list[Interval], offset: float) -> Interval:
    """The weights, which are not zero, and the offset may each have been rounded once."""
    signed = [term if weight > 0 else -term for weight, term in zip(weights, terms, strict=True)]
    lows = abs(weights)[:, None] * np.array([term.low for term in signed])
    highs = abs(weights)[:, None] * np.array([term.high for term in signed])
    error = ROUNDING * len(terms)
    low = lows.sum(axis=0) + offset - (error * (abs(lows).sum(axis=0) + abs(offset)) + UNDERFLOW)
    high = highs.sum(axis=0) + offset + (error * (abs(highs).sum(axis=0) + abs(offset)) + UNDERFLOW)
    total = Interval.checked(low, high)
    if offset < 0:
        return total
    return total.not_negative(np.all([term.low >= 0 for term in signed], axis=0))
