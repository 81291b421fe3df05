"""The part of the action sets that lies within a bounded region."""

import numpy as np

from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.types import Booleans, Floats, Integers
from nashlearn.games.sets.action_set import ActionSet
from nashlearn.games.sets.box import reach_in_box
from nashlearn.games.sets.groups import Group, row_label
from nashlearn.games.space import ActionSpace

NEGLIGIBLE = 1e-9  # of the region's width: a point that misses by less is in it, and a shorter chord is none
OFF_THE_BOUNDARY = 1.001  # a ray from inside that goes on to this multiple of a point has passed it well within the set
MARGINS = (0.25, 0.05, 0.005, 0.0)  # of the region's width, left free on each side while a common point is sought
ALTERNATIONS = 200  # projections onto the set and the region in turn, for each margin


class Section:
    """The feasible joint actions between `lower` and `upper`, which are finite and within the space's bounds.

    Attributes:
        middle: A point of the section, away from its boundary where it allows.

    Raises:
        InputError: If the section is empty.
    """

    def __init__(self, space: ActionSpace, lower: Floats, upper: Floats) -> None:
        self._lower = lower
        self._upper = upper
        self._overlaps: list[_Overlap] = []
        groups = []
        for rows, sets in space.stacked():
            narrowed = sets.within(floats(lower[rows], "region"), floats(upper[rows], "region"))
            if narrowed is None:
                self._overlaps.append(_Overlap(rows, sets, lower[rows], upper[rows]))
                groups.append(Group(rows, sets))
            else:
                narrowed.check(row_label(space.players, rows, " within region"))
                groups.append(Group(rows, narrowed))
        self._narrowed = space.replace(groups=tuple(groups))
        self.middle = self._middle()

    def _middle(self) -> Floats:
        if any(group.sets.fixed_total for group in self._narrowed.groups):
            guess = self._narrowed.start()  # the middle of the region may project onto an edge
        else:
            guess = (self._lower + self._upper) / 2
        for overlap in self._overlaps:
            guess[overlap.rows] = overlap.middle
        return self.project(guess)

    def project(self, x: Floats) -> Floats:
        """A point of the section near x. It is the nearest where the sets can be narrowed to the region."""
        if self._narrowed.is_box:
            return np.clip(x, self._lower, self._upper)
        x = self._narrowed.nearest(x)
        for overlap in self._overlaps:
            x[overlap.rows] = overlap.pull_in(x[overlap.rows])
        return x

    def shortened(self, chord: Floats) -> Floats:
        """A tangent move that fits the region on both sides of the middle, shortened until it fits the sets too."""
        share = min([1.0, *(overlap.room(chord[overlap.rows]) for overlap in self._overlaps)])
        if share < NEGLIGIBLE:
            raise InputError(
                "The region leaves no room to move within the action sets, so the game cannot be tested there. Give a "
                "wider region or, for a large flat set of your own, define its tangent and is_flat."
            )
        return share * chord


class _Overlap:
    """The part of a group's sets within a box, where no projection onto it is known."""

    def __init__(self, rows: Integers, sets: ActionSet, lower: Floats, upper: Floats) -> None:
        self.rows = rows
        self.sets = sets
        self.lower = lower
        self.upper = upper
        self.is_flat = sets.is_flat(rows.shape[1])
        self.middle = self._middle()

    def pull_in(self, points: Floats) -> Floats:
        """Points of the sets, moved until they are in the box too."""
        if self.is_flat:  # clipping would leave the set at once
            way = points - self.middle
            reach = reach_in_box(self.middle, way, self.lower, self.upper)
        else:
            way = np.clip(points, self.lower, self.upper) - self.middle
            reach = self.sets.reach(self.middle, way)
        return self.middle + np.minimum(reach, 1.0)[:, None] * way

    def room(self, moves: Floats) -> float:
        """The largest multiple of these moves that all rows can make from the middle, both ways."""
        tangents = self.sets.tangent(moves.shape[1])(moves)
        reach = min(self.sets.reach(self.middle, side * tangents).min() for side in (-1, 1))
        return (1 - NEGLIGIBLE) * float(reach)  # so that rounding does not cross the boundary

    def _middle(self) -> Floats:
        """The middle of the box if that is well within the set, and otherwise a point that is well within both."""
        inside = np.broadcast_to(self.sets.inside(self.rows.shape[1]), self.rows.shape)
        centre = (self.lower + self.upper) / 2
        is_central = self.sets.reach(inside, centre - inside) > OFF_THE_BOUNDARY
        if is_central.all():
            return centre
        common = self._common_point(centre)
        inward = inside - common
        share = np.minimum(reach_in_box(common, inward, self.lower, self.upper), 1.0) / 2
        return np.where(is_central[:, None], centre, common + share[:, None] * inward)

    def _common_point(self, points: Floats) -> Floats:
        """By alternating projections. Aiming at a smaller box gets within the whole one in few steps."""
        points = self.sets.nearest(points)
        for margin in np.repeat(MARGINS, ALTERNATIONS):
            found = self._in_box(points)
            if found.all():
                return points
            spare = margin * (self.upper - self.lower)
            aims = np.clip(points, self.lower + spare, self.upper - spare)
            points = np.where(found[:, None], points, self.sets.nearest(aims))
        name = type(self.sets).__name__.lower()
        raise InputError(f"region lies outside a player's {name}. Give a region that overlaps it.")

    def _in_box(self, points: Floats) -> Booleans:
        """Strictly, except in a coordinate that the box pins."""
        widths = self.upper - self.lower
        tolerance = NEGLIGIBLE * np.where(widths > 0, -widths, widths.max(axis=1, keepdims=True))
        within = (self.lower - tolerance <= points) & (points <= self.upper + tolerance)
        return np.asarray(within.all(axis=1))
