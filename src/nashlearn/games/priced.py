"""Shared limits as prices: one more player charges for each limit, and raises the charge while it is exceeded.

Equilibria of the priced game are the variational equilibria, at which all players face the same prices. The priced
game is monotone if the game is, but in general it is not co-coercive.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.limits import SharedLimits
from nashlearn.games.matrices import Matrix, as_matrix
from nashlearn.games.noise import Feedback
from nashlearn.games.players import Players
from nashlearn.games.scales import steepness
from nashlearn.games.sets.box import Box
from nashlearn.games.sets.groups import Group
from nashlearn.games.space import ActionSpace
from nashlearn.numerics.vectors import length


class PricedGame(Game):
    """Its action is x followed by the prices divided by `units`, which lets one step suit both."""

    game: Game
    limits: SharedLimits
    transposed: Matrix
    units: Floats

    def __init__(self, game: Game, x0: Floats) -> None:
        assert game.shared is not None
        A = game.shared.A.array
        self.assign(game=game, limits=game.shared, transposed=as_matrix(A.T, "A"), units=_units(game, A, x0))
        self.assign(space=_with_prices(game.space, A.shape[0]), shared=None, constant=None, mean=None)
        self.assign(random=game.random)

    @property
    def original(self) -> Game:
        return self.game

    @property
    def sampled(self) -> bool:
        return self.game.sampled

    def prices(self, z: Any) -> Any:
        return self.units * z[self.game.dimension :]

    def excess(self, z: Array) -> Array:
        return self.limits.A @ z[: self.game.dimension] - self.limits.b

    def charged(self, z: Array, v: Array) -> Array:
        """The priced game's gradient, given the game's own."""
        return jnp.concatenate([v - self.transposed @ self.prices(z), self.units * self.excess(z)])

    def draw_field(self, x: Array, key: Array | None) -> Array:
        return self.charged(x, self.game.draw_field(x[: self.game.dimension], key))

    def field(self, x: Array) -> Array:
        return self.charged(x, self.game.field(x[: self.game.dimension]))


class PricedFeedback(Feedback, listed=False):
    """Players see their noisy gradient less the charge. The use of each limit is measured exactly."""

    noise: Feedback

    def __post_init__(self) -> None:
        if self.noise.kind != "gradient":
            raise InputError("Prices need gradient feedback, so shared limits cannot be learnt from payoffs alone.")

    def draws(self, game: Game) -> int:
        return self.noise.draws(game.original)

    def observe(self, game: Game, x: Array, normals: Array, key: Array | None) -> Array:
        assert isinstance(game, PricedGame)
        return game.charged(x, self.noise.observe(game.game, x[: game.game.dimension], normals, key))

    def variance(self, game: Game, x: Any, v: Any) -> Any:
        size = game.original.dimension
        return self.noise.variance(game.original, x[:size], v[:size])

    def terms(self) -> tuple[Any, Any, Any]:
        return self.noise.terms()

    def __repr__(self) -> str:
        return repr(self.noise)


def _units(game: Game, A: Any, x0: Floats) -> Floats:
    """Row weights that make the limits about as stiff as the game is in the direction that they push."""
    rows = np.sqrt((A * A).sum(axis=1))
    rows[rows == 0] = 1.0
    push = _strongest_push(A, rows, 1.0)
    norm, nudge, steepest = length(push) or 1.0, 1e-6 * (length(x0) or 1.0), steepness(game, x0)
    along = length(game.gradient(x0 + nudge * push / norm) - game.gradient(x0)) / nudge
    return (along if along > 1e-6 * steepest else steepest) / (2 * norm * rows)


def spectral_norm(A: Any, rows: Floats, columns: Floats) -> float:
    """About the norm of A with its rows and columns multiplied by these weights. It is 1 if A is zero."""
    return length(_strongest_push(A, 1 / rows, columns)) or 1.0


def _strongest_push(A: Any, rows: Floats, columns: Floats | float) -> Floats:
    """The power method on A with its rows divided and its columns multiplied by these weights."""
    weights = np.random.default_rng(0).uniform(0.5, 1, len(rows))
    for _ in range(20):
        push = columns * (A.T @ (weights / rows / (length(weights) or 1.0)))
        weights = A @ (columns * push) / rows
    return push


def _with_prices(space: ActionSpace, count: int) -> ActionSpace:
    size, players = space.players.dimension, Players(np.append(space.players.sizes, count))
    if space.is_box:
        lower, upper = space.bounds()
        return ActionSpace.of(players, Box(np.append(lower, np.zeros(count)), np.append(upper, np.full(count, np.inf))))
    own = np.arange(size, size + count)
    groups = (*space.groups, Group(own[None], Box(np.zeros((1, 1)), np.full((1, 1), np.inf))))
    return ActionSpace(players, groups, None if space.order is None else np.append(space.order, own))
