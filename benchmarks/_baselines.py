"""What a careful user would write by hand, three ways. Each records the squared residual at the same rounds as `learn`.

All three use the fastest generator that their library offers, and the JAX one draws in float32 as nashlearn does.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np
import optax


def sgd(x, memory, feedback, step, k):
    return x + step * feedback, memory


@dataclass(frozen=True)
class Problem:
    x0: np.ndarray
    numpy_field: Callable  # (replicas, n) -> (replicas, n)
    jax_field: Callable  # (x, *data) -> v
    numba_field: Callable  # (x, out, *data)
    data: tuple = ()
    noise: tuple = (1.0, 0.01, 0.0)  # a, b, c in the variance a + b |x|^2 + c |v|^2
    df: float | None = None
    project: Any = None  # (NumPy, JAX, Numba in place)
    rule: Callable = sgd  # elementwise, so that one text serves all three


def numpy_run(problem):
    project = problem.project[0] if problem.project else lambda x: x
    (a, b, c), n = problem.noise, len(problem.x0)

    def squares(x):
        return np.einsum("ij,ij->i", x, x)[:, None]

    def run(steps, at, replicas, seed):
        generator = np.random.Generator(np.random.SFC64(seed))
        x, z = np.tile(problem.x0, (replicas, 1)), np.empty((replicas, n))
        memory, residuals, k = x.copy(), np.empty((replicas, len(at))), 0
        for column, end in enumerate(at):
            while k < end:
                v = problem.numpy_field(x)
                if a or b or c:
                    if problem.df:
                        z = generator.standard_t(problem.df, z.shape) * np.sqrt(1 - 2 / problem.df)
                    else:
                        generator.standard_normal(out=z)
                    z *= np.sqrt((a + (b and b * squares(x)) + (c and c * squares(v))) / n)
                    v += z
                if problem.rule is sgd:
                    v *= steps[k]
                    x += v
                else:
                    x, memory = problem.rule(x, memory, v, steps[k], k)
                x, k = project(x), k + 1
            v = problem.numpy_field(x)
            residuals[:, column] = squares(project(x + v) - x if problem.project else v)[:, 0]
        return x, residuals

    return run


def optax_run(problem):
    project = problem.project[1] if problem.project else lambda x: x
    (a, b, c), n = problem.noise, len(problem.x0)

    def simulate(x, steps, at, key, data):
        optimiser = optax.sgd(lambda k: steps[k])

        def one(x, memory, z, k, state):
            v = problem.jax_field(x, *data)
            if a or b or c:
                v += z * jnp.sqrt((a + (b and b * x @ x) + (c and c * v @ v)) / n)
            if problem.rule is sgd:
                x = optax.apply_updates(x, optimiser.update(-v, state)[0])
            else:
                x, memory = problem.rule(x, memory, v, steps[k], k)
            return project(x), memory

        def play(k, carry):
            x, memory, state = carry
            own = jax.random.fold_in(key, k)
            if problem.df:
                z = jax.random.t(own, problem.df, x.shape, jnp.float32) * np.sqrt(1 - 2 / problem.df)
            else:
                z = jax.random.normal(own, x.shape, jnp.float32)
            x, memory = jax.vmap(one, in_axes=(0, 0, 0, None, None))(x, memory, z, k, state)
            return x, memory, optimiser.update(x[0], state)[1]

        def residual(x):
            v = problem.jax_field(x, *data)
            v = project(x + v) - x if problem.project else v
            return v @ v

        def segment(carry, ends):
            carry = jax.lax.fori_loop(*ends, play, carry)
            return carry, jax.vmap(residual)(carry[0])

        carry, residuals = jax.lax.scan(segment, (x, x, optimiser.init(x[0])), (jnp.append(0, at[:-1]), at))
        return carry[0], residuals.T

    compiled, data = jax.jit(simulate), jax.device_put(problem.data)

    def run(steps, at, replicas, seed):
        return jax.device_get(compiled(np.tile(problem.x0, (replicas, 1)), steps, at, jax.random.key(seed), data))

    return run


def numba_run(problem):
    jit = numba.njit(fastmath=True, error_model="numpy")
    field, rule = jit(problem.numba_field), jit(problem.rule)
    project, constrained = jit(problem.project[2] if problem.project else lambda x: None), bool(problem.project)
    (a, b, c), n, df = problem.noise, len(problem.x0), problem.df or 0.0
    plain, noisy = problem.rule is sgd, any(problem.noise)

    @jit
    def squares(x):
        total = 0.0
        for i in range(n):
            total += x[i] * x[i]
        return total

    @jit
    def simulate(x0, steps, at, replicas, generator, data):
        last, residuals, v = np.empty((replicas, n)), np.empty((replicas, len(at))), np.empty(n)
        for replica in range(replicas):
            x, memory, k = x0.copy(), x0.copy(), 0
            for column in range(len(at)):
                while k < at[column]:
                    field(x, v, *data)
                    size = np.sqrt((a + (b * squares(x) if b else 0.0) + (c * squares(v) if c else 0.0)) / n)
                    for i in range(n):
                        feedback = v[i]
                        if df:
                            feedback += size * np.sqrt(1 - 2 / df) * generator.standard_t(df)
                        elif noisy:
                            feedback += size * generator.standard_normal()
                        if plain:
                            x[i] += steps[k] * feedback
                        else:
                            x[i], memory[i] = rule(x[i], memory[i], feedback, steps[k], k)
                    project(x)
                    k += 1
                field(x, v, *data)
                if constrained:
                    v += x
                    project(v)
                    v -= x
                residuals[replica, column] = squares(v)
            last[replica] = x
        return last, residuals

    def run(steps, at, replicas, seed):
        return simulate(problem.x0, steps, at, replicas, np.random.Generator(np.random.SFC64(seed)), problem.data)

    return run


BASELINES = {"NumPy": numpy_run, "Optax": optax_run, "Numba": numba_run}
