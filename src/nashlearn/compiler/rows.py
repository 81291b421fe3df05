"""Kernels over many short rows. XLA adds long sums one number at a time, and does not vectorise along a short row."""

import numba
import numpy as np
from jax import Array

from nashlearn.compiler import native
from nashlearn.compiler.native import answers_query, count, matrix
from nashlearn.core.types import Floats

STRETCH = 512  # numbers that are handled as one long row; they stay in the fastest cache


def repeat(row: Array, times: int) -> Array:
    return native.call(_repeat, (times, row.size), row.ravel())


def total(rows: Array) -> Array:
    """The sum along the first axis."""
    return native.call(_total, rows.shape[1:], rows.reshape(len(rows), -1))


def inner(left: Array, right: Array) -> Array:
    """The sum of products along the first axis."""
    return native.call(_inner, left.shape[1:], left.reshape(len(left), -1), right.reshape(len(left), -1))


def join(parts: list[Array]) -> Array:
    """Along the first axis. XLA would compute all parts in one branching loop."""
    return native.call(_join, (sum(map(len, parts)), *parts[0].shape[1:]), *(part.ravel() for part in parts))


def _join(frame: int) -> int:
    if not answers_query(frame):
        out = matrix(frame, -1, np.float64).ravel()
        for index in range(count(frame)):
            part = matrix(frame, index, np.float64).ravel()
            for i in range(len(part)):
                out[i] = part[i]
            out = out[len(part) :]
    return 0


def _repeat(frame: int) -> int:
    if not answers_query(frame):
        source, out, done = matrix(frame, 0, np.float64).ravel(), matrix(frame, -1, np.float64).ravel(), 0
        while done < len(out):
            target = out[done : done + len(source)]
            for i in range(len(target)):
                target[i] = source[i]
            done += len(target)
            source = out[:done] if len(source) < STRETCH else source
    return 0


@numba.njit(inline="always")
def _add_up(left: Floats, right: Floats, multiply: bool, out: Floats) -> None:
    sums = np.zeros(len(out) * max(1, STRETCH // 4 // len(out)))
    for begin in range(0, len(left), len(sums)):
        first, second = left[begin : begin + len(sums)], right[begin : begin + len(sums)]
        for i in range(len(first)):
            sums[i] += first[i] * second[i] if multiply else first[i]
    out[:] = 0.0
    for begin in range(0, len(sums), len(out)):
        for i in range(len(out)):
            out[i] += sums[begin + i]


def _total(frame: int) -> int:
    if not answers_query(frame):
        rows = matrix(frame, 0, np.float64).ravel()
        _add_up(rows, rows, False, matrix(frame, -1, np.float64).ravel())
    return 0


def _inner(frame: int) -> int:
    if not answers_query(frame):
        left, right = matrix(frame, 0, np.float64).ravel(), matrix(frame, 1, np.float64).ravel()
        _add_up(left, right, True, matrix(frame, -1, np.float64).ravel())
    return 0
