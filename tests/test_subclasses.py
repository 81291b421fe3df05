"""Users' own classes get a right answer or a refusal, never the figures of their parents."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nashlearn as nl
from nashlearn.analysis.coverage import Coverage
from nashlearn.analysis.noise_estimate import estimate_noise
from nashlearn.analysis.remarks import assess
from nashlearn.games.noise import Feedback, GradientNoise
from nashlearn.games.sets.action_set import ActionSet
from nashlearn.learners.steps import Steps

GAME = nl.QuadraticGame([[-1, 0.3], [0.3, -1]], 1)
FACTS = {"constant": 0.5, "distance": 3, "rounds": 100}


class Shaken(Feedback):
    def draws(self, game):
        return game.dimension

    def observe(self, game, x, normals, key):
        return game.draw_field(x, key) + normals


class Biased(nl.AbsoluteNoise):
    def observe(self, game, x, normals, key):
        return super().observe(game, x, normals, key) + 0.5


class Louder(nl.AbsoluteNoise):
    def variances(self, x, v):
        return 100 * super().variances(x, v)


class Mixed(GradientNoise):
    size: Any

    def terms(self):
        return self.size**2, None, 0.1


class Clipped(nl.SGD):
    def tell(self, state, feedback, turn):
        return super().tell(state, jnp.clip(feedback, -0.01, 0.01), turn)


class Halved(nl.SGD):
    def schedule(self, k):
        return self.steps(k) / 2


class Deaf(nl.NormalMap):
    def tell(self, state, feedback, turn):
        return state


class Whole(nl.Box):
    def project(self, points):
        return jnp.round(super().project(points))


class Wedge(ActionSet):
    """x[1] <= x[0]."""

    def stack(self, rows, size):
        return self

    def check(self, label):
        pass

    def project(self, points):
        return jnp.where(points[:, 1:] <= points[:, :1], points, points.mean(axis=1, keepdims=True))

    def inside(self, size):
        return np.array([[1.0, 0.0]])

    def bounds(self, size):
        return np.full((1, 2), -np.inf), np.full((1, 2), np.inf)


class Falling(Steps):
    slope: Any

    def __call__(self, k):
        return 0.1 - np.multiply.outer(k, self.slope)


@pytest.mark.parametrize("noise", [Shaken(), Biased(0.1), Louder(0.1)])
def test_feedback_of_ones_own_gets_no_formula(noise):
    random = nl.Game.from_gradient(lambda x, key: jax.random.normal(key, (2,)) - x, 2)
    for call in (
        lambda: nl.predict(GAME, nl.SGD(0.1), noise),
        lambda: nl.bound(nl.SGD(0.1), noise, **FACTS),
        lambda: Coverage(GAME, noise).bound(nl.SGD(0.1), 100),
        lambda: nl.plan(GAME, noise, target=0.1, basis="exact"),
        lambda: nl.plan(GAME, noise, target=0.1, basis="proved"),
        lambda: estimate_noise(random, noise),
    ):
        with pytest.raises(nl.InputError, match=type(noise).__name__):
            call()


def test_feedback_of_ones_own_is_planned_by_simulation():
    plan = nl.plan(GAME, Shaken(), target=0.05)
    run = nl.learn(GAME, plan.learner, Shaken(), rounds=plan.rounds, replicas=2000).mean()
    assert plan.basis == "simulated" and run.low[-1] < 0.05


def test_subclasses_that_change_only_sizes_are_predicted():
    settings = GAME, Halved(0.4), Mixed(0.5), 0, 50
    run = nl.learn(*settings, replicas=4000).mean()
    assert abs(nl.predict(*settings).mean_squared_residual[-1] - run.mean[-1]) < 4 * run.standard_error[-1]


def test_a_learner_of_ones_own_inherits_no_prediction_or_bound():
    with pytest.raises(nl.InputError, match="Clipped"):
        nl.predict(GAME, Clipped(0.1))
    for learner in (Clipped(0.1), Halved(0.1), Deaf(nl.SGD(0.1), 0.5), nl.NormalMap(Clipped(0.1), 0.5)):
        with pytest.raises(nl.InputError, match="No bound is proved"):
            nl.bound(learner, **FACTS, gradient_norm=0)
    assert not assess(GAME, Clipped(0.1), None, None, nl.learn(GAME, Clipped(0.1), rounds=10)).curves


def test_a_set_of_ones_own_inherits_no_bound():
    game = nl.QuadraticGame(-np.eye(2), 0.4, actions=Whole(0, 3))
    with pytest.raises(nl.InputError, match="Whole is not known"):
        Coverage(game).bound(nl.SGD(0.1), 100)


def test_certify_claims_of_a_set_of_ones_own_only_what_it_can_see():
    drifting = nl.certify(nl.QuadraticGame(np.zeros((2, 2)), [-1, 1], [2], actions=Wedge()))
    assert drifting.verdict == "proved" and drifting.equilibrium_exists is not False  # every (t, t) is one
    pushing = nl.certify(nl.QuadraticGame([[1, -1], [-1, 1]], 0, [2], actions=Wedge()))
    assert pushing.verdict == "refuted" and all(x[1] <= x[0] for x in pushing.witness)


def test_a_game_that_changes_its_matrix_gradient_is_not_predicted():
    class Saturated(nl.QuadraticGame):
        def __init__(self):
            super().__init__(-np.eye(2), 1)

        def draw_field(self, x, key):
            return jnp.tanh(super().draw_field(x, key))

    with pytest.raises(nl.InputError, match="Saturated"):
        nl.predict(Saturated(), nl.SGD(0.1))


def test_steps_of_ones_own_are_checked_at_every_round():
    assert nl.learn(GAME, nl.SGD(Falling(0.001)), rounds=100).status[0] == "ok"
    with pytest.raises(nl.InputError, match=r"Falling gives -.* at k = 10[01]"):
        nl.learn(GAME, nl.SGD(Falling(0.001)), rounds=200)
    with pytest.raises(nl.InputError, match="differ by player"):
        nl.bound(nl.SGD(Falling(np.array([0, 1e-4]))), **FACTS)


def test_default_steps_by_player_are_predicted_and_get_no_bound():
    units = np.array([1, 1e4])
    game, noise = nl.QuadraticGame(GAME.A * np.outer(units, units), units), nl.AbsoluteNoise(units / 3)
    found = nl.predict(game, None, noise, rounds=100, replicas=2000)
    run = nl.learn(game, found.learner, noise, rounds=100, replicas=2000).mean()
    assert abs(found.mean_squared_residual[-1] - run.mean[-1]) < 4 * run.standard_error[-1]
    for learner in (found.learner, nl.NormalMap(nl.SGD(0.1), [0.5, 0.1])):
        with pytest.raises(nl.InputError, match="differ by player"):
            nl.bound(learner, **FACTS, gradient_norm=0)


@pytest.mark.parametrize(
    ("base", "declared", "message"),
    [
        (nl.Learner, {"constraints": "box"}, r"constraints must be one of \['any', .*not 'box'"),
        (nl.Learner, {"feedback": "payoffs"}, "feedback must be one of"),
        (nl.Learner, {"static": "steps"}, "static must be a tuple"),
        (nl.Box, {"per_player": ("hight",)}, "per_player lists 'hight', which is not a field"),
    ],
)
def test_a_slip_in_a_class_variable_is_refused_at_once(base, declared, message):
    with pytest.raises(nl.InputError, match=message):
        type("Slip", (base,), declared)


class Worded(nl.SGD):
    norm: str = "euclidean"


class Unfinished(nl.SGD):
    def __post_init__(self):
        pass


class Blind(nl.SGD):
    feedback = "payoff"


class Silent(GradientNoise):
    size: float


@pytest.mark.parametrize(
    ("learner", "noise", "message"),
    [
        (nl.Delayed(Worded(0.1)), None, r'Worded holds a word.*static = \("norm",\)'),
        (Unfinished(0.1), None, r"must call super\(\).__post_init__"),
        (nl.Homing(Blind(0.1)), None, "Homing takes a learner from gradients or a PayoffLearner"),
        (nl.SGD(0.1), Silent(1.0), "Silent adds no noise"),
    ],
)
def test_an_incomplete_class_is_told_what_it_lacks(learner, noise, message):
    with pytest.raises(nl.InputError, match=message):
        nl.learn(GAME, learner, noise, rounds=10)
