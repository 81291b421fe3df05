"""Users' functions as data. Only this module, `programs` and `indices` read JAX's program representation."""

import functools
import inspect
import itertools
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import jax
import numpy as np
from jax.extend import core

from nashlearn.core.checks import Floats
from nashlearn.core.errors import InputError, PrecisionWarning, Untraceable
from nashlearn.core.indices import check_indices
from nashlearn.core.programs import Program, equations, frozen, lifted, needed
from nashlearn.core.pytree import Pytree, in_float64


@dataclass(frozen=True)
class Operation:
    """One primitive of a traced function."""

    equation: Any

    @property
    def name(self) -> str:
        """The primitive's name, or that of a function called native_*, which stays whole."""
        name = self.equation.primitive.name
        return self.params["name"] if name == "jit" and self.params["name"].startswith("native_") else name

    @property
    def params(self) -> dict[str, Any]:
        return self.equation.params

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
        primitive = self.equation.primitive
        with self.equation.ctx.manager:
            results = primitive.bind(*operands, **primitive.get_bind_params(self.params))
        return list(results) if primitive.multiple_results else [results]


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

    for equation in needed(jaxpr):
        operands, name = [read(atom) for atom in equation.invars], Operation(equation).name
        if name == "jit" or (final and name in ("custom_jvp_call", "custom_vjp_call")):
            inner = equation.params["jaxpr" if name == "jit" else "call_jaxpr"]
            results: Sequence[Any] = _replay(inner.jaxpr, inner.consts, operands, rule, final)
        else:
            results = rule(Operation(equation), operands)
        known.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def survey(function: Callable[..., Any], *examples: Any) -> tuple[list[Operation], Program, Any]:
    """The operations of `function`, its program with its constants, and the shapes of its results."""
    traced, results = jax.make_jaxpr(function, return_shape=True)(*examples)
    operations = [Operation(equation) for equation in equations(traced.jaxpr)]
    return operations, Program.of(frozen(traced, derivatives=0)), results


@dataclass(frozen=True)
class _Function:
    """All of a traced function but its data, so that the same game with other numbers does not compile again."""

    program: Program
    packed: tuple[bool, ...]  # for each piece of data, whether it is one of `Traced.numbers`
    results: Any = field(compare=False, repr=False)
    source: tuple[Any, ...] = field(compare=False, repr=False)  # the arguments of `trace`

    def __reduce__(self) -> tuple[Any, ...]:
        return _retrace, (self.program.digest, *self.source)  # a jaxpr cannot be pickled, so a worker traces again


def _retrace(digest: str, function: Callable[..., Any], name: str, *examples: Any) -> _Function:
    again = trace(function, name, *examples).function
    if again.program.digest != digest:
        raise InputError(
            f"{name} is not the same function on the worker. Either a variable that it reads has changed since the "
            "game was built (build the game again), or the worker has another version of JAX."
        )
    return again


class Traced(Pytree):
    """A function traced once in float64. Its data is copied, so later changes to it have no effect."""

    function: _Function
    numbers: Floats | None  # its single numbers, in one array because each leaf costs time in every call
    constants: list[Any]
    static: ClassVar = ("function",)

    def __call__(self, *args: Any) -> Any:
        numbers = iter(() if self.numbers is None else jax.numpy.unstack(self.numbers))
        constants = iter(self.constants)
        data = [next(numbers if packed else constants) for packed in self.function.packed]
        results = _replay(self.function.program.jaxpr, [], [*data, *jax.tree.leaves(args)], _plain, final=False)
        return jax.tree.unflatten(jax.tree.structure(self.function.results), map(jax.numpy.asarray, results))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.function.results.shape

    @property
    def operations(self) -> set[str]:
        return {equation.primitive.name for equation in equations(self.function.program.jaxpr)}

    def __repr__(self) -> str:
        return f"<function {self.function.program.digest[:8]}>"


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


@in_float64
def trace(function: Callable[..., Any], name: str, *examples: Any) -> Traced:
    """Trace a user's function, called `name` in messages, on arguments shaped like `examples`."""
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
    packed = tuple(value.shape == () and value.dtype == np.float64 for value in data)
    numbers = list(itertools.compress(data, packed))
    return Traced(
        _Function(Program.of(jaxpr), packed, results, (function, name, *examples)),
        np.array(numbers) if numbers else None,
        [value for value, is_number in zip(data, packed, strict=True) if not is_number],
    )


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
