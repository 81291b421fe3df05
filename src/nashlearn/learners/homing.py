"""An opening for a start that is orders of magnitude off, where no fixed step suits both the way and its end."""

from dataclasses import field
from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import whole
from nashlearn.core.types import Floats, Integers
from nashlearn.games.game import Game
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Turn
from nashlearn.learners.wrapper import Wrapper

LONGER = 1.25
SHORTER = 0.6  # the two multiply to less than 1, so pure noise shortens a stride
FIRST_STRIDE = 0.1  # of the start, or of 1 from zero
CAUTION = 3  # a stride covers at most one part in this many of the way to a bound, where a utility may be singular
FINEST = 1e-12  # of an action: a shorter stride would be lost in rounding


class Striding(NamedTuple):
    inner: Any
    stride: Array
    heading: Array


class Homing(Wrapper, listed=False):
    """For the first `rounds` rounds each coordinate follows only its gradient's sign. Then `learner` takes over.

    A stride grows while the sign holds and shrinks when it flips (Rprop, by Riedmiller and Braun). So play crosses
    a plateau, or comes down a cliff, in a number of rounds that is the logarithm of its size. It is meant for boxes.
    """

    rounds: Any = 300
    moving: Any = field(default=1.0, init=False)  # 0 for the price of a shared limit, which would only wind up

    def __post_init__(self) -> None:
        super().__post_init__()
        self.assign(rounds=whole(self.rounds, "Homing rounds"))

    def placed(self, game: Game) -> Self:
        return super().placed(game).replace(moving=players_coordinates(game))

    def schedule(self, k: Integers) -> Any:
        return self.learner.schedule(np.where(k < self.rounds, k, k - self.rounds))

    def init(self, x0: Array, space: ActionSpace) -> Striding:
        return Striding(self.learner.init(x0, space), first_stride(x0, jnp), jnp.zeros_like(x0))

    def iterate(self, state: Striding, space: ActionSpace) -> Array:
        return self.learner.iterate(state.inner, space)

    def ask(self, state: Striding, turn: Turn) -> Array:
        return self.learner.ask(state.inner, self._later(turn))

    def tell(self, state: Striding, feedback: Array, turn: Turn) -> Striding:
        space = turn.space
        x = self.iterate(state, space)
        told = self.learner.tell(state.inner, feedback, self._later(turn))
        from_payoffs = self.feedback == "payoff"
        heading = self.moving * jnp.sign(told.x - x if from_payoffs else feedback)
        x, stride = stride_on(x, state.stride, state.heading, heading, space.project, jnp)
        opened = told._replace(x=x) if from_payoffs else self.learner.init(x, space)
        inner = jax.tree.map(lambda early, late: jnp.where(turn.k < self.rounds, early, late), opened, told)
        stride = jnp.where(turn.k < self.rounds, stride, state.stride)
        return Striding(inner, stride, jnp.where(heading == 0, state.heading, heading))

    def __repr__(self) -> str:
        return f"Homing(learner={self.learner}, rounds={self.rounds})"

    def _later(self, turn: Turn) -> Turn:
        return turn._replace(k=turn.k - self.rounds)


def players_coordinates(game: Game) -> Floats:
    """1 for each coordinate of an action, and 0 for each price."""
    return (np.arange(game.dimension) < game.original.dimension).astype(float)


def first_stride(x0: Any, xp: Any) -> Any:
    return FIRST_STRIDE * xp.where(x0 == 0, 1.0, abs(x0))


def stride_on(x: Any, stride: Any, before: Any, heading: Any, project: Any, xp: Any) -> tuple[Any, Any]:
    """The next action and stride, in NumPy or in JAX. `before` is the last heading."""
    wanted = stride * xp.where(heading * before < 0, SHORTER, LONGER)
    move = (project(x + CAUTION * wanted * heading) - x) / CAUTION
    return x + move, xp.where(move == 0, stride, xp.maximum(abs(move), FINEST * abs(x)))
