"""Cut a traced function loose from the Python that made it, so that no later change to a variable can reach it.

A trace holds its arrays by reference, and JAX calls a custom derivative rule only when that derivative is taken. So the
arrays are copied here, and the rules are traced at once.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

import jax
import numpy as np
from jax import Array
from jax._src.interpreters.ad import CustomVJPException
from jax.custom_derivatives import SymbolicZero
from jax.extend import core, linear_util
from jax.typing import ArrayLike

from nashlearn.compiler.callbacks import CALLBACKS, with_all_bits
from nashlearn.compiler.jaxprs import needed
from nashlearn.core.keys import is_key
from nashlearn.core.types import Tree

DERIVATIVES = 2  # of a utility, that are ever taken: its gradient, and that gradient's Jacobian


@dataclass(frozen=True, eq=False)
class FrozenRule:
    """Stands in for a user's derivative rule.

    Attributes:
        traced: The rule as a program, or a word for why it has none.
        function: What JAX calls in the rule's place.
    """

    traced: core.ClosedJaxpr | str
    function: Callable[..., object]

    def __call__(self, *arguments: object) -> object:
        return self.function(*arguments)


def frozen(program: core.ClosedJaxpr, derivatives: int = DERIVATIVES) -> core.ClosedJaxpr:
    """The program with its own copy of its data, and with its rules fixed for this many derivatives."""
    constants = [each if is_key(each) else np.array(each) for each in program.consts]
    return core.ClosedJaxpr(_frozen_jaxpr(program.jaxpr, derivatives), constants)


def _frozen_jaxpr(jaxpr: core.Jaxpr, derivatives: int) -> core.Jaxpr:
    return jaxpr.replace(eqns=[_frozen_equation(equation, derivatives) for equation in needed(jaxpr)])


def _frozen_parameter(value: object, derivatives: int) -> object:
    if isinstance(value, core.ClosedJaxpr):
        return frozen(value, derivatives)
    if isinstance(value, core.Jaxpr):
        return _frozen_jaxpr(value, derivatives)
    if isinstance(value, tuple) and any(isinstance(item, core.ClosedJaxpr) for item in value):
        rebuild = getattr(value, "_make", tuple)  # some are named tuples
        return rebuild(_frozen_parameter(item, derivatives) for item in value)
    return value


def _frozen_equation(equation: core.JaxprEqn, derivatives: int) -> core.JaxprEqn:
    if equation.primitive.name in CALLBACKS:
        return with_all_bits(equation)
    params = {key: _frozen_parameter(value, derivatives) for key, value in equation.params.items()}
    for key, rule in _frozen_rules(equation, derivatives).items():
        params[key] = linear_util.wrap_init(rule, debug_info=equation.params[key].debug_info)
    return equation.replace(params=params)


def _frozen_rules(equation: core.JaxprEqn, derivatives: int) -> dict[str, FrozenRule]:
    """A stand-in for each parameter of the equation that holds a derivative rule."""
    if equation.primitive.name not in RULES:
        return {}
    keys, freeze = RULES[equation.primitive.name]
    if not derivatives:
        return {key: FrozenRule("never taken", equation.params[key].call_wrapped) for key in keys}
    try:
        rules = freeze(equation, derivatives - 1)
    except Exception as error:  # it matters only if this derivative is ever taken
        return dict.fromkeys(keys, _failing_rule(error.with_traceback(None)))
    return dict(zip(keys, rules, strict=True))


def _failing_rule(error: Exception) -> FrozenRule:
    def fail(*_: object) -> NoReturn:
        raise error

    return FrozenRule(type(error).__name__, fail)


def _argument_count(equation: core.JaxprEqn) -> int:
    return len(equation.invars) - equation.params["num_consts"]


def _frozen_jvp(equation: core.JaxprEqn, derivatives: int) -> list[FrozenRule]:
    """The rule of a `jax.custom_jvp`, traced for the case in which no tangent is known to be zero."""
    none_is_zero = [False] * _argument_count(equation)
    jaxpr, constants, zero_results = equation.params["jvp_jaxpr_fun"].call_wrapped(*none_is_zero)
    traced = frozen(core.ClosedJaxpr(jaxpr, constants), derivatives)

    def for_tangents(*is_zero: bool) -> tuple[core.Jaxpr, Sequence[Array], Sequence[bool]]:
        rule = traced
        if any(is_zero):
            rule = _without_zero_tangents(traced, is_zero)
        return rule.jaxpr, rule.consts, zero_results

    return [FrozenRule(traced, for_tangents)]


def _without_zero_tangents(rule: core.ClosedJaxpr, is_zero: Sequence[bool]) -> core.ClosedJaxpr:
    """For a rule with symbolic_zeros=True, which is given the arguments and then only the other tangents."""
    is_absent = [False] * len(is_zero) + list(is_zero)
    inputs = list(zip(rule.in_avals, is_absent, strict=True))

    def with_zeros(*given: Array) -> list[Array]:
        remaining = iter(given)
        filled = [np.zeros(aval.shape, aval.dtype) if absent else next(remaining) for aval, absent in inputs]
        return core.jaxpr_as_fun(rule)(*filled)

    return jax.make_jaxpr(with_zeros)(*(aval for aval, absent in inputs if not absent))


def _frozen_vjp(equation: core.JaxprEqn, derivatives: int) -> list[FrozenRule]:
    """The forward and backward rules of a `jax.custom_vjp`."""
    traced_forward, closed_over = _traced_forward(equation)
    forward = frozen(traced_forward, derivatives)
    traced_backward, results = _traced_backward(equation, forward)
    backward = frozen(traced_backward, derivatives)

    def push_forward(*is_perturbed: bool) -> tuple[core.Jaxpr, Sequence[Array]]:
        if any(is_perturbed[:closed_over]):
            raise CustomVJPException
        return forward.jaxpr, forward.consts

    def pull_back(*given: Array | SymbolicZero) -> Tree:
        cotangents = core.jaxpr_as_fun(backward)(*map(_as_array, given))
        return jax.tree.unflatten(jax.tree.structure(results), cotangents)

    return [FrozenRule(forward, push_forward), FrozenRule(backward, pull_back)]


def _traced_forward(equation: core.JaxprEqn) -> tuple[core.ClosedJaxpr, int]:
    """The forward rule, and how many of its first arguments it merely closes over.

    A replayed equation no longer says how many those are. JAX refuses to perturb them, so each count is tried.
    """
    count = _argument_count(equation)
    for closed_over in range(count + 1):
        is_perturbed = [place >= closed_over for place in range(count)]
        with contextlib.suppress(CustomVJPException):
            jaxpr, constants = equation.params["fwd_jaxpr_thunk"].call_wrapped(*is_perturbed)
            return core.ClosedJaxpr(jaxpr, constants), closed_over
    raise CustomVJPException


def _traced_backward(equation: core.JaxprEqn, forward: core.ClosedJaxpr) -> tuple[core.ClosedJaxpr, Tree]:
    """The backward rule, and the shapes of its results."""
    computed = iter(forward.out_avals)
    *_, passed_on = equation.params["out_trees"]()  # for each residual, the argument that it just repeats, or None
    residuals = [next(computed) if index is None else equation.invars[index].aval for index in passed_on]
    cotangents = [result.aval.to_tangent_aval() for result in equation.outvars]
    return jax.make_jaxpr(equation.params["bwd"].call_wrapped, return_shape=True)(*residuals, *cotangents)


def _as_array(value: Array | SymbolicZero) -> ArrayLike:
    if isinstance(value, SymbolicZero):
        return np.zeros(value.shape, value.dtype)
    return value


# For each primitive with custom derivatives: the parameters that hold its rules, and what freezes them.
RULES = {
    "custom_jvp_call": (("jvp_jaxpr_fun",), _frozen_jvp),
    "custom_vjp_call": (("fwd_jaxpr_thunk", "bwd"), _frozen_vjp),
}
