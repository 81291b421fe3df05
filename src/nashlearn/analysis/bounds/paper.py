"""The chain of Chandak, Tamizholi and Bambos, with explicit constants. docs/theory.md has the proofs."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.analysis.bounds.blocks import decay, suffix_sums
from nashlearn.analysis.bounds.horizon import Horizon
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.learners.steps import PowerSteps


def time_average(at: Horizon) -> float:
    """Theorem 2, or under relative noise its sharper form in Theorem 10."""
    tau = at.case.relative if at.absorbs_noise else None
    budget = at.moments[-1] if tau is None else at.moments[0]
    least = at.least(2 * at.constant, 1 + (tau or 0.0)).min()
    if least <= 0:
        raise InputError("The time average has no bound once a step is zero. Stop before the steps do.")
    return float(budget / (at.rounds * least))


class Filter(NamedTuple):
    """Bounds on the averaged noise U and the shifted iterate z = x - U."""

    noise: Floats  # u_k >= E|U_k|^2 at each edge (Lemma 4)
    peak: Floats  # the largest u_k of each block
    rises: Floats  # the sum of h_k over each block: the most that E|v(z)|^2 can rise (Lemma 5)


def filtered(at: Horizon) -> Filter:
    kappa = at.facts.get("kappa", 1 / at.constant)
    kept, spread = decay(at.least(2 * kappa, kappa**2), at.count)
    levels = [level := 0.0]
    for keep, added in zip(kept.tolist(), (spread * at.kicks / at.count).tolist(), strict=True):
        levels.append(level := keep * level + added)
    noise = np.array(levels)
    peak = np.where(at.count == 1, noise[:-1], np.maximum(noise[:-1], noise[1:]))
    rate = max(kappa, 1 / at.constant - kappa) ** 2 * at.high / (2 * at.constant - at.high)
    return Filter(noise, peak, at.count * rate * peak)


def last_iterate(at: Horizon) -> float:
    """Theorem 3. The window that starts at round 0 is the paper's own."""
    noise, peak, rises = filtered(at)
    residuals = (np.sqrt(at.moments[-1]) + np.sqrt(suffix_sums(at.gains * peak)) / at.constant) ** 2
    shifted = (residuals + suffix_sums(at.gains * suffix_sums(rises)[:-1]))[:-1] / at.gains_left[:-1]
    return at.in_window((np.sqrt(shifted) + np.sqrt(noise[-1]) / at.constant) ** 2, default=0)


class Limits(NamedTuple):
    """What holds at every horizon under the paper's steps."""

    squares: float  # at least the sum of all squared steps
    moment: float  # D_infinity (Lemmas 2 and 3)
    variance: float  # S_infinity


def limits(at: Horizon) -> Limits:
    steps, (floor, growth, offset) = at.case.learner.steps, at.variance
    if type(steps) is not PowerSteps or not 0.5 < steps.exponent < 1:
        raise InputError("This needs the paper's steps: PowerSteps with an exponent strictly between 1/2 and 1.")
    squares = float(steps(0)) ** 2 * (1 + steps.offset / (2 * steps.exponent - 1))
    moment = float((at.moments[0] + (floor + 2 * growth * offset**2) * squares) * np.exp(2 * growth * squares))
    return Limits(squares, moment, floor + 2 * growth * (offset**2 + moment) if moment < math.inf else math.inf)
