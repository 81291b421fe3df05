"""Matrix products by BLAS inside compiled code. XLA's own float64 product reaches under half of BLAS's rate.

The handler follows XLA's stable C interface, xla/ffi/api/c_api.h, whose structures it reads as 64-bit words.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import jax
import numba
import numpy as np
from jax import Array
from numba.extending import intrinsic

TARGET = "nashlearn_product"
EXTENSION, ARGUMENTS, RESULTS = 1, 9, 14  # words of XLA_FFI_CallFrame
DATA, DIMENSIONS = 3, 5  # words of XLA_FFI_Buffer
METADATA_QUERY, API_VERSION = 1, 3 << 32  # major 0, minor 3


@intrinsic
def _pointer(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(numba.int64), generate


@numba.njit(inline="always")
def _words(address: int) -> Any:
    return numba.carray(_pointer(address), 16, np.int64)


@numba.njit(inline="always")
def _matrix(buffer: int) -> Any:
    dimensions = _words(_words(buffer)[DIMENSIONS])
    return numba.carray(_pointer(_words(buffer)[DATA]), (dimensions[0], dimensions[1]), np.float64)


def _handle(call: int) -> int:
    frame = _words(call)
    if frame[EXTENSION] and _words(frame[EXTENSION])[1] & 0xFFFFFFFF == METADATA_QUERY:
        metadata = _words(_words(frame[EXTENSION])[3])
        metadata[1], metadata[2], metadata[3], metadata[4] = 24, 0, API_VERSION, 0
    else:
        arguments = _words(frame[ARGUMENTS])
        np.dot(_matrix(arguments[0]), _matrix(arguments[1]), _matrix(_words(frame[RESULTS])[0]))
    return 0  # no error


@functools.cache
def _register() -> Any:
    handler = numba.cfunc("int64(int64)", cache=True)(_handle)
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(handler.ctypes), platform="cpu")
    return handler  # the cache keeps its code alive


def product(left: Array, right: Array) -> Array:
    """Of two float64 matrices. It has no derivative."""
    with _lock:
        _register()
    result = jax.ShapeDtypeStruct((left.shape[0], right.shape[1]), left.dtype)
    return jax.ffi.ffi_call(TARGET, result)(left, right)


_lock, _limits = threading.Lock(), list[Any]()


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
