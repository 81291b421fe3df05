"""The linear systems of a semismooth Newton method, by elimination or by Krylov steps as their size requires."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.operators import LinearMap, Operator, Product
from nashlearn.numerics.sizes import DENSE_SOLVE_LIMIT
from nashlearn.numerics.vectors import length

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# Work is counted in products times coordinates.
ELIMINATION_SPEEDUP = 100  # dense elimination does size**3 units of work this many times faster
FACTORING_PRODUCTS = 100  # that take as long as a banded factorisation
PRODUCT_OVERHEAD = 20_000  # of one call from Python

BAND_ENTRIES = 5e7  # up to which a sparse factorisation cannot fill the memory
UNDAMPED = 1e-9  # with less pull, one accurate solve may finish the whole problem
UNDAMPED_ACCURACY = 1e-7
DAMPED_ACCURACY = 1e-3  # enough for a step that is followed by another
RESTARTED_COORDINATES = 1e6  # restarts times coordinates in one Krylov solve, within these limits:
FEWEST_RESTARTS = 3
USUAL_RESTARTS = 5
MOST_RESTARTS = 30  # once a solve has been left unfinished


class NewtonMatrix(NamedTuple):
    """I - P + P (pull I - diag(steps) J), the derivative of x - project(x + steps v(x) - pull (x - centre))."""

    jacobian: LinearMap  # J
    steps: Floats
    pull: float
    projection: Product  # multiplies a vector, or each row of a matrix, by the projection's derivative P

    def times(self, d: Floats) -> Floats:
        return d - self.projection(d) + self.projection(self.pull * d - self.steps * (self.jacobian @ d))


class NewtonSystems:
    """Solves the systems of one problem, counts the work, and tries harder once Krylov steps have fallen short.

    `product_cost` is the work of one product with J. `diagonal` says that P always is.
    """

    def __init__(self, product_cost: float, diagonal: bool) -> None:
        self.product_cost = product_cost
        self.diagonal = diagonal
        self.work = 0.0
        self._struggled = False
        self._banded: bool | None = None  # a sparse J keeps its pattern, so this is found once

    def solve(self, matrix: NewtonMatrix, residual: Floats) -> Floats:
        """NaN if the system is singular."""
        jacobian = matrix.jacobian
        if isinstance(jacobian, np.ndarray):
            if len(residual) <= DENSE_SOLVE_LIMIT:
                self.work += len(residual) ** 3 / ELIMINATION_SPEEDUP
                return _by_elimination(matrix, jacobian, residual)
        elif not isinstance(jacobian, Operator) and self._worth_factoring(jacobian):
            self.work += FACTORING_PRODUCTS * len(residual)
            return _by_factoring(matrix, residual)
        return self._by_krylov_steps(matrix, residual)

    def _worth_factoring(self, jacobian: "csr_array") -> bool:
        """Paths and grids, on which Krylov steps converge slowest, are the graphs that factor cheaply."""
        if not (self._struggled and self.diagonal):
            return False
        if self._banded is None:
            self._banded = _bandwidth(jacobian) * jacobian.shape[0] <= BAND_ENTRIES
        return self._banded

    def _by_krylov_steps(self, matrix: NewtonMatrix, residual: Floats) -> Floats:
        from scipy.sparse.linalg import LinearOperator, lgmres

        def product(d: Floats) -> Floats:
            self.work += self.product_cost + PRODUCT_OVERHEAD
            if not d.any():  # the first guess
                return np.zeros_like(d)
            return matrix.times(d)

        size = len(residual)
        operator = LinearOperator((size, size), product, dtype=float)
        accuracy = UNDAMPED_ACCURACY if matrix.pull < UNDAMPED else DAMPED_ACCURACY
        most = MOST_RESTARTS if self._struggled else USUAL_RESTARTS
        restarts = int(np.clip(RESTARTED_COORDINATES / size, FEWEST_RESTARTS, most))
        unit = length(residual) or 1.0
        solution, unfinished = lgmres(operator, residual / unit, rtol=accuracy, maxiter=restarts)
        if unfinished:
            self._struggled = True
        return unit * solution


def _by_elimination(matrix: NewtonMatrix, jacobian: Floats, residual: Floats) -> Floats:
    identity = np.eye(len(residual))
    damped = matrix.pull * identity - jacobian.T * matrix.steps
    transposed = identity - matrix.projection(identity) + matrix.projection(damped)
    try:
        return np.asarray(np.linalg.solve(transposed.T, residual), float)
    except np.linalg.LinAlgError:
        return np.full_like(residual, np.nan)


def _by_factoring(matrix: NewtonMatrix, residual: Floats) -> Floats:
    """For a sparse J and a diagonal P."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import splu

    free = matrix.projection(np.ones(len(residual)))
    formed = diags_array(1 - free + free * matrix.pull) - diags_array(free * matrix.steps) @ matrix.jacobian
    try:
        return splu(formed.tocsc()).solve(residual)
    except RuntimeError:
        return np.full_like(residual, np.nan)


def _bandwidth(matrix: "csr_array") -> int:
    """After the rows and columns have been reordered to narrow it."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    places = np.argsort(reverse_cuthill_mckee(matrix))
    entries = matrix.tocoo()
    return int(abs(places[entries.row] - places[entries.col]).max(initial=0))
