"""Means, bands and fitted rates over replicas."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nashlearn.core.checks import Floats, Integers, floats, number
from nashlearn.core.errors import InputError


class Estimate(NamedTuple):
    """A mean over replicas with its confidence band, which is NaN for a single replica."""

    mean: Floats
    low: Floats
    high: Floats
    standard_error: Floats


@dataclass(frozen=True)
class Rate:
    """The slope of log mean against log round. It describes `window` alone: other windows give other slopes."""

    slope: float
    low: float
    high: float
    window: tuple[int, int]

    def __str__(self) -> str:
        interval = f" ({self.low:.2f} to {self.high:.2f})" if self.high - self.low > 0 else ""
        return f"{self.slope:.2f}{interval} over rounds {self.window[0]:,} to {self.window[1]:,}"


def estimate(values: Floats, level: float = 0.95) -> Estimate:
    """Student's band along the first axis. For values that are never negative it is taken on a log scale."""
    from scipy.special import stdtrit

    if not 0 < number(level, "level") < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level}.")
    count = len(values)
    with np.errstate(all="ignore"):
        mean = values.sum(axis=0) / count
        unit = np.where(mean == 0, 1.0, abs(mean))  # squares of diverging values would overflow
        error = unit * np.sqrt((((values - mean) / unit) ** 2).sum(axis=0) / (count * (count - 1)))
        margin = stdtrit(count - 1, (1 + level) / 2) * error
        if (values < 0).any():
            return Estimate(mean, mean - margin, mean + margin, error)
        return Estimate(mean, mean * np.exp(-margin / unit), mean * np.exp(margin / unit), error)


def fit_rate(rounds: Integers, values: Floats, window: Any = None, level: float = 0.95) -> Rate:
    """Least squares over `window`, by default the last decade. The slope is NaN if a mean there is not positive."""
    ends = np.array([rounds[-1] / 10, rounds[-1]]) if window is None else floats(window, "window")
    if ends.shape != (2,):
        raise InputError("window must be (first round, last round).")
    inside = (rounds >= max(ends[0], 1)) & (rounds <= ends[1])
    if inside.sum() < 2:
        raise InputError(f"Fewer than two recorded rounds lie between {ends[0]:g} and {ends[1]:g}. Widen the window.")
    centred = np.log(rounds[inside]) - np.log(rounds[inside]).mean()
    weights, values = centred / (centred**2).sum(), values[:, inside]
    with np.errstate(all="ignore"):
        mean = values.sum(axis=0) / len(values)
        slope = float(weights @ np.log(np.where(mean > 0, mean, np.nan)))
        # A path's errors are correlated over rounds, so the interval comes from each replica's pull on the slope.
        pull = estimate((values / mean - 1) @ weights, level)
    margin = float(pull.high - pull.mean)
    return Rate(slope, slope - margin, slope + margin, (int(rounds[inside][0]), int(rounds[inside][-1])))


def local_rates(rounds: Integers, values: Floats, level: float = 0.95) -> list[Rate]:
    """Slopes over successive half decades, ending at the last round."""
    edges = np.rint(rounds[-1] / 10 ** (np.arange(2 * np.log10(max(rounds[-1], 1)) + 1e-9)[::-1] / 2))
    windows = [(a, b) for a, b in itertools.pairwise(edges) if ((rounds >= a) & (rounds <= b)).sum() >= 2]
    return [fit_rate(rounds, values, window, level) for window in windows]
