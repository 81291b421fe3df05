"""Call a Numba kernel from inside compiled JAX code, on the CPU.

A kernel takes the address of XLA's call frame. That belongs to XLA's stable C interface, xla/ffi/api/c_api.h, whose
structures are read here as 64-bit words.
"""

import functools
import math
import threading
from collections.abc import Callable
from typing import Any

import jax
import numba
import numpy as np
from jax import Array
from numba.extending import intrinsic

EXTENSION, COUNT, ARGUMENTS, RESULTS = 1, 7, 9, 14  # words of XLA_FFI_CallFrame
DATA, RANK, DIMENSIONS = 3, 4, 5  # words of XLA_FFI_Buffer
METADATA_QUERY, API_VERSION = 1, 3 << 32  # major 0, minor 3

_registering = threading.Lock()


def _as_pointer(context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(numba.int64), generate


_pointer: Any = intrinsic(_as_pointer)


@numba.njit(inline="always")
def _words(address: int) -> Any:
    return numba.carray(_pointer(address), 1 << 20, np.int64)


@numba.njit(inline="always")
def answers_query(frame: int) -> bool:
    """XLA first asks a kernel for its version. Answer, and say whether this was such a call."""
    extension = _words(frame)[EXTENSION]
    if extension == 0 or _words(extension)[1] & 0xFFFFFFFF != METADATA_QUERY:
        return False
    metadata = _words(_words(extension)[3])
    metadata[1], metadata[2], metadata[3], metadata[4] = 24, 0, API_VERSION, 0
    return True


@numba.njit(inline="always")
def count(frame: int) -> int:
    """Of the arguments."""
    return _words(frame)[COUNT]


@numba.njit(inline="always")
def matrix(frame: int, index: int, dtype: Any) -> Any:
    """Argument `index`, or the result for -1. A vector is one column."""
    buffer = _words(_words(_words(frame)[ARGUMENTS])[index] if index >= 0 else _words(_words(frame)[RESULTS])[0])
    dimensions = _words(buffer[DIMENSIONS])
    return numba.carray(_pointer(buffer[DATA]), (dimensions[0], dimensions[1] if buffer[RANK] > 1 else 1), dtype)


def _target(kernel: Callable[[int], int]) -> str:
    return f"{kernel.__module__}.{kernel.__name__}"


@functools.cache
def _register(kernel: Callable[[int], int]) -> Any:
    compiled = numba.cfunc("int64(int64)", cache=True, fastmath={"contract"}, error_model="numpy")(kernel)
    jax.ffi.register_ffi_target(_target(kernel), jax.ffi.pycapsule(compiled.ctypes), platform="cpu")
    return compiled  # the cache keeps its code alive


def call(kernel: Callable[[int], int], shape: tuple[int, ...], *arguments: Array) -> Array:
    """A float64 result, with no derivative. The kernel returns 0."""
    if any(argument.dtype not in (np.float64, np.uint32) for argument in arguments):
        raise TypeError(f"{_target(kernel)} would misread arrays of types {[each.dtype for each in arguments]}.")
    with _registering:
        _register(kernel)
    result = jax.ShapeDtypeStruct((math.prod(shape[:1]), math.prod(shape[1:])), np.float64)
    return jax.ffi.ffi_call(_target(kernel), result)(*arguments).reshape(shape)
