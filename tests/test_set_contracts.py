"""Every set and noise model keeps its contract, and each promise can be broken."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from docstring_examples import first_call
from own_parts import CommonShock, Disc, Ellipsoid, HalfSpace, MeterNoise, Shifted

import nashlearn as nl
from nashlearn.contracts import action_sets
from nashlearn.core import registry
from nashlearn.core.inheritance import is_built_in
from nashlearn.games.sets.action_set import FittedProbes

INF = np.inf
SETS = [
    nl.Box([0, -INF, 2], [1, 3, 2]),
    nl.Ball([0, 2e4]),
    nl.Simplex(1e-3),
    nl.Budget([0, -INF, 1], [2, 0.5, 4], 2.5),
    Ellipsoid([1, 2, 0.05]),
    HalfSpace([1, 1, 1], 2),
    Disc(),
    Shifted(1, [5, 0, -2]),
]
NOISES = [
    nl.Feedback(),
    nl.AbsoluteNoise([1, 0, 3], df=3),
    nl.RelativeNoise(0.3, df=9),
    nl.AffineNoise(0.5, 2),
    nl.PayoffNoise([0.1, 2]),
    CommonShock(0.3),
    MeterNoise(0.1, 0.2),
]


def not_among(examples, base):
    """The classes of ours that are checked on the examples in their docstrings. `Ball` and `PayoffNoise` always are."""
    ours = {cls for cls in registry.members(base).values() if is_built_in(cls)}
    unlisted = ours - set(map(type, examples)) | ours & {nl.Ball, nl.PayoffNoise}
    return sorted(unlisted, key=registry.name_of)


@pytest.mark.parametrize("cls", not_among(SETS, nl.ActionSet))
def test_the_set_in_a_docstring_keeps_its_contract(cls):
    action_set, rows, size = first_call(cls, "stack")
    nl.check_action_set(action_set, size, players=rows if rows > 1 else None)


@pytest.mark.parametrize("cls", not_among(NOISES, nl.Feedback))
def test_the_noise_in_a_docstring_keeps_its_contract(cls):
    noise, *_ = first_call(cls, "__init__")
    nl.check_noise(noise)


@pytest.mark.parametrize("action_set", SETS, ids=lambda each: type(each).__name__)
def test_sets_keep_their_contract(action_set):
    nl.check_action_set(action_set, 3)


@pytest.mark.parametrize("noise", NOISES, ids=repr)
def test_noise_keeps_its_contract(noise):
    nl.check_noise(noise)


def test_noise_is_checked_apart_from_a_games_own_draws():
    game = nl.Game.from_gradient(lambda x, key: jax.random.normal(key, (2,)) - x, 2)
    nl.check_noise(nl.RelativeNoise(0.5), game, [1, 2])


def variant(base, **changes):
    """A subclass that keeps all the closed forms of its base, however it projects."""
    return type("Broken", (base,), {"same_set": True, "__module__": __name__} | changes)


def ball_with(**changes):
    return variant(nl.Ball, **changes)(1)


def box_with(**changes):
    return variant(nl.Box, **changes)([0, 1, 2], [1, 3, 5])


def clipped(self, points):
    return nl.Box.project(self, points)


class Lengthened(nl.ActionSet):
    """Its field is right for a whole row, and wrong once equal entries are replaced by one."""

    sides: float
    per_coordinate: ClassVar = ("sides",)
    broadcasts: ClassVar = True

    def project(self, points):
        return jnp.minimum(points, self.sides.sum(axis=1, keepdims=True))


BROKEN_SETS = {
    "one row for each player": ball_with(stack=lambda self, rows, size: self.replace(radius=np.ones(1))),
    "compiles": ball_with(project=lambda self, points: np.clip(np.asarray(points), -1, 1)),
    "same shape": ball_with(project=lambda self, points: points[0]),
    "finite": ball_with(project=lambda self, points: points / jnp.linalg.norm(points, axis=1, keepdims=True)),
    "stays where it is": ball_with(project=lambda self, points: points / 2),
    "nearest point of a convex": box_with(project=lambda self, points: jnp.round(clipped(self, points))),
    "projected alone": ball_with(project=lambda self, points: jnp.minimum(points, len(points))),
    "NaN": box_with(project=lambda self, points: jnp.fmin(jnp.fmax(points, self.lower), self.upper)),
    "engine": Lengthened(1.0),
    "inside": ball_with(inside=lambda self, size: np.ones((1, size))),
    "bounds": ball_with(bounds=lambda self, size: (np.zeros((1, size)), np.ones((1, size)))),
    "as a box": ball_with(is_box=True),
    "and a total": ball_with(fixed_total=True),
    "depth is not positive": box_with(strictly_convex=True),
    "depth agrees": ball_with(depth=lambda self, points: 2 - np.linalg.norm(points, axis=1)),
    "tangent": ball_with(tangent=lambda self, size: lambda vectors: vectors * [1, 1, 0]),
    "is_flat gives": ball_with(is_flat=lambda self, size: True),
    "derivative": ball_with(derivative=lambda self, points, nearest: np.copy),
    "reach": ball_with(reach=lambda self, points, directions: np.ones(len(points))),
    "linear_maximum": ball_with(linear_maximum=lambda self, directions: abs(directions).sum(axis=1)),
    "samples": ball_with(sample=lambda self, generator, rows, size: generator.normal(size=(rows, size))),
    "within": ball_with(within=lambda self, lower, upper: self),
    "probes": ball_with(fit_probes=lambda self, radius, signs: FittedProbes(self, radius, radius * signs)),
}


@pytest.mark.parametrize("words", BROKEN_SETS)
def test_each_promise_of_a_set_can_be_broken(words, monkeypatch):
    # Each new class compiles again, so leave out the checks that compile, unless it is their turn.
    slow = [wording for wording in action_sets.PROMISES if wording.startswith(("the engine", "reach", "linear"))]
    for wording in slow:
        if words not in wording:
            monkeypatch.setitem(action_sets.PROMISES, wording, lambda trial: None)
    with pytest.raises(nl.ContractError, match=f"breaks the promise that .*{words}"):
        nl.check_action_set(BROKEN_SETS[words], 3)


def shock_with(**changes):
    return variant(CommonShock, **changes)(1.0)


def seeing(error):
    return shock_with(observe=lambda self, game, x, normals, key: game.draw_field(x, key) + error(normals))


BROKEN_NOISES = [
    ("whole number", shock_with(draws=lambda self, game: 1.5)),
    ("right shape", shock_with(kind="payoff")),
    ("compiles", seeing(lambda normals: float(normals[0]))),
    ("only the draws", seeing(lambda normals: normals[1])),
    ("only the draws", seeing(lambda normals: np.random.default_rng().normal())),
    ("not always finite", seeing(lambda normals: jnp.sqrt(normals[0]))),
    ("centred", seeing(lambda normals: normals[0] + 0.1)),
    ("declared variance", seeing(lambda normals: 1.1 * normals[0])),
    ("declared variance", seeing(lambda normals: 0.9 * normals[0])),
    ("in JAX", shock_with(variance=lambda self, game, x, v: 3 + 0 * float(x[0]))),
    ("terms", shock_with(terms=lambda self: (1.0, None, None))),
]


@pytest.mark.parametrize(("words", "noise"), BROKEN_NOISES, ids=[words for words, _ in BROKEN_NOISES])
def test_each_promise_of_a_noise_can_be_broken(words, noise):
    with pytest.raises(nl.ContractError, match=f"Broken breaks the promise that .*{words}"):
        nl.check_noise(noise)
