"""The default learner of models in which each player spreads a budget, and players differ widely in size."""

from typing import NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from nashlearn.core.checks import whole
from nashlearn.games.space import ActionSpace
from nashlearn.learners.cubic_decay import CubicDecay
from nashlearn.learners.learner import Learner, Turn

FIRST_STEP = 0.3
MEMORY = 20  # rounds over which a player averages the size of its feedback
OUTLIER = 10  # feedback counts as at most this many times its usual size


class Allocation(NamedTuple):
    x: Array
    usual: Array  # for each player, the running size of the feedback where its budget is


class Reallocate(Learner, listed=False):
    """x <- project(x + step * reach * feedback / usual), where each player tracks the usual size of its feedback.

    Steps have no units. The reach is the player's budget. Players must have equally many coordinates.
    """

    def reach(self, budget: Array, usual: Array) -> Array:
        return budget

    @classmethod
    def over(cls, rounds: int) -> Self:
        """With the steps for a run of this length."""
        return cls(CubicDecay(FIRST_STEP, whole(rounds, "rounds", at_least=1)))

    def init(self, x0: Array, space: ActionSpace) -> Allocation:
        return Allocation(x0, jnp.zeros(len(space.players)))

    def iterate(self, state: Allocation, space: ActionSpace) -> Array:
        return state.x

    def tell(self, state: Allocation, feedback: Array, turn: Turn) -> Allocation:
        players = turn.space.players
        budget = players.sum(state.x)
        size = players.sum(state.x * abs(feedback)) / jnp.maximum(budget, 1e-300)
        # Earlier rounds set the scale: one that depended on this round's noise would bias the step.
        usual = jnp.where(state.usual > 0, state.usual, jnp.where(size > 0, size, 1.0))
        relative = jnp.clip(feedback / players.spread(usual), -OUTLIER, OUTLIER)
        x = turn.space.project(state.x + turn.rates * players.spread(self.reach(budget, usual)) * relative)
        return Allocation(x, usual + (size - usual) / jnp.minimum(turn.k + 1, MEMORY))
