"""Find a stationary point by implicit gradient play, with steps that grow until they are Newton's.

A step from c solves the game whose gradient is v(x) - damping (x - c) / steps, by Newton's method on its natural
residual. That game is regular where the Jacobian is singular, and for a monotone game every such step leads closer to
an equilibrium. A step that fails, or meets NaN, is tried again with more damping.

Every length is taken coordinate by coordinate, over that coordinate's own size, so that no player's units matter.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nashlearn.core.types import Booleans, Floats
from nashlearn.equilibria.geometry import Geometry
from nashlearn.equilibria.jacobian import Derivatives
from nashlearn.equilibria.linear import LinearSystems
from nashlearn.games.game import Game
from nashlearn.numerics.operators import is_finite, row_lengths
from nashlearn.numerics.vectors import length

STEPS = 150
SAMPLED_STEPS = 20  # where each gradient is a mean of thousands
NEWTON_STEPS = 8
LEAST_DAMPING, MOST_DAMPING = 1e-14, 1e16
LEAP_DAMPING = 1e-10  # so little that the step is Newton's, yet regular
FARTHEST = 1e12  # times the scale of the start; beyond it, rounding could pass for a zero of v
WORK = 2e9  # products times coordinates, after which it gives up
POLISH = 1e-5  # Newton's last steps are cheap, and an ill-conditioned game needs them
NEAR_ZERO = 1e-4  # an action that ends at zero has this share of its earlier scale for its size
SETTLED = 1e-3  # a coordinate that a long step changes by less than this share has found its size
FLAT = 1e-3  # a gradient's slope counts as at least this share of the gradient over the size
ITERATIVE_FLOOR = 1e-6  # iterative solves cannot resolve a coordinate that is this far below the large ones
FINEST = 1e-14  # of an action: rounding allows no smaller error
TINY = 1e-300


@dataclass(frozen=True)
class Point:
    x: Floats
    v: Floats
    jacobian: Any


@dataclass(frozen=True)
class Reading:
    """How far a point is from stationary."""

    point: Point
    sizes: Floats  # of each coordinate
    slopes: Floats  # the most that each gradient changes when all coordinates move by their sizes, over its own size
    errors: Floats  # the move of one projected step of 1 / slopes
    residual: float  # the largest error over its size
    blur: Floats | float = 0.0  # for a smoothed game, the width of the ramps that stand in for its jumps


class Newton:
    def __init__(self, game: Game, tolerance: float, work: float = WORK, most_steps: int = STEPS) -> None:
        self.derivatives = Derivatives(game)
        self.geometry = Geometry(game)
        self.systems = LinearSystems(game)
        self.tolerance = tolerance
        self.work = work
        self.most_steps = min(most_steps, SAMPLED_STEPS) if game.sampled else most_steps
        self.scale = np.ones(game.dimension)  # of each coordinate: the most that its size is trusted to be
        self.origin = self.geometry.inside  # the start of the latest run
        self.ran_away = False
        self.allowed: Callable[[Floats], bool] = lambda x: True

    def point(self, x: Floats) -> Point | None:
        """None where the game is not defined."""
        v, jacobian = self._derivatives(x)
        if not (np.isfinite(v).all() and self.allowed(x)):
            return None
        if not is_finite(jacobian):  # such as a root's slope on the boundary, or at a player's only action
            jacobian = self._derivatives(self.geometry.beside(x))[1]
        return Point(x, v, jacobian) if is_finite(jacobian) else None

    def _derivatives(self, x: Floats) -> tuple[Floats, Any]:
        v, jacobian = self.derivatives.at(x)
        fixed = self.geometry.fixed
        return (np.where(fixed, 0.0, v) if fixed.any() else v), jacobian

    def run(self, start: Point, scale: Floats | None = None) -> Reading:
        """The most nearly stationary point on the way from `start`."""
        self.origin = start.x
        self.scale = self._first_scale(start) if scale is None else scale
        self.ran_away = False
        best = now = self.read(start)
        damping = 1.0
        # An affine game is solved by one leap, even if gradient play would leave its equilibrium.
        leap = self._step(now, LEAP_DAMPING, tries=1) if now.residual else None
        if leap and (landed := self.read(leap)).residual < 1e-5 * now.residual:
            best = now = landed
            damping = LEAP_DAMPING
        least = SETTLED
        for _ in range(self.most_steps):
            if best.residual <= POLISH * self.tolerance or self.systems.work > self.work or damping > MOST_DAMPING:
                break
            point = self._step(now, damping)
            if point and abs(point.x - start.x).max() > FARTHEST * self.scale.max():
                self.ran_away = True
                break
            if point and damping < least:
                least = damping
                self._trust_settled(now.point.x, point.x)
            new = self.read(point) if point else None
            if best.residual <= self.tolerance and not (new and self._improves(new, best)):
                break
            if new is None:
                damping *= 8
                continue
            progress = new.residual / now.residual
            damping = max(damping * min(0.2, max(progress, 1e-3)), LEAST_DAMPING)
            now = new
            if now.residual < best.residual:
                best = now
        return best

    def _trust_settled(self, before: Floats, after: Floats) -> None:
        """Actions that run away take ever longer steps. Those that have settled have a size that can be trusted."""
        span = self._span(after)
        settled = abs(after - before) < SETTLED * span
        self.scale = self.geometry.shared_largest(np.where(settled, np.maximum(self.scale, span), self.scale))

    def _span(self, x: Floats) -> Floats:
        """The size of x from its bound, or else from the start. A far origin must not make large errors look small."""
        bound = self.geometry.reference_bound
        span = abs(x - np.where(np.isfinite(bound), bound, self.origin))
        least = max(self.tolerance**0.5, FINEST / self.tolerance)
        return np.minimum(abs(x), np.maximum(span, least * abs(x)))

    def _first_scale(self, start: Point) -> Floats:
        """The larger of each coordinate's start and first move, or else the move that the others' would cause."""
        span = self._span(start.x)
        known = np.where(span > 0, span, 1.0)
        slopes = np.fmin(_intrinsic_slopes(start.jacobian), row_lengths(start.jacobian, known) / known)
        slopes = self.geometry.shared_largest(slopes)
        steps = np.divide(1.0, slopes, out=np.zeros_like(slopes), where=slopes > TINY)
        move = self.geometry.project(start.x + steps * start.v) - start.x
        scale = np.maximum(span, self._reach(start, move, span))
        if not self.derivatives.dense:
            scale = np.maximum(scale, ITERATIVE_FLOOR / NEAR_ZERO * np.quantile(scale, 0.99))
        induced = steps * row_lengths(start.jacobian, scale)
        scale = np.where(scale > NEAR_ZERO * induced, scale, induced)
        width = self.geometry.upper - self.geometry.lower
        scale = np.minimum(np.where(scale > 0, scale, np.inf), width)
        return self.geometry.shared_largest(np.where((scale > 0) & np.isfinite(scale), scale, 1.0))

    def _reach(self, start: Point, move: Floats, span: Floats) -> Floats:
        """The size of a first move. From a flat start it overshoots, and then would make every error look small."""
        move = np.where(np.isfinite(move), move, 0.0)
        while (matters := abs(move) > span + TINY).any():
            v = self.derivatives.gradient(start.x + move / 10)
            overshoots = matters & ~(v * np.sign(start.v) >= 0)
            if not overshoots.any():
                break
            move = np.where(overshoots, move / 10, move)
        return abs(move)

    def _improves(self, new: Reading, best: Reading) -> bool:
        """On an exponential the gradient falls with its slope, so progress shows only in the earlier steps."""
        errors = self._errors(new.point, best.slopes)
        falls = new.residual < best.residual and (errors / best.sizes).max() < 0.5 * best.residual
        return falls or new.residual < 0.9 * best.residual

    def read(self, point: Point) -> Reading:
        sizes = self._sizes(point.x)
        columns = np.where(self._pinned(point), 0.0, sizes)  # an action that is held on its bound has no error
        slopes = row_lengths(point.jacobian, columns) / sizes
        reading = self._reading(point, slopes, sizes)
        if reading.residual > self.tolerance or not self.geometry.space.constrained:
            return reading
        # Beside a pole, such as that of a logarithm, the slope is so steep that any gradient would look small.
        inward = np.clip(self.geometry.inside - point.x, -self.scale, self.scale)
        beside = self.derivatives.at(self.geometry.project(point.x + 1e-6 * inward))[1]
        slopes = np.fmin(slopes, 1e3 * row_lengths(beside, columns) / sizes)
        errors = np.maximum(reading.errors, self._reading(point, slopes, sizes).errors)
        errors = np.maximum(errors, self._exchanges(point, slopes, sizes))
        return replace(reading, errors=errors, residual=float((errors / sizes).max()))

    def _sizes(self, x: Floats) -> Floats:
        """Each coordinate's own magnitude, as far as it is trusted. One that has vanished keeps part of its scale."""
        least = NEAR_ZERO * self.scale
        sizes = np.minimum(self.geometry.shared_largest(abs(x)), self.scale)
        if not self.derivatives.dense:
            return np.maximum(sizes, least)
        return np.where(sizes > self.tolerance * least, sizes, least)

    def _pinned(self, point: Point) -> Booleans:
        geometry = self.geometry
        pressed = np.where(point.v < 0, point.x == geometry.lower, point.x == geometry.upper)
        return pressed & (point.v != 0) & ~geometry.is_coupled

    def _reading(self, point: Point, slopes: Floats, sizes: Floats) -> Reading:
        slopes = self.geometry.shared_largest(np.maximum(slopes, FLAT * abs(point.v) / sizes))
        errors = self._errors(point, slopes)
        return Reading(point, sizes, slopes, errors, float((errors / sizes).max()))

    def _errors(self, point: Point, slopes: Floats) -> Floats:
        return abs(self.geometry.step(point.x, point.v / np.maximum(slopes, TINY)))

    def _steps(self, reading: Reading) -> Floats:
        """Of gradient play. One size that is too large would stall the others, so sizes only lengthen them."""
        point = reading.point
        slopes = np.maximum(_intrinsic_slopes(point.jacobian), FLAT * abs(point.v) / reading.sizes)
        slopes = np.fmin(self.geometry.shared_largest(slopes), reading.slopes)
        return 1 / np.where(slopes > TINY, slopes, slopes.max() or 1.0)

    def _exchanges(self, point: Point, slopes: Floats, sizes: Floats) -> Floats:
        """The trades with a budget's softest free coordinate, which its one step for all would hide."""
        trades = np.zeros_like(sizes)
        slopes = np.maximum(slopes, FLAT * abs(point.v) / sizes)
        for rows, sets in self.geometry.budgets:
            lower, upper = sets.limits(rows.shape[1])
            x, v, slope = point.x[rows], point.v[rows], slopes[rows]
            free = np.minimum(x - lower, upper - x) > 1e-6 * sizes[rows]
            softest = np.arange(len(x)), np.where(free, slope, np.inf).argmin(axis=1)
            wanted = (v - v[softest][:, None]) / np.maximum(slope + slope[softest][:, None], TINY)
            trades[rows] = abs(np.clip(x + wanted, lower, upper) - x) * free.any(axis=1, keepdims=True)
        return trades

    def _step(self, start: Reading, damping: float, tries: int = NEWTON_STEPS) -> Point | None:
        centre = start.point.x
        steps = self._steps(start) / (1 + damping)
        pull = damping / (1 + damping)
        units = np.maximum(self._span(centre), self.scale)

        def target(point: Point) -> tuple[Floats, Floats]:
            y = point.x + steps * point.v - pull * (point.x - centre)
            return y, self.geometry.project(y)

        point = start.point
        y, nearest = target(point)
        first = length((nearest - centre) / units)
        for _ in range(tries):
            along = self.geometry.derivative(y, nearest)
            move = self.systems.solve(point.jacobian, steps, pull, along, nearest - point.x)
            if not np.isfinite(move).all():
                return None
            trial = self.geometry.project(point.x + move)
            # A gradient with a pole on the boundary is still defined just short of it.
            reached = self.point(trial) or self.point(trial + 0.01 * (point.x - trial))
            if reached is None:
                return None
            point = reached
            y, nearest = target(point)
            error = length((nearest - point.x) / units)
            moved = length((point.x - centre) / units)
            # An error that is small beside the move keeps the guarantee; so near the end, any real progress will do.
            if error <= min(0.5 * pull * moved, 0.5 * first) or error + pull * moved <= 0.3 * first:
                return point
            if not error <= 1e4 * first:
                break
        return None


def _intrinsic_slopes(jacobian: Any) -> Floats:
    """Slopes that need no sizes, and scale as each coordinate's own slope does; infinite where there is none.

    Where a coordinate has no slope of its own, as a price has not, it takes the one that the others' replies give it.
    """
    if not isinstance(jacobian, np.ndarray):
        return row_lengths(jacobian, np.ones(jacobian.shape[1]))
    magnitudes = abs(jacobian)
    own = magnitudes.diagonal()
    through_replies = (magnitudes * (magnitudes.T / np.where(own > 0, own, np.inf))).sum(axis=1)
    slopes = np.where(own > 0, np.sqrt(own) * np.sqrt(through_replies), through_replies)
    return np.where(slopes > 0, slopes, np.inf)
