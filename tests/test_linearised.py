"""Predictions for games that are nonlinear or have limits, against closed forms and simulation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from own_parts import Ellipsoid
from scipy.stats import norm

import nashlearn as nl
from nashlearn.analysis.linearised.projection import differentiable

A = np.array([[-1, 0.4], [-0.2, -0.7]])
STEPS = nl.PowerSteps(0.5, 0.7, 10)
ROUNDS = 600


def bent(b, sizes=2, **options):
    return nl.Game.from_gradient(lambda x: np.array(b) + A @ x - jnp.tanh(x) / 2, sizes, **options)


BOXED = bent([3, 0.5], actions=nl.Box(-1, 1))  # the first player is on its limit
CASES = {
    "knocks dominate": (BOXED, nl.SGD([STEPS, 0.01]), nl.AffineNoise([2, 0.1], [1, 0], df=9)),
    "normal map": (bent([3, 1], [2], actions=nl.Ball(1)), nl.NormalMap(nl.SGD(STEPS), 0.5), nl.AbsoluteNoise(1)),
    "looks past a limit": (BOXED, nl.Extragradient(STEPS, exploration=0.1), nl.AbsoluteNoise([1, 0.3])),
    "shared": (bent([3, 1], shared=nl.SharedLimits([[1, 1]], [1])), nl.Optimistic(0.05), nl.AbsoluteNoise(0.3)),
}


@pytest.mark.parametrize("name", CASES)
def test_a_linearised_prediction_agrees_with_simulation(name):
    game, learner, noise = CASES[name]
    found = nl.predict(game, learner, noise, rounds=ROUNDS)
    run = nl.learn(game, learner, noise, rounds=ROUNDS, replicas=2000, record="time_average")
    mean = run.mean()
    assert found.basis == "linearised" and not found.rough[-1]
    misses = abs(found.mean_squared_residual - mean.mean) - 4 * mean.standard_error
    assert (misses <= 0.05 * mean.mean)[~found.rough].all()
    assert found.time_average[-1] == pytest.approx(run.mean("time_average").mean[-1], rel=0.1)
    squares = ((run.actions - nl.solve(game).actions) ** 2).sum(axis=1)
    assert abs(found.distance[-1] ** 2 - squares.mean()) <= 0.05 * squares.mean() + 4 * squares.std() / 2000**0.5


def test_knocks_off_a_limit_have_spitzers_moments():
    # With a drift of -1, the cumulant of order r is the sum over n of E max(S_n, 0)^r / n.
    n = np.arange(1, 2000)
    deviation = 2 * np.sqrt(n)
    z = -n / deviation
    first = (deviation * (norm.pdf(z) + z * norm.cdf(z)) / n).sum()
    second = (deviation**2 * (z * norm.pdf(z) + (1 + z * z) * norm.cdf(z)) / n).sum()
    game = nl.QuadraticGame([[-1]], [-1], actions=nl.Box(0, 1))
    found = nl.predict(game, nl.SGD(1e-4), nl.AbsoluteNoise(2), x0=0, rounds=5000)
    assert found.distance[-1] ** 2 == pytest.approx(1e-8 * (second + first**2), rel=0.08)


def test_a_set_that_bisects_gets_the_derivative_of_its_projection():
    space = nl.QuadraticGame(A, 0, [2], actions=Ellipsoid([1, 1])).space
    with jax.enable_x64(True):
        slopes = jax.jit(jax.jacfwd(differentiable(space).project))(jnp.array([0.0, 2.0]))
    np.testing.assert_allclose(slopes, [[0.5, 0], [0, 0]], atol=1e-6)


def test_limits_that_are_never_met_leave_the_exact_figures():
    settings = (nl.Extragradient(STEPS, exploration=0.3), nl.AffineNoise(1, [0.2, 0.1]), [2, -1], 200)
    exact = nl.predict(nl.QuadraticGame(A, 1), *settings)
    wide = nl.predict(nl.QuadraticGame(A, 1, actions=nl.Box(-100, 100)), *settings)
    assert (exact.basis, wide.basis) == ("exact", "linearised") and not wide.rough.any()
    np.testing.assert_allclose(wide.mean_squared_residual, exact.mean_squared_residual, rtol=1e-8)
    np.testing.assert_allclose(wide.distance, exact.distance, rtol=1e-6)


@pytest.mark.parametrize(
    ("gradient", "x0", "reason"),
    [
        (lambda x: -jnp.where(x > 0, 3 * x, x), 1, "kink"),
        (lambda x: x - x**3, 0, "unstable"),
        (lambda x: x - x**3, 0.3, "several equilibria"),
    ],
)
def test_a_figure_that_would_be_far_off_is_refused(gradient, x0, reason):
    with pytest.raises(nl.InputError, match=reason):
        nl.predict(nl.Game.from_gradient(gradient, 1), nl.SGD(STEPS), nl.AbsoluteNoise(1), x0, 2000)


def test_a_curved_limit_that_binds_firmly_is_not_taken_for_a_weak_one():
    # On the unit circle the angle has the slope |b| = 5 and half the noise, so its variance is about step / 20.
    game = nl.QuadraticGame(-np.eye(2), [3, 4], [2], actions=nl.Ball(1))
    found = nl.predict(game, nl.SGD(0.002), nl.AbsoluteNoise(1), rounds=2000)
    assert found.distance[-1] ** 2 == pytest.approx(0.002 / 20, rel=0.03)


@pytest.mark.parametrize(
    ("game", "steps", "sigma"),
    [
        (nl.Game.from_gradient(lambda x: x - x**3, 1), 0.03, 1.5),
        (nl.QuadraticGame([[-0.1, 1], [1, -0.1]], [0, 0], actions=nl.Box(-1, 1)), nl.PowerSteps(1, 1, 2), 2.5),
    ],
)
def test_a_rare_escape_to_another_equilibrium_is_refused(game, steps, sigma):
    settings = (nl.SGD(steps), nl.AbsoluteNoise(sigma), 1, 3000)
    assert 0 < (nl.learn(game, *settings, 1000).actions[:, 0] < -0.5).mean() < 0.1
    with pytest.raises(nl.InputError, match="several equilibria"):
        nl.predict(game, *settings)
    assert nl.predict(game, nl.SGD(0.003), *settings[1:]).distance[-1] < 0.1


def test_runs_that_reach_a_limit_after_the_path_are_not_forgotten():
    game = nl.QuadraticGame([[-0.01]], [-1], actions=nl.Box(0, 2))
    settings = (nl.SGD(0.001), nl.AbsoluteNoise(1), 1, 1300)
    at = np.arange(990, 1301, 10)  # the path arrives in round 996, and runs some 30 rounds earlier or later
    found = nl.predict(game, *settings, at=at)
    mean = nl.learn(game, *settings, 4000, at=at).mean()
    misses = abs(found.mean_squared_residual - mean.mean) - 4 * mean.standard_error
    assert (misses <= 0.1 * mean.mean)[~found.rough].all() and not found.rough[-10:].any()


def test_a_limit_without_a_multiplier_is_refused():
    game = nl.QuadraticGame([[-1]], [0], actions=nl.Box(0, 1))
    with pytest.raises(nl.InputError, match="limit"):
        nl.predict(game, nl.SGD(STEPS), nl.AbsoluteNoise(1), rounds=2000)


def test_the_exact_distance_is_to_the_nearest_equilibrium():
    # Only the first coordinate matters: its mean falls by 0.8 a round, and its variance settles at 0.01 / 0.36.
    for matrix in ([[-2, 0], [0, 0]], [[-2, 0], [1, 0]]):
        game = nl.QuadraticGame(matrix, -np.array(matrix)[:, 0])
        found = nl.predict(game, nl.SGD(0.1), nl.AbsoluteNoise([1, 1]), [4, 7], 50)
        fading = 0.64**found.rounds
        np.testing.assert_allclose(found.distance**2, 9 * fading + (1 - fading) / 36, rtol=1e-10)
    assert np.isnan(nl.predict(nl.QuadraticGame([[-2, 0], [0, 0]], 1), nl.SGD(0.1), rounds=5).distance).all()


def test_proved_limits_enclose_the_prediction_where_a_theorem_applies():
    noise = nl.AbsoluteNoise(0.3)
    game = nl.Game.from_gradient(lambda x: 1 - x - jnp.exp(x) / 4, 1, actions=nl.Box(-1, 2))
    found = nl.predict(game, nl.SGD(STEPS), noise, rounds=5000)
    assert (found.low <= found.mean_squared_residual).all() and (found.mean_squared_residual <= found.high).all()
    assert found.high[-1] < 2 * found.low[-1]
    other = nl.predict(nl.QuadraticGame(A, 1), nl.Optimistic(0.1), noise, rounds=10)
    assert other.low is None and other.high is None and "Optimistic" in other.why_no_limits
