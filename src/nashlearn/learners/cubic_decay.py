"""Steps that end very small, and still add up to a quarter of constant ones."""

from typing import Any

import numpy as np

from nashlearn.learners.steps import Steps


class CubicDecay(Steps, listed=False):
    """first * (1 - k / horizon)**3, which lingers at small steps and so finds the stable ones without knowing them."""

    first: float
    horizon: int

    def __call__(self, k: Any) -> Any:
        return self.first * np.maximum(1 - np.divide(k, self.horizon), 0.0) ** 3
