"""Prove the constant and the modulus of a nonlinear game, from enclosures of its Jacobian.

On a convex set, a continuous gradient has the constants that its Jacobian has at every point, on each side of a kink.
"""

import contextlib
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
from nashlearn.games.game import Game
from nashlearn.numerics.enclosures.definite import MOST_VERTEX_AXES, Constants
from nashlearn.numerics.enclosures.enclosure import Enclosure

PROOF_WORK = 4e9  # in the units of `branching`: about 8 s, of which a forecast must promise to use at most 5
CORNERS = 128  # of a block's box, drawn at random: the worst Jacobians are often there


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

    if has_blocks(geometry.game):
        with contextlib.suppress(Failure, Unsupported):
            return _prove_by_blocks(enclosure, domain, points)

    brancher = Brancher(enclosure, domain, PROOF_WORK)
    try:
        brancher.look_at(points.T)
        proved = brancher.prove(domain.whole(np.array([math.inf]), enclosure.switches))
    except Failure as failure:
        return NoProof(str(failure), brancher.worst)
    return Proof(*proved, brancher.boxes, brancher.worst, brancher.least.constant)


def has_blocks(game: Game) -> bool:
    """Whether a proof should be tried for each block of the Jacobian. A small game is proved more closely whole."""
    try:
        return game.dimension > MOST_VERTEX_AXES and len(enclosure_of(game, order=1).blocks()) > 1
    except Unsupported:
        return False


def _prove_by_blocks(enclosure: Enclosure, domain: Domain, points: Floats) -> Proof:
    """Where only the action sets tie groups of coordinates together, prove each group on its own box.

    The inequalities of the groups add up. The boxes hold more than is feasible, so a failure shows nothing.
    """
    branchers = []
    for rows, block in enclosure.blocks():
        region, frame = (Region(box.lower[rows], box.upper[rows]) for box in (domain.region, domain.frame))
        brancher = Brancher(block, Domain(None, region, frame, domain.centre[rows]), budget=0.0)
        at_top = np.random.default_rng(0).random((CORNERS, len(rows))) < 0.5
        brancher.look_at(np.vstack([points[:, rows], np.where(at_top, frame.upper, frame.lower)]).T)
        branchers.append(brancher)

    least = Constants(*np.min([each.least for each in branchers], axis=0))  # no block needs to prove more
    budget = PROOF_WORK
    proved = []
    for brancher in branchers:
        brancher.least, brancher.budget = least, budget
        proved.append(brancher.prove(brancher.domain.whole(np.array([math.inf]), brancher.enclosure.switches)))
        budget = brancher.budget
    constant, modulus = np.min(proved, axis=0).tolist()
    return Proof(constant, modulus, sum(brancher.boxes for brancher in branchers))


def _frame(region: Region, points: Floats) -> Region:
    """The region, with each infinite side moved in to the farthest point."""
    lower = np.where(np.isfinite(region.lower), region.lower, points.min(axis=0))
    upper = np.where(np.isfinite(region.upper), region.upper, points.max(axis=0))
    if (lower < upper)[region.lower < region.upper].all():
        return Region(lower, upper)
    return bounded(region, *points)
