"""Matrix products by BLAS inside compiled code. XLA's own float64 product reaches under half of BLAS's rate."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from jax import Array

from nashlearn.compiler import native
from nashlearn.compiler.native import answers_query, matrix

_lock, _limits = threading.Lock(), list[Any]()


def _kernel(frame: int) -> int:
    if not answers_query(frame):
        np.dot(matrix(frame, 0, np.float64), matrix(frame, 1, np.float64), matrix(frame, -1, np.float64))
    return 0


def product(left: Array, right: Array) -> Array:
    return native.call(_kernel, (left.shape[0], right.shape[1]), left, right)


@functools.cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  (Numba calls SciPy's BLAS, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Tiles already fill the cores. The last user to leave puts back the setting that the first one found."""
    with _lock:
        _limits.append(_libraries().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()
