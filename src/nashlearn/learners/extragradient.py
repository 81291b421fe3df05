"""Extragradient: look one step ahead, then move with the gradient found there."""

from typing import Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from nashlearn.core.types import Floats, Integers
from nashlearn.games.scales import Scales
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.scaled_steps import ScaledSteps
from nashlearn.learners.sgd import plain_steps


class Exploring(NamedTuple):
    x: Array
    played: Array


class Extragradient(Learner):
    """ahead = project(x + exploration * v(x)), then x <- project(x + step * v(ahead)).

    An update takes two rounds, and the k of `steps` and `exploration` counts updates. By default the two are equal.
    Without noise it converges in every monotone game for steps below 1 / Lipschitz constant.
    """

    exploration: Any = None
    host: ClassVar = ("steps", "exploration")
    linear: ClassVar = True

    def schedule(self, k: Integers) -> tuple[Any, Any]:
        steps = self.steps(k // 2)
        return steps, steps if self.exploration is None else self.exploration(k // 2)

    def init(self, x0: Array, space: ActionSpace) -> Exploring:
        return Exploring(x0, x0)

    def iterate(self, state: Exploring, space: ActionSpace) -> Array:
        return state.x

    def ask(self, state: Exploring, turn: Turn) -> Array:
        return state.played

    def tell(self, state: Exploring, feedback: Array, turn: Turn) -> Exploring:
        (step, exploration), exploring = turn.rates, turn.k & 1 == 0
        moved = turn.space.project(state.x + jnp.where(exploring, exploration, step) * feedback)
        return Exploring(jnp.where(exploring, state.x, moved), moved)

    def scaled(self, factors: Floats, given: Learner | None) -> Self:
        learner = super().scaled(factors, given)
        if given is None and self.exploration is not None:
            return learner.replace(exploration=ScaledSteps(self.exploration, factors))
        return learner

    def complete(self, scales: Scales) -> Self:
        return self.replace(steps=plain_steps(scales, 0.6 * scales.lipschitz_step, (scales.rounds + 1) // 2))
