from pathlib import Path

import daqp
import jax
import jax.numpy as jnp
import numpy as np
import published
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import nashlearn as nl
from nashlearn.games.sets.action_set import ActionSet

GAMES = {
    "cournot": published.COURNOT,
    "electricity": published.ELECTRICITY,
    "river_basin": published.RIVER_BASIN,
    "harker": published.HARKER,
    "network": published.NETWORK,
    "braess": published.BRAESS,
    "logit": published.LOGIT,
    "a3": published.A3,
}


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("name", GAMES)
def test_published_games_solve_from_the_default_start_in_any_units(name, scale):
    solution = nl.solve(getattr(published, name)(scale))
    assert solution.converged
    assert solution.residual <= 1e-8
    # A.3's published point solves its own equations to only five digits.
    np.testing.assert_allclose(solution.actions, GAMES[name], atol=2e-5 if name == "a3" else 1e-6, rtol=0)
    assert solution.gains.max() <= 1e-9 * scale
    if name == "river_basin":
        np.testing.assert_allclose(solution.prices / scale, published.RIVER_PRICES, atol=1e-6)
        assert "variational" in repr(solution)


@pytest.mark.parametrize("x0", [0, 1e-12, 10, 1e9])
def test_cournot_from_hard_starts(x0):
    game = published.cournot()
    solution = nl.solve(game, x0)
    assert solution.converged
    assert abs(game.gradient(solution.actions)).max() < 1e-10


def test_players_and_actions_may_each_have_their_own_units():
    weights, units = np.array([1e-8, 1, 1e8, 1, 1]), np.array([1e-9, 1e-5, 1, 1e3, 1])
    game = nl.Game.from_utilities(lambda q: weights * published.cournot_profits(q * units), 5, actions=nl.Box(0))
    solution = nl.solve(game)
    assert solution.converged
    np.testing.assert_allclose(solution.actions * units, published.COURNOT, atol=1e-6)


def test_a_flat_start_is_not_mistaken_for_a_solution():
    solution = nl.solve(nl.Game.from_gradient(lambda x: 2 * x - x**2, 1, actions=nl.Box(0)), 1)
    assert (solution.converged, solution.actions[0]) == (True, pytest.approx(2))
    unbounded = nl.solve(nl.Game.from_gradient(lambda x: 2 * x - x**2, 1), 1)  # x^2 - x^3/3 has no maximum
    assert not unbounded.converged
    assert "not an equilibrium" in unbounded.reason


@pytest.mark.parametrize(
    "game",
    [
        nl.Game.from_gradient(lambda x: jnp.array([1 - x[0], 1]), 2),
        nl.QuadraticGame([[-1, 0], [0, 0]], 1, actions=nl.Box(0)),
        nl.QuadraticGame(-np.ones((2, 2)), [1, 1.00001]),
        nl.QuadraticGame(-np.eye(2), 1, actions=nl.Box(0, 1), shared=nl.SharedLimits([[1, 1]], [-1])),
    ],
)
def test_no_equilibrium_exists(game):
    solution = nl.solve(game)
    assert not solution.converged
    assert solution.reason.startswith("No equilibrium exists")
    with pytest.raises(nl.InputError, match="no equilibrium"):
        solution.distance([0, 0])


@pytest.mark.parametrize("gradient", [lambda x: jnp.exp(-x), lambda x: np.array([1, 1.001]) - jnp.sinh(x.sum())])
def test_a_gradient_that_is_small_far_away_is_no_success(gradient):
    assert not nl.solve(nl.Game.from_gradient(gradient, 2)).converged


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize(
    "build",
    [
        lambda s: nl.QuadraticGame(s * np.array([[2, 1], [0, 2]]), s),
        lambda s: nl.Game.from_utilities(lambda x: s * jnp.cosh(x - x.mean() / 2 - 1), 2),
        lambda s: nl.AggregativeGame(lambda own, total, c: s * own @ (total - c), np.ones((400, 2)), size=2),
    ],
)
def test_the_stationary_point_of_costs_is_not_an_equilibrium(build, scale):
    solution = nl.solve(build(scale))
    assert not solution.converged
    assert solution.residual <= 1e-8
    assert solution.gains.min() > 1e-3 * scale
    assert "minus sign" in solution.reason


def test_a_saddle_in_one_players_own_action_is_found():
    axes = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    assert not nl.solve(nl.QuadraticGame(axes * [-9, -8, -7, -6, -5, 0.01] @ axes.T, 0, [6])).converged


def test_a_lower_peak_is_left_for_the_higher_one():
    solution = nl.solve(nl.Game.from_utilities(lambda x: x**2 - x**4 + 0.1 * x, 1), -1)
    assert solution.actions[0] == pytest.approx(np.roots([-4, 0, 2, 0.1]).max())


def test_poles_and_undefined_trial_points():
    logarithm = nl.Game.from_utilities(lambda x: jnp.log(x) - 100 * x, 2)
    np.testing.assert_allclose(nl.solve(logarithm, 5).actions, 0.01)
    np.testing.assert_allclose(nl.solve(logarithm, 1e-15).actions, 0.01)
    assert "NaN" in nl.solve(nl.Game.from_utilities(lambda x: jnp.log(x) + x, 1), -3).reason
    values = np.array([0, 5, 30.0])
    entropy = nl.Game.from_potential(lambda x: x @ (values - jnp.log(x)), [3], actions=nl.Simplex())
    np.testing.assert_allclose(nl.solve(entropy).actions, np.exp(values) / np.exp(values).sum(), atol=1e-10)
    with pytest.raises(nl.InputError, match="player 0"):
        nl.solve(nl.Game.from_gradient(lambda x: jnp.sqrt(x - 100), 1))


@given(st.integers(0, 10**6), st.integers(-6, 6))
def test_actions_and_prices_agree_with_a_quadratic_program(seed, digits):
    random, scale = np.random.default_rng(seed), 10.0**digits
    root, b, rows = random.normal(size=(8, 8)), 5 * random.normal(size=8), random.random((2, 8))
    H, limits = root @ root.T + 0.01 * np.eye(8), rows @ np.repeat([1 / 3, 0.5, 0], [3, 3, 2])
    sets = [nl.Simplex(), nl.Budget(0, 1, 1.5), nl.Box(-1, 1)]
    game = nl.QuadraticGame(-scale * H, scale * b, [3, 3, 2], actions=sets, shared=nl.SharedLimits(rows, limits))
    totals = np.repeat(np.eye(3), [3, 3, 2], axis=1)[:2]
    x, _, flag, info = daqp.solve(
        H,
        -b,
        np.vstack([totals, rows]),
        np.r_[np.ones(8), 1, 1.5, limits],
        np.r_[np.zeros(6), -1, -1, 1, 1.5, -1e30, -1e30],
        np.array([0] * 8 + [5, 5, 0, 0], dtype=np.int32),
    )
    solution = nl.solve(game)
    assert (flag, solution.converged, solution.many) == (1, True, False)
    np.testing.assert_allclose(solution.actions, x, atol=1e-7)
    np.testing.assert_allclose(solution.prices / scale, info["lam"][-2:], atol=1e-6)


@given(st.integers(0, 10**6), st.sampled_from([0, 0.01, 1]))
def test_monotone_games_on_mixed_sets(seed, curvature):
    random, sizes = np.random.default_rng(seed), [3, 2, 4, 3]
    turn, root, owners = random.normal(size=(12, 12)), random.normal(size=(12, 3)), np.repeat(range(4), sizes)
    A = np.where(owners[:, None] == owners, 0, turn - turn.T) - curvature * root @ root.T
    sets = [nl.Simplex(), nl.Ball(1), nl.Budget(0, 1, 2), nl.Box(-1, 1)]
    game = nl.QuadraticGame(A, 3 * random.normal(size=12), sizes, actions=sets)
    solution = nl.solve(game)
    assert solution.converged
    x = solution.actions
    np.testing.assert_allclose(game.space.nearest(x + game.gradient(x)), x, atol=1e-9)


def test_distance_to_a_line_and_to_a_segment():
    line = nl.solve(nl.QuadraticGame(-np.ones((2, 2)), 2))
    assert (line.many, line.equilibria.dimension) == (True, 1)
    np.testing.assert_allclose(line.distance([[9, -7], [2, 2]]), [0, np.sqrt(2)], atol=1e-9)
    segment = nl.solve(nl.QuadraticGame(-np.ones((2, 2)), 2, actions=nl.Box(0)))
    assert "many" in segment.summary()["equilibria"]
    np.testing.assert_allclose(segment.distance([[0.5, 1.5], [5, 0], [2, 2]]), [0, 3, np.sqrt(2)], atol=1e-7)
    corner = nl.solve(nl.QuadraticGame(-np.ones((2, 2)), 2, actions=nl.Box(0, 1)))
    assert (corner.many, corner.distance([1, 0])) == (False, pytest.approx(1))
    chord = nl.solve(nl.QuadraticGame(np.diag([-1, 0]), [3, 0], [2], actions=nl.Ball(5)))
    assert chord.distance([3, 9]) == pytest.approx(5)


def test_a_singular_jacobian_does_not_mean_many_equilibria():
    assert nl.solve(nl.Game.from_gradient(lambda x: np.ones(3) - jnp.logaddexp(0, x.sum()), 3)).many
    single = nl.solve(nl.Game.from_gradient(lambda x: -(x**3), 2), [1, 2])
    assert (single.converged, single.many) == (True, None)
    assert abs(single.actions).max() < 1e-8


def test_large_aggregative_games():
    costs = np.random.default_rng(0).uniform(1, 2, 1000)
    game = nl.AggregativeGame(lambda q, total, c: q * (5000 / total) ** 0.9 - c * q - q**2, costs, actions=nl.Box(0))
    solution = nl.solve(game)
    assert solution.converged
    assert abs(game.gradient(solution.actions)).max() < 1e-9
    assert solution.gains.max() < 1e-12

    limits = nl.SharedLimits(sp.hstack([sp.eye_array(3)] * 200), [50, 200, 200])
    slots = nl.AggregativeGame(lambda x, _, c: x[0] - c * x @ x, np.ones(200), 3, actions=nl.Simplex(), shared=limits)
    priced = nl.solve(slots)
    np.testing.assert_allclose(priced.actions.reshape(200, 3) - [0.25, 0.375, 0.375], 0, atol=1e-9)
    np.testing.assert_allclose(priced.prices, [1.25, 0, 0], atol=1e-8)


def test_a_large_ill_conditioned_sparse_game():
    size = 20_000
    A = sp.eye_array(size, k=1) + sp.eye_array(size, k=-1) - (2 + 1e-6) * sp.eye_array(size)
    x = np.sin(np.linspace(0, 3, size))
    np.testing.assert_allclose(nl.solve(nl.QuadraticGame(A, -A @ x)).actions, x, atol=1e-7)


def test_a_random_game_says_that_it_was_sampled():
    solution = nl.solve(nl.Game.from_gradient(lambda x, key: 1 + jax.random.normal(key) - x, 1))
    assert solution.actions[0] == pytest.approx(1, abs=4 / 64)  # four standard errors of 4096 samples
    assert "sampled" in solution.summary()["basis"]


@pytest.mark.parametrize("settings", [{"tolerance": 0}, {"tolerance": 2}, {"x0": [1, 2]}, {"x0": -1}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(nl.InputError, match=next(iter(settings))):
        nl.solve(published.cournot(), **settings)


def test_the_command(cli):
    reply = cli("solve", "--example", "electricity", "--json")
    assert (reply.exit_code, reply.data["converged"], reply.data["many_equilibria"]) == (0, True, False)
    np.testing.assert_allclose(reply.data["actions"], published.ELECTRICITY, atol=1e-6)
    assert next(iter(reply.data["findings"])) in cli("solve", "--example", "electricity").stdout
    Path("none.toml").write_text('[game]\nkind = "quadratic"\nA = [[-1, 0], [0, 0]]\nb = [1, 1]\n')
    failed = cli("solve", "none.toml")
    assert failed.exit_code == 1
    assert "No equilibrium exists" in failed.stdout


def test_gradients_with_unusual_derivatives():
    @jax.custom_vjp
    def wave(x):
        return jnp.sin(x)

    wave.defvjp(lambda x: (jnp.sin(x), x), lambda x, weight: (weight * jnp.cos(x),))
    assert nl.solve(nl.Game.from_gradient(lambda x: wave(x) - 2 * (x - np.pi), 1)).actions == pytest.approx(np.pi)
    outside = nl.Game.from_gradient(lambda x: jax.pure_callback(np.negative, jax.ShapeDtypeStruct((1,), float), x), 1)
    with pytest.raises(nl.InputError, match="derivative"):
        nl.solve(outside)


def test_a_huge_action_does_not_hide_another_players_gradient():
    def beside(size, gradient):
        return nl.solve(nl.Game.from_gradient(lambda x: jnp.array([size - x[0], gradient(x[1])]), 2))

    assert not beside(1e10, lambda y: 2 + jnp.sin(y)).converged
    assert not nl.solve(nl.Game.from_gradient(lambda x: 2 + jnp.sin(x), 1), 1e10).converged
    assert beside(1e12, lambda y: 1 - jnp.exp(y - 3)).actions == pytest.approx([1e12, 3], abs=0.1)


def test_a_slope_whose_square_overflows_does_not_pass_for_stationary():
    game = nl.QuadraticGame([[-1e200]], 1e200)
    solution = nl.solve(game)
    assert not solution.converged or solution.actions == pytest.approx(1)
    with pytest.raises(nl.InputError, match="too large to square"):
        nl.plan(game, nl.AbsoluteNoise(1), target=1)
    with pytest.raises(nl.InputError, match="too large to square"):
        nl.AbsoluteNoise(1e200)


@pytest.mark.parametrize("start", [-60, -40, -25, 100, 400])
def test_a_flat_or_steep_start_does_not_loosen_the_tolerance(start):
    solution = nl.solve(nl.Game.from_gradient(lambda x: 1 - jnp.exp(x - 3), 1), start)
    assert solution.converged and solution.actions == pytest.approx(3)


def test_a_saturated_gradient_is_solved_from_every_start():
    game = nl.Game.from_gradient(lambda x: -jnp.tanh(x - 3), 1)
    for start in range(-20, 25):
        assert nl.solve(game, start).actions == pytest.approx(3)
    mixed = nl.Game.from_gradient(lambda x: jnp.array([3 - x[0], -jnp.tanh(x[1] + 1), 1 - jnp.exp(x[2] - 0.5)]), 3)
    assert nl.solve(mixed, [48.509, 17.957, 37.104]).actions == pytest.approx([3, -1, 0.5])


def test_limits_that_just_cannot_be_met():
    game = nl.QuadraticGame(-np.eye(2), 50, actions=nl.Box(1, 1e6), shared=nl.SharedLimits([[1, 1]], [1.9999]))
    assert nl.solve(game).reason.startswith("No equilibrium exists")


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_minimum_at_the_start_is_left_in_any_units(unit):
    game = nl.Game.from_utilities(lambda x: jnp.stack([-((x[0] - 1e7) ** 2), -(((x[1] / unit) ** 2 - 4) ** 2)]), 2)
    assert abs(nl.solve(game, [1e7, 0]).actions) == pytest.approx([1e7, 2 * unit])


def test_many_firms_that_are_priced_out_all_come_back():
    def profits(p):
        return (p - 1) * jnp.maximum(10 - 2 * p + (p.sum() - p) / 19, 0)

    assert nl.solve(nl.Game.from_utilities(profits, 20, actions=nl.Box(0, 1e5))).actions == pytest.approx(4)


def test_a_narrow_far_peak_is_found_from_its_foot():
    line = nl.Game.from_utilities(
        lambda x: jnp.exp(-((x - 1) ** 2)) + 2 * jnp.exp(-2 * (x - 70) ** 2), 1, actions=nl.Box(0, 100)
    )
    assert nl.solve(line, 1).actions == pytest.approx(70)
    plane = nl.Game.from_potential(
        lambda x: jnp.exp(-((x - 1) ** 2).sum()) + 1.5 * jnp.exp(-((x - np.array([7, 4])) ** 2).sum() / 2),
        [2],
        actions=nl.Box(0, 10),
    )
    assert nl.solve(plane, 1).actions == pytest.approx([7, 4], abs=1e-6)


@pytest.mark.parametrize(("power", "upper"), [(2.1, None), (3, 1)])
def test_a_contest_without_equilibrium_is_not_solved_beside_its_pole(power, upper):
    game = nl.Game.from_utilities(lambda x: x**power / (x**power).sum() - x, 2, actions=nl.Box(0, upper))
    assert not nl.solve(game).converged


def test_equilibria_on_kinks():
    def profits(q):
        return q * (20 - q.sum() - np.array([1, 2, 3])) - np.array([9, 0, 0]) * jnp.maximum(q - 4, 0)

    limited = nl.solve(nl.Game.from_utilities(profits, 3, actions=nl.Box(0), shared=nl.SharedLimits([[1, 1, 1]], 11)))
    assert limited.converged and [*limited.actions, *limited.prices] == pytest.approx([4, 4, 3, 3])
    follower = nl.Game.from_utilities(lambda x: jnp.stack([x[0] * x[1] / 10 - (x[0] - 3) ** 2, -abs(x[1] - x[0])]), 2)
    assert nl.solve(follower).actions == pytest.approx(3 / 0.95)
    friction = nl.solve(nl.Game.from_gradient(lambda x: 2 - x - 3 * jnp.sign(x - 0.7), 1))
    assert friction.converged and friction.actions == pytest.approx(0.7)


def test_a_player_with_one_action_may_have_no_gradient_there():
    game = nl.Game.from_utilities(lambda x: jnp.sqrt(x) * (2 + x[::-1]) - x, 2, actions=nl.Box(0, [10, 0]))
    solution = nl.solve(game)
    assert solution.converged and solution.actions == pytest.approx([1, 0])


class HalfSpace(ActionSet):
    """The coordinates add up to at most `total`."""

    total: float

    def stack(self, rows, size):
        return self.replace(total=self._fit("total", rows))

    def check(self, label):
        pass

    def project(self, points):
        return points - jnp.maximum(points.sum(axis=1) - self.total, 0)[:, None] / points.shape[1]

    def inside(self, size):
        return np.repeat(self.total[:, None] / size - 1, size, axis=1)

    def bounds(self, size):
        return np.full((len(self.total), size), -np.inf), np.full((len(self.total), size), np.inf)


class CappedBox(nl.Box):
    """A box in name only: its projection also keeps the coordinates in order."""

    def project(self, points):
        mean = points.mean(axis=1, keepdims=True)
        return super().project(jnp.where(points[:, :1] > points[:, 1:], mean, points))


def test_sets_of_ones_own():
    pushed = nl.QuadraticGame([[-1, 1], [1, -1]], [2, 0], [2], actions=HalfSpace(np.array(3.0)))
    solution = nl.solve(pushed)
    assert solution.converged and solution.actions == pytest.approx([2, 1])
    assert solution.many is None and nl.certify(pushed).equilibrium_exists is not False
    assert nl.learn(pushed, nl.SGD(0.1)).outcome == "converged"
    ordered = nl.QuadraticGame(-np.diag([1.0, 3]), [4, 0], [2], actions=CappedBox(0, 5))
    assert nl.solve(ordered).actions == pytest.approx([1, 1])


@pytest.mark.parametrize(("actions", "limit"), [(nl.Box(0), 9.9), (nl.Box(0.1, 10), 9.5)])
def test_a_pole_beyond_a_shared_limit_is_out_of_reach(actions, limit):
    queue = nl.Game.from_utilities(
        lambda x: jnp.log(x) - 1 / (10 - x.sum()), 3, actions=actions, shared=nl.SharedLimits([[1, 1, 1]], limit)
    )
    solution = nl.solve(queue)
    assert solution.converged and solution.actions == pytest.approx(25 / 9)


@pytest.mark.parametrize("peak", [3.3, 47.3, 1000.1])
def test_rounding_inside_a_utility_is_no_gain(peak):
    expanded = nl.solve(nl.Game.from_utilities(lambda x: -(x**2 - 2 * peak * x + peak**2), 2))
    assert expanded.converged and expanded.actions == pytest.approx(peak)


def test_float32_is_solved_to_its_own_tolerance():
    def profits(q):
        q = q.astype("float32")
        return q * (20.1 - q.sum() - np.float32([1, 2, 3]))

    with pytest.warns(nl.PrecisionWarning):
        game = nl.Game.from_utilities(profits, 3, actions=nl.Box(0, 20))
    assert nl.solve(game, tolerance=1e-6).converged


def test_a_utility_that_has_run_out_of_digits_has_no_kink():
    assert not nl.solve(nl.Game.from_utilities(lambda x: 1 - jnp.exp(-x), 1, actions=nl.Box(0))).converged


@pytest.mark.parametrize(("unit", "shift"), [(1e6, 0), (1, -1000)])
def test_a_contest_is_not_solved_at_vanishing_bids_in_other_units(unit, shift):
    units, shifts = np.array([1, unit]), np.array([shift, 0])

    def prizes(x):
        bids = x / units - shifts
        return bids**2.2 / (bids**2.2).sum() - bids

    game = nl.Game.from_utilities(prizes, 2, actions=nl.Box(shifts * units))
    assert not nl.solve(game, (1 + shifts) * units).converged


class SortingSimplex(ActionSet):
    """Known only by its projection."""

    total: float

    def project(self, points):
        sums = jnp.cumsum(-jnp.sort(-points, axis=1), axis=1)
        threshold = ((sums - self.total[:, None]) / jnp.arange(1, points.shape[1] + 1)).max(axis=1, keepdims=True)
        return jnp.maximum(points - threshold, 0)


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_set_of_ones_own_is_solved_and_judged_as_ours_is(sign):
    random = np.random.default_rng(0)
    factor = random.normal(size=(6, 6))
    A = sign * (factor @ factor.T + np.eye(6))
    b = random.normal(size=6)
    x0 = np.full(6, 1 / 3)
    ours, own = (nl.QuadraticGame(A, b, [3, 3], actions=sets) for sets in (nl.Simplex(), SortingSimplex(1.0)))
    solution = nl.solve(own, x0)
    assert solution.converged and np.allclose(solution.actions, nl.solve(ours, x0).actions, atol=1e-8)
    for step in (0.03, 1e-9):
        outcomes = [nl.learn(game, nl.SGD(step), x0=x0, rounds=1000).outcome for game in (ours, own)]
        assert outcomes == 2 * ["converged" if step > 1e-3 else "not converging"]


def test_the_nearest_equilibrium_to_each_of_some_rows():
    solution = nl.solve(nl.QuadraticGame([[-1, -1], [-1, -1]], [2, 2]))
    np.testing.assert_allclose(solution.equilibria.nearest([[5, 0]]), [[3.5, -1.5]], atol=1e-6)
    assert solution.distance(np.zeros((0, 2))).shape == (0,)
    assert solution in [None, solution] and solution != nl.solve(solution.game)
    with pytest.raises(nl.InputError, match="Give 2 numbers"):
        solution.equilibria.nearest([5, 0, 1])


def test_a_limit_that_misses_a_ball_is_not_blamed_on_the_actions():
    corner = nl.SharedLimits([[-1, -1]], -1.6)
    solution = nl.solve(nl.QuadraticGame(-np.eye(2), 1, sizes=[2], actions=nl.Ball(1), shared=corner))
    assert "The prices grow" in solution.reason


@pytest.mark.parametrize("upper", [1e6, 1e11])
def test_a_wide_set_hides_no_higher_peak_and_blurs_no_kink(upper):
    def solve(utilities):
        return nl.solve(nl.Game.from_utilities(utilities, 2, actions=nl.Box(0, upper)))

    def two_peaks(x, tilt):
        return tilt * x - (x - 3) ** 2 * (x - 1) ** 2

    assert solve(lambda x: two_peaks(x, -0.1)).actions == pytest.approx(0.98772687)
    assert solve(lambda q: q * (20 - q.sum()) - 9 * abs(q - 4.1)).actions == pytest.approx(4.1, rel=1e-8)
    # One player wants the other's peak, and the other wants a peak of its own.
    pennies = solve(lambda x: two_peaks(x, np.array([0.1, -0.1]) * (x[::-1] - 2)))
    assert not pennies.converged


def test_rounding_beside_a_tiny_action_is_no_gain():
    solution = nl.solve(nl.Game.from_utilities(lambda x: 1 + (x - 1e-9) - jnp.exp(x - 1e-9), 2, actions=nl.Box(-4, 5)))
    assert solution.converged and solution.actions == pytest.approx(1e-9, rel=1e-6)
