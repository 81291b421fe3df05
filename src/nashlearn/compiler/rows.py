"""Kernels over many short rows. XLA adds long sums one number at a time, and does not vectorise along a short row."""

import numba
import numpy as np
from jax import Array

from nashlearn.compiler import native
from nashlearn.compiler.native import answers_query, argument, argument_count, result
from nashlearn.core.types import Floats

STRETCH = 512  # numbers that are handled as one long row; they stay in the fastest cache
RUNNING_SUMS = 128  # that are kept side by side, so that no addition waits for the one before


def repeat(row: Array, times: int) -> Array:
    """A matrix whose rows are all this one."""
    return native.call(_repeat, (times, row.size), row.ravel())


def total(rows: Array) -> Array:
    """The sum along the first axis."""
    return native.call(_total, rows.shape[1:], rows.reshape(len(rows), -1))


def inner(left: Array, right: Array) -> Array:
    """The sum of products along the first axis."""
    return native.call(_inner, left.shape[1:], left.reshape(len(left), -1), right.reshape(len(left), -1))


def join(parts: list[Array]) -> Array:
    """Along the first axis. XLA would compute all parts in one branching loop."""
    shape = (sum(map(len, parts)), *parts[0].shape[1:])
    return native.call(_join, shape, *(part.ravel() for part in parts))


@numba.njit(inline="always")
def _flat_argument(frame: int, index: int) -> Floats:
    return argument(frame, index, np.float64).ravel()


def _join(frame: int) -> int:
    if answers_query(frame):
        return 0
    unfilled = result(frame).ravel()
    for index in range(argument_count(frame)):
        part = _flat_argument(frame, index)
        for i in range(len(part)):
            unfilled[i] = part[i]
        unfilled = unfilled[len(part) :]
    return 0


def _repeat(frame: int) -> int:
    """Copy ever more of what is already filled, until the copies are long enough to vectorise."""
    if answers_query(frame):
        return 0
    source = _flat_argument(frame, 0)
    out = result(frame).ravel()
    filled = 0
    while filled < len(out):
        target = out[filled : filled + len(source)]
        for i in range(len(target)):
            target[i] = source[i]
        filled += len(target)
        if len(source) < STRETCH:
            source = out[:filled]
    return 0


def _total(frame: int) -> int:
    if not answers_query(frame):
        rows = _flat_argument(frame, 0)
        _add_up(rows, rows, False, result(frame).ravel())
    return 0


def _inner(frame: int) -> int:
    if not answers_query(frame):
        _add_up(_flat_argument(frame, 0), _flat_argument(frame, 1), True, result(frame).ravel())
    return 0


@numba.njit(inline="always")
def _add_up(left: Floats, right: Floats, multiply: bool, out: Floats) -> None:
    """The sum of the rows of `left`, or of their products with those of `right`. Both are flattened."""
    rows_at_once = max(1, RUNNING_SUMS // len(out))
    sums = np.zeros(rows_at_once * len(out))
    for begin in range(0, len(left), len(sums)):
        first = left[begin : begin + len(sums)]
        second = right[begin : begin + len(sums)]
        for i in range(len(first)):
            sums[i] += first[i] * second[i] if multiply else first[i]
    out[:] = 0.0
    for begin in range(0, len(sums), len(out)):
        for i in range(len(out)):
            out[i] += sums[begin + i]
