"""A traced function as a closed program: its numbers taken out, its derivative rules fixed, and its identity known."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import jax
import numpy as np
from jax._src.interpreters.ad import CustomVJPException
from jax._src.sharding_impls import UNSPECIFIED
from jax.core import ShapedArray
from jax.custom_derivatives import SymbolicZero
from jax.extend import core, linear_util

from nashlearn.compiler.callbacks import CALLBACKS, InWords, is_wide
from nashlearn.core.pytree import fingerprint, is_key

DERIVATIVES = 2  # of a utility, that are ever taken: its gradient and that gradient's Jacobian
# XLA turns these powers into products, reciprocals and roots, but only if it sees the exponent.
SPECIAL_EXPONENTS = frozenset({-2, -1, -0.5, 0, 0.5, 1, 2, 3, 4})
ARITHMETIC = frozenset({"add", "broadcast_in_dim", "convert_element_type", "max", "min", "mul", "select_n", "sub"})
COSTLY = frozenset("cos div dot_general erf exp expm1 log log1p logistic pow rsqrt sin sqrt tanh".split())  # noqa: SIM905
# Operations that only call a body, and the parameter that holds it.
CALLS = {"jit": "jaxpr", "remat2": "jaxpr", "custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr"}
# Parameters that decide no value. Two of them can be called, and would pass for the user's Python.
_IDLE_PARAMETERS = frozenset({"ctx_mesh", "out_trees", "policy"})
_JIT_DEFAULTS = {"in_shardings": UNSPECIFIED, "in_layouts": None, "donated_invars": False}  # for each operand


@dataclass(frozen=True)
class Program:
    """Equal programs compute the same from the same constants, so they share compiled code.

    `callbacks` is the Python that it calls while it runs. That may change at any time, so it must be the same objects.
    """

    digest: str
    callbacks: tuple[Callable[..., Any], ...]
    jaxpr: core.Jaxpr = field(compare=False, repr=False)

    @classmethod
    def of(cls, jaxpr: core.Jaxpr | core.ClosedJaxpr) -> "Program":
        callbacks: list[Callable[..., Any]] = []
        text = "\n".join(_describe(jaxpr, callbacks))
        return cls(hashlib.sha256(text.encode()).hexdigest(), tuple(callbacks), opened(jaxpr)[0])


def opened(body: core.Jaxpr | core.ClosedJaxpr) -> tuple[core.Jaxpr, dict[core.Var, Any]]:
    """Its equations, and the value of each of its constants."""
    if isinstance(body, core.Jaxpr):
        return body, {}
    return body.jaxpr, dict(zip(body.jaxpr.constvars, body.consts, strict=True))


def type_of(atom: core.Var | core.Literal) -> ShapedArray:
    return cast(ShapedArray, atom.aval)


def apply(equation: core.JaxprEqn, operands: Sequence[Any]) -> list[Any]:
    """The results of an equation on these operands."""
    primitive = equation.primitive
    with equation.ctx.manager:
        results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return list(results) if primitive.multiple_results else [results]


def needed(jaxpr: core.Jaxpr) -> list[core.JaxprEqn]:
    """The equations that the results depend on. A gradient's trace is full of others."""
    live = {atom for atom in jaxpr.outvars if isinstance(atom, core.Var)}
    found = []
    for equation in reversed(jaxpr.eqns):
        if equation.effects or not live.isdisjoint(equation.outvars):
            found.append(equation)
            live.update(atom for atom in equation.invars if isinstance(atom, core.Var))
    return found[::-1]


def equations(jaxpr: core.Jaxpr) -> Iterator[core.JaxprEqn]:
    """The needed equations, with those inside loops, branches and calls."""
    for equation in needed(jaxpr):
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from equations(inner)


def _describe(value: Any, callbacks: list[Any]) -> Iterator[str]:
    """Every detail of a program or of a parameter. JAX's own printing leaves out data and functions."""
    if isinstance(value, core.ClosedJaxpr):
        yield fingerprint(list(value.consts))
        yield from _describe(value.jaxpr, callbacks)
    elif isinstance(value, core.Jaxpr):
        yield from _describe_jaxpr(value, callbacks)
    elif isinstance(value, linear_util.WrappedFun) and isinstance(value.f, _Rule):
        yield from _describe(value.f.traced, callbacks)
    elif isinstance(value, InWords):
        yield from _describe(value.callback, callbacks)
    elif isinstance(value, np.ndarray | np.generic | jax.Array):
        yield fingerprint([value])
    elif isinstance(value, tuple | list) and not hasattr(value, "random_bits"):  # a kind of key prints in full
        yield f"{len(value)} items"
        for item in value:
            yield from _describe(item, callbacks)
    elif isinstance(value, linear_util.WrappedFun) or (callable(value) and not isinstance(value, type)):
        callbacks.append(value.callback_func if hasattr(value, "callback_func") else value)
        yield f"callback {getattr(value, 'in_tree', '')}"
    else:
        yield str(value) if hasattr(value, "random_bits") else repr(value)


def _describe_jaxpr(jaxpr: core.Jaxpr, callbacks: list[Callable[..., Any]]) -> Iterator[str]:
    places: dict[core.Var, int] = {}

    def names(atoms: Sequence[Any]) -> str:
        return " ".join(f"{name(atom)}:{atom.aval.str_short()}" for atom in atoms)

    def name(atom: Any) -> int | str:
        if isinstance(atom, core.Literal):
            return f"={np.asarray(atom.val).tobytes().hex()}"
        return places.setdefault(atom, len(places))

    yield f"from {names(jaxpr.constvars)}; {names(jaxpr.invars)}"
    for equation in needed(jaxpr):
        yield f"{names(equation.outvars)} = {equation.primitive.name} {names(equation.invars)}"
        for key, value in sorted(equation.params.items()):
            if key not in _IDLE_PARAMETERS:
                yield key
                yield from _describe(value, callbacks)
    yield f"to {names(jaxpr.outvars)}"


@dataclass(frozen=True, eq=False)
class _Rule:
    """A custom derivative that has been traced. JAX would call the user's rule later, on whatever it reads by then."""

    traced: core.ClosedJaxpr | str  # or why it cannot be traced
    function: Callable[..., Any]

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)


def frozen(value: Any, derivatives: int = DERIVATIVES) -> Any:
    """A program or a parameter that no later change to a variable or an array can reach."""
    if isinstance(value, core.ClosedJaxpr):
        constants = [each if is_key(each) else np.array(each) for each in value.consts]
        return core.ClosedJaxpr(frozen(value.jaxpr, derivatives), constants)
    if isinstance(value, core.Jaxpr):
        return value.replace(eqns=[_frozen_equation(each, derivatives) for each in needed(value)])
    if isinstance(value, tuple) and any(isinstance(item, core.ClosedJaxpr) for item in value):
        return getattr(value, "_make", tuple)(frozen(item, derivatives) for item in value)  # some are named tuples
    return value


def _frozen_equation(equation: core.JaxprEqn, derivatives: int) -> core.JaxprEqn:
    if equation.primitive.name in CALLBACKS:
        return _in_words(equation)
    params = {key: frozen(value, derivatives) for key, value in equation.params.items()}
    if equation.primitive.name in _RULES:
        keys, freeze = _RULES[equation.primitive.name]
        rules = [_Rule("never taken", params[key].call_wrapped) for key in keys]
        try:
            if derivatives:
                rules = freeze(equation, derivatives - 1)
        except Exception as error:  # it matters only if this derivative is ever taken
            rules = [_failing(error.with_traceback(None))] * len(keys)
        for key, rule in zip(keys, rules, strict=True):
            params[key] = linear_util.wrap_init(rule, debug_info=params[key].debug_info)
    return equation.replace(params=params)


def _in_words(equation: core.JaxprEqn) -> core.JaxprEqn:
    """A callback as a call that no thread can round."""
    callback = equation.params["callback"]
    operands = tuple(map(type_of, equation.invars))
    results = tuple(map(type_of, equation.outvars))
    if isinstance(callback, InWords) or not any(map(is_wide, operands + results)):
        return equation

    def call(given: Sequence[Any], changes: dict[str, Any]) -> list[Any]:
        return apply(equation.replace(params=equation.params | changes), given)

    around = jax.jit(lambda *given: InWords(callback, operands, results).around(call, *given))
    (whole,) = jax.make_jaxpr(around)(*operands).eqns
    return whole.replace(invars=equation.invars, outvars=equation.outvars)


def _failing(error: Exception) -> _Rule:
    def fail(*_: Any) -> None:
        raise error

    return _Rule(type(error).__name__, fail)


def _forward_rule(equation: core.JaxprEqn, derivatives: int) -> list[_Rule]:
    rule = equation.params["jvp_jaxpr_fun"]
    count = len(equation.invars) - equation.params["num_consts"]
    jaxpr, constants, zero_results = rule.call_wrapped(*[False] * count)
    traced = frozen(core.ClosedJaxpr(jaxpr, constants), derivatives)

    def for_tangents(*zero: bool) -> tuple[core.Jaxpr, Sequence[Any], Sequence[bool]]:
        chosen = _without_zero_tangents(traced, zero) if any(zero) else traced
        return chosen.jaxpr, chosen.consts, zero_results

    return [_Rule(traced, for_tangents)]


def _without_zero_tangents(rule: core.ClosedJaxpr, zero: Sequence[bool]) -> core.ClosedJaxpr:
    """For a rule with symbolic_zeros=True, which is given only the other tangents."""
    absent = [False] * len(zero) + list(zero)

    def filled(*given: Any) -> Any:
        rest = iter(given)
        pairs = zip(rule.in_avals, absent, strict=True)
        return core.jaxpr_as_fun(rule)(*(np.zeros(a.shape, a.dtype) if gone else next(rest) for a, gone in pairs))

    return jax.make_jaxpr(filled)(*(aval for aval, gone in zip(rule.in_avals, absent, strict=True) if not gone))


def _backward_rules(equation: core.JaxprEqn, derivatives: int) -> list[_Rule]:
    params = equation.params
    trace_forward = params["fwd_jaxpr_thunk"].call_wrapped
    count = len(equation.invars) - params["num_consts"]
    for closed_over in range(count + 1):  # such values come first, and a replay no longer says how many there are
        with contextlib.suppress(CustomVJPException):
            jaxpr, constants = trace_forward(*(place >= closed_over for place in range(count)))
            break
    forward = frozen(core.ClosedJaxpr(jaxpr, constants), derivatives)
    computed = iter(forward.out_avals)
    *_, passed_on = params["out_trees"]()
    residuals = [next(computed) if index is None else equation.invars[index].aval for index in passed_on]
    cotangents = [result.aval.to_tangent_aval() for result in equation.outvars]
    traced, results = jax.make_jaxpr(params["bwd"].call_wrapped, return_shape=True)(*residuals, *cotangents)
    backward = frozen(traced, derivatives)

    def push_forward(*perturbed: bool) -> tuple[core.Jaxpr, Sequence[Any]]:
        if any(perturbed[:closed_over]):
            raise CustomVJPException
        return forward.jaxpr, forward.consts

    def pull_back(*given: Any) -> Any:
        arrays = [np.zeros(each.shape, each.dtype) if isinstance(each, SymbolicZero) else each for each in given]
        return jax.tree.unflatten(jax.tree.structure(results), core.jaxpr_as_fun(backward)(*arrays))

    return [_Rule(forward, push_forward), _Rule(backward, pull_back)]


_RULES = {
    "custom_jvp_call": (("jvp_jaxpr_fun",), _forward_rule),
    "custom_vjp_call": (("fwd_jaxpr_thunk", "bwd"), _backward_rules),
}


def lifted(traced: core.ClosedJaxpr | core.Jaxpr) -> tuple[core.Jaxpr, list[Any]]:
    """The same program with its data as its first arguments, and that data. Other numbers then need no compiling."""
    jaxpr, data = opened(traced)
    amounts = _integer_amounts(jaxpr)

    def argument(value: Any, aval: Any) -> core.Var:
        variable = core.Var(aval)
        data[variable] = value
        return variable

    def operand(atom: Any, equation: core.JaxprEqn, place: int) -> Any:
        if not isinstance(atom, core.Literal):
            return atom
        value = np.array(atom.val, type_of(atom).dtype)
        if equation.primitive.name == "pow" and place == 1 and value.item() in SPECIAL_EXPONENTS:
            return atom
        return argument(value, atom.aval) if value.dtype.kind in "fc" or id(equation) in amounts else atom

    rewritten = []
    for equation in jaxpr.eqns:
        operands = [operand(atom, equation, place) for place, atom in enumerate(equation.invars)]
        rewritten.append(_lifted_inside(equation.replace(invars=operands), argument))
    return jaxpr.replace(constvars=[], invars=[*data, *jaxpr.invars], eqns=rewritten), list(data.values())


def roles(jaxpr: core.Jaxpr, data: Sequence[Any]) -> list[str | None]:
    """For each number of a lifted program that leads to a costly operation, a digest of the expression that it is in.

    XLA computes a repeated expression once, such as the price in each firm's profit, but only if it sees the same
    numbers in it. So numbers with the same role must be passed as one.
    """
    wanted: set[core.Var] = set()
    leading = []
    for equation in reversed(jaxpr.eqns):
        if equation.primitive.name in COSTLY or "custom" in equation.primitive.name or wanted & {*equation.outvars}:
            wanted.update(atom for atom in equation.invars if isinstance(atom, core.Var))
            leading.append(equation)
    given = jaxpr.invars[: len(data)]
    names = {variable: f"argument {place}" for place, variable in enumerate(jaxpr.invars[len(data) :])}
    for variable, value in zip(given, data, strict=True):
        names[variable] = "array" if value.ndim else fingerprint([value])
    found: dict[int, str] = {}
    for equation in reversed(leading):
        operands = [names[atom] if isinstance(atom, core.Var) else repr(atom.val) for atom in equation.invars]
        expression = fingerprint([], f"{equation.primitive} {operands} {[*_describe([*equation.params.values()], [])]}")
        names |= {result: f"{expression} {place}" for place, result in enumerate(equation.outvars)}
        found |= {id(atom): f"{expression} {place}" for place, atom in enumerate(equation.invars)}
    return [found.get(id(variable)) for variable in given]


def _integer_amounts(jaxpr: core.Jaxpr) -> set[int]:
    """The ids of equations whose integers only become floats. Other integers are indices, counts and bits."""
    others = {atom for atom in jaxpr.outvars if isinstance(atom, core.Var)}
    amounts = set()
    for equation in reversed(jaxpr.eqns):
        arithmetic = equation.primitive.name in ARITHMETIC
        if arithmetic and (equation.outvars[0] not in others or type_of(equation.outvars[0]).dtype == np.float64):
            amounts.add(id(equation))
        else:
            others.update(atom for atom in equation.invars if isinstance(atom, core.Var))
    return amounts


def _lifted_inside(equation: core.JaxprEqn, argument: Callable[[Any, Any], core.Var]) -> core.JaxprEqn:
    """A loop, branch or call that is given the data of its bodies by the program around it."""
    name = equation.primitive.name
    params = dict(equation.params)
    operands = list(equation.invars)
    if equation.effects:  # they may refer to operands by position
        return equation

    def lift(body: core.ClosedJaxpr | core.Jaxpr, place: int) -> tuple[core.Jaxpr, int]:
        jaxpr, data = lifted(body)
        operands[place:place] = [argument(value, own.aval) for value, own in zip(data, jaxpr.invars, strict=False)]
        return jaxpr, len(data)

    if name == "scan":
        body, count = lift(params["jaxpr"], 0)
        params |= {"jaxpr": core.ClosedJaxpr(body, ()), "num_consts": params["num_consts"] + count}
    elif name == "while":
        for part, place in (("body", params["cond_nconsts"]), ("cond", 0)):
            body, count = lift(params[f"{part}_jaxpr"], place)
            params[f"{part}_jaxpr"] = core.ClosedJaxpr(body, ())
            params[f"{part}_nconsts"] += count
    elif name == "cond":  # all branches take the same operands, so each gets the others' data too
        branches = [lift(branch, len(operands)) for branch in params["branches"]]
        params["branches"] = tuple(_taking_all_data(branches, own) for own in range(len(branches)))
    elif name == "jit" and not params["name"].startswith("native_"):
        body, count = lift(params["jaxpr"], 0)
        params["jaxpr"] = core.ClosedJaxpr(body, ())
        for key, default in _JIT_DEFAULTS.items():
            params[key] = (default,) * count + params[key]
    elif name == "remat2" and isinstance(params["prevent_cse"], bool):
        params["jaxpr"], _ = lift(params["jaxpr"], 0)
    return equation.replace(invars=operands, params=params)


def _taking_all_data(branches: list[tuple[core.Jaxpr, int]], own: int) -> core.ClosedJaxpr:
    jaxpr, count = branches[own]
    data = [
        variable if branch is jaxpr else core.Var(variable.aval)
        for branch, size in branches
        for variable in branch.invars[:size]
    ]
    return core.ClosedJaxpr(jaxpr.replace(invars=[*jaxpr.invars[count:], *data]), ())
