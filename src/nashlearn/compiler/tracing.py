"""Users' functions as data. A function is traced once, and can then be replayed one operation at a time."""

import functools
import inspect
import math
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import jax
import numpy as np
from jax.extend import core

from nashlearn.compiler.indices import check_indices
from nashlearn.compiler.programs import Program, apply, equations, frozen, lifted, needed, roles
from nashlearn.core.errors import InputError, PrecisionWarning, Untraceable
from nashlearn.core.pytree import Pytree, in_float64
from nashlearn.core.types import Floats


@dataclass(frozen=True)
class Operation:
    """One primitive of a traced function."""

    equation: Any
    is_rounded: bool = False  # whether its result is later cut to a whole number, so that its last bit may matter

    @property
    def name(self) -> str:
        """The primitive's name, or that of a function called native_*, which stays whole."""
        name = self.equation.primitive.name
        return self.params["name"] if name == "jit" and self.params["name"].startswith("native_") else name

    @property
    def params(self) -> dict[str, Any]:
        return self.equation.params

    @property
    def signature(self) -> Hashable:
        """Equal for operations that give the same results from the same operands."""
        equation = self.equation
        if equation.effects:
            return object()
        types = tuple(operand.aval for operand in equation.invars)
        return equation.primitive, tuple(self.params.items()), types, self.is_rounded

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        """The shapes of the results."""
        return [result.aval.shape for result in self.equation.outvars]

    @property
    def operand_types(self) -> list[jax.ShapeDtypeStruct]:
        return [jax.ShapeDtypeStruct(operand.aval.shape, operand.aval.dtype) for operand in self.equation.invars]

    @property
    def summed(self) -> int:
        """How many terms a matrix product adds up for each result; 0 for any other operation."""
        if self.name != "dot_general":
            return 0
        (axes, _), _ = self.params["dimension_numbers"]
        return math.prod(self.equation.invars[0].aval.shape[axis] for axis in axes)

    @property
    def in_float64(self) -> bool:
        """Whether all its operands are, and every result that is no truth value."""
        operands = [getattr(operand.aval, "dtype", None) for operand in self.equation.invars]
        results = [getattr(result.aval, "dtype", None) for result in self.equation.outvars]
        return all(dtype == "float64" for dtype in operands) and all(dtype in ("float64", "bool") for dtype in results)

    def __call__(self, *operands: Any) -> list[Any]:
        return apply(self.equation, operands)


Rule = Callable[[Operation, list[Any]], Sequence[Any]]


def interpret(
    function: Callable[..., Any], examples: Sequence[Any], values: Sequence[Any], rule: Rule, *, final: bool = True
) -> Any:
    """Trace `function` on `examples`, then replay it on `values` with `rule` standing in for each operation.

    `values` has one entry for each leaf of `examples`, of any type that `rule` understands; constants reach it as
    arrays. `final` also opens functions with custom derivatives, after which the result must not be differentiated.
    """
    traced, results = jax.make_jaxpr(function, return_shape=True)(*examples)
    return jax.tree.unflatten(jax.tree.structure(results), _replay(traced.jaxpr, traced.consts, values, rule, final))


def _replay(jaxpr: Any, constants: Sequence[Any], values: Sequence[Any], rule: Rule, final: bool) -> list[Any]:
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *values], strict=True))

    def read(atom: Any) -> Any:
        return atom.val if isinstance(atom, core.Literal) else known[atom]

    steps = needed(jaxpr)
    rounded = _rounded(steps)
    for equation in steps:
        operands = [read(atom) for atom in equation.invars]
        operation = Operation(equation, not rounded.isdisjoint(equation.outvars))
        name = operation.name
        if name == "jit" or (final and name in ("custom_jvp_call", "custom_vjp_call")):
            inner = equation.params["jaxpr" if name == "jit" else "call_jaxpr"]
            results: Sequence[Any] = _replay(inner.jaxpr, inner.consts, operands, rule, final)
        else:
            results = rule(operation, operands)
        known.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _rounded(steps: Sequence[Any]) -> set[core.Var]:
    """The values that lead to a rounding."""
    found: set[core.Var] = set()
    for equation in reversed(steps):
        name = equation.primitive.name
        truncates = name == "convert_element_type" and equation.params["new_dtype"].kind in "iu"
        if name in ("floor", "ceil", "round", "rem") or truncates or not found.isdisjoint(equation.outvars):
            found.update(
                atom
                for atom in equation.invars
                if isinstance(atom, core.Var) and getattr(atom.aval, "dtype", 0) == "float64"
            )
    return found


def survey(function: Callable[..., Any], *examples: Any) -> tuple[list[Operation], Program, Any]:
    """The operations of `function`, its program with its constants, and the shapes of its results."""
    traced, results = jax.make_jaxpr(function, return_shape=True)(*examples)
    operations = [Operation(equation) for equation in equations(traced.jaxpr)]
    return operations, Program.of(frozen(traced, derivatives=0)), results


@dataclass(frozen=True)
class _Function:
    """All of a traced function but its data, so that the same game with other numbers does not compile again."""

    program: Program
    results: Any = field(compare=False, repr=False)
    source: tuple[Any, ...] = field(compare=False, repr=False)  # the arguments of `_program_and_data`

    def __reduce__(self) -> tuple[Any, ...]:
        return _retrace, (self.program.digest, *self.source)  # a jaxpr cannot be pickled, so a worker traces again


def _retrace(digest: str, function: Callable[..., Any], name: str, *examples: Any) -> _Function:
    again, _ = _program_and_data(function, name, *examples)
    if again.program.digest != digest:
        raise InputError(
            f"{name} is not the same function on the worker. Either a variable that it reads has changed since the "
            "game was built (build the game again), or the worker has another version of JAX."
        )
    return again


class _Part(Pytree):
    """One traced function, less its single numbers."""

    function: _Function
    places: tuple[int | None, ...]  # of each piece of its data among the numbers; None for the next constant
    constants: list[Any]
    static: ClassVar = ("function", "places")

    def __call__(self, numbers: Sequence[Any], *args: Any) -> Any:
        constants = iter(self.constants)
        data = [next(constants) if place is None else numbers[place] for place in self.places]
        results = _replay(self.function.program.jaxpr, [], [*data, *jax.tree.leaves(args)], _plain, final=False)
        return jax.tree.unflatten(jax.tree.structure(self.function.results), map(jax.numpy.asarray, results))


class Traced(Pytree):
    """One or more functions, traced once in float64. Their data is copied, so later changes to it have no effect."""

    parts: list[_Part]
    numbers: Floats | None  # in one array, because each leaf costs time in every call

    def each(self) -> list[Callable[..., Any]]:
        numbers = () if self.numbers is None else jax.numpy.unstack(self.numbers)
        return [functools.partial(part, numbers) for part in self.parts]

    def __call__(self, *args: Any) -> Any:
        (function,) = self.each()
        return function(*args)

    @property
    def operations(self) -> set[str]:
        return {each.primitive.name for part in self.parts for each in equations(part.function.program.jaxpr)}

    def __repr__(self) -> str:
        return ", ".join(f"<function {part.function.program.digest[:8]}>" for part in self.parts)


def _plain(operation: Operation, operands: list[Any]) -> list[Any]:
    return operation(*operands)


def _without_division(operation: Operation, operands: list[Any]) -> list[Any]:
    """Multiply by the reciprocal of a fixed divisor. XLA does the same, but only to a number that it can see."""
    if operation.name == "div" and operation.in_float64:
        dividend, divisor = operands
        if isinstance(dividend, jax.Array) and not isinstance(divisor, jax.Array) and not np.ndim(divisor):
            with np.errstate(all="ignore"):
                return [jax.lax.mul(dividend, 1 / np.float64(divisor))]
    return operation(*operands)


def trace(function: Callable[..., Any], name: str, *examples: Any) -> Traced:
    """Trace a user's function, called `name` in messages, on arguments shaped like `examples`."""
    return trace_together({name: function}, *examples)


def trace_together(functions: Mapping[str, Callable[..., Any]], *examples: Any) -> Traced:
    """Trace functions of the same arguments, by their names in messages, so that they can share work."""
    numbers: list[Floats] = []
    by_role: dict[str, int] = {}

    def place(value: Any, role: str | None) -> int | None:
        if value.shape != () or value.dtype != np.float64:
            return None
        if role in by_role:
            return by_role[role]
        if role is not None:
            by_role[role] = len(numbers)
        numbers.append(value)
        return len(numbers) - 1

    parts = []
    for name, function in functions.items():
        traced, data = _program_and_data(function, name, *examples)
        places = tuple(map(place, data, roles(traced.program.jaxpr, data)))
        parts.append(_Part(traced, places, [value for value, at in zip(data, places, strict=True) if at is None]))
    return Traced(parts, np.array(numbers) if numbers else None)


@in_float64
def _program_and_data(function: Callable[..., Any], name: str, *examples: Any) -> tuple[_Function, list[Any]]:
    try:  # a new lambda each time, or JAX would answer from its cache
        traced, results = jax.make_jaxpr(lambda *args: function(*args), return_shape=True)(*examples)
        again = jax.make_jaxpr(lambda *args: function(*args))(*examples)
    except InputError:
        raise
    except Exception as error:
        raise _why_it_failed(name, error) from error
    if Program.of(traced).digest != Program.of(again).digest:
        raise Untraceable(  # a trace would keep one draw of the function's own random numbers for ever
            f"{name} can change from call to call, which JAX cannot follow. Draw random numbers from one more "
            "argument, a JAX key, or learn from payoffs alone with PayoffLearner()."
        )
    check_indices(traced, name)
    _warn_of_float32(traced.jaxpr, name)

    def flat(*values: Any) -> list[Any]:
        return _replay(traced.jaxpr, traced.consts, values, _without_division, final=False)

    jaxpr, data = lifted(frozen(jax.make_jaxpr(flat)(*traced.in_avals)))
    return _Function(Program.of(jaxpr), results, (function, name, *examples)), data


def _warn_of_float32(jaxpr: core.Jaxpr, name: str) -> None:
    atoms = [atom for equation in equations(jaxpr) for atom in (*equation.invars, *equation.outvars)]
    if any(getattr(atom.aval, "dtype", None) == np.float32 for atom in atoms):
        warnings.warn(
            f"{name} uses float32 values, which keep about seven digits. Make its constants with numpy.array(..., "
            "dtype=float) instead of jax.numpy, and do not share them with 32-bit JAX code.",
            PrecisionWarning,
            stacklevel=3,
        )


def _why_it_failed(name: str, error: Exception) -> InputError:
    causes = (error, error.__cause__, error.__context__)
    if any(isinstance(cause, jax.errors.TracerBoolConversionError) for cause in causes):
        return Untraceable(
            f"{name} branches on the action with if, max or min. Use jax.numpy.where, maximum or minimum."
        )
    if any(isinstance(cause, jax.errors.JAXTypeError | jax.errors.JAXIndexError) for cause in causes):
        return Untraceable(
            f"{name} applies plain NumPy, math or float() to the action, which JAX cannot follow. Write it with "
            "jax.numpy (jnp.log for np.log), or use Game.from_black_box to learn from payoffs alone."
        )
    return InputError(f"{name} failed on an action of the declared sizes: {type(error).__name__}: {error}")


def takes_key(function: Any, name: str, arguments: int) -> bool:
    """Whether `function` asks for one more than its usual number of arguments: a JAX key."""
    if not callable(function):
        raise InputError(f"{name} must be a function, not {type(function).__name__}.")
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # compiled functions may have no signature
        return False
    extra = [each for each in parameters if each.kind in positional][arguments:]
    return bool(extra) and (extra[0].default is inspect.Parameter.empty or extra[0].name == "key")


@functools.cache
def example_key() -> Any:
    return jax.eval_shape(functools.partial(jax.random.key, impl="threefry2x32"), 0)
