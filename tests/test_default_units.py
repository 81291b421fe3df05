"""The default learner in any units, and on ground that misleads a pilot: kinks, plateaus and unstable points."""

import family
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse

import nashlearn as nl
from nashlearn.engine.prepare import prepare
from nashlearn.engine.simulation.local import simulate
from nashlearn.games.noise import Feedback
from nashlearn.games.sets.action_set import ActionSet


def last_actions(game, learner=None, noise=None, x0=None, rounds=10_000, replicas=4):
    job = prepare(game, learner, noise, x0, rounds, replicas, at=[])
    return simulate(job).actions[:, : game.dimension]


def play(case, learner=None):
    return last_actions(case.game, learner, case.noise, case.x0)


def market(action, utility, upper=20.0):
    """Three firms whose equilibrium is MARKET times `action`."""
    action = np.asarray(action, dtype=float)
    slopes = -(1 + np.eye(3)) * (utility / action)[:, None] / action
    return nl.QuadraticGame(slopes, utility / action * [16, 15, 13], actions=nl.Box(0, upper * action))


MARKET = np.array([5.0, 4.0, 2.0])
ACTION = np.array([1e6, 1, 1e-3])
UTILITY = np.array([1e-4, 1e5, 1])


@pytest.mark.parametrize("sets", ["box", "simplex", "limits"])
@pytest.mark.parametrize(("seed", "shape"), [(0, "crowd"), (1, "rotating"), (2, "zero-sum"), (3, "kinked")])
def test_the_same_path_is_played_in_all_units(seed, shape, sets):
    """Noise leaves a run 1e-4 to 1e-1 off, so only the same steps on the same noise agree this well."""
    cases = [family.case(seed, family.random_units(each), shape, sets, "absolute") for each in (seed, seed + 100)]
    first, second = (case.game.common(play(case)) for case in cases)
    assert abs(first - second).max() < 0.02 * abs(first - cases[0].equilibrium).max()


@pytest.mark.parametrize("noise", ["none", "payoff"])
@pytest.mark.parametrize("sets", ["free", "box"])
@pytest.mark.parametrize("seed", range(3))
def test_play_arrives_in_all_units(seed, sets, noise):
    for units in None, family.random_units(seed):
        case = family.case(seed, units, "crowd", sets, noise)
        feedback = nl.PayoffNoise(np.zeros(family.PLAYERS)) if noise == "payoff" else case.noise
        assert case.error(play(case._replace(noise=feedback))) < 0.01


@pytest.mark.parametrize(
    "learner",
    [nl.SGD(), nl.Optimistic(), nl.Extragradient(), nl.MovingAnchor(), nl.NormalMap(), nl.Delayed(rounds=2)],
    ids=lambda learner: type(learner).__name__,
)
def test_settings_left_out_of_a_named_learner_follow_the_units(learner):
    np.testing.assert_allclose(last_actions(market(ACTION, UTILITY), learner, replicas=1)[0] / ACTION, MARKET, 0.02)


def test_players_that_are_alike_share_one_step():
    learner = prepare(market([1, 1.2, 0.9], np.ones(3)), nl.SGD(), nl.AbsoluteNoise(1)).setup.learner
    assert np.ndim(learner.steps(0)) == 0


@pytest.mark.parametrize("noise", [None, nl.PayoffNoise(0.0)])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_default_start_on_another_scale(unit, noise):
    """Each spends 1 from the default start. At equilibrium of this contest they spend 20/9 and 10/9 of their units."""
    action = np.array([unit, 1])
    game = nl.Game.from_utilities(
        lambda x: 10 * (x / action) / (x / action).sum() - np.array([1, 2]) * x / action,
        2,
        actions=nl.Box(1e-3 * action),
    )
    np.testing.assert_allclose(last_actions(game, noise=noise, replicas=1)[0] / action, [20 / 9, 10 / 9], 0.01)


@pytest.mark.parametrize("noise", [None, nl.PayoffNoise(0.0)])
def test_an_equilibrium_a_millionth_of_the_way_inside_a_bound(noise):
    """The pilot overshoots to the bound, and `Homing` is taken to end where the first firm is at its best reply."""
    action = np.array([1e-6, 1, 1])
    game = nl.Game.from_utilities(
        lambda x: x / action * (jnp.maximum(20 - (x / action).sum(), 0) - 4), 3, actions=nl.Box(0)
    )
    np.testing.assert_allclose(last_actions(game, noise=noise, replicas=1)[0] / action, 4, 0.01)


@pytest.mark.parametrize(("start", "noise"), [(1.0, None), (1.01, nl.RelativeNoise(0.5))])
def test_a_player_on_a_flat_top_does_not_hold_up_the_other(start, noise):
    game = nl.Game.from_utilities(lambda x: -((x - np.array([1, 2])) ** 4) - np.array([0, 1]) * (x - 2) ** 2, 2)
    np.testing.assert_allclose(last_actions(game, noise=noise, x0=[start, 4], rounds=5000), [[1, 2]] * 4, atol=0.05)


@pytest.mark.parametrize(("probes", "rounds"), [("orthogonal", 300), ("residual", 10_000)])
def test_payoffs_when_one_player_starts_at_its_best_reply(probes, rounds):
    game = nl.QuadraticGame([[-2, 0], [1, -2]], [2, 3])
    ends = last_actions(game, nl.PayoffLearner(probes=probes), x0=[1, 0], rounds=rounds)
    np.testing.assert_allclose(ends, [[1, 2]] * 4, 0.02)


def test_one_odd_player_among_thousands():
    count = 2000
    action = np.where(np.arange(count) == 7, 1e6, 1.0)
    wish = np.random.default_rng(0).normal(size=count)
    ring = nl.Game.from_gradient(lambda x: (0.3 * jnp.roll(x / action - wish, 1) - (x / action - wish)) / action, count)
    np.testing.assert_allclose(last_actions(ring, rounds=4000, replicas=1)[0] / action, wish, atol=1e-6)


def test_limits_of_every_scale_on_nearly_flat_players():
    """Each pair shares one limit, which goes to the member that values it more."""
    rows = 10.0 ** np.arange(-6, 7, 3)
    A = scipy.sparse.csr_array(np.kron(np.diag(rows), [1, 1]))
    game = nl.QuadraticGame(-1e-7 * np.eye(10), [2, 1] * 5, actions=nl.Box(0, 4), shared=nl.SharedLimits(A, 5 * rows))
    result = nl.learn(game)
    np.testing.assert_allclose(result.actions[0], [4, 1] * 5, 1e-4)
    np.testing.assert_allclose(result.records["prices"][0, -1], 1 / rows, 1e-4)


def test_a_chosen_learner_plays_live_and_is_saved(tmp_path):
    game = market(ACTION, UTILITY)
    result = nl.learn(game, rounds=1000, at=[20], record="path")
    x = game.space.start()
    players = [nl.Player(result.learner, x[i], nl.Box(0, 20 * ACTION[i]), index=i) for i in range(3)]
    for k in range(20):
        v = game.gradient(np.concatenate([player.ask() for player in players]))
        for player, own in zip(players, v, strict=True):
            player.tell(own)
        if k == 10:
            players[0].save(tmp_path / "player.nc")
            players[0] = nl.Player.load(tmp_path / "player.nc")
    np.testing.assert_allclose(np.concatenate([player.iterate for player in players]), result.path[0, 1], 1e-9)


@pytest.mark.parametrize(("utility", "sigma"), [([1, 1, 20], 0.1), ([1, 1, 150], 0.0)])
def test_live_players_need_not_know_their_place(utility, sigma):
    game = market(np.ones(3), np.array(utility))
    learner = prepare(game, None, nl.AbsoluteNoise(sigma), 1.0, 3000).setup.learner
    players = [nl.Player(learner, 1.0, nl.Box(0, 20)) for _ in range(3)]
    for noise in np.random.default_rng(0).normal(0, sigma / 3**0.5, (3000, 3)):
        v = np.array(utility) * ([16, 15, 13] - (1 + np.eye(3)) @ np.concatenate([each.ask() for each in players]))
        for player, own in zip(players, v + noise, strict=True):
            player.tell(own)
    np.testing.assert_allclose(np.concatenate([player.iterate for player in players]), MARKET, 0.01)


def test_payoffs_lead_to_a_vertex():
    """Projection leaves the second player 1e-16 from its bounds, which says nothing of its size."""
    wish = np.array([0.2, 0.3, 0.5, 2, 0, 0])
    game = nl.Game.from_utilities(lambda x: -((x - wish) ** 2).reshape(2, 3).sum(1), [3, 3], actions=nl.Simplex())
    ends = last_actions(game, noise=nl.PayoffNoise(0), rounds=3000, replicas=1)
    np.testing.assert_allclose(ends[0], [0.2, 0.3, 0.5, 1, 0, 0], atol=1e-3)


def test_noisy_payoffs_leave_a_start_that_is_nearly_zero():
    game = nl.QuadraticGame([[-2, 1], [0, -2]], [0, 4], actions=nl.Box(0, 10))
    ends = last_actions(game, noise=nl.PayoffNoise(0.02), x0=1e-12, rounds=3000)
    np.testing.assert_allclose(ends, [[1, 2]] * 4, 0.03)


def test_a_chosen_learner_is_predicted():
    game = market(ACTION, UTILITY)
    game = nl.QuadraticGame(game.A, game.b)
    result = nl.learn(game, rounds=1000, at=[5])
    predicted = nl.predict(game, result.learner, None, rounds=5).mean_squared_residual[-1]
    assert predicted == pytest.approx(result.squared_residual[0, 1], rel=1e-6)


def test_a_jump_on_the_way_is_crossed():
    game = nl.Game.from_utilities(lambda q: q * (jnp.maximum(30 - 2 * q.sum(), 0) - 6), 3, actions=nl.Box(0, 200))
    for sigma in 0.01, 0.5:
        np.testing.assert_allclose(last_actions(game, noise=nl.AbsoluteNoise(sigma)), 3, 0.01)


def test_an_equilibrium_on_a_jump_is_reached():
    """Soft thresholding: the first player stays at the kink, and the second is pulled 1 short of its wish."""
    game = nl.Game.from_utilities(lambda x: -((x - np.array([2.4, 5])) ** 2) / 2 - abs(x - 2), 2)
    np.testing.assert_allclose(last_actions(game, replicas=1)[0], [2, 4], 1e-6)


def test_a_vanishing_gradient_is_followed():
    game = nl.Game.from_utilities(lambda p: p * jnp.exp(-p / np.array([1, 2])), 2, actions=nl.Box(0, 200))
    np.testing.assert_allclose(last_actions(game, replicas=1)[0], [1, 2], 1e-6)


def test_steps_suit_the_point_that_play_leaves_for():
    """The start is the top of a hill, 200 times flatter than the wells at -1 and 1."""
    game = nl.Game.from_gradient(lambda x: 0.05 * x + 10 * x**3 - 10.05 * x**5, 2)
    ends = last_actions(game, noise=nl.AbsoluteNoise(0.2), replicas=16)
    np.testing.assert_allclose(abs(ends), 1, 0.01)


@pytest.mark.parametrize("tau", [1, 5])
def test_rotation_is_damped_under_relative_noise(tau):
    game = nl.QuadraticGame([[0, 3], [-3, 0]], [3, 6])
    np.testing.assert_allclose(last_actions(game, noise=nl.RelativeNoise(tau)), [[2, -1]] * 4, 1e-6)


class Shaky(Feedback):
    """It says nothing of its variance."""

    sigma: float

    def draws(self, game):
        return game.dimension

    def observe(self, game, x, normals, key):
        return game.draw_field(x, key) + self.sigma * normals


def test_the_noise_of_a_users_feedback_is_measured():
    """The mean of 10,000 draws is 0.01 off, and constant steps would be about 1 off."""
    ends = last_actions(nl.QuadraticGame(-np.eye(2), [3, 4]), noise=Shaky(1.0), replicas=64)
    assert np.sqrt(((ends - [3, 4]) ** 2).mean()) < 0.02


def test_sampled_noise_that_fades_on_the_way_does_not_stop_the_pilot():
    case = family.case(5029, family.random_units(5029), "steep", "box", "relative")
    assert case.error(play(case)) < 0.01


class HalfSpace(ActionSet):
    """The coordinates add up to at most `total`."""

    total: np.ndarray

    def stack(self, rows, size):
        return self.replace(total=np.broadcast_to(np.asarray(self.total, dtype=float), rows))

    def check(self, label):
        pass

    def project(self, points):
        return points - jnp.maximum(points.sum(axis=1) - self.total, 0)[:, None] / points.shape[1]

    def inside(self, size):
        return np.repeat((self.total[:, None] - abs(self.total[:, None])) / size, size, axis=1)

    def bounds(self, size):
        return np.full((len(self.total), size), -np.inf), np.full((len(self.total), size), np.inf)


def test_a_users_set_keeps_one_step_for_its_coordinates():
    """At equilibrium both coordinates have the same gradient: 3 - a = 30 (3 - b), with a + b = 2."""
    action = np.array([1e4, 1e4, 1, 1])
    curvature = np.array([1, 30, 1, 30])
    game = nl.QuadraticGame(
        -np.diag(curvature / action**2), 3 * curvature / action, [2, 2], actions=HalfSpace(2 * action[::2])
    )
    np.testing.assert_allclose(last_actions(game, replicas=1)[0] / action, [-27 / 31, 89 / 31] * 2, 1e-6)
