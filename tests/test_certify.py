import jax
import jax.numpy as jnp
import numpy as np
import published
import pytest
import scipy.linalg
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

import nashlearn as nl

SCALES = [1e-6, 1.0, 1e6]


@pytest.fixture
def without_proofs(monkeypatch):
    """So that the search's own figures are shown."""
    monkeypatch.setattr("nashlearn.analysis.certification.proof.PROOF_WORK", 0)
    monkeypatch.setattr("nashlearn.analysis.certification.local.LOCAL_WORK", 0)
    monkeypatch.setattr("nashlearn.analysis.certification.sampling.prove_from_structure", lambda *_: None)


def allowed_constant(game, certificate):
    """What the witness allows, recomputed from the game. Its points must be ones that players can take."""
    x, y = certificate.witness
    for point in (x, y):
        np.testing.assert_allclose(game.space.nearest(point), point, atol=1e-12 * abs(point).max())
    change = game.gradient(x) - game.gradient(y)
    assert change.any()
    return -change @ (x - y) / (change @ change)


def best_constant(A):
    """For a strongly monotone matrix, from a generalised eigenproblem."""
    return 1 / scipy.linalg.eigh(A.T @ A, -(A + A.T) / 2, eigvals_only=True)[-1]


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("name", "constant"),
    [("electricity", 0.05921), ("river_basin", 8.147), ("harker", 0.0625), ("network", 0.6924), ("braess", 0.03226)],
)
def test_published_constants_are_proved_in_any_units(name, constant, scale):
    certificate = nl.certify(getattr(published, name)(scale))
    assert (certificate.verdict, certificate.quadratic, certificate.region) == ("proved", True, None)
    assert certificate.constant * scale == pytest.approx(constant, rel=1e-4)
    assert certificate.potential == certificate.symmetric == (name != "harker")
    assert ("shared limits" in certificate.summary()) == (name in ("river_basin", "harker"))


@pytest.mark.parametrize("scale", SCALES)
def test_the_search_finds_cournots_worst_corner_in_any_units(scale, without_proofs):
    game = published.cournot(scale)
    certificate = nl.certify(game, (10, 100))
    assert (certificate.verdict, certificate.potential, certificate.symmetric) == ("sampled", False, False)
    assert certificate.constant * scale == pytest.approx(0.196, abs=5e-4)
    assert certificate.modulus / scale == pytest.approx(0.1222, abs=1e-4)
    assert certificate.local_constant * scale == pytest.approx(1.604, abs=5e-4)
    assert (certificate.region.lower == 10).all()
    assert nl.certify(game, nl.Box(1, 100)).constant * scale == pytest.approx(0.0025, abs=5e-5)
    near_zero = nl.certify(game)
    assert (near_zero.verdict, near_zero.constant) == ("refuted", None)
    assert allowed_constant(game, near_zero) * scale < 1e-12


def test_the_logit_duopoly_passes_near_its_equilibrium_only(without_proofs):
    game = published.logit()
    assert nl.certify(game, (1.3, 1.7)).constant == pytest.approx(0.058, abs=5e-4)
    wide = nl.certify(game, (1, 2.5))
    assert (wide.verdict, wide.monotonicity, wide.hint) == ("refuted", "not monotone", None)
    assert allowed_constant(game, wide) < 0
    assert np.max(wide.witness) <= 2.5


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize(
    ("A", "monotonicity"),
    [
        ([[-1, -10], [0, -1]], "not monotone"),
        ([[-1, 0], [0, 1e-12]], "not monotone"),
        ([[0, 1], [-1, 0]], "monotone"),
        ([[-1, 1], [-1, 0]], "monotone"),
        ([[-1, 1e-8], [-1e-8, 0]], "monotone"),
    ],
)
def test_matrices_that_are_not_co_coercive_are_refuted(A, monotonicity, scale):
    game = nl.QuadraticGame(scale * np.array(A), scale)
    certificate = nl.certify(game)
    assert (certificate.verdict, certificate.constant, certificate.monotonicity) == ("refuted", None, monotonicity)
    assert allowed_constant(game, certificate) * scale < 1e-12
    assert ("Optimistic" in certificate.advice) == (monotonicity == "monotone")


def test_the_negative_control_is_refuted():
    assert allowed_constant(published.a3(), nl.certify(published.a3())) < 0


@pytest.mark.parametrize("game", [published.electricity(-1.0), published.cournot(-1.0, 10, 100)])
def test_costs_given_as_utilities_get_a_hint(game):
    certificate = nl.certify(game)
    assert allowed_constant(game, certificate) < 0
    assert "sign" in certificate.hint
    assert certificate.hint in repr(certificate)


@given(st.integers(0, 10**6), st.integers(1, 6), st.booleans())
def test_singular_non_symmetric_games_are_exact(seed, rank, consistent):
    random = np.random.default_rng(seed)
    basis, turn = scipy.linalg.qr(random.normal(size=(7, 7)))[0], random.normal(size=(rank, rank))
    core = turn - turn.T - np.diag(random.uniform(0.1, 3, rank))
    A = basis[:, :rank] @ core @ basis[:, :rank].T
    certificate = nl.certify(
        nl.QuadraticGame(A, A @ random.normal(size=7) + (0 if consistent else 1e-6 * basis[:, -1]))
    )
    assert (certificate.verdict, certificate.monotonicity) == ("proved", "monotone")
    assert certificate.constant == pytest.approx(best_constant(core), rel=1e-9)
    assert certificate.equilibrium_exists == consistent
    assert certificate.equilibrium_dimension == (7 - rank if consistent else None)


def test_reference_matrices():
    singular = nl.certify(nl.QuadraticGame([[-1, 2, 0], [-1, -1, 0], [0, 0, 0]], [1, 2, 0]))
    assert (singular.constant, singular.equilibrium_dimension) == (pytest.approx(1 / 6), 1)
    blocks = [[[-s, np.sqrt(s - s * s)], [-np.sqrt(s - s * s), -s]] for s in 0.5 ** np.arange(40)]
    assert nl.certify(nl.QuadraticGame(scipy.linalg.block_diag(*blocks), 0)).constant == pytest.approx(1)
    assert nl.certify(nl.QuadraticGame(np.zeros((2, 2)), 0)).constant == np.inf


def test_no_equilibrium():
    A = [[-1, 0], [0, 0]]
    assert nl.certify(nl.QuadraticGame(A, 1)).summary()["equilibria"] == "no equilibrium exists"
    assert nl.certify(nl.QuadraticGame(A, 1, actions=nl.Box(0))).equilibrium_exists is False
    assert nl.certify(nl.QuadraticGame(A, 1, actions=nl.Box(None, 3))).equilibrium_dimension == 0
    assert nl.certify(nl.QuadraticGame(A, [1, 0], actions=nl.Box(0, 3))).equilibrium_dimension == 1
    limited = nl.QuadraticGame(A, 1, shared=nl.SharedLimits([[1, 1]], [5]))
    assert nl.solve(limited).converged
    assert nl.certify(limited).equilibrium_exists is not False


def test_the_units_of_an_action_do_not_matter():
    units = np.array([1e-6, 1e6])
    for coupling, verdicts in [(1, ("proved", "proved")), (3, ("refuted", "refuted"))]:
        A = np.array([[-1, coupling], [0, -1]]) * units * units[:, None]
        curved = nl.Game.from_gradient(lambda x, A=A: A @ x - 0.1 * units * jnp.tanh(units * x), 2)
        found = nl.certify(nl.QuadraticGame(A, 1)), nl.certify(curved, (-1 / units, 1 / units))
        assert tuple(each.verdict for each in found) == verdicts


def test_only_moves_within_the_sets_count():
    A = np.ones((3, 3)) - np.eye(3)  # convex along (1, 1, 1) alone
    on_simplex = nl.certify(nl.QuadraticGame(A, 0, [3], actions=nl.Simplex()))
    assert (on_simplex.verdict, on_simplex.constant) == ("proved", pytest.approx(1))
    assert (on_simplex.region.upper == 1).all()
    assert nl.certify(nl.QuadraticGame(A, 0, [3], actions=nl.Ball(1))).verdict == "refuted"


def test_witnesses_and_searches_stay_in_mixed_sets(without_proofs):
    sizes, sets = [3, 2, 3], [nl.Simplex(), nl.Ball(0.5), nl.Budget(0, 1, 2)]
    A = np.random.default_rng(0).normal(size=(8, 8))
    curved = nl.Game.from_gradient(lambda x: A @ jnp.sin(x), sizes, actions=sets)
    for game in (nl.QuadraticGame(A, 0, sizes, actions=sets), curved):
        assert allowed_constant(game, nl.certify(game)) < 0
    # The slope 3 x^2 + 1 is steepest on the ball's edge, not in the corners of the box around it.
    ball = nl.certify(nl.Game.from_potential(lambda x: -((x @ x) ** 2) / 4 - x @ x / 2, [3], actions=nl.Ball(2)))
    assert (ball.constant, ball.potential) == (pytest.approx(1 / 13), True)


def test_descent_finds_what_corners_and_random_points_miss(without_proofs):
    centre = np.linspace(-2, 3, 6)
    peak = nl.Game.from_gradient(lambda x: -(x - centre) / jnp.sqrt(0.01 + (x - centre) @ (x - centre)), 6)
    assert nl.certify(peak, (-5, 5)).constant == pytest.approx(0.1, rel=1e-2)
    bump = nl.Game.from_potential(lambda x: -x @ x / 2 - 3 * jnp.exp(-(x - centre) @ (x - centre)), 6)
    assert allowed_constant(bump, nl.certify(bump, (-4, 4))) < 0


def test_a_jump_is_refuted_although_every_jacobian_passes(without_proofs):
    game = nl.Game.from_gradient(lambda x: -x - jnp.sign(x - 0.3), 2)
    assert allowed_constant(game, nl.certify(game)) < 1e-9
    steep = nl.certify(nl.Game.from_gradient(lambda x: -x - jnp.tanh(1e4 * (x - 0.3)), 1))
    assert (steep.verdict, steep.constant) == ("sampled", pytest.approx(1e-4, rel=1e-2))


def test_a_declared_constant_is_marked_and_checked():
    def game(constant):
        return nl.Game.from_gradient(lambda x: -jnp.tanh(x), 2, constant=constant)

    true, false = nl.certify(game(1)), nl.certify(game(1.5))
    assert (true.verdict, true.constant, true.declared) == ("declared", 1, True)
    assert "on trust" in true.basis and not true.proved_everywhere
    assert (false.verdict, false.constant) == ("refuted", None)
    assert allowed_constant(game(1.5), false) < 1.5
    quadratic = nl.QuadraticGame(np.diag([-1, -4]), 0, constant=0.5)
    assert allowed_constant(quadratic, nl.certify(quadratic)) == pytest.approx(0.25)


def test_a_random_game_is_proved_only_through_its_mean():
    def draw(x, key):
        return -x * jax.random.uniform(key, maxval=2)

    sampled = nl.certify(nl.Game.from_gradient(draw, 1, constant=0.5))
    assert (sampled.verdict, sampled.quadratic) == ("sampled", False)
    assert nl.certify(nl.Game.from_gradient(draw, 1, mean=nl.QuadraticGame([[-1]], 0))).verdict == "proved"
    with pytest.raises(nl.InputError, match="mean="):
        nl.certify(nl.Game.from_gradient(draw, 501))


def hubs(size):
    random = np.random.default_rng(0)
    ends = random.integers(size, size=3 * size), (size * random.random(3 * size) ** 3).astype(int)
    return sp.coo_array((np.ones(3 * size), ends), shape=(size, size)).tocsr()


@pytest.mark.parametrize("directed", [False, True])
def test_a_sparse_game_with_hubs_agrees_with_the_dense_answer(directed):
    links = hubs(1100) if directed else hubs(1100) + hubs(1100).T
    critical = 1 / scipy.linalg.eigvalsh((links + links.T).toarray() / 2)[-1]
    A = 0.9 * critical * links - sp.diags_array(np.linspace(1, 2, 1100))
    certificate, exact = nl.certify(nl.QuadraticGame(A, 1)), best_constant(A.toarray())
    assert (certificate.verdict, certificate.symmetric, certificate.equilibrium_dimension) == (
        "proved",
        not directed,
        0,
    )
    assert exact * (1 - 1e-5) <= certificate.constant <= exact * (1 + 1e-10)
    strong = nl.QuadraticGame(1.01 * critical * links - sp.eye_array(1100), 1)
    assert allowed_constant(strong, nl.certify(strong)) < 0


def test_a_large_laplacian_has_a_line_of_equilibria_for_each_part():
    size = 50_000  # dense, it would take 20 GB
    steps = (sp.eye_array(size - 1, size, k=1) - sp.eye_array(size - 1, size)).tocsr()[np.arange(size - 1) != 99]
    A, b = -steps.T @ steps, steps.T @ np.ones(size - 2)
    certificate = nl.certify(nl.QuadraticGame(A, b))
    assert (certificate.verdict, certificate.constant, certificate.equilibrium_dimension) == ("proved", 0.25, 2)
    assert nl.certify(nl.QuadraticGame(A, b + np.eye(1, size)[0])).equilibrium_exists is False


def test_a_large_game_that_cannot_be_decided_is_not_called_proved():
    rows = sum(sp.eye_array(19_990, 20_000, k=k) for k in range(3))
    assert nl.certify(nl.QuadraticGame(-rows.T @ rows, 0)).verdict == "sampled"
    rotation = nl.QuadraticGame(hubs(2000) - hubs(2000).T, 0)
    assert allowed_constant(rotation, nl.certify(rotation)) < 1e-12


def test_aggregative_games_are_proved_without_their_matrix():
    count = 50_000
    market = nl.certify(nl.AggregativeGame(lambda own, total, c: own * (c - total), np.ones(count), actions=nl.Box(0)))
    assert (market.verdict, market.potential, market.constant) == ("proved", True, pytest.approx(1 / (count + 1)))

    weights, mix = np.random.default_rng(0).uniform(0.5, 1.5, 500), np.array([[2, 1, 0], [1, 2, 1], [0, 1, 2.0]])
    game = nl.AggregativeGame(lambda own, total, w: -own @ mix @ own / 2 - w * own @ total / 100, weights, size=3)
    A = -np.kron(np.eye(500), mix) - np.kron(weights[:, None] * (1 + np.eye(500)), np.eye(3)) / 100
    certificate, exact = nl.certify(game), best_constant(A)
    assert (certificate.verdict, certificate.potential) == ("proved", False)
    assert exact * (1 - 1e-3) <= certificate.constant <= exact * (1 + 1e-10)


def test_a_large_curved_game_is_searched_by_products(without_proofs):
    def game(sign):
        return nl.AggregativeGame(lambda own, total, c: -sign * c * jnp.cosh(own), np.linspace(1, 2, 400))

    assert nl.certify(game(1), (-1, 1)).constant == pytest.approx(0.5 / np.cosh(1), rel=0.01)
    assert allowed_constant(game(-1), nl.certify(game(-1), (-1, 1))) < 0


@pytest.mark.parametrize(
    ("region", "message"),
    [(5, "pair"), ((1, 2, 3), "pair"), ((3, 2), "empty"), ((-5, -1), "outside"), (([1, 2], 9), "shape")],
)
def test_a_bad_region_is_refused(region, message):
    with pytest.raises(nl.InputError, match=message):
        nl.certify(published.cournot(), region)


@pytest.mark.parametrize("function", [nl.certify, nl.solve])
def test_a_black_box_is_refused(function):
    with pytest.raises(nl.InputError, match=r"(?i)gradient|derivative"):
        function(nl.Game.from_black_box(lambda x: -np.square(x), 2))


def test_the_command(cli):
    data = cli("certify", "--example", "cournot", "--lower", 30, "--upper", 50, "--json").data
    assert (data["verdict"], data["partial"], data["region"]["lower"]) == ("proved", True, [30] * 5)
    assert 0.196 < data["constant"] < 1.604
    assert "a set of dimension 1" in cli("certify", "--example", "many-equilibria").stdout
    assert cli("certify", "--example", "cournot", "--lower", 500).exit_code == 2


def test_convergence_is_not_promised_without_an_equilibrium():
    endless = nl.certify(nl.Game.from_gradient(lambda x: 2 - jnp.tanh(x), 1, constant=1))
    assert "an equilibrium exists, SGD" in endless.advice
    limits = nl.SharedLimits([[1, 1]], [1])
    assert nl.certify(nl.QuadraticGame(-np.eye(2), 3, actions=nl.Box(1, 2), shared=limits)).equilibrium_exists is False
    assert nl.certify(nl.QuadraticGame(-np.eye(2), 3, actions=nl.Box(0, 2), shared=limits)).equilibrium_exists


def test_a_rotation_at_the_centre_does_not_hide_that_the_game_is_not_monotone():
    game = nl.Game.from_gradient(lambda x: jnp.array([x[1] + x[0] ** 3, -x[0]]), 2)
    certificate = nl.certify(game)
    x, y = certificate.witness
    assert certificate.monotonicity == "not monotone" and (game.gradient(x) - game.gradient(y)) @ (x - y) > 0


def test_no_local_constant_is_given_at_a_jump():
    assert nl.certify(nl.Game.from_gradient(lambda x: -jnp.sign(x) - x, 1)).local_constant is None


@pytest.mark.parametrize(("action", "utility"), [(1e6, 1), (1e-6, 1), (1, 1e6), (1, 1e-6)])
def test_one_players_units_hide_no_bump_or_jump(action, utility):
    scales, weights = np.array([1, action]), np.array([1, utility])
    for flaw in (lambda y: 1.5 * jnp.exp(-4 * (y - 2) ** 2), lambda y: -0.1 * (y > 2)):
        game = nl.Game.from_gradient(
            lambda x, flaw=flaw: (1 - x / scales + flaw(x / scales) * np.array([0, 1])) * weights / scales, 2
        )
        assert nl.certify(game).verdict == "refuted"


@pytest.mark.parametrize("unit", [1e6, 1e-6])
def test_one_players_units_hide_no_flat_direction_that_moves_another(unit):
    """The last player's gradient follows its neighbour's action, and nothing pushes back."""

    def matrix(size):
        units = scipy.sparse.diags_array(np.append(np.ones(size - 1), unit))
        return units @ scipy.sparse.block_diag([-scipy.sparse.eye_array(size - 2), [[-1, 0], [0.01, 0]]]) @ units

    beside_a_simplex = nl.QuadraticGame(matrix(4).toarray(), 0, [2, 1, 1], actions=[nl.Simplex(), None, None])
    for game in (beside_a_simplex, nl.QuadraticGame(matrix(3000), 0)):
        assert nl.certify(game).verdict == "refuted"
