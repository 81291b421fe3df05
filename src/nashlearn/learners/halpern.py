"""Halpern's iteration: gradient play with a fading pull towards the start."""

from typing import Any, ClassVar, NamedTuple, Self

from jax import Array

from nashlearn.core.types import Integers
from nashlearn.games.scales import Scales
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.steps import ConstantSteps, PowerSteps, eased


class Anchored(NamedTuple):
    x: Array
    anchor: Array


class Halpern(Learner):
    """x <- project(x + step * feedback + (x0 - x) / (k + 2)). Among many equilibria it finds the nearest to x0."""

    linear: ClassVar = True

    def schedule(self, k: Integers) -> tuple[Any, Any]:
        return self.steps(k), 1 / (k + 2)

    def init(self, x0: Array, space: ActionSpace) -> Anchored:
        return Anchored(x0, x0)

    def iterate(self, state: Anchored, space: ActionSpace) -> Array:
        return state.x

    def tell(self, state: Anchored, feedback: Array, turn: Turn) -> Anchored:
        (x, anchor), (step, weight) = state, turn.rates
        return Anchored(turn.space.project(x + step * feedback + weight * (anchor - x)), anchor)

    def complete(self, scales: Scales) -> Self:
        if not scales.largest_variance:
            return self.replace(steps=eased(ConstantSteps(scales.stable_step), scales.stable_step, scales))
        # It balances the pull's bias, (distance / (k step))^2, against the noise's share, step spread / constant.
        scale = (scales.constant * scales.distance**2 / scales.largest_variance) ** (1 / 3)
        steps = PowerSteps(scale, 2 / 3, max(1.0, (scale / scales.stable_step) ** 1.5))
        return self.replace(steps=eased(steps, scales.stable_step, scales))
