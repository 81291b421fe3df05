"""Theorem 12: SGD stays near a Gaussian process whose moments are exact, and so is limited from both sides.

That process is y = z + u, on the same noise, and p is its projection onto the action sets. The gap is x - p.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from nashlearn.analysis.strong.contraction import distances, least_loss
from nashlearn.analysis.strong.inputs import FOURTH, SECOND, Constants, Linearisation, Norm
from nashlearn.analysis.strong.linear_process import LinearProcess, Spread
from nashlearn.analysis.strong.recursion import Blocks, Recursion
from nashlearn.core.types import Floats, Integers


class Range(NamedTuple):
    """The ends of a root mean square."""

    low: Floats
    high: Floats


class Bracket:
    """The limits at some edges of the blocks, for Gaussian noise and an interior equilibrium."""

    def __init__(self, game: Constants, linear: Linearisation, blocks: Blocks, places: Integers) -> None:
        self.game = game
        self.linear = linear
        self.blocks = blocks
        self.matrix_norm = float(np.linalg.norm(linear.matrix, 2))
        self.too_long = blocks.high > 2 * game.from_centre.constant
        self.process = LinearProcess(linear, (blocks.low + blocks.high) / 2, blocks.lengths, self.too_long)

        self.covariances = self.process.covariances[places]
        self.spread = self.process.at_edges.at(places)
        self.gap = self._gaps(SECOND)[places]
        self.fourth_gap = self._gaps(FOURTH)[places]
        self.outside = self.spread.beyond(game.depth, 2)  # at least the root mean square of p - y

    def distance(self) -> Range:
        """Of x - x*, in the user's units."""
        unit = self.game.action_unit
        middle = self._size_of(np.eye(len(self.linear.matrix)), self.game.action_scales)
        error = unit * (self.gap + self.outside + self.game.error)
        return Range(np.fmax(middle - error, 0.0), middle + error)

    def residual(self) -> Range:
        """Of the natural residual, in the user's units. It is v(x) less what the projection cuts off."""
        unit = self.game.gradient_unit
        middle = self._size_of(self.linear.matrix, self.game.gradient_scales)
        error = unit * np.fmin(self._error_by_slope(), self._error_by_remainder())
        return Range(np.fmax(middle - error - unit * self._cut_off(), 0.0), middle + error)

    def _size_of(self, matrix: Floats, scales: Floats | float) -> Floats:
        """The root mean square of (matrix u) / scales."""
        rows = matrix / np.reshape(scales, (-1, 1))
        return np.sqrt(np.einsum("kij,ij->k", self.covariances, rows.T @ rows).clip(0))

    def _gaps(self, norm: Norm) -> Floats:
        """At each edge. In a round, e^2 <- (sqrt(rho) e + drift)^2 + (gain e + kick)^2."""
        game = self.game
        steps = self.blocks.high
        mismatch = (self.blocks.high - self.blocks.low) / 2  # between a round's own step and that of the process
        spread = self.process.in_blocks
        size = spread.norm(norm.order)

        nonlinear = self.linear.offset + self._remainder_at_process(spread, norm.order)
        if game.inward:  # its constants hold for p only within their radius
            nonlinear = nonlinear + spread.beyond(game.inward.radius, norm.order) / game.inward.constant
        drift = spread.beyond(game.depth, norm.order) + steps * nonlinear + mismatch * self.matrix_norm * size

        weight = math.sqrt(norm.noise_weight)
        noise_slope = math.sqrt(game.noise.growth + game.noise.relative / game.constant / game.constant)
        noise_size = math.sqrt(game.noise.at(game.equilibrium_norm, game.gradient_norm))
        gain = weight * steps * noise_slope
        kick = gain * size + weight * (mismatch + steps * norm.generator_error) * noise_size

        loss = least_loss(game, self.blocks)
        recursion = Recursion(
            loss=loss - gain**2,
            cross=np.sqrt(np.maximum(1 - loss, 0.0)) * drift + gain * kick,
            source=np.where(self.too_long, np.inf, drift**2 + kick**2),  # the ceiling then takes over
        )
        ceiling = distances(game, self.blocks, norm) + self.process.at_edges.norm(norm.order)
        return recursion.follow(game.distance, self.blocks, ceiling[1:])

    def _remainder_at_process(self, spread: Spread, order: int) -> Floats:
        """The norm of v(p) - v(z) - A (p - z). Beyond a radius it grows with a slope of at most 1 / lambda."""
        squared = spread.norm(2 * order) ** 2
        choices = (
            curvature * squared + spread.beyond(radius, order) / self.game.constant
            for radius, curvature in self.linear.remainders
        )
        return functools.reduce(np.fmin, choices, spread.norm(order) / self.game.constant)

    def _error_by_slope(self) -> Floats:
        """Of v(x) - A u, as v(x) - v(p), the remainder at p, and A (p - y)."""
        at_process = self.linear.offset + self._remainder_at_process(self.spread, 2)
        return self.gap / self.game.constant + at_process + self.matrix_norm * self.outside

    def _error_by_remainder(self) -> Floats:
        """Of v(x) - A u, as the remainder at x and A (x - y). It is less where A is flat beside the steepest slope."""
        squared = (self.spread.norm(4) + self.fourth_gap) ** 2
        remainder = np.full_like(squared, np.inf)
        for radius, curvature in self.linear.remainders:
            near = curvature * squared if curvature else 0.0
            remainder = np.fmin(remainder, near + self._beyond(radius) / self.game.constant)
        return self.linear.offset + remainder + self.matrix_norm * (self.gap + self.outside)

    def _cut_off(self) -> Floats:
        """The distance from x + eta v(x) to the action sets, over eta. It grows with eta, so the longest counts."""
        game = self.game
        if game.depth == math.inf:
            return np.zeros_like(self.gap)
        step = game.residual_step * float(np.max(game.action_scales / game.gradient_scales))
        stretch = max(1.0, step / game.constant - 1)
        room = (game.depth - step * self.linear.offset) / stretch
        return stretch / step * self._beyond(room) if room > 0 else np.full_like(self.gap, np.inf)

    def _beyond(self, radius: float) -> Floats:
        """The root mean square of max(|x - z| - radius, 0), from |x - z| <= |u| + |x - p| and w - t <= w^2 / 4 t."""
        if radius == math.inf:
            return np.zeros_like(self.gap)
        whole_gap = self.spread.beyond(radius, 2) + self.gap
        half_each = self.spread.beyond(radius / 2, 2) + self.fourth_gap**2 / (2 * radius)
        return np.fmin(whole_gap, half_each)
