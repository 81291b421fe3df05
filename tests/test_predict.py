import jax
import jax.numpy as jnp
import numpy as np
import published
import pytest
import scipy.linalg
import scipy.sparse

import nashlearn as nl
from nashlearn.analysis.moments.requirements import MAX_DIMENSION

STEPS = nl.PowerSteps(0.3, 0.6, 2)
B, X0 = np.array([1.0, -2, 1]), np.array([2.0, -1, 0.5])
MATRICES = {
    "symmetric": -np.array([[2, 0.7, 0], [0.7, 1, -0.3], [0, -0.3, 0.4]]),
    "normal and singular": np.array([[-2, 1.5, 0.5], [0.5, -2, 1.5], [1.5, 0.5, -2]]) / 2,
    "defective": np.array([[-1, 1.0, 0], [0, -1, 0.8], [0, 0, -1]]),
    "without an equilibrium": np.array([[-1, 2.0, 0], [-1, -1, 0], [0, 0, 0]]),
}
NOISES = {
    "none": None,
    "absolute": nl.AbsoluteNoise([2.0, 0.1, 0.7]),
    "relative": nl.RelativeNoise([1.5, 0.0, 0.4]),
    "affine": nl.AffineNoise(0.5, [0.2, 0.9, 0.0]),
    "student": nl.AffineNoise(1.5, 0.6, df=12),
}
LEARNERS = {
    "sgd": nl.SGD(STEPS),
    "optimistic": nl.Optimistic(0.15),
    "extragradient": nl.Extragradient(STEPS, exploration=0.3),
    "halpern": nl.Halpern(STEPS),
    "moving anchor": nl.MovingAnchor(STEPS, pull=lambda k: 0.1 + 0.05 * k),
    "steps by player": nl.Optimistic([0.05, STEPS, 0.2]),
}


def by_definition(A, b, x0, steps, rounds, sigma0=0.0, sigma1=0.0, tau=0.0):
    """Gradient play's moments, written out with full matrices."""
    mean, covariance, values = np.array(x0, float), np.zeros(A.shape), []
    for k in range(rounds + 1):
        values.append(np.sum((A @ mean + b) ** 2) + np.trace(A @ covariance @ A.T))
        variances = np.square(sigma0) + np.square(sigma1) * (mean @ mean + np.trace(covariance)) + tau * values[-1]
        step = np.eye(len(b)) + steps(k) * A
        covariance = step @ covariance @ step.T + steps(k) ** 2 * np.diag(variances * np.ones(len(b)))
        mean = step @ mean + steps(k) * b
    return np.array(values)


def standard_scores(game, learner, noise, predicted_noise):
    settings = {"x0": X0, "rounds": 40, "at": [1, 2, 3, 10]}
    exact = nl.predict(game, learner, predicted_noise, **settings)
    run = nl.learn(game, learner, noise, replicas=20_000, seed=1, record="time_average", **settings)
    np.testing.assert_array_equal(exact.rounds, run.rounds)
    pairs = (run.mean(), exact.mean_squared_residual), (run.mean("time_average"), exact.time_average)
    return np.array([abs(mean.mean - value) / (mean.standard_error + 1e-10 * value) for mean, value in pairs])


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("matrix", "noise"), [("normal and singular", "affine"), ("defective", "relative")])
def test_every_linear_learner_agrees_with_simulation(learner, matrix, noise):
    game = nl.QuadraticGame(MATRICES[matrix], B)
    assert standard_scores(game, LEARNERS[learner], NOISES[noise], NOISES[noise]).max() < 4.5


@pytest.mark.parametrize("noise", ["none", "absolute", "student"])
def test_other_noise_agrees_with_simulation(noise):
    game = nl.QuadraticGame(MATRICES["symmetric"], B)
    assert standard_scores(game, LEARNERS["sgd"], NOISES[noise], NOISES[noise]).max() < 4.5


def test_the_comparison_notices_noise_on_the_wrong_coordinates():
    game, swapped = nl.QuadraticGame(MATRICES["symmetric"], B), nl.AbsoluteNoise([0.1, 2.0, 0.7])
    assert standard_scores(game, LEARNERS["sgd"], NOISES["absolute"], swapped).max() > 20


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("matrix", MATRICES)
def test_gradient_play_matches_the_written_recursion(matrix, form):
    A, sizes = MATRICES[matrix], np.array([0.2, 0.9, 0.0])
    for noise, terms in [
        (nl.AffineNoise(0.5, sizes), {"sigma0": 0.5 / 3**0.5, "sigma1": sizes}),
        (nl.RelativeNoise(0.6), {"tau": 0.2}),
    ]:
        found = nl.predict(nl.QuadraticGame(form(A), B), nl.SGD(STEPS), noise, x0=X0, rounds=200)
        values = by_definition(A, B, X0, STEPS, 200, **terms)
        np.testing.assert_allclose(found.mean_squared_residual, values[found.rounds], rtol=1e-7, atol=1e-14)
        averages = [values[: max(k, 1)].mean() for k in found.rounds]
        np.testing.assert_allclose(found.time_average, averages, rtol=1e-10)


def test_rotation_ladder_reference_value():
    blocks = [[[-s, (s - s * s) ** 0.5], [-((s - s * s) ** 0.5), -s]] for s in 0.5 ** np.arange(20)]
    game, learner = nl.QuadraticGame(scipy.linalg.block_diag(*blocks), 0), nl.SGD(nl.PowerSteps(1, 2 / 3, 4))
    found = nl.predict(game, learner, nl.AbsoluteNoise(1), x0=40**-0.5, rounds=1000)
    assert found.basis == "exact"
    assert found.mean_squared_residual[-1] == pytest.approx(0.005949799, rel=1e-6)


def test_closed_form_across_blocks_of_rounds():
    at = [4095, 4096, 4097, 8192]
    found = nl.predict(nl.QuadraticGame([[-2]], [0]), nl.SGD(1e-4), nl.AbsoluteNoise(3), x0=1, rounds=12_288, at=at)
    decay = (1 - 2e-4) ** (2 * np.arange(12_289))
    values = 4 * (decay + 9e-8 * (1 - decay) / (1 - (1 - 2e-4) ** 2))
    np.testing.assert_allclose(found.mean_squared_residual, values[found.rounds], rtol=1e-10)
    np.testing.assert_allclose(found.time_average[1:], [values[:k].mean() for k in found.rounds[1:]], rtol=1e-10)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("matrix", ["normal and singular", "defective"])
def test_units_do_not_matter(matrix, scale):
    def last(scale):
        game = nl.QuadraticGame(scale * MATRICES[matrix], scale * B)
        return nl.predict(game, nl.SGD(0.1 / scale), nl.AffineNoise(scale, scale / 5), rounds=50).mean_squared_residual

    np.testing.assert_allclose(last(scale) / scale**2, last(1), rtol=1e-10)


@pytest.mark.parametrize("learner", [nl.SGD(), nl.MovingAnchor()])
def test_settings_left_out_are_those_of_learn(learner):
    game = nl.QuadraticGame(MATRICES["defective"], B)
    found, run = (call(game, learner, NOISES["affine"], rounds=300) for call in (nl.predict, nl.learn))
    assert repr(found.learner) == run.settings["learner"]
    assert found.notes


def test_utilities_with_an_affine_gradient_count_as_quadratic():
    game = nl.Game.from_utilities(lambda q: q * (10 - q.sum() - np.array([1.0, 2, 4])), 3)
    found = nl.predict(game, nl.SGD(STEPS), nl.AbsoluteNoise(3**0.5), rounds=50)
    values = by_definition(-1 - np.eye(3), np.array([9, 8, 6]), np.zeros(3), STEPS, 50, sigma0=1)
    np.testing.assert_allclose(found.mean_squared_residual, values[found.rounds], rtol=1e-10)
    assert not jax.config.jax_enable_x64


def test_divergence_is_infinite_and_said():
    found = nl.predict(nl.QuadraticGame(MATRICES["defective"], B), nl.SGD(10), NOISES["affine"], rounds=10**7)
    assert found.diverges and "DIVERGES" in repr(found)
    assert not np.isnan([found.mean_squared_residual, found.time_average]).any()


def test_refusals_give_the_reason():
    plain, size = nl.QuadraticGame(-np.eye(2), 1), MAX_DIMENSION + 1
    random = nl.Game.from_gradient(lambda x, key: jax.random.normal(key, (2,)) - x, 2)
    for game, settings, reason in [
        (published.braess(), {"learner": nl.Adaptive()}, "not linear"),
        (random, {}, "random"),
        (nl.Game.from_gradient(lambda x: -jnp.tanh(x), 501), {}, "limit is 500"),
        (nl.QuadraticGame(-scipy.sparse.eye_array(size), 1), {}, "limit is"),
        (plain, {"learner": nl.Adaptive()}, "not linear"),
        (plain, {"noise": nl.PayoffNoise(1)}, "payoffs"),
        (plain, {"noise": nl.AbsoluteNoise([1, 2, 3])}, "3 numbers"),
        (plain, {"rounds": 10**12}, "at most"),
        (-np.eye(2), {}, "must be a Game"),
    ]:
        with pytest.raises(nl.InputError, match=reason):
            nl.predict(game, **{"learner": nl.SGD(0.1)} | settings)


def test_command(cli):
    reply = cli("predict", "--example", "many-equilibria", "--rounds", 100, "--json")
    A = np.array([[-2, 1.5, 0.5], [0.5, -2, 1.5], [1.5, 0.5, -2]])
    values = by_definition(A, np.array([1, 1, -2]), [2, -1, 0], nl.PowerSteps(0.5, 0.6667, 4), 100, sigma0=3**-0.5)
    assert (reply.exit_code, reply.data["basis"]) == (0, "exact")
    np.testing.assert_allclose(reply.data["mean_squared_residual"], values[reply.data["rounds"]], rtol=1e-9)
    assert "after 100 rounds" in cli("predict", "--example", "many-equilibria", "--rounds", 100).stdout
    assert reply.data["low"] is None and reply.data["distance"][-1] < reply.data["distance"][0]
