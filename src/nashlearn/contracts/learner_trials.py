"""Play a learner for a few rounds on made-up feedback, so that its promises can be checked."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.types import Floats, Integers, Tree
from nashlearn.games.game import Game
from nashlearn.games.noise import FeedbackKind
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.games.scales import Scales
from nashlearn.games.sets.action_set import ActionSet
from nashlearn.games.sets.ball import Ball
from nashlearn.games.sets.box import Box
from nashlearn.games.sets.simplex import Simplex
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Constraints, Learner, Turn

ROUNDS = 24  # more than one cycle of orthogonal probes, which takes 16 here
SIZES = (3, 2, 1)  # unequal, since equal players hide a wrong axis
ROTATION = 0.25  # of the players' effect on each other, beside their own curvature of 1
SCALES = Scales(constant=0.5, distance=1.0, variance=1.0, growth=0.0, relative=0.0, rounds=ROUNDS)  # about the game's

Sets = list[ActionSet | None]


def sets_for(constraints: Constraints) -> Sets:
    """An action set for each player, as varied as the learner allows."""
    if constraints == Constraints.NONE:
        return [None for _ in SIZES]
    if constraints == Constraints.BOXES:
        return [Box(0, 1), Box(-1, [1, 2]), Box(-1, 1)]
    if constraints == Constraints.REQUIRED:
        return [Simplex(), Simplex(2), Box(0, 1)]
    return [Simplex(), Ball(1), Box(-1, 1)]


def trial_game(sets: Sets | None, random: np.random.Generator) -> Game:
    """A strongly monotone game whose players affect each other unequally."""
    dimension = sum(SIZES)
    between_players = ROTATION * np.triu(random.normal(size=(dimension, dimension)), max(SIZES))
    A = between_players - between_players.T - np.eye(dimension)
    return QuadraticGame(A, random.normal(size=dimension), SIZES, actions=sets)


class Path(NamedTuple):
    """A joint action for each round."""

    played: Floats
    iterates: Floats


class Trial:
    """A complete learner in a game, with its rates, its draws and some feedback fixed for every round."""

    def __init__(self, learner: Learner, game: Game, random: np.random.Generator) -> None:
        self.learner = learner.placed(game)
        self.game = game
        self.x0 = game.space.start()
        self.rates = self.learner.schedule(np.arange(ROUNDS))
        self.normals = random.normal(size=(ROUNDS, self.learner.draws(game.space)))
        self.feedback = random.normal(size=(ROUNDS, len(self.hearers)))

    @property
    def hearers(self) -> Integers:
        """The player who hears each number of the feedback."""
        if self.learner.feedback == FeedbackKind.PAYOFF:
            return np.arange(len(self.game.players))
        return self.game.players.owners

    def first_round(self) -> tuple[Tree, Tree, Array, Array]:
        """The state before and after round 0, the action played and the iterate. It is meant to be traced."""
        space = self.game.space
        rates = jax.tree.map(lambda rate: jnp.asarray(rate[0]), self.rates)
        turn = Turn(jnp.asarray(np.int64(0)), rates, space, jnp.asarray(self.normals[0]))
        before = jax.tree.map(jnp.asarray, self.learner.init(jnp.asarray(self.x0), space))
        after = self.learner.tell(before, jnp.asarray(self.feedback[0]), turn)
        return before, after, self.learner.ask(before, turn), self.learner.iterate(before, space)

    def play(self, x0: Floats, feedback: Floats) -> Path:
        played, iterates = _play(self.learner, self.game.space, x0, self.rates, self.normals, feedback)
        return Path(np.array(played), np.array(iterates))


@jax.jit
def _play(
    learner: Learner, space: ActionSpace, x0: Array, rates: Tree, normals: Array, feedback: Array
) -> tuple[Array, Array]:
    def one_round(state: Tree, given: tuple[Array, Tree, Array, Array]) -> tuple[Tree, tuple[Array, Array]]:
        k, rates, normals, feedback = given
        turn = Turn(k, rates, space, normals)
        played = learner.ask(state, turn)
        state = learner.tell(state, feedback, turn)
        return state, (played, learner.iterate(state, space))

    _, path = jax.lax.scan(one_round, learner.init(x0, space), (jnp.arange(ROUNDS), rates, normals, feedback))
    return path
