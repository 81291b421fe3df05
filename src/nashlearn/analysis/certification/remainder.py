"""How far the gradient can be from its linearisation, by enclosures of its second derivatives."""

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.analysis.certification.domain import Domain, enclosure_of
from nashlearn.analysis.certification.region import bounded, read_region
from nashlearn.analysis.certification.search import DERIVATIVE_PRECISION
from nashlearn.compiler.symbolic.graph import Unsupported
from nashlearn.core.arrays import in_float64
from nashlearn.core.types import Floats, Integers
from nashlearn.equilibria.affine import is_affine
from nashlearn.equilibria.geometry import Geometry
from nashlearn.equilibria.jacobian import Derivatives
from nashlearn.games.game import Game
from nashlearn.numerics.enclosures.definite import MARGIN
from nashlearn.numerics.enclosures.enclosure import Enclosed

LOOSE = 1.3  # times the largest value seen in a ball: a cell with a higher limit is halved
MOST_PASSES = 12
MOST_HALVED = 16  # cells for each radius, in one pass
MOST_TERMS = 25_000  # in all passes together, which take about half a second


@in_float64
@np.errstate(all="ignore")
def remainder_constants(game: Game, centre: Floats, radii: ArrayLike) -> Floats:
    r"""For each radius a proved $K$, or infinity.

    For all feasible $x$ and $y$ within that radius of the centre, $|v(x) - v(y) - J(y)(x - y)| \le K |x - y|^2$. So the
    centre, which must be feasible, need only be near the equilibrium $y$. A kink within a radius makes $K$ infinite,
    and so does a custom derivative rule by which JAX's Jacobian at the centre is not the true $J$.
    """
    distinct, places = np.unique(np.asarray(radii, dtype=float), return_inverse=True)
    if is_affine(game):
        return np.zeros(len(places))
    region = read_region(game, None)
    try:
        enclosure = enclosure_of(game, order=2)
        domain = Domain(Geometry(game), region, bounded(region, centre), centre)
    except Unsupported:
        return np.full(len(places), np.inf)

    if not _autodiff_is_right(game, centre):
        return np.full(len(places), np.inf)

    cells = domain.whole(distinct, enclosure.switches)
    settled = np.zeros(len(distinct))  # the highest limit among the cells that are not halved
    seen = np.zeros(len(distinct))
    for passes_left in reversed(range(np.clip(MOST_TERMS // enclosure.work, 1, MOST_PASSES))):
        enclosed, occupied = domain.enclose(enclosure, cells)
        typical, limits = (np.where(occupied, norms, 0.0) for norms in _norms(enclosed))
        balls = np.searchsorted(distinct, cells.radius)
        np.maximum.at(seen, balls, typical)

        loose = limits > np.maximum(LOOSE * seen, settled)[balls]
        halve = loose & (_ranks(limits, balls) < MOST_HALVED) & (passes_left > 0)
        np.maximum.at(settled, balls[~halve], limits[~halve])
        if not halve.any():
            break
        blame = enclosed.blame.sum(axis=(1, 2, 3))
        blame[: len(domain.axes)] += abs(enclosed.slopes).sum(axis=(1, 2, 3))
        cells = domain.halved(cells, enclosed, blame).of(np.tile(halve, 2))
    return np.minimum.accumulate(settled[::-1])[::-1][places] / 2  # what holds in a ball holds in a smaller one


def _autodiff_is_right(game: Game, x: Floats) -> bool:
    """Callers take J from JAX."""
    true = enclosure_of(game, order=1).at_points(x[:, None])[..., 0]
    _, jacobian = Derivatives(game).at(x)
    return bool(abs(jacobian @ np.eye(len(x)) - true).max() <= DERIVATIVE_PRECISION * abs(true).max())


def _norms(enclosed: Enclosed) -> tuple[Floats, Floats]:
    """For each cell a typical value of |D^2 v(u, u)| / |u|^2 at its worst u, and a limit on it."""
    low = enclosed.range.low
    high = enclosed.range.high
    finite = np.all(np.isfinite(high - low), axis=(0, 1, 2))

    def norm(tensors: Floats) -> Floats:
        unfolded = np.where(finite, tensors, 0.0).reshape(len(tensors), -1, tensors.shape[-1])
        return np.linalg.norm(unfolded, 2, axis=(0, 1))

    middle = norm(low / 2 + high / 2)
    limits = np.minimum(middle + norm(high / 2 - low / 2), norm(enclosed.range.magnitude))
    return np.minimum(middle, norm(enclosed.centre)), np.where(finite, limits * (1 + MARGIN), np.inf)


def _ranks(limits: Floats, balls: Integers) -> Integers:
    """How many cells of the same ball come before each, when the highest limits come first."""
    order = np.lexsort((-limits, balls))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(balls[order], balls[order])
    return ranks
