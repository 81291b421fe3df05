"""Running statistics of random vectors, for samples too large to keep."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from nashlearn.core.types import Floats


@dataclass(frozen=True)
class Sample:
    """A summary of `size` draws, for each coordinate."""

    size: int
    mean: Floats
    squares: Floats  # the sum of the squared deviations
    deviations: Floats  # the sum of their sizes
    low: Floats
    high: Floats

    @classmethod
    def of(cls, draws: Floats) -> Self:
        """From one row for each draw."""
        values = np.ascontiguousarray(draws.T)  # NumPy is slow along a short row
        mean = values.mean(axis=1)
        deviations = abs(values - mean[:, None])
        return cls(
            size=len(draws),
            mean=mean,
            squares=(deviations**2).sum(axis=1),
            deviations=deviations.sum(axis=1),
            low=values.min(axis=1),
            high=values.max(axis=1),
        )

    def joined(self, other: Self) -> "Sample":
        """The summary of both samples together."""
        size = self.size + other.size
        shift = other.mean - self.mean
        return Sample(
            size=size,
            mean=self.mean + shift * other.size / size,
            squares=self.squares + other.squares + shift**2 * self.size * other.size / size,
            deviations=self.deviations + other.deviations,
            low=np.minimum(self.low, other.low),
            high=np.maximum(self.high, other.high),
        )

    @property
    def range(self) -> Floats:
        return self.high - self.low

    @property
    def standard_deviation(self) -> Floats:
        return np.sqrt(self.squares / (self.size - 1))

    @property
    def standard_error(self) -> Floats:
        return self.standard_deviation / math.sqrt(self.size)

    @property
    def largest_outlier(self) -> float:
        """Of all coordinates, in standard deviations of that coordinate's other draws."""
        outlier = np.maximum(self.high - self.mean, self.mean - self.low)
        others = np.maximum(self.squares - outlier**2 * self.size / (self.size - 1), 0)
        return float(np.nan_to_num(outlier / np.sqrt(others / self.size)).max())
