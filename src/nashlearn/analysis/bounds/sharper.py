"""Bounds on SGD beyond the paper's. They are not peer reviewed; the theory page has the proofs."""

import math
from collections.abc import Callable

import numpy as np

from nashlearn.analysis.bounds.blocks import suffix_sums
from nashlearn.analysis.bounds.facts import BEST_WINDOW
from nashlearn.analysis.bounds.paper import limits, paper_steps
from nashlearn.analysis.bounds.sequences import Sequences
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.numerics.golden_section import least_value

LOG_THETA_RANGE = 35.0  # theta = exp(+-35) is as good as the limits 0 and infinity
THETA_SEARCH_STEPS = 26  # they find theta to 0.03%, and so the flat minimum to about eight digits


def envelope(run: Sequences) -> float:
    """Theorem 4: (1 + theta) [D_0 / W_0 + sum q_k / W_{k+1}], with W_k = theta lambda^2 + Gamma(k, t)."""
    return _at_best_theta(run, lambda theta: (run.increments * _weights(run, theta)).sum())


def closed_form(run: Sequences) -> float:
    """Theorem 4 for the paper's steps, as a formula that shows its rate. With r = beta_t / lambda, it is

    2 (D_0 + 2 S_infinity Sigma_2) / (lambda^2 t r) + 2 4^b S_infinity r (1 + ln(1 + t r)).
    """
    steps = paper_steps(run)
    squared_steps, _, variance = limits(run)
    run.require_steps(run.constant, "the constant")
    if steps.offset < 1:
        raise InputError("The closed form needs an offset of at least 1.")
    t = run.rounds
    r = float(steps(t)) / run.constant
    first_half = 2 * (run.D[0] + 2 * variance * squared_steps) / (run.constant**2 * t * r)
    second_half = 2 * 4**steps.exponent * variance * r * (1 + math.log1p(t * r))
    return float(first_half + second_half)


def potential(run: Sequences) -> float:
    """Theorem 5: (1 + theta) [D_0 + sum q_k (1 + B(0, k + 1) / lambda + Omega_{k+1} / W_{k+1})] / Omega_t.

    Omega_k is the sum before k of w_j = beta_j (lambda - beta_j) + gamma_j B(0, j + 1) / lambda.
    """
    run.require_steps(run.constant, "the constant")
    mean_B = np.cumsum(run.lengths * run.low) - run.low * (run.lengths - 1) / 2  # over the block, from below
    largest_B = np.cumsum(run.lengths * run.high)
    w = run.lengths * run.least(run.constant, 1) + run.gamma * mean_B / run.constant
    omega = np.cumsum(w)
    weighted_residuals = run.D[-1] + (run.q * largest_B).sum() / run.constant
    weighted_noise = run.q * omega

    def value(theta: float) -> float:
        later_noise = (weighted_noise * _weights(run, theta)[1:]).sum()
        return ((1 + theta) * weighted_residuals + later_noise) / omega[-1]

    return _at_best_theta(run, value)


def quadratic(run: Sequences) -> float:
    """Theorem 6: [D_0 g_0 + sum q_k g_{k+1}] / lambda^2."""
    symmetric = run.facts.get("symmetric") or run.facts.get("potential")
    if symmetric and run.steps_within(run.constant):
        g = _phi(run.beta_left / run.constant) ** 2
    else:
        g = _phi(run.gamma_left / run.constant**2)
    return float((run.increments * g).sum() / run.constant**2)


def _phi(u: Floats) -> Floats:
    """The largest y exp(-y u) over 0 <= y <= 1."""
    return np.where(u <= 1, np.exp(-u), 1 / (math.e * u))


def gaussian_tail(run: Sequences) -> float:
    """Theorem 7: (1 + theta) (sqrt(D_0 / W_0 + n Q) + sqrt(2 Q ln(1 / delta)))^2.

    Q is the largest variance of a coordinate, times the sum of beta_k^2 / W_{k+1}.
    """
    gaussian = run.assumptions.gaussian
    delta = run.facts.get("failure_probability")
    assert gaussian is not None and delta is not None
    squared_steps = run.lengths * run.high**2
    log_odds = -2 * math.log(delta)

    def value(theta: float) -> float:
        weights = _weights(run, theta)
        Q = gaussian.variance * (squared_steps * weights[1:]).sum()
        mean = run.D[0] * weights[0] + gaussian.dimension * Q
        return (np.sqrt(mean) + np.sqrt(log_odds * Q)) ** 2

    return _at_best_theta(run, value)


def projected(run: Sequences) -> float:
    """Theorem 8, squared: sqrt((2 |v*| sqrt(D_s) + D_s / lambda) / B(s, t)) + (2 / eta) sqrt(D_t - D_s)."""
    gradient_norm = run.facts.get("gradient_norm")
    if gradient_norm is None:
        raise InputError("It needs gradient_norm, at least |v(x*)|: 0 if no constraint binds.")
    run.require_steps(run.constant, "the constant")
    # The natural residual shrinks as its step grows, so the bound for 2 lambda covers any longer step.
    eta = min(run.facts.get("residual_step") or run.constant, 2 * run.constant)
    weighted_moves = 2 * gradient_norm * np.sqrt(run.D) + run.D / run.constant
    without_noise = np.sqrt(weighted_moves / run.beta_left)
    from_noise = 2 / eta * np.sqrt(suffix_sums(run.q))
    by_window = (without_noise + from_noise)[:-1] ** 2
    return run.in_window(by_window, default=BEST_WINDOW)


def relative(run: Sequences) -> float:
    """Theorem 10: D_0 / (gamma t^(1 - p)), with p = tau beta / (2 lambda - beta)."""
    tau = run.assumptions.relative
    beta = run.largest_step
    if tau is None:
        raise InputError("This needs RelativeNoise or no noise, and no constraints.")
    if run.low.min() < beta or not beta:
        raise InputError("This needs one constant, positive step.")
    run.require_steps(2 * run.constant / (1 + tau), "2 constant / (1 + tau)", strictly=True)
    gamma = beta * (2 * run.constant - beta)
    p = tau * beta / (2 * run.constant - beta)
    return float(run.D[0] / (gamma * run.rounds ** (1 - p)))


def _weights(run: Sequences, theta: float) -> Floats:
    """(1 + theta) / W_k at each edge k."""
    return (1 + theta) / (theta * run.constant**2 + run.gamma_left)


def _at_best_theta(run: Sequences, value: Callable[[float], float]) -> float:
    """At the theta that the facts give, or else the best that a search finds. Any theta gives a bound.

    Theorems 4 and 5 are convex in theta / (1 + theta), so the search finds their minimum.
    """

    def at_log(log_theta: float) -> float:
        return float(value(math.exp(log_theta)))

    theta = run.facts.get("theta")
    if theta is not None:
        return at_log(math.log(theta))
    return least_value(at_log, -LOG_THETA_RANGE, LOG_THETA_RANGE, THETA_SEARCH_STEPS)
