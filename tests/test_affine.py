import jax
import jax.numpy as jnp
import numpy as np
import published
import pytest
import scipy.sparse

import nashlearn as nl
from nashlearn.equilibria.affine import as_quadratic

M = np.array([[2.0, 1, 0], [-1, 3, 0.5], [0.25, 0, 1]])
AFFINE = {
    "product": lambda x: x * (1 - M @ x),
    "float power": lambda x: x - (M @ x) ** 2.0,
    "squares and indices": lambda x: -jnp.square(x - x[np.array([2, 0, 0])] / 3) + jnp.cumsum(x),
    "constant functions": lambda x: jnp.log(M[0] + 1) * x - jnp.where(M[1] > 0, x**2, x * x.mean()),
    "updates": lambda x: -x * x.at[0].add(x[1]).at[2].set(4.0),
    "price takers": lambda x: x * (10 - jax.lax.stop_gradient(x.sum())) - x**2,
}
NOT_AFFINE = {
    "cubic": lambda x: -(x**2) + 1e-30 * x**3,
    "a kink far away": lambda x: -(x**2) + jnp.maximum(x - 1e9, 0) ** 2,
    "a branch far away": lambda x: jnp.where(x > 1e9, x**2, -(x**2)),
    "quotient": lambda x: x / x.sum(),
    "fractional power": lambda x: -(x**2.5),
    "complex power": lambda x: -abs((x + 1j) ** 1.5),
    "sorted": lambda x: -x * jnp.sort(x),
    "rounded": lambda x: -x * x.astype(int),
}


@pytest.mark.parametrize("name", AFFINE)
def test_an_affine_gradient_gives_an_equal_quadratic_game(name):
    game = nl.Game.from_utilities(AFFINE[name], 3, actions=nl.Box(-5, 5))
    quadratic, x = as_quadratic(game), np.array([0.3, -2, 7])
    np.testing.assert_allclose(quadratic.A @ x + quadratic.b, game.gradient(x), rtol=1e-13)
    assert quadratic.space.nearest(x)[2] == 5


@pytest.mark.parametrize("name", NOT_AFFINE)
def test_a_game_that_only_looks_affine_is_not_converted(name):
    assert as_quadratic(nl.Game.from_utilities(NOT_AFFINE[name], 3)) is None


def test_a_quadratic_game_is_itself_and_a_random_game_is_not_its_mean():
    game = published.a3()
    assert as_quadratic(game) is game
    mean = nl.QuadraticGame([[-1]], 0)
    assert as_quadratic(nl.Game.from_gradient(lambda x, key: jax.random.normal(key) - x, 1, mean=mean)) is None


def test_a_large_offset_costs_no_digits():
    assert as_quadratic(nl.Game.from_gradient(lambda x: 1e20 - 0.1 * x, 1)).A[0, 0] == -0.1


def test_large_games_never_become_dense():
    ring = as_quadratic(nl.Game.from_gradient(lambda x: 1 - x + 0.3 * jnp.roll(x, 1), 1100))
    assert scipy.sparse.issparse(ring.A)
    assert (ring.A.nnz, ring.A[1, 0], ring.A[0, 1099]) == (2200, 0.3, 0.3)
    assert as_quadratic(nl.AggregativeGame(lambda own, total, c: own * (c - total), np.ones(2000))) is None
