"""A short pilot that sees only payoffs, and measures what the settings of a payoff learner depend on."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import Floats
from nashlearn.core.errors import InputError
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.games.probes import cycle_length, orthogonal_signs, probe

ESTIMATES = 48  # of the gradient, if the budget allows
FEWEST_ESTIMATES = 6
DIRECTIONS = 6  # along which the gradient's change is measured
LINE_POINTS = 21
LEAST_COSINE = 0.05  # a rotation faster than this is taken for noise


@dataclass(frozen=True)
class Findings:
    """Estimates near the point that the pilot reached. Lengths and payoffs are root mean squares."""

    x: Floats
    size: float  # of a coordinate, or of its way from the start
    constant: float  # co-coercivity
    slope: float  # the most that the gradient changes for a unit move
    bend: float  # probes of radius r bias the gradient by bend * r^2
    noise: float  # of one payoff
    roughness: float  # the error of a payoff that is not random, such as rounding
    level: float  # of a payoff
    response: float  # a payoff changes by response * r when everyone probes with radius r


class Estimate(NamedTuple):
    centre: Floats
    gradient: Floats
    change: Floats  # for each player, the root mean square of half the difference between opposite probes
    level: Floats


def rms(values: Floats) -> float:
    return math.sqrt(np.mean(np.square(values)))


class Pilot:
    """Plays at most `budget` times, with random numbers that no run shares."""

    def __init__(self, game: Game, feedback: Feedback, x0: Floats, budget: int, seed: int) -> None:
        self.game, self.feedback, self.x0 = game, feedback, x0
        self.generator, self.plays = np.random.default_rng(seed), 0
        cycle = cycle_length(game.dimension)
        self.budget = min(budget, ESTIMATES * max(cycle, 512))
        self.orthogonal = self.budget >= FEWEST_ESTIMATES * cycle
        self.least = cycle if self.orthogonal else 2 * max(1, self.budget // 20)
        self.batch = self.least * max(1, self.budget // (ESTIMATES * self.least))
        lower, upper = game.space.bounds()
        self.extent = rms(upper - lower) or 1.0
        self.floor = self.roughness = 0.0
        self.signs = self._words()  # the same in every estimate, so that their error cancels from differences

    @property
    def left(self) -> int:
        """The estimates that it can still afford."""
        return (self.budget - self.plays) // self.batch

    def size(self, x: Floats) -> float:
        unknown = self.extent / 4 if self.extent < math.inf else 1.0
        return min(max(rms(x), rms(x - self.x0), self.floor) or unknown, self.extent)

    def estimate(self, x: Floats, radius: float, plays: int | None = None) -> Estimate:
        plays = plays or self.batch
        self.plays += plays
        words = np.stack([self.signs, self._words()])
        found = _opposite_probes(self.game, self.feedback, x, float(radius), plays // 2, self.orthogonal, words)
        estimate = Estimate(*map(np.array, found))
        self.game.raise_pending()
        return estimate

    def _words(self) -> np.ndarray:
        return self.generator.integers(2**32, size=2, dtype=np.uint32)

    def explore(self) -> Findings | None:
        """None if the budget is too small, or the payoffs do not respond."""
        if self.left < FEWEST_ESTIMATES:
            return None
        with np.errstate(all="ignore"):
            noise = self._noise(self.x0)
            if not noise:
                self.batch, self.roughness = self.least, self._roughness()
            first = self._first_look(noise or self.roughness)
            # Probes just wide enough to stand out from the noise see the game most nearly as it is.
            share = min(max(0.7 * math.sqrt((noise or self.roughness) / (rms(first.change) or 1.0)), 1e-3), 0.15)
            directions = min(self.game.dimension, DIRECTIONS, max(1, (self.left - 2) // 4))
            moves = min(self.left - 2 * directions - 3, ESTIMATES // 2) if self.orthogonal else 0
            x, step = self._approach(first.gradient, share, moves)
            return self._survey(x, share, directions, step, noise, first)

    def _noise(self, x: Floats) -> float:
        """From playing the same action again."""
        repeated = self.estimate(x, 0.0, min(self.batch, 32))
        self._require_finite(repeated, "at the start")
        return math.sqrt(2) * rms(repeated.change)

    def _roughness(self) -> float:
        """From sixth differences along a line, as in Moré and Wild's ECnoise."""
        if self.budget - self.plays < 2 * LINE_POINTS + FEWEST_ESTIMATES * self.batch:
            return 0.0
        reach = 0.1 * self.size(self.x0) * self.generator.normal(size=len(self.x0))
        ends = [self.game.space.nearest(self.x0 + way * reach) for way in (1, -1)]
        line = np.array([self.estimate(x, 0.0, 2).level for x in np.linspace(ends[0], ends[1], LINE_POINTS)])
        # One kink spoils five differences, and is no roughness.
        roughness = rms(np.sort(abs(np.diff(line, 6, axis=0)), axis=0)[:-5]) * 2 / math.sqrt(math.comb(12, 6))
        return roughness if roughness > 1e-8 * rms(np.ptp(line, axis=0)) else 0.0

    def _require_finite(self, estimate: Estimate, where: str) -> None:
        for player in np.flatnonzero(~np.isfinite(estimate.level)):
            raise InputError(
                f"The payoff of {self.game.players.label(int(player))} is not a finite number {where}. Choose an x0, "
                "or action sets, where every payoff is defined."
            )

    def _first_look(self, noise: float) -> Estimate:
        """An estimate at the start. A start near zero says nothing of the scale, so look farther if need be."""
        found = self.estimate(self.x0, 0.1 * self.size(self.x0))
        self._require_finite(found, "near the start")
        while rms(found.change) <= 1.5 * noise and self.left > ESTIMATES // 2 and self.size(self.x0) < self.extent:
            wider = self.estimate(self.x0, 0.4 * self.size(self.x0))
            # Either slope or curvature ends the search: at an equilibrium only the level moves.
            if not rms(wider.level - found.level) < 3 * noise:
                break
            self.floor, found = 4 * self.size(self.x0), wider
        return found

    def _approach(self, v: Floats, share: float, moves: int) -> tuple[Floats, float]:
        """Gradient play with the step of Barzilai and Borwein. It stalls where noise hides the gradient."""
        space, x = self.game.space, self.x0
        step = 0.1 * self.size(x) / (rms(v) or 1.0)
        for _ in range(moves):
            move = space.nearest(x + step * v) - x
            if rms(move) < 0.1 * share * self.size(x):
                break
            move *= min(1.0, self.size(x) / rms(move))
            following = self.estimate(x + move, share * self.size(x + move)).gradient
            if not np.isfinite(change := following - v).all():
                step /= 4
                continue
            if change.any():
                cosine = -np.mean(change * move) / (rms(change) * rms(move))
                step = min(3 * step, max(cosine, 0.1) * rms(move) / rms(change))
            else:
                step *= 3
            x, v = x + move, following
        return x, step

    def _survey(
        self, x: Floats, share: float, directions: int, step: float, noise: float, first: Estimate
    ) -> Findings | None:
        size = self.size(x)
        rates = self._rates(x, share * size, directions)
        if not rates.any() and not first.gradient.any():
            return None
        slope = float(abs(rates).max(initial=0)) or 1 / step
        rates = rates[abs(rates) > 0.1 * slope]
        constant = (np.maximum(-rates.real / abs(rates), LEAST_COSINE) / abs(rates)).min() if rates.size else step
        radius = (0.25 if noise or self.roughness else 0.02) * size
        wide = self.estimate(x, radius)
        narrow = self.estimate(wide.centre, radius / 2)
        # Directions that a total forbids carry no bias, and projection takes them out.
        ends = [
            self.game.space.nearest(wide.centre + 1e-3 * constant * np.nan_to_num(e.gradient)) for e in (wide, narrow)
        ]
        bend = rms(ends[0] - ends[1]) / (1e-3 * constant * 0.75 * radius**2)
        if not np.isfinite([wide.level, narrow.level]).all():  # probes this wide leave the payoffs' domain
            bend, narrow, radius = 10 * slope / size, first, 0.2 * self.size(self.x0)
        if noise and self.left:  # it may depend on the action
            noise = float(np.nan_to_num(math.sqrt(2) * rms(self.estimate(x, 0.0).change), nan=noise))
        response = math.sqrt(max(rms(narrow.change) ** 2 - noise**2 / 2, 0.0)) / (radius / 2)
        return Findings(x, size, float(constant), slope, bend, noise, self.roughness, rms(narrow.level), response)

    def _rates(self, x: Floats, radius: float, directions: int) -> np.ndarray:
        """The Jacobian's largest eigenvalues along feasible directions, by Arnoldi's method."""
        moves, changes = np.zeros((len(x), 0)), np.zeros((len(x), 0))
        direction = 1 + self.generator.normal(size=len(x))  # players often interact most through their sum
        for _ in range(directions):
            reach = 2 * radius * direction / rms(direction)
            ahead, behind = (self.estimate(self.game.space.nearest(x + way * reach), radius) for way in (1, -1))
            move, change = ahead.centre - behind.centre, ahead.gradient - behind.gradient
            direction = self.generator.normal(size=len(x))
            if np.isfinite(change).all() and rms(_apart(move, moves)) > 0.2 * radius:
                moves, changes = np.column_stack([moves, move]), np.column_stack([changes, change])
                direction = change + 1e-3 * (rms(change) or 1.0) * direction
            direction = _apart(direction, moves)
        if not changes.any():
            return np.zeros(0)
        return np.linalg.eigvals(np.linalg.lstsq(moves, changes)[0])


def _apart(vector: Floats, columns: Floats) -> Floats:
    """The part of `vector` that is orthogonal to `columns`."""
    basis = np.linalg.qr(columns)[0]
    return vector - basis @ (basis.T @ vector)


@jax.jit
def _opposite_probes(
    game: Game, feedback: Feedback, x: Array, radius: Array, pairs: Array, orthogonal: Array, words: Array
) -> tuple[Array, ...]:
    (for_signs, root), space = jax.random.wrap_key_data(words, impl="threefry2x32"), game.space

    def add_pair(pair: Array, sums: tuple[Array, ...]) -> tuple[Array, ...]:
        luck = jax.random.normal(jax.random.fold_in(for_signs, pair), (game.dimension,))
        errors = jax.random.normal(jax.random.fold_in(root, 3 * pair), (2, feedback.draws(game)))
        signs = jnp.where(orthogonal, orthogonal_signs(2 * pair, jnp.arange(game.dimension)), jnp.sign(luck))
        centre, move, weight = probe(space, x, radius, signs)

        def play(side: Array) -> Array:
            key = jax.random.fold_in(root, 3 * pair + 1 + side) if game.random else None
            return feedback.observe(game, centre + (1 - 2 * side) * move, errors[side], key)

        plus, minus = jax.lax.map(play, jnp.arange(2))
        half = (plus - minus) / 2
        return centre, sums[1] + game.players.spread(half) * weight, sums[2] + half**2, sums[3] + (plus + minus) / 2

    nothing = jnp.zeros(len(game.players))
    centre, gradient, square, level = jax.lax.fori_loop(0, pairs, add_pair, (x, jnp.zeros_like(x), nothing, nothing))
    return centre, gradient / pairs, jnp.sqrt(square / pairs), level / pairs
