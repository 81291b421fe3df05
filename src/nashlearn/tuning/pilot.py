"""A short pilot run without noise. It finds where play is heading, how long that takes, and how steep the way is."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.vectors import length
from nashlearn.tuning.oracle import UnitFree

FIRST_MOVE = 0.1  # of the size of the way
BOLDEST = 0.6  # step * slope, above which a trial move is taken back
CRUISING = 0.8 * BOLDEST
FARTHEST = 1e12  # times the size of the way: play has run off
BISECTIONS = 8
LOPSIDED = 0.6  # once jumps are known, this share of a change in half of a move is evidence enough
WARY_MOVES = 6  # after a jump, the step stays as it is for this many moves
STRIDE = 0.05  # of the size of the way: the most that one step across a jump may move play


class Move(NamedTuple):
    slope: float  # |change in v| / |change in x|
    change: float  # |change in v|
    jumped: bool = False


class Pilot:
    """Extragradient with steps that follow the local slope, in unit-free coordinates.

    Time is the sum of the steps that gradient play would need to come as far.
    """

    def __init__(self, game: UnitFree, x: Floats, v: Floats) -> None:
        self.game = game
        self.x = x
        self.v = v
        self.step = FIRST_MOVE * game.size / (length(v) or 1.0)
        self._ahead = x  # where a step of `_ahead_step` leads, since projecting can cost more than a gradient
        self._ahead_step = 0.0
        self.times = [0.0]  # of the start and of each move's end
        self.residuals = [self._residual(1e-4 * self.step)]  # at those times
        self.moves: list[Move] = []
        self.travel = abs(x)  # the farthest that each coordinate has been from the origin
        self.rotates = False  # whether some move met rotation that a plain step of its size would not have damped
        self.arrived = False
        self._longest_step = 0.0
        self._wary = 0

    def fly(self, goal: float, budget: int) -> None:
        """Go on until the residual is `goal`, or `budget` rounds' worth of feedback is spent."""
        oracle = self.game.oracle
        limit = oracle.spent + budget - 2 * oracle.price
        while self.residuals[-1] > goal and oracle.spent <= limit and not self.ran_off:
            self._move()
        self.arrived = self.residuals[-1] <= goal

    @property
    def ran_off(self) -> bool:
        return not self.step * length(self.v) < FARTHEST * self.game.size

    @property
    def jumped(self) -> bool:
        return any(move.jumped for move in self.moves)

    @property
    def chatter(self) -> float:
        """If play ended by crossing a jump to and fro, the squared size of that jump."""
        recent = self.moves[-max(len(self.moves) // 4, 2 * WARY_MOVES) :]
        jumps = [move.change for move in recent if move.jumped]
        return float(np.mean(np.square(jumps))) if len(jumps) > 2 and not self.arrived else 0.0

    @property
    def slopes(self) -> Floats:
        """Of each move. What a jump could explain counts as spread over the whole way, as it does no more harm."""
        jump = max((move.change for move in self.moves if move.jumped), default=0.0)
        slopes = np.array([move.slope for move in self.moves])
        changes = np.array([move.change for move in self.moves])
        return np.where(changes <= 2 * jump, np.minimum(slopes, changes / self.game.size), slopes)

    def displace(self, move: Floats, time: float) -> None:
        """Jump aside, as noise would in this time."""
        x = self.game.project(self.x + move)
        v = self.game.gradient(x)
        if np.isfinite(v).all():
            self._record(x, v, time, Move(0.0, 0.0))

    def _move(self) -> None:
        ahead = self._after(self.step)
        seen = self.game.gradient(ahead)
        move = ahead - self.x
        change = seen - self.v
        moved = length(move) or 1.0
        slope = length(change) / moved
        if not self.step * slope <= BOLDEST:  # also where the gradient is undefined
            self._too_steep(ahead, seen, slope)
            return
        after = self.game.project(self.x + self.step * seen)
        v_after = self.game.gradient(after)
        if not np.isfinite(v_after).all():
            self.step /= 8
            return
        damping = max(-float(np.einsum("i,i", change, move)), 0.0) / moved**2
        self.rotates |= damping < self.step * slope**2 / 2 and self.step * slope > BOLDEST / 2
        time = self.step * (1 - 0.85 * self.step * damping)  # looking ahead slows a damped move this much
        self._longest_step = max(self._longest_step, self.step)
        self._wary = max(self._wary - 1, 0)
        if not self._wary:
            self.step = min(2 * self.step, CRUISING / slope if slope else math.inf)
        self._record(after, v_after, time, Move(slope, length(change)))

    def _too_steep(self, ahead: Floats, seen: Floats, slope: float) -> None:
        """Shorten the step, unless the gradient jumps. No step is short enough for that, so stride across."""
        stride = STRIDE * self.game.size
        change = length(seen - self.v)
        if math.isfinite(slope) and self._wary and self._jumps_before(ahead, seen, 1, LOPSIDED):
            self._wary = WARY_MOVES
            self._record(ahead, seen, self.step, Move(slope, change, jumped=True))  # looking ahead would stall here
        elif math.isfinite(slope) and length(ahead - self.x) < stride and self._jumps_before(ahead, seen):
            self._wary = WARY_MOVES
            self._record(ahead, seen, self.step, Move(slope, change, jumped=True))
            self.step = min(stride / max(change, *self.residuals[-2:]), self._longest_step / 2 or math.inf)
        else:
            self.step = CRUISING / slope if self.step * slope < 4 else self.step / 8

    def _jumps_before(self, ahead: Floats, seen: Floats, bisections: int = BISECTIONS, share: float = 0.4) -> bool:
        """Whether bisection finds this share of the gradient's change within a sliver of the move."""
        ends = [(self.x, self.v), (ahead, seen)]
        whole = length(seen - self.v)
        for _ in range(bisections):
            middle = (ends[0][0] + ends[1][0]) / 2
            v = self.game.gradient(middle)
            changes = [length(v - end[1]) for end in ends]
            if not max(changes) > share * whole:
                return False
            ends[int(np.argmin(changes))] = middle, v
        return True

    def _record(self, x: Floats, v: Floats, time: float, move: Move) -> None:
        self.x = x
        self.v = v
        self._ahead_step = math.nan
        self.times.append(self.times[-1] + time)
        self.residuals.append(self._residual(self.step))
        self.moves.append(move)
        self.travel = np.maximum(self.travel, abs(x))

    def _residual(self, step: float) -> float:
        return length(self._after(step) - self.x) / step

    def _after(self, step: float) -> Floats:
        if step != self._ahead_step:
            self._ahead = self.game.project(self.x + step * self.v)
            self._ahead_step = step
        return self._ahead

    def decays(self, highest: float, lowest: float) -> list[tuple[float, float]]:
        """(rate, size) of exponentials that together cover the residual's fall, from the slowest to the fastest."""
        times = self.times
        logs = np.log(np.maximum(np.maximum.accumulate(self.residuals[::-1])[::-1], lowest))
        found: list[tuple[float, float]] = []
        end = len(times) - 1
        rate = 0.0
        while end:
            begin = int(np.searchsorted(times, times[end] / 2, side="right")) - 1
            rate = max(rate, (logs[begin] - logs[end]) / (times[end] - times[begin]), 0.5 / times[end])
            excess = logs[end] + rate * times[end] - math.log(highest)
            if excess >= 0:  # one covers all the rest
                fall = max(math.log(highest) - logs[end], 0.5)
                if excess > fall / 2:  # after a plateau the fall is sudden, so coming a little short loses all of it
                    fall = min(fall, 3)
                return [*found, (fall / times[end], highest)]
            found.append((rate, math.exp(logs[end] + rate * times[end])))
            end = begin
        return found
