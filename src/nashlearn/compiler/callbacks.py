"""Keep the 64 bits of the numbers that a user's callback takes and gives.

XLA runs the callbacks of a large program in threads of its own. There JAX is in 32-bit mode, and would round every
float64 that passes. So such numbers travel as pairs of 32-bit words.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.core import ShapedArray

CALLBACKS = frozenset({"pure_callback", "io_callback"})


def is_wide(array: Any) -> bool:
    return array.dtype in (np.float64, np.int64, np.uint64)


@dataclass(frozen=True)
class InWords:
    """A callback that is given its operands twice: as they are, and then with the wide ones as words.

    JAX takes words to have no derivative. The first copies keep it from doing so in silence.
    """

    callback: Any
    operands: tuple[ShapedArray, ...]
    results: tuple[ShapedArray, ...]

    def __call__(self, *given: Array) -> list[Any]:
        with jax.enable_x64(True):
            pairs = zip(given[len(self.operands) :], self.operands, strict=True)
            operands = [_joined(each, aval) if is_wide(aval) else each for each, aval in pairs]
            pairs = zip(self.callback(*operands), self.results, strict=True)
            return [_split(each, aval) if is_wide(aval) else each for each, aval in pairs]

    def around(self, call: Callable[[list[Array], dict[str, Any]], Sequence[Array]], *operands: Array) -> list[Array]:
        """JAX code with the results of the callback. `call` applies its primitive, with some parameters changed."""
        words = [lax.bitcast_convert_type(each, np.uint32) if is_wide(each) else each for each in operands]
        types = tuple(ShapedArray((*aval.shape, 2), np.uint32) if is_wide(aval) else aval for aval in self.results)
        pairs = zip(call([*operands, *words], {"callback": self, "result_avals": types}), self.results, strict=True)
        return [lax.bitcast_convert_type(each, aval.dtype) if is_wide(aval) else each for each, aval in pairs]


def _joined(words: Array, aval: ShapedArray) -> Array:
    return jax.device_put(np.array(words, order="C").view(aval.dtype)[..., 0])


def _split(result: Any, aval: ShapedArray) -> Any:
    values = np.asarray(result)
    if values.dtype != aval.dtype:
        raise TypeError(f"A callback gave {values.dtype} values, but was declared to give {aval.dtype}.")
    return np.array(values[..., None], order="C").view(np.uint32)
