"""Find a stationary point by implicit gradient play, with steps that grow until they are Newton's.

A step from c solves the game whose gradient is v(x) - damping (x - c) / steps, by Newton's method on its natural
residual. That game is regular where the Jacobian is singular, and for a monotone game every such step leads closer to
an equilibrium. A step that fails, or meets NaN, is tried again with more damping.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nashlearn.analysis.geometry import Geometry
from nashlearn.analysis.jacobian import Derivatives, is_finite
from nashlearn.analysis.slopes import balance
from nashlearn.analysis.solve.linear import LinearSystems
from nashlearn.core.checks import Floats
from nashlearn.games.game import Game
from nashlearn.games.scales import LARGEST, length

STEPS = 150
NEWTON_STEPS = 8
LEAST_DAMPING = 1e-14
FARTHEST = 1e12  # times the scale of the start; beyond it, rounding could pass for a zero of v
WORK = 2e9  # products times coordinates, after which it gives up
POLISH = 1e-5  # Newton's last steps are cheap, and an ill-conditioned game needs them


@dataclass(frozen=True)
class Point:
    x: Floats
    v: Floats
    jacobian: Any


@dataclass(frozen=True)
class Reading:
    """How far a point is from stationary, in terms that have no units."""

    point: Point
    steps: Floats  # for each coordinate, one over the most that its gradient changes for a unit move
    size: float  # of the actions
    residual: float  # the largest move of one projected step, over the size


class Newton:
    def __init__(self, game: Game, tolerance: float, work: float = WORK) -> None:
        self.derivatives, self.geometry, self.tolerance = Derivatives(game), Geometry(game), tolerance
        self.systems, self.work = LinearSystems(game), work
        self.scale, self.ran_away = 1.0, False
        self.allowed: Callable[[Floats], bool] = lambda x: True

    def point(self, x: Floats) -> Point | None:
        """None where the game is not defined."""
        v, jacobian = self.derivatives.at(x)
        if not (np.isfinite(v).all() and self.allowed(x)):
            return None
        if not is_finite(jacobian):  # such as a root's slope on the boundary
            jacobian = self.derivatives.at(self.geometry.inward(x, 1e-9) + 1e-12 * (x == self.geometry.inside))[1]
        return Point(x, v, jacobian) if is_finite(jacobian) else None

    def run(self, start: Point) -> Reading:
        """The most nearly stationary point on the way from `start`."""
        slopes = _row_lengths(start.jacobian)
        moved = self.geometry.project(
            start.x + start.v / np.where(slopes > 0, self.geometry.shared_largest(slopes), np.inf)
        )
        self.scale = max(abs(start.x).max(), self._reach(start, moved - start.x)) or 1.0
        best = now = self.read(start)
        # An affine game is solved by one leap, even if gradient play would leave its equilibrium.
        leap = self._step(now, 1e-10, tries=1) if now.residual else None
        damping, least, self.ran_away = 1.0, 1e-3, False
        if leap and (landed := self.read(leap)).residual < 1e-5 * now.residual:
            best, now, damping = landed, landed, 1e-10
        for _ in range(STEPS):
            if best.residual <= POLISH * self.tolerance or self.systems.work > self.work or damping > 1e16:
                break
            point = self._step(now, damping)
            if point and abs(point.x).max() > FARTHEST * self.scale:
                self.ran_away = True
                break
            if point and damping <= least:
                # Actions that run away take ever longer steps. These have settled, so their size can be trusted.
                least, size = damping, abs(point.x).max()
                self.scale = max(self.scale, size) if abs(point.x - now.point.x).max() < 1e-3 * size else self.scale
            new = self.read(point) if point else None
            if best.residual <= self.tolerance and not (new and self._improves(new, best)):
                break
            if new:
                now, damping = new, max(damping * min(0.2, max(new.residual / now.residual, 1e-3)), LEAST_DAMPING)
                best = now if now.residual < best.residual else best
            else:
                damping *= 8
        return best

    def _reach(self, start: Point, move: Floats) -> float:
        """The size of a first move. From a flat start it overshoots, and then would make every error look small."""
        longest = abs(move).argmax()
        while 0 < abs(move[longest]) < np.inf:
            v = self.derivatives.gradient(start.x + move / 10)
            if v @ move >= 0 and v[longest] * start.v[longest] >= 0:
                break
            move = move / 10
        return float(abs(move[longest]))

    def _improves(self, new: Reading, best: Reading) -> bool:
        """On an exponential the gradient falls with its slope, so progress shows only in the earlier steps."""
        move = self.geometry.project(new.point.x + best.steps * new.point.v) - new.point.x
        falls = new.residual < best.residual and abs(move).max() < 0.5 * best.residual * best.size
        return falls or new.residual < 0.9 * best.residual

    def read(self, point: Point) -> Reading:
        size = min(self.scale, max(abs(point.x).max(), 1e-4 * self.scale))
        slopes = _row_lengths(point.jacobian)
        reading = self._reading(point, slopes, size)
        if reading.residual <= self.tolerance and self.geometry.space.constrained:
            # Beside a pole, such as that of a logarithm, the slope is so steep that any gradient would look small.
            beside = self.derivatives.at(self.geometry.inward(point.x, 1e-6))[1]
            slopes = np.fmin(slopes, 1e3 * _row_lengths(beside))
            residual = max(self._reading(point, slopes, size).residual, self._exchange(point, slopes, size))
            return Reading(point, reading.steps, size, max(reading.residual, residual))
        return reading

    def _reading(self, point: Point, slopes: Floats, size: float) -> Reading:
        slopes = self.geometry.shared_largest(np.maximum(slopes, 1e-3 * abs(point.v) / size))
        steps = 1 / np.where(slopes > 1e-300, slopes, slopes.max() or 1.0)
        move = self.geometry.project(point.x + steps * point.v) - point.x
        return Reading(point, steps, size, float(abs(move).max() / size))

    def _exchange(self, point: Point, slopes: Floats, size: float) -> float:
        """The largest trade with a budget's softest free coordinate, which its one step for all would hide."""
        largest, slopes = 0.0, np.maximum(slopes, 1e-3 * abs(point.v) / size)
        for rows, sets in self.geometry.budgets:
            x, v, slope = point.x[rows], point.v[rows], slopes[rows]
            free = np.minimum(x - sets.lower, sets.upper - x) > 1e-6 * size
            softest = np.arange(len(x)), np.where(free, slope, np.inf).argmin(axis=1)
            wanted = (v - v[softest][:, None]) / np.maximum(slope + slope[softest][:, None], 1e-300)
            moves = abs(np.clip(x + wanted, sets.lower, sets.upper) - x)[free.any(axis=1)]
            largest = max(largest, float(moves.max(initial=0)) / size)
        return largest

    def _step(self, start: Reading, damping: float, tries: int = NEWTON_STEPS) -> Point | None:
        centre, steps, pull = start.point.x, start.steps / (1 + damping), damping / (1 + damping)

        def target(point: Point) -> tuple[Floats, Floats]:
            y = point.x + steps * point.v - pull * (point.x - centre)
            return y, self.geometry.project(y)

        point: Point | None = start.point
        y, nearest = target(start.point)
        first = length(nearest - centre)
        for _ in range(tries):
            assert point is not None
            along = self.geometry.derivative(y, nearest)
            move = self.systems.solve(point.jacobian, steps, pull, along, nearest - point.x)
            if not np.isfinite(move).all():
                return None
            trial = self.geometry.project(point.x + move)
            # A gradient with a pole on the boundary is still defined just short of it.
            point = self.point(trial) or self.point(trial + 0.01 * (point.x - trial))
            if point is None:
                return None
            y, nearest = target(point)
            error, moved = length(nearest - point.x), length(point.x - centre)
            # An error that is small beside the move keeps the guarantee; so near the end, any real progress will do.
            if error <= min(0.5 * pull * moved, 0.5 * first) or error + pull * moved <= 0.3 * first:
                return point
            if not error <= 1e4 * first:
                break
        return None


def _row_lengths(jacobian: Any) -> Floats:
    lengths = np.sqrt(_row_squares(jacobian))
    if np.isinf(lengths).any() and hasattr(jacobian, "sum"):  # an infinite slope makes any point look stationary
        return np.where(np.isinf(lengths), LARGEST * np.sqrt(_row_squares(jacobian / LARGEST)), lengths)
    return lengths


def _row_squares(jacobian: Any) -> Floats:
    if isinstance(jacobian, np.ndarray):  # a column in small units would otherwise swamp the row
        squares, units = jacobian * jacobian, balance(abs(jacobian)) ** 2
        return np.fmin(squares.sum(axis=1), squares @ units / units)
    if hasattr(jacobian, "sum"):
        return (jacobian * jacobian).sum(axis=1)
    probes = np.random.default_rng(0).standard_normal((6, jacobian.shape[1]))
    return np.mean([(jacobian @ probe) ** 2 for probe in probes], axis=0)
