"""What each player's utility would be if it alone changed its action."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats, Integers
from nashlearn.games.aggregative import AggregativeGame
from nashlearn.games.black_box import BlackBoxGame
from nashlearn.games.game import MEAN_SAMPLES, Game
from nashlearn.games.quadratic import QuadraticGame

WORK = 1e8  # evaluations times coordinates, where every deviation needs an evaluation of the whole game
FEWEST_EXAMINED = 5
HELD_AT_ONCE = 1e5  # numbers, up to which all players' trials are evaluated together
NODES, FINE_NODES = 8, 512  # of the quadrature that adds a gradient up to a utility


class Deviations:
    """Evaluates trials. A trial is a joint action, of which each player in turn plays its part while the rest stay.

    `batch` is the usual number of trials. Fewer are padded, so that one compiled program serves every call.
    """

    def __init__(self, game: Game, batch: int) -> None:
        self.game = game.mean or game
        self.players = game.players
        self.batch = batch
        self.examined = self._affordable()

    @property
    def integrates(self) -> bool:
        """Whether the game is known by its gradient, so that a utility is what the gradient adds up to on the way."""
        return not isinstance(self.game, QuadraticGame) and not has_payoffs(self.game)

    def utilities(self, x: Floats, trials: Floats) -> tuple[Floats, Floats]:
        """Each player's utility at x, and in each trial. NaN where it is undefined or the player is not examined."""
        game = self.game
        if isinstance(game, QuadraticGame):
            moves = trials - x
            changes = moves * (game.A @ x + game.b + _own_products(game, moves) / 2)
            return np.zeros(len(self.players)), self.by_player(changes)
        if isinstance(game, BlackBoxGame):
            return self.played(x, x[None])[0], self.played(x, trials)
        parts = [self._compiled(x, trials[first : first + self.batch]) for first in range(0, len(trials), self.batch)]
        return parts[0][0], np.vstack([part[1:] for part in parts])[: len(trials)]

    def gains(self, x: Floats, trials: Floats, charges: Floats | float = 0.0) -> Floats:
        """(trials, players): the rise in utility, less that in `charges`, the price of each coordinate."""
        before, after = self.utilities(x, trials)
        return after - before - self.by_player((trials - x) * charges)

    def integrated_finely(self, x: Floats, trial: Floats) -> Floats:
        """The gains of one trial in a game known by its gradient. The usual quadrature is coarse for a long move."""
        gains = np.full(len(self.players), np.nan)
        gains[self.examined] = np.asarray(_one_by_one(self.game, x, trial[None], self.examined, FINE_NODES))[:, 0]
        return gains

    def played(self, x: Floats, trials: Floats, seed: int = 0) -> Floats:
        """The payoffs of a black box, with the same draws in every trial. One that raises an error counts as NaN."""
        assert isinstance(self.game, BlackBoxGame)
        payoffs = np.full((len(trials), len(self.players)), np.nan)
        known: dict[bytes, Floats] = {}
        for row, trial in enumerate(trials):
            for player in self.examined:
                action = np.where(self.players.owners == player, trial, x)
                if (key := action.tobytes()) not in known:
                    try:
                        known[key] = self.game.play(action, seed)
                    except InputError:
                        known[key] = np.full(len(self.players), np.nan)
                payoffs[row, player] = known[key][player]
        return payoffs

    def by_player(self, values: Floats) -> Floats:
        """Sums over each player's coordinates, along the last axis."""
        if self.players.common_size == 1:
            return values
        return np.add.reduceat(values, self.players.starts, axis=-1)

    def _compiled(self, x: Floats, trials: Floats) -> Floats:
        padded = np.broadcast_to(x, (self.batch + 1, len(x))).copy()
        padded[1 : len(trials) + 1] = trials
        if self._all_at_once:
            return np.asarray(_aggregative(self.game, x, padded))
        utilities = np.full((len(padded), len(self.players)), np.nan)
        nodes = NODES if self.integrates else 0
        utilities[:, self.examined] = np.asarray(_one_by_one(self.game, x, padded, self.examined, nodes)).T
        return utilities

    @property
    def _all_at_once(self) -> bool:
        return isinstance(self.game, QuadraticGame | AggregativeGame) and not self.game.random

    def _affordable(self) -> Integers:
        """The players to examine: all of them, unless each needs evaluations of its own and there are too many."""
        count = len(self.players)
        if self._all_at_once or self.game.black_box:
            return np.arange(count)
        cost = self.batch * self.players.dimension
        cost *= MEAN_SAMPLES if self.game.random else 1
        cost *= NODES if self.integrates else 1
        affordable = np.clip(int(WORK / cost), min(FEWEST_EXAMINED, count), count)
        return np.linspace(0, count - 1, affordable).round().astype(np.int64)


def has_payoffs(game: Game) -> bool:
    return type(game).draw_payoffs is not Game.draw_payoffs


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
    others = actions.sum(axis=0) - actions
    each_player = jax.vmap(lambda own, total, row: game.utility(own, total, row, None))
    return jax.vmap(lambda own: each_player(own, others + own, game.params))(trials.reshape(-1, *actions.shape))


@functools.partial(jax.jit, static_argnames="nodes")
def _one_by_one(game: Game, x: Array, trials: Array, examined: Array, nodes: int) -> Array:
    """(examined, trials). With `nodes`, a utility is the integral of the gradient along the straight move."""

    def utility(player: Array, trial: Array) -> Array:
        own = game.players.owners == player
        deviation = jnp.where(own, trial, x)
        if not nodes:
            return game.payoffs(deviation)[player]
        points, weights = np.polynomial.legendre.leggauss(nodes)
        move = deviation - x
        fields = _for_each(lambda share: game.field(x + share * move), jnp.asarray(points + 1) / 2)
        return jnp.asarray(weights) @ jnp.where(move != 0, fields, 0.0) @ move / 2

    def of_player(player: Array) -> Array:
        return _for_each(functools.partial(utility, player), trials)

    if trials.size * len(examined) <= HELD_AT_ONCE:
        return _for_each(of_player, examined)
    return jax.lax.map(of_player, examined)


def _for_each(function: Callable[[Array], Array], rows: Array) -> Array:
    try:
        return jax.vmap(function)(rows)
    except (NotImplementedError, ValueError):  # JAX cannot batch it, as with most callbacks
        return jax.lax.map(function, rows)
