"""Is the game co-coercive, and with what constant?"""

import dataclasses
import itertools
import math
from typing import Any

import numpy as np

from nashlearn.analysis.certificate import Certificate, Region
from nashlearn.analysis.certification.lanczos import RISK
from nashlearn.analysis.certification.large import examine_large
from nashlearn.analysis.certification.region import Area, Pair, closed, read_region, tangent_units
from nashlearn.analysis.certification.search import Search
from nashlearn.analysis.certification.structure import aggregative_units, dominant_zeros, examine_sparse
from nashlearn.core.errors import InputError
from nashlearn.core.inheritance import is_built_in
from nashlearn.core.pytree import in_float64
from nashlearn.core.text import SIGN_HINT
from nashlearn.core.types import Floats
from nashlearn.equilibria.affine import expected_quadratic, is_affine
from nashlearn.equilibria.geometry import Geometry
from nashlearn.equilibria.jacobian import Derivatives, effort, require_derivatives
from nashlearn.equilibria.newton import Newton
from nashlearn.equilibria.quadratic import can_be_stationary, dense_matrix, equilibrium_set, limits_can_be_met
from nashlearn.games.aggregative import AggregativeGame
from nashlearn.games.functions import PotentialGame
from nashlearn.games.game import Game, as_game
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.games.sets.box import Box
from nashlearn.games.space import ActionSpace
from nashlearn.numerics.sizes import DENSE_JACOBIAN_LIMIT
from nashlearn.numerics.slopes import NOT_MONOTONE, STRONG, Slope, balance, examine, zeros_of

WORK = 6e8  # multiplications in one pass over a large matrix
UNEVEN = 30  # a player whose actions are this much smaller than the largest is also searched on its own scale
DECLARED = "the constant was declared with the game, and is taken on trust; a search found nothing against it"


@in_float64
def certify(game: Game, region: Any = None) -> Certificate:
    """Test <v(x) - v(y), x - y> <= -constant |v(x) - v(y)|^2, on which the guarantees for gradient play rest.

    A quadratic game is decided for all actions. Any other game is searched within `region`, a Box or a pair (lower,
    upper). By default that is the action sets, cut off around the start and the equilibrium where they have no end.
    """
    game = as_game(game)
    require_derivatives(game)
    if not all(is_built_in(type(group.sets)) for group in game.space.groups):
        return _in_own_sets(game, region)
    declared = game.constant or (game.mean or game).constant
    free = game.replace(shared=None) if game.shared else game
    geometry, bounds = Geometry(free), read_region(game, region)
    with np.errstate(all="ignore"):  # the search visits points where the game overflows or is not defined
        if geometry.flat and not geometry.along(np.random.default_rng(0).random(game.dimension)).any():
            found = Certificate("proved", math.inf, "no player has a choice", STRONG, region=bounds)
            found = dataclasses.replace(found, equilibrium_exists=True, equilibrium_dimension=0)
        elif (quadratic := expected_quadratic(game)) or (game.dimension > DENSE_JACOBIAN_LIMIT and is_affine(game)):
            found = _affine(Geometry(quadratic.replace(shared=None)) if quadratic else geometry, bounds, declared)
        else:
            found = _searched(free, bounds, declared)
    if game.shared and found.equilibrium_exists is False:  # the limits may be what stops the players
        found = dataclasses.replace(found, equilibrium_exists=None)
    if game.shared and game.dimension <= DENSE_JACOBIAN_LIMIT and not limits_can_be_met(Geometry(game)):
        hint = "No action in the action sets meets all the shared limits. Loosen one."
        found = dataclasses.replace(found, equilibrium_exists=False, equilibrium_dimension=None, hint=hint)
    return dataclasses.replace(
        found,
        declared_mean=game.mean is not None,
        constrained=game.space.constrained,
        shared=game.shared is not None,
        caveats=tuple(game.caveats()),
    )


def _in_own_sets(game: Game, region: Any) -> Certificate:
    """Of a user's own set only its projection and a box around it are known. What holds in the box holds in the set."""
    boxed = ActionSpace.of(game.players, Box(*game.space.bounds()))
    found = certify(game.replace(space=boxed), region)
    found = dataclasses.replace(found, equilibrium_exists=None, equilibrium_dimension=None, constrained=True)
    if found.witness is None:
        return found
    first, second = found.witness
    declared = game.constant or (game.mean or game).constant or 0.0
    for centre, share in itertools.product([(first + second) / 2, game.space.start()], 0.25 ** np.arange(14)):
        x, y = (game.space.nearest(centre + side * share * (second - first) / 2) for side in (-1, 1))
        pair = Pair(x, y, game.gradient(x), game.gradient(y))
        if pair.push > 0 or (found.monotonicity != NOT_MONOTONE and pair.breaks(declared)):
            return dataclasses.replace(found, witness=(x, y))
    raise InputError(
        "The game is not co-coercive in the box around its action sets, but no two points of the sets themselves "
        "showed it. With sets of your own, that cannot be decided. Use the built-in sets, or give a region."
    )


def _affine(geometry: Geometry, bounds: Region, declared: float | None) -> Certificate:
    game = geometry.game
    b, matrix = Derivatives(game, dense_limit=0).at(np.zeros(game.dimension))
    dense = dense_matrix(game) if isinstance(game, QuadraticGame) else None
    whole = slope = _everywhere(game, matrix) if dense is None else examine(dense, balance(abs(dense)))
    if geometry.flat and (whole.fails or _overstated(declared, whole)):  # only moves within the sets count
        slope = (
            examine_large(matrix, WORK / effort(game), along=geometry.along)
            if dense is None
            else examine(dense, geometry.tangents, units=tangent_units(geometry, balance(abs(dense))))
        )
    found = Certificate(
        "proved",
        slope.assured,
        "the game is quadratic, so this is exact",
        slope.monotonicity,
        region=None if slope is whole else Region(geometry.lower, geometry.upper),
        quadratic=True,
        symmetric=whole.symmetric,
        potential=whole.symmetric,
        **_equilibria(geometry, dense, slope),
    )
    if slope.fails or _overstated(declared, slope):
        u = slope.weakest() if slope.fails else slope.tightest()
        reach = abs(b).max() / (abs(matrix @ u).max() or math.inf) * abs(u).max()  # so that b does not hide the change
        area = Area(game, closed(bounds, geometry.inside, geometry.inside + min(reach, 1e100)))
        return _refuted(found, area.across(area.middle, area.chord(u), 1.0), slope, declared, slope.constant)
    if declared and (slope.assured or 0) < declared * (1 - 1e-6):
        return dataclasses.replace(found, constant=declared, basis=DECLARED, declared=True)
    if not slope.assured:
        basis = "the game is quadratic, but large and too near the edge to decide; the constant is an estimate"
        return dataclasses.replace(found, verdict="sampled", constant=slope.constant, basis=basis, region=bounds)
    if slope.randomised or slope.assured < slope.constant * (1 - 1e-6):
        basis = f"the game is quadratic; its best constant is at most {slope.constant:.6g}"
        return dataclasses.replace(found, basis=basis, risk=2 * RISK * slope.randomised)  # it may take two spectra
    return found


def _everywhere(game: Game, matrix: Any) -> Slope:
    if isinstance(game, QuadraticGame):
        return examine_sparse(matrix, WORK)
    aggregative = isinstance(game.mean or game, AggregativeGame)
    return examine_large(matrix, WORK / effort(game), aggregative_units(matrix, game.players) if aggregative else None)


def _overstated(declared: float | None, slope: Slope) -> bool:
    return declared is not None and slope.constant < declared * (1 - 1e-6)


def _equilibria(geometry: Geometry, dense: Floats | None, slope: Slope) -> dict[str, Any]:
    """What is established about the equilibria of an affine game."""
    game, exists, dimension = geometry.game, None, None
    # Stationary points are equilibria where each player's utility is concave in its own action.
    concave = slope.monotonicity != NOT_MONOTONE if dense is not None else slope.assured is not None
    if not concave and dense is not None:
        own = np.where(game.players.owners[:, None] == game.players.owners, dense, 0.0)
        concave = examine(own, balance(abs(own))).monotonicity != NOT_MONOTONE
        exists = False if not concave and not game.space.constrained else None
    if slope.monotonicity == STRONG:
        exists, dimension = True, 0
    elif not isinstance(game, QuadraticGame) or not concave:
        exists = True if concave and geometry.bounded else exists
    elif game.space.constrained:
        exists = geometry.bounded or can_be_stationary(game)
        exists = None if exists and not geometry.bounded and slope.monotonicity == NOT_MONOTONE else exists
        point = _stationary(Newton(game, 1e-10)) if exists and dense is not None and not slope.fails else None
        known = None if point is None else equilibrium_set(game, point)
        dimension = known.dimension if known else None
    elif dense is not None:
        exists, null = zeros_of(dense, game.b)
        dimension = null.shape[1]
    else:
        exists, dimension = dominant_zeros(game.A, game.b) or (None, None)
    if exists is None and concave and _stationary(Newton(game, 1e-10, WORK / 5)) is not None:
        exists = True
    return {"equilibrium_exists": exists, "equilibrium_dimension": dimension if exists else None}


def _stationary(newton: Newton) -> Floats | None:
    start = newton.point(newton.geometry.inside)
    end = newton.run(start) if start else None
    return end.point.x if end and end.residual <= newton.tolerance else None


def _searched(game: Game, bounds: Region, declared: float | None) -> Certificate:
    newton = Newton(game, 1e-8)
    stationary = _stationary(newton) if newton.derivatives.dense else None
    landmarks = [newton.geometry.inside] + ([] if stationary is None else [stationary])
    area = Area(game, closed(bounds, *landmarks))
    search = _search(newton, area, landmarks)
    own = closed(bounds, *landmarks, players=game.players)
    if not search.witness and newton.derivatives.dense and (area.widths > UNEVEN * (own.upper - own.lower)).any():
        closer = _search(newton, Area(game, own), landmarks)
        if closer.witness or closer.constant < search.constant:
            search = closer
    local = None if stationary is None else search.examine(stationary)
    symmetric = all(each.slope.symmetric for each in search.samples) or game.dimension == 1
    found = Certificate(
        "sampled",
        search.constant,
        f"the worst of {len(search.samples)} points, with corners and descent; a search can refute, but never proves",
        search.monotonicity,
        region=area.region,
        potential=isinstance(game.mean or game, PotentialGame) or game.dimension == 1 or (None if symmetric else False),
        local_constant=local.slope.assured if local and math.isfinite(local.slope.constant) else None,
        equilibrium_exists=True if local and not local.slope.fails and not search.witness else None,
    )
    if pair := search.witness or (search.against(declared) if declared else None):
        found = _refuted(
            found, (pair.x, pair.y), search.samples[0].slope, None if search.witness else declared, search.constant
        )
        steep = f"the gradient jumps, or its slope has no bound: the witness allows no constant above {pair.ratio:.2g}"
        return dataclasses.replace(found, basis=steep, local_constant=None) if search.steep else found
    if game.sampled:
        return dataclasses.replace(found, basis=f"{found.basis}. The game is random, and was averaged over samples")
    if declared:
        return dataclasses.replace(
            found, verdict="proved", constant=declared, basis=DECLARED, declared=True, region=None
        )
    if search.undefined:
        hint = "The gradient or its slope is not finite at some points. Near them there may be no constant."
        return dataclasses.replace(found, hint=hint)
    return found


def _search(newton: Newton, area: Area, landmarks: list[Floats]) -> Search:
    search = Search(newton.derivatives, area)
    search.run(*(area.project(x) for x in landmarks if newton.derivatives.dense))
    return search


def _refuted(
    found: Certificate, witness: tuple[Floats, Floats], slope: Slope, declared: float | None, seen: float
) -> Certificate:
    basis = "between the two points of the witness, the gradient changes without pushing back"
    if found.monotonicity == NOT_MONOTONE:
        basis = "between the two points of the witness, the gradient pushes them further apart"
    elif declared and not slope.fails:
        basis = f"the witness breaks the declared constant {declared:.6g}. No constant above {seen:.6g} holds"
    hint = f"The utilities curve upwards, so their sign may be flipped. {SIGN_HINT}" if slope.convex else None
    return dataclasses.replace(found, verdict="refuted", constant=None, basis=basis, witness=witness, hint=hint)
