"""Whether indices out of range reach a program's results. Code often reads past an end, and then masks what it read.

There are too many ways to mask to follow them all. So the program is run with other values in those entries.
"""

import functools
import itertools
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.core import ShapedArray
from jax.extend import core
from jax.typing import ArrayLike

from nashlearn.compiler.jaxprs import (
    CALLS,
    Body,
    Params,
    apply,
    evaluate,
    leaves_jax,
    scan_operands,
    type_of,
    unchanged,
    while_operands,
)
from nashlearn.core.keys import is_key, seeded_key

SCALES = 10.0 ** np.arange(-3, 7)  # of the trial arguments, whose units are unknown
FILLERS = (0.11, 0.37, 9.0, -9.0)  # times the scale: inside a narrow domain, and past a kink on either side
LONGEST_LOOP = 10_000  # steps; on trial arguments a search may never end
SEEDS = 2**31  # of trial keys


def is_masked(traced: core.ClosedJaxpr, suspects: Container[int], arguments: Sequence[ArrayLike]) -> bool:
    """Whether no result depends on what the equations with these ids do outside their arrays.

    `arguments` are the values of the program's first arguments, where they are known.
    """

    @jax.jit
    def run(filler: Array, *values: Array) -> list[Array]:
        return _Trial(suspects, filler).run(traced, *values)

    compared = np.False_  # for each number in the results
    for scale, others in _trial_arguments(traced.in_avals[len(arguments) :]):
        outcomes = [_joined(run(scale * filler, *arguments, *others)) for filler in FILLERS]
        for first, second in itertools.combinations(outcomes, 2):
            finite = np.isfinite(first) & np.isfinite(second)  # outside the domain even a mask fails: 0 * nan is nan
            if (first != second)[finite].any():
                return False
            compared |= finite
    return bool(compared.all())


def _joined(results: list[Array]) -> np.ndarray:
    return np.concatenate([np.ravel(result) for result in results], dtype=complex)


def _trial_arguments(types: Sequence[ShapedArray]) -> Iterator[tuple[float, list[ArrayLike]]]:
    """At each scale, positive arguments and then arguments of either sign."""
    generator = np.random.default_rng(0)

    def drawn(aval: ShapedArray, low: float, high: float) -> ArrayLike:
        if is_key(aval):
            return seeded_key(generator.integers(SEEDS))
        return generator.uniform(low, high, aval.shape).astype(aval.dtype)

    for scale in SCALES:
        for low in (scale / 2, -scale):
            yield scale, [drawn(aval, low, scale) for aval in types]


@dataclass(frozen=True)
class _Trial:
    """A run in which a read out of range gives `filler`.

    An update out of range is clipped into the array if that is positive, and otherwise dropped.
    """

    suspects: Container[int]
    filler: Array

    def run(self, body: Body, *arguments: Array) -> list[Array]:
        return evaluate(body, arguments, self.step, unchanged)

    def step(self, equation: core.JaxprEqn, operands: list[Array]) -> list[Array]:
        name = equation.primitive.name
        params = equation.params
        if id(equation) in self.suspects:
            return [self.out_of_range(equation, operands)]
        if name in CALLS:
            return self.run(params[CALLS[name]], *operands)
        if name == "cond":
            chosen, *arguments = operands
            branches = [functools.partial(self.run, branch) for branch in params["branches"]]
            return lax.switch(chosen, branches, *arguments)
        if name == "scan":
            return self.scan(params, operands)
        if name == "while":
            return self.while_loop(params, operands)
        if leaves_jax(equation):  # the user's Python must not be given made-up actions
            total = sum(jnp.sum(operand) for operand in operands)
            return [jnp.full(aval.shape, total).astype(aval.dtype) for aval in map(type_of, equation.outvars)]
        return apply(equation, operands)

    def out_of_range(self, equation: core.JaxprEqn, operands: list[Array]) -> Array:
        name = equation.primitive.name
        clips = self.filler > 0
        if name.startswith("scatter"):
            (clipped,) = apply(equation, operands, mode=lax.GatherScatterMode.CLIP)
            (dropped,) = apply(equation, operands, mode=lax.GatherScatterMode.FILL_OR_DROP)
            return jnp.where(clips, clipped, dropped)

        (result,) = apply(equation, operands)
        if name == "dynamic_update_slice":
            array, part, *starts = operands
            return jnp.where(_fits(part, starts, array) | clips, result, array)

        array, *indices = operands
        if name == "gather":
            ones = jnp.ones(array.shape, bool)
            (inside,) = apply(equation, [ones, *indices], mode=lax.GatherScatterMode.FILL_OR_DROP, fill_value=False)
        else:
            inside = _fits(result, indices, array)
        filler = clips if result.dtype == bool else self.filler.astype(result.dtype)
        return jnp.where(inside, result, filler)

    def scan(self, params: Params, operands: list[Array]) -> list[Array]:
        fixed, first_carry, rows = scan_operands(params, operands)

        def step(carry: list[Array], row: list[Array]) -> tuple[list[Array], list[Array]]:
            results = self.run(params["jaxpr"], *fixed, *carry, *row)
            return results[: len(carry)], results[len(carry) :]

        last_carry, stacked = lax.scan(step, first_carry, rows, params["length"], params["reverse"])
        return last_carry + stacked

    def while_loop(self, params: Params, operands: list[Array]) -> list[Array]:
        of_test, of_body, first_carry = while_operands(params, operands)

        def goes_on(state: tuple[int, list[Array]]) -> Array:
            taken, carry = state
            (wanted,) = self.run(params["cond_jaxpr"], *of_test, *carry)
            return jnp.any(wanted) & (taken < LONGEST_LOOP)

        def step(state: tuple[int, list[Array]]) -> tuple[int, list[Array]]:
            taken, carry = state
            return taken + 1, self.run(params["body_jaxpr"], *of_body, *carry)

        _, last_carry = lax.while_loop(goes_on, step, (0, first_carry))
        return last_carry


def _fits(part: Array, starts: Sequence[Array], array: Array) -> Array:
    """Whether a part that begins at these indices lies inside the array."""
    first = jnp.array(starts)
    return ((first >= 0) & (first <= np.subtract(array.shape, part.shape))).all()
