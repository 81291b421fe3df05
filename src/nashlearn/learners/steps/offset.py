"""The conditions of Chandak, Tamizholi and Bambos on the offset of `PowerSteps`."""

import math

from nashlearn.core.checks import number
from nashlearn.core.errors import InputError
from nashlearn.learners.steps.schedules import LARGEST_LOGARITHM

SETTLED = 1e-13  # a logarithm that moves by less has stopped, but for rounding
ROUNDING_MARGIN = 1e-12  # rounding must not put the first step above its limit


def smallest_offset(constant: float, scale: float = 1.0, exponent: float = 2 / 3, kappa: float = 1.0) -> float:
    r"""The least offset for which `PowerSteps(scale, exponent, offset)` meets the paper's conditions.

    They are $\beta_0 \le \min(\lambda, 1 / \kappa)$, and $\beta_k - \beta_{k+1} \le \kappa \beta_k^2 / 2$ for
    every $k$. The paper has scale $= \kappa = 1$.

    Args:
        constant: The game's co-coercivity constant $\lambda$.
        scale: That of the steps.
        exponent: That of the steps, strictly between 1/2 and 1.
        kappa: $\kappa$, which limits how fast the steps may fall.

    Raises:
        InputError: If the offset is too large for a float.

    Examples:
        >>> round(nl.smallest_offset(0.25), 6)
        8.0
    """
    constant = number(constant, "constant", above=0)
    scale = number(scale, "scale", above=0)
    b = number(exponent, "exponent")
    kappa = number(kappa, "kappa", above=0)
    if not 0.5 < b < 1:
        raise InputError(f"The paper's exponent lies strictly between 1/2 and 1, not at {b:g}.")
    log_least = math.log(scale * max(1 / constant, kappa)) / b  # from the first condition

    # At t = k + offset the second condition is t^(1 - b) >= 2 q(t) / (scale kappa), and q(t) = t (1 - (1 + 1 / t)^-b)
    # rises to b. So solving it for t, starting from q = b, falls to the last t at which it is tight.
    def log_solution(q: float) -> float:
        return math.log(2 * q / (scale * kappa)) / (1 - b)

    log_t = log_solution(b)
    if max(log_least, log_t) > LARGEST_LOGARITHM:
        raise InputError(
            "The smallest offset is beyond 1e300. Lower the exponent, or choose a scale near the constant."
        )
    while log_t > log_least:
        t = math.exp(log_t)
        q = -t * math.expm1(-b * math.log1p(1 / t))
        lower = log_solution(q)
        if lower > log_t - SETTLED:
            break
        log_t = lower
    return math.exp(max(log_least, log_t)) * (1 + ROUNDING_MARGIN)
