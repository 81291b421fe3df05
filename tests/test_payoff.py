import jax
import jax.numpy as jnp
import numpy as np
import published
import pytest
from scipy.linalg import hadamard

import nashlearn as nl
from nashlearn.games.probes import cycle_length, orthogonal_signs
from nashlearn.numerics.philox import normals

A, B = np.array([[-2.0, -1, 0], [1, -1, 0.5], [0, -0.5, -1]]), np.array([-3, 1, 1.5])
LOPSIDED = nl.QuadraticGame(A, B)


def distance(result, equilibrium):
    return np.sqrt(((result.actions - equilibrium) ** 2).sum(axis=1).mean())


@pytest.mark.parametrize("scale", [1.0, 1e-6])
@pytest.mark.parametrize(("sigma", "target"), [(0, 0.05), (1, 0.25)])
def test_cournot_by_default_in_any_units(scale, sigma, target):
    game, noise = published.cournot(scale, 1, 100), nl.PayoffNoise(sigma * scale) if sigma else None
    result = nl.learn(game, nl.PayoffLearner(), noise, x0=10, rounds=20_000, replicas=8)
    assert distance(result, published.COURNOT) <= target
    assert result.outcome == "converged"
    assert "pilot of" in result.notes[-1]


@pytest.mark.parametrize("x0", [1, 100])
def test_cournot_from_a_corner(x0):
    result = nl.learn(published.cournot(1.0, 1, 100), noise=nl.PayoffNoise(1), x0=x0, rounds=20_000, replicas=8)
    assert distance(result, published.COURNOT) <= 0.25


def test_a_simplex_equilibrium():
    result = nl.learn(published.braess(), nl.PayoffLearner(), x0=[6, 0, 0], rounds=4000)
    assert distance(result, published.BRAESS) < 1e-3


@pytest.mark.parametrize(("b", "sigma"), [(B, 0.0), (1000 * B, 1000.0), (0 * B, 0.0)], ids=["near", "far", "at it"])
def test_the_default_start_says_nothing_of_the_scale(b, sigma):
    result = nl.learn(nl.QuadraticGame(A, b), noise=nl.PayoffNoise(sigma), rounds=10_000)
    equilibrium = np.linalg.solve(A, -b)
    assert distance(result, equilibrium) <= 0.01 * np.linalg.norm(equilibrium) + 1e-9
    assert result.outcome == "converged"


def test_a_large_game_gets_random_probes():
    cost, count = np.linspace(1, 2, 300), 300
    game = nl.AggregativeGame(
        lambda own, total, c: (own * (10 - total / count - c - own / 2)).sum(), cost, actions=nl.Box(0, 10)
    )
    result = nl.learn(game, nl.PayoffLearner(), x0=1, rounds=20_000)
    equilibrium = np.linalg.solve(np.eye(count) * (1 + 1 / count) + 1 / count, 10 - cost)
    assert result.learner.probes == "residual"
    assert distance(result, equilibrium) < 0.01 * np.linalg.norm(equilibrium)


@pytest.mark.parametrize("dimension", [1, 2, 5, 8, 9])
def test_orthogonal_signs_are_a_hadamard_matrix_and_its_negative(dimension):
    cycle = cycle_length(dimension)
    signs = np.array(orthogonal_signs(jnp.arange(cycle)[:, None], jnp.arange(dimension)))
    assert dimension <= cycle / 2 < 2 * dimension
    np.testing.assert_array_equal(signs[::2], hadamard(cycle // 2)[:, :dimension])
    np.testing.assert_array_equal(signs[1::2], -signs[::2])


def test_a_cycle_is_one_exact_gradient_step_in_a_quadratic_game():
    result = nl.learn(LOPSIDED, nl.PayoffLearner(0.1, 0.5, "orthogonal"), x0=1, rounds=16, at=[7, 8], record="path")
    once = 1 + 0.1 * (A.sum(axis=1) + B)
    np.testing.assert_allclose(result.path[0], [np.ones(3), np.ones(3), once, once + 0.1 * (A @ once + B)])


@pytest.mark.parametrize("probes", ["one-point", "residual"])
def test_random_probes_follow_their_formula(probes):
    sigma, rounds = np.array([0.1, 0, 0.3]), 50
    result = nl.learn(LOPSIDED, nl.PayoffLearner(0.01, 0.5, probes), nl.PayoffNoise(sigma), 1, rounds, seed=3)
    x = np.ones(3)
    last = None
    for errors, signs in zip(normals(3, 0, 0, rounds, 3), np.sign(normals(3, 1, 0, rounds, 3)), strict=True):
        played = x + 0.5 * signs
        payoffs = played * (A @ played + B - np.diag(A) * played / 2) + sigma * errors
        if last is None:
            last = payoffs
        baseline = 0 if probes == "one-point" else last
        x = x + 0.01 * (payoffs - baseline) * signs / 0.5
        last = payoffs
    np.testing.assert_allclose(result.actions[0], x, rtol=1e-12)


def test_longest_move_limits_each_player():
    learner = nl.PayoffLearner(0.1, 0.5, "orthogonal", longest_move=0.2)
    np.testing.assert_allclose(nl.learn(LOPSIDED, learner, x0=1, rounds=8).actions[0], [0.8, 1.15, 1.0])


def test_given_settings_are_kept_and_a_short_run_says_that_it_guessed():
    chosen = nl.learn(LOPSIDED, nl.PayoffLearner(radius=0.25), rounds=2000).learner
    assert chosen.radius(0) == 0.25
    assert nl.learn(LOPSIDED, nl.PayoffLearner(0.125), rounds=2000).learner.steps(7) == 0.125
    assert "only a guess" in nl.learn(LOPSIDED, nl.PayoffLearner(), rounds=32).notes[-1]


def test_a_random_game():
    game = nl.Game.from_utilities(
        lambda x, key: x * (3 + 0.1 * jax.random.normal(key, (2,)) - x.sum()), 2, actions=nl.Box(0, 3)
    )
    assert distance(nl.learn(game, nl.PayoffLearner(), rounds=20_000, at=[]), 1.0) < 0.05


def test_an_infinite_payoff_is_not_hidden_by_the_box():
    game = nl.Game.from_utilities(lambda x: x + jnp.where(x > 0.8, jnp.inf, 0), 1, actions=nl.Box(0, 1))
    assert nl.learn(game, nl.PayoffLearner(0.1, 0.05, "orthogonal"), rounds=100).status[0] == "undefined"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nl.PayoffNoise(-1), "negative"),
        (lambda: nl.PayoffLearner(probes="two"), "'orthogonal', 'residual', 'one-point'"),
        (lambda: nl.PayoffLearner(radius=0), "radius must be above 0"),
        (lambda: nl.learn(LOPSIDED, noise=nl.PayoffNoise([1, 2])), "each of 3 players"),
        (lambda: nl.learn(LOPSIDED, nl.SGD(), nl.PayoffNoise(1)), "PayoffLearner"),
        (lambda: nl.learn(LOPSIDED, nl.PayoffLearner(), nl.AbsoluteNoise(1)), "PayoffNoise"),
        (lambda: nl.learn(nl.Game.from_gradient(lambda x: -x, 2), nl.PayoffLearner()), "no payoffs"),
        (lambda: nl.learn(published.harker(), nl.PayoffLearner()), "shared limits"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(nl.InputError, match=message):
        call()
