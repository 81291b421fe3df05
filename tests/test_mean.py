"""A declared mean= is tested against the game's own draws."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import random

import nashlearn as nl

CENTRED = {
    "normal": lambda key: random.normal(key, (2,)),
    "Pareto, infinite variance": lambda key: random.pareto(key, 1.1, (2,)) - 11,
    "rare loss": lambda key: 1 - 1e5 * (random.uniform(key, (2,)) < 1e-5),
    "rare loss amid noise": lambda key: random.normal(key) + 1 - 1e5 * (random.uniform(key, (2,)) < 1e-5),
    "one exact coordinate": lambda key: np.array([0.0, 1.0]) * random.normal(key),
}


@pytest.fixture
def brief(monkeypatch):
    """A wrong mean is refused only after the whole sample."""
    monkeypatch.setattr("nashlearn.games.mean.CONFIRMING_DRAWS", 2**17)


@pytest.mark.parametrize("noise", CENTRED)
def test_a_right_mean_is_accepted(noise):
    game = nl.Game.from_gradient(
        lambda x, key: 1 / 3 - x + CENTRED[noise](key), 2, mean=nl.QuadraticGame(-np.eye(2), 1 / 3)
    )
    assert not game.sampled


@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_a_bias_of_a_tenth_of_the_noise_is_refused_in_any_units(unit, brief):
    def build(bias):
        units = np.array([1.0, unit])
        mean = nl.Game.from_gradient(lambda x: units * (np.array([1, 1 + bias]) - x / units), 2)
        return nl.Game.from_gradient(lambda x, key: units * (1 + random.normal(key, (2,)) - x / units), 2, mean=mean)

    build(0.0)
    with pytest.raises(nl.InputError, match=r"mean= is not this game's expectation.*player 1"):
        build(0.1)


@pytest.mark.parametrize("actions", [None, nl.Box(0, 100)])
def test_a_mean_that_is_right_only_near_the_start_is_refused(actions, brief):
    def utilities(x, key):
        return x * (9 + random.normal(key)) - x**2 - jnp.maximum(x - 70, 0) ** 2

    with pytest.raises(nl.InputError, match="mean="):
        nl.Game.from_utilities(utilities, 2, actions=actions, mean=nl.QuadraticGame(-2 * np.eye(2), 9))


def test_a_mean_needs_to_hold_only_on_the_action_sets():
    def potential(x, key):
        return (random.exponential(key) * jnp.log(abs(x)) - jax.nn.relu(x - 5) ** 2).sum()

    mean = nl.Game.from_gradient(lambda x: 1 / x, 2)
    assert nl.Game.from_potential(potential, 2, actions=nl.Box(0, 5), mean=mean).mean is mean


def test_one_wrong_player_of_many_is_found(brief):
    worth = np.linspace(1, 2, 8)
    mean = nl.AggregativeGame(lambda own, total, w: own * (w - total), worth + (np.arange(8) == 5))
    with pytest.raises(nl.InputError, match="player 5"):
        nl.AggregativeGame(lambda own, total, w, key: own * (w + random.normal(key) - total), worth, mean=mean)


def test_a_rare_loss_that_has_spared_some_of_many_players_refuses_nothing(monkeypatch):
    monkeypatch.setattr("nashlearn.games.mean.CONFIRMING_DRAWS", 2**12)  # all that a large game has time for

    def gradient(x, key):
        noise, event = random.normal(key, (2, len(x)))
        return 10 + noise - 10 / jax.scipy.stats.norm.sf(3.5) * (event > 3.5) - x

    assert not nl.Game.from_gradient(gradient, 50, mean=nl.QuadraticGame(-np.eye(50), 0)).sampled


def test_draws_that_miss_what_carries_the_mean_refuse_nothing():
    """Far from the start one is lognormal with a huge variance, and near it the other is all but never 1."""

    def gradient(x, key):
        z = random.normal(key)
        return jnp.stack([jnp.exp(x[0] * z), z > x[1] + 6])

    mean = nl.Game.from_gradient(lambda x: jnp.stack([jnp.exp(x[0] ** 2 / 2), jax.scipy.stats.norm.sf(x[1] + 6)]), 2)
    assert nl.Game.from_gradient(gradient, 2, mean=mean).mean is mean
