"""What a certificate can say about a game's equilibria."""

from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.equilibria.existence import can_be_stationary
from nashlearn.equilibria.geometry import Geometry
from nashlearn.equilibria.newton import Newton
from nashlearn.equilibria.quadratic import equilibrium_set
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.numerics.cocoercivity.dense import examine
from nashlearn.numerics.cocoercivity.examination import Examination, Monotonicity
from nashlearn.numerics.zeros import dominant_zeros, zeros_of

AFFINE_TOLERANCE = 1e-10  # of the residual: Newton's method solves an affine game to rounding, or not at all
NEWTON_WORK = 1.2e8  # multiplications: a fifth of a proof's, since existence is a side question


class Equilibria(NamedTuple):
    """None stands for not known."""

    exist: bool | None = None
    dimension: int | None = None


def affine_equilibria(geometry: Geometry, dense: Floats | None, matrix: Examination) -> Equilibria:
    """What is established about the equilibria of an affine game, whose matrix is `dense` if that is small enough."""
    game = geometry.game
    if matrix.monotonicity == Monotonicity.STRONG:
        return Equilibria(exist=True, dimension=0)
    if not _is_concave(geometry, dense, matrix):
        gains_without_end = dense is not None and not game.space.constrained
        return Equilibria(exist=False) if gains_without_end else Equilibria()

    # Every utility is concave in its player's own action, so the equilibria are the stationary points.
    found = _stationary_points(geometry, dense, matrix)
    if found.exist is None and Newton.of(game, AFFINE_TOLERANCE, NEWTON_WORK).stationary_point() is not None:
        return Equilibria(exist=True)
    if not found.exist:
        return Equilibria(found.exist)
    return found


def _is_concave(geometry: Geometry, dense: Floats | None, matrix: Examination) -> bool:
    """Whether each utility is known to be concave in its player's own action."""
    if dense is None:
        return matrix.proved_constant is not None
    if matrix.monotonicity != Monotonicity.NOT_MONOTONE:
        return True
    owners = geometry.game.players.owners
    own_blocks = np.where(owners[:, None] == owners, dense, 0.0)
    return examine(own_blocks).monotonicity != Monotonicity.NOT_MONOTONE


def _stationary_points(geometry: Geometry, dense: Floats | None, matrix: Examination) -> Equilibria:
    game = geometry.game
    if not isinstance(game, QuadraticGame):
        return Equilibria(exist=True) if geometry.bounded else Equilibria()
    if game.space.constrained:
        exist = _exist_in_sets(game, geometry, matrix)
        if exist and dense is not None and not matrix.fails:
            return Equilibria(exist, _dimension_in_sets(game))
        return Equilibria(exist)
    if dense is not None:
        exist, null_basis = zeros_of(dense, game.b)
        return Equilibria(exist, null_basis.shape[1])
    return Equilibria(*dominant_zeros(game.A, game.b) or ())


def _exist_in_sets(game: QuadraticGame, geometry: Geometry, matrix: Examination) -> bool | None:
    if geometry.bounded:
        return True
    possible = can_be_stationary(game)
    if possible and matrix.monotonicity == Monotonicity.NOT_MONOTONE:  # that is enough only in a monotone game
        return None
    return possible


def _dimension_in_sets(game: QuadraticGame) -> int | None:
    point = Newton.of(game, AFFINE_TOLERANCE).stationary_point()
    if point is None:
        return None
    equilibria = equilibrium_set(game, point)
    return equilibria.dimension if equilibria else None
