"""Whether errors fall beyond sampling error, and at a pace that would bring them in."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from nashlearn.core.types import Booleans, Floats, Integers
from nashlearn.engine.outcomes.outcome import ARRIVED

RECENT = 5
WINDOWS = (70, 12, RECENT)  # each runs from the last round over this number to the last round
SLOWEST = -0.1  # as a power of the round; the slowest rate in the theory, that of learning from payoffs, is -1/6
PATIENCE = 1e8  # a pace gets there if it would within this many times the rounds played
RISK = 0.01  # of taking chance for a fall, or for a halt
LARGEST = 1e50  # an infinite error counts as this, so that squares stay finite
FLOOR = 1e-6  # of a player's largest error, so that an error of zero has a logarithm


@dataclass(frozen=True)
class Fit:
    """Slopes of log error against log round, one for each column."""

    slopes: Floats
    standard_errors: Floats
    freedom: int
    steady: Booleans  # whether it fell at every step

    def margin(self, risk: float) -> Floats:
        return stdtrit(self.freedom, 1 - risk) * self.standard_errors


@dataclass(frozen=True)
class Trend:
    converging: bool
    laggards: Booleans  # whether each who is off is surely too slow of late


def trend(rounds: Integers, history: Floats, errors: Floats, random: bool) -> Trend:
    """`history` (rounds, replicas, columns) follows the players and limits, whose last errors are `errors`."""
    history = np.nan_to_num(history, nan=0.0, posinf=LARGEST)
    off = errors > ARRIVED
    errors = np.minimum(errors, LARGEST)
    needed = np.minimum(np.log(ARRIVED / errors[off]) / np.log(PATIENCE), SLOWEST)
    windows = [window(rounds, ratio) for ratio in WINDOWS]
    recent = _fit(rounds[windows[-1]], history[windows[-1]][..., off])
    too_slow = recent.slopes - recent.margin(RISK / 10 / off.sum()) > needed
    # An error may rise for a while as the player makes way for others, so a rise counts only among the worst.
    laggards = too_slow & ((recent.slopes < -SLOWEST) | (errors[off] >= errors.max() / 2))
    if laggards.any():
        return Trend(False, laggards)

    # In a cycle the players take turns at being off, so those who are near at the end count too.
    last = np.sqrt((history[-1] ** 2).mean(axis=0))
    weights = np.divide(errors, last, out=np.zeros_like(last), where=last > 0)
    together = np.sqrt(((history * weights) ** 2).mean(axis=2, keepdims=True))
    fits = [_fit(rounds[part], together[part]) for part in windows]
    for place, fit in enumerate(fits):
        slope = float(fit.slopes[0])
        falls = slope + fit.margin(RISK)[0] < 0 or (fit.steady[0] and not random)
        # A fall that ended early in the window is no progress.
        goes_on = all(later.slopes[0] - later.margin(RISK)[0] <= slope for later in fits[place + 1 :])
        if falls and goes_on and slope <= needed.min():
            return Trend(True, laggards)
    return Trend(False, laggards)


def window(rounds: Integers, ratio: float) -> slice:
    """At least the last three rounds of the trail."""
    first = int(np.searchsorted(rounds, rounds[-1] / ratio))
    return slice(max(min(first, len(rounds) - 3), 0), None)


def _fit(rounds: Integers, history: Floats) -> Fit:
    """Least squares. The error is the larger of what the scatter about the line and that over replicas suggest."""
    squares = history**2
    mean = squares.mean(axis=1)
    mean = np.maximum(mean, np.maximum(FLOOR**2 * mean.max(axis=0), np.finfo(float).tiny))
    levels = np.log(mean) / 2
    times = np.log1p(rounds) - np.log1p(rounds).mean()
    weights = times / (times @ times)
    slopes = weights @ levels
    freedom = max(len(rounds) - 2, 1)
    scatter = levels - levels.mean(axis=0) - times[:, None] * slopes
    errors = np.sqrt((scatter**2).sum(axis=0) / freedom / (times @ times))
    if (replicas := history.shape[1]) > 1:
        pulls = np.tensordot(weights, squares / mean[:, None], axes=1) / 2
        errors = np.maximum(errors, pulls.std(axis=0, ddof=1) / replicas**0.5)
    return Fit(slopes, errors, freedom, (np.diff(levels, axis=0) < 0).all(axis=0))
