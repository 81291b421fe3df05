"""Run a function written for one replica on many, with replicas on the last axis of every array.

`jax.vmap` moves the replicas to the front, where a CPU's vector instructions cannot run across them. Here each
operation keeps them last, and the few operations that XLA runs slowly on the CPU are rewritten.
"""

import functools
import math
from collections.abc import Callable, Container, Hashable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nashlearn.compiler import blas, fastmath, rows, sparse
from nashlearn.compiler.programs import SPECIAL_EXPONENTS
from nashlearn.compiler.tracing import Operation, interpret

ELEMENTWISE = frozenset(
    "add add_any and atan2 clamp div eq ge gt le lt max min mul ne or pow rem select_n sub xor".split()  # noqa: SIM905
)
KEEPS_UNIFORM = ELEMENTWISE | {"broadcast_in_dim", "neg", "reshape"}
FASTER: dict[str, Callable[..., Array]] = {"log": fastmath.log, "log1p": fastmath.log1p, "pow": fastmath.power}
SHORT_PRODUCT = 24  # up to this many columns, a matrix product is faster as a sum that fuses with its neighbours
SHORT_VECTOR = 16  # below this many numbers, the C library's log and pow are faster
KERNEL_SIZE = 1024  # numbers that are worth a call
SHORT_ROW = 32  # XLA unrolls a loop up to this length


@dataclass(frozen=True)
class _Many:
    """A value that differs between replicas."""

    array: Array


def across_replicas(function: Callable[..., Any], shared: Any, each: Any, *, kernels: bool = False) -> Any:
    """`function(shared, each)`, where every array in `each` and in the result has one more axis, the last.

    `kernels` allows calls out of the compiled code, which only the CPU can make.
    """
    arrays, structure = jax.tree.flatten(each)
    width = arrays[0].shape[-1]
    one = jax.tree.unflatten(structure, [jax.ShapeDtypeStruct(array.shape[:-1], array.dtype) for array in arrays])
    values = [_Many(array) if width > 1 else array[..., 0] for array in arrays]
    results = interpret(function, (shared, one), jax.tree.leaves(shared) + values, _Rule(width, kernels, arrays[0]))
    return jax.tree.map(lambda value: _spread(value, _shape(value), width), results)


def _identity(value: Any) -> Hashable:
    if isinstance(value, _Many | Array) or np.ndim(value):
        return id(value)
    return np.asarray(value).tobytes()


def _array(value: Any) -> Any:
    return value.array if isinstance(value, _Many) else value


def _shape(value: Any) -> tuple[int, ...]:
    return value.array.shape[:-1] if isinstance(value, _Many) else jnp.shape(value)


def _with_replica_axis(value: Any) -> Array:
    return value.array if isinstance(value, _Many) else jnp.asarray(value)[..., None]


def _spread(value: Any, shape: tuple[int, ...], width: int) -> Array:
    return jnp.broadcast_to(_with_replica_axis(value), (*shape, width))


@dataclass(frozen=True)
class _Rule:
    width: int
    kernels: bool
    state: Array  # any array that changes from round to round
    uniform: dict[int, Any] = field(default_factory=dict)  # arrays of one repeated number, which XLA handles well
    done: dict[Hashable, tuple[list[Any], list[Any]]] = field(default_factory=dict)  # operands and results

    def __call__(self, operation: Operation, operands: list[Any]) -> list[Any]:
        """Each expression once. XLA misses repeats after it has moved their fixed parts out of the loop."""
        key = (operation.signature, *map(_identity, operands))
        if key not in self.done:
            self.done[key] = operands, self._apply(operation, operands)  # holding the operands keeps their ids unique
        return self.done[key][1]

    def _apply(self, operation: Operation, operands: list[Any]) -> list[Any]:
        alike = [not isinstance(each, _Many) and (not jnp.ndim(each) or id(each) in self.uniform) for each in operands]
        if all(alike) and operation.name in KEEPS_UNIFORM:
            (result,) = operation(*operands)
            self.uniform[id(result)] = result
            return [result]
        many = any(isinstance(operand, _Many) for operand in operands)
        if (faster := self._faster(operation, operands, many)) is not None:
            return [_Many(faster) if many else faster]
        if operation.summed and operation.in_float64 and (rewritten := _better_product(operation, operands)):
            examples = [jax.ShapeDtypeStruct(_shape(each), jnp.result_type(_array(each))) for each in operands]
            return [interpret(rewritten, examples, operands, self)]
        return list(map(_Many, _replicas_last(operation, operands, self.width))) if many else operation(*operands)

    def _faster(self, operation: Operation, operands: list[Any], many: bool) -> Array | None:
        name, shape, arrays = operation.name, next(iter(operation.shapes), ()), list(map(_array, operands))
        if name in FASTER and (operation.is_rounded or (name == "pow" and _is_special_exponent(operands[1]))):
            return None
        if name in FASTER and operation.in_float64 and math.prod(shape) * (self.width if many else 1) >= SHORT_VECTOR:
            if name == "pow" and many and not isinstance(operands[1], _Many) and not np.ndim(operands[1]):
                # XLA would move each test of a single fixed exponent out of the loop, and compile a kernel for each.
                operands = [operands[0], lax.optimization_barrier((operands[1], self.state))[0]]
            return FASTER[name](*(map(_with_replica_axis, operands) if many else arrays))
        return _by_kernel(operation, operands, shape, self.uniform) if self.kernels else None


def _is_special_exponent(value: Any) -> bool:
    return not isinstance(value, _Many | Array) and not np.ndim(value) and np.asarray(value).item() in SPECIAL_EXPONENTS


def _by_kernel(
    operation: Operation, operands: list[Any], shape: tuple[int, ...], uniform: Container[int]
) -> Array | None:
    name, arrays, many = operation.name, list(map(_array, operands)), [isinstance(each, _Many) for each in operands]
    if (
        name == "native_sparse_product"
        and not any(many[:-1])
        and sparse.suits_kernel(operation.operand_types, operation.shapes)
    ):
        return sparse.kernel_product(*arrays)
    if not operation.in_float64 or not arrays or 0 in shape:
        return None
    if (
        name in ("concatenate", "stack")
        and all(many)
        and not operation.params.get("dimension", operation.params.get("axis"))
    ):
        return rows.join([each[None] if name == "stack" else each for each in arrays])
    if is_long_product(operation) and _is_plain_product(operation, operands):
        if many == [False, True] and len(shape) == 1:
            return blas.product(*arrays)
        if many[0] == many[1] and not shape and arrays[0].size >= KERNEL_SIZE:
            return rows.inner(*arrays)
    if (
        name == "reduce_sum"
        and arrays[0].size
        and operation.params["axes"] == tuple(range(len(operation.params["axes"])))
    ):
        terms = arrays[0].reshape(-1, *arrays[0].shape[len(operation.params["axes"]) :])
        return rows.total(terms) if len(terms) > SHORT_ROW and terms.size >= KERNEL_SIZE else None
    if not any(many) and len(shape) == 2 and 1 < shape[1] <= SHORT_ROW and math.prod(shape) >= KERNEL_SIZE:
        row = (1, shape[1])
        if (
            name == "broadcast_in_dim"
            and _shape(arrays[0]) == row[1:]
            and operation.params["broadcast_dimensions"] == (1,)
        ):
            return rows.repeat(arrays[0], shape[0])
        short = [_shape(each) == row and id(each) not in uniform for each in arrays]
        if name in ELEMENTWISE and any(short):
            return operation(*(rows.repeat(a, shape[0]) if s else a for a, s in zip(arrays, short, strict=True)))[0]
    return None


def _replicas_last(operation: Operation, operands: list[Any], width: int) -> list[Array]:
    name, params, shape = operation.name, operation.params, next(iter(operation.shapes), ())
    arrays, axes = list(map(_array, operands)), tuple(-1 if isinstance(each, _Many) else None for each in operands)
    if name == "broadcast_in_dim":
        return [lax.broadcast_in_dim(arrays[0], (*shape, width), (*params["broadcast_dimensions"], len(shape)))]
    if name == "reshape" and params["dimensions"] is None:
        return [arrays[0].reshape(*shape, width)]
    if name == "transpose":
        return [arrays[0].transpose(*params["permutation"], len(shape))]
    if name in ("concatenate", "stack"):
        parts = [_spread(operand, _shape(operand), width) for operand in operands]
        return [jnp.stack(parts, params["axis"]) if name == "stack" else lax.concatenate(parts, **params)]
    if name == "gather" and axes == (-1, None):
        return [_gather_rows(arrays[0], arrays[1], params, len(shape))]
    if name in ELEMENTWISE:  # vmap leaves the axis in place when every operand has it there
        arrays, axes = [_spread(operand, shape, width) for operand in operands], (-1,) * len(operands)
    try:
        return jax.vmap(operation, in_axes=axes, out_axes=-1)(*arrays)
    except (NotImplementedError, ValueError):  # JAX cannot batch it, as with most callbacks
        return _one_at_a_time(operation, operands, width)


def _one_at_a_time(operation: Operation, operands: list[Any], width: int) -> list[Array]:
    def one(replica: Array) -> list[Array]:
        return operation(*(each.array[..., replica] if isinstance(each, _Many) else each for each in operands))

    return [jnp.moveaxis(result, 0, -1) for result in lax.map(one, jnp.arange(width))]


def _is_plain_product(operation: Operation, operands: list[Any]) -> bool:
    matrix, vector = map(_shape, operands)
    return len(vector) == 1 and operation.params["dimension_numbers"] == (((len(matrix) - 1,), (0,)), ((), ()))


def is_long_product(operation: Operation) -> bool:
    """Whether it is worth a call to BLAS."""
    large = operation.summed and operation.summed * math.prod(operation.shapes[0]) >= KERNEL_SIZE
    return bool(operation.summed > SHORT_PRODUCT or large) and operation.in_float64


def _better_product(operation: Operation, operands: list[Any]) -> Callable[..., Array] | None:
    if _is_plain_product(operation, operands):
        return _sum_of_columns if operation.summed <= SHORT_PRODUCT else None
    (_, summed), (batch, _) = operation.params["dimension_numbers"]
    if (
        [len(_shape(each)) for each in operands] == [1, 2]
        and len(summed) == 1
        and not batch
        and isinstance(operands[0], _Many)
    ):
        return lambda vector, matrix: (matrix if summed[0] else matrix.T) @ vector
    return None


def _sum_of_columns(matrix: Array, vector: Array) -> Array:
    return functools.reduce(jnp.add, (matrix[..., j] * vector[j] for j in range(len(vector))))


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
