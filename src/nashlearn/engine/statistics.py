"""Means, bands and fitted rates over replicas."""

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nashlearn.core.checks import floats, number
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats, Integers

FEW = 16  # below this many replicas the least value says little about where the values begin
# The squares of one Gaussian coordinate have the heaviest tail that ordinary noise gives. From 64 replicas up, their
# tail index on k values passes TAIL_FLOOR + TAIL_SLACK / k about once in 5,000 samples.
TAIL_FLOOR = 0.4
TAIL_SLACK = 15
TAIL_CEILING = 2.5  # with a handful of replicas: beyond it the band would span tens of decades
ROUNDING = 1e-24  # of the first squared residual: what lies below this is rounding error
DOUBTFUL_SHARE = 0.25  # of a window's rounds may lack a band before its slope lacks an interval
WITHHELD = (
    "Rare paths carry the mean, so the true mean may be far larger and no 95% band is given. With few replicas, use "
    "more. Under relative or heavy-tailed noise, use quantiles, or predict for a quadratic game."
)


class Estimate(NamedTuple):
    """A mean over replicas with its confidence band, which is NaN for a single replica and where it is withheld."""

    mean: Floats
    low: Floats
    high: Floats
    standard_error: Floats

    @property
    def withheld(self) -> NDArray[np.bool_]:
        """Where so few replicas carry the mean that no band would cover it as often as it claims."""
        return np.isnan(self.high) & np.isfinite(self.standard_error)

    def without_band(self, where: NDArray[np.bool_]) -> "Estimate":
        return self._replace(low=np.where(where, np.nan, self.low), high=np.where(where, np.nan, self.high))


@dataclass(frozen=True)
class Rate:
    """The slope of log mean against log round. It describes `window` alone: other windows give other slopes."""

    slope: float
    low: float
    high: float
    window: tuple[int, int]

    def without_interval(self) -> "Rate":
        return Rate(self.slope, np.nan, np.nan, self.window)

    def __str__(self) -> str:
        interval = f" ({self.low:.2f} to {self.high:.2f})" if self.high - self.low > 0 else ""
        return f"{self.slope:.2f}{interval} over rounds {self.window[0]:,} to {self.window[1]:,}"


def standard_error(values: Floats) -> Floats:
    """Of the mean along the first axis."""
    count = len(values)
    with np.errstate(all="ignore"):
        deviations = values - values.sum(axis=0) / count
        largest = abs(deviations).max(axis=0, initial=0.0)
        unit = np.where(largest > 0, largest, 1.0)  # squares of diverging values would overflow
        return unit * np.sqrt(((deviations / unit) ** 2).sum(axis=0) / (count * (count - 1)))


def student_margin(values: Floats, level: float) -> Floats:
    """Half the width of Student's interval for the mean along the first axis."""
    from scipy.special import stdtrit

    if not 0 < number(level, "level") < 1:
        raise InputError(f"level must lie between 0 and 1, such as 0.95, not {level}.")
    return stdtrit(len(values) - 1, (1 + level) / 2) * standard_error(values)


def tail_allowance(values: Floats) -> Floats:
    """The factor by which a margin must grow for the large values that a sample missed. NaN if none would do.

    It is 1 + h^2 for Hill's tail index h, the mean logarithm of the largest values over the next one.
    That form is empirical: `python -m benchmarks bands` measures how often the bands then cover.
    """
    if len(values) < 2:
        return np.full(values.shape[1:], np.nan)
    falling = np.sort(values, axis=0)[::-1]
    with np.errstate(all="ignore"):
        origin = falling[-1]
        if len(values) < FEW:
            origin = np.where(origin >= 0, 0.0, origin - (falling[0] - origin))
        count = (falling > origin).sum(axis=0)  # replicas that rest on a limit are no part of the tail
        size = np.minimum(count // 2, 2 * np.sqrt(count)).astype(int)
        logs = np.log(falling[: size.max(initial=0) + 1] - origin)
        excess = np.maximum(logs - np.take_along_axis(logs, size[None], axis=0), 0.0)
        index = np.where(size > 0, excess.sum(axis=0) / size, 0.0)
        limit = np.minimum(TAIL_FLOOR + TAIL_SLACK / size, TAIL_CEILING)
    return np.where(index <= limit, 1 + index**2, np.nan)


def contrast_allowance(raising: Floats | float, lowering: Floats | float) -> Floats:
    """`tail_allowance` for the upper end of a difference of two means, from theirs. Shared paths partly cancel."""
    return np.asarray(1 + np.maximum((raising - 1) - (lowering - 1) / 2, 0.0))


def estimate(values: Floats, level: float = 0.95) -> Estimate:
    """Student's band along the first axis, widened towards a long tail and withheld for a heavy one.

    For values that are never negative it is taken on a log scale.
    """
    margin = student_margin(values, level)
    above = margin * tail_allowance(values)
    below = margin * tail_allowance(-values)
    with np.errstate(all="ignore"):
        mean = values.sum(axis=0) / len(values)
        if (values < 0).any():
            low = mean - below
            high = mean + above
        else:
            unit = np.where(mean == 0, 1.0, mean)
            low = mean * np.exp(-below / unit)
            high = mean * np.exp(above / unit)
    return Estimate(mean, low, high, standard_error(values)).without_band(np.isnan(above + below))


def estimate_curve(values: Floats, level: float = 0.95) -> Estimate:
    """`estimate` for values of shape (replicas, rounds).

    Replicas that have all fallen to rounding error agree, but still miss the rare paths that were seen before.
    """
    found = estimate(values, level)
    rounded = abs(found.mean) <= ROUNDING * abs(found.mean[0])
    return found.without_band(rounded & np.logical_or.accumulate(found.withheld) & (found.mean[0] != 0))


def fit_rate(rounds: Integers, values: Floats, window: Any = None, level: float = 0.95) -> Rate:
    """Least squares over `window`, by default the last decade. The slope is NaN if a mean there is not positive."""
    ends = np.array([rounds[-1] / 10, rounds[-1]]) if window is None else floats(window, "window")
    if ends.shape != (2,):
        raise InputError("window must be (first round, last round).")
    inside = (rounds >= max(ends[0], 1)) & (rounds <= ends[1])
    if inside.sum() < 2:
        raise InputError(f"Fewer than two recorded rounds lie between {ends[0]:g} and {ends[1]:g}. Widen the window.")
    centred = np.log(rounds[inside]) - np.log(rounds[inside]).mean()
    weights = centred / (centred**2).sum()
    values = values[:, inside]
    with np.errstate(all="ignore"):
        mean = values.sum(axis=0) / len(values)
        slope = float(weights @ np.log(np.where(mean > 0, mean, np.nan)))
        # A path's errors are correlated over rounds, so the interval comes from each replica's pull on the slope.
        margin = float(student_margin((values / mean - 1) @ weights, level))
    rate = Rate(slope, np.nan, np.nan, (int(rounds[inside][0]), int(rounds[inside][-1])))
    allowances = tail_allowance(values)
    if np.isnan(allowances[-1]) or np.isnan(allowances).mean() > DOUBTFUL_SHARE:
        return rate
    # Large values that were missed late in the window raise the true slope, and early ones lower it.
    allowances = np.nan_to_num(allowances, nan=np.nanmax(allowances))
    early = np.average(allowances, weights=np.maximum(-weights, 0))
    late = np.average(allowances, weights=np.maximum(weights, 0))
    low = slope - margin * float(contrast_allowance(early, late))
    high = slope + margin * float(contrast_allowance(late, early))
    return Rate(slope, low, high, rate.window)


def local_rates(rounds: Integers, values: Floats, level: float = 0.95) -> list[Rate]:
    """Slopes over successive half decades, ending at the last round."""
    edges = np.rint(rounds[-1] / 10 ** (np.arange(2 * np.log10(max(rounds[-1], 1)) + 1e-9)[::-1] / 2))
    windows = [(a, b) for a, b in itertools.pairwise(edges) if ((rounds >= a) & (rounds <= b)).sum() >= 2]
    return [fit_rate(rounds, values, window, level) for window in windows]
