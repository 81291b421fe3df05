"""Whether errors fall beyond sampling error, and at a pace that would bring them in."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from nashlearn.core.types import Booleans, Floats, Integers
from nashlearn.engine.outcomes.outcome import ARRIVED

# A window runs from the last round divided by its number to the last round: 1.8, 1.1 and 0.7 decades.
RECENT = 5
WINDOWS = (70, 12, RECENT)
SHORTEST_WINDOW = 3  # points, so that there is some scatter about its line
SLOWEST = -0.1  # as a power of the round; the slowest rate in the theory, that of learning from payoffs, is -1/6
LONGEST_WAIT = 1e8  # a pace gets there if it would within this many times the rounds played
TREND_RISK = 0.01  # of taking chance for a fall, or for a halt
LAGGARD_RISK = TREND_RISK / 10  # of naming anyone as too slow by chance, which overrules the fall of all together
INFINITE_ERROR = 1e50  # an infinite error counts as this, so that squares stay finite
ZERO_ERROR = 1e-6  # of a column's largest error: an error of zero counts as this, so that it has a logarithm


@dataclass(frozen=True)
class Trend:
    converging: bool
    laggards: Booleans  # for each column that is off, whether it is surely too slow of late


@dataclass(frozen=True)
class _Fit:
    """Lines of log error against log round, one for each column."""

    slopes: Floats
    standard_errors: Floats
    degrees_of_freedom: int
    steady: Booleans  # whether the error fell from each point to the next

    def margins(self, risk: float) -> Floats:
        """Of one-sided confidence intervals for the slopes."""
        return stdtrit(self.degrees_of_freedom, 1 - risk) * self.standard_errors


def trend(rounds: Integers, history: Floats, errors: Floats, random: bool) -> Trend:
    """`history` (rounds, replicas, columns) follows the players and limits, whose last errors are `errors`."""
    history = np.nan_to_num(history, nan=0.0, posinf=INFINITE_ERROR)
    errors = np.minimum(errors, INFINITE_ERROR)
    laggards = _laggards(rounds, history, errors)
    if laggards.any():
        return Trend(False, laggards)
    together = _combined(history, errors)
    windows = [window(rounds, ratio) for ratio in WINDOWS]
    fits = [_fit(rounds[part], together[part]) for part in windows]
    needed = _needed_slopes(errors[errors > ARRIVED]).min()
    converging = any(_falls(fit, fits[place + 1 :], needed, random) for place, fit in enumerate(fits))
    return Trend(converging, laggards)


def window(rounds: Integers, ratio: float) -> slice:
    """The part of the trail from the last round divided by `ratio` on."""
    first = int(np.searchsorted(rounds, rounds[-1] / ratio))
    first = min(first, len(rounds) - SHORTEST_WINDOW)
    return slice(max(first, 0), None)


def _needed_slopes(errors: Floats) -> Floats:
    """The slowest paces that would bring these errors in."""
    return np.minimum(np.log(ARRIVED / errors) / np.log(LONGEST_WAIT), SLOWEST)


def _laggards(rounds: Integers, history: Floats, errors: Floats) -> Booleans:
    off = errors > ARRIVED
    recent = window(rounds, RECENT)
    fit = _fit(rounds[recent], history[recent][..., off])
    steepest_plausible = fit.slopes - fit.margins(LAGGARD_RISK / off.sum())
    too_slow = steepest_plausible > _needed_slopes(errors[off])
    # An error may rise for a while as the player makes way for others, so a rise counts only among the worst.
    not_rising = fit.slopes < -SLOWEST
    among_worst = errors[off] >= errors.max() / 2
    return too_slow & (not_rising | among_worst)


def _combined(history: Floats, errors: Floats) -> Floats:
    """One column for all, in which each ends at its error.

    In a cycle the players take turns at being off, so those who are near at the end count too.
    """
    last = np.sqrt((history[-1] ** 2).mean(axis=0))
    weights = np.divide(errors, last, out=np.zeros_like(last), where=last > 0)
    return np.sqrt(((history * weights) ** 2).mean(axis=2, keepdims=True))


def _falls(fit: _Fit, later_fits: Sequence[_Fit], needed: float, random: bool) -> bool:
    """Whether a line falls surely and steeply enough, and the later ones do not show that the fall has ended."""
    slope = fit.slopes[0]
    significant = slope + fit.margins(TREND_RISK)[0] < 0
    certain = fit.steady[0] and not random
    goes_on = all(later.slopes[0] - later.margins(TREND_RISK)[0] <= slope for later in later_fits)
    return bool((significant or certain) and goes_on and slope <= needed)


def _fit(rounds: Integers, history: Floats) -> _Fit:
    """Least squares. The error is the larger of what the scatter about the line and that over replicas suggest."""
    squares = history**2
    mean_squares = squares.mean(axis=1)
    floor = np.maximum(ZERO_ERROR**2 * mean_squares.max(axis=0), np.finfo(float).tiny)
    mean_squares = np.maximum(mean_squares, floor)
    levels = np.log(mean_squares) / 2

    times = np.log1p(rounds)
    times -= times.mean()
    weights = times / (times @ times)
    slopes = weights @ levels

    degrees_of_freedom = max(len(rounds) - 2, 1)
    scatter = levels - levels.mean(axis=0) - times[:, None] * slopes
    standard_errors = np.sqrt((scatter**2).sum(axis=0) / degrees_of_freedom / (times @ times))
    replicas = history.shape[1]
    if replicas > 1:
        influences = np.tensordot(weights, squares / mean_squares[:, None], axes=1) / 2
        standard_errors = np.maximum(standard_errors, influences.std(axis=0, ddof=1) / replicas**0.5)
    steady = (levels[1:] < levels[:-1]).all(axis=0)
    return _Fit(slopes, standard_errors, degrees_of_freedom, steady)
