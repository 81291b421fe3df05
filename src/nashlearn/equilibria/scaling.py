"""A size for each coordinate while an equilibrium is sought, so that no player's units matter.

An action's own magnitude cannot be trusted: one that runs away would make every error look small, and one that ends at
zero has none. So sizes are capped by a scale, which is set at the start and grows only for actions that have settled.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.equilibria.geometry import Geometry
from nashlearn.equilibria.problem import Point, VariationalInequality
from nashlearn.numerics.operators import row_lengths
from nashlearn.numerics.rounding import TINY

NEAR_ZERO = 1e-4  # an action that ends at zero has this share of its scale for its size
SETTLED_SIZE = 1e-3  # a coordinate that a long step changes by less than this share has found its size
FINEST_ERROR = 1e-14  # of an action: rounding allows no smaller error
KRYLOV_RESOLUTION = 1e-6  # Krylov steps cannot resolve a coordinate that is this far below the large ones
LARGE_QUANTILE = 0.99  # what counts as a large one, so that a few outliers do not
SHORTENING = 10  # by which a first move is shortened while it overshoots


def action_sizes(geometry: Geometry, x: Floats, start: Floats) -> Floats:
    """Each coordinate's distance from its bound, or from the start if it has none. A shift changes neither."""
    return abs(x - np.where(geometry.has_bound, geometry.reference_bound, start))


@dataclass(frozen=True)
class Sizing:
    problem: VariationalInequality
    start: Floats
    scale: Floats  # of each coordinate: the most that its size is trusted to be

    @classmethod
    def at_start(cls, problem: VariationalInequality, start: Point, scale: Floats | None = None) -> Self:
        if scale is None:
            scale = _first_scale(problem, start)
        return cls(problem, start.x, scale)

    def span(self, x: Floats) -> Floats:
        return _span(self.problem, x, self.start)

    def sizes(self, x: Floats) -> Floats:
        """Each coordinate's own magnitude, as far as it is trusted. One that has vanished keeps part of its scale."""
        least = NEAR_ZERO * self.scale
        sizes = np.minimum(self.problem.geometry.shared_largest(abs(x)), self.scale)
        if not self.problem.derivatives.dense:
            return np.maximum(sizes, least)
        return np.where(sizes > self.problem.tolerance * least, sizes, least)

    def after_long_step(self, before: Floats, after: Floats) -> Self:
        """Actions that run away take ever longer steps. Those that have settled have a size that can be trusted."""
        span = self.span(after)
        settled = abs(after - before) < SETTLED_SIZE * span
        scale = np.where(settled, np.maximum(self.scale, span), self.scale)
        return replace(self, scale=self.problem.geometry.shared_largest(scale))


def _span(problem: VariationalInequality, x: Floats, start: Floats) -> Floats:
    """`action_sizes`, but at most the distance from zero, and at least what the tolerance can resolve."""
    magnitude = abs(x)
    least_share = max(problem.tolerance**0.5, FINEST_ERROR / problem.tolerance)
    span = np.maximum(action_sizes(problem.geometry, x, start), least_share * magnitude)
    return np.minimum(magnitude, span)


def _first_scale(problem: VariationalInequality, start: Point) -> Floats:
    """The larger of each coordinate's start and first move, or else the move that the others' would cause."""
    geometry = problem.geometry
    span = _span(problem, start.x, start.x)
    steps = _first_steps(geometry, start, span)
    scale = np.maximum(span, _first_move(problem, start, steps, span))
    if not problem.derivatives.dense:
        scale = np.maximum(scale, KRYLOV_RESOLUTION / NEAR_ZERO * np.quantile(scale, LARGE_QUANTILE))
    induced = steps * row_lengths(start.jacobian, scale)
    scale = np.where(scale > NEAR_ZERO * induced, scale, induced)
    # A coordinate that still has no scale takes the width of its set, or else 1.
    scale = np.minimum(np.where(scale > 0, scale, np.inf), geometry.upper - geometry.lower)
    scale = np.where((scale > 0) & np.isfinite(scale), scale, 1.0)
    return geometry.shared_largest(scale)


def _first_steps(geometry: Geometry, start: Point, span: Floats) -> Floats:
    """One over each coordinate's slope, or zero if it has none."""
    sizes = np.where(span > 0, span, 1.0)
    slopes = np.fmin(start.intrinsic_slopes, row_lengths(start.jacobian, sizes) / sizes)
    slopes = geometry.shared_largest(slopes)
    return np.divide(1.0, slopes, out=np.zeros_like(slopes), where=slopes > TINY)


def _first_move(problem: VariationalInequality, start: Point, steps: Floats, span: Floats) -> Floats:
    """The size of one gradient step. From a flat start it overshoots, and then would make every error look small."""
    move = problem.geometry.project(start.x + steps * start.v) - start.x
    move = np.where(np.isfinite(move), move, 0.0)
    while True:
        matters = abs(move) > span + TINY
        if not matters.any():
            return abs(move)
        shorter = move / SHORTENING
        still_ascends = problem.derivatives.gradient(start.x + shorter) * np.sign(start.v) >= 0
        overshoots = matters & ~still_ascends
        if not overshoots.any():
            return abs(move)
        move = np.where(overshoots, shorter, move)
