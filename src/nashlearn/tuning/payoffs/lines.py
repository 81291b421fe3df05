"""Each player's slope and curvature in its own action, from three plays on a line that is widened until they show."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.vectors import uneven_signs
from nashlearn.tuning.blocks import Blocks
from nashlearn.tuning.payoffs.queries import CountedPlays
from nashlearn.tuning.units import EVALUATION_ERROR

# All but the last are by trial.
PROBE_SHARE = 0.15  # of a player's size: the radius of the pilot's widest probes
SIZE_OVER_VISIBLE = 8.0  # a player's size is at least this many times its least visible move
CLEAR_SLOPE = 3.0  # a first difference this many times the error of a payoff is believed
CLEAR_CURVATURE = 8.0  # and so is a second difference this many times that error
FAINT_CURVATURE = 2.0  # one this many times the error is a hint that the radius is nearly wide enough
TRIALS = 12  # of one player's radius
PATIENCE = 3  # trials that show nothing but noise, after which the radius grows faster
WIDENING = 30.0  # of a radius that shows nothing at all
NOISY_WIDENING = 8  # of one that noise may be hiding something from
FAINT_WIDENING = 4  # of one that shows a hint
LEAST_NARROWING = 5  # a radius is tried again only if it is this many times too wide
INSIDE = 1e-9  # of a line: its ends stay so far inside the feasible ones, so that rounding does not cross a bound


class Line(NamedTuple):
    """A player's payoff along a line through its own action. Each is 0 if it is unknown."""

    curvature: float = 0.0
    slope: float = 0.0
    visible_move: float = 0.0  # the least at which one of the two stands out from noise and rounding


class Differences(NamedTuple):
    """Of one player's payoffs in three plays, a `spacing` apart."""

    spacing: float
    first: float  # half the difference between the ends
    second: float
    error: float  # of one payoff

    @property
    def slope(self) -> float:
        return self.first / self.spacing * (self.first > CLEAR_SLOPE * self.error)

    @property
    def curvature(self) -> float:
        return self.second / self.spacing**2 * (self.second > CLEAR_CURVATURE * self.error)


class LineProbes:
    """Probes of one player at a time. `errors` are those of each payoff, and `reserve` plays are left unspent."""

    def __init__(self, plays: CountedPlays, blocks: Blocks, errors: Floats, reserve: int) -> None:
        self.plays = plays
        self.blocks = blocks
        self.errors = errors
        self.reserve = reserve
        self._last = [Line()] * blocks.count

    def measure(self, x: Floats, radii: Floats, travelled: Floats) -> list[Line]:
        """Each player's line through x. Its search starts from its entry of `radii`."""
        levels = self.plays.repeat(x).level
        players = range(self.blocks.count)
        self._last = [self._search(x, levels, player, radii[player], travelled[player]) for player in players]
        return self._last

    def _search(self, x: Floats, levels: Floats, player: int, radius: float, travelled: float) -> Line:
        """Widen or narrow the plays until they show curvature, on the scale of the path that the player has to go."""
        direction = uneven_signs(self.plays.random, len(x))
        radius = max(radius, self._last[player].visible_move)
        line = None
        visible = math.inf
        for trial in range(TRIALS):
            seen = self._three_plays(x, levels, player, radius * direction)
            if seen is None:
                break
            if not math.isfinite(seen.second):  # the plays left the payoff's domain
                if line is not None:
                    break
                radius /= WIDENING
                continue

            visible = min(visible, np.sqrt(seen.error / seen.curvature), seen.error / (PROBE_SHARE * seen.slope))
            line = self._line(player, seen, visible)
            if line.curvature:
                next_radius = _narrower(radius, seen, travelled)
            else:
                next_radius = self._wider(radius, seen, player, trial)
            if next_radius is None:
                break
            radius = next_radius
        return line or self._last[player]  # the plays may have run out

    def _three_plays(self, x: Floats, levels: Floats, player: int, reach: Floats) -> Differences | None:
        """Around x, where the payoffs are `levels`, or beside it if a bound is near. None without room or plays."""
        own = self.blocks.of == player
        wanted_ahead = x + reach * own
        wanted_behind = x - reach * own
        ahead = self.plays.feasible.project(wanted_ahead)
        behind = self.plays.feasible.project(wanted_behind)
        move = (ahead - behind) * own * (0.5 - INSIDE)
        spacing = float(np.linalg.norm(move))
        if not spacing or self.plays.left < self.reserve:
            return None

        centred = (ahead == wanted_ahead).all() and (behind == wanted_behind).all()
        middle = x if centred else (ahead + behind) / 2
        ends = self.plays.pair(middle, move)
        if not centred:
            levels = self.plays.repeat(middle).level
        first = ends.change[player]
        second = 2 * abs(ends.level[player] - levels[player])
        error = self.errors[player] + EVALUATION_ERROR * (abs(ends.level[player]) + first)
        return Differences(spacing, first, second, error)

    def _line(self, player: int, seen: Differences, visible: float) -> Line:
        if not 0 < visible < math.inf:  # nothing has shown yet; in a bounded set, noise may hide it all
            hidden = self.errors[player] > 0 and math.isfinite(self.blocks.widths[player])
            visible = seen.spacing / SIZE_OVER_VISIBLE if hidden else 0.0
        return Line(seen.curvature, seen.slope, visible)

    def _wider(self, radius: float, seen: Differences, player: int, trial: int) -> float | None:
        """The radius to try after one that showed no curvature, or None if it spans the set already."""
        if radius >= self.blocks.widths[player]:
            return None
        only_noise = not seen.slope and seen.second < FAINT_CURVATURE * seen.error
        if not self.errors[player] or (only_noise and trial >= PATIENCE):
            return radius * WIDENING
        if seen.second > FAINT_CURVATURE * seen.error:
            return radius * FAINT_WIDENING
        return radius * NOISY_WIDENING


def _narrower(radius: float, seen: Differences, travelled: float) -> float | None:
    """The radius to try after one that showed curvature, or None if that one is not much too wide."""
    size = max(travelled, seen.slope / seen.curvature)
    still_clear = math.sqrt(2 * CLEAR_CURVATURE * seen.error / seen.curvature)
    wanted = max(PROBE_SHARE * size, still_clear)
    if 0 < wanted < radius / LEAST_NARROWING:
        return wanted
    return None
