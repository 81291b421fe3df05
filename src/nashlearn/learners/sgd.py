"""Noisy gradient play."""

from typing import ClassVar, Self

from jax import Array

from nashlearn.core.pytree import setting
from nashlearn.games.scales import Scales
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.steps import StepsSetting, plain_steps


class SGD(Learner):
    r"""Gradient play: each player follows its own noisy gradient.

    $$x_{k+1} = \Pi(x_k + \beta_k g_k)$$

    It is the learner that Chandak, Tamizholi and Bambos analyse, and `bound` covers it. Use it in co-coercive games.
    It moves away from the equilibrium of a game that only rotates, such as a zero-sum one.

    Attributes:
        steps: $\beta_k$. Left out, they are constant if the noise vanishes at the equilibrium, and otherwise fall to
            zero over the run.

    Examples:
        >>> game = nl.QuadraticGame([[-1, 0.5], [-0.5, -1]], 1)
        >>> nl.learn(game, nl.SGD(0.5), rounds=100).actions.round(3)
        array([[1.2, 0.4]])
    """

    steps: StepsSetting = setting()

    linear: ClassVar = True
    line_up: ClassVar = 1

    def tell(self, state: Array, feedback: Array, turn: Turn) -> Array:
        step = turn.rates
        return turn.space.project(state + step * feedback)

    def complete(self, scales: Scales) -> Self:
        return self.replace(steps=plain_steps(scales, scales.stable_step, scales.rounds))
