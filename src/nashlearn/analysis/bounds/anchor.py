"""The bound on the moving anchor. It is not peer reviewed; the theory page has the proof."""

import math

import numpy as np

from nashlearn.analysis.bounds.blocks import ScheduleRange, decay, schedule_range
from nashlearn.analysis.bounds.sequences import STEP_ROUNDING, Sequences
from nashlearn.core.errors import InputError
from nashlearn.learners.moving_anchor import MovingAnchor


def moving_anchor(run: Sequences) -> float:
    """Theorem 9: (r + sqrt(e) / lambda)^2.

    With y the zero of the anchored field, sqrt(e), r and d bound the root mean squares of x - y, v(y) and y - x*.
    In each round, with the pull epsilon:

        e <- (1 - beta_k epsilon_k)^2 e + beta_k^2 S(d + sqrt(e))
        r <- r + (epsilon_{k+1} - epsilon_k) sqrt(e)
        d <- d + (1 - epsilon_k / epsilon_{k+1}) sqrt(e)
    """
    pulls = _checked_pull(run).low  # it rises, so this is the pull at each edge
    contraction = run.low * pulls[:-1]
    kept_shares, geometric_sums = decay(contraction * (2 - contraction), run.lengths)
    noise_weights = geometric_sums * run.high**2
    rises = np.diff(pulls)
    relative_rises = rises / np.where(run.lengths == 1, pulls[1:], pulls[:-1])
    columns = (run.lengths, kept_shares, noise_weights, rises, relative_rises)

    variance = run.assumptions.variance
    d = run.assumptions.distance
    e = d * d
    r = float(pulls[0]) * d
    for length, kept, weight, rise, relative_rise in zip(*(column.tolist() for column in columns), strict=True):
        if length == 1:
            e = kept * e + weight * variance.at(d + math.sqrt(e))
            gap = math.sqrt(e)
        else:  # gap is the most that sqrt(e) reaches within the block, over which d grows too
            around_zero = variance._replace(offset=variance.offset + d)
            gap = max(math.sqrt(e), around_zero.farthest(kept * e, weight, 1 + relative_rise))
            e = kept * e + weight * around_zero.at((1 + relative_rise) * gap)
        r += rise * gap
        d += relative_rise * gap
    return float(np.square(r + math.sqrt(e) / run.constant))


def _checked_pull(run: Sequences) -> ScheduleRange:
    """In each block, and at the horizon. The theorem needs it to rise, and beta <= 2 lambda (1 - beta epsilon)."""
    learner = run.assumptions.learner
    assert isinstance(learner, MovingAnchor)
    pull = schedule_range(learner.pull, np.append(run.edges, run.rounds + 1))
    if not (pull.rising and pull.low[0] > 0):
        raise InputError("The anchor's pull must be positive and never fall.")
    too_large = run.high * (1 + 2 * run.constant * pull.high[:-1]) > 2 * run.constant * STEP_ROUNDING
    if too_large.any():
        raise InputError(
            "The steps are too large: step <= 2 constant (1 - step * pull) fails near round "
            f"{run.edges[too_large.argmax()]:,}. Make the steps or the pull smaller."
        )
    return pull
