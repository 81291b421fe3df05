"""Matrix products by BLAS inside compiled code. XLA's own float64 product reaches under half of BLAS's rate."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from jax import Array

from nashlearn.compiler import native
from nashlearn.compiler.native import answers_query, argument, result

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_restorers: list[Callable[[], None]] = []  # one for each user of `single_threaded`


def product(left: Array, right: Array) -> Array:
    """`left @ right`, for two matrices."""
    return native.call(_kernel, (left.shape[0], right.shape[1]), left, right)


def _kernel(frame: int) -> int:
    if not answers_query(frame):
        np.dot(argument(frame, 0, np.float64), argument(frame, 1, np.float64), result(frame))
    return 0


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Tiles already fill the cores. The last user to leave puts back the setting that the first one found."""
    with _lock:
        limit = _libraries().limit(limits=1, user_api="blas")
        _restorers.append(limit.restore_original_limits)
    try:
        yield
    finally:
        with _lock:
            restore = _restorers.pop()
            restore()


@functools.cache
def _libraries() -> "ThreadpoolController":
    import scipy.linalg  # noqa: F401  (Numba calls SciPy's BLAS, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
