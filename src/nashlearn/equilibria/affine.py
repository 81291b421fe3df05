"""Recognise an affine gradient from the operations that compute it. No sample could establish that."""

import functools
import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from nashlearn.compiler.tracing import Operation, interpret
from nashlearn.core.errors import InputError
from nashlearn.core.inheritance import behaves_as
from nashlearn.core.pytree import in_float64
from nashlearn.core.types import Floats
from nashlearn.equilibria.jacobian import derivatives_along, effort
from nashlearn.games.functions import UtilityGame
from nashlearn.games.game import Game
from nashlearn.games.quadratic import QuadraticGame

DENSE_LIMIT = 1000  # coordinates up to which a matrix is kept whole
PROBING_WORK = 1e8  # for reading the matrix off column by column
MAX_ENTRIES = 1_000_000
COLUMNS = 250

# An index or a condition that depends on x has passed through a comparison or a rounding, so its degree is infinite.
LINEAR = frozenset(
    """add add_any sub neg copy reshape broadcast_in_dim transpose squeeze slice rev pad tile split unstack stack
    concatenate reduce_sum cumsum select_n gather scatter scatter-add dynamic_slice dynamic_update_slice
    stop_gradient""".split()  # noqa: SIM905
)
BILINEAR = frozenset({"mul", "dot_general", "conv_general_dilated"})

_quadratic: "weakref.WeakKeyDictionary[Game, QuadraticGame | None]" = weakref.WeakKeyDictionary()


@in_float64
def as_quadratic(game: Game) -> QuadraticGame | None:
    """The game itself, or a QuadraticGame with the same gradient, sets and limits.

    None if the gradient is not established to be affine, if the game is random, or if its matrix is large and full.
    """
    if isinstance(game, QuadraticGame):
        return _unchanged(game)
    if game not in _quadratic:
        _quadratic[game] = None if game.random or game.dimension**2 * effort(game) > PROBING_WORK else _converted(game)
    return _quadratic[game]


def expected_quadratic(game: Game) -> QuadraticGame | None:
    """`as_quadratic`, but a random game stands for its mean."""
    mean = as_quadratic(game.mean or game)
    return mean and mean.replace(space=game.space, shared=game.shared)


@in_float64
def is_affine(game: Game) -> bool:
    """Whether the expected gradient is established to be affine."""
    game = game.mean or game
    if isinstance(game, QuadraticGame):
        return bool(_unchanged(game))
    if game.sampled or game.black_box:
        return False
    # The sum of the utilities meets every operation that any of them does, without a loop over the players.
    field = (lambda game, x: jax.grad(lambda x: game.payoffs(x).sum())(x)) if isinstance(game, UtilityGame) else _field
    values = [*jax.tree.leaves(game), _Term(1)]
    return _degree(interpret(field, (game, np.zeros(game.dimension)), values, _rule, final=False)) <= 1


def _unchanged(game: QuadraticGame) -> QuadraticGame:
    if not behaves_as(game, QuadraticGame, "field", "draw_field"):
        raise InputError(
            f"{type(game).__name__} changes the gradient of QuadraticGame, so its matrix no longer describes it. "
            "Build it with Game.from_gradient."
        )
    return game


def _field(game: Game, x: Any) -> jax.Array:
    return game.field(x)


@dataclass(frozen=True)
class _Term:
    """An array of polynomials in x. A constant's value is computed only if it turns out to be an exponent."""

    degree: float
    value: Callable[[], Any] = lambda: None


def _degree(operand: Any) -> float:
    return operand.degree if isinstance(operand, _Term) else 0


def _value(operand: Any) -> Any:
    return operand.value() if isinstance(operand, _Term) else operand


def _rule(operation: Operation, operands: list[Any]) -> list[_Term]:
    results = range(len(operation.shapes))
    if any(map(_degree, operands)):
        return [_Term(_result_degree(operation, operands)) for _ in results]
    values = functools.cache(lambda: operation(*map(_value, operands)))
    return [_Term(0, functools.partial(lambda index: values()[index], index)) for index in results]


def _result_degree(operation: Operation, operands: list[Any]) -> float:
    name, degrees = operation.name, [_degree(operand) for operand in operands]
    if name in LINEAR or (name == "convert_element_type" and operation.params["new_dtype"] == np.float64):
        return max(degrees)
    if name in BILINEAR:
        return sum(degrees)
    if name == "div" and not degrees[1]:
        return degrees[0]
    if name in ("square", "integer_pow") or (name == "pow" and not degrees[1]):
        exponent = np.asarray(_value(operands[1]) if name == "pow" else operation.params.get("y", 2))
        if ((exponent >= 0) & (exponent % 1 == 0)).all():
            return degrees[0] * max(float(exponent.max()), 1)
    return math.inf


def _converted(game: Game) -> QuadraticGame | None:
    if not is_affine(game):
        return None
    size = game.dimension
    b, A = _columns(game, 0, size) if size <= DENSE_LIMIT else _sparse_columns(game)
    if A is None or not np.isfinite(b.sum() + A.sum()):
        return None
    return QuadraticGame(A, b, game.sizes).replace(space=game.space, shared=game.shared, constant=game.constant)


def _columns(game: Game, first: int, count: int) -> tuple[Floats, Floats]:
    b, images = _images(game, np.eye(count, game.dimension, first))
    return np.array(b), np.array(images).T


def _sparse_columns(game: Game) -> tuple[Floats, Any]:
    import scipy.sparse

    size, parts = game.dimension, []
    for first in range(0, size, COLUMNS):
        b, columns = _columns(game, first, COLUMNS)
        parts.append(scipy.sparse.csc_array(columns))
        if sum(part.nnz for part in parts) > MAX_ENTRIES * (first + COLUMNS) / size:
            return b, None
    return b, scipy.sparse.hstack(parts, format="csc")[:, :size]


@jax.jit
def _images(game: Game, directions: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Derivatives, because a difference of values would lose the digits of A to a large b."""
    return derivatives_along(game, jax.numpy.zeros(game.dimension), directions)
