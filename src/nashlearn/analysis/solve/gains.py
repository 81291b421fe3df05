"""What each player gains by deviating alone: the best of many trial actions, near and far."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.analysis.geometry import Geometry
from nashlearn.core.checks import Floats, Integers
from nashlearn.games.aggregative import AggregativeGame
from nashlearn.games.functions import GradientGame
from nashlearn.games.game import MEAN_SAMPLES, Game
from nashlearn.games.quadratic import QuadraticGame

WORK = 1e8  # evaluations times coordinates, where every deviation needs an evaluation of the whole game
NODES = 8


@dataclass(frozen=True)
class Deviations:
    gains: Floats  # NaN for a player who was not examined
    player: int | None  # one whose gain is more than rounding and the tolerance explain
    undefined: int | None  # a player whose utility is NaN at x
    actions: Floats  # the joint action after that player's deviation


def deviations(
    geometry: Geometry, x: Floats, v: Floats, jacobian: Any, charges: Floats, size: float, error: float, slopes: Floats
) -> Deviations:
    """`charges` is each coordinate's cost at the prices. x may be wrong by `error`, and v by `slopes` times that."""
    game, starts = geometry.game.mean or geometry.game, geometry.game.players.starts
    radii = size * (np.geomspace(1e-3, 100, 31) if len(x) <= 10_000 else np.geomspace(1e-3, 10, 3))
    directions = _directions(geometry, v - charges, jacobian)
    trials = x + (np.append(radii, -radii)[:, None, None] * directions).reshape(-1, len(x))
    trials = geometry.project(trials) if geometry.space.is_box else np.array([geometry.project(y) for y in trials])
    moves = trials - x
    examined = _affordable(game, trials.size)
    before, after = _utilities(game, x, v, trials, examined)
    undefined = examined[np.isnan(before[examined])]
    gains = after - before - np.add.reduceat(moves * charges, starts, axis=1)
    explained = error * np.add.reduceat(abs(moves) * slopes + abs(v) + abs(charges), starts, axis=1)
    excess = np.where(gains > explained + 1e-12 * abs(before), gains, 0.0)
    trial, player = np.unravel_index(excess.argmax(), excess.shape)
    actions = np.where(game.players.owners == player, trials[trial], x)
    best = np.maximum(np.fmax.reduce(gains), 0.0)
    return Deviations(best, int(player) if excess.any() else None, next(iter(undefined.tolist()), None), actions)


def _directions(geometry: Geometry, v: Floats, jacobian: Any) -> Floats:
    """Each player's gradient, the way that its utility curves up most, and a random one."""
    players = geometry.game.players
    if players.common_size == 1:
        return np.ones((1, len(v)))
    directions = geometry.along(np.vstack([v, np.random.default_rng(0).standard_normal((2, len(v)))]))
    if isinstance(jacobian, np.ndarray):
        curvature = geometry.along(geometry.along(jacobian + jacobian.T).T)
        for own in map(players.slice, range(len(players))):
            directions[1, own] = np.linalg.eigh(curvature[own, own])[1][:, -1]
    largest = np.maximum.reduceat(abs(directions), players.starts, axis=1)[:, players.owners]
    return directions / np.where(largest > 0, largest, 1.0)


def _affordable(game: Game, entries: int) -> Integers:
    """The players to examine: all of them, unless each needs evaluations of its own and there are too many."""
    count = len(game.players)
    if isinstance(game, QuadraticGame | AggregativeGame) and not game.random:
        return np.arange(count)
    cost = entries * (MEAN_SAMPLES if game.random else 1) * (NODES if isinstance(game, GradientGame) else 1)
    return np.linspace(0, count - 1, min(max(int(WORK / cost), 5), count)).round().astype(np.int64)


def _utilities(game: Game, x: Floats, v: Floats, trials: Floats, examined: Integers) -> tuple[Floats, Floats]:
    """Each player's utility at x, and for each trial when it alone plays its part of that trial."""
    players = game.players
    if isinstance(game, QuadraticGame):
        changes = (trials - x) * (v + _own_products(game, trials - x) / 2)
        return np.zeros(len(players)), np.add.reduceat(changes, players.starts, axis=1)
    trials = np.vstack([x, trials])
    if isinstance(game, AggregativeGame) and not game.random:
        values = np.array(_aggregative(game, x, trials))
        return values[0], values[1:]
    values = np.full((len(trials), len(players)), np.nan)
    values[:, examined] = np.array(_one_by_one(game, x, trials, examined)).T
    return values[0], values[1:]


def _own_products(game: QuadraticGame, moves: Floats) -> Floats:
    """The players' own blocks of A times each move. An own block that is not symmetric acts by its symmetric part."""
    if game.players.common_size == 1:
        return game.A.diagonal() * moves
    owners = game.players.owners
    if isinstance(game.A, np.ndarray):
        return moves @ np.where(owners[:, None] == owners, game.A, 0.0)
    own = game.A.tocoo(copy=True)
    own.data[owners[own.row] != owners[own.col]] = 0
    return moves @ own


@jax.jit
def _aggregative(game: AggregativeGame, x: Array, trials: Array) -> Array:
    actions = x.reshape(len(game.players), -1)
    others, each = actions.sum(axis=0) - actions, jax.vmap(lambda *arguments: game.utility(*arguments, None))
    return jax.vmap(lambda own: each(own, others + own, game.params))(trials.reshape(-1, *actions.shape))


@jax.jit
def _one_by_one(game: Game, x: Array, trials: Array, examined: Array) -> Array:
    def utility(player: Array, trial: Array) -> Array:
        deviation = jnp.where(game.players.owners == player, trial, x)
        if not isinstance(game, GradientGame):
            return game.payoffs(deviation)[player]
        # A game given by its gradient has the utilities that the gradient adds up to along the way.
        nodes, weights = np.polynomial.legendre.leggauss(NODES)
        move = deviation - x
        return jax.vmap(lambda share: game.field(x + share * move) @ move)((nodes + 1) / 2) @ weights / 2

    def of_player(player: Array) -> Array:
        return jax.vmap(utility, in_axes=(None, 0))(player, trials)

    return jax.vmap(of_player)(examined) if trials.size * len(examined) <= 1e5 else jax.lax.map(of_player, examined)
