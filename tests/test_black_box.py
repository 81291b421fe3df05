import math
import re
import threading

import numpy as np
import published
import pytest

import nashlearn as nl

FIXED = nl.PayoffLearner(0.5, 1.0, "orthogonal")


def profits(q):
    return published.cournot_profits(np.asarray(q))


def duopoly(x):
    return [float(x[0]) * (3 - x[0] - x[1]), x[1] * (3 - x[0] - x[1])]


class Recorder:
    def __init__(self, function):
        self.function, self.seen = function, []

    def __call__(self, x):
        assert type(x) is np.ndarray and x.dtype == np.float64
        self.seen.append(x.copy())
        return self.function(x)


def test_it_follows_the_same_path_as_the_traced_game():
    box = nl.Game.from_black_box(profits, 5, actions=nl.Box(1, 100))
    ours, traced = (nl.learn(game, FIXED, x0=10.1, rounds=160) for game in (box, published.cournot(1.0, 1, 100)))
    np.testing.assert_allclose(ours.actions, traced.actions, rtol=1e-12)  # so nothing passed through float32
    np.testing.assert_allclose(ours.squared_residual, traced.squared_residual, rtol=1e-6)
    assert "finite differences" in ours.notes[0]


def test_defaults_and_the_number_of_calls():
    recorder = Recorder(profits)
    result = nl.learn(nl.Game.from_black_box(recorder, 5, actions=nl.Box(1, 100)), x0=10, rounds=2000, at=[])
    pilot = int(re.search(r"pilot of ([\d,]+) plays", result.notes[-1])[1].replace(",", ""))
    assert np.linalg.norm(result.actions[0] - published.COURNOT) < 0.05
    assert pilot <= 400
    assert 0 <= len(recorder.seen) - 2000 - pilot <= 400  # the rest judge the start and the end


def test_every_call_is_feasible_with_the_equilibrium_on_the_boundary():
    sizes, owners = [2, 3, 3, 2, 1, 2], np.repeat(range(6), [2, 3, 3, 2, 1, 2])
    sets = [nl.Box([0, 2], [1, 2]), nl.Simplex(), nl.Budget(0, [1, 0.01, 2], 2), nl.Ball(0.5), None, nl.Simplex(0)]
    wish = np.array([-1, 0, 2, -1, 0, 2, 1, 0, 3, 4, 0.5, 1, 1.0])
    recorder = Recorder(lambda x: np.bincount(owners, -((x - wish) ** 2)))
    game = nl.Game.from_black_box(recorder, sizes, actions=sets)
    result = nl.learn(game, nl.PayoffLearner(), rounds=1500, at=[])
    nl.learn(game, nl.PayoffLearner(0.2, 5.0, "residual"), rounds=200, at=[])  # wider than any of the sets
    x = np.array(recorder.seen)
    assert (x[:, [0, 2, 3, 4, 5, 6, 7]] >= 0).all() and (x[:, [0, 5, 6, 7]] <= [1, 1, 0.01, 2]).all()
    assert (x[:, 1] == 2).all() and (x[:, 11:] == 0).all()
    np.testing.assert_allclose([x[:, 2:5].sum(axis=1), x[:, 5:8].sum(axis=1) / 2], 1, rtol=1e-14)
    assert (np.hypot(x[:, 8], x[:, 9]) <= 0.5 + 1e-15).all()
    np.testing.assert_allclose(result.actions[0], [0, 2, 1, 0, 0, 1, 0.01, 0.99, 0.3, 0.4, 0.5, 0, 0], atol=1e-3)


def test_its_own_randomness():
    generator = np.random.default_rng(0)
    game = nl.Game.from_black_box(lambda x: duopoly(x) + 0.05 * generator.normal(size=2), 2, actions=nl.Box(0, 3))
    result = nl.learn(game, x0=1, rounds=2000, replicas=8, threads=1)
    assert abs(result.actions - 1).max() < 0.1
    assert (result.status == "ok").all()  # the noise in the residual is not taken for moving away


def test_payoffs_that_are_rounded_are_not_taken_for_flat():
    game = nl.Game.from_black_box(lambda x: np.round(duopoly(x), 2), 2, actions=nl.Box(0, 3))
    result = nl.learn(game, rounds=2000, at=[])
    assert abs(result.actions - 1).max() < 0.05
    assert result.squared_residual[0, 0] == pytest.approx(4.5, rel=0.1)


def test_a_generator_follows_the_seed_and_the_replica():
    game = nl.Game.from_black_box(lambda x, rng: duopoly(x) + rng.normal(size=2), 2)
    first, again, other = (nl.learn(game, FIXED, rounds=8, replicas=2, seed=seed, at=[]).actions for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert (first != other).all() and (first[0] != first[1]).all()


def test_calls_never_overlap_and_none_is_spare():
    busy, seen = threading.Lock(), []

    def simulator(x):
        assert busy.acquire(blocking=False)
        seen.append(np.linalg.norm(np.ones(10_000)))  # lets another thread run
        busy.release()
        return duopoly(x)

    game = nl.Game.from_black_box(simulator, 2)
    counts = []
    for rounds in (4, 24):
        seen.clear()
        assert (nl.learn(game, FIXED, rounds=rounds, replicas=67, threads=2, at=[]).status == "ok").all()
        counts.append(len(seen))
    assert counts[1] - counts[0] == 20 * 67


def test_an_exception_reaches_the_user_and_the_game_still_works():
    limit = [0.5]
    game = nl.Game.from_black_box(lambda x: np.add(duopoly(x), 0 * math.sqrt(limit[0] - x[0])), 2)
    learner = nl.PayoffLearner(0.1, 0.01, "orthogonal")
    with pytest.raises(nl.InputError, match=r"failed at x = \[0\.5.*ValueError") as caught:
        nl.learn(game, learner, rounds=100)
    assert type(caught.value.__cause__) is ValueError
    limit[0] = 9
    assert nl.learn(game, learner, rounds=100).status[0] == "ok"


def test_nan_fails_the_replica_and_is_never_played():
    recorder = Recorder(lambda x: [x[0] if x[0] < 0.5 else np.nan, -(x[1] ** 2)])
    result = nl.learn(nl.Game.from_black_box(recorder, 2), nl.PayoffLearner(0.1, 0.01, "orthogonal"), rounds=100)
    assert (result.status[0], result.failures[0].player) == ("undefined", 0)
    assert np.isfinite(recorder.seen).all()


@pytest.mark.parametrize("returned", [1.0, None, "ab", [1.0, [2.0, 3.0]]])
def test_a_wrong_return_value(returned):
    with pytest.raises(nl.InputError, match="must give 2 numbers"):
        nl.Game.from_black_box(lambda x: returned, 2).utilities([0, 0])


def test_numpy_utilities_learn_from_payoffs():
    game = nl.Game.from_utilities([lambda x: duopoly(x)[0], lambda x: duopoly(x)[1]], 2)
    np.testing.assert_allclose(nl.learn(game, nl.PayoffLearner(), rounds=500, at=[]).actions, 1, atol=1e-3)


@pytest.mark.parametrize(
    "call",
    [
        lambda game: nl.learn(game),
        lambda game: nl.learn(game, nl.SGD(0.1)),
        lambda game: nl.learn(game, noise=nl.AbsoluteNoise(1)),
        lambda game: nl.certify(game),
        lambda game: nl.solve(game),
    ],
    ids=["default", "SGD", "noise", "certify", "solve"],
)
def test_what_needs_a_gradient_gives_the_cause_and_the_remedy(call):
    with pytest.raises(nl.InputError, match=r"(plain NumPy|black.box).*jax\.numpy"):
        call(nl.Game.from_utilities(duopoly, 2))


def test_hidden_randomness_is_not_frozen_by_tracing():
    generator = np.random.default_rng(0)
    game = nl.Game.from_utilities(lambda x: x * (generator.normal(size=2) - x), 2)
    assert (game.utilities([1, 1]) != game.utilities([1, 1])).all()
    with pytest.raises(nl.InputError, match="change from call to call"):
        nl.learn(game, nl.SGD(0.1))
