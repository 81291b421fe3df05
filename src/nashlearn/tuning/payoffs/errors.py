"""The errors in each player's payoff: noise, and roughness that is not random, such as rounding."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.tuning.payoffs.queries import FEWEST_ESTIMATES, CountedPlays
from nashlearn.tuning.units import EVALUATION_ERROR

# Noise; by trial.
MOST_REPEATED_PAIRS = 16  # of plays of one action; the noise is then known to about 18%
FEWEST_REPEATED_PAIRS = 2
PLAYS_PER_REPEATED_PAIR = 50  # of the budget

# Roughness; by trial.
LINE_POINTS = 21
LINE_REACH = 0.1  # of each coordinate's size
NARROWING = 100  # of the second line against the first
ORDER = 6  # of the differences, which leave almost nothing of a smooth payoff
SPOILT_BY_KINK = ORDER - 1  # one kink spoils so many differences, and is no roughness
LEAST_ROUGHNESS = 1e-8  # of the payoff's range along the line


class PayoffErrors(NamedTuple):
    """Standard deviations, one for each player."""

    noise: Floats
    roughness: Floats  # not measured, and 0, if every player has noise

    @property
    def total(self) -> Floats:
        return np.hypot(self.noise, self.roughness)


def measure_errors(plays: CountedPlays, x: Floats, sizes: Floats) -> PayoffErrors:
    """At the start x, where the coordinates seem to have these sizes."""
    pairs = min(max(plays.budget // PLAYS_PER_REPEATED_PAIR, FEWEST_REPEATED_PAIRS), MOST_REPEATED_PAIRS)
    repeated = plays.repeat(x, 2 * pairs)
    plays.require_finite(repeated, "at the start")
    noise = math.sqrt(2) * repeated.change
    if noise.all():
        return PayoffErrors(noise, np.zeros_like(noise))
    return PayoffErrors(noise, _roughness(plays, x, sizes))


def _roughness(plays: CountedPlays, x: Floats, sizes: Floats) -> Floats:
    """From a line through x and, if that shows any, from a far shorter one."""
    reach = LINE_REACH * sizes * plays.random.normal(size=len(x))
    long_line = _payoffs_along(plays, x, reach)
    if long_line is None:
        return np.zeros(len(plays.game.players))
    roughness = _roughness_of(long_line)
    short_line = _payoffs_along(plays, x, reach / NARROWING) if roughness.any() else None
    if short_line is None:
        return roughness
    # Bends fade on a shorter line. Rounding does not, or else it shows as equal payoffs.
    has_equal_payoffs = (np.diff(short_line, axis=0) == 0).any(axis=0)
    return np.where(has_equal_payoffs, roughness, _roughness_of(short_line))


def _payoffs_along(plays: CountedPlays, x: Floats, reach: Floats) -> Floats | None:
    """A row for each point from x + reach to x - reach, or None if that would leave too few plays."""
    if plays.left < 2 * LINE_POINTS + FEWEST_ESTIMATES * plays.least_batch:
        return None
    points = np.linspace(plays.feasible.project(x + reach), plays.feasible.project(x - reach), LINE_POINTS)
    return np.array([plays.repeat(point).level for point in points])


def _roughness_of(line: Floats) -> Floats:
    """Moré and Wild's ECnoise: differences of order k multiply the variance of independent errors by C(2k, k).

    The largest differences are left out, and the estimate is doubled (by trial).
    """
    differences = np.sort(abs(np.diff(line, ORDER, axis=0)), axis=0)[:-SPOILT_BY_KINK]
    roughness = 2 * np.sqrt((differences**2).mean(axis=0) / math.comb(2 * ORDER, ORDER))
    least = LEAST_ROUGHNESS * np.ptp(line, axis=0) + EVALUATION_ERROR * abs(line[0])
    return np.where(roughness > least, roughness, 0.0)
