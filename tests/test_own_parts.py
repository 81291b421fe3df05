"""A new set or noise model, written as a user would, works everywhere."""

import jax.numpy as jnp
import numpy as np
import pytest
from own_parts import CommonShock, Disc, Ellipsoid, HalfSpace, MeterNoise, Shifted

import nashlearn as nl
from nashlearn.experiments.file import read_experiment

# Each player is on its ellipse, and b makes its gradient a normal there. A is strongly monotone, so that is the one
# equilibrium.
AXES = np.array([2.0, 1.0])
A = np.array([[-1, 0, 0.3, 0], [0, -2, 0, -0.2], [-0.3, 0, -1.5, 0], [0, 0.4, 0, -1]])
ON_ELLIPSES = np.tile(AXES, 2) * [0.6, 0.8, -0.8, 0.6]
B = ON_ELLIPSES / np.tile(AXES, 2) ** 2 - A @ ON_ELLIPSES
GAME = nl.QuadraticGame(A, B, [2, 2], actions=Ellipsoid(AXES))
FREE = nl.QuadraticGame(A, -A @ ON_ELLIPSES)
STEPS = nl.PowerSteps(0.5, 0.6, 2)
OWN = {"game": GAME, "noise": CommonShock(0.03), "replicas": 2}


def assert_at_equilibrium(actions, tolerance=0.02):
    np.testing.assert_allclose(actions, np.broadcast_to(ON_ELLIPSES, np.shape(actions)), atol=tolerance)


def on_or_in_ellipses(x):
    return (((np.reshape(x, (-1, 2)) / AXES) ** 2).sum(axis=1) <= 1 + 1e-9).all()


def test_the_default_learner_converges():
    result = nl.learn(**OWN, rounds=2000)
    assert_at_equilibrium(result.actions)
    assert result.outcome in ("converged", "converging")


def test_results_and_checkpoints(tmp_path):
    settings = OWN | {"learner": nl.SGD(STEPS)}
    nl.learn(**settings, rounds=100, checkpoint=tmp_path / "run.nc")
    resumed = nl.learn(**settings, rounds=500, checkpoint=tmp_path / "run.nc")
    resumed.save(tmp_path / "result.nc")
    np.testing.assert_array_equal(nl.load(tmp_path / "result.nc").actions, nl.learn(**settings, rounds=500).actions)
    assert_at_equilibrium(resumed.actions)


def test_comparisons_and_sweeps():
    settings = OWN | {"rounds": 500}
    comparison = nl.compare(**settings, learners={"decaying": nl.SGD(STEPS), "tiny": nl.SGD(1e-4)})
    assert_at_equilibrium(comparison["decaying"].actions)
    assert_at_equilibrium(nl.sweep(**settings, grid={"seed": [0, 1]}, learner=nl.SGD(STEPS))["actions"])


def test_a_set_is_learnt_from_payoffs():
    result = nl.learn(GAME, noise=nl.PayoffNoise(), rounds=4000, replicas=2)
    assert_at_equilibrium(result.actions, 0.05)


def test_live_players_use_a_set_and_are_saved_with_it(tmp_path):
    players = [nl.Player(nl.SGD(0.3), [0, 0], Ellipsoid(AXES)) for _ in range(2)]
    for round_ in range(100):
        v = A @ np.concatenate([player.ask() for player in players]) + B
        for player, own in zip(players, v.reshape(2, 2), strict=True):
            player.tell(own)
        if round_ == 2:
            players[0].save(tmp_path / "player.nc")
            players[0] = nl.Player.load(tmp_path / "player.nc")
    assert_at_equilibrium(np.concatenate([player.iterate for player in players]), 1e-8)


def test_an_experiment_file_names_a_set_and_a_noise(tmp_path):
    (tmp_path / "own.toml").write_text(f"""
        noise = {{ kind = "common-shock", sigma = 0.03 }}
        learner = {{ method = "sgd", steps = 0.02 }}
        [game]
        kind = "quadratic"
        A = {A.tolist()}
        b = {B.tolist()}
        sizes = [2, 2]
        actions = {{ kind = "ellipsoid", axes = [2, 1] }}
    """)
    experiment = read_experiment(tmp_path / "own.toml")
    assert type(experiment.noise) is CommonShock
    assert_at_equilibrium(nl.solve(experiment.game).actions, 1e-7)


def test_solve_finds_the_equilibrium_in_mixed_sets():
    """With v = b - x, each player's equilibrium action is the projection of its part of b."""
    sets = [HalfSpace([1, 1], 1), Disc(), Shifted(1, [5, 0]), HalfSpace([1, 1], 9), nl.Simplex()]
    game = nl.QuadraticGame(-np.eye(11), [3, 2, 4, 1, 1, 8, 4, 3, 2, 0, 0], [2, 3, 2, 2, 2], actions=sets)
    solution = nl.solve(game)
    assert solution.converged
    on_disc = np.array([2, -1, -1]) / 6**0.5
    assert solution.actions == pytest.approx([1, 0, *on_disc, 5.6, 0.8, 3, 2, 0.5, 0.5], abs=1e-7)


def test_certify_searches_the_set_itself():
    assert nl.certify(GAME).constant == nl.certify(FREE).constant

    # The slope is -1 on the ellipse, and turns positive only in the corners of the box around it.
    def potential(x):
        return -((x**2).sum()) / 2 + jnp.maximum(((x / AXES) ** 2).sum() - 1.2, 0) ** 3

    game = nl.Game.from_potential(potential, [2], actions=Ellipsoid(AXES))
    for region in (None, ([1, 0.5], [2, 1])):
        certificate = nl.certify(game, region)
        assert certificate.verdict == "sampled" and certificate.constant == pytest.approx(1)
    with pytest.raises(nl.InputError, match="outside a player's ellipsoid"):
        nl.certify(game, ([1.8, 0.9], [2, 1]))


def test_a_witness_lies_in_the_set_and_the_region():
    certificate = nl.certify(nl.QuadraticGame(-A, B, [2, 2], actions=Ellipsoid(AXES)), region=(0.8, 2))
    assert certificate.verdict == "refuted"
    assert on_or_in_ellipses(certificate.witness) and np.min(certificate.witness) >= 0.8


def test_certify_counts_only_moves_within_a_flat_set():
    game = nl.QuadraticGame(np.ones((3, 3)) - np.eye(3), 0, [3], actions=Disc())
    assert nl.certify(game).constant == pytest.approx(1)


def test_formulas_take_a_gradient_noise_and_refuse_other_feedback():
    learner = nl.SGD(0.1)
    noise = MeterNoise(0.5, 0.5)
    run = nl.learn(FREE, learner, noise, rounds=50, replicas=2000).mean()
    predicted = nl.predict(FREE, learner, noise, rounds=50).mean_squared_residual[-1]
    assert abs(predicted - run.mean[-1]) < 4 * run.standard_error[-1]
    facts = {"constant": nl.certify(FREE).constant, "distance": np.linalg.norm(ON_ELLIPSES), "rounds": 50}
    assert nl.bound(learner, MeterNoise(0.5, 0), **facts) == nl.bound(learner, nl.AbsoluteNoise(0.5), **facts)
    with pytest.raises(nl.InputError, match="CommonShock"):
        nl.predict(FREE, learner, CommonShock(1))
    with pytest.raises(nl.InputError, match="CommonShock"):
        nl.bound(learner, CommonShock(1), **facts)
