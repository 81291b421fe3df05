"""Users' functions as data. This is the only module that reads JAX's program representation."""

import functools
import hashlib
import inspect
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import jax
import numpy as np
from jax.extend import core

from nashlearn.core.errors import InputError, PrecisionWarning, Untraceable
from nashlearn.core.pytree import Pytree, fingerprint, in_float64, is_key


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
    def summed(self) -> int:
        """How many terms a matrix product adds up for each result; 0 for any other operation."""
        if self.name != "dot_general":
            return 0
        (axes, _), _ = self.params["dimension_numbers"]
        return math.prod(self.equation.invars[0].aval.shape[axis] for axis in axes)

    @property
    def in_float64(self) -> bool:
        return all(operand.aval.dtype == np.float64 for operand in self.equation.invars)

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

    for equation in _needed(jaxpr):
        operands, name = [read(atom) for atom in equation.invars], Operation(equation).name
        if name == "jit" or (final and name in ("custom_jvp_call", "custom_vjp_call")):
            inner = equation.params["jaxpr" if name == "jit" else "call_jaxpr"]
            results: Sequence[Any] = _replay(inner.jaxpr, inner.consts, operands, rule, final)
        else:
            results = rule(Operation(equation), operands)
        known.update(zip(equation.outvars, results, strict=True))
    return [read(atom) for atom in jaxpr.outvars]


def _needed(jaxpr: Any) -> list[Any]:
    """The equations that the results depend on. A gradient's trace is full of others."""
    live = {atom for atom in jaxpr.outvars if isinstance(atom, core.Var)}
    needed = []
    for equation in reversed(jaxpr.eqns):
        if equation.effects or not live.isdisjoint(equation.outvars):
            needed.append(equation)
            live.update(atom for atom in equation.invars if isinstance(atom, core.Var))
    return needed[::-1]


def _walk(jaxpr: Any) -> Iterator[Any]:
    for equation in _needed(jaxpr):
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from _walk(inner)


def survey(function: Callable[..., Any], *examples: Any) -> tuple[list[Operation], str]:
    """The operations of `function`, and a digest of its program and constants."""
    traced = jax.make_jaxpr(function)(*examples)
    return [Operation(equation) for equation in _walk(traced.jaxpr)], fingerprint(traced.consts, str(traced.jaxpr))


@dataclass(frozen=True)
class _Program:
    """Compared by its text, so that building the same game again does not compile again."""

    digest: str
    jaxpr: Any = field(compare=False, repr=False)
    results: Any = field(compare=False, repr=False)
    source: tuple[Any, ...] = field(compare=False, repr=False)  # the arguments of `trace`

    def __reduce__(self) -> tuple[Any, ...]:
        return _retrace, (self.digest, *self.source)  # a jaxpr cannot be pickled, so a worker traces again


def _retrace(digest: str, function: Callable[..., Any], name: str, *examples: Any) -> _Program:
    program = trace(function, name, *examples).program
    if program.digest != digest:
        raise InputError(
            f"{name} is not the same function on the worker. Either a variable that it reads has changed since the "
            "game was built (build the game again), or the worker has another version of JAX."
        )
    return program


class Traced(Pytree):
    """A function traced once in float64. Its constants are copied, so later changes to them have no effect."""

    program: _Program
    constants: list[Any]
    static: ClassVar = ("program",)

    def __call__(self, *args: Any) -> Any:
        results = _replay(self.program.jaxpr, self.constants, jax.tree.leaves(args), _plain, final=False)
        return jax.tree.unflatten(jax.tree.structure(self.program.results), map(jax.numpy.asarray, results))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.program.results.shape

    def __repr__(self) -> str:
        return f"<function {self.program.digest[:8]}>"


def _plain(operation: Operation, operands: list[Any]) -> list[Any]:
    return operation(*operands)


_INDEX_ARITHMETIC: dict[str, Callable[..., Any]] = {"lt": np.less, "add": np.add, "select_n": lambda i, *x: x[int(i)]}


def _in_range(operation: Operation, operands: list[Any]) -> list[Any]:
    """Refuse a fixed index past the end. JAX would take the last entry, and x[2] of two players would pass for x[1]."""
    fixed = [
        not isinstance(each, jax.Array) and not np.ndim(each) and np.result_type(each).kind in "bi" for each in operands
    ]
    if operation.name in _INDEX_ARITHMETIC and all(fixed):
        return [np.asarray(_INDEX_ARITHMETIC[operation.name](*operands), operation.equation.outvars[0].aval.dtype)]
    if operation.name == "dynamic_slice":
        for known, index, size in zip(fixed[1:], operands[1:], np.shape(operands[0]), strict=True):
            if known and not 0 <= index < size:
                raise IndexError(f"index {index if index > 0 else index - size} is out of range for {size} entries")
    return operation(*operands)


@in_float64
def trace(function: Callable[..., Any], name: str, *examples: Any) -> Traced:
    """Trace a user's function, called `name` in messages, on arguments shaped like `examples`."""

    def flat(*args: Any) -> Any:  # opens inner jit calls, whose constants would otherwise hide from the digest
        return interpret(lambda *inner: function(*inner), args, jax.tree.leaves(args), _in_range, final=False)

    try:
        traced, results = jax.make_jaxpr(flat, return_shape=True)(*examples)
        again = jax.make_jaxpr(lambda *args: flat(*args))(*examples)
    except InputError:
        raise
    except Exception as error:
        raise _why_it_failed(name, error) from error
    text = str(traced.jaxpr)
    if fingerprint(traced.consts, text) != fingerprint(again.consts, str(again.jaxpr)):
        raise Untraceable(  # a trace would keep one draw of the function's own random numbers for ever
            f"{name} can change from call to call, which JAX cannot follow. Draw random numbers from one more "
            "argument, a JAX key, or learn from payoffs alone with PayoffLearner()."
        )
    atoms = [atom for equation in _walk(traced.jaxpr) for atom in (*equation.invars, *equation.outvars)]
    if any(getattr(atom.aval, "dtype", None) == np.float32 for atom in atoms):
        warnings.warn(
            f"{name} uses float32 values, which keep about seven digits. Make its constants with numpy.array(..., "
            "dtype=float) instead of jax.numpy, and do not share them with 32-bit JAX code.",
            PrecisionWarning,
            stacklevel=2,
        )
    digest = hashlib.sha256(text.encode()).hexdigest()
    constants = [value if is_key(value) else np.array(value) for value in traced.consts]
    return Traced(_Program(digest, traced.jaxpr, results, (function, name, *examples)), constants)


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
