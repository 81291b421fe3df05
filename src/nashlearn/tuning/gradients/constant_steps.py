"""Where no noise lasts: the method and the constant steps that shrink the slowest mode fastest."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.scales import Scales
from nashlearn.learners.extragradient import Extragradient
from nashlearn.learners.learner import Learner
from nashlearn.learners.optimistic import OPTIMISTIC_SHARE, Optimistic
from nashlearn.learners.sgd import SGD
from nashlearn.learners.steps import ConstantSteps, eased, plain_steps
from nashlearn.numerics.krylov import Rates
from nashlearn.tuning.gradients.estimates import Estimates
from nashlearn.tuning.gradients.modes import optimistic_move

STEP_SHARES = 0.8 ** np.arange(100)[:, None]  # of the longest step: those that are tried, down to 2.5e-10


class Contraction(NamedTuple):
    """A method's best step."""

    step: float
    factor: float  # by which it multiplies the slowest mode's mean square in one round


def fastest_constant(estimates: Estimates, *, rotates: bool) -> tuple[Learner, str]:
    """The learner and the reason. `rotates` rules plain steps out, for rotation that the modes may not show."""
    scales = replace(estimates.scales, variance=0, growth=0)
    rates = estimates.modes.rates[estimates.modes.rates != 0]
    noise = scales.relative * abs(rates) ** 2 + estimates.scales.growth  # over the mode's square, so it fades with it

    plain = _plain(scales, rates, noise, linear=estimates.linear)
    optimistic = _optimistic(scales, rates, noise)
    if noise.any() and rates.imag.any():
        exploring = _extragradient(scales, rates, noise)
        rivals = [optimistic] if rotates else [optimistic, plain]
        if exploring.factor < min(*(rival.factor for rival in rivals), 1):
            ahead = scales.exploration_step
            steps = eased(ConstantSteps(exploring.step), ahead, scales)
            learner = Extragradient(steps, eased(ConstantSteps(ahead), ahead, scales))
            return learner, "no noise lasts, and a long look ahead damps rotation faster than noise feeds it"
    if rotates or optimistic.factor < plain.factor:
        return Optimistic().complete(scales), "no noise lasts, and optimism damps the rotation that the game has"

    # Where no step damps the slowest mode, a tiny one would only hide that.
    step = plain.step if plain.factor < 1 else scales.stable_step
    steps = plain_steps(scales, step, scales.rounds)
    return SGD(steps), "no noise lasts and little rotates, so plain steps are fastest"


def _plain(scales: Scales, rates: Rates, noise: Floats, *, linear: bool) -> Contraction:
    longest = scales.stable_step
    if linear:  # a step beyond the constant is safe only where the modes are the whole game
        longest *= scales.lipschitz_ratio
    steps = longest * STEP_SHARES
    factors = abs(1 + steps * rates) ** 2 + steps**2 * noise
    return _best(steps, factors.max(axis=1, initial=0))


def _optimistic(scales: Scales, rates: Rates, noise: Floats) -> Contraction:
    step = OPTIMISTIC_SHARE * scales.lipschitz_step
    factors = abs(1 + optimistic_move(step * rates)) ** 2 + step**2 * noise
    return Contraction(step, factors.max(initial=0))


def _extragradient(scales: Scales, rates: Rates, noise: Floats) -> Contraction:
    """Damping grows with the look ahead and noise with the step, so it takes a short step after a long look."""
    ahead = scales.exploration_step
    steps = ahead * STEP_SHARES
    from_noise = steps**2 * noise * (1 + abs(ahead * rates) ** 2 * (2 + scales.relative))
    factors = abs(1 + steps * rates * (1 + ahead * rates)) ** 2 + from_noise
    return _best(steps, np.sqrt(factors.max(axis=1)))  # an update takes two rounds


def _best(steps: Floats, factors: Floats) -> Contraction:
    return Contraction(float(steps[np.argmin(factors), 0]), factors.min())
