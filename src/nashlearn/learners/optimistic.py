"""Optimistic gradient play."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from nashlearn.core.pytree import setting
from nashlearn.games.scales import Scales
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.steps import StepsSetting, plain_steps

OPTIMISTIC_SHARE = 0.4  # of 1 / L: safely below the limit of 1/2


class OptimisticState(NamedTuple):
    x: Array
    previous: Array  # the last feedback


class Optimistic(Learner):
    r"""Optimistic gradient play: each player expects its gradient to go on changing as it just did.

    $$x_{k+1} = \Pi(x_k + \beta_k (2 g_k - g_{k-1}))$$

    The first round is a plain gradient step. This is the forward-reflected-backward method of Malitsky and Tam (2020),
    which goes back to Popov (1980). Without noise it converges in every monotone game for steps below $1 / (2 L)$,
    where $L$ is the gradient's Lipschitz constant. Use it where the game rotates: in zero-sum games, and under shared
    limits.

    Attributes:
        steps: $\beta_k$.
    """

    steps: StepsSetting = setting()

    linear: ClassVar = True
    line_up: ClassVar = 2

    def init(self, x0: Array, space: ActionSpace) -> OptimisticState:
        return OptimisticState(x0, jnp.zeros_like(x0))

    def iterate(self, state: OptimisticState, space: ActionSpace) -> Array:
        return state.x

    def tell(self, state: OptimisticState, feedback: Array, turn: Turn) -> OptimisticState:
        step = turn.rates
        previous = jnp.where(turn.k == 0, feedback, state.previous)
        x = turn.space.project(state.x + step * (2 * feedback - previous))
        return OptimisticState(x, feedback)

    def complete(self, scales: Scales) -> Self:
        largest = OPTIMISTIC_SHARE * scales.lipschitz_step
        return self.replace(steps=plain_steps(scales, largest, scales.rounds))
