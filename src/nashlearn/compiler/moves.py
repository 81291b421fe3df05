"""Operations that only move an array's entries about, done in NumPy, since JAX would compile a program for each."""

import itertools
from collections.abc import Sequence

import numpy as np
from jax import Array
from jax.extend import core

from nashlearn.compiler.jaxprs import type_of
from nashlearn.core.keys import is_key


def moved_in_numpy(equation: core.JaxprEqn, operand: np.ndarray | Array) -> np.ndarray | Array | None:
    """The result of one of the commonest moves, for entries of any type but keys. None for any other operation."""
    if is_key(operand):
        return None
    params = equation.params
    match equation.primitive.name:
        case "copy" | "stop_gradient":
            return operand
        case "reshape" | "squeeze" if params.get("new_sizes") is None or params["dimensions"] is None:
            return np.reshape(np.asarray(operand), type_of(equation.outvars[0]).shape)
        case "transpose":
            return np.transpose(np.asarray(operand), params["permutation"])
        case "slice":
            strides = params["strides"] or itertools.repeat(1)
            slices = map(slice, params["start_indices"], params["limit_indices"], strides)
            return np.asarray(np.asarray(operand)[tuple(slices)])
        case "broadcast_in_dim" if sorted(params["broadcast_dimensions"]) == list(params["broadcast_dimensions"]):
            return broadcast(np.asarray(operand), params["shape"], params["broadcast_dimensions"])
    return None


def broadcast(array: np.ndarray, shape: Sequence[int], axes: Sequence[int]) -> np.ndarray:
    """To `shape`, with the array's own axes at the places `axes`, which rise."""
    new_axes = [axis for axis in range(len(shape)) if axis not in axes]
    return np.broadcast_to(np.expand_dims(array, new_axes), shape)
