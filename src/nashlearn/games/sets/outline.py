"""A box around any closed convex set, its tangent space and a point inside it, from its projection alone.

All three rest on the projection's inequality: <y - project(y), x - project(y)> <= 0 for every x in the set.
"""

import functools
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.sets.from_projection import ROUNDING, Projector, axes, both_ways, project

MOST_ENTRIES = 2**20  # rows x size x size, up to which an outline takes less than a second
FIRST_PUSH = 1e-6  # of a point's size: with less, rounding would hide how the projection moves
PUSHES = 37  # each is ten times the last. A set that still gives way to the last one has no bound
SETTLED = 1e-5  # of a push: if no point moves more, the box is loose by about this share of its size
ERROR_MARGIN = 100  # a slow iteration may be this many times farther from its limit than one more call moves it
LARGEST_ERROR = 1e-6  # of a set's size: a projection that errs by more is wrong, and is no reason to call a set flat
CENTRING_STEPS = 8  # each about halves a point's distance from the middle


class Outline(NamedTuple):
    """What the projection shows of each row's set."""

    inside: Floats
    lower: Floats
    upper: Floats
    tangent: Floats | None  # (rows, size, size), the projections onto the tangent spaces; None unless one is flat
    error: Floats  # for each row, by how much the projection may miss, as one that iterates to a tolerance does


def is_measurable(rows: int, size: int) -> bool:
    """Whether the sets are small enough to be projected from both ends of every axis."""
    return rows * size * size <= MOST_ENTRIES


@functools.lru_cache(maxsize=32)  # by the identity of the sets, which never change
@np.errstate(all="ignore")  # a projection may overflow from far away, which shows no bound
def outline_of(sets: Projector, rows: int, size: int) -> Outline:
    """The outline. Sets that are too large to measure get a feasible point and no bounds."""
    origin = project(sets, np.zeros((rows, size)))
    if not is_measurable(rows, size):
        return Outline(origin, np.full_like(origin, -np.inf), np.full_like(origin, np.inf), None, np.zeros(rows))
    lower, upper = _box_around(sets, origin)
    widest = (upper - lower).max(axis=1, keepdims=True)
    scale = np.where(np.isfinite(widest), widest, np.maximum(abs(origin).max(axis=1, keepdims=True), 1.0))
    error = _error(sets, origin, scale)
    moves, tangent = _spanning_moves(sets, origin, scale, error)
    inside = _centred(sets, origin + moves.sum(axis=0) / (len(moves) + 1), scale)
    return Outline(inside, lower, upper, tangent, error)


def _box_around(sets: Projector, origin: Floats) -> tuple[Floats, Floats]:
    """Push a point along each axis, both ways and ever harder, and keep the first bounds that this proves.

    The pushes stop growing once a set has its box, since a projection that iterates is slow or wrong from far away.
    """
    directions = both_ways(axes(*origin.shape))
    magnitude = abs(origin).max(axis=1)
    push = FIRST_PUSH * np.maximum(magnitude, FIRST_PUSH)
    points = np.broadcast_to(origin, directions.shape)
    extents = np.full(directions.shape[:2], np.inf)
    for _ in range(PUSHES):
        pushed = project(sets, points + push[:, None] * directions)
        forward = ((pushed - origin) * directions).sum(axis=-1)
        rounding = ROUNDING * (push + magnitude)
        moves = (pushed - points) / push[:, None]
        proved = np.fmin(_extents_at_faces(moves, directions, forward), _settled_extents(moves, forward) + rounding)
        # The shortest push rounds least. Only a projection that is not a convex set's can contradict it.
        stands = np.isfinite(extents) & ~(forward > extents + rounding)
        extents = np.where(stands, extents, proved)
        widest = extents.max(axis=0)
        has_box = (rounding < widest) & (widest < np.inf)
        if has_box.all():
            break
        push = np.where(has_box, push, 10 * push)
        points = np.where(np.isfinite(pushed), pushed, points)
    above, below = np.split(extents, 2)
    return origin - below.T, origin + above.T


def _extents_at_faces(moves: Floats, directions: Floats, forward: Floats) -> Floats:
    """A point that is projected straight back along its axis has met the set's very end in that direction."""
    is_straight = ~np.where(directions == 0, moves, 0.0).any(axis=-1)
    is_held_back = (moves * directions).sum(axis=-1) < 1 / 2
    return np.where(is_straight & is_held_back, np.maximum(forward, 0.0), np.inf)


def _settled_extents(moves: Floats, forward: Floats) -> Floats:
    """Bounds on a set in which no point gives way to its push. The moves are in multiples of the push.

    With the origin at 0, let q be the projection of p + t e_i, and m = |q - p|_1 / t. For z in the set, the inequality
    gives z_i <= q_i + 2 m max|z|. Over all axes and both ways, these bound max|z| itself once every m is below 1/2.
    """
    lengths = abs(moves).sum(axis=-1)
    longest = lengths.max(axis=0)
    radius = forward.max(axis=0) / (1 - 2 * longest)
    extents = forward + 2 * lengths * radius
    return np.where(longest <= SETTLED, extents, np.inf)


def _error(sets: Projector, origin: Floats, scale: Floats) -> Floats:
    """From how far projected points move when they are projected again."""
    once = project(sets, origin + scale * both_ways(axes(*origin.shape)))
    moved = np.nan_to_num(abs(project(sets, once) - once)).max(axis=(0, 2))
    return np.minimum(ERROR_MARGIN * moved, LARGEST_ERROR * scale[:, 0])


def _spanning_moves(sets: Projector, origin: Floats, scale: Floats, error: Floats) -> tuple[Floats, Floats | None]:
    """Feasible moves from the origin that span the tangent space, and the projection onto it if a set is flat.

    A direction is normal to the whole set just if a push along it, either way, is projected back to the origin. So
    push along the directions that are not yet spanned, until no push finds a new one.
    """
    rows, size = origin.shape
    least_move = ROUNDING * (scale + abs(origin).max(axis=1, keepdims=True)) + size * error[:, None]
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
