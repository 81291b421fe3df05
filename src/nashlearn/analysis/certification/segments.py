"""Jacobians miss jumps, poles and narrow bumps. Halving the worst segments between them finds those."""

import itertools
import math
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from nashlearn.analysis.certification.pairs import Pair
from nashlearn.analysis.certification.region import Area
from nashlearn.analysis.certification.search_size import SearchSize
from nashlearn.core.types import Floats
from nashlearn.equilibria.by_player import max_by_player
from nashlearn.equilibria.jacobian import Derivatives
from nashlearn.numerics.vectors import length

MOST_POLES = 3  # that are approached by halving
VISIBLE = 1e-5  # of a gradient: a change that is far above even float32's rounding
FAINTEST = 1e-8  # of the largest gradient: a fainter coordinate may hold nothing but rounding
MASKED = 1e-2  # of the largest gradient or action: a move of all players hides what a smaller one does

MOST_HALVINGS = 36  # a shorter segment has too few digits left
# A smooth gradient's constant settles as a segment shrinks. One that still falls after this many halvings has no floor.
HALVINGS_TO_SETTLE = 28
RECENT_HALVINGS = 6
STILL_FALLING = 4  # the factor by which it must fall over those; a jump gives 64, and a square root 8

_constant = attrgetter("constant")


class Segments:
    """The search between samples.

    Attributes:
        worst: The segment that allows the least constant.
        unbounded: The witness is a jump or a pole, on which the constant falls towards zero.
    """

    def __init__(self, derivatives: Derivatives, area: Area, size: SearchSize) -> None:
        self.gradient = derivatives.gradient
        self.players = derivatives.game.players
        self.area = area
        self.size = size
        self.worst: Pair | None = None
        self.unbounded = False

    @property
    def constant(self) -> float:
        """The least that was seen."""
        return self.worst.constant if self.worst else math.inf

    def search(self, points: list[Floats], gradients: list[Floats], undefined: list[Floats]) -> Pair | None:
        """Two actions that refute every constant, if halving finds any."""
        for segment, visible in self._suspects(points, gradients, undefined):
            witness = self._halve(segment, visible)
            if witness:
                return witness
        return None

    def _suspects(
        self, points: list[Floats], gradients: list[Floats], undefined: list[Floats]
    ) -> Iterator[tuple[Pair, Floats | float]]:
        """Segments, each with the least change of the gradient that counts: in any coordinate, or in each."""
        from_poles = [Pair.between(self.gradient, x, points[0]) for x in undefined[: self.size.poles]]
        neighbours = itertools.pairwise(zip(points, gradients, strict=True))
        between = [Pair(x, y, vx, vy) for (x, vx), (y, vy) in neighbours]
        from_poles.sort(key=_constant)
        between.sort(key=_constant)
        for segment in from_poles[:MOST_POLES] + between[: self.size.segments]:
            yield segment, VISIBLE * max(length(segment.vx), length(segment.vy))

        gradient_sizes = np.abs(gradients).max(axis=0)
        for segment in self._lone_moves(gradient_sizes):
            yield segment, VISIBLE * np.maximum(gradient_sizes, FAINTEST * gradient_sizes.max())

    def _lone_moves(self, gradient_sizes: Floats) -> Iterator[Pair]:
        """Moves across the area by single players, whose gradients or actions are too small to show beside others'."""
        shares = np.minimum(self._relative_sizes(gradient_sizes), self._relative_sizes(self.area.widths))
        if shares.min() >= MASKED:
            return
        for player in np.argsort(shares)[: self.size.lone_moves]:
            moving = self.players.owners == player
            ends = (self.area.project(np.where(moving, side, self.area.middle)) for side in self.area.region)
            yield Pair.between(self.gradient, *ends)

    def _relative_sizes(self, values: Floats) -> Floats:
        """Each player's largest value, as a share of the largest of all."""
        largest = max_by_player(self.players, values)
        return largest / (largest.max() or 1.0)

    def _halve(self, segment: Pair, visible: Floats | float) -> Pair | None:
        """Follow the worse half for as long as the gradient visibly changes over it."""
        path: list[Pair] = []
        while len(path) < MOST_HALVINGS and _changes(segment, visible):
            if segment.breaks():
                return segment
            if segment.constant < self.constant:
                self.worst = segment
            path.append(segment)
            segment = self._worse_half(segment)

        if len(path) < HALVINGS_TO_SETTLE:
            return None
        if path[-1].constant < path[-1 - RECENT_HALVINGS].constant / STILL_FALLING:
            self.unbounded = True
            return path[-1]
        return None

    def _worse_half(self, segment: Pair) -> Pair:
        middle = (segment.x + segment.y) / 2
        v = self.gradient(middle)
        first = Pair(segment.x, middle, segment.vx, v)
        second = Pair(middle, segment.y, v, segment.vy)
        return min(first, second, key=_constant)


def _changes(segment: Pair, visible: Floats | float) -> bool:
    return math.isfinite(segment.constant) and bool((abs(segment.vx - segment.vy) > visible).any())
