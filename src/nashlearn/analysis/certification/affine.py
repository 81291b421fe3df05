"""The prover for quadratic games: v(x) = A x + b is co-coercive exactly if the matrix A is."""

import math
from dataclasses import replace

import numpy as np

from nashlearn.analysis.certificate import Certificate, Region
from nashlearn.analysis.certification.aggregative import aggregative_units
from nashlearn.analysis.certification.existence import affine_equilibria
from nashlearn.analysis.certification.pairs import falls_short
from nashlearn.analysis.certification.query import Query, on_trust, refuted
from nashlearn.analysis.certification.region import Area, bounded, tangent_units
from nashlearn.analysis.verdicts import Verdict
from nashlearn.core.types import Floats
from nashlearn.equilibria.affine import expected_quadratic, is_affine
from nashlearn.equilibria.geometry import Geometry
from nashlearn.equilibria.jacobian import Derivatives, effort
from nashlearn.equilibria.quadratic import dense_matrix
from nashlearn.games.aggregative import AggregativeGame
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.numerics.balancing import balance
from nashlearn.numerics.cocoercivity.dense import examine, examine_along
from nashlearn.numerics.cocoercivity.examination import Examination
from nashlearn.numerics.cocoercivity.matrix_free import examine_large
from nashlearn.numerics.cocoercivity.sparse import examine_sparse
from nashlearn.numerics.lanczos import RISK
from nashlearn.numerics.sizes import DENSE_JACOBIAN_LIMIT

PROOF_WORK = 6e8  # multiplications in one run of Lanczos's method: about a second
LANCZOS_RUNS = 2  # on which a proved constant may rest
FARTHEST_WITNESS = 1e100  # its squares must not overflow


def prove_affine(query: Query) -> Certificate | None:
    """Decide a game whose gradient is known to be affine."""
    quadratic = expected_quadratic(query.game)
    if quadratic:
        geometry = Geometry(quadratic.replace(shared=None))
    elif query.game.dimension > DENSE_JACOBIAN_LIMIT and is_affine(query.game):  # too large to be written as a matrix
        geometry = query.geometry
    else:
        return None

    game = _AffineGame(geometry)
    everywhere = game.examine_everywhere()
    decisive = everywhere
    region = None
    if geometry.flat and _refutes(everywhere, query.declared):  # only moves within the sets count
        decisive = game.examine_within_sets()
        region = Region(geometry.lower, geometry.upper)

    equilibria = affine_equilibria(geometry, game.dense, decisive)
    found = Certificate(
        Verdict.PROVED,
        constant=decisive.proved_constant,
        basis="the game is quadratic, so this is exact",
        monotonicity=decisive.monotonicity,
        region=region,
        quadratic=True,
        symmetric=everywhere.symmetric,
        potential=everywhere.symmetric,
        equilibrium_exists=equilibria.exist,
        equilibrium_dimension=equilibria.dimension,
    )
    if _refutes(decisive, query.declared):
        return refuted(found, game.witness(decisive, query.region), decisive, query.declared, decisive.constant)
    return _qualified(replace(found, modulus=decisive.modulus()), decisive, query)


def _refutes(matrix: Examination, declared: float | None) -> bool:
    return matrix.fails or (declared is not None and falls_short(matrix.constant, declared))


def _qualified(found: Certificate, matrix: Examination, query: Query) -> Certificate:
    """The test of a large matrix may prove less than the best constant, or none."""
    if query.declared and falls_short(matrix.proved_constant or 0.0, query.declared):
        return on_trust(found, query)
    if not matrix.proved_constant:
        basis = "the game is quadratic, but large and too near the edge to decide; the constant is an estimate"
        return replace(found, verdict=Verdict.SAMPLED, constant=matrix.constant, basis=basis, region=query.region)
    if matrix.randomised or falls_short(matrix.proved_constant, matrix.constant):
        basis = f"the game is quadratic; its best constant is at most {matrix.constant:.6g}"
        risk = LANCZOS_RUNS * RISK if matrix.randomised else 0.0
        return replace(found, basis=basis, risk=risk)
    return found


class _AffineGame:
    """A and b, with `dense` for A if it is small enough to be decomposed."""

    def __init__(self, geometry: Geometry) -> None:
        self.geometry = geometry
        self.game = geometry.game
        self.b, self.A = Derivatives(self.game, dense_limit=0).at(np.zeros(self.game.dimension))
        self.dense = dense_matrix(self.game) if isinstance(self.game, QuadraticGame) else None

    def examine_everywhere(self) -> Examination:
        if self.dense is not None:
            return examine(self.dense)
        if isinstance(self.game, QuadraticGame):
            return examine_sparse(self.game.A, PROOF_WORK)
        units = None
        if isinstance(self.game.mean or self.game, AggregativeGame):
            units = aggregative_units(self.A, self.game.players)
        return examine_large(self.A, PROOF_WORK / effort(self.game), units)

    def examine_within_sets(self) -> Examination:
        if self.dense is None:
            return examine_large(self.A, PROOF_WORK / effort(self.game), along=self.geometry.along)
        units = tangent_units(self.geometry, balance(abs(self.dense)))
        return examine_along(self.dense, self.geometry.tangents, units)

    def witness(self, matrix: Examination, region: Region) -> tuple[Floats, Floats]:
        """Two feasible actions along the worst direction, so far apart that b does not hide the gradient's change."""
        direction = matrix.weakest() if matrix.fails else matrix.tightest()
        change = abs(self.A @ direction).max()
        distance = abs(self.b).max() / (change or math.inf) * abs(direction).max()
        start = self.geometry.inside
        area = Area(self.game, bounded(region, start, start + min(distance, FARTHEST_WITNESS)))
        return area.across(area.middle, area.chord(direction), 1.0)
