"""A game's gradient and its derivative at a point: a matrix for a small game, products alone for a large one."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from nashlearn.compiler.tracing import Operation, interpret
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.functions import UtilityGame
from nashlearn.games.game import MEAN_SAMPLES, Game
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.numerics.operators import Operator
from nashlearn.numerics.sizes import DENSE_JACOBIAN_LIMIT

BATCH_ENTRIES = 2**20
SAMPLED_LIMIT = 500 * MEAN_SAMPLES


def effort(game: Game) -> float:
    """The cost of a gradient, beside that of a game whose cost is in proportion to its coordinates."""
    game = game.original.mean or game.original
    passes = len(game.players) / 10 if isinstance(game, UtilityGame) else 1  # one backward pass for each player
    return max(passes, 1) * (MEAN_SAMPLES if game.random else 1)


def require_derivatives(game: Game) -> None:
    """Refuse a game whose derivatives do not exist, or would take hours."""
    game.require_gradient()
    if game.sampled and game.dimension * effort(game) > SAMPLED_LIMIT:
        raise InputError(
            f"This random game has no mean=, so each gradient is an average of {MEAN_SAMPLES:,} samples, which is too "
            f"slow for {game.dimension:,} coordinates. Give its expectation as mean=."
        )


class Derivatives:
    """Evaluates one game many times. Use it in 64-bit mode."""

    def __init__(self, game: Game, dense_limit: int = DENSE_JACOBIAN_LIMIT) -> None:
        self.game, self.dense = game, game.dimension <= dense_limit
        self.quadratic = game if isinstance(game, QuadraticGame) else None
        # Flattened once, and large arrays moved once: either would cost more than an evaluation.
        leaves, self.structure = jax.tree.flatten(None if self.quadratic else game)
        self.leaves = [jax.device_put(leaf) if np.size(leaf) > 1000 else leaf for leaf in leaves]

    def at(self, x: Floats) -> tuple[Floats, Any]:
        """v(x) and its Jacobian: an array, a sparse matrix or an Operator."""
        if self.quadratic:
            A = self.quadratic.A
            return A @ x + self.quadratic.b, A.toarray() if self.dense and not isinstance(A, np.ndarray) else A
        if self.dense:
            both = np.asarray(_dense(self.structure, self.leaves, x))
            return both[0], both[1:].T
        return np.asarray(_forward(self.structure, self.leaves, x, x)[0]), Operator(
            (len(x), len(x)),
            lambda u: np.asarray(_forward(self.structure, self.leaves, x, u)[1]),
            lambda w: np.asarray(_backward(self.structure, self.leaves, x, w)),
        )

    def gradient(self, x: Floats) -> Floats:
        return self.at(x)[0]


def _open_field(game: Game) -> Callable[[Any], jax.Array]:
    """v, without the stop_gradient that makes a player a price taker. It would hide part of v's own derivative."""

    def rule(operation: Operation, operands: list[Any]) -> list[Any]:
        if operation.name == "custom_vjp_call":  # it has no forward derivative, but its body has
            return interpret(lambda *inner: operation(*inner), operands, operands, rule, final=True)
        return operands if operation.name == "stop_gradient" else operation(*operands)

    return lambda x: interpret(game.field, (x,), [x], rule, final=False)


def derivatives_along(game: Game, x: Any, directions: Any) -> tuple[jax.Array, jax.Array]:
    """In JAX, v(x) and its derivative along each row."""
    batch = max(int(BATCH_ENTRIES / (len(x) * effort(game))), 1)
    if batch >= len(directions):
        return jax.vmap(lambda u: jax.jvp(_open_field(game), (x,), (u,)), out_axes=(None, 0))(directions)
    return game.field(x), jax.lax.map(lambda u: jax.jvp(_open_field(game), (x,), (u,))[1], directions, batch_size=batch)


def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(game, ...)`, taking the game as its structure and its leaves."""

    def traced(structure: Any, leaves: list[Any], *rest: Any) -> Any:
        try:
            return function(structure.unflatten(leaves), *rest)
        except (ValueError, NotImplementedError) as error:
            raise InputError(
                f"certify and solve need the derivative of the game's gradient, which JAX cannot take: {error} "
                "Write that part with jax.numpy, or find the equilibrium with learn."
            ) from error

    return jax.jit(traced, static_argnums=0)


@_compiled
def _dense(game: Game, x: jax.Array) -> jax.Array:
    v, columns = derivatives_along(game, x, np.eye(len(x)))
    return jax.lax.concatenate([v[None], columns], 0)


_forward = _compiled(lambda game, x, u: jax.jvp(_open_field(game), (x,), (u,)))
_backward = _compiled(lambda game, x, w: jax.vjp(_open_field(game), x)[1](w)[0])
