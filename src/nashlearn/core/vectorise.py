"""Run a function written for one replica on many, with replicas on the last axis of every array.

`jax.vmap` moves the replicas to the front, where a CPU's vector instructions cannot run across them. Here each
operation keeps them last, and the few operations that XLA runs slowly on the CPU are rewritten.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from nashlearn.core import blas, fastmath, sparse
from nashlearn.core.tracing import Operation, interpret

ELEMENTWISE = frozenset(
    "add add_any and atan2 clamp div eq ge gt le lt max min mul ne or pow rem select_n sub xor".split()  # noqa: SIM905
)
FASTER: dict[str, Callable[..., Array]] = {"log": fastmath.log, "log1p": fastmath.log1p, "pow": fastmath.power}
SHORT_PRODUCT = 24  # up to this many columns, a matrix product is faster as a sum that fuses with its neighbours
SHORT_VECTOR = 16  # below this many numbers, the C library's log and pow are faster
SHORT_SUM = 32  # XLA adds longer sums one number at a time


@dataclass(frozen=True)
class _Many:
    """A value that differs between replicas."""

    array: Array


def across_replicas(function: Callable[..., Any], shared: Any, each: Any) -> Any:
    """`function(shared, each)`, where every array in `each` and in the result has one more axis, the last."""
    arrays, structure = jax.tree.flatten(each)
    width = arrays[0].shape[-1]
    one = structure.unflatten(jax.ShapeDtypeStruct(array.shape[:-1], array.dtype) for array in arrays)
    values = [_Many(array) if width > 1 else array[..., 0] for array in arrays]
    results = interpret(function, (shared, one), jax.tree.leaves(shared) + values, functools.partial(_apply, width))
    return jax.tree.map(lambda value: _spread(value, _shape(value), width), results)


def _shape(value: Any) -> tuple[int, ...]:
    return value.array.shape[:-1] if isinstance(value, _Many) else jnp.shape(value)


def _spread(value: Any, shape: tuple[int, ...], width: int) -> Array:
    array = value.array if isinstance(value, _Many) else jnp.asarray(value)[..., None]
    return jnp.broadcast_to(array, (*shape, width))


def _apply(width: int, operation: Operation, operands: list[Any]) -> list[Any]:
    name, params, shapes = operation.name, operation.params, operation.shapes
    axes = [-1 if isinstance(operand, _Many) else None for operand in operands]
    arrays = [operand.array if isinstance(operand, _Many) else operand for operand in operands]
    many = any(axes)

    def rewritten(function: Callable[..., Array]) -> list[Any]:
        examples = [jax.ShapeDtypeStruct(_shape(o), jnp.result_type(a)) for o, a in zip(operands, arrays, strict=True)]
        return [interpret(function, examples, operands, functools.partial(_apply, width))]

    if 0 < operation.summed <= SHORT_PRODUCT and _is_plain_product(params, operands):
        return rewritten(_sum_of_columns)
    if name == "reduce_sum" and params["axes"] == (0,) and _shape(operands[0])[0] > SHORT_SUM:
        return rewritten(_folded_sum)
    if name in FASTER and operation.in_float64 and math.prod(shapes[0]) * (width if many else 1) >= SHORT_VECTOR:
        if not many:
            return [FASTER[name](*arrays)]
        return [_Many(FASTER[name](*(_spread(operand, shapes[0], width) for operand in operands)))]
    if name == "native_sparse_product" and not any(axes[:-1]) and jax.default_backend() == "cpu":
        product = sparse.kernel_product(*arrays)
        return [_Many(product) if many else product]
    if not many:
        return operation(*arrays)

    if (
        is_long_product(operation)
        and axes == [None, -1]
        and _is_plain_product(params, operands)
        and len(shapes[0]) == 1
    ):
        return [_Many(blas.product(*arrays))]
    if name == "broadcast_in_dim":
        kept = (*params["broadcast_dimensions"], len(shapes[0]))
        return [_Many(lax.broadcast_in_dim(arrays[0], (*shapes[0], width), kept))]
    if name == "reshape" and params["dimensions"] is None:
        return [_Many(arrays[0].reshape(*shapes[0], width))]
    if name == "transpose":
        return [_Many(arrays[0].transpose(*params["permutation"], len(shapes[0])))]
    if name in ("concatenate", "stack"):
        parts = [_spread(operand, _shape(operand), width) for operand in operands]
        return [_Many(jnp.stack(parts, params["axis"]) if name == "stack" else lax.concatenate(parts, **params))]
    if name == "gather" and axes == [-1, None]:
        return [_Many(_gather_rows(arrays[0], arrays[1], params, len(shapes[0])))]
    if name in ELEMENTWISE:  # vmap leaves the axis in place when every operand has it there
        arrays, axes = [_spread(operand, shapes[0], width) for operand in operands], [-1] * len(operands)
    return [_Many(result) for result in jax.vmap(operation, in_axes=tuple(axes), out_axes=-1)(*arrays)]


def _is_plain_product(params: dict[str, Any], operands: list[Any]) -> bool:
    matrix, vector = map(_shape, operands)
    return len(vector) == 1 and params["dimension_numbers"] == (((len(matrix) - 1,), (0,)), ((), ()))


def is_long_product(operation: Operation) -> bool:
    """Whether it is worth a call to BLAS."""
    return operation.summed > SHORT_PRODUCT and operation.in_float64 and jax.default_backend() == "cpu"


def _sum_of_columns(matrix: Array, vector: Array) -> Array:
    return functools.reduce(jnp.add, (matrix[..., j] * vector[j] for j in range(len(vector))))


def _folded_sum(terms: Array) -> Array:
    whole = len(terms) // 16 * 16
    total = terms[:whole].reshape(16, -1, *terms.shape[1:]).sum(axis=0).sum(axis=0)
    return total + terms[whole:].sum(axis=0) if whole < len(terms) else total


def _gather_rows(array: Array, indices: Array, params: dict[str, Any], axis: int) -> Array:
    numbers = params["dimension_numbers"]
    return lax.gather(
        array,
        indices,
        numbers._replace(offset_dims=(*numbers.offset_dims, axis)),
        (*params["slice_sizes"], array.shape[-1]),
        mode=params["mode"],
        fill_value=params["fill_value"],
    )
