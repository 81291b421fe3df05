"""Players who miss rounds."""

import math
from dataclasses import field
from statistics import NormalDist
from typing import ClassVar, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Setting, setting
from nashlearn.core.types import Floats, Tree
from nashlearn.games.game import Game
from nashlearn.games.players import Players
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Turn
from nashlearn.learners.per_player import by_player
from nashlearn.learners.wrapper import LearnerSetting, Wrapper


class Intermittent(Wrapper):
    """Each player takes part in a round only with some probability, independently of the others.

    A player who misses a round still acts, but hears nothing and keeps its state. Steps follow the common clock. Use it
    to see how a learner copes with lost messages, or with players who are not always online.

    Attributes:
        learner: Any learner whose state has a row for each player or each coordinate, by default `SGD()`.
        probability: Of taking part: one number, or one for each player.
    """

    learner: LearnerSetting = setting()
    probability: Setting[ArrayLike, float | Floats] = setting(0.5)
    threshold: float | Floats = field(default=0.0, init=False)  # a standard normal is below it with that probability

    misses_rounds: ClassVar = True

    def __post_init__(self) -> None:
        super().__post_init__()
        chance = floats(self.probability, "Intermittent probability")
        if chance.ndim > 1 or not ((chance >= 0) & (chance <= 1)).all():
            raise InputError("Intermittent probability must be one number or one for each player, from 0 to 1.")
        quantiles = [_normal_quantile(each) for each in chance.ravel().tolist()]
        self.assign(probability=chance if chance.ndim else float(chance))
        self.assign(threshold=np.reshape(quantiles, chance.shape))

    def draws(self, space: ActionSpace) -> int:
        # One more for each coordinate, not each player, so that a live player finds its own by its index.
        return self.learner.draws(space) + space.players.dimension

    def ask(self, state: Tree, turn: Turn) -> Array:
        _, inner_turn = _split_draws(turn)
        return self.learner.ask(state, inner_turn)

    def tell(self, state: Tree, feedback: Array, turn: Turn) -> Tree:
        players = turn.space.players
        own_draws, inner_turn = _split_draws(turn)
        threshold = jnp.asarray(self.threshold)
        if threshold.ndim:  # the prices of shared limits never miss a round
            threshold = jnp.append(threshold, jnp.inf)[: len(players)]
        present = own_draws[players.starts] < threshold
        told = self.learner.tell(state, feedback, inner_turn)

        def where_present(new: Array, old: Array) -> Array:
            return jnp.where(self._mask(present, new.shape, players), new, old)

        return jax.tree.map(where_present, told, state)

    def _mask(self, present: Array, shape: tuple[int, ...], players: Players) -> Array:
        """Which rows of a part of the learner's state belong to players who are present."""
        if shape[:1] not in ((len(players),), (players.dimension,)):
            raise InputError(
                f"Intermittent cannot hold back single players of {self.learner}: its state does not have a row for "
                "each player or coordinate. With Optax, that takes players of equal size."
            )
        rows = present if shape[0] == len(players) else players.spread(present)
        other_axes = [1] * (len(shape) - 1)
        return rows.reshape(-1, *other_axes)

    def placed(self, game: Game) -> Self:
        threshold = by_player(self.threshold, "Intermittent probability", game)
        self.learner.check_missed_rounds()
        return super().placed(game).replace(threshold=threshold)

    def __repr__(self) -> str:
        shown = np.array2string(np.asarray(self.probability), threshold=8, separator=", ")
        return f"Intermittent(learner={self.learner}, probability={shown})"


def _normal_quantile(probability: float) -> float:
    if probability == 0:
        return -math.inf
    if probability == 1:
        return math.inf
    return NormalDist().inv_cdf(probability)


def _split_draws(turn: Turn) -> tuple[Array, Turn]:
    """Each coordinate's last draw, and the turn with the others."""
    normals = turn.normals.reshape(turn.space.players.dimension, -1)
    return normals[:, -1], turn._replace(normals=normals[:, :-1].ravel())
