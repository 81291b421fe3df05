"""Prove the constant and the modulus of a nonlinear game, from enclosures of its Jacobian.

On a convex set, a continuous gradient has the constants that its Jacobian has at every point, on each side of a kink.
"""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.analysis.certificate import Region
from nashlearn.analysis.certification.branching import Brancher, Failure
from nashlearn.analysis.certification.domain import Domain, enclosure_of
from nashlearn.analysis.certification.region import Area, bounded, read_region
from nashlearn.analysis.certification.search import spread_points
from nashlearn.analysis.certification.search_size import MOST_DENSE_POINTS
from nashlearn.compiler.symbolic.graph import Unsupported
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.equilibria.geometry import Geometry
from nashlearn.games.game import Game

PROOF_WORK = 4e9  # in the units of `branching`: about 8 s, of which a forecast must promise to use at most 5


class Scaling(NamedTuple):
    """New coordinates `actions * x` and `gradients * v`. The factors are positive, and equal within each player."""

    actions: Floats
    gradients: Floats


class Proof(NamedTuple):
    """Constants that hold between any two feasible actions of a region.

    Attributes:
        boxes: How many were tested.
        worst: The action at which the least constant was seen.
    """

    constant: float
    modulus: float
    boxes: int
    worst: Floats | None = None


class NoProof(NamedTuple):
    """`worst` is as in a `Proof`. The Jacobian there may allow no constant, and so lead to a witness."""

    reason: str
    worst: Floats | None = None


@np.errstate(all="ignore")
def prove(
    game: Game, region: Region | None = None, scaling: Scaling | None = None, points: Floats | None = None
) -> Proof | NoProof:
    """Most of the best constant and modulus, where the game is strongly monotone. Shared limits are left out.

    Args:
        game: Any game.
        region: Within the bounds of the action sets, and by default all of them. Its sides may be infinite.
        scaling: With it, the constants are those in the new coordinates.
        points: Feasible actions of the region, in rows, among which are those with the worst Jacobians known.
    """
    region = region or read_region(game, None)
    try:
        enclosure = enclosure_of(game, order=1)
        geometry = Geometry(game)
        if points is None:
            points = np.array(spread_points(Area(game, bounded(region, geometry.inside)), MOST_DENSE_POINTS))
        domain = Domain(geometry, region, _frame(region, points), centre=points[0])
    except Unsupported as error:
        return NoProof(str(error))

    brancher = Brancher(enclosure, domain, PROOF_WORK, _factors(geometry, scaling))
    try:
        brancher.look_at(points.T)
        proved = brancher.prove(domain.whole(np.array([math.inf]), enclosure.switches))
    except Failure as failure:
        return NoProof(str(failure), brancher.worst)
    return Proof(*proved, brancher.boxes, brancher.worst)


def _frame(region: Region, points: Floats) -> Region:
    """The region, with each infinite side moved in to the farthest point."""
    lower = np.where(np.isfinite(region.lower), region.lower, points.min(axis=0))
    upper = np.where(np.isfinite(region.upper), region.upper, points.max(axis=0))
    if (lower < upper)[region.lower < region.upper].all():
        return Region(lower, upper)
    return bounded(region, *points)


def _factors(geometry: Geometry, scaling: Scaling | None) -> Floats | None:
    """For the entries of the Jacobian. A feasible move stays one only if a player's factors are equal."""
    if scaling is None:
        return None
    actions, gradients = np.array(scaling, dtype=float)
    if not (min(actions.min(), gradients.min()) > 0 and (geometry.shared_largest(actions) == actions).all()):
        raise InputError("A scaling needs positive factors, which are equal within each player.")
    return gradients[:, None] / actions
