"""Refuse an index that is known to lie outside its array. JAX would take the nearest entry, or drop the update.

The program is followed in NumPy as far as its values are known without the action. That compiles nothing. Only if an
index is out of range is the program run, to see whether it masks the entry, as `where(i < n, x[i], 0)` does.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import CodeType
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend import core
from jax.lax import GatherScatterMode
from numpy.typing import NDArray

from nashlearn.compiler.masking import is_masked
from nashlearn.compiler.programs import CALLS, apply, equations, needed, opened, type_of
from nashlearn.core.contents import is_library_file
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import is_key

SCATTERS = frozenset({"scatter", "scatter-add", "scatter-sub", "scatter-mul", "scatter-min", "scatter-max"})
INDEXING = SCATTERS | {"gather", "dynamic_slice", "dynamic_update_slice"}
FOLLOWED_STEPS = 256  # of a loop; after these only its last step is looked at
FOLLOWED_EQUATIONS = 50_000  # in all, so that nested loops take a fraction of a second
LONGEST_CHAIN = 50  # of postponed operations; Python's stack would not hold many hundreds

_ENTRYWISE: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "rem": np.fmod,
    "sign": np.sign,
    "max": np.maximum,
    "min": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "not": np.invert,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "convert_element_type": np.asarray,
    "copy": np.asarray,
    "select_n": lambda which, *cases: np.choose(which.astype(int), cases),
}


@dataclass(frozen=True)
class _Value:
    """What is known of an array before the action is. Most known arrays are no indices, and are never computed."""

    compute: Callable[[], NDArray[Any]] | None = None  # None if it depends on the action
    chain: int = 0  # how many postponed operations lie behind it

    @classmethod
    def of(cls, array: Any) -> "_Value":
        return cls(lambda: array if is_key(array) else np.asarray(array))

    def settled(self) -> "_Value":
        return _Value.of(self.compute()) if self.compute else self


def check_indices(traced: core.ClosedJaxpr, name: str, arguments: Sequence[Any] = ()) -> None:
    """`arguments` are the values of the program's first arguments, where they are known."""
    follower = _Follower()
    if not follower.indexes(traced.jaxpr):
        return
    values = [_Value.of(each) for each in arguments]
    values += [_Value()] * (len(traced.in_avals) - len(values))
    follower.run(traced, values)
    if follower.faults and not is_masked(traced, follower.faults, arguments):
        faults = list(dict.fromkeys(follower.faults.values()))
        raise InputError(
            f"{name} uses an index outside an array: {'; '.join(faults[:3])}. Indices start at 0. If this is meant, "
            'say what it gives with mode=, as in x.at[i].get(mode="clip").'
        )


class _Follower:
    def __init__(self) -> None:
        self.faults: dict[int, str] = {}  # by the id of the equation
        self.followed = 0
        self.needed = functools.cache(needed)
        self.indexes = functools.cache(lambda jaxpr: any(e.primitive.name in INDEXING for e in equations(jaxpr)))

    def run(self, body: Any, arguments: Sequence[_Value], call: core.JaxprEqn | None = None) -> list[_Value]:
        """The results of a body. If it is one of JAX's own functions, `call` is where the user's code calls it."""
        jaxpr, constants = opened(body)
        known = dict(zip(jaxpr.invars, arguments, strict=True))
        known |= {variable: _Value.of(value) for variable, value in constants.items()}

        def read(atom: Any) -> _Value:
            return _Value.of(atom.val) if isinstance(atom, core.Literal) else known[atom]

        for equation in self.needed(jaxpr):
            self.followed += 1
            results = self.step(equation, [read(atom) for atom in equation.invars], call)
            known.update(zip(equation.outvars, results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def step(self, equation: core.JaxprEqn, operands: list[_Value], call: core.JaxprEqn | None) -> list[_Value]:
        name = equation.primitive.name
        if name in CALLS:
            body = equation.params[CALLS[name]]
            own = name == "jit" and is_library_file(body.jaxpr.debug_info.func_filename or "")
            return self.run(body, operands, (call or equation) if own else None)
        if name in INDEXING and not _is_meant(equation, call or equation):
            for window in _known_windows(equation, operands):
                if window.outside.any():
                    self.faults.setdefault(id(equation), window.fault)
        if name in ("scan", "while", "cond") and any(map(self.indexes, core.jaxprs_in_params(equation.params))):
            {"scan": self.scan, "while": self.loop, "cond": self.branch}[name](equation.params, operands)
        elif all(operand.compute for operand in operands) and not equation.effects and "callback" not in name:
            return _postponed(equation, operands)
        return [_Value()] * len(equation.outvars)

    def body(self, body: core.ClosedJaxpr, arguments: Sequence[_Value]) -> list[_Value]:
        """One pass of a loop or a branch. Only integers are carried on."""
        results = []
        for value, aval in zip(self.run(body, arguments), body.out_avals, strict=True):
            counts = aval.dtype in (np.int32, np.int64, np.uint32, np.bool_)
            results.append(value.settled() if counts else _Value())
        return results

    def branch(self, params: dict[str, Any], operands: list[_Value]) -> None:
        which, *arguments = operands
        for index, body in enumerate(params["branches"]):
            if not which.compute or which.compute() == index:
                self.body(body, arguments)

    def loop(self, params: dict[str, Any], operands: list[_Value]) -> None:
        rest = iter(operands)
        of_test = list(itertools.islice(rest, params["cond_nconsts"]))
        of_body = list(itertools.islice(rest, params["body_nconsts"]))
        carry = list(rest)
        while self.followed < FOLLOWED_EQUATIONS:
            (goes_on,) = self.body(params["cond_jaxpr"], of_test + carry)
            if not goes_on.compute:
                self.body(params["body_jaxpr"], of_body + [_Value()] * len(carry))
            if not (goes_on.compute and goes_on.compute().all()):
                return
            carry = self.body(params["body_jaxpr"], of_body + carry)

    def scan(self, params: dict[str, Any], operands: list[_Value]) -> None:
        rest = iter(operands)
        fixed = list(itertools.islice(rest, params["num_consts"]))
        first = list(itertools.islice(rest, params["num_carry"]))
        rows = list(rest)
        body = params["jaxpr"]
        steps = range(params["length"])[:: -1 if params["reverse"] else 1]

        def row(step: int) -> list[_Value]:
            return [_Value.of(each.compute()[step]) if each.compute else each for each in rows]

        carry = first
        for taken, step in enumerate(steps):
            if taken >= FOLLOWED_STEPS or self.followed >= FOLLOWED_EQUATIONS:
                last = [_counter(body.jaxpr, len(fixed), i, start, len(steps) - 1) for i, start in enumerate(first)]
                self.body(body, fixed + last + row(steps[-1]))
                return
            carry = self.body(body, fixed + carry + row(step))[: len(first)]


def _counter(body: core.Jaxpr, offset: int, place: int, start: _Value, steps: int) -> _Value:
    """A loop's carried value after some steps, if each step just adds a number to it."""
    for equation in body.eqns:
        if equation.primitive.name == "add" and equation.outvars[0] is body.outvars[place]:
            before, increment = equation.invars
            if start.compute and before is body.invars[offset + place] and isinstance(increment, core.Literal):
                return _Value.of(start.compute() + steps * increment.val)
    return _Value()


def _postponed(equation: core.JaxprEqn, operands: list[_Value]) -> list[_Value]:
    """The results of an equation whose operands are all known."""
    results = functools.cache(lambda: _evaluate(equation, [each.compute() for each in operands if each.compute]))
    chain = 1 + max((each.chain for each in operands), default=0)
    values = [_Value(functools.partial(lambda i: results()[i], i), chain) for i in range(len(equation.outvars))]
    return values if chain < LONGEST_CHAIN else [value.settled() for value in values]


def _evaluate(equation: core.JaxprEqn, arrays: list[Any]) -> list[Any]:
    """The usual arithmetic of indices is done in NumPy, since JAX would compile each operation."""
    name = equation.primitive.name
    aval = type_of(equation.outvars[0])
    if name in _ENTRYWISE:
        with np.errstate(all="ignore"):
            return [np.asarray(_ENTRYWISE[name](*arrays)).astype(aval.dtype)]
    if name == "iota":
        axis = equation.params["dimension"]
        return [_broadcast(np.arange(aval.shape[axis], dtype=aval.dtype), aval.shape, (axis,))]
    if all(isinstance(each, np.ndarray) for each in arrays) and (moved := _rearranged(equation, arrays)) is not None:
        return [moved]
    with jax.ensure_compile_time_eval():
        return [each if is_key(each) else np.asarray(each) for each in apply(equation, arrays)]


def _rearranged(equation: core.JaxprEqn, arrays: list[Any]) -> NDArray[Any] | None:
    """The result of an operation that only moves entries about; None for any other."""
    name = equation.primitive.name
    params = equation.params
    if name == "broadcast_in_dim":
        return _broadcast(arrays[0], params["shape"], params["broadcast_dimensions"])
    if name == "squeeze" or (name == "reshape" and params["dimensions"] is None):
        return arrays[0].reshape(type_of(equation.outvars[0]).shape)
    if name == "transpose":
        return arrays[0].transpose(params["permutation"])
    if name == "concatenate":
        return np.concatenate(arrays, params["dimension"])
    if name == "slice":
        strides = params["strides"] or itertools.repeat(1)
        return arrays[0][tuple(map(slice, params["start_indices"], params["limit_indices"], strides))]
    return None


def _broadcast(array: NDArray[Any], shape: Sequence[int], axes: Sequence[int]) -> NDArray[Any]:
    return np.broadcast_to(np.expand_dims(array, [axis for axis in range(len(shape)) if axis not in axes]), shape)


class _Window(NamedTuple):
    """What an operation reads or writes along one axis of its array."""

    starts: NDArray[Any]
    length: int
    size: int  # of the axis

    @property
    def outside(self) -> NDArray[np.bool_]:
        return np.asarray((self.starts < 0) | (self.starts > self.size - self.length))

    @property
    def fault(self) -> str:
        start = int(self.starts[self.outside][0])
        index = start - self.size if start < 0 else start + self.length - 1  # JAX adds the size to a negative index
        return f"index {index} is out of range for {self.size} entries"


def _known_windows(equation: core.JaxprEqn, operands: list[_Value]) -> list[_Window]:
    name = equation.primitive.name
    shape = type_of(equation.invars[0]).shape
    if name.startswith("dynamic"):
        part = equation.outvars[0] if name == "dynamic_slice" else equation.invars[1]
        starts = operands[len(operands) - len(shape) :]
        along = zip(starts, type_of(part).shape, shape, strict=True)
        return [_Window(start.compute(), length, size) for start, length, size in along if start.compute]
    if not (indices := operands[1].compute):
        return []
    numbers = equation.params["dimension_numbers"]
    axes = numbers.start_index_map if name == "gather" else numbers.scatter_dims_to_operand_dims
    lengths = equation.params.get("slice_sizes", (1,) * len(shape))
    return [_Window(indices()[..., place], lengths[axis], shape[axis]) for place, axis in enumerate(axes)]


def _is_meant(equation: core.JaxprEqn, call: core.JaxprEqn) -> bool:
    """Whether an operation was asked to clip, fill or drop.

    The program cannot tell: `take` fills and `at[i].set` drops by default, and `vmap` makes `x[i]` clip. The code that
    made the call can.
    """
    mode = equation.params.get("mode")
    if mode == GatherScatterMode.PROMISE_IN_BOUNDS:
        return False
    frames: list[CodeType] = call.source_info.traceback.raw_frames()[0] if call.source_info.traceback else []
    inside = [code.co_qualname for code in itertools.takewhile(lambda code: is_library_file(code.co_filename), frames)]
    if "_getitem" in inside[-2:]:
        return False
    if not 0 < len(inside) < len(frames):
        return mode is not None
    if mode == GatherScatterMode.CLIP:
        return True
    if call.params.get("name") in ("_take", "take_along_axis") or inside[-1].startswith("_IndexUpdateRef."):
        constants = frames[len(inside)].co_consts  # they include the names of keyword arguments
        words = {word for each in constants for word in (each if isinstance(each, tuple) else [each])}
        return not words.isdisjoint({"mode", "fill_value", "clip", "fill", "drop"})
    return mode is not None  # JAX's other functions, such as segment_sum, clip and drop on purpose
