"""The region that `certify` examines, and pairs of points in it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.analysis.certificate import Region
from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.equilibria.geometry import Geometry
from nashlearn.games.game import Game
from nashlearn.games.players import Players
from nashlearn.games.sets.box import Box
from nashlearn.games.space import ActionSpace, Group
from nashlearn.numerics.vectors import length

RegionLike = Box | tuple[ArrayLike | None, ArrayLike | None]

ZERO = 1e-8  # of the largest action: a smaller one may be a solver's idea of 0, and so shows no scale


def read_region(game: Game, given: Any) -> Region:
    """The given bounds within those of the action sets. Sides may still be infinite."""
    lower, upper = game.space.bounds()
    if given is None:
        return Region(lower, upper)
    if type(given) is not Box:
        if not isinstance(given, tuple | list | np.ndarray) or len(np.atleast_1d(np.array(given, object))) != 2:
            raise InputError("region must be Box(lower, upper) or a pair (lower, upper).")
        given = Box(*given)
    asked = Geometry(game.replace(space=ActionSpace.of(game.players, given)))
    region = Region(np.maximum(lower, asked.lower), np.minimum(upper, asked.upper))
    for coordinate in np.flatnonzero(region.lower > region.upper):
        player = game.players.label(game.players.owners[coordinate])
        raise InputError(f"region lies outside the action set of {player}. Give a region that overlaps it.")
    return region


def bounded(region: Region, *landmarks: Floats, players: Players | None = None) -> Region:
    """Infinite sides moved in, to three times the size of the landmarks beyond them. With `players`, each one's own."""
    points = np.clip(landmarks, *region)
    size = abs(points).max() or 1.0
    if players is not None:
        own = np.maximum.reduceat(abs(points).max(axis=0), players.starts)[players.owners]
        size = np.where(own > ZERO * size, own, size)
    margin = 3 * size
    return Region(
        np.where(np.isfinite(region.lower), region.lower, points.min(axis=0) - margin),
        np.where(np.isfinite(region.upper), region.upper, points.max(axis=0) + margin),
    )


def tangent_units(geometry: Geometry, units: Floats) -> Floats:
    """`units`, made equal over coordinates that share a total, so that a feasible move stays one."""
    return 1 / geometry.shared_largest(1 / units)


class Area:
    """A bounded region within the action sets."""

    def __init__(self, game: Game, region: Region) -> None:
        self.region, self.widths = region, region.upper - region.lower
        self.sets = self.geometry = Geometry(game)
        self.narrowed = Geometry(game.replace(space=_narrowed(game, region)))
        self.middle = self.project(self.narrowed.inside if self.sets.budgets else (region.lower + region.upper) / 2)
        if self.sets.balls and length(self.narrowed.project(self.middle) - self.middle) > 1e-9 * length(self.widths):
            raise InputError("region lies outside a player's ball. Give a region that overlaps it.")

    def project(self, x: Floats) -> Floats:
        """A point of the area near x."""
        x = np.clip(x, *self.region) if self.sets.space.is_box else self.narrowed.project(x)
        for rows, ball in self.sets.balls:  # towards the region's point nearest the centre, until inside the ball
            anchor = np.clip(0.0, *self.region)[rows]
            way = np.clip(x, *self.region)[rows] - anchor
            a, b, c = (
                (way * way).sum(axis=1),
                (way * anchor).sum(axis=1),
                (anchor * anchor).sum(axis=1) - ball.radius**2,
            )
            share = (np.sqrt(np.maximum(b * b - a * c, 0)) - b) / np.where(a > 0, a, 1.0)
            x[rows] = anchor + np.clip(share, 0, 1)[:, None] * way
        return x

    def chord(self, u: Floats) -> Floats:
        """A long multiple of u that stays in the area on both sides of its middle."""
        room = np.minimum(self.middle - self.region.lower, self.region.upper - self.middle)
        room = np.where(room > 0, room, 1e-6 * (abs(self.middle).max() or 1.0))
        chord = u / (abs(u) / room).max()
        for rows, ball in self.sets.balls:
            spare = np.maximum(ball.radius - np.linalg.norm(self.middle[rows], axis=1), 1e-6 * ball.radius)
            chord = chord / max((np.linalg.norm(chord[rows], axis=1) / np.where(spare > 0, spare, np.inf)).max(), 1.0)
        return chord

    def across(self, x: Floats, chord: Floats, share: float) -> tuple[Floats, Floats]:
        """The chord's ends, shrunk towards x."""
        centre = x + share * (self.middle - x)
        first, second = (np.clip(centre + side * share * chord, self.sets.lower, self.sets.upper) for side in (-1, 1))
        return first, second


def _narrowed(game: Game, region: Region) -> ActionSpace:
    groups = []
    for rows, sets in game.space.stacked():
        if isinstance(sets, Box):
            sets = sets.replace(lower=floats(region.lower[rows], "region"), upper=floats(region.upper[rows], "region"))
            sets.check(lambda row: f"{game.players.label(game.players.owners[rows[row, 0]])} within region")  # noqa: B023
        groups.append(Group(rows, sets))
    return game.space.replace(groups=tuple(groups))
