"""Recognise a function whose every entry is one formula in its own coordinate, a total, and its own constants.

The function is replayed on arrays of places, which say whose coordinate or whose total each number depends on. The
operations on the way are noted, and can then be applied to single numbers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.compiler.jaxprs import CALLS, leaves_jax
from nashlearn.compiler.moves import moved_in_numpy
from nashlearn.compiler.replay import Operation, interpret, replay
from nashlearn.compiler.symbolic import rules
from nashlearn.compiler.symbolic.graph import Unsupported
from nashlearn.compiler.symbolic.logaddexp import is_logaddexp
from nashlearn.compiler.symbolic.scalarise import constant_results
from nashlearn.core.arrays import in_float64
from nashlearn.core.types import Floats, Integers, Tree

ENTRYWISE = {*rules.ARITHMETIC, *rules.LOGIC, "select_n", "integer_pow", "convert_element_type", "stop_gradient"}
OWN, TOTAL, ONE = range(3)  # the first slots

Step = Callable[[list[Array], Array], Array]
"""Fills a slot, from the earlier slots and the entry's constants."""


class Entrywise(NamedTuple):
    """Entry j is `formula` of x[j], the total of the coordinates in its group, and `constants[:, j]`.

    Attributes:
        groups: For each coordinate, a number from 0 on.
    """

    steps: list[Step]
    result: int
    groups: Integers
    constants: Floats

    def formula(self, inputs: Array) -> Array:
        """`inputs` holds the coordinate, the total, and then the constants."""
        slots = [inputs[0], inputs[1], jnp.ones(())]
        for step in self.steps:
            slots.append(step(slots, inputs[2:]))
        return slots[self.result]


@dataclass(frozen=True)
class _Varying:
    """An array, each of whose numbers is a slot's value for some coordinate or, if `shared`, for some group."""

    slot: int
    places: Integers
    shared: bool = False


Value = _Varying | Array


@in_float64
def entrywise(function: Callable[[Tree, Array, Array], Array], constants: Tree, size: int) -> Entrywise:
    """`function(constants, x, direction)`, for vectors of this size.

    Entry j is taken for the direction of coordinate j alone, so that a function which is linear in the direction, such
    as a derivative, gives the diagonal of its matrix.

    Raises:
        Unsupported: If the function is not seen to be of this kind.
    """
    tape = _Tape(size)
    everyone = np.arange(size)
    values = [*jax.tree.leaves(constants), _Varying(OWN, everyone), _Varying(ONE, everyone)]
    result = interpret(function, (constants, np.zeros(size), np.zeros(size)), values, tape, final=False)
    if not isinstance(result, _Varying) or not tape.agrees(result, _Varying(OWN, everyone)):
        raise Unsupported("its entries do not each follow their own coordinate")
    groups = np.zeros(size, dtype=int) if tape.groups is None else tape.groups
    return Entrywise(tape.steps, result.slot, groups, np.reshape(tape.columns, (-1, size)))


class _Tape:
    """The rule that stands in for each operation."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.steps: list[Step] = []
        self.columns: list[Floats] = []
        self.groups: Integers | None = None

    def __call__(self, operation: Operation, operands: list[Value]) -> Sequence[Value]:
        if leaves_jax(operation.equation):
            raise _refusal(operation)
        if not any(isinstance(operand, _Varying) for operand in operands):
            return constant_results(operation, operands)  # type: ignore[arg-type, return-value]
        if operation.name in ENTRYWISE:
            return [self._entrywise(lambda *numbers: operation(*numbers)[0], operands, operation.shape)]
        if is_logaddexp(operation):
            return [self._entrywise(jnp.logaddexp, operands, operation.shape)]
        if operation.name in CALLS:
            return replay(operation.params[CALLS[operation.name]], operands, self, final=False)

        first, *others = operands
        if not isinstance(first, _Varying) or any(isinstance(other, _Varying) for other in others):
            raise _refusal(operation)
        if operation.name in ("reduce_sum", "pad") and _only_reshapes(operation, first):
            return [_Varying(first.slot, first.places.reshape(operation.shape), first.shared)]
        if operation.name == "reduce_sum" and first.slot in (OWN, ONE) and not first.shared:
            return [self._total(first, operation)]
        places = moved_in_numpy(operation.equation, first.places)
        if places is None:
            raise _refusal(operation)
        return [_Varying(first.slot, np.asarray(places), first.shared)]

    def agrees(self, value: _Varying, leader: _Varying) -> bool:
        """Whether each number of `value` is for the leader's coordinate there, or for that coordinate's group."""
        wanted = leader.places
        if value.shared and not leader.shared:
            assert self.groups is not None
            wanted = self.groups[wanted]
        return bool((value.places == wanted).all())

    def _total(self, value: _Varying, operation: Operation) -> _Varying:
        axes = operation.params["axes"]
        members = np.moveaxis(value.places, axes, range(-len(axes), 0)).reshape(int(np.prod(operation.shape)), -1)
        groups = np.full(self.size, -1)
        groups[members] = np.arange(len(members))[:, None]
        is_partition = members.size == self.size and groups.min() == 0
        if not is_partition or (self.groups is not None and (groups != self.groups).any()):
            raise Unsupported("it adds up different groups of coordinates")
        self.groups = groups
        slot = TOTAL if value.slot == OWN else ONE
        return _Varying(slot, np.arange(len(members)).reshape(operation.shape), shared=True)

    def _entrywise(self, function: Callable[..., Array], operands: list[Value], shape: tuple[int, ...]) -> _Varying:
        varying = [operand for operand in operands if isinstance(operand, _Varying)]
        leader = min(varying, key=lambda value: value.shared)
        leader = _Varying(leader.slot, np.broadcast_to(leader.places, shape), leader.shared)
        if leader.shared and self._differs_within_groups(leader, operands):
            leader = self._by_coordinate(leader)
        if not all(self.agrees(value, leader) for value in varying):
            raise Unsupported("it combines different coordinates")
        readers = [self._reader(operand, leader) for operand in operands]
        self.steps.append(lambda slots, row: function(*(read(slots, row) for read in readers)))
        return _Varying(ONE + len(self.steps), leader.places, leader.shared)

    def _differs_within_groups(self, leader: _Varying, operands: list[Value]) -> bool:
        constants = (operand for operand in operands if not isinstance(operand, _Varying))
        return any(self._column(constant, leader) is None for constant in constants)

    def _by_coordinate(self, shared: _Varying) -> _Varying:
        """A total has met constants that differ by coordinate. If their order is guessed wrongly, none agrees."""
        if shared.places.size != self.size:
            raise Unsupported("a total meets constants that belong to no one coordinate")
        return _Varying(shared.slot, np.arange(self.size).reshape(shared.places.shape))

    def _column(self, constant: Array, leader: _Varying) -> Floats | None:
        """Each coordinate's number, or None if one would need two."""
        numbers = np.broadcast_to(np.asarray(constant, dtype=float), leader.places.shape)
        column = np.full(self.size, numbers.flat[0])
        column[leader.places] = numbers
        if not np.array_equal(column[leader.places], numbers, equal_nan=True):
            return None
        return column[self.groups] if leader.shared else column

    def _reader(self, operand: Value, leader: _Varying) -> Step:
        if isinstance(operand, _Varying):
            return lambda slots, row: slots[operand.slot]
        numbers = np.asarray(operand)
        if (numbers == numbers.flat[0]).all():
            return lambda slots, row: jnp.asarray(numbers.flat[0])
        column = self._column(operand, leader)
        if column is None or numbers.dtype not in (np.float64, np.bool_):
            raise Unsupported("its constants are not one float for each coordinate")
        index = next((index for index, known in enumerate(self.columns) if (known == column).all()), len(self.columns))
        if index == len(self.columns):
            self.columns.append(column)
        if numbers.dtype == np.bool_:
            return lambda slots, row: 2 * row[index] > 1
        return lambda slots, row: row[index]


def _only_reshapes(operation: Operation, operand: _Varying) -> bool:
    """A sum of one term, or a padding with nothing."""
    if operation.name == "pad":
        return not np.any(operation.params["padding_config"])
    return all(operand.places.shape[axis] == 1 for axis in operation.params["axes"])


def _refusal(operation: Operation) -> Unsupported:
    return Unsupported(f"its operation {operation.name} joins the players in another way than by their total")
