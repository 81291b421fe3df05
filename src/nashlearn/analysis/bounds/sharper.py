"""Bounds on SGD beyond the paper's. They are not peer reviewed; docs/theory.md has the proofs."""

import math
from collections.abc import Callable

import numpy as np

from nashlearn.analysis.bounds.blocks import suffix_sums
from nashlearn.analysis.bounds.horizon import Horizon
from nashlearn.analysis.bounds.paper import limits
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats

LOG_THETA = 35.0  # theta = exp(+-35) is as good as the limits 0 and infinity
SEARCH_STEPS = 26
GOLDEN = (math.sqrt(5) - 1) / 2


def envelope(at: Horizon) -> float:
    """Theorem 4."""
    terms = np.append(at.moments[0], at.kicks)
    return _over_theta(at, lambda weights, _: (terms * weights).sum())


def closed_form(at: Horizon) -> float:
    """Theorem 4 for the paper's steps, as a formula that shows its rate."""
    squares, _, variance = limits(at)
    steps, t = at.case.learner.steps, at.rounds
    at.require_steps(at.constant, "the constant")
    if steps.offset < 1:
        raise InputError("The closed form needs an offset of at least 1.")
    step = float(steps(t)) / at.constant
    start = 2 * (at.moments[0] + 2 * variance * squares) / (at.constant**2 * t * step)
    return float(start + 2 * 4**steps.exponent * variance * step * (1 + math.log1p(t * step)))


def potential(at: Horizon) -> float:
    """Theorem 5."""
    at.require_steps(at.constant, "the constant")
    travelled = np.cumsum(at.count * at.low) - at.low * (at.count - 1) / 2  # B(0, k + 1), averaged over the block
    omega = np.cumsum(at.count * at.least(at.constant, 1) + at.gains * travelled / at.constant)
    budget = at.moments[-1] + (at.kicks * np.cumsum(at.count * at.high)).sum() / at.constant
    late = at.kicks * omega
    return _over_theta(at, lambda weights, theta: ((1 + theta) * budget + (late * weights[1:]).sum()) / omega[-1])


def quadratic(at: Horizon) -> float:
    """Theorem 6."""
    if (at.facts.get("symmetric") or at.facts.get("potential")) and at.steps_within(at.constant):
        weights = _peak(at.steps_left / at.constant) ** 2
    else:
        weights = _peak(at.gains_left / at.constant**2)
    return float((np.append(at.moments[0], at.kicks) * weights).sum() / at.constant**2)


def _peak(u: Floats) -> Floats:
    """The largest s exp(-s u) over 0 <= s <= 1."""
    return np.where(u <= 1, np.exp(-u), 1 / (math.e * u))


def gaussian_tail(at: Horizon) -> float:
    """Theorem 7."""
    assert at.case.gaussian is not None
    (variance, dimension), terms = at.case.gaussian, at.count * at.high**2
    surprise = -2 * math.log(at.facts["failure_probability"])

    def value(weights: Floats, _: float) -> float:
        spread = variance * (terms * weights[1:]).sum()
        return (np.sqrt(at.moments[0] * weights[0] + dimension * spread) + np.sqrt(surprise * spread)) ** 2

    return _over_theta(at, value)


def projected(at: Horizon) -> float:
    """Theorem 8, squared."""
    if "gradient_norm" not in at.facts:
        raise InputError("It needs gradient_norm, at least |v(x*)|: 0 if no constraint binds.")
    at.require_steps(at.constant, "the constant")
    # The natural residual shrinks as its step grows, so the bound for 2 * constant covers any longer step.
    step = min(at.facts.get("residual_step", at.constant), 2 * at.constant)
    budget = 2 * at.facts["gradient_norm"] * np.sqrt(at.moments) + at.moments / at.constant
    roots = np.sqrt(budget / at.steps_left) + 2 / step * np.sqrt(suffix_sums(at.kicks))
    return at.in_window(roots[:-1] ** 2, default="best")


def relative(at: Horizon) -> float:
    """Theorem 10."""
    tau, step = at.case.relative, at.largest
    if tau is None:
        raise InputError("This needs RelativeNoise or no noise, and no constraints.")
    if at.low.min() < step or not step:
        raise InputError("This needs one constant, positive step.")
    at.require_steps(2 * at.constant / (1 + tau), "2 constant / (1 + tau)", strictly=True)
    room = 2 * at.constant - step
    return float(at.moments[0] / (step * room * at.rounds ** (1 - tau * step / room)))


def _over_theta(at: Horizon, value: Callable[[Floats, float], float]) -> float:
    """The least value(weights, theta) that a golden-section search finds, with weights (1 + theta) / W_k at each edge.

    Theorems 4 and 5 are convex in theta / (1 + theta), so the search finds their minimum. Any theta gives a bound.
    """

    def at_log(log_theta: float) -> float:
        theta = math.exp(log_theta)
        return float(value((1 + theta) / (theta * at.constant**2 + at.gains_left), theta))

    if "theta" in at.facts:
        return at_log(math.log(at.facts["theta"]))
    near, far = -LOG_THETA, LOG_THETA
    least = at_log(best := far + GOLDEN * (near - far))
    for _ in range(SEARCH_STEPS):
        if (found := at_log(trial := near + GOLDEN * (far - near))) < least:
            near, best, least = best, trial, found
        else:
            near, far = trial, near
    return least
