"""The minimum of a function of one number.

SciPy's `minimize_scalar` does the same, but importing it takes ten times as long as a first call of `bound`.
"""

import math
from collections.abc import Callable

GOLDEN = (math.sqrt(5) - 1) / 2


def least_value(function: Callable[[float], float], low: float, high: float, steps: int) -> float:
    """The least value that a golden-section search sees. It nears the minimum of a function that falls, then rises."""
    # The best point so far always lies closer to `near`, and the next trial closer to `far`.
    near = low
    far = high
    best = far + GOLDEN * (near - far)
    least = function(best)
    for _ in range(steps):
        trial = near + GOLDEN * (far - near)
        value = function(trial)
        if value < least:
            near = best
            best = trial
            least = value
        else:
            far = near
            near = trial
    return least
