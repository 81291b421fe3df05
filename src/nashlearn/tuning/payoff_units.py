"""Each player's own units, from payoffs alone."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.tuning.blocks import Blocks, first_known, geometric_mean
from nashlearn.tuning.oracle import Units
from nashlearn.tuning.plays import Plays
from nashlearn.tuning.scout import PINNED, room_at
from nashlearn.tuning.slopes import classed, evened

LINES_SHARE = 60  # players are tried one by one if the budget has this many plays for each
MOST_LINES = 64
TRIALS = 12  # of one player's radius
WIDENING = 30.0
FINEST = 1e-7  # of the way to a bound: the first radius there
CLEAR = 8.0  # a second difference this many times the noise is believed
SLOPED = 3.0  # and so is a first difference this many times the noise
PATIENCE = 3  # trials that show nothing but noise, after which the radius grows faster
ROUNDING = 1e-13  # of a payoff
NOISY_SIZE = 8.0  # a player's size is at least this many times the move at which curvature costs as much as noise
LOCAL = 3.0  # however far a player has come, its size is at most this many times its distance from a bound
FAR = 5.0  # times a player's size: a longer way would take too many of the learner's longest moves
PROBE_SHARE = 0.15  # of a player's size


class Line(NamedTuple):
    """A player's payoff along a line through its own action."""

    curvature: float  # 0 if none was seen
    slope: float  # likewise
    felt: float  # the least move at which one of them stands out from noise and rounding; 0 if unknown


class PayoffRuler:
    """Measures units wherever it is asked to. `noise` is each player's error in one payoff.

    With `local`, a size need only suit the end of the way, because `Homing` can lead there.
    """

    def __init__(self, plays: Plays, noise: Floats, *, local: bool) -> None:
        self.plays = plays
        self.noise = noise
        self.local = local
        self.blocks = Blocks(plays.game.space, split=False)
        self.one_by_one = plays.orthogonal and self.blocks.count <= min(plays.budget // LINES_SHARE, MOST_LINES)
        self._sizes = np.zeros(self.blocks.count)  # as last measured
        self._lines = [Line(0.0, 0.0, 0.0)] * self.blocks.count  # likewise
        self.cost = 2 * plays.least + 8 * self.blocks.count * self.one_by_one

    def units(self, x: Floats, travel: Floats) -> Units:
        """At x. `travel` is the farthest that each coordinate has been from the start."""
        travelled = self.blocks.rms(travel)
        if self.one_by_one:
            stiffness, sizes = self._from_lines(x, travelled)
        else:
            stiffness, sizes = self._from_levels(x, travelled)
        return Units(1 / stiffness[self.blocks.of], sizes[self.blocks.of], sizes[self.blocks.of])

    def _from_lines(self, x: Floats, travelled: Floats) -> tuple[Floats, Floats]:
        blocks = self.blocks
        room = blocks.rms(room_at(x, self.plays.bounds))
        room *= room > PINNED * travelled  # less is rounding
        nearby = np.minimum(travelled, LOCAL * room)
        if not self.local:
            nearby = np.maximum(nearby, travelled / FAR)
        guess = first_known(nearby, np.minimum(self._sizes, travelled), apparent_sizes(blocks, x))
        radii = PROBE_SHARE * guess / np.where(nearby > 0, 1, WIDENING)  # an apparent size may be far too large
        overshot = self.local & (room == 0) & (travelled > 0)  # perhaps past an equilibrium just inside the bound
        radii = np.where(overshot, np.maximum(FINEST * travelled, PINNED * blocks.rms(x)), radii)
        levels = self.plays.pair(x, 0 * x).level
        self._lines = [self._line(x, levels, player, radii[player], nearby[player]) for player in range(blocks.count)]
        own, slopes, felt = np.transpose(self._lines)
        to_go = np.minimum(first_known(slopes / own, 0.0), first_known(LOCAL * room, guess, 0.0))
        to_go = np.where(np.isfinite(room), to_go, first_known(slopes / own, 0.0))
        sizes = first_known(np.maximum(nearby, to_go), guess)
        sizes = np.maximum(sizes, NOISY_SIZE * felt)  # a small action must still be probed widely enough
        sizes = first_known(np.minimum(sizes, blocks.widths), 1.0)

        # A player that by chance starts near its equilibrium is as large as the others' moves can push it.
        pushed = self._pushed(x, sizes)
        reach = first_known(pushed / own, 0.0)
        reach /= max(1.0, float((reach / sizes).min(where=reach > 0, initial=np.inf)))
        reach = np.minimum(reach, np.where(room > 0, LOCAL * room, sizes))
        sizes = first_known(np.minimum(np.maximum(sizes, reach), blocks.widths), 1.0)
        stiffness = np.max([own, pushed / sizes, slopes / sizes], axis=0)
        self._sizes = sizes
        return first_known(stiffness, geometric_mean(stiffness * sizes**2) / sizes**2), sizes

    def _line(self, x: Floats, levels: Floats, player: int, radius: float, travelled: float) -> Line:
        """Widen or narrow three plays until they show curvature, on the scale of the way that the player has to go.

        `levels` are the payoffs at x, which is the middle play unless a bound is near.
        """
        own = self.blocks.of == player
        signs = self.plays.generator.choice([-1.0, 1.0], len(x)) * self.plays.generator.uniform(0.5, 1.5, len(x))
        radius = max(radius, self._lines[player].felt)
        line = None
        felt = math.inf
        for trial in range(TRIALS):
            free = [x + way * radius * signs * own for way in (1, -1)]
            ahead, behind = map(self.plays.nearest, free)
            centred = np.array_equal([ahead, behind], free)
            middle = x if centred else (ahead + behind) / 2
            move = (ahead - behind) * own * (0.5 - 1e-9)  # rounding must not cross a bound
            moved = float(np.linalg.norm(move))
            if not moved or self.plays.left < self.cost:
                break
            ends = self.plays.pair(middle, move)
            between = levels if centred else self.plays.pair(middle, 0 * x).level
            bend = 2 * abs(ends.level - between)[player]
            if not np.isfinite(bend):
                if line:
                    break
                radius /= WIDENING
                continue
            error = self.noise[player] + ROUNDING * (abs(ends.level[player]) + ends.change[player])
            slope = ends.change[player] / moved * (ends.change[player] > SLOPED * error)
            curvature = bend / moved**2 * (bend > CLEAR * error)
            felt = np.fmin.reduce([felt, np.sqrt(error / curvature), error / (PROBE_SHARE * slope)])
            hidden = self.noise[player] > 0 and np.isfinite(self.blocks.widths[player])  # if neither shows
            line = Line(curvature, slope, float(first_known(felt, moved * hidden / NOISY_SIZE)))
            if not line.curvature:
                if radius >= self.blocks.widths[player]:
                    break
                if not self.noise[player] or (trial >= PATIENCE and not slope and bend < 2 * error):
                    radius *= WIDENING
                else:
                    radius *= 4 if bend > 2 * error else 8
                continue
            way = max(travelled, slope / line.curvature)
            wanted = max(PROBE_SHARE * way, math.sqrt(2 * CLEAR * error / line.curvature))
            if not 0 < wanted < radius / 5:
                break
            radius = wanted
        return line or self._lines[player]  # the plays may have run out

    def _pushed(self, x: Floats, sizes: Floats) -> Floats:
        """How much each player's gradient changes, beyond its noise, when all move by their sizes."""
        lengths = sizes[self.blocks.of]
        reach = PROBE_SHARE * lengths * (0.5 + self.plays.generator.normal(size=len(x)))
        radii = PROBE_SHARE * lengths
        plays = self.plays.least
        ahead, behind = (self.plays.estimate(self.plays.nearest(x + way * reach), radii, plays) for way in (1, -1))
        error = 3 * self.noise / (PROBE_SHARE * sizes * math.sqrt(plays))
        return first_known(self.blocks.push(ahead.gradient - behind.gradient) - error, 0.0) / (2 * PROBE_SHARE)

    def _from_levels(self, x: Floats, travelled: Floats) -> tuple[Floats, Floats]:
        """With too few plays to try each player, a utility's unit is how much it changes when all probe."""
        blocks = self.blocks
        self._sizes = np.max([self._sizes, travelled, apparent_sizes(blocks, x)], axis=0)
        sizes = classed(self._sizes)
        probed = self.plays.estimate(x, PROBE_SHARE * sizes[blocks.of], self.plays.least)
        # At a player's best reply, opposite probes pay the same, and only curvature shows.
        bend = 2 * abs(probed.level - self.plays.pair(probed.centre, 0 * x).level)
        rounding = ROUNDING * abs(probed.level)
        bend *= bend > CLEAR * (self.noise + rounding)
        change = np.maximum(probed.change * (probed.change > rounding) / PROBE_SHARE, bend / PROBE_SHARE**2)
        return evened(first_known(change, geometric_mean(change))) / sizes**2, sizes


def apparent_sizes(blocks: Blocks, x: Floats) -> Floats:
    """What an action and its set suggest before anything has been played."""
    return first_known(np.minimum(blocks.rms(x), blocks.widths), blocks.widths / 4, 1.0)
