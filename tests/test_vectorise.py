import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nashlearn as nl
from nashlearn.compiler import fastmath
from nashlearn.compiler.vectorise import across_replicas

GENERATOR = np.random.default_rng(0)
MATRIX = GENERATOR.normal(size=(40, 40))
FUNCTIONS = {
    "short product": lambda x: jnp.matmul(MATRIX[:3, :6], x[:6]) + x[:12].reshape(3, 4) @ x[20:24],
    "long product": lambda x: jnp.matmul(MATRIX, x) @ MATRIX + x @ x,
    "sums": lambda x: x.sum() + x.reshape(5, 8).sum(axis=0) + jnp.outer(x, x[:8]).sum(axis=0),
    "shapes": lambda x: jnp.stack([x[:4], jnp.ones(4)], axis=1).T[:, None] * jnp.concatenate([x[:2], jnp.zeros(2)]),
    "gathers": lambda x: x[np.array([[3, 1], [0, 39]])] + x.reshape(20, 2)[np.array([5, 2])] + x[jnp.argmax(x)],
    "scatter": lambda x: x.at[np.array([1, 1, 2])].add(x[:3]) + jnp.cumsum(x) + jnp.sort(x) + jnp.pad(x[1:], (1, 0)),
    "powers": lambda x: abs(x) ** 0.3 + 2.0**x + jnp.log(x * x) + jax.nn.softplus(x) + x**3.0,
    "branches": lambda x: jax.lax.cond(x[0] > 0, jnp.sin, jnp.cos, x) + jnp.where(x > 0, x, 2) + jnp.clip(x, -1, 1),
    "loop": lambda x: jax.lax.while_loop(lambda y: abs(y).max() < 9, lambda y: 2 * y, x),
    "rows": lambda x: jnp.outer(jnp.arange(999.0), x[:3]) + x[3:6] + jnp.broadcast_to(x[6:9], (999, 3)),
    "long sums": lambda x: (
        (y := jnp.outer(jnp.arange(999.0) / 999, x[:3])).sum(axis=0) + y.sum() + y.ravel() @ y.ravel()
    ),
    "joins": lambda x: jnp.concatenate([x[5:8] ** 2, x[:1]]) * jnp.stack([x[:4], -x[4:8]]),
    "turned": lambda x: jnp.matmul(x, MATRIX[:, :5]) + jnp.einsum("j,ij->i", x[:7], MATRIX[:5, :7]),
    "constant": lambda x: jnp.arange(3.0),
}


@pytest.mark.parametrize("width", [1, 8])
def test_it_agrees_with_one_replica_at_a_time(width):
    def every(x):
        return {name: function(x) for name, function in FUNCTIONS.items()}

    x = GENERATOR.normal(size=(40, width))
    with jax.enable_x64(True):
        together = jax.jit(lambda x: across_replicas(lambda _, own: every(own), (), x, kernels=True))(x)
        for replica in range(width):
            for name, expected in jax.jit(every)(x[:, replica]).items():
                np.testing.assert_allclose(together[name][..., replica], expected, rtol=1e-12, atol=1e-12, err_msg=name)


@np.errstate(all="ignore")
def test_fast_functions_match_the_c_library():
    special = np.array([0.0, -0.0, 1, -1, 2, -2, -3, 0.5, -0.5, np.inf, -np.inf, np.nan, 1e300, 1e-300])
    x = np.concatenate([special, np.exp(GENERATOR.uniform(-700, 700, 2000)), 1 + GENERATOR.normal(size=2000) * 1e-3])
    small = np.concatenate([x, -np.exp(GENERATOR.uniform(-50, 0, 2000))])
    bases = np.concatenate([special[:-2], GENERATOR.uniform(0, 100, 200)])[:, None]
    exponents = np.concatenate([special[:-2], GENERATOR.uniform(-4, 4, 20)])
    with jax.enable_x64(True):
        np.testing.assert_allclose(jax.jit(fastmath.log)(x), np.log(x), rtol=1e-15)
        np.testing.assert_allclose(jax.jit(fastmath.log1p)(small), np.log1p(small), rtol=1e-15)
        powers = jax.jit(fastmath.power)(*np.broadcast_arrays(bases, exponents))
    np.testing.assert_allclose(powers, bases**exponents, rtol=1e-14)


@pytest.mark.parametrize("replicas", [1, 8])
@pytest.mark.parametrize("inner", [3, 70])
def test_matrix_products_inside_a_small_games_loop(inner, replicas):
    left, right = GENERATOR.normal(size=(2, inner, inner)) / inner

    def gradient(x):
        grid = jnp.tanh(jnp.matmul(left, right * x[0]) + x[1])
        stacked = jnp.einsum("bij,bjk->bik", jnp.stack([grid, left])[:, :3], jnp.stack([right, grid])[:, :, :3])
        return jnp.matmul(grid, left[0])[:2] + stacked.sum(axis=(1, 2)) / inner - x

    game, x = nl.Game.from_gradient(gradient, 2), np.array([0.3, -0.2])
    result = nl.learn(game, nl.SGD(0.1), x0=x, rounds=3, replicas=replicas)
    for _ in range(3):
        x = x + 0.1 * game.gradient(x)
    np.testing.assert_allclose(result.actions[-1], x, rtol=1e-12)
