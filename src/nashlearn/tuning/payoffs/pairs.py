"""Pairs of opposite plays, in one compiled call.

A pilot makes hundreds of calls, most for a single pair. Each array that goes in or out then costs more than the plays
do, so the arguments travel in two arrays and the results in one.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.compiler.xla import place
from nashlearn.core.keys import keys_from_words
from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.games.probes import orthogonal_signs, probe

KEYS_PER_PAIR = 3  # one for the noise of both plays, and one for each play of a random game


class Estimate(NamedTuple):
    """What pairs of opposite plays around a centre showed."""

    centre: Floats
    gradient: Floats
    change: Floats  # for each player, the root mean square of half the difference within a pair
    level: Floats  # each player's mean payoff


class OppositePlays:
    """Plays pairs with `orthogonal` or random signs. All its random numbers come from `random`."""

    def __init__(self, game: Game, feedback: Feedback, random: np.random.Generator, *, orthogonal: bool) -> None:
        self._game = game
        self._on_device = place((game, feedback))
        self._random = random
        self._orthogonal = orthogonal
        self._signs_key = self._new_key()  # the same in every estimate, so that their error cancels from differences

    def play(self, x: Floats, radii: Floats, offset: Floats, pairs: int) -> Estimate:
        """Play centre + (radii * signs + offset) and its opposite, where the centre is as near x as the sets allow."""
        vectors = np.array([x, radii, offset])
        words = np.array([self._signs_key, self._new_key(), (pairs, self._orthogonal)], dtype=np.uint32)
        results = np.array(_play_pairs(*self._on_device, vectors, words))
        self._game.raise_pending()
        centre, gradient = results[: 2 * len(x)].reshape(2, -1)
        change, level = results[2 * len(x) :].reshape(2, -1)
        return Estimate(centre, gradient, change, level)

    def _new_key(self) -> list[int]:
        return self._random.integers(2**32, size=2, dtype=np.uint32).tolist()


class _Sums(NamedTuple):
    """Over the pairs played so far, but for `centre`, which is the same in all."""

    centre: Array
    gradient: Array
    squared_change: Array
    level: Array


@jax.jit
def _play_pairs(game: Game, feedback: Feedback, vectors: Array, words: Array) -> Array:
    """The fields of an `Estimate`, joined."""
    x, radii, offset = vectors
    signs_key, noise_key = keys_from_words(words[:2])
    pairs, orthogonal = words[2].astype(int)

    def hadamard_signs(pair: Array) -> Array:
        return orthogonal_signs(2 * pair, jnp.arange(game.dimension))

    def random_signs(pair: Array) -> Array:
        return jnp.sign(jax.random.normal(jax.random.fold_in(signs_key, pair), (game.dimension,)))

    def add_pair(pair: Array, sums: _Sums) -> _Sums:
        signs = jax.lax.cond(orthogonal, hadamard_signs, random_signs, pair)
        centre, move, weight = probe(game.space, x, radii, signs)
        first_key = KEYS_PER_PAIR * pair
        normals = jax.random.normal(jax.random.fold_in(noise_key, first_key), (2, feedback.draws(game)))

        def play(side: Array) -> Array:
            key = jax.random.fold_in(noise_key, first_key + 1 + side) if game.random else None
            action = centre + (1 - 2 * side) * (move + offset)
            return feedback.observe(game, action, normals[side], key)

        plus, minus = jax.lax.map(play, jnp.arange(2))
        change = (plus - minus) / 2
        return _Sums(
            centre=centre,
            gradient=sums.gradient + game.players.spread(change) * weight,
            squared_change=sums.squared_change + change**2,
            level=sums.level + (plus + minus) / 2,
        )

    by_player = jnp.zeros(len(game.players))
    sums = jax.lax.fori_loop(0, pairs, add_pair, _Sums(x, jnp.zeros_like(x), by_player, by_player))
    change = jnp.sqrt(sums.squared_change / pairs)
    return jnp.concatenate([sums.centre, sums.gradient / pairs, change, sums.level / pairs])
