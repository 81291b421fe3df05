"""The deviations to try: feasible points along rays from a joint action, in every player's set at once."""

import functools
from collections.abc import Sequence

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.equilibria.by_player import max_by_player
from nashlearn.equilibria.geometry import geometry_of
from nashlearn.games.game import Game
from nashlearn.games.quadratic import QuadraticGame

THOROUGH_LIMIT = 64  # coordinates up to which many trials cost little more than a few
LARGE_GAME_LIMIT = 10_000  # coordinates beyond which more than a few trials would outlast the solve
MOST_AXES = 8  # of each player, in one batch of trials
RANDOM_DIRECTIONS = 6  # in a thorough search; any other has one

# The number of stops on one ray.
LARGE_GAME_STOPS = 4
BRIEF_STOPS = 12
THOROUGH_STOPS = 24
SCALAR_STOPS = 120  # in a thorough search with only two rays

NEAREST_STOP = 1e-7  # as a share of the player's own size or of the way to a bound
CLOSE_DECADES = 3  # most stops of an endless ray lie within this many decades of the player's size
MOST_DECADES = 13  # and all within this many
SLIGHT_MOVE = 0.01  # of a coordinate's size: a ray ends when all coordinates that move by more are at their bounds


class Rays:
    """`brief` makes few trials, for a game that is costly to evaluate or is searched at many points.

    Lengths along a ray count in units of each player's own size.
    """

    def __init__(self, game: Game, brief: bool = False) -> None:
        self.game = game
        self.players = game.players
        self.geometry = geometry_of(game)
        self.scalar = self.players.common_size == 1
        self.thorough = game.dimension <= THOROUGH_LIMIT and not brief
        self.large = game.dimension > LARGE_GAME_LIMIT

    @property
    def stops(self) -> int:
        """The number of trials on one ray."""
        if self.large:
            return LARGE_GAME_STOPS
        if not self.thorough or isinstance(self.game, QuadraticGame):  # a parabola has no second peak
            return BRIEF_STOPS
        return SCALAR_STOPS if self.scalar else THOROUGH_STOPS

    def trial_count(self, leads: int) -> int:
        """How many trials the directions with so many leads give."""
        directions = 1 if self.scalar else leads + self._axis_count + self._random_count
        return 2 * directions * self.stops

    @property
    def _axis_count(self) -> int:
        if self.thorough or self.game.black_box:  # which has no gradient to lead the way
            return min(int(self.players.sizes.max()), MOST_AXES)
        return 0

    @property
    def _random_count(self) -> int:
        return RANDOM_DIRECTIONS if self.thorough else 1

    def directions(self, sizes: Floats, leads: Sequence[Floats] = (), seed: int = 0) -> Floats:
        """Rows in which each player's largest move is its own size: the leads, its axes and random ones.

        `leads` are moves that promise a gain. Each seed takes other random directions, and the next few axes.
        """
        if self.scalar:
            return sizes[None]
        rows = [lead / sizes for lead in leads]
        if self._axis_count:
            axes = np.roll(self.axes(np.ones_like(sizes)), -seed * MOST_AXES, axis=0)
            rows.extend(axes[: self._axis_count])
        rows.extend(np.random.default_rng(seed).standard_normal((self._random_count, len(sizes))))
        finite = np.nan_to_num(np.array(rows), posinf=0.0, neginf=0.0)
        return sizes * self._feasible_units(finite)

    def axes(self, sizes: Floats) -> Floats:
        """Row j moves every player's coordinate j by its size, and the others only as a total requires."""
        players = self.players
        place_in_player = np.arange(players.dimension) - players.starts[players.owners]
        axes = place_in_player == np.arange(players.sizes.max())[:, None]
        return sizes * self._feasible_units(axes.astype(float))

    def _feasible_units(self, directions: Floats) -> Floats:
        directions = self.geometry.along(directions)
        largest = max_by_player(self.players, abs(directions))[:, self.players.owners]
        return directions / np.where(largest > 0, largest, 1.0)

    def lengths(self, moves: Floats, sizes: Floats) -> Floats:
        """Of each player's part of the moves."""
        return max_by_player(self.players, abs(moves) / sizes)

    def trials(self, centre: Floats, sizes: Floats, directions: Floats, longest: Floats | float = np.inf) -> Floats:
        """Both ways along each direction, ray by ray, to the end of the set or to each player's `longest` move."""
        directions = np.vstack([directions, -directions])
        room = np.where(directions > 0, self.geometry.upper, self.geometry.lower) - centre
        moving = abs(directions) > SLIGHT_MOVE * sizes
        to_bounds = np.divide(room, directions, out=np.zeros_like(room), where=moving)
        ends = np.minimum(max_by_player(self.players, to_bounds), longest)
        lengths = _stops_along(ends, self.stops)
        trials = centre + lengths[..., self.players.owners] * directions[:, None]
        return self.feasible(trials.reshape(-1, len(centre)))

    def feasible(self, trials: Floats) -> Floats:
        """From far away a projection misses a total by rounding, which would pass for a gain. A second one does not."""
        trials = self.geometry.project(trials)
        if self.geometry.is_box:
            return trials
        return self.geometry.project(trials)


def _stops_along(ends: Floats, stops: int) -> Floats:
    """(rays, stops, players), rising along each ray, from its length (rays, players), which may be infinite."""
    ends = ends[:, None]
    bounded = np.isfinite(ends)
    endless = _endless_stops(stops)
    if not bounded.any():
        return np.broadcast_to(endless, (len(ends), stops, ends.shape[-1]))
    return np.where(bounded, _bounded_stops(np.where(bounded, ends, 0.0), stops), endless)


@functools.cache
def _endless_stops(stops: int) -> Floats:
    """A column that is spread geometrically about 1, and thins out towards both ends."""
    place = np.linspace(-1, 1, stops)[:, None]
    decades = min(MOST_DECADES, max(stops // 2, CLOSE_DECADES))
    return 10 ** (CLOSE_DECADES * place + (decades - CLOSE_DECADES) * place**5)


def _bounded_stops(ends: Floats, stops: int) -> Floats:
    """A set may be far wider than the part that matters, and that part is near the action or near a bound.

    So half of the stops spread geometrically from the action, a quarter from the end, and a quarter evenly.
    """
    nearest, exponents, shares = _bounded_pattern(stops)
    first = nearest * np.minimum(ends, 1.0)
    ratio = np.divide(ends, first, out=np.ones_like(ends), where=first > 0)
    from_action = first * ratio**exponents
    return np.sort(np.concatenate([from_action, ends * shares], axis=1), axis=1)


@functools.cache
def _bounded_pattern(stops: int) -> tuple[float, Floats, Floats]:
    """The nearest stop, the exponents of those that spread from it, and the others' shares of the ray."""
    quarter = stops // 4
    counts = np.arange(1, quarter + 1)[:, None]
    nearest = max(NEAREST_STOP, 10.0 ** -(quarter + 1))
    exponents = np.linspace(0, 1, stops - 2 * quarter)[:, None]
    even = counts / (quarter + 1)
    from_end = 1 - NEAREST_STOP ** (counts / quarter)
    return nearest, exponents, np.vstack([even, from_end])
