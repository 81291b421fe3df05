"""Two forms of the covariance C of a learner's state: C itself, which is quick, and a square root, which is stable.

Where the state grows by a factor g and shrinks again, C loses as many digits as g^2 has, and its root half as many.
"""

import itertools
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.analysis.moments.frames import Frame, square
from nashlearn.core.pytree import Pytree

Parts = list[Array]  # a learner's state as vectors of length n
Linear = Callable[[Parts], Parts]


class Covariance(Pytree):
    """One block for each pair of parts."""

    blocks: list[list[Any]]

    @classmethod
    def zero(cls, frame: Frame, parts: int) -> Self:
        return cls([[np.zeros_like(frame.A) for _ in range(parts)] for _ in range(parts)])

    def mapped(self, frame: Frame, linear: Linear) -> "Covariance":
        """The covariance of linear(state)."""
        on_rows = linear if frame.diagonal else jax.vmap(linear)
        half = [on_rows(row) for row in self.blocks]
        blocks = [on_rows([block.conj().T for block in column]) for column in zip(*half, strict=True)]
        if frame.diagonal:  # C is Hermitian, so XLA need not compute the lower blocks
            for row, column in itertools.combinations(range(len(blocks)), 2):
                blocks[column][row] = blocks[row][column].conj()
        return Covariance(blocks)

    def with_noise(self, frame: Frame, gains: Parts, variances: Array) -> "Covariance":
        """After each part has taken independent noise on each axis, with its gain."""

        def noise(left: Array, right: Array) -> Array:
            diagonal = left.real * right.real * variances
            return diagonal if frame.diagonal else jnp.eye(len(diagonal)) * diagonal

        rows = zip(gains, self.blocks, strict=True)
        return Covariance(
            [[block + noise(left, right) for right, block in zip(gains, row, strict=True)] for left, row in rows]
        )

    def of_action(self, frame: Frame) -> Array:
        """The variance of the first part, as a term for each axis. So a whole mean square takes one sum."""
        block = self.blocks[0][0]
        return (block if frame.diagonal else block.diagonal()).real

    def of_residual(self, frame: Frame) -> Array:
        """Likewise, of A times the first part."""
        terms = frame.gram * self.blocks[0][0].real
        return terms if frame.diagonal else terms.sum(axis=0)

    def terms_of_residual(self, frame: Frame) -> Array:
        """What `of_residual` would be if none of its terms cancelled."""
        if frame.diagonal:
            return self.of_residual(frame)
        return square(abs(frame.A) @ jnp.sqrt(abs(self.blocks[0][0].diagonal())))


class Root(Pytree):
    """A few states whose outer products add up to C. Each part has one row for each of them."""

    parts: list[Any]

    @classmethod
    def zero(cls, frame: Frame, parts: int) -> Self:
        size = len(frame.A)
        return cls([np.zeros((parts * (1 if frame.diagonal else size), size), frame.A.dtype) for _ in range(parts)])

    def mapped(self, frame: Frame, linear: Linear) -> "Root":
        return Root(jax.vmap(linear)(self.parts))

    def with_noise(self, frame: Frame, gains: Parts, variances: Array) -> "Root":
        kicks = [gain * jnp.sqrt(variances) for gain in gains]
        if frame.diagonal:
            return Root(_triangular([jnp.vstack(pair) for pair in zip(self.parts, kicks, strict=True)]))
        states = jnp.block([self.parts, [jnp.diag(kick) for kick in kicks]])
        return Root(jnp.split(jnp.linalg.qr(states, mode="r"), len(gains), axis=1))

    def of_action(self, frame: Frame) -> Array:
        return square(self.parts[0]).sum(axis=0)

    def of_residual(self, frame: Frame) -> Array:
        return square(jax.vmap(frame.times)(self.parts[0])).sum(axis=0)

    def terms_of_residual(self, frame: Frame) -> Array:
        return square(jax.vmap(frame.replace(A=abs(frame.A)).times)(abs(self.parts[0]))).sum(axis=0)


class Certain(Pytree):
    """Without noise C is zero, and costs nothing to follow."""

    @classmethod
    def zero(cls, frame: Frame, parts: int) -> Self:
        return cls()

    def mapped(self, frame: Frame, linear: Linear) -> "Certain":
        return self

    def with_noise(self, frame: Frame, gains: Parts, variances: Array) -> "Certain":
        return self

    def of_action(self, frame: Frame) -> Array:
        return jnp.zeros(())

    of_residual = terms_of_residual = of_action


Spread = Covariance | Root | Certain


def _triangular(parts: Parts) -> Parts:
    """R in the QR factorisation of every axis's states at once, by modified Gram-Schmidt."""
    parts = list(parts)
    rows = []
    for index in range(len(parts)):
        length = jnp.linalg.norm(parts[index], axis=0)
        unit = parts[index] / jnp.where(length > 0, length, 1.0)
        row = [(unit.conj() * part).sum(axis=0) * (other >= index) for other, part in enumerate(parts)]
        parts = [part - unit * share for part, share in zip(parts, row, strict=True)]
        rows.append(row)
    return [jnp.stack(column) for column in zip(*rows, strict=True)]
