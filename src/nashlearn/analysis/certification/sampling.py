"""The verdict on a game that no prover decides. A search can refute, and never proves."""

import math
from dataclasses import replace

from nashlearn.analysis.certificate import Certificate, Region
from nashlearn.analysis.certification.pairs import Pair
from nashlearn.analysis.certification.query import Query, on_trust, refuted
from nashlearn.analysis.certification.region import Area, bounded
from nashlearn.analysis.certification.search import Search
from nashlearn.analysis.verdicts import Verdict
from nashlearn.core.types import Floats
from nashlearn.equilibria.jacobian import Derivatives
from nashlearn.equilibria.newton import Newton
from nashlearn.games.game import Game, PotentialGame

LANDMARK_TOLERANCE = 1e-8  # of the residual, as in `solve`
UNEVEN = 30  # a player whose actions are this much smaller than the largest is also searched on its own scale


def certify_by_sampling(query: Query) -> Certificate:
    """Search the region for the worst Jacobian and the worst segment."""
    game = query.geometry.game
    newton = Newton.of(game, LANDMARK_TOLERANCE)
    stationary = newton.stationary_point() if newton.problem.derivatives.dense else None
    landmarks = [newton.problem.geometry.inside]
    if stationary is not None:
        landmarks.append(stationary)

    area = Area(game, bounded(query.region, *landmarks))
    search = _worst_search(newton.problem.derivatives, area, query.region, landmarks)
    found = Certificate(
        Verdict.SAMPLED,
        constant=search.constant,
        basis=(
            f"the worst of {len(search.samples)} points, with corners and descent; "
            "a search can refute, but never proves"
        ),
        monotonicity=search.monotonicity,
        region=area.region,
        potential=_is_potential(game, search),
    )
    if stationary is not None:
        found = _with_stationary_point(found, search, stationary)
    return _concluded(found, search, query)


def _worst_search(derivatives: Derivatives, area: Area, asked: Region, landmarks: list[Floats]) -> Search:
    """The search of the area or, if that finds worse, of one in which each player has its own scale."""
    game = derivatives.game
    search = Search(derivatives, area, landmarks)
    if search.witness or not derivatives.dense:
        return search
    by_player = bounded(asked, *landmarks, players=game.players)
    if not (area.widths > UNEVEN * (by_player.upper - by_player.lower)).any():
        return search
    closer = Search(derivatives, Area(game, by_player), landmarks)
    if closer.witness or closer.constant < search.constant:
        return closer
    return search


def _is_potential(game: Game, search: Search) -> bool | None:
    if isinstance(game.mean or game, PotentialGame) or game.dimension == 1:
        return True
    if all(sample.jacobian.symmetric for sample in search.samples):
        return None
    return False


def _with_stationary_point(found: Certificate, search: Search, x: Floats) -> Certificate:
    """Add the constant at x. It is an equilibrium if nothing speaks against the game's being monotone."""
    sample = search.examine(x)
    if not sample:
        return found
    if math.isfinite(sample.jacobian.constant):
        found = replace(found, local_constant=sample.jacobian.proved_constant)
    if not sample.jacobian.fails and not search.witness:
        found = replace(found, equilibrium_exists=True)
    return found


def _concluded(found: Certificate, search: Search, query: Query) -> Certificate:
    if search.witness:
        return _refuted_by(search.witness, found, search, declared=None)
    if query.declared:
        witness = search.against(query.declared)
        if witness:
            return _refuted_by(witness, found, search, query.declared)
    if query.game.sampled:
        return replace(found, basis=f"{found.basis}. The game is random, and was averaged over samples")
    if query.declared:
        return replace(on_trust(found, query.declared), region=None)
    if search.undefined:
        hint = "The gradient or its slope is not finite at some points. Near them there may be no constant."
        return replace(found, hint=hint)
    return found


def _refuted_by(pair: Pair, found: Certificate, search: Search, declared: float | None) -> Certificate:
    found = refuted(found, (pair.x, pair.y), search.samples[0].jacobian, declared, search.constant)
    if not search.segments.unbounded:
        return found
    basis = f"the gradient jumps, or its slope has no bound: the witness allows no constant above {pair.constant:.2g}"
    return replace(found, basis=basis, local_constant=None)
