"""Proofs from a game's structure, against closed forms and against Jacobians that are written by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.linalg import eigh

import nashlearn as nl
from nashlearn.analysis.certificate import Region
from nashlearn.analysis.certification.proof import Proof
from nashlearn.analysis.certification.structure import prove_from_structure
from nashlearn.core.arrays import in_float64
from nashlearn.games.rescaled import Scaling, rescaled


@in_float64
def proof_of(game):
    return prove_from_structure(game, Region(*game.space.bounds()))


def best_constants(J):
    H = -(J + J.T) / 2
    return eigh(H, J.T @ J, eigvals_only=True)[0], np.linalg.eigvalsh(H)[0]


def test_a_kelly_auction_of_a_thousand_unequal_bidders():
    """With weights 1 / value, the constant is least where nobody bids, and the modulus about so where all bid 2."""
    values = np.linspace(1, 30, 1000)
    game = nl.AggregativeGame(lambda x, total, g: g * x / (0.5 + total) - x, values, actions=nl.Box(0, 2))
    weighted = nl.certify(game).weighted
    assert weighted.proved_everywhere
    assert weighted.weights == pytest.approx(1 / values)
    assert 0.8 < weighted.constant / (0.25 / 1001) < 1
    assert 0.8 < weighted.modulus * 2000.5**2 < 1


SLOPES = np.linspace(1, 2, 60)
SAME_GAME = {
    "utilities": lambda sets: nl.Game.from_utilities(
        lambda x: x * (9 - x.mean()) - SLOPES * x**2 / 2 - x**4 / 12, 60, actions=sets
    ),
    "gradient": lambda sets: nl.Game.from_gradient(
        lambda x: 9 - (x.sum() + x) / 60 - SLOPES * x - x**3 / 3, 60, actions=sets
    ),
    "potential": lambda sets: nl.Game.from_potential(
        lambda x: -(x.sum() ** 2) / 120 - ((SLOPES + 1 / 60) * x**2 / 2 + x**4 / 12).sum(), 60, actions=sets
    ),
}


@pytest.mark.parametrize("form", SAME_GAME)
def test_the_structure_is_seen_however_the_game_is_written(form):
    proof = proof_of(SAME_GAME[form](nl.Box(-1, 2)))
    flattest = -np.diag(SLOPES + 1 / 60) - 1 / 60
    assert 0.8 < proof.constant / best_constants(flattest - 4 * np.eye(60))[0] < 1
    assert 0.8 < proof.modulus / best_constants(flattest)[1] < 1


def test_each_hour_has_its_own_total():
    base = np.array([1.0, 2, 4])

    def utility(x, total, weight):
        return -(x * (base + total / 50) ** 2).sum() - weight * (x**2).sum()

    proof = proof_of(nl.AggregativeGame(utility, np.ones(50), size=3, actions=nl.Budget(0, 1, 1.5)))
    assert 0.8 < proof.constant * (2 + 10 / 50 + 50 * (10 / 50 + 2 / 2500)) < 1  # the last hour, when it is full


def test_sets_without_end_and_kinks_of_the_gradient():
    def utility(x, total, knee):
        return -x * total / 100 - x**2 / 2 - jnp.maximum(x - knee, 0) ** 2 - jax.nn.softplus(x)

    proof = proof_of(nl.AggregativeGame(utility, np.linspace(-1, 1, 100)))
    assert 0.7 < proof.constant * 4.25 < 1.02
    assert 0.8 < proof.modulus / 1.01 < 1


@pytest.mark.parametrize(
    "gradient",
    [
        lambda x: -x - x**3 + 5 * x[::-1],
        lambda x: -x - x**3 + 5 * x[0],
        lambda x: -x - x**3 + 5 * x[:2].sum(),
        lambda x: -x + (x**2).sum(),
        lambda x: -x - x**3 + 5 * x.reshape(2, 2).T.ravel(),
        lambda x: -x - x**3 + 5 * jnp.tile(x.reshape(2, 2).sum(axis=1), 2),
        lambda x: -x - x**3 + 5 * (x.reshape(2, 2) * 0 + x.reshape(2, 2).sum(axis=1)).ravel(),
        lambda x: -x - x**3 + 1e-9 * (x > 0.123),
        lambda x: -x - x**3 + 1e-9 * (x.sum() > 0.123),
        lambda x: -x + 2e-4 * jnp.tanh((x - 0.123) * 1e4),
    ],
)
def test_other_links_jumps_and_narrow_bumps_are_not_proved(gradient, monkeypatch):
    monkeypatch.setattr("nashlearn.analysis.certification.structure.SMALL_GAME_WORK", 3e7)
    assert not isinstance(proof_of(nl.Game.from_gradient(gradient, 4, actions=nl.Box(-1, 1))), Proof)


def random_game(seed):
    """A game with a bump in its own and in its cross slope, its Jacobian by hand, and actions that find the bumps."""
    random = np.random.default_rng(seed)
    n = random.choice([2, 3, 6, 20])
    own, cubic, cross, mixed = random.uniform([1, 0, -0.3, -0.2], [2, 1, 1.5, 0.2], (n, 4)).T
    centre = random.uniform(0, 1, n)
    peak = n * random.uniform(0.1, 0.9)
    width, breadth = 10 ** random.uniform(-2.5, -0.5, 2)
    dip, rise = random.uniform(-0.6, 0.6, 2)
    scaling = Scaling(*random.uniform(1, 1 + seed % 2, (2, n)))

    def gradient(x):
        S = x.sum()
        bumps = dip * width * jnp.tanh((x - centre) / width) + rise * breadth * jnp.tanh((S - peak) / n / breadth)
        return bumps - own * x - cubic * x**3 - (cross + mixed * x) * S / n

    def jacobian(x):
        S = x.sum()
        d = own + 3 * cubic * x**2 + mixed * S / n - dip / np.cosh((x - centre) / width) ** 2
        r = (cross + mixed * x - rise / np.cosh((S - peak) / n / breadth) ** 2) / n
        return (-np.diag(d) - r[:, None]) * scaling.of_gradients[:, None] / scaling.of_actions

    kinds = random.integers(4, size=(400, n))
    points = np.choose(kinds, [0.0, 1.0, centre, random.random((400, n))])
    for x in points[::2]:
        for i in random.permutation(n):
            x[i] = np.clip(x[i] + peak - x.sum(), 0, 1)
    return rescaled(nl.Game.from_gradient(gradient, int(n), actions=nl.Box(0, 1)), scaling), map(jacobian, points)


@pytest.mark.parametrize("seed", range(8))
def test_no_jacobian_breaks_a_proof(seed):
    game, jacobians = random_game(seed)
    proof = proof_of(game)
    with np.errstate(over="ignore"):
        constant, modulus = np.min([best_constants(J) for J in jacobians], axis=0)
    assert constant / 2 < proof.constant < constant
    assert modulus / 2 < proof.modulus < modulus


def test_a_thin_piece_that_only_the_enclosures_error_shows():
    """No point that is examined lies in it. Without the error term, the modulus 8.73 would be claimed."""
    game = nl.Game.from_gradient(lambda x: 2 * jnp.clip(x, 0.123, 0.123001) - 10 * x, 4, actions=nl.Box(-1, 1))
    assert 4 < proof_of(game).modulus < 8
