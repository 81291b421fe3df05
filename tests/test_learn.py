import dataclasses
import math
import random
import signal
import subprocess
import sys
import time

import jax
import numpy as np
import published
import pytest
from scipy import stats

import nashlearn as nl
from nashlearn.engine.prepare import prepare
from nashlearn.engine.run import run
from nashlearn.engine.simulation import tiling
from nashlearn.numerics import philox

# Non-symmetric, singular and co-coercive, with constant 1/6.
A, B = np.array([[-1.0, 2, 0], [-1, -1, 0], [0, 0, 0]]), np.array([1.0, 2, 0])
GAME, X0, STEPS = nl.QuadraticGame(A, B), np.array([2.0, -1, 3]), nl.PowerSteps(0.25, 2 / 3, 4)
NOISE = nl.AffineNoise(1, 0.5)


def learn(game=GAME, learner=None, noise=NOISE, **settings):
    return nl.learn(game, learner or nl.SGD(STEPS), noise, **{"x0": X0, "rounds": 300, "replicas": 256} | settings)


def exact_residuals(variances, rounds):
    """E|v|^2 by the moment recursion. variances(E|x|^2, E|v|^2) gives each coordinate's noise variance."""
    mean, covariance, residuals = X0, np.zeros((3, 3)), []
    for k in range(rounds + 1):
        residuals.append(((A @ mean + B) ** 2).sum() + np.trace(A @ covariance @ A.T))
        noise = np.diag(np.ones(3) * variances(mean @ mean + np.trace(covariance), residuals[-1]))
        move = np.eye(3) + STEPS(k) * A
        mean, covariance = move @ mean + STEPS(k) * B, move @ covariance @ move.T + STEPS(k) ** 2 * noise
    return np.array(residuals)


def assert_within_standard_errors(result, name, exact):
    estimate = result.mean(name)
    errors = abs(estimate.mean - exact[result.rounds]) / (estimate.standard_error + 1e-12)
    assert errors.max() < stats.norm.isf(1e-3 / len(errors))
    assert (estimate.standard_error < 0.05 * estimate.mean).all()


@pytest.mark.parametrize(
    ("noise", "variances"),
    [
        (None, lambda x, v: 0),
        (nl.AbsoluteNoise(2), lambda x, v: 4 / 3),
        (nl.RelativeNoise(0.8), lambda x, v: 0.8 * v / 3),
        (nl.AffineNoise(1, 0.5), lambda x, v: (1 + 0.25 * x) / 3),
        (nl.AffineNoise(1, 0.5, df=6), lambda x, v: (1 + 0.25 * x) / 3),
        (nl.AffineNoise([2, 0, 1], [0, 0.3, 0]), lambda x, v: np.array([4, 0.09 * x, 1])),
    ],
    ids=["none", "absolute", "relative", "affine", "Student t", "by coordinate"],
)
def test_the_mean_residual_follows_the_exact_moments(noise, variances):
    result, exact = learn(noise=noise, replicas=8192, record="time_average"), exact_residuals(variances, 300)
    assert_within_standard_errors(result, "squared_residual", exact)
    assert_within_standard_errors(
        result, "time_average", np.append(exact[0], np.cumsum(exact)[:-1] / np.arange(1, 301))
    )


def test_noise_drawn_by_jax_as_on_a_gpu_follows_the_exact_moments():
    def on_device(replicas):
        return run(dataclasses.replace(prepare(GAME, nl.SGD(STEPS), NOISE, X0, 300, replicas), noise_on_device=True))

    result = on_device(4096)
    assert_within_standard_errors(result, "squared_residual", exact_residuals(lambda x, v: (1 + 0.25 * x) / 3, 300))
    np.testing.assert_allclose(on_device(3).actions, result.actions[:3], rtol=1e-6)


def test_a_random_game_follows_the_exact_moments():
    game = nl.Game.from_gradient(lambda x, key: A @ x + B + jax.random.normal(key, (3,)), 3, mean=GAME)
    result = learn(game, noise=None, replicas=4096)
    assert_within_standard_errors(result, "squared_residual", exact_residuals(lambda x, v: 1, 300))
    assert not result.notes


def test_noise_that_is_correlated_across_coordinates_gives_its_exact_residual():
    def gradient(x, key):  # M has covariance I / 3 + x x' / 4
        z = jax.random.normal(key, (4,))
        return A @ x + B + z[:3] / math.sqrt(3) + z[3] * x / 2

    mean, covariance = np.zeros(3), np.zeros((3, 3))
    for step in STEPS(np.arange(1000)):
        move, noise = np.eye(3) + step * A, np.eye(3) / 3 + (covariance + np.outer(mean, mean)) / 4
        mean, covariance = move @ mean + step * B, move @ covariance @ move.T + step**2 * noise
    exact = ((A @ mean + B) ** 2).sum() + np.trace(A @ covariance @ A.T)
    assert exact == pytest.approx(0.005735646, rel=1e-6)
    last = learn(nl.Game.from_gradient(gradient, 3, mean=GAME), noise=None, x0=0, rounds=1000, replicas=4096).mean()
    assert abs(last.mean[-1] - exact) < 4 * last.standard_error[-1]


def test_a_random_game_without_its_mean_says_that_it_is_sampled():
    game = nl.Game.from_utilities(lambda x, key: -((x - jax.random.exponential(key, (2,))) ** 2) / 2, 2)
    result = nl.learn(game, nl.SGD(nl.PowerSteps(1, 1, 1)), rounds=5000, at=[])
    np.testing.assert_allclose(result.actions, 1, atol=5 / math.sqrt(5000))
    assert "sampled" in result.notes[-1]


def test_student_noise_has_students_distribution():
    draws = learn(
        nl.QuadraticGame(0 * A, 0), nl.SGD(1), nl.AbsoluteNoise([1, 1, 1], df=3), x0=0, rounds=1, replicas=8192
    )
    assert stats.kstest(draws.actions.ravel() * math.sqrt(3), "t", (3,)).pvalue > 1e-3
    assert stats.kstest(draws.actions.ravel(), "norm").pvalue < 1e-9


def test_a_path_equals_a_plain_loop():
    game = nl.QuadraticGame(A, B, actions=nl.Box(-1, [1.2, 5, 3]))
    x0 = [1, -1, 2]
    result = learn(game, x0=x0, rounds=50, replicas=3, at=range(51), record=["path", "average_action", {"top": max_of}])
    x, path, step = np.array(x0), [], result.settings["residual_step"]
    for k, z in enumerate(philox.normals(0, 0, 0, 51, 3, replica=2)):
        path.append(x)
        x = np.clip(x + STEPS(k) * (A @ x + B + math.sqrt((1 + 0.25 * x @ x) / 3) * z), -1, [1.2, 5, 3])
    path = np.array(path)
    residual = (np.clip(path + step * (path @ A.T + B), -1, [1.2, 5, 3]) - path) / step
    np.testing.assert_allclose(result.path[2], path, atol=1e-12)
    np.testing.assert_allclose(result.squared_residual[2], (residual**2).sum(axis=1), atol=1e-11)
    np.testing.assert_allclose(result["top"][2], path.max(axis=1), atol=1e-12)
    np.testing.assert_allclose(result["average_action"][2, -1], path[:-1].mean(axis=0), atol=1e-12)


def max_of(x):
    return x.max()


def test_a_path_does_not_depend_on_how_it_is_run(monkeypatch):
    reference = learn(threads=1).actions
    np.testing.assert_array_equal(learn(threads=3).actions, reference)
    np.testing.assert_array_equal(learn(at=range(300)).actions, reference)
    np.testing.assert_allclose(learn(record=["path", "time_average"]).actions, reference, rtol=1e-12)
    for replicas in (1, 13):
        np.testing.assert_allclose(learn(replicas=replicas).actions, reference[:replicas], rtol=1e-12)
    monkeypatch.setattr(tiling, "BLOCK_ROUNDS", 12)
    np.testing.assert_allclose(learn().actions, reference, rtol=1e-12)


def test_seeds_repeat_and_touch_no_global_generator():
    game = nl.QuadraticGame(-np.eye(6), 1, sizes=(2, 3, 1))
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    first, again, other = (nl.learn(game, noise=NOISE, rounds=20, seed=seed).actions for seed in (0, 0, 1))
    assert (first == again).all() and (first != other).all()
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before  # noqa: NPY002


def test_new_numbers_do_not_compile(caplog):
    def once(i):
        steps = [
            0.01 * (1 + i / 200),
            nl.PowerSteps(0.1, 0.6, 1 + i),
            nl.LinearDecay(0.1, 10 + i),
            lambda k: 0.1 / (k + i + 1),
        ]
        game = nl.QuadraticGame(A * (1 + i / 200), B)
        learn(game, nl.SGD(steps[i % 4]), nl.AffineNoise(i, 0.1), seed=i, rounds=5 + i, x0=i)

    once(0)
    with jax.log_compiles():
        for i in range(1, 200):
            once(i)
        assert not caplog.records
        learn(replicas=40)
    assert caplog.records


@pytest.mark.parametrize(
    "steps", [0.1, lambda k: 0.1, lambda k: 0.1 if k < 5 else math.inf, nl.PowerSteps(0.1, 0, 1), np.float32(0.1)]
)
def test_every_form_of_a_constant_step(steps):
    result = nl.learn(nl.QuadraticGame([[-1]], 0), nl.SGD(steps), x0=1, rounds=2)
    assert result.actions.item() == pytest.approx(0.81)


def test_the_first_step_has_k_zero():
    result = nl.learn(nl.QuadraticGame([[0]], 1), nl.SGD(lambda k: 10.0**k), x0=0, rounds=3)
    assert result.actions.item() == 111


@pytest.mark.parametrize(
    ("constant", "scale", "exponent", "kappa"),
    [(1, 1, 2 / 3, 1), (0.01, 1, 0.6, 1), (5, 0.5, 0.8, 1), (1, 3, 0.9, 0.2)],
)
def test_the_smallest_offset_is_admissible_and_least(constant, scale, exponent, kappa):
    def admissible(offset):
        steps = nl.PowerSteps(scale, exponent, offset)(np.arange(10**6))
        return (
            steps[0] <= min(constant, 1 / kappa) and (-np.diff(steps) <= kappa * steps[:-1] ** 2 / 2 * (1 + 1e-7)).all()
        )

    offset = nl.smallest_offset(constant, scale, exponent, kappa)
    assert admissible(offset) and not admissible(0.999 * offset)


def test_a_broken_replica_is_located_and_the_others_survive():
    # Player 1 walks at random, and its gradient is undefined below zero.
    game = nl.Game.from_gradient(lambda x: [-x[0], 0 * jax.numpy.sqrt(x[1])], 2, names=["safe", "walker"])
    result = nl.learn(game, nl.SGD(1), nl.AbsoluteNoise([0, 1]), x0=[0, 12], rounds=200, replicas=20)
    expected = {}
    for replica in range(20):
        walk = 12 + philox.normals(0, 0, 0, 200, 2, replica)[:, 1].cumsum()
        if (walk < 0).any():
            expected[replica] = min(np.argmax(walk < 0) + 2, 200)
    assert 0 < len(expected) < 20
    assert {failure.replica: failure.round for failure in result.failures} == expected
    assert all(failure.player == 1 for failure in result.failures)
    assert set(result.status) == {"ok", "undefined"} and result.outcome == "failed"
    assert np.isnan(result.mean().mean[-1]) and np.isfinite(result.mean(survivors=True).mean[-1])
    assert "FAILED" in repr(result) and "'walker'" in repr(result)


def test_overflow_is_reported_with_its_round():
    result = nl.learn(nl.QuadraticGame(np.diag([-0.5, -12]), 0), nl.SGD(1), x0=1, rounds=5000)
    (failure,) = result.failures
    assert (failure.kind, failure.round, failure.player) == ("diverged", math.ceil(100 / math.log10(11)), 1)


def test_cournot_with_a_wild_step_or_start_is_never_a_silent_success():
    assert nl.learn(published.cournot(), nl.SGD(10), x0=10).outcome == "failed"
    assert nl.learn(published.cournot(lower=1, upper=100), nl.SGD(10), x0=10).outcome == "not converging"
    with pytest.raises(nl.InputError, match="gradient of player 0 is nan at the start"):
        nl.learn(published.cournot(), x0=0)


def test_gradient_play_on_a_rotation_is_moving_away():
    result = nl.learn(nl.QuadraticGame([[0, 1], [-1, 0]], 0), nl.SGD(0.01), x0=1, rounds=1000)
    assert result.status.tolist() == ["moving away"]


@pytest.mark.parametrize(
    ("matrix", "step", "noise", "outcome"),
    [
        ([[-1, 0], [0, -1]], nl.PowerSteps(1, 1, 2), nl.AbsoluteNoise(1), "converged"),
        ([[-1, 0], [0, -1]], nl.PowerSteps(0.5, 0.5, 1), nl.AbsoluteNoise(1), "converging"),
        ([[-1, 0], [0, -1]], 0.1, nl.AbsoluteNoise(1), "levelled off"),
        ([[-1, 0], [0, 0]], nl.PowerSteps(1, 1, 2), nl.AbsoluteNoise(20), "not converging"),  # it has no equilibrium
        ([[-1, 0], [0, -1]], 1e-9, nl.RelativeNoise(200), "not converging"),
        ([[1, 0], [0, 1]], 7e-5, nl.AbsoluteNoise(50), "not converging"),
    ],
)
def test_large_noise_does_not_pass_for_convergence(matrix, step, noise, outcome):
    assert nl.learn(nl.QuadraticGame(matrix, 1), nl.SGD(step), noise, rounds=30_000, replicas=1024).outcome == outcome


def test_a_start_at_equilibrium_is_not_moving_away():
    for noise in (None, nl.AbsoluteNoise(1)):
        assert set(learn(noise=noise, x0=[5 / 3, 1 / 3, 0]).status) == {"ok"}


def test_the_river_basin_gives_its_published_actions_and_prices():
    result = nl.learn(published.river_basin(), noise=nl.AbsoluteNoise(0.05), rounds=100_000, replicas=8)
    np.testing.assert_allclose(result.actions.mean(axis=0), published.RIVER_BASIN, atol=0.02)
    np.testing.assert_allclose(result.prices.mean(axis=0), published.RIVER_PRICES, atol=0.002)
    assert result["violation"][:, -1].max() < 1 < result["violation"].max()  # of limits of 100
    assert "variational" in result.notes[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"x0": [1, 2]}, r"x0 has shape \(2,\)"),
        ({"x0": [1, np.nan, 2]}, r"x0\[1\] is nan"),
        ({"game": nl.QuadraticGame(A, B, actions=nl.Box(0, 5))}, "x0 lies outside the action set of player 1"),
        ({"rounds": -5}, "rounds must be at least 1"),
        ({"rounds": 2.5}, "whole number"),
        ({"replicas": 0}, "replicas must be at least 1"),
        ({"replicas": 10**9}, "GB of memory.*fewer replicas"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"noise": 0.1}, "AbsoluteNoise"),
        ({"noise": nl.AbsoluteNoise([1, 2])}, "sigma has 2 numbers"),
        ({"learner": "sgd"}, "learner must be"),
        ({"learner": nl.SGD(lambda k: 1 - k)}, "gives -1.0 at k = 2"),
        ({"learner": nl.SGD([0.1, 0.1])}, "2 entries for 3 players"),
        ({"record": "paths"}, "Cannot record 'paths'"),
        ({"record": {"status": max_of}}, "cannot be named 'status'"),
        ({"at": [301]}, "at holds 301"),
    ],
)
def test_bad_settings_name_their_cause(settings, message):
    with pytest.raises(nl.InputError, match=message):
        learn(**settings)


@pytest.mark.skipif(sys.platform != "linux", reason="uses signals and ru_maxrss")
def test_ctrl_c_keeps_the_rounds_played_and_memory_does_not_follow_them():
    script = """
import resource, signal, nashlearn as nl
signal.signal(signal.SIGINT, signal.default_int_handler)
def play(rounds):
    nl.learn(nl.QuadraticGame([[-1, 0], [0, -1]], 1), nl.SGD(0.1), nl.AbsoluteNoise(1), rounds=rounds, replicas=32)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
before = play(10**5)
print(play(3 * 10**6) - before, flush=True)
try:
    play(10**13)
except nl.Interrupted as stop:
    print(stop.result.rounds[-1], stop.result.notes[-1])
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert int(process.stdout.readline()) < 100_000  # kB; the paths would take 1.5 GB
            time.sleep(2)
            process.send_signal(signal.SIGINT)
            rounds, note = process.communicate(timeout=60)[0].split(" ", 1)
        finally:
            process.kill()
    assert int(rounds) > 0 and note.startswith("Interrupted after")
