"""A box around any closed convex set, its tangent space and a point inside it, from its projection alone.

All three rest on the projection's inequality: <y - P(y), x - P(y)> <= 0 for every x in the set.
"""

import functools
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.sets.from_projection import ROUNDING, Projector, axes, both_ways, project

MOST_ENTRIES = 2**20  # rows x size x size, up to which an outline takes less than a second
NEAREST_LOOKOUT = 1e-6  # of a point's size: from nearer, rounding would hide how the projection moves
# From where a set is looked at, in multiples of the nearest lookout. A set that reaches past the last has no bound.
LOOKOUTS = 1e3 ** np.arange(13)
SMALL_FROM_AFAR = 1e-5  # a set's size over the lookout's distance; its box is then loose by no more than this share
CENTRING_STEPS = 8  # each about halves a point's distance from the middle


class Outline(NamedTuple):
    """What the projection shows of each row's set."""

    inside: Floats
    lower: Floats
    upper: Floats
    tangent: Floats | None  # (rows, size, size), the projections onto the tangent spaces; None unless one is flat


def is_measurable(rows: int, size: int) -> bool:
    """Whether the sets are small enough to be projected from both ends of every axis."""
    return rows * size * size <= MOST_ENTRIES


@functools.lru_cache(maxsize=32)  # by the identity of the sets, which never change
@np.errstate(all="ignore")  # a projection may overflow from far away, which shows no bound
def outline_of(sets: Projector, rows: int, size: int) -> Outline:
    """The outline. Sets that are too large to measure get a feasible point and no bounds."""
    origin = project(sets, np.zeros((rows, size)))
    if not is_measurable(rows, size):
        return Outline(origin, np.full_like(origin, -np.inf), np.full_like(origin, np.inf), None)
    lower, upper = _box_around(sets, origin)
    widest = (upper - lower).max(axis=1, keepdims=True)
    scale = np.where(np.isfinite(widest), widest, np.maximum(abs(origin).max(axis=1, keepdims=True), 1.0))
    moves, tangent = _spanning_moves(sets, origin, scale)
    inside = _centred(sets, origin + moves.sum(axis=0) / (len(moves) + 1), scale)
    return Outline(inside, lower, upper, tangent)


def _box_around(sets: Projector, origin: Floats) -> tuple[Floats, Floats]:
    """Project from ever farther along each axis, both ways, and keep the first bounds that this proves."""
    directions = both_ways(axes(*origin.shape))
    magnitude = abs(origin).max(axis=1)
    nearest_lookout = NEAREST_LOOKOUT * np.maximum(magnitude, NEAREST_LOOKOUT)
    extents = np.full(directions.shape[:2], np.inf)
    for multiple in LOOKOUTS:
        distance = multiple * nearest_lookout
        moves = project(sets, origin + distance[:, None] * directions) - origin
        forward = (moves * directions).sum(axis=-1)
        rounding = ROUNDING * (distance + magnitude)
        is_straight = ~np.where(directions == 0, moves, 0.0).any(axis=-1)
        # A lookout that is projected straight back along its axis has met the set's very end in that direction.
        at_face = np.where(is_straight & (forward < distance / 2), np.maximum(forward, 0.0), np.inf)
        proved = np.fmin(at_face, _extents_from_afar(moves, forward, distance) + rounding)
        # The nearest lookout rounds least. Only a projection that is not a convex set's can contradict it.
        stands = np.isfinite(extents) & ~(forward > extents + rounding)
        extents = np.where(stands, extents, proved)
    above, below = np.split(extents, 2)
    return origin - below.T, origin + above.T


def _extents_from_afar(moves: Floats, forward: Floats, distance: Floats) -> Floats:
    """Bounds on a set that looks small from every side.

    With the origin at 0, let q be the projection of t e_i. For z in the set, the inequality gives
    z_i <= q_i + |q|_1 max|z| / t. Over all axes and both ways, these bound max|z| itself once every |q|_1 is below t.
    """
    apparent_sizes = abs(moves).sum(axis=-1) / distance
    largest = apparent_sizes.max(axis=0)
    radius = forward.max(axis=0) / (1 - largest)
    extents = forward + apparent_sizes * radius
    return np.where(largest <= SMALL_FROM_AFAR, extents, np.inf)


def _spanning_moves(sets: Projector, origin: Floats, scale: Floats) -> tuple[Floats, Floats | None]:
    """Feasible moves from the origin that span the tangent space, and the projection onto it if a set is flat.

    A direction is normal to the whole set just if a push along it, either way, is projected back to the origin. So
    push along the directions that are not yet spanned, until no push finds a new one.
    """
    rows, size = origin.shape
    least_move = ROUNDING * (scale + abs(origin).max(axis=1, keepdims=True))
    moves = np.zeros((0, rows, size))
    tangent = np.zeros((rows, size, size))
    spanned = 0
    for _ in range(size):
        unexplored = np.moveaxis(np.eye(size) - tangent, 1, 0)
        found = project(sets, origin + scale * both_ways(unexplored)) - origin
        moves = np.concatenate([moves, np.nan_to_num(found, posinf=0.0, neginf=0.0)])
        _, lengths, basis = np.linalg.svd(np.moveaxis(moves, 0, 1), full_matrices=False)
        is_tangent = lengths > least_move
        if is_tangent.all():
            return moves, None
        tangent = np.einsum("rk,rki,rkj->rij", is_tangent, basis, basis, optimize=True)
        if is_tangent.sum() <= spanned:
            break
        spanned = is_tangent.sum()
    return moves, tangent


def _centred(sets: Projector, point: Floats, scale: Floats) -> Floats:
    """Move a point towards the middle. Half of it is kept each time, so it never reaches the boundary."""
    directions = both_ways(axes(*point.shape))
    for _ in range(CENTRING_STEPS):
        around = project(sets, point + scale * directions)
        point = (point + around.mean(axis=0)) / 2
    return np.where(abs(point) > ROUNDING * scale, point, 0.0)  # what rounding leaves of a zero would pass for a size
