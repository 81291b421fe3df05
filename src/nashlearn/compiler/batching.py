"""Apply one replica's operation to many, keeping the replicas on the last axis."""

from dataclasses import dataclass
from typing import TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax

from nashlearn.compiler.replay import Operation

ELEMENTWISE = frozenset(
    "add add_any and atan2 clamp div eq ge gt le lt max min mul ne or pow rem select_n sub xor".split()  # noqa: SIM905
)
JOINS = frozenset({"concatenate", "stack"})


@dataclass(frozen=True)
class PerReplica:
    """A value that differs between replicas. They lie along the last axis of `array`."""

    array: Array


Value: TypeAlias = PerReplica | Array
"""What a replica computes with: a value of its own, or one that all replicas share."""


def varies(value: Value) -> bool:
    return isinstance(value, PerReplica)


def array_of(value: Value) -> Array:
    if isinstance(value, PerReplica):
        return value.array
    return value


def shape_of(value: Value) -> tuple[int, ...]:
    """As one replica sees it."""
    if isinstance(value, PerReplica):
        return value.array.shape[:-1]
    return jnp.shape(value)


def with_replica_axis(value: Value) -> Array:
    """For a shared value, that axis has length 1."""
    if isinstance(value, PerReplica):
        return value.array
    return jnp.asarray(value)[..., None]


def spread(value: Value, shape: tuple[int, ...], replicas: int) -> Array:
    """A full array of this shape for each replica."""
    return jnp.broadcast_to(with_replica_axis(value), (*shape, replicas))


def batched(operation: Operation, operands: list[Value], replicas: int) -> list[Array]:
    """The operation's results for every replica. At least one operand varies."""
    by_hand = _batched_by_hand(operation, operands, replicas)
    if by_hand is not None:
        return [by_hand]
    arguments = operands
    if operation.name in ELEMENTWISE:  # vmap leaves the axis in place when every operand has it there
        arguments = [PerReplica(spread(operand, operation.shape, replicas)) for operand in operands]
    axes = tuple(-1 if varies(argument) else None for argument in arguments)
    try:
        return jax.vmap(operation, in_axes=axes, out_axes=-1)(*map(array_of, arguments))
    except (NotImplementedError, ValueError):  # JAX cannot batch it, as with most callbacks
        return _one_at_a_time(operation, operands, replicas)


def _batched_by_hand(operation: Operation, operands: list[Value], replicas: int) -> Array | None:
    """For the operations in which `jax.vmap` would move the replicas to the front; None for any other."""
    name = operation.name
    params = operation.params
    shape = operation.shape
    replica_axis = len(shape)
    first = array_of(operands[0])
    if name == "broadcast_in_dim":
        return lax.broadcast_in_dim(first, (*shape, replicas), (*params["broadcast_dimensions"], replica_axis))
    if name == "reshape" and params["dimensions"] is None:
        return first.reshape(*shape, replicas)
    if name == "transpose":
        return first.transpose(*params["permutation"], replica_axis)
    if name in JOINS:
        parts = [spread(operand, shape_of(operand), replicas) for operand in operands]
        if name == "stack":
            return jnp.stack(parts, params["axis"])
        return lax.concatenate(parts, **params)
    if name == "gather" and not varies(operands[1]):
        return _gathered(operation, first, indices=array_of(operands[1]))
    return None


def _gathered(gather: Operation, array: Array, indices: Array) -> Array:
    """The same entries of every replica."""
    params = gather.params
    numbers = params["dimension_numbers"]
    replica_axis = len(gather.shape)
    return lax.gather(
        array,
        indices,
        numbers._replace(offset_dims=(*numbers.offset_dims, replica_axis)),
        (*params["slice_sizes"], array.shape[-1]),
        mode=params["mode"],
        fill_value=params["fill_value"],
    )


def _one_at_a_time(operation: Operation, operands: list[Value], replicas: int) -> list[Array]:
    def for_replica(index: Array) -> list[Array]:
        own = [each.array[..., index] if isinstance(each, PerReplica) else each for each in operands]
        return operation(*own)

    return [jnp.moveaxis(result, 0, -1) for result in lax.map(for_replica, jnp.arange(replicas))]
