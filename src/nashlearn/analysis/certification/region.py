"""The region that `certify` examines, and pairs of points in it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.analysis.certificate import Region
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.equilibria.geometry import Geometry
from nashlearn.games.game import Game
from nashlearn.games.players import Players
from nashlearn.games.section import Section
from nashlearn.games.sets.box import Box
from nashlearn.games.space import ActionSpace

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
        self.section = Section(game.space, *region)
        self.middle = self.section.middle

    def project(self, x: Floats) -> Floats:
        """A point of the area near x."""
        return self.section.project(x)

    def chord(self, u: Floats) -> Floats:
        """A long multiple of u that stays in the area on both sides of its middle."""
        room = np.minimum(self.middle - self.region.lower, self.region.upper - self.middle)
        room = np.where(room > 0, room, 1e-6 * (abs(self.middle).max() or 1.0))
        return self.section.shortened(u / (abs(u) / room).max())

    def across(self, x: Floats, chord: Floats, share: float) -> tuple[Floats, Floats]:
        """The chord's ends, shrunk towards x."""
        centre = x + share * (self.middle - x)
        first, second = (np.clip(centre + side * share * chord, self.sets.lower, self.sets.upper) for side in (-1, 1))
        return first, second
