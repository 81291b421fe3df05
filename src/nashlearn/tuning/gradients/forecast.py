"""Forecast a run's last residual from the game's modes. Nothing is simulated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats, Integers
from nashlearn.learners.learner import Learner
from nashlearn.numerics.krylov import Rates
from nashlearn.numerics.rounding import TINY
from nashlearn.tuning.gradients.estimates import Estimates
from nashlearn.tuning.gradients.modes import Modes
from nashlearn.tuning.gradients.recursions import Recursion, RecursionOf, Stretches

# What the modes leave out; by trial.
LATE = 0.99  # of the run: where the step is read that sets how far play crosses a jump
RUNAWAY_FEEDBACK = 0.5  # noise that feeds on its own effect runs away at 1, and from here on counts as a risk
NEGLIGIBLE_RESIDUAL = 1e-3  # of variance / rounds: in a nonlinear game a smaller forecast is not worth any risk
STEP_PENALTY = 0.1  # for the longest safe step, so that the shorter steps win among equals

# Guards against rounding.
ROUNDED_RESIDUAL = 1e-30  # of the first squared residual: float64 gets no lower
LEAST_LOSS = 1e-14  # of a mode in one round; the geometric series divide by it
LEAST_FACTOR = 1e-12  # on a mode in one round, so that it has a logarithm
LEAST_DECAY = 1e-18  # of a mode's square in one round, for a mode that only turns


class Sensitivities(NamedTuple):
    """Squared effects on each mode's last value, by learner and mode."""

    to_start: Floats
    to_noise: Floats  # of unit variance in every round


def forecast(learners: Sequence[Learner], recursion_of: RecursionOf, estimates: Estimates) -> Floats:
    """About the last mean squared residual of learners of one kind, raised where noise carries play far afield."""
    modes = estimates.modes.merged()
    if not modes.rotate:
        modes = modes._replace(rates=modes.rates.real)
    stretches = Stretches.of(estimates.scales.rounds)
    recursion = recursion_of(learners, stretches, modes.rates)
    residual = _last_residual(recursion, stretches, modes, estimates)
    risk = _risk(recursion, stretches.lengths, modes, estimates)
    return np.nan_to_num(residual * risk, nan=np.inf)


def _last_residual(recursion: Recursion, stretches: Stretches, modes: Modes, estimates: Estimates) -> Floats:
    """What is left of the start, and what noise, jumps and a biased look ahead add."""
    scales = estimates.scales
    to_start, to_noise = _sensitivities(recursion, stretches.lengths)
    noise_by_mode = modes.noise_shares * abs(modes.rates) ** 2
    residual = to_start @ modes.residuals + estimates.variance * (to_noise * recursion.noise_gain) @ noise_by_mode

    late = np.searchsorted(stretches.middles, LATE * scales.rounds).clip(max=len(stretches.middles) - 1)
    late_step = recursion.step[late, :, 0] / scales.lipschitz_step
    residual += estimates.squared_jump * late_step**2  # play crosses a jump by about one step
    if recursion.exploration is not None:
        residual += (estimates.exploration_bias * recursion.exploration / scales.lipschitz_step) ** 2
    if not estimates.linear:
        residual += NEGLIGIBLE_RESIDUAL * estimates.variance / scales.rounds
    return residual + ROUNDED_RESIDUAL * modes.residuals.sum()


def _risk(recursion: Recursion, lengths: Integers, modes: Modes, estimates: Estimates) -> Floats:
    """A factor of at least 1, for leaving the region where the modes describe the game."""
    scales = estimates.scales
    step = recursion.step

    # The most squared distance that unit noise builds up: that of a random walk, or what damping holds it to.
    random_walk = np.tensordot(lengths, step**2, 1)
    held = (step / (2 * (recursion.pull - modes.rates.real))).max(axis=0)
    excursion = np.nan_to_num(np.minimum(random_walk, held)) @ modes.noise_shares

    factors = abs(1 + recursion.move - step * recursion.pull)
    log_growth = np.tensordot(lengths, np.log(np.maximum(factors, 1)), 1).max(axis=1)  # while steps are unstable
    feedback = scales.growth * excursion  # noise that grows with x feeds on its own effect
    runaway = np.maximum(feedback - RUNAWAY_FEEDBACK, 0) * scales.growth * random_walk[:, 0]
    risk = np.exp(log_growth + feedback + runaway)
    if not estimates.linear:
        risk *= 1 + estimates.variance * excursion / scales.distance**2
    return risk * (1 + STEP_PENALTY * step.max(axis=(0, 2)) / scales.lipschitz_step)


def _sensitivities(recursion: Recursion, lengths: Integers) -> Sensitivities:
    """From stepping backwards through the recursion, with the derivatives of the last x in x and in the anchor.

    The anchor is slow, so it is held still within a stretch. The derivative in x is then a `steady` part, and a
    `transient` one that sums as a geometric series.
    """
    counts = lengths[:, None, None]
    pull = recursion.step * recursion.pull
    loss = pull - recursion.move
    loss = np.where(abs(loss) > LEAST_LOSS, loss, LEAST_LOSS)
    powers, sums, sums_of_squares = _geometric_series(loss, counts)
    follow = -np.expm1(-recursion.follow * counts) / counts  # on average over a stretch

    by_x = np.ones_like(powers[0])
    by_anchor = np.zeros_like(powers[0])
    to_noise = np.zeros(powers[0].shape)
    for i in reversed(range(len(lengths))):
        steady = follow[i] * by_anchor / loss[i]
        transient = by_x - steady
        squares = counts[i] * abs(steady) ** 2 + sums_of_squares[i] * abs(transient) ** 2
        cross_term = 2 * (steady.conj() * transient * sums[i]).real
        to_noise += recursion.step[i] ** 2 * (squares + cross_term)
        total = counts[i] * steady + sums[i] * transient
        by_x = steady + powers[i] * transient
        by_anchor = by_anchor * (1 - follow[i] * counts[i]) + pull[i] * total
    return Sensitivities(abs(by_x + by_anchor) ** 2, to_noise)


def _geometric_series(loss: Rates, counts: Integers) -> tuple[Rates, Rates, Floats]:
    """For q = 1 - loss and n = counts: q^n, the sum of q^k for k < n, and that of |q|^(2k)."""
    logarithm = _log_of_factor(loss)
    powers = np.exp(counts * logarithm)
    decay = 2 * logarithm.real - LEAST_DECAY
    return powers, (1 - powers) / loss, np.expm1(counts * decay) / np.expm1(decay)


def _log_of_factor(loss: Rates) -> Rates:
    """log(1 - loss)."""
    if np.iscomplexobj(loss):
        return np.log(1 - loss + TINY)
    return np.log1p(-np.minimum(loss, 1 - LEAST_FACTOR))
