"""Search each player's whole set for its best reply: along rays from its action, then uphill from the best find."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Booleans, Floats
from nashlearn.equilibria.deviations import Deviations
from nashlearn.equilibria.geometry import Geometry
from nashlearn.games.game import Game
from nashlearn.games.quadratic import QuadraticGame

NEAREST = 1e-7  # the first stop of a ray, as a share of the player's own size or of the way to a bound
CLOSE_DECADES = 3  # most stops of an endless ray lie within this many decades of the player's size
DECADES = 13  # and all within this many
SMALL, LARGE = 64, 10_000  # coordinates: up to the first the search is thorough, and beyond the second it is brief
SLIGHT = 0.01  # of a coordinate's size: a ray ends when all coordinates that move by more are at their bounds
MOST_AXES = 8
RANDOM_DIRECTIONS = 6
CLIMBS = 6
MOST_STRETCH = 1000  # of a move, to the top of a parabola
FLUKE = 1e-4  # of the most that a player's own moves change its utility: a smaller gain may be rounding
FLUKE_TRIALS = 8
ROUNDING = 64 * float(np.finfo(float).eps)

Excuse = Callable[[Floats], Floats]  # from moves (trials, n) to the gains (trials, players) that errors could explain
Allowed = Callable[[Floats], Booleans]  # from moves to whether each player may make its part alone
Gains = Callable[[Floats], Floats]  # from trials to each player's gain


class _Find(NamedTuple):
    """One action for each player, and what it gains by it alone."""

    actions: Floats
    gains: Floats


@dataclass(frozen=True)
class Replies:
    actions: Floats  # each player's best action found against the others' present ones
    gains: Floats  # NaN for a player who was not examined
    real: Booleans  # whether the gain is more than rounding and the caller's excuse explain
    utilities: Floats  # the present ones

    @property
    def undefined(self) -> Booleans:
        """Whether the player was examined, and its present utility is NaN."""
        return np.isnan(self.utilities) & ~np.isnan(self.gains)


class ReplySearch:
    """`brief` takes few trials, for a game that is costly to evaluate or is searched at many points."""

    def __init__(self, geometry: Geometry, brief: bool = False) -> None:
        self.geometry = geometry
        self.players = geometry.game.players
        self.thorough = geometry.game.dimension <= SMALL and not brief
        self.large = geometry.game.dimension > LARGE
        self.stops = _stops(geometry.game, self.thorough)
        self.scalar = self.players.common_size == 1
        rays = 2 * len(self.directions(np.ones(self.players.dimension), [np.ones(self.players.dimension)] * 2))
        self.deviations = Deviations(geometry.game, rays * self.stops)

    def best(
        self,
        x: Floats,
        sizes: Floats,
        leads: list[Floats],
        charges: Floats | float = 0.0,
        excuse: Excuse | None = None,
        allowed: Allowed | None = None,
        climbs: int = CLIMBS,
    ) -> Replies:
        """`sizes` is each coordinate's own scale, and `leads` are moves that promise a gain, such as the gradient."""
        trials = self._rays(x, sizes, self.directions(sizes, leads), np.full(len(self.players), np.inf))
        before, after = self.deviations.utilities(x, trials)
        rounding = ROUNDING * np.nan_to_num(abs(before), posinf=0.0)

        def net(trials: Floats, rises: Floats) -> Floats:
            gains = rises - self.deviations.by_player((trials - x) * charges)
            return gains if allowed is None else np.where(allowed(trials - x), gains, np.nan)

        def doubt(trials: Floats) -> Floats:
            return rounding if excuse is None else rounding + excuse(trials - x)

        def gains_of(trials: Floats) -> Floats:
            return net(trials, self.deviations.gains(x, trials))

        gains = net(trials, after - before)
        doubts = doubt(trials)
        real = (gains > doubts).sum(axis=0) > 0
        best = self._pick(trials, np.where(real & ~(gains > doubts), -np.inf, gains), gains)
        if real.any():
            best = self._higher(best, self._vertex(x, best, gains_of))
        # A peak may stand between two stops, so a rise beyond a valley is climbed even if it is lower than x.
        foothills = self._foothills(gains, doubts)
        worth_climbing = real.any() or ((self.thorough or self.scalar) and np.isfinite(foothills).any())
        if climbs and worth_climbing and not self.large:
            start = self._chosen(real, best, self._pick(trials, foothills, gains))
            peak = self._climb(x, start, sizes, gains_of, climbs)
            higher = peak.gains > doubt(peak.actions[None]).reshape(-1)
            best = self._chosen(higher, peak, best)
            real |= higher
        if real.any() and self.deviations.integrates:
            rises = self.deviations.integrated_finely(x, best.actions)
            best = _Find(best.actions, net(best.actions[None], rises[None])[0])
            real = best.gains > doubt(best.actions[None]).reshape(-1)
        elif real.any() and not isinstance(self.deviations.game, QuadraticGame):
            nearby = self.largest(abs(trials - x) / np.maximum(sizes, abs(x))) <= 1
            stakes = np.fmax.reduce(np.where(nearby & np.isfinite(gains), abs(gains), 0.0))
            real &= self._is_no_fluke(x, best, stakes, gains_of)
        examined = np.isin(np.arange(len(self.players)), self.deviations.examined)
        actions = np.where((best.gains > 0)[self.players.owners], best.actions, x)
        return Replies(actions, np.where(examined, np.fmax(best.gains, 0.0), np.nan), real, before)

    def _vertex(self, x: Floats, best: _Find, gains_of: Gains) -> _Find:
        """The top of the parabola through x, the best find and the point halfway."""
        move = best.actions - x
        halfway = gains_of(x + move[None] / 2)[0]
        bend = 4 * halfway - 2 * best.gains
        stretch = np.divide(4 * halfway - best.gains, 2 * bend, out=np.ones_like(bend), where=bend > 0)
        top = self._feasible(x + (np.clip(stretch, 0, MOST_STRETCH)[self.players.owners] * move)[None])
        return _Find(top[0], gains_of(top)[0])

    def _is_no_fluke(self, x: Floats, best: _Find, stakes: Floats, gains_of: Gains) -> Booleans:
        """Rounding inside a utility makes small gains that come and go. A true one holds all about the find."""
        sure = best.gains > FLUKE * stakes
        if sure.all() or self.large:
            return sure | self.large
        shares = np.linspace(0, 0.2, FLUKE_TRIALS)[:, None]
        gains = gains_of(x + np.vstack([shares, 1 - shares]) * (best.actions - x))
        return sure | (np.fmin.reduce(gains[FLUKE_TRIALS:]) > np.fmax.reduce(gains[:FLUKE_TRIALS]))

    def directions(self, sizes: Floats, leads: list[Floats], seed: int = 0) -> Floats:
        """Rows in which each player's largest move is its own size: the leads, its axes and random ones."""
        if self.scalar:
            return sizes[None]
        players = self.players
        rows = [lead / sizes for lead in leads]
        if self.thorough or self.geometry.game.black_box:
            rows += list(np.roll(self.axes(np.ones_like(sizes)), -seed * MOST_AXES, axis=0)[:MOST_AXES])
        count = RANDOM_DIRECTIONS if self.thorough else 1
        rows += list(np.random.default_rng(seed).standard_normal((count, players.dimension)))
        return sizes * self._feasible_units(np.nan_to_num(np.array(rows), posinf=0.0, neginf=0.0))

    def axes(self, sizes: Floats) -> Floats:
        """Row j moves every player's coordinate j by its size, and the others only as a total requires."""
        players = self.players
        place = np.arange(players.dimension) - players.starts[players.owners]
        return sizes * self._feasible_units(1.0 * (place == np.arange(players.sizes.max())[:, None]))

    def _feasible_units(self, directions: Floats) -> Floats:
        directions = self.geometry.along(directions)
        largest = self.largest(abs(directions))[:, self.players.owners]
        return directions / np.where(largest > 0, largest, 1.0)

    def _rays(self, centre: Floats, sizes: Floats, directions: Floats, farthest: Floats) -> Floats:
        """Feasible trials both ways along each direction, ray by ray, to the end of the set or to `farthest`."""
        directions = np.vstack([directions, -directions])
        room = np.where(directions > 0, self.geometry.upper, self.geometry.lower) - centre
        leading = abs(directions) > SLIGHT * sizes
        ends = self.largest(np.divide(room, directions, out=np.zeros_like(room), where=leading))
        lengths = _lengths(np.minimum(ends, farthest), self.stops)
        trials = centre + lengths[..., self.players.owners] * directions[:, None]
        return self._feasible(trials.reshape(-1, len(centre)))

    def _feasible(self, trials: Floats) -> Floats:
        """From far away a projection misses a total by rounding, which would pass for a gain. A second one does not."""
        trials = self.geometry.project(trials)
        return trials if self.geometry.is_box else self.geometry.project(trials)

    def _foothills(self, gains: Floats, doubts: Floats) -> Floats:
        """The gains of the trials that are higher than the one before them on their ray, and -inf for the others."""
        along = gains.reshape(-1, self.stops, len(self.players))
        rises = np.diff(along, axis=1, prepend=np.inf).reshape(gains.shape)
        return np.where(rises > doubts + ROUNDING * abs(gains), gains, -np.inf)

    def _climb(self, x: Floats, peak: _Find, sizes: Floats, gains_of: Gains, climbs: int) -> _Find:
        """Line searches about a find, which close in as the moves get shorter."""
        move = peak.actions - x
        span = self.largest(abs(move) / sizes)
        for climb in range(1, climbs + 1):
            trials = self._rays(peak.actions, sizes, self.directions(sizes, [move, peak.actions - x], climb), span)
            gains = gains_of(trials)
            higher = self._higher(peak, self._pick(trials, gains, gains))
            move = higher.actions - peak.actions
            span = np.maximum(2 * self.largest(abs(move) / sizes), span / 4)
            peak = higher
        return peak

    def _pick(self, trials: Floats, scores: Floats, gains: Floats) -> _Find:
        """Each player's part of the trial in which it scores best."""
        rows = np.where(np.isnan(scores), -np.inf, scores).argmax(axis=0)
        actions = trials[rows[self.players.owners], np.arange(trials.shape[1])]
        return _Find(actions, gains[rows, np.arange(len(rows))])

    def _higher(self, old: _Find, new: _Find) -> _Find:
        return self._chosen(new.gains > old.gains, new, old)

    def _chosen(self, players: Booleans, theirs: _Find, others: _Find) -> _Find:
        actions = np.where(players[self.players.owners], theirs.actions, others.actions)
        return _Find(actions, np.where(players, theirs.gains, others.gains))

    def largest(self, values: Floats) -> Floats:
        """Over each player's coordinates, along the last axis."""
        return values if self.scalar else np.maximum.reduceat(values, self.players.starts, axis=-1)


def _stops(game: Game, thorough: bool) -> int:
    """The number of trials on one ray."""
    if game.dimension > LARGE:
        return 4
    if not thorough or isinstance(game, QuadraticGame):  # a parabola has no second peak
        return 12
    return 120 if game.players.common_size == 1 else 24


def _lengths(ends: Floats, stops: int) -> Floats:
    """(rays, stops, players), rising along each ray.

    A set may be far wider than the part that matters, and that part is near the action or near a bound. So the stops
    spread geometrically from the action, evenly over the ray, and geometrically from its end.
    """
    ends = ends[:, None]
    bounded = np.isfinite(ends)
    place = np.linspace(-1, 1, stops)[:, None]
    reach = min(DECADES, max(stops // 2, CLOSE_DECADES))
    endless = 10 ** (CLOSE_DECADES * place + (reach - CLOSE_DECADES) * place**5)
    if not bounded.any():
        return np.broadcast_to(endless, (len(ends), stops, ends.shape[-1]))
    far = np.where(bounded, ends, 0.0)
    near = max(NEAREST, 10.0 ** -(stops // 4 + 1)) * np.minimum(far, 1.0)
    ratio = np.divide(far, near, out=np.ones_like(far), where=near > 0)
    quarter = stops // 4
    from_action = near * ratio ** np.linspace(0, 1, stops - 2 * quarter)[:, None]
    even = far * (np.arange(1, quarter + 1) / (quarter + 1))[:, None]
    from_end = far * (1 - NEAREST ** (np.arange(1, quarter + 1) / quarter))[:, None]
    return np.where(bounded, np.sort(np.concatenate([from_action, even, from_end], axis=1), axis=1), endless)
