"""The learner that `learn` picks when it is given none."""

import jax
import jax.numpy as jnp
import numpy as np
import published
import pytest
import scipy.linalg
import scipy.sparse

import nashlearn as nl
from nashlearn.engine.prepare import prepare
from nashlearn.tuning import units
from nashlearn.tuning.gradients.candidates import candidates
from nashlearn.tuning.gradients.estimates import estimate_game
from nashlearn.tuning.gradients.forecast import forecast
from nashlearn.tuning.gradients.queries import CountedGame
from nashlearn.tuning.gradients.search import best_of

SCALES = (1e-4, 1, 1e4)


def error(result, equilibrium):
    return np.sqrt(((result.actions - equilibrium) ** 2).sum(axis=1).mean()) / np.linalg.norm(equilibrium)


def ladder():
    rungs = [[[-s, np.sqrt(s - s * s)], [-np.sqrt(s - s * s), -s]] for s in 0.5 ** np.arange(20)]
    return nl.QuadraticGame(scipy.linalg.block_diag(*rungs), 0)


@pytest.mark.parametrize("name", ["cournot", "electricity", "river_basin", "harker", "network", "braess", "logit"])
def test_published_games_end_within_two_percent_in_any_units(name):
    for scale in SCALES:
        game = getattr(published, name)(scale)
        noise = nl.AbsoluteNoise(0.01 * np.linalg.norm(game.gradient(game.space.start())))
        assert error(nl.learn(game, noise=noise, rounds=100_000, replicas=8), getattr(published, name.upper())) < 0.02


@pytest.mark.parametrize("learner", [None, nl.SGD()])
@pytest.mark.parametrize("x0", [0.01, 1, 10, 1000])
def test_a_start_whose_slope_misleads(learner, x0):
    """The slope at q = 1 is hundreds of times that at the equilibrium, and at q = 0 the gradient is undefined."""
    assert error(nl.learn(published.cournot(), learner, x0=x0, rounds=2000), published.COURNOT) < 1e-6


def test_the_river_basin_without_noise_gives_its_actions_and_prices():
    result = nl.learn(published.river_basin(), rounds=2000)
    np.testing.assert_allclose(result.actions[0], published.RIVER_BASIN, atol=1e-5)
    np.testing.assert_allclose(result.records["prices"][0, -1], published.RIVER_PRICES, atol=1e-5)


def test_a_long_plateau_is_crossed():
    game = nl.Game.from_gradient(lambda x: -jnp.tanh(x), 2)
    result = nl.learn(game, noise=nl.AbsoluteNoise(1), x0=[300, -100], rounds=20_000, replicas=8)
    assert abs(result.actions).max() < 0.05


def test_noise_is_kept_off_steep_ground_around_a_flat_equilibrium():
    game = nl.Game.from_gradient(lambda x: -(x**3), 2)
    result = nl.learn(game, noise=nl.AbsoluteNoise(0.1), x0=[2, -5], rounds=1000, replicas=64)
    assert result.squared_residual[:, -1].mean() < 1e-3


def test_linear_utilities_on_a_simplex_reach_the_best_corner():
    game = nl.QuadraticGame(np.zeros((3, 3)), [1, 0.9, 0], [3], actions=nl.Simplex())
    for noise in nl.AbsoluteNoise(0.3), nl.RelativeNoise(0.5):
        assert error(nl.learn(game, noise=noise, rounds=30_000, replicas=8), [1, 0, 0]) < 0.01


def test_a_game_whose_slope_is_random():
    truth = np.arange(20) / 5

    def gradient(x, key):
        row = jax.random.normal(key, (20,))
        return row * (row @ (truth - x))

    game = nl.Game.from_gradient(gradient, 20, mean=nl.QuadraticGame(-np.eye(20), truth))
    assert error(nl.learn(game, rounds=3000), truth) < 1e-3  # the mean game's safe step, 1, would diverge


def test_noise_that_vanishes_at_the_equilibrium_does_not_slow_play_down():
    result = nl.learn(nl.QuadraticGame(-np.eye(2), 0), noise=nl.AffineNoise(0, 3), x0=1, rounds=3000)
    assert abs(result.actions).max() < 1e-30


def test_it_beats_tuned_sgd_on_the_rotation_ladder():
    def last(learner):
        return nl.learn(game, learner, nl.AbsoluteNoise(1), 40**-0.5, 100_000, 8).squared_residual[:, -1].mean()

    game = ladder()
    assert 5 * last(None) < min(last(nl.SGD(nl.LinearDecay(first, 100_000))) for first in (0.002, 0.005, 0.012))


def test_forecasts_agree_with_exact_moments(monkeypatch):
    monkeypatch.setattr(units, "ALIKE_SIZES", np.inf)
    monkeypatch.setattr(units, "ALIKE_STEPS", np.inf)  # so that forecasts are in the units of the residual
    game = nl.QuadraticGame(scipy.linalg.block_diag([[-0.02, 0.3], [-0.3, -0.02]], -1, -0.05), [1, 0, 1, 0.1])
    noise, x0 = nl.AbsoluteNoise(0.3), np.zeros(4)
    with jax.enable_x64(True), np.errstate(all="ignore"):
        estimates = estimate_game(game, noise, x0, 5000)
        best = []
        for candidate in candidates(estimates):
            learner = best_of([candidate], estimates).learner
            best.append((learner, forecast([learner], candidate.recursion_of, estimates)[0]))
    assert len(best) == 6
    for learner, expected in best:
        assert expected == pytest.approx(
            nl.predict(game, learner, noise, x0=x0, rounds=5000).mean_squared_residual[-1], rel=0.3
        )


@pytest.mark.parametrize("rounds", [100, 1000])
def test_the_pilot_takes_at_most_a_fifth_and_is_reported(rounds, monkeypatch):
    calls = []
    gradient = CountedGame.gradient
    monkeypatch.setattr(CountedGame, "gradient", lambda *given: calls.append(1) or gradient(*given))
    chain = scipy.sparse.diags_array([0.49, -1, 0.49], offsets=[-1, 0, 1], shape=(500, 500))
    for game in published.cournot(), nl.QuadraticGame(chain, 1, actions=nl.Box(0)):
        calls.clear()
        chose, basis = prepare(game, noise=nl.AbsoluteNoise(1), rounds=rounds).notes
        assert 0 < len(calls) <= rounds / 5
        assert chose.startswith("Chose ") and "pilot run" in basis and f"{len(calls) / rounds:.2%}" in basis


def test_the_choice_ignores_replicas_and_seed():
    game, noise = published.cournot(), nl.AbsoluteNoise(5)
    assert prepare(game, noise=noise).notes == prepare(game, noise=noise, replicas=500, seed=3).notes


@pytest.mark.parametrize("rounds", [1, 2, 50])
@pytest.mark.parametrize("b", [0, 1])
def test_tiny_runs_of_flat_games_get_a_learner(rounds, b):
    for noise in None, nl.AbsoluteNoise(1):
        assert not prepare(nl.QuadraticGame([[0]], b), noise=noise, rounds=rounds).setup.learner.missing


def test_a_game_that_is_not_monotone_is_called_so():
    assert "not monotone" in prepare(nl.QuadraticGame([[-1, -10], [0.5, 0.2]], 1)).notes[-1]
    assert "not monotone" not in prepare(ladder(), x0=1).notes[-1]
