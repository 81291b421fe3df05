"""Games in which players meet only through the sum of their actions."""

from collections.abc import Callable, Mapping
from typing import Any, Unpack

import jax
import numpy as np
from jax import Array

from nashlearn.compiler.indices import INDEXING, check_indices
from nashlearn.compiler.tracing import Traced, example_key, takes_key, trace
from nashlearn.core.checks import floats, whole
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64
from nashlearn.games.functions import shaped
from nashlearn.games.game import Game, Options
from nashlearn.games.mean import check_mean


class AggregativeGame(Game):
    """Player i maximises utility(own, total, params[i]), where total sums all players' actions, its own included.

    `own` and `total` have shape (size,). `params` is an array with one row for each player, or a dict or tuple of
    such arrays. A utility with a fourth argument gets the player's own JAX key, and makes the game random.
    A round costs time linear in the number of players.
    """

    utility: Traced
    params: Any

    def __init__(self, utility: Callable[..., Any], params: Any, size: int = 1, **options: Unpack[Options]) -> None:
        size, columns, random = whole(size, "size", at_least=1), _columns(params), takes_key(utility, "utility", 3)
        counts = {column.shape[:1] for column in jax.tree.leaves(columns)}
        if len(counts) != 1 or counts & {(), (0,)}:
            raise InputError("params needs one row for each player, and equally many rows in each of its arrays.")
        super().__init__(np.full(counts.pop(), size), random=random, **options)

        def one(own: Array, total: Array, row: Any, key: Array | None) -> Array:
            value = utility(own, total, row, key) if random else utility(own, total, row)
            return shaped(value, "utility", (), "one number: sum over the player's coordinates")

        action, row = np.zeros(size), jax.tree.map(lambda column: column[0], columns)
        self.assign(utility=trace(one, "utility", action, action, row, example_key() if random else None))
        self.assign(params=columns)
        if self.utility.operations & INDEXING:  # a player's parameters may serve as indices
            self._check_indices(one)
        check_mean(self)

    @in_float64
    def _check_indices(self, utility: Callable[..., Array]) -> None:
        def everyone(params: Any, x: Array, key: Array | None) -> Array:
            return self.replace(params=params)._each(utility, x, key)

        traced = jax.make_jaxpr(everyone)(self.params, np.zeros(self.dimension), example_key() if self.random else None)
        check_indices(traced, "utility", jax.tree.leaves(self.params))

    def draw_field(self, x: Array, key: Array | None) -> Array:
        direct, through_total = self._each(jax.grad(self.utility, argnums=(0, 1)), x, key)
        return (direct + through_total).ravel()

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        return self._each(self.utility, x, key)

    def _each(self, function: Callable[..., Any], x: Array, key: Array | None) -> Any:
        actions = x.reshape(len(self.players), -1)
        keys = None if key is None else jax.random.split(key, len(actions))
        return jax.vmap(function, in_axes=(0, None, 0, 0))(actions, actions.sum(axis=0), self.params, keys)


def _columns(params: Any) -> Any:
    if isinstance(params, list) and params and all(isinstance(row, Mapping) for row in params):
        params = {name: [row.get(name) for row in params] for name in params[0]}
    if isinstance(params, Mapping):
        return {name: floats(column, f"params[{name!r}]") for name, column in params.items()}
    if isinstance(params, tuple) and all(getattr(column, "ndim", 0) for column in params):
        return tuple(floats(column, f"params[{index}]") for index, column in enumerate(params))
    return floats(params, "params")
