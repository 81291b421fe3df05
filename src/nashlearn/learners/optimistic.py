"""Optimistic gradient play: each player expects its gradient to go on changing as it just did."""

from typing import ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from nashlearn.games.scales import Scales
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.sgd import plain_steps


class Remembering(NamedTuple):
    x: Array
    previous: Array  # the last feedback


class Optimistic(Learner):
    """x <- project(x + step * (2 feedback - previous feedback)). The first round is a plain gradient step.

    Without noise it converges in every monotone game, rotations included, for steps below 1 / (2 Lipschitz constant).
    """

    linear: ClassVar = True

    def init(self, x0: Array, space: ActionSpace) -> Remembering:
        return Remembering(x0, jnp.zeros_like(x0))

    def iterate(self, state: Remembering, space: ActionSpace) -> Array:
        return state.x

    def tell(self, state: Remembering, feedback: Array, turn: Turn) -> Remembering:
        previous = jnp.where(turn.k == 0, feedback, state.previous)
        return Remembering(turn.space.project(state.x + turn.rates * (2 * feedback - previous)), feedback)

    def complete(self, scales: Scales) -> Self:
        return self.replace(steps=plain_steps(scales, 0.4 * scales.lipschitz_step, scales.rounds))
