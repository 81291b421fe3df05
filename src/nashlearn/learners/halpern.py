"""Halpern's iteration."""

from typing import ClassVar, NamedTuple, Self

from jax import Array

from nashlearn.core.pytree import setting
from nashlearn.core.types import Floats, Integers
from nashlearn.games.scales import Scales
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.steps import ConstantSteps, PowerSteps, Steps, StepsSetting, eased


class AnchoredState(NamedTuple):
    x: Array
    anchor: Array


class Halpern(Learner):
    r"""Gradient play with a fading pull towards the start (Halpern, 1967).

    $$x_{k+1} = \Pi\left(x_k + \beta_k g_k + \frac{x_0 - x_k}{k + 2}\right)$$

    Use it to find, among many equilibria, the nearest to $x_0$. The pull leaves a bias, so with little noise `SGD` is
    more accurate.

    Attributes:
        steps: $\beta_k$. Left out, they are constant if the noise vanishes at the equilibrium, and otherwise fall as
            $k^{-2/3}$.
    """

    steps: StepsSetting = setting()

    linear: ClassVar = True
    line_up: ClassVar = 4

    def schedule(self, k: Integers) -> tuple[Floats, Floats]:
        return self.steps(k), 1 / (k + 2)

    def init(self, x0: Array, space: ActionSpace) -> AnchoredState:
        return AnchoredState(x0, x0)

    def iterate(self, state: AnchoredState, space: ActionSpace) -> Array:
        return state.x

    def tell(self, state: AnchoredState, feedback: Array, turn: Turn) -> AnchoredState:
        x, anchor = state
        step, weight = turn.rates
        x = turn.space.project(x + step * feedback + weight * (anchor - x))
        return AnchoredState(x, anchor)

    def complete(self, scales: Scales) -> Self:
        return self.replace(steps=eased(_balanced_steps(scales), scales.stable_step, scales))


def _balanced_steps(scales: Scales) -> Steps:
    """They balance the pull's bias, (distance / (k step))^2, against the noise's share, step variance / constant."""
    if not scales.largest_variance:
        return ConstantSteps(scales.stable_step)
    scale = (scales.constant * scales.distance**2 / scales.largest_variance) ** (1 / 3)
    stable_offset = (scale / scales.stable_step) ** (3 / 2)
    return PowerSteps(scale, 2 / 3, max(1.0, stable_offset))
