"""The linear system of a Newton step: (I - P + P (pull - steps J)) d = residual, with P the projection's derivative."""

import functools
from typing import Any

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.equilibria.jacobian import effort
from nashlearn.games.game import Game
from nashlearn.games.matrices import is_sparse
from nashlearn.numerics.operators import Product
from nashlearn.numerics.vectors import length

DENSE_LIMIT = 2000
BAND_ENTRIES = 5e7  # up to which a sparse factorisation cannot fill the memory


class LinearSystems:
    def __init__(self, game: Game) -> None:
        self.game, self.effort = game, effort(game)
        self.work = 0.0  # so far, in products times coordinates
        self.struggled = False

    def solve(self, jacobian: Any, steps: Floats, pull: float, along: Product, residual: Floats) -> Floats:
        """NaN if the system is singular."""
        size = len(residual)
        try:
            if isinstance(jacobian, np.ndarray) and size <= DENSE_LIMIT:
                self.work += size**3 / 100
                identity = np.eye(size)
                matrix = identity - along(identity) + along(pull * identity - jacobian.T * steps)
                return np.asarray(np.linalg.solve(matrix.T, residual), float)
            if self.struggled and is_sparse(jacobian) and self.game.space.is_box and self._banded:
                self.work += 100 * size
                return _factored(jacobian, steps, pull, along(np.ones(size)), residual)
        except (np.linalg.LinAlgError, RuntimeError):
            return residual * np.nan
        from scipy.sparse.linalg import LinearOperator, lgmres

        def product(d: Floats) -> Floats:
            self.work += size * self.effort + 20_000
            return d - along(d) + along(pull * d - steps * (jacobian @ d))

        operator, unit = LinearOperator((size, size), product, dtype=float), length(residual) or 1.0
        rounds = int(np.clip(1e6 / size, 3, 30 if self.struggled else 5))
        move, unfinished = lgmres(operator, residual / unit, rtol=1e-7 if pull < 1e-9 else 1e-3, maxiter=rounds)
        self.struggled |= bool(unfinished)
        return unit * move

    @functools.cached_property
    def _banded(self) -> bool:
        """Paths and grids, on which products converge slowest, are the graphs that factor cheaply."""
        from scipy.sparse.csgraph import reverse_cuthill_mckee

        A = getattr(self.game, "A")  # noqa: B009
        places, entries = np.argsort(reverse_cuthill_mckee(A)), A.tocoo()
        return bool(abs(places[entries.row] - places[entries.col]).max(initial=0) * len(places) <= BAND_ENTRIES)


def _factored(jacobian: Any, steps: Floats, pull: float, free: Floats, residual: Floats) -> Floats:
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    return splu((diags_array(1 - free + free * pull) - diags_array(free * steps) @ jacobian).tocsc()).solve(residual)
