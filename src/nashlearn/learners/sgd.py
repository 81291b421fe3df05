"""Noisy gradient play, the learner of Chandak, Tamizholi and Bambos."""

from typing import ClassVar, Self

from jax import Array

from nashlearn.games.scales import Scales
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.steps import ConstantSteps, LinearDecay, Steps, eased


class SGD(Learner):
    """x <- project(x + step * feedback)."""

    linear: ClassVar = True

    def tell(self, state: Array, feedback: Array, turn: Turn) -> Array:
        return turn.space.project(state + turn.rates * feedback)

    def complete(self, scales: Scales) -> Self:
        return self.replace(steps=plain_steps(scales, scales.stable_step, scales.rounds))


def plain_steps(scales: Scales, largest: float, updates: int) -> Steps:
    """Constant where the noise vanishes at equilibrium, and otherwise falling to zero over the run."""
    steps = (
        LinearDecay(min(largest, scales.balanced_step), updates) if scales.largest_variance else ConstantSteps(largest)
    )
    return eased(steps, largest, scales)
