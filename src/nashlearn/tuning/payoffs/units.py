"""Each player's own units, from payoffs alone."""

import math

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.tuning.blocks import SIZE_IN_WIDTH, Blocks
from nashlearn.tuning.feasible import ON_BOUND
from nashlearn.tuning.payoffs.lines import (
    CLEAR_CURVATURE,
    CLEAR_SLOPE,
    PROBE_SHARE,
    SIZE_OVER_VISIBLE,
    WIDENING,
    LineProbes,
)
from nashlearn.tuning.payoffs.queries import CountedPlays
from nashlearn.tuning.units import (
    EVALUATION_ERROR,
    Units,
    first_known,
    geometric_mean,
    size_classes,
    snapped_to_median,
    typical_stiffness,
)

# All by trial.
BUDGET_PER_LINE = 60  # players are probed one by one if the budget has this many plays for each
MOST_LINES = 64
PLAYS_PER_LINE = 8  # that one measure is taken to need
FINEST_RADIUS = 1e-7  # of a player's travel to a bound: the first radius there
SIZE_OVER_ROOM = 3.0  # however far a player has come, its size is at most this many times its distance from a bound
LONGEST_PATH = 5.0  # times a player's size: a longer path would take too many of the learner's longest moves


class UnitsFromPayoffs:
    """Measures units wherever it is asked to. `errors` are those of each player's payoff.

    With `may_home`, a size need only suit the end of the path, because `Homing` can lead there.

    Attributes:
        one_by_one: Whether the budget allows a line for each player.
        cost: About that of one measure, in plays.
    """

    def __init__(self, plays: CountedPlays, blocks: Blocks, errors: Floats, *, may_home: bool) -> None:
        self.plays = plays
        self.blocks = blocks
        self.errors = errors
        self.may_home = may_home
        self.one_by_one = plays.orthogonal and blocks.count <= min(plays.budget // BUDGET_PER_LINE, MOST_LINES)
        self.cost = 2 * plays.least_batch
        if self.one_by_one:
            self.cost += PLAYS_PER_LINE * blocks.count
        self._lines = LineProbes(plays, blocks, errors, reserve=self.cost)
        self._last_sizes = np.zeros(blocks.count)

    def measure(self, x: Floats, travel: Floats) -> Units:
        """At x. `travel` is the farthest that each coordinate has been from the start."""
        travelled = self.blocks.rms(travel)
        if self.one_by_one:
            stiffness, sizes = self._from_lines(x, travelled)
        else:
            stiffness, sizes = self._from_joint_probes(x, travelled)
        sizes = sizes[self.blocks.of]
        return Units(steps=1 / stiffness[self.blocks.of], lengths=sizes, sizes=sizes)

    def _from_lines(self, x: Floats, travelled: Floats) -> tuple[Floats, Floats]:
        """Each player's stiffness and size."""
        room = self.blocks.rms(self.plays.feasible.room(x))
        room *= room > ON_BOUND * travelled
        nearby = np.minimum(travelled, SIZE_OVER_ROOM * room)  # the part of the travel that tells of the size here
        if not self.may_home:
            nearby = np.maximum(nearby, travelled / LONGEST_PATH)
        guess = first_known(nearby, np.minimum(self._last_sizes, travelled), apparent_sizes(self.blocks, x))

        radii = PROBE_SHARE * guess / np.where(nearby > 0, 1, WIDENING)  # an apparent size may be far too large
        if self.may_home:
            overshot = (room == 0) & (travelled > 0)  # perhaps past an equilibrium just inside the bound
            finest = np.maximum(FINEST_RADIUS * travelled, ON_BOUND * self.blocks.rms(x))
            radii = np.where(overshot, finest, radii)
        curvatures, slopes, visible_moves = np.transpose(self._lines.measure(x, radii, nearby))

        to_best_reply = first_known(slopes / curvatures, 0.0)
        within_room = np.minimum(to_best_reply, first_known(SIZE_OVER_ROOM * room, guess, 0.0))
        to_go = np.where(np.isfinite(room), within_room, to_best_reply)
        sizes = first_known(np.maximum(nearby, to_go), guess)
        sizes = self._at_least(sizes, SIZE_OVER_VISIBLE * visible_moves)  # a small action needs wide probes too

        pushed = self._joint_change(x, sizes)
        sizes = self._at_least(sizes, _reach_of_others(pushed, curvatures, sizes, room))
        self._last_sizes = sizes
        stiffness = np.max([curvatures, pushed / sizes, slopes / sizes], axis=0)
        return first_known(stiffness, typical_stiffness(stiffness, sizes)), sizes

    def _at_least(self, sizes: Floats, least: Floats) -> Floats:
        """`sizes` raised to `least`, as far as the sets are wide."""
        return first_known(np.minimum(np.maximum(sizes, least), self.blocks.widths), 1.0)

    def _joint_change(self, x: Floats, sizes: Floats) -> Floats:
        """How much each player's gradient changes, beyond its noise, when all move by their sizes."""
        plays = self.plays
        radii = PROBE_SHARE * sizes[self.blocks.of]
        reach = radii * (0.5 + plays.random.normal(size=len(x)))  # off centre, as players often answer to their sum
        ahead = plays.estimate(plays.feasible.project(x + reach), radii, plays.least_batch)
        behind = plays.estimate(plays.feasible.project(x - reach), radii, plays.least_batch)
        change = self.blocks.push(ahead.gradient - behind.gradient)
        from_noise = CLEAR_SLOPE * self.errors / (PROBE_SHARE * sizes * math.sqrt(plays.least_batch))
        return first_known(change - from_noise, 0.0) / (2 * PROBE_SHARE)

    def _from_joint_probes(self, x: Floats, travelled: Floats) -> tuple[Floats, Floats]:
        """Stiffness and size with too few plays for lines. A utility's unit is how much it changes when all probe."""
        self._last_sizes = np.max([self._last_sizes, travelled, apparent_sizes(self.blocks, x)], axis=0)
        sizes = size_classes(self._last_sizes)
        probed = self.plays.estimate(x, PROBE_SHARE * sizes[self.blocks.of], self.plays.least_batch)
        rounding = EVALUATION_ERROR * abs(probed.level)
        first = probed.change * (probed.change > rounding)
        # At a player's best reply, opposite probes pay the same, and only curvature shows.
        second = 2 * abs(probed.level - self.plays.repeat(probed.centre).level)
        second *= second > CLEAR_CURVATURE * (self.errors + rounding)
        change = np.maximum(first / PROBE_SHARE, second / PROBE_SHARE**2)
        change = snapped_to_median(first_known(change, geometric_mean(change)))
        return change / sizes**2, sizes


def _reach_of_others(pushed: Floats, curvatures: Floats, sizes: Floats, room: Floats) -> Floats:
    """How far the others' moves can push each player. One that by chance starts near its equilibrium is that large."""
    reach = first_known(pushed / curvatures, 0.0)
    least_share = float((reach / sizes).min(where=reach > 0, initial=np.inf))
    reach /= max(1.0, least_share)
    return np.minimum(reach, np.where(room > 0, SIZE_OVER_ROOM * room, sizes))


def apparent_sizes(blocks: Blocks, x: Floats) -> Floats:
    """What an action and its set suggest before anything has been played."""
    return first_known(np.minimum(blocks.rms(x), blocks.widths), SIZE_IN_WIDTH * blocks.widths, 1.0)
