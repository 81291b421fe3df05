"""A step that each player works out from its own history."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from nashlearn.core.pytree import setting
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.steps import ConstantSteps, StepsSetting

FIRST_MOVE = 1e-4  # of the length of the player's start, or of 1 from zero; a move can double each round


class AdaptiveState(NamedTuple):
    x: Array
    start: Array
    farthest: Array  # for each player, the greatest squared distance from its start
    feedback_squares: Array  # for each player, the sum of its squared feedback


class Adaptive(Learner):
    r"""Gradient play with the step "distance over gradients" of Ivgi, Hinder and Carmon (2023), for each player $i$.

    $$x^i_{k+1} = \Pi\left(x^i_k + \beta_k
    \frac{\max_{j \le k} |x^i_j - x^i_0|}{\sqrt{\sum_{j \le k} |g^i_j|^2}} \, g^i_k\right)$$

    It needs no constant and no horizon, and rescaling a player's utility changes nothing. Use it when nothing is known
    of the game, as in a live `Player`. Steps that are tuned to the game do better.

    Attributes:
        steps: $\beta_k$, a pure number that multiplies the player's own step. By default it is 1.
    """

    steps: StepsSetting = setting()

    unit_free: ClassVar = True
    line_up: ClassVar = 6

    def __post_init__(self) -> None:
        if self.steps is None:
            self.assign(steps=ConstantSteps(1.0))
        super().__post_init__()

    def init(self, x0: Array, space: ActionSpace) -> AdaptiveState:
        squared_length = space.players.sum(x0 * x0)
        farthest = FIRST_MOVE**2 * jnp.where(squared_length > 0, squared_length, 1.0)
        return AdaptiveState(x0, x0, farthest, jnp.zeros_like(squared_length))

    def iterate(self, state: AdaptiveState, space: ActionSpace) -> Array:
        return state.x

    def tell(self, state: AdaptiveState, feedback: Array, turn: Turn) -> AdaptiveState:
        players = turn.space.players
        squares = state.feedback_squares + players.sum(feedback * feedback)
        own_step = jnp.sqrt(state.farthest / jnp.where(squares > 0, squares, 1.0))
        x = turn.space.project(state.x + turn.rates * players.spread(own_step) * feedback)
        farthest = jnp.maximum(state.farthest, players.sum((x - state.start) ** 2))
        return AdaptiveState(x, state.start, farthest, squares)
