"""Whether indices out of range reach a program's results. Code often reads past an end, and then masks what it read.

There are too many ways to mask to follow them all. So the program is run with other values in those entries.
"""

import functools
import itertools
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend import core

from nashlearn.compiler.programs import CALLS, apply, needed, opened, type_of
from nashlearn.core.pytree import is_key

SCALES = 10.0 ** np.arange(-3, 7)  # of the trial arguments, whose units are unknown
FILLERS = (0.11, 0.37, 9.0, -9.0)  # times the scale: inside a narrow domain, and past a kink on either side
LONGEST_LOOP = 10_000  # steps; on trial arguments a search may never end


def is_masked(traced: core.ClosedJaxpr, suspects: Container[int], arguments: Sequence[Any]) -> bool:
    """Whether no result depends on what the equations with these ids do outside their arrays.

    `arguments` are the values of the program's first arguments, where they are known.
    """
    run = jax.jit(lambda filler, *values: _Trial(suspects, filler).run(traced, *values))
    compared = np.False_
    for scale, values in _trial_arguments(traced.in_avals[len(arguments) :]):
        runs = [run(scale * filler, *arguments, *values) for filler in FILLERS]
        results = np.array([np.concatenate([np.ravel(each) for each in found]) for found in runs], dtype=complex)
        finite = np.isfinite(results)  # outside the domain even a mask fails, since 0 * nan is nan
        for first, second in itertools.combinations(range(len(FILLERS)), 2):
            both = finite[first] & finite[second]
            if (results[first] != results[second])[both].any():
                return False
            compared |= both
    return bool(compared.all())


def _trial_arguments(types: Sequence[Any]) -> Iterator[tuple[float, list[Any]]]:
    generator = np.random.default_rng(0)

    def drawn(aval: Any, low: float, high: float) -> Any:
        if is_key(aval):
            return jax.random.key(generator.integers(2**31), impl="threefry2x32")
        return generator.uniform(low, high, aval.shape).astype(aval.dtype)

    for scale in SCALES:
        for low in (scale / 2, -scale):
            yield scale, [drawn(aval, low, scale) for aval in types]


@dataclass(frozen=True)
class _Trial:
    """A read out of range gives `filler`. An update out of range is clipped if that is positive, and else dropped."""

    suspects: Container[int]
    filler: Array

    def run(self, body: core.Jaxpr | core.ClosedJaxpr, *arguments: Any) -> list[Any]:
        jaxpr, known = opened(body)
        known.update(zip(jaxpr.invars, arguments, strict=True))

        def read(atom: Any) -> Any:
            return atom.val if isinstance(atom, core.Literal) else known[atom]

        for equation in needed(jaxpr):
            results = self.step(equation, [read(atom) for atom in equation.invars])
            known.update(zip(equation.outvars, results, strict=True))
        return [read(atom) for atom in jaxpr.outvars]

    def step(self, equation: core.JaxprEqn, operands: list[Any]) -> list[Any]:
        name = equation.primitive.name
        params = equation.params
        if id(equation) in self.suspects:
            return [self.stray(equation, operands)]
        if name in CALLS:
            return self.run(params[CALLS[name]], *operands)
        if name == "cond":
            return lax.switch(operands[0], [functools.partial(self.run, b) for b in params["branches"]], *operands[1:])
        if name == "scan":
            return self.scan(params, operands)
        if name == "while":
            return self.loop(params, operands)
        if equation.effects or "callback" in name:  # the user's Python must not be given made-up actions
            total = sum(jnp.sum(operand) for operand in operands)
            return [jnp.full(aval.shape, total).astype(aval.dtype) for aval in map(type_of, equation.outvars)]
        return apply(equation, operands)

    def stray(self, equation: core.JaxprEqn, operands: list[Any]) -> Array:
        def with_params(*values: Any, **changes: Any) -> Array:
            return apply(equation.replace(params=equation.params | changes), values)[0]

        name = equation.primitive.name
        array, *rest = operands
        if name.startswith("scatter"):
            clipped = with_params(*operands, mode=lax.GatherScatterMode.CLIP)
            return jnp.where(self.filler > 0, clipped, with_params(*operands, mode=lax.GatherScatterMode.FILL_OR_DROP))
        result = with_params(*operands)
        if name == "gather":
            ones = jnp.ones(array.shape, bool)
            inside = with_params(ones, *rest, mode=lax.GatherScatterMode.FILL_OR_DROP, fill_value=False)
        else:
            part = result if name == "dynamic_slice" else rest.pop(0)
            starts = jnp.array(rest)
            inside = ((starts >= 0) & (starts <= np.subtract(array.shape, part.shape))).all()
        if name == "dynamic_update_slice":
            return jnp.where(inside | (self.filler > 0), result, array)
        filler = self.filler > 0 if result.dtype == bool else self.filler.astype(result.dtype)
        return jnp.where(inside, result, filler)

    def scan(self, params: dict[str, Any], operands: list[Any]) -> list[Any]:
        count = params["num_carry"]
        fixed = operands[: params["num_consts"]]
        rest = operands[params["num_consts"] :]

        def step(carry: list[Any], row: list[Any]) -> tuple[list[Any], list[Any]]:
            results = self.run(params["jaxpr"], *fixed, *carry, *row)
            return results[:count], results[count:]

        carry, rows = lax.scan(step, rest[:count], rest[count:], params["length"], params["reverse"])
        return carry + rows

    def loop(self, params: dict[str, Any], operands: list[Any]) -> list[Any]:
        rest = iter(operands)
        of_test = list(itertools.islice(rest, params["cond_nconsts"]))
        of_body = list(itertools.islice(rest, params["body_nconsts"]))

        def goes_on(state: list[Any]) -> Array:
            (wanted,) = self.run(params["cond_jaxpr"], *of_test, *state[1:])
            return jnp.any(wanted) & (state[0] < LONGEST_LOOP)

        def step(state: list[Any]) -> list[Any]:
            return [state[0] + 1, *self.run(params["body_jaxpr"], *of_body, *state[1:])]

        return lax.while_loop(goes_on, step, [0, *rest])[1:]
