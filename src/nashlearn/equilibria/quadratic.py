"""Whether a quadratic game has an equilibrium, and the set of all of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.equilibria.geometry import Geometry
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.numerics.cocoercivity.dense import examine, examine_along
from nashlearn.numerics.cocoercivity.examination import Monotonicity
from nashlearn.numerics.zeros import zeros_of

DENSE_LIMIT = 2500  # coordinates up to which a dense matrix is decomposed
SPARSE_LIMIT = 1000  # and a sparse one
PROGRAM_LIMIT = 5000  # coordinates up to which a linear program is quick
ACTIVE = 1e-8
SLACK = 1e-12  # of a limit's use, so that one that is just met is not refused for rounding


def dense_matrix(game: QuadraticGame) -> Floats | None:
    if isinstance(game.A, np.ndarray):
        return game.A if game.dimension <= DENSE_LIMIT else None
    return game.A.toarray() if game.dimension <= SPARSE_LIMIT else None


@dataclass(frozen=True)
class EquilibriumSet:
    """The feasible points of `point + basis z`, where the columns of `basis` are orthonormal."""

    geometry: Geometry
    point: Floats
    basis: Floats

    @property
    def dimension(self) -> int:
        return self.basis.shape[1]

    @property
    def is_flat(self) -> bool:
        """Whether no constraint cuts it off."""
        return not self.geometry.space.constrained and self.geometry.game.shared is None

    def nearest(self, x: Floats) -> Floats:
        z = (x - self.point) @ self.basis
        if self.dimension and z.any() and not self.is_flat:
            z = self._feasible(z)
        return self.point + self.basis @ z

    def _feasible(self, z: Floats) -> Floats:
        from scipy.optimize import minimize

        (G, h), unit = self.geometry.inequalities, np.linalg.norm(z)
        rows, room = G @ self.basis, np.maximum(h - G @ self.point, 0) / unit
        moving = abs(rows).max(axis=1) > ACTIVE
        limits = [{"type": "ineq", "fun": lambda w: room[moving] - rows[moving] @ w, "jac": lambda w: -rows[moving]}]

        def in_balls(w: Floats) -> Floats:
            x = self.point + unit * self.basis @ w
            spare = [sets.depth(x[own]) for own, sets in self.geometry.strictly_convex]
            return np.concatenate(spare) / unit + 1e-10

        limits += [{"type": "ineq", "fun": in_balls}] if self.geometry.strictly_convex else []
        found = minimize(
            lambda w: (((w - z / unit) ** 2).sum() / 2, w - z / unit),
            0 * z,
            jac=True,
            method="SLSQP",
            constraints=limits,
            tol=1e-14,
        )
        return unit * found.x


def equilibrium_set(game: QuadraticGame, x: Floats) -> EquilibriumSet | None:
    """All equilibria, given one. Under constraints they are known only for a game that passes the test of `certify`."""
    A, geometry = dense_matrix(game), Geometry(game)
    if A is None or geometry.others:
        return None
    null = zeros_of(A, game.b)[1]
    if not game.space.constrained and game.shared is None:
        return EquilibriumSet(geometry, x, null)
    if examine(A).fails:
        slope = examine_along(A, geometry.tangents) if geometry.flat and geometry.tangents.size else None
        if slope and slope.monotonicity == Monotonicity.STRONG:
            return EquilibriumSet(geometry, x, null[:, :0])
        if not slope or slope.fails:
            return None
    # All equilibria of a co-coercive game have the same gradient, and are the feasible points as far along it as x is.
    v, size = A @ x + game.b, abs(x).max() or 1.0
    v = np.where(abs(v) > ACTIVE * (size * abs(A).sum(axis=1) + abs(game.b)), v, 0.0)
    basis = _within(null, np.vstack([geometry.equalities[0].toarray(), v / (abs(v).max() or 1.0)]))
    for rows, _ in geometry.strictly_convex:  # a player that is pressed against its ball has one best action
        basis = _within(basis, np.eye(len(x))[rows[v[rows].any(axis=1)].ravel()])
    G, h = geometry.inequalities
    active = G[np.flatnonzero(h - G @ x <= ACTIVE * size)].toarray()
    return EquilibriumSet(geometry, x, _within(basis, active[_always_tight(active @ basis)]))


def _within(basis: Floats, rows: Floats) -> Floats:
    """The part of the span of `basis` on which the rows, which have length about 1 or 0, vanish."""
    if not rows.size or not basis.size:
        return basis
    _, values, right = np.linalg.svd(rows @ basis)
    return basis @ right[(values > ACTIVE).sum() :].T


def _always_tight(rows: Floats) -> Any:
    """The rows that no z with rows z <= 0 makes negative."""
    if not rows.size:
        return np.zeros(len(rows), bool)
    from scipy.optimize import linprog

    count, size = rows.shape
    found = linprog(
        np.append(np.zeros(size), -np.ones(count)),
        np.hstack([np.where(abs(rows) > ACTIVE, rows, 0.0), np.eye(count)]),
        np.zeros(count),
        bounds=[(None, None)] * size + [(0, 1)] * count,
    )
    return found.x[size:] < 0.5


def limits_can_be_met(geometry: Geometry) -> bool:
    """False only if no action meets the sets and the shared limits."""
    shared = geometry.game.shared
    if shared is None or geometry.game.dimension > PROGRAM_LIMIT:
        return True
    import scipy.sparse as sp
    from scipy.optimize import linprog

    # The solver's tolerance is absolute. So each limit counts in units of its room, and each action in units of that.
    A = sp.csr_array(shared.A.array)
    anchor = geometry.project(np.zeros(A.shape[1]))
    use = abs(A) @ abs(anchor) + abs(shared.b)
    room = shared.b - A @ anchor + SLACK * use
    if (room >= 0).all():
        return True
    rows = np.maximum(abs(room), ACTIVE**0.5 * use)
    rows = np.where(rows > 0, rows, 1.0)
    A = sp.diags_array(1 / rows) @ A
    columns = geometry.shared_largest(abs(A).max(axis=0).toarray().ravel())
    columns = np.where(columns > 0, columns, 1.0)
    totals = geometry.equalities[0]
    bounds = np.column_stack([geometry.lower - anchor, geometry.upper - anchor]) * columns[:, None]
    A = A @ sp.diags_array(1 / columns)
    return linprog(np.zeros(len(anchor)), A, room / rows, totals, np.zeros(totals.shape[0]), bounds).status != 2


def can_be_stationary(game: QuadraticGame) -> bool | None:
    """Whether constraints could balance the gradient anywhere: needed for an equilibrium, and enough if monotone."""
    A = dense_matrix(game)
    if not game.space.constrained and game.shared is None and A is not None:
        return zeros_of(A, game.b)[0]
    if game.dimension > PROGRAM_LIMIT or Geometry(game).others:
        return None
    import scipy.sparse as sp
    from scipy.optimize import linprog

    geometry, matrix = Geometry(game), sp.csr_array(game.A)
    (G, h), (E, e) = geometry.inequalities, geometry.equalities
    slope = abs(matrix).max() or 1.0
    unit = max(abs(game.b).max() / slope, abs(h).max(initial=0), abs(e).max(initial=0)) or 1.0
    # The unknowns are x, then the multipliers of G and of E.
    multipliers = len(h) + len(e)
    found = linprog(
        np.zeros(game.dimension + multipliers),
        sp.hstack([G, sp.csr_array((len(h), multipliers))]),
        h / unit,
        sp.vstack([sp.hstack([matrix / slope, -G.T, -E.T]), sp.hstack([E, sp.csr_array((len(e), multipliers))])]),
        np.append(-game.b / slope, e) / unit,
        bounds=[(None, None)] * game.dimension + [(0, None)] * len(h) + [(None, None)] * len(e),
        options={"primal_feasibility_tolerance": 1e-10},
    )
    return {0: True, 2: False}.get(found.status)
