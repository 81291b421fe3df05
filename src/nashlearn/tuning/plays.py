"""Plays of a game that show nothing but payoffs, with random numbers that no run shares."""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.games.probes import cycle_length, orthogonal_signs, probe

ESTIMATES = 48  # of the gradient, if the budget allows
FEWEST_ESTIMATES = 6
LONGEST_CYCLE = 512  # an estimate need not take more plays than this, or than one cycle
REPEATS = 32  # of one action, to measure the noise
LINE_POINTS = 21
NARROWER = 100


class Estimate(NamedTuple):
    centre: Floats
    gradient: Floats
    change: Floats  # for each player, the root mean square of half the difference between opposite probes
    level: Floats  # each player's mean payoff


class Plays:
    """It counts its plays against `budget`."""

    def __init__(self, game: Game, feedback: Feedback, budget: int, seed: int) -> None:
        self.game = game
        self.feedback = feedback
        self.bounds = game.space.bounds()
        self._on_device = jax.device_put((game, feedback))
        self.generator = np.random.default_rng(seed)
        self.spent = 0
        cycle = cycle_length(game.dimension)
        self.budget = min(budget, ESTIMATES * max(cycle, LONGEST_CYCLE))
        self.orthogonal = self.budget >= FEWEST_ESTIMATES * cycle
        self.least = cycle if self.orthogonal else 2 * max(1, self.budget // 20)  # plays in an estimate
        self.batch = self.least * max(1, self.budget // (ESTIMATES * self.least))  # the same, under noise
        self._signs = self._words()  # the same in every estimate, so that their error cancels from differences

    @property
    def left(self) -> int:
        return self.budget - self.spent

    def nearest(self, x: Floats) -> Floats:
        return np.clip(x, *self.bounds) if self.game.space.is_box else self.game.space.nearest(x)

    def estimate(self, x: Floats, radii: Floats, plays: int) -> Estimate:
        """From opposite probes around x, with a radius for each coordinate."""
        return self._play(x, radii, 0 * x, plays)

    def pair(self, x: Floats, move: Floats, plays: int = 2) -> Estimate:
        """From plays of x + move and x - move, which must be feasible."""
        return self._play(x, 0 * x, move, plays)

    def noise(self, x: Floats) -> Floats:
        """The standard deviation of each player's payoff at x."""
        repeated = self.pair(x, 0 * x, min(2 * max(self.budget // 50, 2), REPEATS))
        self.require_finite(repeated, "at the start")
        return math.sqrt(2) * repeated.change

    def roughness(self, x: Floats, sizes: Floats) -> Floats:
        """Each payoff's error that is not random, from sixth differences along a line (Moré and Wild's ECnoise)."""
        roughness = np.zeros(len(self.game.players))
        reach = 0.1 * sizes * self.generator.normal(size=len(x))
        for narrowing in 1, NARROWER:
            if self.left < 2 * LINE_POINTS + FEWEST_ESTIMATES * self.least:
                break
            ends = [self.nearest(x + way * reach / narrowing) for way in (1, -1)]
            line = np.array([self.pair(point, 0 * x).level for point in np.linspace(ends[0], ends[1], LINE_POINTS)])
            # Bends fade on a shorter line. Rounding does not, or else it shows as equal payoffs.
            rounded = (np.diff(line, axis=0) == 0).any(axis=0) & (narrowing > 1)
            roughness = np.where(rounded, roughness, _roughness(line))
            if not roughness.any():
                break
        return roughness

    def require_finite(self, estimate: Estimate, where: str) -> None:
        for player in np.flatnonzero(~np.isfinite(estimate.level)):
            raise InputError(
                f"The payoff of {self.game.players.label(int(player))} is not a finite number {where}. Choose an x0, "
                "or action sets, where every payoff is defined."
            )

    def _play(self, x: Floats, radii: Floats, offset: Floats, plays: int) -> Estimate:
        self.spent += plays
        words = np.stack([self._signs, self._words()])
        found = _opposite_probes(*self._on_device, x, radii, offset, plays // 2, self.orthogonal, words)
        estimate = Estimate(*map(np.array, found))
        self.game.raise_pending()
        return estimate

    def _words(self) -> np.ndarray:
        return self.generator.integers(2**32, size=2, dtype=np.uint32)


def _roughness(line: Floats) -> Floats:
    differences = np.sort(abs(np.diff(line, 6, axis=0)), axis=0)[:-5]  # one kink spoils five, and is no roughness
    roughness = 2 * np.sqrt((differences**2).mean(axis=0) / math.comb(12, 6))
    return np.where(roughness > 1e-8 * np.ptp(line, axis=0) + 1e-13 * abs(line[0]), roughness, 0.0)


@jax.jit
def _opposite_probes(
    game: Game, feedback: Feedback, x: Array, radii: Array, offset: Array, pairs: Array, orthogonal: Array, words: Array
) -> tuple[Array, ...]:
    for_signs, root = jax.random.wrap_key_data(words, impl="threefry2x32")

    def add_pair(pair: Array, sums: tuple[Array, ...]) -> tuple[Array, ...]:
        luck = jax.random.normal(jax.random.fold_in(for_signs, pair), (game.dimension,))
        errors = jax.random.normal(jax.random.fold_in(root, 3 * pair), (2, feedback.draws(game)))
        signs = jnp.where(orthogonal, orthogonal_signs(2 * pair, jnp.arange(game.dimension)), jnp.sign(luck))
        centre, move, weight = probe(game.space, x, radii, signs)

        def play(side: Array) -> Array:
            key = jax.random.fold_in(root, 3 * pair + 1 + side) if game.random else None
            return feedback.observe(game, centre + (1 - 2 * side) * (move + offset), errors[side], key)

        plus, minus = jax.lax.map(play, jnp.arange(2))
        half = (plus - minus) / 2
        return centre, sums[1] + game.players.spread(half) * weight, sums[2] + half**2, sums[3] + (plus + minus) / 2

    nothing = jnp.zeros(len(game.players))
    centre, gradient, square, level = jax.lax.fori_loop(0, pairs, add_pair, (x, jnp.zeros_like(x), nothing, nothing))
    return centre, gradient / pairs, jnp.sqrt(square / pairs), level / pairs
