"""Rescaling or shifting one player's action or utility changes no equilibrium, no success and no outcome."""

from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import nashlearn as nl

PLAYERS = 3


def oligopoly(q, costs, np=jnp):
    return q * (20 - q.sum() - costs)


def with_dear_blocks(q, costs, np=jnp):
    return oligopoly(q, costs) - 6 * np.maximum(q - 3.5, 0)


def priced_out(p, costs, np=jnp):
    return (p - costs / 2) * np.maximum(10 - 2 * p + (p.sum() - p) / 2, 0)


def logit(p, costs, np=jnp):
    weights = np.exp(4 - p)
    return (p - costs / 2) * weights / (1 + weights.sum())


def pursuit(x, costs, np=jnp):
    """The first player flees from those who follow it, so there is no equilibrium."""
    return np.array([1, -1, -1]) * (x - np.roll(x, 1)) ** 2 * costs


SOLVABLE = [oligopoly, with_dear_blocks, priced_out, logit]
UPPER = 40


@dataclass(frozen=True)
class Units:
    """A player plays action * (common + shift), and gets utility * (common + bonus)."""

    action: np.ndarray
    shift: np.ndarray
    utility: np.ndarray
    bonus: np.ndarray

    def game(self, utilities, costs):
        return nl.Game.from_utilities(
            lambda x: self.utility * (utilities(self.common(x), costs) + self.bonus),
            PLAYERS,
            actions=nl.Box(self.own(0), self.own(UPPER)),
        )

    def own(self, common):
        return self.action * (common + self.shift)

    def common(self, own):
        return own / self.action - self.shift

    def learn(self, game, step, exponent, sigma):
        """The same play in any units."""
        steps = [nl.PowerSteps(step * each, exponent, 4) for each in self.action**2 / self.utility]
        noise = nl.AbsoluteNoise(sigma * self.utility / self.action)
        return nl.learn(game, nl.SGD(steps), noise, self.own(np.array([2.0, 9, 5])), rounds=2000, replicas=8)


COMMON = Units(np.ones(PLAYERS), np.zeros(PLAYERS), np.ones(PLAYERS), np.zeros(PLAYERS))


@st.composite
def other_units(draw):
    changed = np.arange(PLAYERS) == draw(st.integers(0, PLAYERS - 1))
    factors = st.sampled_from([1, 1e-6, 1e-3, 1e3, 1e6])
    offsets = st.sampled_from([0, -1e5, -300, 1e3, 1e5])
    return Units(*(np.where(changed, draw(kind), plain) for kind, plain in [(factors, 1.0), (offsets, 0.0)] * 2))


costs = st.integers(0, 10**6).map(lambda seed: np.random.default_rng(seed).uniform(1, 4, PLAYERS))
runs = st.tuples(
    st.sampled_from([1e-7, 3e-3, 0.03, 0.3]), st.sampled_from([0, 0.5, 0.8]), st.sampled_from([0, 0.05, 1.0])
)


def best_replies(utilities, costs, x):
    """By a fine grid and SciPy, with each player's gain."""

    def reply(player):
        def loss(action):
            return -utilities(np.where(np.arange(PLAYERS) == player, action, x), costs, np)[player]

        near = min(np.linspace(0, UPPER, 201), key=loss)
        found = minimize_scalar(loss, bounds=(max(near - 0.2, 0), min(near + 0.2, UPPER)), options={"xatol": 1e-9})
        return found.x, loss(x[player]) - found.fun

    return np.transpose([reply(player) for player in range(PLAYERS)])


@pytest.mark.parametrize("utilities", SOLVABLE)
@settings(max_examples=12)
@given(costs, other_units())
def test_solve_finds_the_same_equilibrium(utilities, costs, units):
    solution = nl.solve(units.game(utilities, costs))
    assert solution.converged
    x = units.common(solution.actions)
    np.testing.assert_allclose(x, nl.solve(COMMON.game(utilities, costs)).actions, atol=1e-6)
    assert best_replies(utilities, costs, x)[1].max() < 1e-7


@settings(max_examples=8)
@given(costs, other_units())
def test_solve_fails_in_any_units_where_there_is_no_equilibrium(costs, units):
    assert not nl.solve(units.game(pursuit, costs)).converged


@pytest.mark.parametrize("utilities", SOLVABLE)
@settings(max_examples=15)
@given(costs, other_units(), runs)
def test_outcomes_are_the_same_and_converged_ones_are_best_replies(utilities, costs, units, run):
    plain = COMMON.learn(COMMON.game(utilities, costs), *run)
    result = units.learn(units.game(utilities, costs), *run)
    assert result.outcome == plain.outcome
    if result.outcome == "converged":
        x = units.common(result.actions[0])
        # One replica may be 5% off, and the others' errors move a reply by at most as much again.
        np.testing.assert_allclose(x, best_replies(utilities, costs, x)[0], rtol=0.1)
        assert np.sqrt(np.mean(plain.distance**2)) <= 0.0101 * np.linalg.norm(plain.actions.mean(axis=0))
