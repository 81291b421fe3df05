"""A step that each player works out from its own history: the distance over gradients of Ivgi, Hinder and Carmon."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.steps import ConstantSteps

FIRST_MOVE = 1e-4  # of the length of the player's start, or of 1 from zero; a move can double each round


class Measuring(NamedTuple):
    x: Array
    start: Array
    reach: Array  # for each player, the greatest squared distance from its start
    energy: Array  # for each player, the sum of its squared feedback


class Adaptive(Learner):
    """Gradient play in which a player's step is (farthest it has been from its start) / sqrt(sum of |feedback|^2).

    It needs no constant and no horizon, and rescaling a player's utility changes nothing. `steps` multiplies that step.
    """

    steps: Any = None

    def __post_init__(self) -> None:
        self.assign(steps=ConstantSteps(1.0) if self.steps is None else self.steps)
        super().__post_init__()

    def init(self, x0: Array, space: ActionSpace) -> Measuring:
        size = space.players.sum(x0 * x0)
        return Measuring(x0, x0, FIRST_MOVE**2 * jnp.where(size > 0, size, 1.0), jnp.zeros_like(size))

    def iterate(self, state: Measuring, space: ActionSpace) -> Array:
        return state.x

    def tell(self, state: Measuring, feedback: Array, turn: Turn) -> Measuring:
        players = turn.space.players
        energy = state.energy + players.sum(feedback * feedback)
        step = jnp.sqrt(state.reach / jnp.where(energy > 0, energy, 1.0))
        x = turn.space.project(state.x + turn.rates * players.spread(step) * feedback)
        return Measuring(x, state.start, jnp.maximum(state.reach, players.sum((x - state.start) ** 2)), energy)
