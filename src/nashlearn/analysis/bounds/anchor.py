"""The bound on the moving anchor. It is not peer reviewed; docs/theory.md has the proof."""

import math

import numpy as np

from nashlearn.analysis.bounds.blocks import decay, over
from nashlearn.analysis.bounds.horizon import ROUNDING, Horizon
from nashlearn.core.errors import InputError


def anchor(at: Horizon) -> float:
    """Theorem 9. With y the zero of the anchored field, it tracks E|x - y|^2 and the sizes of v(y) and y - x*."""
    pull = over(at.case.learner.pull, np.append(at.steps.edges, at.rounds + 1))
    if not (pull.rising and pull.low[0] > 0):
        raise InputError("The anchor's pull must be positive and never fall.")
    for block in np.flatnonzero(at.high * (1 + 2 * at.constant * pull.high[:-1]) > 2 * at.constant * ROUNDING):
        raise InputError(
            f"The steps are too large: step <= 2 constant (1 - step * pull) fails near round "
            f"{at.steps.edges[block]:,}. Make the steps or the pull smaller."
        )
    rate, rises = at.low * pull.low[:-1], np.diff(pull.low)
    kept, spread = decay(rate * (2 - rate), at.count)
    shares = rises / np.where(at.count == 1, pull.low[1:], pull.low[:-1])
    variance, drift = at.case.variance, at.case.distance
    error, residual = drift * drift, float(pull.low[0]) * drift
    rows = zip(*(each.tolist() for each in (at.count, kept, spread * at.high**2, rises, shares)), strict=True)
    for count, keep, weight, rise, share in rows:
        if count == 1:
            error = keep * error + weight * variance.at(drift + math.sqrt(error))
            gap = math.sqrt(error)
        else:  # gap is the most that sqrt(error) reaches within the block
            around = variance._replace(offset=variance.offset + drift)
            gap = max(math.sqrt(error), around.reach(keep * error, weight, 1 + share))
            error = keep * error + weight * around.at((1 + share) * gap)
        residual, drift = residual + rise * gap, drift + share * gap
    return float(np.square(residual + math.sqrt(error) / at.constant))
