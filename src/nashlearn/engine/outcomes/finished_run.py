"""What a finished run shows, before any equilibrium is sought."""

import functools
from dataclasses import dataclass

import jax
import numpy as np
from jax import Array

from nashlearn.core.types import Floats, Integers, Tree
from nashlearn.equilibria.geometry import Geometry
from nashlearn.equilibria.scale import Travel
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback, GradientNoise, is_described
from nashlearn.games.priced import PricedGame
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.learners.learner import Learner, Turn

NOISE_SAMPLES = 32
WORTH_COMPILING = 2000  # gradients, beyond which one loop for all is quicker than a call for each
EXPLAINED_BY_NOISE = 10  # standard deviations of the noise, within which a growing gradient is no sign of failure
CLEAR_SIGNAL = 3  # standard deviations of the noise
LEAST_GROWTH = 1.001
NO_MOVE = 1e-9  # of an action: a smaller move is no move


@dataclass(frozen=True)
class FinishedRun:
    """The iterates of the replicas that stayed finite. Under shared limits an iterate ends with the prices."""

    played: Game  # with the prices as one more player
    feedback: Feedback
    learner: Learner
    first_rates: Tree
    ends: Floats  # (replicas, n)
    rounds: Integers  # of the trail, from 0 to the last
    trail: Floats  # (rounds, watched, n), for the first few of those replicas
    random: bool  # whether chance played any part

    @property
    def game(self) -> Game:
        return self.played.original

    @functools.cached_property
    def geometry(self) -> Geometry:
        return Geometry(self.game)

    @property
    def actions(self) -> Floats:
        return self.ends[:, : self.game.dimension]

    @property
    def path(self) -> Floats:
        return self.trail[..., : self.game.dimension]

    @property
    def start(self) -> Floats:
        return self.path[0, 0]

    def prices(self, iterate: Floats) -> Floats | None:
        return self.played.prices(iterate) if isinstance(self.played, PricedGame) else None

    def charges(self, iterate: Floats) -> Floats:
        """What the learnt prices add to the cost of each coordinate."""
        if self.game.shared is None:
            return np.zeros(self.game.dimension)
        return self.game.shared.A.array.T @ self.prices(iterate)

    def lengths(self, values: Floats) -> Floats:
        """The root mean square over each player's coordinates, along the last axis."""
        players = self.game.players
        if players.common_size == 1:
            return abs(values)
        return np.sqrt(np.add.reduceat(values * values, players.starts, axis=-1) / players.sizes)

    def noise(self, iterate: Floats) -> Floats:
        """The standard deviation of each coordinate's gradient feedback; 0 for feedback of other kinds."""
        if self.feedback.kind != "gradient" or not self.random:
            return np.zeros(self.game.dimension)
        if isinstance(self.feedback, GradientNoise) and is_described(self.feedback) and not self.game.random:
            variances = self.feedback.variances(iterate, self._gradients(iterate))
            return np.sqrt(np.broadcast_to(variances, iterate.shape))
        spread = np.asarray(_noise(self.played, self.feedback, iterate))
        return np.nan_to_num(spread[: self.game.dimension])

    def travel(self, slopes: Floats | None = None) -> Travel:
        """`slopes` are those of each coordinate's gradient, where they are known."""
        path = self.path.reshape(-1, self.game.dimension)
        return Travel(path, self._first_signal, functools.partial(self.resolution, slopes))

    def _first_signal(self) -> float:
        if not self.random:
            return np.inf
        if self.feedback.kind != "gradient":  # no gradient is seen
            return 1.0
        residuals = self.residuals(self.trail[0, 0])
        return float(np.where(residuals > 0, residuals / self.lengths(self.noise(self.trail[0, 0])), 0.0).max())

    def resolution(self, slopes: Floats | None = None) -> Floats:
        """A move that the feedback shows clearly: that of a probe, or one whose gradient far outgrows the noise."""
        if self.feedback.kind == "gradient":
            if slopes is None:
                return np.zeros(self.game.dimension)
            return np.where(slopes > 0, CLEAR_SIGNAL * self.noise(self.ends[0]) / slopes, 0.0)
        space, start = self.played.space, jax.numpy.asarray(self.trail[0, 0])
        turn = Turn(jax.numpy.asarray(0), self.first_rates, space, jax.numpy.ones(self.learner.draws(space)))
        probe = self.learner.ask(self.learner.init(start, space), turn) - start
        moves: Floats = np.abs(np.asarray(probe))
        return moves[: self.game.dimension]

    @functools.cached_property
    def early_residuals(self) -> Floats:
        """(rounds, watched, players): the natural residuals in the first half of the run."""
        return self.residuals(self.trail[self.rounds <= self.rounds[-1] / 2])

    @functools.cached_property
    def last_residuals(self) -> Floats:
        """(replicas, players)."""
        return self.residuals(self.ends)

    def residuals(self, iterates: Floats) -> Floats:
        """The length of each player's natural residual at iterates (..., n)."""
        size = self.game.dimension
        v = self._gradients(iterates)
        if not self.game.space.constrained:
            return self.lengths(v)
        x = iterates[..., :size].reshape(-1, size)
        moves = self.geometry.step(x, self._residual_steps * v.reshape(-1, size))
        return self.lengths(moves.reshape(v.shape) / self._residual_steps)

    @functools.cached_property
    def _residual_steps(self) -> Floats:
        """Each player's own: the length of its way over the larger of its first and last gradients."""
        way = self.lengths(self.path - self.start).max(axis=(0, 1))
        steepest = np.fmax.reduce(self.lengths(self._gradients(self.trail[[0, -1], 0])))
        steps = np.divide(way, steepest, out=np.ones_like(way), where=(way > 0) & (steepest > 0))
        return steps[self.game.players.owners]

    def growing(self) -> dict[int, int]:
        """The replicas whose residual ends above all of the run's first half, by more than noise explains, and for
        each the player most at fault. Every player's residual counts over its own size in that half."""
        travelled = (abs(self.actions - self.start) > NO_MOVE * abs(self.start)).any(axis=1)
        if not travelled.any() or self.game.black_box or self.geometry.bounded:
            return {}
        if (self.last_residuals <= self.residuals(self.trail[0, :1])).all():
            return {}
        usual = np.fmax.reduce(self.early_residuals, axis=(0, 1))
        weights = np.divide(1.0, usual, out=np.zeros_like(usual), where=usual > 0)
        threshold = LEAST_GROWTH * np.fmax.reduce(((self.early_residuals * weights) ** 2).sum(axis=2), axis=None)
        last = (self.last_residuals * weights) ** 2
        if not (last.sum(axis=1) > threshold).any():
            return {}
        # Noise that grows with the action would excuse any growth, so it counts as it was at the start. That in a
        # payoff is no measure of a gradient, so the run's own first half stands in for it.
        noise = self.lengths(self.noise(self.trail[0, 0])) if self.feedback.kind == "gradient" else usual
        unexplained = np.maximum(last - (EXPLAINED_BY_NOISE * noise * weights) ** 2, 0.0)
        leaving = np.flatnonzero(travelled & (unexplained.sum(axis=1) > threshold))
        return dict(zip(leaving.tolist(), unexplained[leaving].argmax(axis=1).tolist(), strict=True))

    def _gradients(self, iterates: Floats) -> Floats:
        """Of the players, net of any prices."""
        rows = iterates.reshape(-1, iterates.shape[-1])
        if isinstance(self.played, QuadraticGame):
            gradients = (self.played.A @ rows.T).T + self.played.b
        elif len(rows) <= WORTH_COMPILING:
            gradients = np.array([self.played.gradient(row) for row in rows])
        else:
            gradients = np.asarray(_fields(self.played, rows))
        return gradients.reshape(iterates.shape)[..., : self.game.dimension]


_fields = jax.jit(lambda game, rows: jax.lax.map(game.field, rows))


@jax.jit
def _noise(game: Game, feedback: Feedback, x: Array) -> Array:
    def observed(key: Array) -> Array:
        normals = jax.random.normal(jax.random.fold_in(key, 0), (feedback.draws(game),))
        return feedback.observe(game, x, normals, key if game.random else None)

    keys = jax.random.split(jax.random.key(0, impl="threefry2x32"), NOISE_SAMPLES)
    return jax.lax.map(observed, keys).std(axis=0, ddof=1)
