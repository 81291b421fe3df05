"""Noisy gradient play, the learner of Chandak, Tamizholi and Bambos."""

import math
from typing import Self

from jax import Array

from nashlearn.games.scales import Scales
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.steps import ConstantSteps, LinearDecay


class SGD(Learner):
    """x <- project(x + step * feedback)."""

    def tell(self, state: Array, feedback: Array, turn: Turn) -> Array:
        return turn.space.project(state + turn.rates * feedback)

    def complete(self, scales: Scales) -> Self:
        stable = scales.constant / (1 + scales.relative)
        if not scales.variance and not scales.growth:
            return self.replace(steps=ConstantSteps(stable))
        # Over the whole run, noise should carry the iterate about as far as it has to travel, and no farther.
        spread = scales.variance + scales.growth * scales.distance**2
        first = min(stable, scales.distance / math.sqrt(spread * scales.rounds))
        return self.replace(steps=LinearDecay(first, scales.rounds))
