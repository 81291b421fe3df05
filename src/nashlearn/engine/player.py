"""One player in a live system. It runs the same learner code as the simulator."""

import functools
import math
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core import netcdf
from nashlearn.core.checks import floats, whole
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.core.pytree import in_float64
from nashlearn.core.types import Floats
from nashlearn.engine import philox
from nashlearn.engine.player_file import decode, encode
from nashlearn.games.sets.action_set import ActionSet
from nashlearn.games.view import PlayerView
from nashlearn.learners.learner import Learner, Turn

LEARNER_STREAM = 1
BLOCK_ROUNDS = 256
BLOCK_NUMBERS = 2**16


class Player:
    """Holds only its own state and hears only its own feedback: `ask` for an action, play it, `tell` what came back.

    Args:
        learner: With every setting given, since a lone player cannot see the game. `nashlearn.plan` supplies them.
        x0: Its own start: a number, or one for each of its coordinates.
        actions: Its own action set.
        seed: With `index`, it decides the learner's random draws, as it does for the first replica of `learn`.
        index: The place of its first coordinate in the joint action. Learners that probe or draw need it.
        dimension: The number of coordinates of all players together. Orthogonal probes need it.
    """

    @in_float64
    def __init__(
        self,
        learner: Learner,
        x0: Any,
        actions: ActionSet | None = None,
        seed: int = 0,
        *,
        index: int | None = None,
        dimension: int | None = None,
    ) -> None:
        if not isinstance(learner, Learner):
            raise InputError(f"learner must be a learner such as SGD(0.1), not {learner!r}.")
        if learner.missing:
            raise InputError(
                f"A lone player cannot see the game, so it cannot derive these settings of {learner}: "
                f"{', '.join(learner.missing)}. Give them, or take the learner from plan(...).learner or from "
                "learn(...).learner on a model of the game."
            )
        if actions is not None and not isinstance(actions, ActionSet):
            raise InputError("actions must be this player's own set, such as Box(0, 1), or None.")
        start = np.atleast_1d(floats(x0, "x0"))
        if start.ndim > 1 or not start.size:
            raise InputError(f"x0 has shape {start.shape}. Give this player's own start: a number or a flat list.")
        index = None if index is None else whole(index, "index", at_most=2**24)
        dimension = None if dimension is None else whole(dimension, "dimension", at_least=1, at_most=2**31)
        view = PlayerView(start.size, actions, index, dimension)
        self.learner, self.actions, self.seed = learner, actions, whole(seed, "seed", at_most=2**64 - 1)
        self.index, self.dimension, self._start = index, dimension, view.space.start(start)
        learner.check_space(view.space)
        self._placed = learner.placed(view)
        self._heard = 1 if learner.feedback == "payoff" else start.size
        self._draws = self._placed.draws(view.space)
        # Draws go coordinate by coordinate, so a player's own are one stretch of the simulator's.
        self._skipped = self._draws // start.size * view.agreed_index() if self._draws else 0

        state = _init(self._placed, self._start, view.space)
        rates = jax.tree.map(lambda rate: rate[0], self._placed.schedule(np.arange(1)))
        fixed, structure = jax.tree.flatten((self._placed, view.space))
        types = tuple((np.shape(rate), np.result_type(rate)) for rate in jax.tree.leaves(rates))
        ask, self._tell, self._iterate = _compiled(
            structure, jax.tree.structure(state), jax.tree.structure(rates), types, self._heard
        )
        self._fixed = _on_cpu(fixed)
        self._block: tuple[int, Floats] = 0, np.zeros((0, 0))
        leaves, row = _on_cpu(jax.tree.leaves(state)), self._turns(0, 1)[0]
        self._now = 0, leaves, np.asarray(ask(self._fixed, leaves, row))  # one value, so that Ctrl-C cannot split it
        self._tell(self._fixed, leaves, np.zeros(self._heard + 2 * row.size))  # compile before the first live round

    @property
    def round(self) -> int:
        """How many times it has been told."""
        return self._now[0]

    @property
    @in_float64
    def iterate(self) -> Floats:
        """Its estimate of its equilibrium action. Learners that probe or look ahead play a little away from it."""
        return np.array(self._iterate(self._fixed, self._now[1]))

    def ask(self) -> Floats:
        """The action to play. It stays the same until the next `tell`."""
        return self._now[2].copy()

    @in_float64
    def tell(self, feedback: Any) -> None:
        """Learn from the gradient at the action asked for, or from its payoff. What is refused changes nothing."""
        heard, (k, state, _) = floats(feedback, "feedback"), self._now
        if heard.ndim > 1 or heard.size != self._heard:
            wanted = "one number" if self._heard == 1 else f"a flat list of {self._heard} numbers"
            raise InputError(f"feedback has shape {heard.shape}. Give this player's {self.learner.feedback}: {wanted}.")
        *state, played = self._tell(self._fixed, state, np.concatenate((heard, self._turns(k, 2)), axis=None))
        action = np.asarray(played)
        if not np.isfinite(action).all():
            raise InputError(f"This feedback would make the learner overflow in round {k:,}. Check it, and the steps.")
        self._now = k + 1, state, action

    def _turns(self, k: int, count: int) -> Floats:
        """A row for each of `count` rounds from k: the round, its rates and its draws. They are made in blocks."""
        first, rows = self._block
        if k + count > first + len(rows):
            try:
                rows = self._rows(k, max(2, min(BLOCK_ROUNDS, BLOCK_NUMBERS // (1 + self._skipped + self._draws))))
            except InputError:  # a step function need not be defined beyond the rounds that are played
                rows = self._rows(k, count)
            self._block = first, rows = k, rows
        return rows[k - first : k - first + count]

    def _rows(self, first: int, count: int) -> Floats:
        k = np.arange(first, first + count)
        columns = [k, *jax.tree.leaves(self._placed.schedule(k))]
        if self._draws:
            normals = philox.normals(self.seed, LEARNER_STREAM, first, count, self._skipped + self._draws)
            columns.append(normals[:, self._skipped :])
        return np.column_stack(columns).astype(float)

    def save(self, path: PathLike) -> None:
        """Write a netCDF file, atomically, from which `load` goes on bit for bit."""

        k, state, action = self._now
        arrays = {f"state_{i}": np.asarray(leaf) for i, leaf in enumerate(state)}
        arrays |= {"x0": self._start, "action": action, "turn": self._turns(k, 1)[0]}
        variables = {name: ([f"{name}_axis{axis}" for axis in range(a.ndim)], a) for name, a in arrays.items()}
        header = {"learner": encode(self.learner), "text": repr(self.learner), "actions": encode(self.actions)}
        header |= {
            "round": k,
            "states": len(state),
            "seed": self.seed,
            "index": self.index,
            "dimension": self.dimension,
        }
        netcdf.write(path, variables, {}, netcdf.attributes("player", header))

    @classmethod
    @in_float64
    def load(cls, path: PathLike, learner: Learner | None = None) -> Self:
        """A saved player. Files hold no code, so give `learner` again if it has a step function or an optimiser."""
        data, header = netcdf.read(path, "player")
        learner = learner or decode(header["learner"], f"Give it again: Player.load(path, learner={header['text']}).")
        actions = decode(header["actions"], "Only nashlearn's own action sets can be loaded.")
        player = cls(
            learner, data["x0"].values, actions, header["seed"], index=header["index"], dimension=header["dimension"]
        )
        state = [data[f"state_{i}"].values for i in range(header["states"])]
        fits = [(leaf.shape, leaf.dtype) for leaf in state] == [(leaf.shape, leaf.dtype) for leaf in player._now[1]]
        same = fits and repr(learner) == header["text"]
        if not same or not np.allclose(player._turns(header["round"], 1)[0], data["turn"].values, rtol=1e-6, atol=0):
            raise InputError(f"{path} was saved with another learner or other steps: {header['text']}. Give the same.")
        player._now = header["round"], _on_cpu(state), data["action"].values
        return player

    def __repr__(self) -> str:
        return f"Player({self.learner}, round {self.round:,}, action {np.array2string(self._now[2], threshold=8)})"


_init = jax.jit(lambda learner, x0, space: learner.init(x0, space))


def _on_cpu(leaves: list[Any]) -> list[Array]:
    """A round is too small to be worth a trip to a GPU."""
    return [jax.device_put(np.array(leaf), jax.devices("cpu")[0]) for leaf in leaves]


@functools.lru_cache(maxsize=64)
def _compiled(structure: Any, state_structure: Any, rate_structure: Any, types: Any, heard: int) -> tuple[Any, ...]:
    """`ask`, `tell` and `iterate` on flat lists and one packed row, which JAX dispatches fastest."""
    ends = np.cumsum([1, *(math.prod(shape) for shape, _ in types)])

    def turn(space: Any, row: Array) -> Turn:
        k, *rates, normals = jnp.split(row, ends)
        typed = (rate.reshape(shape).astype(dtype) for rate, (shape, dtype) in zip(rates, types, strict=True))
        return Turn(k[0].astype(int), rate_structure.unflatten(typed), space, normals)

    def ask(fixed: list[Array], state: list[Array], row: Array) -> Array:
        learner, space = structure.unflatten(fixed)
        return learner.ask(state_structure.unflatten(state), turn(space, row))

    def tell(fixed: list[Array], state: list[Array], packed: Array) -> list[Array]:
        (learner, space), (now, following) = structure.unflatten(fixed), packed[heard:].reshape(2, -1)
        told = jax.tree.leaves(learner.tell(state_structure.unflatten(state), packed[:heard], turn(space, now)))
        finite = jnp.stack([jnp.isfinite(leaf).all() for leaf in told]).all()
        return [*told, jnp.where(finite, ask(fixed, told, following), jnp.nan)]

    def iterate(fixed: list[Array], state: list[Array]) -> Array:
        learner, space = structure.unflatten(fixed)
        return learner.iterate(state_structure.unflatten(state), space)

    return jax.jit(ask), jax.jit(tell), jax.jit(iterate)
