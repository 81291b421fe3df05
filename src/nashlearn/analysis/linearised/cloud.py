"""Points with the moments of the linearised run, put into the real game.

They give the figures of a round. By how far those are from the linearised game's own, they show whether to trust them.
"""

from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from nashlearn.analysis.linearised.path import Remainder, State, finite
from nashlearn.analysis.linearised.projection import differentiable
from nashlearn.core.types import Floats
from nashlearn.engine.setup import Setup
from nashlearn.learners.normal_map import NormalMap
from nashlearn.numerics.rounding import EPSILON

LIMIT_STIFFNESS = 3  # times the game's slope: a spring that takes as much variance as a limit two deviations away
MOST_CORRECTION = 0.5  # of a figure: beyond this, a correction of first order says only that the figure is rough
ROUNDING = 1e3 * EPSILON  # of an action: what is closer to the path than this is lost in rounding


class Figure(NamedTuple):
    """A mean square, and an estimate of the share by which it may be off."""

    value: float
    error: float

    def doubted(self, amount: float) -> "Figure":
        """If it may be off by this amount besides."""
        return self._replace(error=self.error + float(np.divide(amount, self.value))) if amount else self


class Knocked(NamedTuple):
    """A knock for each point: as at the end of the path, and corrected for the noise and pressure that it meets."""

    plain: Floats
    corrected: Floats

    @property
    def changes(self) -> Floats:
        """For each coordinate, the share by which the correction changes its knocks."""
        sizes = np.linalg.norm(self.plain, axis=0)
        return np.linalg.norm(self.corrected - self.plain, axis=0) / np.where(sizes > 0, sizes, np.inf)


class Reading(NamedTuple):
    """The game at one point, or at each row of several."""

    action: Floats  # the nearest feasible one
    gradient: Floats
    residual: Floats


def standard_points(count: int, size: int) -> Floats:
    """Normal samples whose mean is exactly 0 and whose covariance is exactly I, so that linear terms are exact."""
    half = np.random.default_rng(0).standard_normal((count // 2, size))
    orthonormal, _ = np.linalg.qr(half)
    return np.sqrt(len(half)) * np.concatenate([orthonormal, -orthonormal])


class Cloud:
    """The run at one round.

    Attributes:
        point: The learner's own point on the path. That of a `NormalMap` may lie outside the action sets.
        centre: The game there.
        deviations: Rows with the covariance of the point.
    """

    def __init__(self, setup: Setup, state: State, normals: Floats) -> None:
        size = setup.game.dimension
        self.setup = setup
        self.point = state.path[:size]
        self.bias = state.bias[:size]
        self.excess = state.excess[:size, :size]
        self.centre, self.slopes = jax.device_get(_read_with_slopes(setup, self.point))
        self.deviations = normals @ _root(state.covariance[:size, :size]).T

    def read(self, offsets: Floats) -> Reading:
        """At these offsets from the point."""
        return jax.device_get(_read_rows(self.setup, self.point + offsets))

    def remainder(self, ahead: Floats, knocks: Floats | float) -> Remainder:
        """Where the action that is played lies `ahead` of each row, and is knocked off its limits."""
        offsets = self.deviations + ahead
        found = self.read(offsets + knocks)
        linear_actions = offsets @ self.slopes.action.T
        cut_off = found.action - self.centre.action - linear_actions - knocks
        linear_gradients = self.centre.gradient + self.deviations @ self.slopes.gradient.T
        rows = found.gradient - linear_gradients + self._stiffness * cut_off
        rows[abs(rows) <= ROUNDING * (abs(self.centre.gradient) + abs(self.slopes.gradient) @ abs(self.point))] = 0.0
        return Remainder(rows.mean(axis=0), rows.T @ self.deviations / len(rows), _mean_square(self.deviations))

    @property
    def _stiffness(self) -> Floats:
        """Of a limit that play crosses. In a normal map it is a spring, and otherwise a spring stands in for it."""
        learner = self.setup.learner
        if isinstance(learner, NormalMap):
            return np.asarray(1 / (2 * learner.constant))
        return LIMIT_STIFFNESS * np.linalg.norm(self.slopes.gradient, axis=1)

    def figures(self, knocked: Knocked | None, target: Floats) -> tuple[Figure, Figure]:
        """The squared residual, and the squared distance to `target`, which has no prices."""
        found = self.read(self.bias + self.deviations + (knocked.corrected if knocked else 0.0))
        base = self.read(knocked.plain) if knocked else self.centre
        residual = self._figure(found.residual, base.residual, self.slopes.residual)
        if knocked:  # a long knock saturates the residual, which then hides how much the knock was corrected
            added = ((base.residual - self.centre.residual) ** 2).mean(axis=0)
            residual = residual.doubted(float(added @ knocked.changes))
        own = slice(len(target))
        gaps = found.action[:, own] - target
        return residual, self._figure(gaps, base.action[..., own] - target, self.slopes.action[own])

    def added_by(self, offsets: Floats, knocks: Floats) -> float:
        """How much the mean squared residual changes if each point is moved by its offset too."""
        points = self.deviations + knocks
        return abs(_mean_square(self.read(points + offsets).residual) - _mean_square(self.read(points).residual))

    def _figure(self, rows: Floats, base: Floats, slope: Floats) -> Figure:
        """`rows` are measured at the points, and `base` on the path."""
        linear = _mean_square(base + self.deviations @ slope.T)
        measured = _mean_square(rows)
        rounding = _mean_square(ROUNDING * abs(slope) @ abs(self.point))
        if max(linear, measured) <= rounding:
            return Figure(measured, 0.0)
        excess = (slope @ self.excess * slope).sum() / (measured + rounding)
        value = measured * (1 + np.clip(excess, -MOST_CORRECTION, MOST_CORRECTION))
        error = max(abs(value - linear) / (min(value, linear) + rounding), abs(excess))
        centre = np.atleast_2d(base).mean(axis=0)
        squares = (rows**2).sum(axis=1)
        sampled = squares - ((centre + self.deviations @ slope.T) ** 2).sum(axis=1)  # the rest has no sampling error
        return Figure(value, error + sampled.std() / np.sqrt(len(rows)) / (measured + rounding))


def _mean_square(rows: Floats) -> float:
    return float((rows**2).sum(axis=-1).mean())


def _root(covariance: Floats) -> Floats:
    """R with R R' equal to it, found in units in which all variances are 1."""
    scales = np.sqrt(covariance.diagonal().clip(0))
    units = np.where(scales > 0, scales, 1.0)
    variances, axes = np.linalg.eigh((covariance / units / units[:, None]).clip(-1, 1))
    return scales[:, None] * (axes * np.sqrt(variances.clip(0))) @ axes.T


def _at_action(setup: Setup, x: Array) -> tuple[Array, Array, Array]:
    gradient = setup.game.field(x)
    return x, gradient, differentiable(setup.game.space).natural_residual(x, gradient, setup.residual.step)


@jax.jit
def _read_rows(setup: Setup, points: Floats) -> Reading:
    return jax.vmap(lambda point: Reading._make(_at_action(setup, setup.game.space.project(point))))(points)


@jax.jit
def _read_with_slopes(setup: Setup, point: Array) -> tuple[Reading, Reading]:
    def read(point: Array) -> Reading:
        is_free = isinstance(setup.learner, NormalMap)  # any other point is an action, and may move off its limits
        return Reading._make(_at_action(setup, differentiable(setup.game.space).project(point) if is_free else point))

    return read(point), jax.tree.map(finite, jax.jacfwd(read)(point))
