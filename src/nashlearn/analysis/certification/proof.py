"""Prove the constant and the modulus of a nonlinear game, from enclosures of its Jacobian.

On a convex set, a continuous gradient has the constants that its Jacobian has at every point, on each side of a kink.
"""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.analysis.certificate import Region
from nashlearn.analysis.certification.branching import Brancher, Failure
from nashlearn.analysis.certification.domain import Domain, enclosure_of
from nashlearn.analysis.certification.region import bounded
from nashlearn.compiler.symbolic.graph import Unsupported
from nashlearn.core.types import Floats
from nashlearn.equilibria.geometry import Geometry

PROOF_WORK = 4e9  # in the units of `branching`: about 8 s, of which a forecast must promise to use at most 5


class Proof(NamedTuple):
    """Constants that hold between any two feasible actions of a region.

    Attributes:
        boxes: How many were tested.
        worst: The action at which the least constant was seen.
        least_seen: That constant. Unlike a search's, it does not rest on JAX's derivative rules.
    """

    constant: float
    modulus: float
    boxes: int
    worst: Floats | None = None
    least_seen: float | None = None


class NoProof(NamedTuple):
    """`worst` is as in a `Proof`. The Jacobian there may allow no constant, and so lead to a witness."""

    reason: str
    worst: Floats | None = None


@np.errstate(all="ignore")
def prove(geometry: Geometry, region: Region, points: Floats) -> Proof | NoProof:
    """Most of the best constant and modulus, where the game is strongly monotone.

    Args:
        geometry: The game and its action sets.
        region: Within their bounds. Its sides may be infinite.
        points: Feasible actions of the region, in rows, among which are those with the worst Jacobians known.
    """
    try:
        enclosure = enclosure_of(geometry.game, order=1)
        domain = Domain(geometry, region, _frame(region, points), centre=points[0])
    except Unsupported as error:
        return NoProof(str(error))

    brancher = Brancher(enclosure, domain, PROOF_WORK)
    try:
        brancher.look_at(points.T)
        proved = brancher.prove(domain.whole(np.array([math.inf]), enclosure.switches))
    except Failure as failure:
        return NoProof(str(failure), brancher.worst)
    return Proof(*proved, brancher.boxes, brancher.worst, brancher.least.constant)


def _frame(region: Region, points: Floats) -> Region:
    """The region, with each infinite side moved in to the farthest point."""
    lower = np.where(np.isfinite(region.lower), region.lower, points.min(axis=0))
    upper = np.where(np.isfinite(region.upper), region.upper, points.max(axis=0))
    if (lower < upper)[region.lower < region.upper].all():
        return Region(lower, upper)
    return bounded(region, *points)
