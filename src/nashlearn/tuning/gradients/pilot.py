"""A short run without noise. It finds where play is heading, how long that takes, and how steep the path is."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.vectors import length
from nashlearn.tuning.gradients.queries import RescaledGame

# Steps. Extragradient is stable while step * slope < 1; the margins are by trial.
FIRST_PILOT_MOVE = 0.1  # of the size of the path
MOST_STEP_SLOPE = 0.6  # step * slope, above which a move is taken back
USUAL_STEP_SLOPE = 0.8 * MOST_STEP_SLOPE  # what the next step aims at
WILD_STEP_SLOPE = 4.0  # a move beyond this has left the region that its slope describes
BACKTRACK = 8.0  # divides the step after such a move, or after an undefined gradient
FIRST_RESIDUAL_STEP = 1e-4  # of the first step: so short that only limits which already bind cut the residual
RUNAWAY = 1e12  # times the size of the path: a move this long means that play has run off

# With a = step * damping, a move multiplies a mode by 1 - a + a^2, as gradient play does in a time of
# step * -log(1 - a + a^2) / a. At a = USUAL_STEP_SLOPE that is about step * (1 - 0.85 a).
LOOK_AHEAD_DRAG = 0.85

# Jumps in the gradient; by trial.
JUMP_BISECTIONS = 8  # of a move, down to 1/256 of it
JUMP_SHARE = 0.4  # of a move's change in the gradient: so much within one sliver is a jump
REPEATED_JUMP_SHARE = 0.6  # just after a jump, so much within one half of a move is evidence enough
MOVES_AFTER_JUMP = 6  # for so many the step does not grow
LONGEST_JUMP_MOVE = 0.05  # of the size of the path: the most that one step across a jump may move play
LAST_PART = 4  # the last moves are one part in this many
FEWEST_CROSSINGS = 3  # among them, for play to count as ending on a jump


class Move(NamedTuple):
    """What one move of the pilot met."""

    slope: float  # |change in v| / |change in y|
    change: float  # |change in v|
    jumped: bool = False


class Pilot:
    """Extragradient with steps that follow the local slope. Time is the sum of the steps that gradient play would need.

    Attributes:
        y: The current point.
        v: The gradient there.
        step: The step that the next move will try.
        moves: Those made so far.
        times: Of the start and of each move's end.
        residuals: The length of the natural residual at those times.
        travel: The farthest that each coordinate has been from the origin.
        rotates: Whether some move met rotation that a plain step of its size would not have damped.
        arrived: Whether the last `run` reached its goal.
    """

    def __init__(self, game: RescaledGame, y: Floats, v: Floats) -> None:
        self.game = game
        self.y = y
        self.v = v
        self.step = FIRST_PILOT_MOVE * game.size / (length(v) or 1.0)
        self._longest_step = 0.0
        self._moves_to_hold_step = 0
        self._ahead = y  # where a step of `_ahead_step` leads, since projecting can cost more than a gradient
        self._ahead_step = 0.0
        self.moves: list[Move] = []
        self.times = [0.0]
        self.residuals = [self._residual(FIRST_RESIDUAL_STEP * self.step)]
        self.travel = abs(y)
        self.rotates = False
        self.arrived = False

    def run(self, goal: float, budget: int) -> None:
        """Go on until the residual is `goal`, or `budget` rounds' worth of feedback is spent."""
        counted = self.game.counted
        limit = counted.spent + budget - 2 * counted.gradient_cost  # a move takes two gradients
        while self.residuals[-1] > goal and counted.spent <= limit and not self.ran_off:
            self._move()
        self.arrived = self.residuals[-1] <= goal

    def displace(self, move: Floats, time: float) -> None:
        """Move aside, as noise would in this time."""
        y = self.game.project(self.y + move)
        v = self.game.gradient(y)
        if np.isfinite(v).all():
            self._record(y, v, time, Move(slope=0.0, change=0.0))

    @property
    def ran_off(self) -> bool:
        return not self.step * length(self.v) < RUNAWAY * self.game.size

    @property
    def jumped(self) -> bool:
        """Whether the gradient jumps anywhere on the path."""
        return any(move.jumped for move in self.moves)

    @property
    def squared_jump(self) -> float:
        """The squared size of the jump that play ended by crossing to and fro, or 0 if it did not."""
        recent = max(len(self.moves) // LAST_PART, 2 * MOVES_AFTER_JUMP)
        jumps = [move.change for move in self.moves[-recent:] if move.jumped]
        if self.arrived or len(jumps) < FEWEST_CROSSINGS:
            return 0.0
        return float(np.mean(np.square(jumps)))

    @property
    def slopes(self) -> Floats:
        """Of each move. What a jump could explain counts as spread over the whole path, as it does no more harm."""
        slopes = np.array([move.slope for move in self.moves])
        changes = np.array([move.change for move in self.moves])
        largest_jump = max((move.change for move in self.moves if move.jumped), default=0.0)
        spread_out = np.minimum(slopes, changes / self.game.size)
        return np.where(changes <= 2 * largest_jump, spread_out, slopes)

    def _move(self) -> None:
        """Look ahead, and step along the gradient seen there, unless that shows the step to be too long."""
        ahead = self._point_after(self.step)
        v_ahead = self.game.gradient(ahead)
        shift = ahead - self.y
        change = v_ahead - self.v
        moved = length(shift) or 1.0
        move = Move(length(change) / moved, length(change))
        if not self.step * move.slope <= MOST_STEP_SLOPE:  # also where the gradient is undefined
            self._cross_jump_or_shorten(ahead, v_ahead, move)
            return

        y = self.game.project(self.y + self.step * v_ahead)
        v = self.game.gradient(y)
        if not np.isfinite(v).all():
            self.step /= BACKTRACK
            return

        damping = max(-float(np.einsum("i,i", change, shift)), 0.0) / moved**2
        self.rotates |= self._plain_step_spirals_out(move.slope, damping)
        time = self.step * (1 - LOOK_AHEAD_DRAG * self.step * damping)
        self._adapt_step(move.slope)
        self._record(y, v, time, move)

    def _plain_step_spirals_out(self, slope: float, damping: float) -> bool:
        """Whether |1 + step * rate| > 1 for a rate of this size and damping, in a move long enough to tell."""
        return damping < self.step * slope**2 / 2 and self.step * slope > MOST_STEP_SLOPE / 2

    def _adapt_step(self, slope: float) -> None:
        """After a good move, the step follows the slope, and at most doubles."""
        self._longest_step = max(self._longest_step, self.step)
        self._moves_to_hold_step = max(self._moves_to_hold_step - 1, 0)
        if self._moves_to_hold_step:
            return
        self.step = 2 * self.step
        if slope:
            self.step = min(self.step, USUAL_STEP_SLOPE / slope)

    def _cross_jump_or_shorten(self, ahead: Floats, v_ahead: Floats, move: Move) -> None:
        """No step is short enough for a jump, and looking ahead would stall at it, so take a plain step across."""
        defined = math.isfinite(move.slope)
        longest_move = LONGEST_JUMP_MOVE * self.game.size
        just_jumped = defined and self._moves_to_hold_step > 0
        short = defined and length(ahead - self.y) < longest_move
        if just_jumped and self._jumps_before(ahead, v_ahead, 1, REPEATED_JUMP_SHARE):
            self._cross_jump(ahead, v_ahead, move)
        elif short and self._jumps_before(ahead, v_ahead, JUMP_BISECTIONS, JUMP_SHARE):
            self._cross_jump(ahead, v_ahead, move)
            speed = max(move.change, *self.residuals[-2:])
            self.step = min(longest_move / speed, self._longest_step / 2 or math.inf)
        elif self.step * move.slope < WILD_STEP_SLOPE:
            self.step = USUAL_STEP_SLOPE / move.slope
        else:
            self.step /= BACKTRACK

    def _cross_jump(self, y: Floats, v: Floats, move: Move) -> None:
        self._moves_to_hold_step = MOVES_AFTER_JUMP
        self._record(y, v, self.step, move._replace(jumped=True))

    def _jumps_before(self, ahead: Floats, v_ahead: Floats, bisections: int, share: float) -> bool:
        """Whether bisection finds this share of the gradient's change within a sliver of the move."""
        points = [self.y, ahead]
        gradients = [self.v, v_ahead]
        whole = length(v_ahead - self.v)
        for _ in range(bisections):
            middle = (points[0] + points[1]) / 2
            v = self.game.gradient(middle)
            changes = [length(v - at_end) for at_end in gradients]
            if not max(changes) > share * whole:
                return False
            calmer_side = int(np.argmin(changes))
            points[calmer_side] = middle
            gradients[calmer_side] = v
        return True

    def _record(self, y: Floats, v: Floats, time: float, move: Move) -> None:
        self.y = y
        self.v = v
        self._ahead_step = math.nan
        self.moves.append(move)
        self.times.append(self.times[-1] + time)
        self.residuals.append(self._residual(self.step))
        self.travel = np.maximum(self.travel, abs(y))

    def _residual(self, step: float) -> float:
        """The length of the natural residual, from the projection that the next move needs anyway."""
        return length(self._point_after(step) - self.y) / step

    def _point_after(self, step: float) -> Floats:
        if step != self._ahead_step:
            self._ahead = self.game.project(self.y + step * self.v)
            self._ahead_step = step
        return self._ahead
