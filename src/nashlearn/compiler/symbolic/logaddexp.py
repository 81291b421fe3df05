"""Recognise JAX's `logaddexp`, which has a rule of its own, among the functions with custom derivatives."""

from collections.abc import Hashable

import jax
import jax.numpy as jnp

from nashlearn.compiler.jaxprs import Body, equations, opened
from nashlearn.compiler.replay import Operation


def is_logaddexp(operation: Operation) -> bool:
    """By what it computes, since any function may have that name."""
    if operation.name != "custom_jvp_call" or len(operation.operand_types) != 2 or not operation.in_float64:
        return False
    body = operation.params["call_jaxpr"]
    if getattr(body.jaxpr.debug_info, "func_name", None) != "logaddexp":
        return False
    known = equations(jax.make_jaxpr(jnp.logaddexp)(*operation.operand_types).jaxpr)
    calls = [each.params["call_jaxpr"] for each in known if each.primitive.name == "custom_jvp_call"]
    return any(_outline(call) == _outline(body) for call in calls)


def _outline(body: Body) -> Hashable:
    """Each equation's primitive and the places of its operands. A number is itself, so it equals no other."""
    jaxpr, _ = opened(body)
    defined = [*jaxpr.invars, *(result for equation in jaxpr.eqns for result in equation.outvars)]
    places = {id(variable): place for place, variable in enumerate(defined)}
    steps = [(equation.primitive.name, equation.invars) for equation in jaxpr.eqns] + [("", jaxpr.outvars)]
    return tuple((name, *(places.get(id(atom), object()) for atom in atoms)) for name, atoms in steps)
