r"""Weights for small matrices $J_k$, from a linear matrix inequality, by the barrier method.

With $H_k = -(W J_k + J_k^T W) / 2$, a matrix $W J_k$ is co-coercive exactly if $H_k$ vanishes on the null space of
$J_k$ and is positive beside it. The first condition is linear in the weights, and leaves a subspace of them. There the
method maximises $t$, subject to $H_k \succeq t I$ beside the null space, with weights of at least $t$ and mean 1.
"""

import copy
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Booleans, Floats, Integers

NULL = 1e-11  # of a matrix whose entries are about 1: a smaller singular value is rounding in the derivatives
UNCONSTRAINED = 1e-7  # a smaller singular value of the conditions on the weights comes from error in the null vectors
LEAST_MARGIN = 1e-11  # of t: less could be rounding
NEAR_BEST = 0.25  # of t: the gap at which it stops. Weights from well inside also suit matrices between the given ones
PADDING = 2.0  # the curvature that the null spaces are given, which exceeds any t
ADDED_AT_ONCE = 3  # matrices
SHARPENING = 3.0  # of the barrier, from one centre to the next
CENTRED = 0.1  # Newton's decrement, squared
MOST_STEPS = 400  # of Newton's method, in all; a few dozen are usual
MOST_HALVINGS = 40  # of one step


def solve_for_weights(matrices: Floats, starts: Integers) -> Floats | None:
    """Weights that make every matrix co-coercive, or None if there are none.

    Args:
        matrices: Along the first axis, each with entries of size about 1.
        starts: The first coordinate of each block.
    """
    whole = _Problem(matrices, starts)
    if not whole.can_have_mean_one:
        return None
    # Among hundreds of matrices Newton's method crawls, so it gets only those that have been the worst.
    point = whole.first_point()
    chosen = np.zeros(len(matrices), dtype=bool)
    while True:
        margins = np.where(chosen, np.inf, whole.margins(point[:-1]))
        if chosen.any() and margins.min() > (1 - NEAR_BEST) * point[-1]:
            return point[:-1]
        chosen[np.argsort(margins)[:ADDED_AT_ONCE]] = True
        point = _maximised(whole.of(chosen))
        if not point[-1] > LEAST_MARGIN:
            return None


def _maximised(problem: "_Problem") -> Floats:
    """A point whose t is near the best, or else shows that no t is positive."""
    point = problem.first_point()
    sharpness = float(problem.barriers)
    for _ in range(MOST_STEPS):
        step = problem.newton_step(point, sharpness)
        moved = problem.along(point, step, sharpness) if step.decrement > CENTRED else None
        if moved is not None:
            point = moved
            continue
        margin = point[-1]
        gap = 2 * problem.barriers / sharpness  # twice that at the exact centre
        if gap <= NEAR_BEST * margin or margin + gap < LEAST_MARGIN or gap < LEAST_MARGIN:
            break
        sharpness *= SHARPENING
    return point


class _Step(NamedTuple):
    move: Floats
    decrement: float


class _Problem:
    """A point holds the weights, and then t."""

    def __init__(self, matrices: Floats, starts: Integers) -> None:
        from scipy.linalg import block_diag, null_space

        self.matrices = matrices
        self.starts = starts
        self.sizes = np.diff(starts, append=matrices.shape[1])

        _, singular_values, axes = np.linalg.svd(matrices)
        null_vectors = axes * (singular_values < NULL)[:, :, None]
        onto_null = null_vectors.mT @ null_vectors
        self.padding = PADDING * onto_null
        self.subspace = self._allowed_weights(null_vectors)
        totals = self.subspace.sum(axis=0)
        self.can_have_mean_one = bool(np.linalg.norm(totals) > UNCONSTRAINED)
        if self.can_have_mean_one:
            self.moves = block_diag(self.subspace @ null_space(totals[None]), 1.0)

    @property
    def barriers(self) -> int:
        return int(len(self.matrices) * self.sizes.sum() + len(self.sizes))

    def of(self, chosen: Booleans) -> "_Problem":
        """For some of the matrices, with the weights that all of them allow."""
        part = copy.copy(self)
        part.matrices = self.matrices[chosen]
        part.padding = self.padding[chosen]
        return part

    def margins(self, weights: Floats) -> Floats:
        """The largest t that each matrix allows."""
        return np.linalg.eigvalsh(self._slacks(np.append(weights, 0.0)))[:, 0].astype(float)

    def _allowed_weights(self, null_vectors: Floats) -> Floats:
        """An orthonormal basis of the weights with J' W z = 0 for all null vectors z, which random ones stand for."""
        count, size, _ = self.matrices.shape
        blocks = len(self.starts)
        nullity = int(null_vectors.any(axis=2).sum(axis=1).max())
        if not nullity:
            return np.eye(blocks)
        random = np.random.default_rng(0)
        triangle = np.zeros((blocks, blocks))
        for _ in range(min(nullity, blocks) + 1):
            z = random.standard_normal((count, 1, size)) @ null_vectors
            conditions = np.add.reduceat(self.matrices.mT * z, self.starts, axis=2)
            triangle = np.linalg.qr(np.vstack([triangle, *conditions])).R
        _, singular_values, axes = np.linalg.svd(triangle)
        return axes[singular_values < UNCONSTRAINED].T

    def first_point(self) -> Floats:
        """The allowed weights that are nearest to equal, with a t that they exceed."""
        weights = self.subspace @ self.subspace.sum(axis=0)
        weights /= weights.mean()
        return np.append(weights, min(self.margins(weights).min(), weights.min()) - 1)

    def _slacks(self, point: Floats) -> Floats:
        weighted = np.repeat(point[:-1], self.sizes)[:, None] * self.matrices
        return self.padding - (weighted + weighted.mT) / 2 - point[-1] * np.eye(self.sizes.sum())

    def _objective(self, point: Floats, sharpness: float) -> float:
        """Infinite at a point that is not strictly feasible."""
        room = point[:-1] - point[-1]
        if not (room > 0).all():
            return np.inf
        try:
            roots = np.linalg.cholesky(self._slacks(point))
        except np.linalg.LinAlgError:
            return np.inf
        return -sharpness * point[-1] - 2 * np.log(roots.diagonal(axis1=1, axis2=2)).sum() - np.log(room).sum()

    def newton_step(self, point: Floats, sharpness: float) -> _Step:
        """A weight's part of a slack has rank 2, so the Hessian of log det consists of entrywise products."""
        J = self.matrices
        G = np.linalg.inv(self._slacks(point))
        JG = J @ G
        inverse_room = 1 / (point[:-1] - point[-1])

        def by_block(values: Floats, axis: int = 0) -> Floats:
            return np.add.reduceat(values, self.starts, axis)

        in_weights = by_block(np.einsum("kii->i", JG)) - inverse_room
        in_margin = np.einsum("kii->", G) + inverse_room.sum() - sharpness
        gradient = self.moves.T @ np.append(in_weights, in_margin)

        pairs = (G * (JG @ J.mT) + JG * JG.mT).sum(axis=0) / 2
        hessian = np.empty((len(point), len(point)))
        hessian[:-1, :-1] = by_block(by_block(pairs), axis=1) + np.diag(inverse_room**2)
        hessian[-1, :-1] = by_block(np.einsum("kij,kij->i", JG, G)) - inverse_room**2
        hessian[:-1, -1] = hessian[-1, :-1]
        hessian[-1, -1] = (G * G).sum() + (inverse_room**2).sum()

        try:
            move = np.linalg.solve(self.moves.T @ hessian @ self.moves, -gradient)
        except np.linalg.LinAlgError:  # rounding has ended the progress
            move = np.zeros_like(gradient)
        return _Step(self.moves @ move, float(-gradient @ move))

    def along(self, point: Floats, step: _Step, sharpness: float) -> Floats | None:
        """A point that is clearly better, by Armijo's rule."""
        value = self._objective(point, sharpness)
        for share in 0.5 ** np.arange(MOST_HALVINGS):
            trial = point + share * step.move
            if self._objective(trial, sharpness) < value - share * step.decrement / 4:
                return trial
        return None
