"""Refuse an index that is known to lie outside its array. JAX would take the nearest entry, or drop the update.

The program is followed in NumPy as far as its values are known without the action. That compiles nothing. Only if an
index is out of range is the program run, to see whether it masks the entry, as `where(i < n, x[i], 0)` does.
"""

import functools
import itertools
from collections.abc import Sequence
from types import CodeType
from typing import NamedTuple, TypeAlias

import numpy as np
from jax.extend import core
from jax.lax import GatherScatterMode
from jax.typing import ArrayLike

from nashlearn.compiler.jaxprs import (
    CALLS,
    Body,
    Params,
    equations,
    evaluate,
    leaves_jax,
    needed,
    opened,
    scan_operands,
    type_of,
    while_operands,
)
from nashlearn.compiler.known_values import Known, postponed
from nashlearn.compiler.masking import is_masked
from nashlearn.core.errors import InputError
from nashlearn.core.origins import is_library_file
from nashlearn.core.types import Booleans, Integers

SCATTERS = frozenset({"scatter", "scatter-add", "scatter-sub", "scatter-mul", "scatter-min", "scatter-max"})
INDEXING = SCATTERS | {"gather", "dynamic_slice", "dynamic_update_slice"}
COUNTING_TYPES = (np.int32, np.int64, np.uint32, np.bool_)
MODE_WORDS = frozenset({"mode", "fill_value", "clip", "fill", "drop"})  # in code that asks for one of JAX's modes
FOLLOWED_STEPS = 256  # of a loop; after these only its last step is looked at
FOLLOWED_EQUATIONS = 50_000  # in all, so that nested loops take a fraction of a second
FAULTS_SHOWN = 3

Value: TypeAlias = Known | None
"""None if it depends on the action."""


def check_indices(traced: core.ClosedJaxpr, name: str, arguments: Sequence[ArrayLike] = ()) -> None:
    """`name` is the function's in messages. `arguments` are the values of its first arguments, where they are known."""
    follower = _Follower()
    if not follower.has_indexing(traced.jaxpr):
        return
    values: list[Value] = [Known.of(argument) for argument in arguments]
    values += [None] * (len(traced.in_avals) - len(values))
    follower.run(traced, values)
    if follower.faults and not is_masked(traced, follower.faults, arguments):
        distinct = list(dict.fromkeys(follower.faults.values()))
        raise InputError(
            f"{name} uses an index outside an array: {'; '.join(distinct[:FAULTS_SHOWN])}. Indices start at 0. If this "
            'is meant, say what it gives with mode=, as in x.at[i].get(mode="clip").'
        )


def _has_indexing(jaxpr: core.Jaxpr) -> bool:
    return any(equation.primitive.name in INDEXING for equation in equations(jaxpr))


class _Follower:
    """Follows a program through its calls, loops and branches, and notes each known index that is out of range."""

    def __init__(self) -> None:
        self.faults: dict[int, str] = {}  # by the id of the equation
        self.followed = 0  # equations
        self.needed = functools.cache(needed)
        self.has_indexing = functools.cache(_has_indexing)

    def run(self, body: Body, arguments: Sequence[Value], users_call: core.JaxprEqn | None = None) -> list[Value]:
        """The results of a body. If it is a function of JAX's, `users_call` is where the user's code calls it."""
        jaxpr, _ = opened(body)
        step = functools.partial(self.step, users_call=users_call)
        return evaluate(body, arguments, step, Known.of, self.needed(jaxpr))

    def step(self, equation: core.JaxprEqn, operands: list[Value], users_call: core.JaxprEqn | None) -> Sequence[Value]:
        self.followed += 1
        name = equation.primitive.name
        if name in CALLS:
            return self.call(equation, operands, users_call or equation)
        if name in INDEXING and not _is_meant(equation, users_call or equation):
            for window in _known_windows(equation, operands):
                if window.outside.any():
                    self.faults.setdefault(id(equation), window.fault)

        control_flow = {"scan": self.scan, "while": self.while_loop, "cond": self.branches}
        known = [operand for operand in operands if operand is not None]
        if name in control_flow and any(map(self.has_indexing, core.jaxprs_in_params(equation.params))):
            control_flow[name](equation.params, operands)
        elif len(known) == len(operands) and not leaves_jax(equation):
            return postponed(equation, known)
        return [None] * len(equation.outvars)

    def call(self, equation: core.JaxprEqn, operands: list[Value], users_call: core.JaxprEqn) -> list[Value]:
        name = equation.primitive.name
        body = equation.params[CALLS[name]]
        if name == "jit" and is_library_file(body.jaxpr.debug_info.func_filename or ""):
            return self.run(body, operands, users_call)
        return self.run(body, operands)

    def one_pass(self, body: core.ClosedJaxpr, arguments: Sequence[Value]) -> list[Value]:
        """Of a loop or a branch. Only integers are carried on."""
        results: list[Value] = []
        for value, aval in zip(self.run(body, arguments), body.out_avals, strict=True):
            if value is not None and aval.dtype in COUNTING_TYPES:
                results.append(value.settled())
            else:
                results.append(None)
        return results

    def branches(self, params: Params, operands: list[Value]) -> None:
        chosen, *arguments = operands
        for index, body in enumerate(params["branches"]):
            if chosen is None or chosen.compute() == index:
                self.one_pass(body, arguments)

    def while_loop(self, params: Params, operands: list[Value]) -> None:
        of_test, of_body, carry = while_operands(params, operands)
        while self.followed < FOLLOWED_EQUATIONS:
            (goes_on,) = self.one_pass(params["cond_jaxpr"], of_test + carry)
            if goes_on is None:  # then one pass stands for all
                self.one_pass(params["body_jaxpr"], of_body + [None] * len(carry))
                return
            if not goes_on.compute().all():
                return
            carry = self.one_pass(params["body_jaxpr"], of_body + carry)

    def scan(self, params: Params, operands: list[Value]) -> None:
        fixed, first_carry, rows = scan_operands(params, operands)
        body = params["jaxpr"]
        steps = range(params["length"])
        if params["reverse"]:
            steps = steps[::-1]

        def row(step: int) -> list[Value]:
            return [None if each is None else Known.of(each.compute()[step]) for each in rows]

        carry = first_carry
        for taken, step in enumerate(steps):
            if taken >= FOLLOWED_STEPS or self.followed >= FOLLOWED_EQUATIONS:
                last_carry = _counters(body.jaxpr, len(fixed), first_carry, steps=len(steps) - 1)
                self.one_pass(body, fixed + last_carry + row(steps[-1]))
                return
            carry = self.one_pass(body, fixed + carry + row(step))[: len(carry)]


def _counters(body: core.Jaxpr, fixed_count: int, starts: list[Value], steps: int) -> list[Value]:
    """A scan's carried values after some steps. Only those to which each step just adds a number are known."""
    additions = {equation.outvars[0]: equation.invars for equation in body.eqns if equation.primitive.name == "add"}
    counters: list[Value] = []
    for start, before, after in zip(starts, body.invars[fixed_count:], body.outvars, strict=False):
        counters.append(None)
        if start is not None and isinstance(after, core.Var) and after in additions:
            added_to, increment = additions[after]
            if added_to is before and isinstance(increment, core.Literal):
                counters[-1] = Known.of(start.compute() + steps * increment.val)
    return counters


class _Window(NamedTuple):
    """What an operation reads or writes along one axis of its array."""

    starts: Integers
    length: int
    axis_size: int

    @property
    def outside(self) -> Booleans:
        return np.asarray((self.starts < 0) | (self.starts > self.axis_size - self.length))

    @property
    def fault(self) -> str:
        start = int(self.starts[self.outside][0])
        index = start + self.length - 1
        if start < 0:  # JAX has already added the size to a negative index
            index = start - self.axis_size
        return f"index {index} is out of range for {self.axis_size} entries"


def _known_windows(equation: core.JaxprEqn, operands: list[Value]) -> list[_Window]:
    if equation.primitive.name.startswith("dynamic"):
        return _windows_of_slice(equation, operands)
    indices = operands[1]
    if indices is None:
        return []
    return _windows_of_indices(equation, np.asarray(indices.compute()))


def _windows_of_slice(equation: core.JaxprEqn, operands: list[Value]) -> list[_Window]:
    shape = type_of(equation.invars[0]).shape
    part = equation.outvars[0] if equation.primitive.name == "dynamic_slice" else equation.invars[1]
    starts = operands[len(operands) - len(shape) :]  # the last operands, one for each axis
    axes = zip(starts, type_of(part).shape, shape, strict=True)
    return [_Window(np.asarray(start.compute()), length, size) for start, length, size in axes if start is not None]


def _windows_of_indices(equation: core.JaxprEqn, indices: Integers) -> list[_Window]:
    """Of a gather or a scatter, whose indices have one column for each axis that they run along."""
    shape = type_of(equation.invars[0]).shape
    numbers = equation.params["dimension_numbers"]
    if equation.primitive.name == "gather":
        axes = numbers.start_index_map
        lengths = equation.params["slice_sizes"]
    else:
        axes = numbers.scatter_dims_to_operand_dims
        lengths = (1,) * len(shape)
    return [_Window(indices[..., column], lengths[axis], shape[axis]) for column, axis in enumerate(axes)]


def _is_meant(equation: core.JaxprEqn, users_call: core.JaxprEqn) -> bool:
    """Whether an operation was asked to clip, fill or drop.

    The program cannot tell: `take` fills and `at[i].set` drops by default, and `vmap` makes `x[i]` clip. The code that
    made the call can.
    """
    mode = equation.params.get("mode")
    if mode == GatherScatterMode.PROMISE_IN_BOUNDS:
        return False
    library_functions, users_code = _callers(users_call)
    if "_getitem" in library_functions[-2:]:  # plain x[i]
        return False
    if not library_functions or users_code is None:
        return mode is not None
    if mode == GatherScatterMode.CLIP:
        return True
    is_take = users_call.params.get("name") in ("_take", "take_along_axis")
    is_at = library_functions[-1].startswith("_IndexUpdateRef.")  # x.at[i]
    if is_take or is_at:
        return _mentions_mode(users_code)
    return mode is not None  # JAX's other functions, such as segment_sum, clip and drop on purpose


def _callers(equation: core.JaxprEqn) -> tuple[list[str], CodeType | None]:
    """The library functions that led to an equation, innermost first, and the user's code that called them."""
    traceback = equation.source_info.traceback
    frames: list[CodeType] = traceback.raw_frames()[0] if traceback else []
    in_library = list(itertools.takewhile(lambda code: is_library_file(code.co_filename), frames))
    users_code = next(iter(frames[len(in_library) :]), None)
    return [code.co_qualname for code in in_library], users_code


def _mentions_mode(code: CodeType) -> bool:
    for constant in code.co_consts:
        words = constant if isinstance(constant, tuple) else [constant]  # a call's keywords are kept as a tuple
        if not MODE_WORDS.isdisjoint(words):
            return True
    return False
