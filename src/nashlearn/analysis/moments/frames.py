"""A quadratic game in the coordinates in which its moments keep the most digits.

Actions are measured from the equilibrium, so that a small residual is not the difference of large numbers. Along
directions that have no equilibrium, or only a remote one, they are measured from the start.
"""

import math
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.pytree import Pytree
from nashlearn.core.types import Floats

EPSILON = float(np.finfo(float).eps)
ROUNDING = 1e-13  # relative to A: what a matrix may lack of being symmetric or normal
FLAT = 1e-8  # of the steepest slope: no run that can be followed reaches an equilibrium along a flatter direction
REMOTE = 1e8  # an equilibrium whose terms are this many times the gradient would cost the gradient half its digits
CANCELLED = 1e-3  # a sum this much smaller than its terms is added up again, exactly
SPLITTER = 2.0**27 + 1  # cuts a double into halves whose products are exact (Dekker, 1971)

Shares = tuple[Floats | None, ...]  # each axis's share of the noise's terms, as in `Feedback.terms`


class Frame(Pytree):
    """v = A x + b in some orthonormal basis. In an eigenbasis only diagonals matter, and every matrix is a vector."""

    A: Any
    b: Any
    x0: Any
    origin: Any  # where x = 0 lies, for noise that grows with the action
    gram: Any  # A* A
    shares: Shares

    @property
    def diagonal(self) -> bool:
        return bool(self.A.ndim == 1)

    def times(self, x: Array) -> Array:
        return self.A * x if self.diagonal else self.A @ x


def square(x: Array) -> Array:
    return (x * jnp.conj(x)).real


@dataclass(frozen=True)
class Problem:
    """The numbers that decide a prediction."""

    A: Floats
    b: Floats
    x0: Floats
    v0: Floats  # A x0 + b, to its last digit
    shares: Shares

    def jittered(self, scale: float) -> "Problem":
        """The same problem in actions `scale` times as large, with other last digits. It is rounded differently."""
        generator = np.random.default_rng(0)
        jitter = generator.uniform(-1, 1, self.A.shape)
        A = self.A * (1 + 2 * EPSILON * (jitter + jitter.T))
        v0 = scale * self.v0 * (1 + 4 * EPSILON * generator.uniform(-1, 1, len(A)))
        constant, *growing = self.shares
        shares = (None if constant is None else scale**2 * constant, *growing)
        return Problem(A, scale * self.b, scale * self.x0, v0, shares)

    def in_coordinates(self) -> Frame:
        # Where the noise needs the action itself, an equilibrium that is remote in the user's units would swamp it.
        inverse, regular = _pseudoinverse(self.A, balanced=self.shares[1] is None)
        start = inverse @ self.v0
        start += inverse @ (self.v0 - self.A @ start)  # a product with an inverse leaves a larger residual than a solve
        if (abs(self.A) @ abs(start)).max() > REMOTE * abs(self.v0).max():
            return Frame(self.A, self.v0, np.zeros_like(start), self.x0, self.A.T @ self.A, self.shares)
        if regular:
            return Frame(self.A, np.zeros_like(start), start, -inverse @ self.b, self.A.T @ self.A, self.shares)
        return Frame(self.A, self.v0 - self.A @ start, start, self.x0 - start, self.A.T @ self.A, self.shares)

    def in_eigenbasis(self) -> Frame | None:
        """None unless A is normal."""
        if (found := _orthonormal_eigenbasis(self.A)) is None:
            return None
        values, vectors = found
        back = vectors.conj().T
        steep = abs(values) > FLAT * abs(values).max()
        slopes = np.where(steep, values, 1.0)
        v0 = back @ self.v0
        return Frame(
            values,
            b=np.where(steep, 0.0, v0),
            x0=np.where(steep, v0 / slopes, 0.0),
            origin=np.where(steep, -(back @ self.b) / slopes, back @ self.x0),
            gram=abs(values) ** 2,
            shares=tuple(None if share is None else abs(back) ** 2 @ share for share in self.shares),
        )


def accurate_gradient(A: Floats, b: Floats, x: Floats) -> Floats:
    """A x + b, with its digits even where x is next to a distant equilibrium."""
    v = A @ x + b
    for row in np.flatnonzero(abs(v) < CANCELLED * (abs(A) @ abs(x))):
        products = [left * right for left in _halves(A[row]) for right in _halves(x)]
        v[row] = math.fsum([b[row], *np.concatenate(products).tolist()])
    return v


def _halves(x: Floats) -> tuple[Floats, Floats]:
    high = SPLITTER * x - (SPLITTER * x - x)
    return high, x - high


def _pseudoinverse(A: Floats, balanced: bool) -> tuple[Floats, bool]:
    """With whether it is the inverse. If `balanced`, which directions count as flat depends on no player's units."""
    rows = columns = np.ones(len(A))
    if balanced:
        rows = 1 / _largest(A, axis=1)
        columns = 1 / _largest(A * rows[:, None], axis=0)
    left, values, right = np.linalg.svd(A * rows[:, None] * columns)
    steep = values > FLAT * values[0]
    inverse = right[steep].T / values[steep] @ left[:, steep].T
    return columns[:, None] * inverse * rows, bool(steep.all())


def _largest(A: Floats, axis: int) -> Floats:
    largest = abs(A).max(axis=axis)
    return np.where(largest > 0, largest, 1.0)


def _orthonormal_eigenbasis(A: Floats) -> tuple[Any, Any] | None:
    """The eigenvalues and unitary eigenvectors, if A is normal."""
    unit = A / (abs(A).max() or 1.0)
    if abs(unit - unit.T).max() <= ROUNDING:
        return np.linalg.eigh(A)
    if abs(unit @ unit.T - unit.T @ unit).max() > ROUNDING * len(A):
        return None
    from scipy.linalg import schur

    triangle, vectors = schur(A, output="complex")
    normal = abs(np.triu(triangle, 1)).max() <= ROUNDING * abs(triangle).max()
    return (triangle.diagonal().copy(), vectors) if normal else None
