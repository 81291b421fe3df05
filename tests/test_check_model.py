import re

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import nashlearn as nl
from nashlearn.experiments.bundled import descriptions, example_file
from nashlearn.experiments.file import read_experiment

GAME = nl.QuadraticGame([[-2, 1], [-1, -2]], [4, 3], actions=nl.Box(0, 5))
TABLE = pd.DataFrame({"a": [1]})


@pytest.mark.parametrize("name", descriptions())
def test_our_models_keep_the_contract(name):
    nl.check_model(read_experiment(example_file(name)).model)


class Duopoly(nl.Game):
    """Its gradient is written by hand, and is right if `own_effect` is 1."""

    own_effect: float
    unit: float

    def __init__(self, own_effect, unit=1.0):
        super().__init__([1, 1], actions=nl.Box(0, 5))
        self.assign(own_effect=own_effect, unit=unit)

    def draw_field(self, x, key):
        return self.unit * (10 - x.sum() - self.own_effect * x)

    def draw_payoffs(self, x, key):
        return self.unit * x * (10 - x.sum())


@pytest.mark.parametrize(
    "game",
    [
        Duopoly(1.0, unit=1e-9),
        nl.Game.from_utilities(lambda x: 1e12 - abs(x - x.mean()) - x**2, [1, 1]),
        nl.Game.from_gradient(lambda x: -x, [1, 1]),
        nl.Game.from_black_box(lambda x: -(x**2), [1, 1]),
    ],
    ids=["tiny units", "a kink and a huge offset", "no utilities", "black box"],
)
def test_sound_games_pass(game):
    nl.check_model(nl.Model(game))


def variant(game=GAME, **members):
    return type("Faulty", (nl.Model,), members, listed=False)(game)


def finding(facts=None, tables=None):
    return variant(findings=lambda self, actions: nl.Findings(facts or {}, tables or {}))


def drawing(picture, answer):
    def draw(self, ax, actions):
        picture(ax)
        return answer

    return variant(draw=draw)


def unreadable(self, game: "Undefined"):  # noqa: F821
    self.game = game


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (variant(__init__=lambda self, game: None), "Pass a Game to super().__init__"),
        (variant(nl.Game.from_gradient(lambda x: 1 / x, [1])), "defined at its start: at (0) it gives (inf)"),
        (variant(Duopoly(0.0)), "gradient agrees with its utilities"),
        (variant(Duopoly(1.01, unit=1e-9)), "gradient agrees with its utilities"),
        (variant(GAME.replace(constant=0.41)), "declared constant holds: certify refutes 0.41"),
        (variant(findings=lambda self, actions: {}), "findings returned a dict"),
        (variant(findings=lambda self, actions: actions.fill(0)), "changed the actions"),
        (variant(findings=lambda self, actions: actions[2]), "findings can be written: it raised IndexError"),
        (finding(facts={"prices": jnp.ones(2)}), "the fact 'prices'"),
        (finding(tables={"flow/hour": TABLE}), "cannot give its name to a file"),
        (finding(tables={"units": TABLE, "Units": TABLE}), "only in letter case"),
        (finding(tables={"units": {"a": [1]}}), "Make it a pandas DataFrame"),
        (finding(tables={"units": TABLE[["a", "a"]]}), "two columns of one name"),
        (drawing(lambda ax: ax.plot([1]), None), "it returned None"),
        (drawing(lambda ax: ax.plot([1]), False), "drew but returned False"),
        (drawing(lambda ax: None, True), "left the axes empty"),
        (drawing(lambda ax: ax.text(0, 0, "$a__$"), True), "whether it drew: it raised ValueError"),
        (variant(own_learner=lambda self, rounds: 0.1), "own_learner returned 0.1"),
        (variant(own_learner=lambda self, rounds: nl.SGD(np.ones(3))), "own learner runs: it raised InputError"),
        (variant(nl.QuadraticGame([[-1]], 1), own_learner=lambda self, rounds: nl.SGD(1e200)), "without noise"),
        (variant(defaults={"Replicas": 1}), "'Replicas' is not one of its keys"),
        (variant(defaults={"replicas": 0}), "must be at least 1"),
        (variant(defaults={"x0": 9}), "x0 lies outside"),
        (variant(defaults={"record": ["paths"]}), "valid [run] table"),
        (variant(key_types={"gaem": str}), "key_types names 'gaem'"),
        (variant(__init__=unreadable), "name 'Undefined' is not defined"),
    ],
)
def test_each_broken_promise_is_named(model, message):
    with pytest.raises(nl.ContractError, match=f"^Faulty breaks the promise.*{re.escape(message)}"):
        nl.check_model(model)


def test_it_takes_an_instance():
    with pytest.raises(nl.InputError, match="takes a model"):
        nl.check_model(nl.CournotMarket)
