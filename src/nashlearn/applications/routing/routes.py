"""The game among pairs of zones on the routes found so far, and how it gains routes."""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.sparse import csr_array, vstack

from nashlearn.applications.routing.roads import LinkTimes, Roads
from nashlearn.core.pytree import Pytree
from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.games.sets.budget import Budget

PIECE = 8
ABANDONED = 1e-6  # a route with less than this share of its pair's trips may give up its slot


class Incidence(Pytree):
    """A matrix of zeros and ones whose arrays keep their shapes as it fills up, so that it does not recompile.

    Rows are cut into pieces of equal length, and there are spare pieces.
    """

    columns: Any  # (PIECE, pieces); padding points at a zero placed after x
    rows: Any  # of each piece
    height: int
    static: ClassVar = ("height",)

    @classmethod
    def of(cls, matrix: csr_array, earlier: "Incidence | None") -> "Incidence":
        (height, width), lengths = matrix.shape, np.diff(matrix.indptr)
        counts = -(-lengths // PIECE)
        needed = counts.sum()
        pieces = len(earlier.rows) if earlier and len(earlier.rows) >= needed else 2 * needed + 64
        columns, rows = np.full(pieces * PIECE, width, np.uint32), np.full(pieces, height - 1, np.uint32)
        offsets = PIECE * (np.cumsum(counts) - counts) - matrix.indptr[:-1]
        columns[np.repeat(offsets, lengths) + np.arange(matrix.nnz)] = matrix.indices
        rows[:needed] = np.repeat(np.arange(height), counts)
        return cls(columns.reshape(-1, PIECE).T.copy(), rows, height)

    def __matmul__(self, x: Array) -> Array:
        padded = jnp.append(x, 0.0)
        sums = functools.reduce(jnp.add, (padded.at[each].get(mode="promise_in_bounds") for each in self.columns))
        return jax.ops.segment_sum(sums, self.rows, self.height, indices_are_sorted=True, mode="promise_in_bounds")


class RouteGame(Game):
    """Each pair of zones spreads its trips over a fixed number of slots for routes. The gradient is minus the time."""

    times: LinkTimes
    by_link: Incidence
    by_route: Incidence
    filled: Any  # which slots hold a route

    def __init__(self, routes: "Routes", earlier: "RouteGame | None" = None) -> None:
        trips, filled = routes.roads.trips, routes.filled
        names = earlier.names if earlier else list(map("{} to {}".format, trips.origin, trips.destination))
        sets = Budget(0.0, np.where(filled, np.inf, 0.0), trips.demand)
        super().__init__(np.full(len(filled), filled.shape[1]), actions=sets, names=names, constant=routes.constant())
        self.assign(times=routes.roads.times, filled=filled.ravel())
        self.assign(by_link=Incidence.of(routes.places.T.tocsr(), earlier.by_link if earlier else None))
        self.assign(by_route=Incidence.of(routes.places, earlier.by_route if earlier else None))

    def caveats(self) -> list[str]:
        return ["This game holds only the routes found so far, so what is said of it is not about the whole network."]

    def draw_field(self, x: Array, key: Array | None, misjudged: Any = 1.0) -> Array:
        return -(self.by_route @ (misjudged * self.times(self.by_link @ x)))

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        """The potential. Travellers choose one by one, so a pair does not minimise its total time."""
        flows = self.by_link @ x
        return jnp.full(len(self.players), -self.times.objective(flows, self.times(flows)))


class CostNoise(Feedback, listed=False):
    """Each round, each link's time is off by this share of itself, as a standard deviation, for all who use it."""

    share: float

    def draws(self, game: Any) -> int:
        return len(game.times.fixed)

    def observe(self, game: Any, x: Array, normals: Array, key: Array | None) -> Array:
        return game.draw_field(x, key, 1 + self.share * normals)

    def variance(self, game: Any, x: Any, v: Any) -> Any:
        return _cost_variance(game, x) * self.share**2


_cost_variance = jax.jit(lambda game, x: (game.by_route @ game.times(game.by_link @ x) ** 2).sum())


class NoiseOnRoutes(Feedback, listed=False):
    """Noise of a given total size, all of it on real routes. Empty slots would otherwise swallow most of it."""

    noise: Feedback

    def check(self, game: Game) -> None:
        self.noise.check(game)

    def draws(self, game: Game) -> int:
        return self.noise.draws(game)

    def observe(self, game: Any, x: Array, normals: Array, key: Array | None) -> Array:
        v = game.draw_field(x, key)
        return v + (self.noise.observe(game, x, normals, key) - v) * game.filled / jnp.sqrt(
            game.filled.mean(dtype=float)
        )

    def variance(self, game: Game, x: Any, v: Any) -> Any:
        return self.noise.variance(game, x, v)

    def terms(self) -> tuple[Any, Any, Any]:
        return self.noise.terms()

    def __repr__(self) -> str:
        return repr(self.noise)


@dataclass(frozen=True)
class Routes:
    roads: Roads
    places: csr_array  # one row for each slot of each pair, which numbers a route's links from the last
    crowded: int = 0  # the pairs that, at the last search, had no slot for a shorter route

    @classmethod
    def at_free_flow(cls, roads: Roads, slots: int) -> "Routes":
        """Each pair's shortest route on empty roads, in its first slot."""
        shortest = roads.shortest(roads.times.fixed)[1]
        pairs, links = shortest.shape
        empty = cls(roads, csr_array((pairs * slots, links), dtype=np.int64))
        return cls(roads, empty._with(shortest, np.arange(pairs), 0))

    @functools.cached_property
    def uses(self) -> csr_array:
        """One where a slot's route uses a link."""
        return (self.places > 0).astype(float)

    @property
    def filled(self) -> Any:
        return np.diff(self.places.indptr).reshape(len(self.roads.trips.demand), -1) > 0

    def link_flows(self, actions: Floats) -> Floats:
        return self.uses.T @ actions

    def extended(self, actions: Floats) -> "Routes":
        """With each pair's shortest route at these flows, if it beats the known ones. Itself if none does."""
        filled, times = self.filled, self.roads.times.at(self.link_flows(actions))
        least, shortest = self.roads.shortest(times)
        known = np.where(filled, (self.uses @ times).reshape(filled.shape), np.inf).min(axis=1)
        shares = np.where(filled, actions.reshape(filled.shape) / self.roads.trips.demand[:, None], -1.0)
        wanted, has_room = least < known * (1 - 1e-12), shares.min(axis=1) < ABANDONED
        pairs, crowded = np.flatnonzero(wanted & has_room), int((wanted & ~has_room).sum())
        if not len(pairs):
            return self if crowded == self.crowded else Routes(self.roads, self.places, crowded)
        return Routes(self.roads, self._with(shortest, pairs, shares.argmin(axis=1)[pairs]), crowded)

    def _with(self, shortest: csr_array, pairs: Any, slots: Any) -> csr_array:
        height = self.places.shape[0]
        sources = np.arange(height)
        sources[pairs * self.filled.shape[1] + slots] = height + pairs
        return vstack([self.places, shortest], format="csr")[sources]

    def nodes(self, slot: int) -> list[int]:
        """The nodes that a route visits."""
        row = slice(*self.places.indptr[slot : slot + 2])
        links = self.places.indices[row][np.argsort(-self.places.data[row])]
        return [self.roads.links.tail[links[0]].item(), *self.roads.links.head[links].tolist()]

    def constant(self) -> float | None:
        """For linear link times, one over an upper bound (Collatz and Wielandt's) on the potential's curvature."""
        times = self.roads.times
        if (times.power != 1).any():
            return None
        probe = np.ones(self.places.shape[0])
        for _ in range(40):
            image = self.uses @ (times.delay / times.capacity * self.link_flows(probe))
            if not (curvature := (image / probe).max()):
                return None
            probe = image / image.max() + 1e-12
        return float(1 / curvature)
