"""A game's gradient and its derivative at a point: a matrix for a small game, products alone for a large one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from nashlearn.core.checks import Floats
from nashlearn.core.errors import InputError
from nashlearn.games.game import Game
from nashlearn.games.quadratic import QuadraticGame

DENSE_LIMIT = 300

Product = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Operator:
    """A square matrix that is never formed."""

    shape: tuple[int, int]
    forward: Product
    backward: Product

    def __matmul__(self, u: Floats) -> Floats:
        return self.forward(u)

    @property
    def T(self) -> "Operator":
        return Operator(self.shape, self.backward, self.forward)


def require_derivatives(game: Any, verb: str) -> None:
    if not isinstance(game, Game):
        raise InputError(f"{verb} needs a Game, not {type(game).__name__}. A ready model has its game in .game.")
    if getattr(game, "black_box", False):
        raise InputError(
            f"{verb} needs derivatives, and a black-box game has only payoffs. Write the utilities with jax.numpy "
            "and use Game.from_utilities, or learn the equilibrium with PayoffLearner."
        )


class Derivatives:
    """Evaluates one game many times. Use it in 64-bit mode."""

    def __init__(self, game: Game, dense_limit: int = DENSE_LIMIT) -> None:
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


def is_finite(jacobian: Any) -> bool:
    entries = jacobian if isinstance(jacobian, np.ndarray) else jacobian @ np.ones(jacobian.shape[1])
    return bool(np.isfinite(entries).all())


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(game, ...)`, taking the game as its structure and its leaves."""
    return jax.jit(lambda structure, leaves, *rest: function(structure.unflatten(leaves), *rest), static_argnums=0)


@compiled
def _dense(game: Game, x: jax.Array) -> jax.Array:
    v, columns = jax.vmap(lambda u: jax.jvp(game.field, (x,), (u,)), out_axes=(None, 0))(np.eye(len(x)))
    return jax.lax.concatenate([v[None], columns], 0)


_forward = compiled(lambda game, x, u: jax.jvp(game.field, (x,), (u,)))
_backward = compiled(lambda game, x, w: jax.vjp(game.field, x)[1](w)[0])
