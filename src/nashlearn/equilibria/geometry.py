"""The shape of a game's action sets, in NumPy, for the methods that need more than a projection."""

import functools
from typing import Any

import jax
import numpy as np

from nashlearn.core.inheritance import behaves_as
from nashlearn.core.types import Floats, Integers
from nashlearn.games.game import Game
from nashlearn.games.sets.action_set import ActionSet
from nashlearn.games.sets.ball import Ball
from nashlearn.games.sets.box import Box
from nashlearn.games.sets.budget import Budget
from nashlearn.games.sets.simplex import Simplex
from nashlearn.games.space import ActionSpace
from nashlearn.numerics.operators import Product

BATCH, SHORT_ROW = 128, 64  # rows, and coordinates
BESIDE = 1e-9  # of the way to the middle of the set


class Geometry:
    def __init__(self, game: Game) -> None:
        self.game, self.space = game, game.space
        self.lower, self.upper = self.space.bounds()
        self.inside = self.space.start()
        groups = self.space.stacked()
        ours = [(rows, sets) for rows, sets in groups if _projects_as_ours(sets)]
        self.budgets = [(rows, sets) for rows, sets in ours if isinstance(sets, Budget)]
        self.balls = [(rows, sets) for rows, sets in ours if isinstance(sets, Ball)]
        # Of a user's own set, only the projection and a box around it are known.
        self.others = [(rows, sets) for rows, sets in groups if not _projects_as_ours(sets)]
        self.coupled = [rows for rows, _ in [*self.budgets, *self.balls, *self.others]]
        self.is_coupled = np.zeros(game.dimension, bool)
        for rows in self.coupled:
            self.is_coupled[rows] = True
        self.fixed = self.lower == self.upper
        # The bound from which an action's size is measured; infinite if there is none.
        self.reference_bound = np.where(np.isfinite(self.lower), self.lower, self.upper)
        self.is_box = self.space.is_box

    @property
    def bounded(self) -> bool:
        return bool(np.isfinite(self.upper - self.lower).all())

    @property
    def flat(self) -> bool:
        """Whether some direction leaves the sets from every point."""
        return bool(self.budgets) or bool((self.lower == self.upper).any())

    def project(self, y: Floats) -> Floats:
        """The nearest feasible point to y, or to each of its rows; NaN for a point that is not finite."""
        if self.is_box:
            return np.minimum(np.maximum(y, self.lower), self.upper)
        finite = np.isfinite(y).all(axis=-1, keepdims=True)
        y = np.where(finite, y, 0.0)
        nearest = self.space.nearest(y) if y.ndim == 1 else self._project_rows(y)
        return np.where(finite, nearest, np.nan)

    def _project_rows(self, rows: Floats) -> Floats:
        """In batches of one size, since each size compiles; few or long rows are not worth compiling for."""
        if len(rows) <= BATCH or rows.shape[1] > SHORT_ROW:
            return np.array([self.space.nearest(row) for row in rows])
        batches = np.resize(rows, (-(-len(rows) // BATCH), BATCH, rows.shape[1]))
        return np.concatenate([_project_batch(self.space, batch) for batch in batches])[: len(rows)]

    def step(self, x: Floats, move: Floats) -> Floats:
        """project(x + move) - x. In a box it keeps a move that x + move would round away."""
        if self.is_box:
            return np.minimum(np.maximum(move, self.lower - x), self.upper - x)
        return self.project(x + move) - x

    def beside(self, x: Floats) -> Floats:
        """A point just off x and off the boundary, even where the set has no inside."""
        return self.inward(x, BESIDE) + BESIDE * np.where(x == self.inside, np.maximum(abs(x), 1e-3), 0.0)

    def inward(self, x: Floats, share: float) -> Floats:
        return x + share * (self.inside - x)

    def shared_largest(self, values: Floats) -> Floats:
        """Equal values over the coordinates that are projected together."""
        values = values.copy()
        for rows in self.coupled:
            values[rows] = values[rows].max(axis=1, keepdims=True)
        return values

    @functools.cached_property
    def along(self) -> Product:
        """The part of a vector, or of each row, that is a difference between feasible points."""
        return self._moving(self.lower < self.upper)

    def _moving(self, free: Any) -> Product:
        """The projection onto the moves of the free coordinates that keep every total."""
        if not self.budgets:
            return lambda u: u * free
        players = self.game.players
        shares = np.zeros(len(players))
        for rows, _ in self.budgets:
            shares[players.owners[rows[:, 0]]] = 1 / np.maximum(free[rows].sum(axis=1), 1)

        def project(u: Floats) -> Floats:
            means = np.add.reduceat(u * free, players.starts, axis=-1) * shares
            return (u - np.repeat(means, players.sizes, axis=-1)) * free

        return project

    @functools.cached_property
    def tangents(self) -> Floats:
        """An orthonormal basis, in columns, of the differences between feasible points."""
        kept, axes = np.linalg.eigh(self.along(np.eye(len(self.lower))))
        return axes[:, kept > 0.5]

    def derivative(self, y: Floats, nearest: Floats) -> Product:
        """The derivative of the projection at y, as a function of a vector or of rows of them."""
        free = (self.lower < nearest) & (nearest < self.upper)
        for rows, sets in self.budgets:
            free[rows] = (sets.lower < nearest[rows]) & (nearest[rows] < sets.upper)
        curved = []
        for rows, ball in self.balls:
            free[rows] = True
            norm = np.linalg.norm(y[rows], axis=1)
            out = norm > ball.radius
            curved.append((rows[out], y[rows[out]] / norm[out, None], (ball.radius[out] / norm[out])[:, None]))

        for rows, _ in self.others:
            free[rows] = True
        blocks = [(rows, np.asarray(_projection_blocks(sets, y[rows]))) for rows, sets in self.others]
        moving = self._moving(free)

        def apply(u: Floats) -> Floats:
            u = moving(u)
            for rows, normal, shrink in curved:
                u[..., rows] = shrink * (u[..., rows] - normal * (u[..., rows] * normal).sum(axis=-1, keepdims=True))
            for rows, block in blocks:
                u[..., rows] = np.einsum("jri,...rj->...ri", block, u[..., rows])
            return u

        return apply

    @functools.cached_property
    def inequalities(self) -> tuple[Any, Floats]:
        """G x <= h with sparse rows of length 1: the finite bounds (a box around each ball) and the shared limits."""
        import scipy.sparse

        identity = scipy.sparse.eye_array(len(self.lower), format="csr")
        parts, limits = [identity, -identity], [self.upper, -self.lower]
        if self.game.shared is not None:
            parts.append(scipy.sparse.csr_array(self.game.shared.A.array))
            limits.append(self.game.shared.b)
        h = np.concatenate(limits)
        G = scipy.sparse.vstack(parts, format="csr")[np.isfinite(h)]
        norms = np.sqrt((G * G).sum(axis=1))
        norms[norms == 0] = 1.0
        return scipy.sparse.diags_array(1 / norms) @ G, h[np.isfinite(h)] / norms

    @functools.cached_property
    def equalities(self) -> tuple[Any, Floats]:
        """E x = e, sparse: the totals of the budgets."""
        import scipy.sparse

        members: list[Integers] = [row for rows, _ in self.budgets for row in rows]
        columns, starts = np.concatenate([np.zeros(0, int), *members]), np.cumsum([0, *map(len, members)])
        E = scipy.sparse.csr_array((np.ones(len(columns)), columns, starts), shape=(len(members), len(self.lower)))
        return E, E @ self.inside


def _projects_as_ours(sets: ActionSet) -> bool:
    return any(behaves_as(sets, kind, "project") for kind in (Box, Budget, Simplex, Ball))


_project_batch = jax.jit(jax.vmap(ActionSpace.project, in_axes=(None, 0)))


@jax.jit
def _projection_blocks(sets: ActionSet, points: jax.Array) -> jax.Array:
    """[j, row, i]: the derivative of coordinate i of each row's projection in its coordinate j."""
    axes = jax.numpy.eye(points.shape[1])[:, None] * jax.numpy.ones_like(points)
    return jax.vmap(lambda axis: jax.jvp(sets.project, (points,), (axis,))[1])(axes)
