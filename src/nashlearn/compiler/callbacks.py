"""Keep the 64 bits of the numbers that a user's callback takes and gives.

XLA runs the callbacks of a large program in threads of its own. There JAX is in 32-bit mode, and would round every
float64 that passes. So such numbers travel as pairs of 32-bit words.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import numpy as np
from jax import Array, lax
from jax.core import ShapedArray
from jax.extend import core
from jax.typing import ArrayLike

from nashlearn.compiler.jaxprs import apply, type_of

CALLBACKS = frozenset({"pure_callback", "io_callback"})


@dataclass(frozen=True)
class InWords:
    """A callback that is given its operands twice: as they are, and then with the 64-bit ones as words.

    JAX takes words to have no derivative. The first copies keep it from doing so in silence.
    """

    callback: Callable[..., Sequence[Array]]
    operand_types: tuple[ShapedArray, ...]
    result_types: tuple[ShapedArray, ...]

    def __call__(self, *given: Array) -> list[ArrayLike]:
        in_words = given[len(self.operand_types) :]
        with jax.enable_x64(True):
            operands = map(_unpacked_on_host, in_words, self.operand_types)
            results = zip(self.callback(*operands), self.result_types, strict=True)
            return [_packed_on_host(result, aval) for result, aval in results]


def with_all_bits(equation: core.JaxprEqn) -> core.JaxprEqn:
    """A callback's equation as a call that no thread can round."""
    callback = equation.params["callback"]
    operand_types = tuple(map(type_of, equation.invars))
    result_types = tuple(map(type_of, equation.outvars))
    if isinstance(callback, InWords) or not any(map(_is_wide, operand_types + result_types)):
        return equation

    def call_in_words(*operands: Array) -> list[Array]:
        results = apply(
            equation,
            [*operands, *map(_packed, operands)],
            callback=InWords(callback, operand_types, result_types),
            result_avals=tuple(map(_packed_type, result_types)),
        )
        return list(map(_unpacked, results, result_types))

    (call,) = jax.make_jaxpr(jax.jit(call_in_words))(*operand_types).eqns
    return call.replace(invars=equation.invars, outvars=equation.outvars)


def _is_wide(array: Array | ShapedArray) -> bool:
    return array.dtype in (np.float64, np.int64, np.uint64)


def _packed_type(aval: ShapedArray) -> ShapedArray:
    if not _is_wide(aval):
        return aval
    return ShapedArray((*aval.shape, 2), np.uint32)


def _packed(array: Array) -> Array:
    if not _is_wide(array):
        return array
    return lax.bitcast_convert_type(array, np.uint32)


def _unpacked(words: Array, aval: ShapedArray) -> Array:
    if not _is_wide(aval):
        return words
    return lax.bitcast_convert_type(words, aval.dtype)


def _packed_on_host(result: Array, aval: ShapedArray) -> ArrayLike:
    if not _is_wide(aval):
        return result
    values = np.asarray(result)
    if values.dtype != aval.dtype:
        raise TypeError(f"A callback gave {values.dtype} values, but was declared to give {aval.dtype}.")
    return np.array(values[..., None], order="C").view(np.uint32)


def _unpacked_on_host(words: Array, aval: ShapedArray) -> Array:
    if not _is_wide(aval):
        return words
    return jax.device_put(np.array(words, order="C").view(aval.dtype)[..., 0])
