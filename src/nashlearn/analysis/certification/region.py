"""The region that `certify` examines."""

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.analysis.certificate import Region
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.equilibria.by_player import max_by_player
from nashlearn.equilibria.geometry import Geometry
from nashlearn.games.game import Game
from nashlearn.games.players import Players
from nashlearn.games.section import Section
from nashlearn.games.sets.box import Box
from nashlearn.games.space import ActionSpace

MARGIN = 3  # times the size of the landmarks: how far beyond them a side with no end is cut off
NO_SCALE = 1e-8  # of the largest action: a smaller one may be a solver's idea of 0, and so shows no scale
PINNED_ROOM = 1e-6  # of the largest action: the move that is allowed where the region has no width

RegionLike = Box | tuple[ArrayLike | None, ArrayLike | None]


def read_region(game: Game, given: RegionLike | None) -> Region:
    """The given bounds within those of the action sets. Sides may still be infinite."""
    lower, upper = game.space.bounds()
    if given is None:
        return Region(lower, upper)
    asked_lower, asked_upper = ActionSpace.of(game.players, _as_box(given)).bounds()
    region = Region(np.maximum(lower, asked_lower), np.minimum(upper, asked_upper))
    empty = region.lower > region.upper
    if empty.any():
        player = game.players.label(game.players.owners[empty.argmax()])
        raise InputError(f"region lies outside the action set of {player}. Give a region that overlaps it.")
    return region


def _as_box(given: RegionLike) -> Box:
    if type(given) is Box:
        return given
    if isinstance(given, tuple | list | np.ndarray) and len(np.atleast_1d(np.array(given, object))) == 2:
        return Box(*given)
    raise InputError("region must be Box(lower, upper) or a pair (lower, upper).")


def bounded(region: Region, *landmarks: Floats, players: Players | None = None) -> Region:
    """With infinite sides moved in to a margin beyond the landmarks. With `players`, each has a margin of its own."""
    points = np.clip(landmarks, *region)
    size = abs(points).max() or 1.0
    if players is not None:
        own_sizes = max_by_player(players, abs(points).max(axis=0))[players.owners]
        size = np.where(own_sizes > NO_SCALE * size, own_sizes, size)
    margin = MARGIN * size
    return Region(
        np.where(np.isfinite(region.lower), region.lower, points.min(axis=0) - margin),
        np.where(np.isfinite(region.upper), region.upper, points.max(axis=0) + margin),
    )


def tangent_units(geometry: Geometry, units: Floats) -> Floats:
    """`units`, made equal over coordinates that are projected together, so that a feasible move stays one."""
    return 1 / geometry.shared_largest(1 / units)


class Area:
    """A bounded region within the action sets, and the chords across it."""

    def __init__(self, game: Game, region: Region) -> None:
        self.region = region
        self.widths = region.upper - region.lower
        self.geometry = Geometry(game)
        self._section = Section(game.space, *region)
        self.middle = self._section.middle

    def project(self, x: Floats) -> Floats:
        """A point of the area near x."""
        return self._section.project(x)

    def chord(self, direction: Floats) -> Floats:
        """A long multiple of the direction that stays in the area on both sides of its middle."""
        room = np.minimum(self.middle - self.region.lower, self.region.upper - self.middle)
        room = np.where(room > 0, room, PINNED_ROOM * (abs(self.middle).max() or 1.0))
        return self._section.shortened(direction / (abs(direction) / room).max())

    def across(self, x: Floats, chord: Floats, share: float) -> tuple[Floats, Floats]:
        """The chord's ends, shrunk towards x until they are this share as far apart."""
        centre = x + share * (self.middle - x)
        first = np.clip(centre - share * chord, self.geometry.lower, self.geometry.upper)
        second = np.clip(centre + share * chord, self.geometry.lower, self.geometry.upper)
        return first, second
