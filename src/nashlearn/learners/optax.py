"""Any Optax optimiser as a learner. Nothing here imports Optax: an optimiser is a pair of functions."""

import functools
from dataclasses import field
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64, is_key
from nashlearn.core.types import Integers
from nashlearn.games.players import Players
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn


class Optimising(NamedTuple):
    x: Array
    memory: list[Any]  # the optimiser's states, stacked for each size of player


class Optax(Learner, listed=False):
    """Each player runs its own copy of `optimiser` on its negated gradient, and projects.

    So a norm taken by the optimiser, as in clipping, is the player's own. `steps` multiplies its updates. Each new
    optimiser object compiles afresh; a new `steps` does not.
    """

    steps: Any = field(default=1.0, kw_only=True)
    optimiser: Any = None
    turns: bool = field(default=False, init=False)  # whether it moves in another direction than the gradient's
    static: ClassVar = ("optimiser", "turns")

    def __post_init__(self) -> None:
        if not all(callable(getattr(self.optimiser, name, None)) for name in ("init", "update")):
            raise InputError(
                f"Optax takes an optimiser such as optax.adam(0.01), not {self.optimiser!r}. "
                "Install Optax with: pip install 'nashlearn[optax]'"
            )
        self.assign(steps=1.0 if self.steps is None else self.steps, turns=_turns(self.optimiser))
        super().__post_init__()

    def init(self, x0: Array, space: ActionSpace) -> Optimising:
        if self.turns and not space.is_box:
            raise InputError(
                "This optimiser rescales each coordinate, so projecting its moves onto a simplex, ball or budget "
                "would stop away from the equilibrium. Use NormalMap(Optax(optimiser))."
            )
        x = jnp.asarray(x0)
        return Optimising(x, [jax.vmap(self.optimiser.init)(x[rows]) for rows in _alike(space.players)])

    def iterate(self, state: Optimising, space: ActionSpace) -> Array:
        return state.x

    def tell(self, state: Optimising, feedback: Array, turn: Turn) -> Optimising:
        groups, moves, memory = _alike(turn.space.players), [], []
        for rows, before in zip(groups, state.memory, strict=True):
            move, after = jax.vmap(self.optimiser.update)(-feedback[rows], before, state.x[rows])
            moves.append(move.ravel())
            memory.append(jax.tree.map(lambda new, old: new.astype(old.dtype), after, before))
        move = jnp.concatenate(moves)[np.argsort(np.concatenate(groups, axis=None))]
        return Optimising(turn.space.project(state.x + turn.rates * move), memory)

    def __repr__(self) -> str:
        return f"Optax(<optimiser>, steps={self.steps})"


@functools.lru_cache(maxsize=64)
@in_float64
def _turns(optimiser: Any) -> bool:
    """Try the optimiser on a steady gradient, and refuse one that players could not run."""

    def third_move(gradient: Array) -> Array:
        memory = optimiser.init(0 * gradient)
        if any(map(is_key, jax.tree.leaves(memory))):
            raise InputError("This optimiser draws random numbers, which all replicas would share. Use noise= instead.")
        for _ in range(3):
            move, memory = optimiser.update(gradient, memory, 0 * gradient)
        return move

    try:
        short, long = np.array(jax.jit(third_move)(np.array([1.0, 1000.0])))
    except TypeError as error:
        raise InputError(f"Players see only gradients, and this optimiser needs more: {error}") from None
    return not np.isclose(1000 * short, long, atol=0)


def _alike(players: Players) -> list[Integers]:
    """For each size of player, a row of coordinates for each such player."""
    return [players.starts[players.sizes == size, None] + np.arange(size) for size in np.unique(players.sizes)]
