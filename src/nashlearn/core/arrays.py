"""Arrays as compiled code takes them."""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import jax
import numpy as np

P = ParamSpec("P")
T = TypeVar("T")


def in_float64(function: Callable[P, T]) -> Callable[P, T]:
    """Run with 64-bit JAX in this thread only, leaving the host program's setting alone."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return wrapped


def compact(values: np.ndarray) -> np.ndarray:
    """One number where all are equal, so that the loop does not read an array of copies."""
    first = values.flat[0]
    if (values == first).all():
        return np.full((1,) * values.ndim, first)
    return np.array(values)
