"""Imperfect systems: feedback that arrives late, and players who miss rounds."""

from dataclasses import field, replace
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import floats, whole
from nashlearn.core.errors import InputError
from nashlearn.games.game import Game
from nashlearn.games.players import Players
from nashlearn.games.scales import Scales
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Turn
from nashlearn.learners.wrapper import Wrapper

LONGEST_DELAY = 10_000


class Waiting(NamedTuple):
    inner: Any
    queue: Array  # for each coordinate, the feedback of 1, 2, ... rounds ago


class Delayed(Wrapper):
    """Each player hears its gradient `rounds` rounds late: one number, or one each. Until then it hears zero."""

    rounds: Any = 1
    static: ClassVar = ("rounds",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learner.feedback != "gradient":
            raise InputError("Delayed needs a gradient learner: a late payoff would be credited to the wrong probe.")
        given = floats(self.rounds, "Delayed rounds")
        delays = tuple(whole(each, "Delayed rounds", at_most=LONGEST_DELAY) for each in np.atleast_1d(given).tolist())
        self.assign(rounds=delays if given.ndim else delays[0])

    def complete(self, scales: Scales) -> Self:
        # To second order, a delay of d multiplies the overshoot of a step by 1 + 2 d.
        return super().complete(replace(scales, constant=scales.constant / (1 + 2 * np.max(self.rounds, initial=0))))

    def placed(self, game: Game) -> Self:
        rounds = _by_player(self.rounds, "Delayed rounds", game)
        return super().placed(game).replace(rounds=tuple(rounds.tolist()) if rounds.ndim else self.rounds)

    def init(self, x0: Array, space: ActionSpace) -> Waiting:
        return Waiting(self.learner.init(x0, space), jnp.zeros((len(x0), max(1, np.max(self.rounds)))))

    def iterate(self, state: Waiting, space: ActionSpace) -> Array:
        return self.learner.iterate(state.inner, space)

    def ask(self, state: Waiting, turn: Turn) -> Array:
        return self.learner.ask(state.inner, turn)

    def tell(self, state: Waiting, feedback: Array, turn: Turn) -> Waiting:
        sent, players = jnp.concatenate([feedback[:, None], state.queue], axis=1), turn.space.players
        if isinstance(self.rounds, int):
            heard = sent[:, self.rounds]
        else:
            delays = np.append(self.rounds, 0)[players.owners]  # the use of shared limits is measured at once
            heard = sent[np.arange(players.dimension), delays]
        return Waiting(self.learner.tell(state.inner, heard, turn), sent[:, :-1])


class Intermittent(Wrapper):
    """A player takes part in a round with this `probability`: one number, or one each.

    A player who misses a round still acts, but hears nothing and keeps its state. Steps follow the common clock.
    """

    probability: Any = 0.5
    threshold: Any = field(default=None, init=False)  # a standard normal is below it with that probability

    def __post_init__(self) -> None:
        super().__post_init__()
        chance = floats(self.probability, "Intermittent probability")
        if chance.ndim > 1 or not ((chance >= 0) & (chance <= 1)).all():
            raise InputError("Intermittent probability must be one number or one for each player, from 0 to 1.")
        inverse = [NormalDist().inv_cdf(p) if 0 < p < 1 else (p - 0.5) * np.inf for p in chance.ravel().tolist()]
        self.assign(probability=chance if chance.ndim else float(chance), threshold=np.reshape(inverse, chance.shape))

    def placed(self, game: Game) -> Self:
        threshold = _by_player(self.threshold, "Intermittent probability", game)
        inner = self.learner
        while isinstance(inner, Wrapper):
            inner = inner.learner
        if getattr(inner, "probes", None) == "orthogonal":
            raise InputError('Orthogonal probes cancel only if no round is missed. Use probes="residual".')
        return super().placed(game).replace(threshold=threshold)

    def draws(self, space: ActionSpace) -> int:
        # One more for each coordinate, not each player, so that a live player finds its own by its index.
        return self.learner.draws(space) + space.players.dimension

    def ask(self, state: Any, turn: Turn) -> Array:
        return self.learner.ask(state, _split(turn)[1])

    def tell(self, state: Any, feedback: Array, turn: Turn) -> Any:
        (luck, inner), players, threshold = _split(turn), turn.space.players, self.threshold
        if jnp.ndim(threshold):  # the prices of shared limits never miss a round
            threshold = jnp.append(threshold, jnp.inf)[: len(players)]
        present = luck[players.starts] < threshold
        told = self.learner.tell(state, feedback, inner)
        return jax.tree.map(lambda new, old: jnp.where(self._rows(present, new.shape, players), new, old), told, state)

    def _rows(self, present: Array, shape: tuple[int, ...], players: Players) -> Array:
        """Which rows of a part of the learner's state belong to players who are present."""
        if shape[:1] not in ((len(players),), (players.dimension,)):
            raise InputError(
                f"Intermittent cannot hold back single players of {self.learner}: its state does not have a row for "
                "each player or coordinate. With Optax, that takes players of equal size."
            )
        rows = present if shape[0] == len(players) else players.spread(present)
        return rows.reshape(-1, *[1] * (len(shape) - 1))

    def __repr__(self) -> str:
        shown = np.array2string(np.asarray(self.probability), threshold=8, separator=", ")
        return f"Intermittent(learner={self.learner}, probability={shown})"


def _split(turn: Turn) -> tuple[Array, Turn]:
    """Each coordinate's last draw, and the turn with the others."""
    normals = turn.normals.reshape(turn.space.players.dimension, -1)
    return normals[:, -1], turn._replace(normals=normals[:, :-1].ravel())


def _by_player(values: Any, name: str, game: Game) -> np.ndarray:
    """One value for all players, or one each. Beside prices it is always one each, so that they are left out."""
    count = len(game.original.players)
    if np.ndim(values) and len(values) != count:
        raise InputError(f"{name} lists {len(values)} numbers for {count} players. Give one, or one for each.")
    return np.asarray(values) if game.original is game else np.full(count, values)
