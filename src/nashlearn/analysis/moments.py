"""The exact mean and covariance of a linear learner's state in a quadratic game.

A round maps the state s to F s + f + G M, so the covariance C goes to F (F C)* + G Cov(M) G*. F is never written down:
it is the learner's own `ask` and `tell`, with A in place of the game.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nashlearn.core.checks import Floats, Integers
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree, in_float64
from nashlearn.games.matrices import is_sparse
from nashlearn.games.noise import Feedback
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn

MAX_DIMENSION = 4000
BLOCK = 4096
ROUNDING = 1e-13  # relative to A: what a matrix may lack of being symmetric or normal

Parts = list[Array]  # a learner's state as vectors of length n


class Frame(Pytree):
    """The game in some orthonormal basis. In an eigenbasis only diagonals matter, and every matrix here is a vector."""

    A: Any
    b: Any
    x0: Any
    gram: Any  # A* A
    shares: tuple[Any, ...]  # each axis's share of the noise's terms, as in `Feedback.terms`

    def times(self, x: Array) -> Array:
        return self.A * x if self.A.ndim == 1 else self.A @ x

    def squared_action(self, mean: Array, covariance: Array) -> Array:
        return _square(mean) + (covariance if self.A.ndim == 1 else covariance.diagonal()).real.sum()

    def squared_residual(self, mean: Array, covariance: Array) -> Array:
        return _square(self.times(mean) + self.b) + jnp.maximum((self.gram * covariance.real).sum(), 0.0)

    def both_sides(self, linear: Callable[[Parts], Parts], covariance: list[Parts]) -> list[Parts]:
        """The covariance of linear(s), from that of s, with one block for each pair of parts."""
        on_rows = linear if self.A.ndim == 1 else jax.vmap(linear)
        half = [on_rows(row) for row in covariance]
        return [on_rows([block.conj().T for block in column]) for column in zip(*half, strict=True)]

    def noise(self, first: Array, second: Array, variances: Any) -> Array:
        """The covariance that noise adds between two parts, which take it with these gains."""
        diagonal = first.real * second.real * variances
        return diagonal if self.A.ndim == 1 else jnp.eye(len(diagonal)) * diagonal


def _square(x: Array) -> Array:
    return (x * x.conj()).real.sum()


class Moments:
    """One unconstrained quadratic game with its noise and start, ready for any linear learner."""

    def __init__(self, game: QuadraticGame, noise: Feedback, x0: Floats) -> None:
        self.space, self.b, self.x0 = game.space, game.b, x0
        self.A = game.A.toarray() if is_sparse(game.A) else game.A
        n = len(x0)
        self.shares = [
            None if term is None else np.full(n, term if np.ndim(term) else term / n) for term in noise.terms()
        ]

    @functools.cached_property
    def _plain(self) -> Frame:
        return Frame(self.A, self.b, self.x0, self.A.T @ self.A, tuple(self.shares))

    @functools.cached_property
    def _modes(self) -> Frame | None:
        if (found := _orthonormal_eigenbasis(self.A)) is None:
            return None
        values, back = found[0], found[1].conj().T
        shares = tuple(None if share is None else abs(back) ** 2 @ share for share in self.shares)
        return Frame(values, back @ self.b, back @ self.x0, abs(values) ** 2, shares)

    def _frame(self, learner: Learner) -> Frame:
        alike = all(np.ndim(rate) == 1 for rate in jax.tree.leaves(learner.schedule(np.arange(1))))
        return (self._modes if alike else None) or self._plain  # steps that differ by player mix the eigenvectors

    @in_float64
    def work(self, learner: Learner) -> float:
        """The cost of one round, in units of very roughly a nanosecond."""
        frame, n = self._frame(learner), len(self.x0)
        parts = len(jax.tree.leaves(learner.init(jnp.asarray(self.x0), self.space)))
        each = n * (6 if np.iscomplexobj(frame.A) else 1) if frame.A.ndim == 1 else n * n * (3 + n / 40)
        return parts**2 * (200 + each)

    @in_float64
    def residuals(self, learner: Learner, at: Integers) -> tuple[Floats, Floats]:
        """E|v(x)|^2 at the increasing rounds `at`, and its mean over all earlier rounds. Overflow gives infinity."""
        frame, last = self._frame(learner), int(at[-1])
        mean = [np.array(part) for part in jax.tree.leaves(learner.init(frame.x0, self.space))]
        if any(part.shape != frame.x0.shape for part in mean):
            raise InputError(f"{learner} keeps more than vectors, so its moments are not followed. Simulate it.")
        mean = [part.astype(frame.A.dtype) for part in mean]
        state = mean, [[np.zeros_like(frame.A) for _ in mean] for _ in mean]
        values, averages, total = np.full(len(at), np.inf), np.full(len(at), np.inf), 0.0
        size = int(np.clip(2e8 // self.work(learner), 1, BLOCK))  # short enough for Ctrl-C to be heard
        for first in range(0, last + 1, size):
            rates = learner.schedule(np.minimum(first + np.arange(size), max(last - 1, 0)))
            count = min(size, last + 1 - first)
            state, block = _advance(frame, learner, self.space, state, rates, first, count)
            block = np.nan_to_num(np.asarray(block)[:count], nan=np.inf, posinf=np.inf)
            here = slice(*np.searchsorted(at, [first, first + count]))
            with np.errstate(over="ignore"):
                sums = np.append(total, total + np.cumsum(block))
            values[here], averages[here], total = block[at[here] - first], sums[at[here] - first], sums[-1]
            if block[-1] == np.inf:
                break
        return values, np.where(at > 0, averages / np.maximum(at, 1), values)

    def last(self, learner: Learner, rounds: int) -> float:
        return float(self.residuals(learner, np.array([rounds]))[0][0])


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


@jax.jit
def _advance(
    frame: Frame, learner: Learner, space: ActionSpace, state: Any, rates: Any, first: Array, count: Array
) -> tuple[Any, Array]:
    """The moments after `count` rounds, and the mean squared residual before each."""
    pack = functools.partial(jax.tree.unflatten, jax.tree.structure(learner.init(frame.x0, space)))

    def one_round(index: Array, carry: tuple[Any, Array]) -> tuple[Any, Array]:
        (mean, covariance), residuals = carry
        place = index.astype(jnp.uint32)
        turn = Turn(first + index, jax.tree.map(lambda rate: rate[place], rates), space, jnp.zeros(0))

        def iterate(parts: Parts) -> Parts:
            return [learner.iterate(pack(parts), space)]

        def ask(parts: Parts) -> Parts:
            return [learner.ask(pack(parts), turn)]

        def tell(parts: Parts, feedback: Array) -> Parts:
            return jax.tree.leaves(learner.tell(pack(parts), feedback, turn))

        def play(parts: Parts, offset: Any = 0.0) -> Parts:
            return tell(parts, frame.times(*ask(parts)) + offset)

        def moments(linear: Callable[[Parts], Parts]) -> tuple[Array, Array]:
            return linear(mean)[0], frame.both_sides(linear, covariance)[0][0]

        played = moments(ask)
        sizes = 1.0, frame.squared_action(*played), frame.squared_residual(*played)
        variances = sum(share * size for share, size in zip(frame.shares, sizes, strict=True) if share is not None)
        gains = tell([jnp.zeros_like(part) for part in mean], jnp.ones_like(mean[0]))
        spread = [
            [block + frame.noise(left, right, variances) for right, block in zip(gains, row, strict=True)]
            for left, row in zip(gains, frame.both_sides(play, covariance), strict=True)
        ]
        now = frame.squared_residual(*moments(iterate))
        return (play(mean, frame.b), spread), lax.dynamic_update_index_in_dim(residuals, now, place, 0)

    return lax.fori_loop(0, count, one_round, (state, jnp.zeros(len(jax.tree.leaves(rates)[0]))))
