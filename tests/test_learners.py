"""Every learner takes steps of every kind and converges, and each gradient learner follows its formula."""

import jax
import numpy as np
import optax
import pytest

import nashlearn as nl
from nashlearn.learners.learner import Turn
from nashlearn.learners.steps import GeometricSteps

ADAM = optax.chain(optax.clip_by_global_norm(1.0), optax.adam(0.3))  # the clipping would couple players
MOMENTUM = optax.sgd(0.5, momentum=0.5)
LEARNERS = {
    "sgd": nl.SGD,
    "optimistic": nl.Optimistic,
    "extragradient": nl.Extragradient,
    "halpern": nl.Halpern,
    "moving anchor": lambda steps: nl.MovingAnchor(steps, GeometricSteps(1e-3, -1e-3)),
    "adaptive": nl.Adaptive,
    "optax": lambda steps: nl.Optax(MOMENTUM, steps=steps),
    "optax in the normal map": lambda steps: nl.NormalMap(nl.Optax(ADAM, steps=steps), 0.5),
    "normal map": lambda steps: nl.NormalMap(nl.Optimistic(steps), 0.5),
    "payoff": lambda steps: nl.PayoffLearner(steps, 0.05, "residual", longest_move=0.05),
    "delayed": lambda steps: nl.Delayed(nl.SGD(steps), [0, 2, 1]),
    "intermittent": lambda steps: nl.Intermittent(nl.SGD(steps), 0.7),
}
every_learner = pytest.mark.parametrize("make", LEARNERS.values(), ids=LEARNERS)

# Unequal players whose effects on each other are lopsided. At EQUILIBRIUM one limit of each set binds.
TWIST = np.triu(np.random.default_rng(0).normal(size=(6, 6)), 3) / 4
A = TWIST - TWIST.T - np.eye(6)
EQUILIBRIUM, PUSH = np.array([0.7, 0.3, 0, 0.6, -0.8, 1]), np.array([0.2, 0.2, -0.3, 0.3, -0.4, 0.5])
GAME = nl.QuadraticGame(A, PUSH - A @ EQUILIBRIUM, [3, 2, 1], actions=[nl.Simplex(), nl.Ball(1), nl.Box(-1, 1)])
FREE = nl.QuadraticGame(A, -A @ EQUILIBRIUM, [3, 2, 1])
ROUNDS = 24


@jax.jit
def _replay(learner, space, x0, rates, normals, heard):
    def one_round(state, given):  # scan refuses a state that changes its shape or type
        turn = Turn(given[0], given[1], space, given[2])
        state, played = learner.tell(state, given[3], turn), learner.ask(state, turn)
        return state, (played, learner.iterate(state, space))

    return jax.lax.scan(one_round, learner.init(x0, space), (np.arange(ROUNDS), rates, normals, heard))[1]


def replay(learner, game=GAME, scale=1.0):
    """The plays and the iterates, given made-up feedback."""
    learner, random = learner.placed(game), np.random.default_rng(1)
    owners = np.arange(3) if learner.feedback == "payoff" else game.players.owners
    heard = scale * 3 * random.normal(size=(ROUNDS, len(owners)))
    normals = random.normal(size=(ROUNDS, learner.draws(game.space)))
    with jax.enable_x64(True):
        return np.array(
            _replay(learner, game.space, game.space.start(), learner.schedule(np.arange(ROUNDS)), normals, heard)
        )


def noise_for(learner, size):
    return nl.PayoffNoise(size / 100) if learner.feedback == "payoff" else nl.AbsoluteNoise(size)


@every_learner
def test_steps_of_every_kind(make):
    number, power = replay(make(0.05)), replay(make(nl.PowerSteps(0.1, 0.6, 2)))
    assert (number != power).any()
    np.testing.assert_array_equal(replay(make(lambda k: 0.05)), number)
    np.testing.assert_allclose(replay(make(lambda k: 0.1 / (k + 2) ** 0.6)), power, atol=1e-12)
    mixed = replay(make([0.05, nl.PowerSteps(0.1, 0.6, 2), lambda k: 0.05]))
    np.testing.assert_allclose(mixed, np.where(GAME.players.owners == 1, power, number), atol=1e-12)


@every_learner
def test_it_converges_and_new_numbers_do_not_compile(make, caplog):
    learner = make(nl.LinearDecay(0.3 if make is nl.Adaptive else 0.1, 4000) if make is not nl.Halpern else 0.1)
    result = nl.learn(GAME, learner, noise_for(learner, 0.03), rounds=4000)
    assert abs(result.actions - EQUILIBRIUM).max() < (0.08 if learner.feedback == "payoff" else 0.02)
    with jax.log_compiles():
        other = nl.learn(GAME, make(nl.PowerSteps(0.2)), noise_for(learner, 0.5), rounds=300, seed=5)
    assert "Compiling" not in caplog.text and (other.actions != result.actions).any()


def by_hand(name, step, k, x, memory):
    """One update of each method as the literature writes it."""
    v = FREE.gradient
    if name == "optimistic":
        return x + step(k) * (2 * v(x) - (v(x) if k == 0 else memory)), v(x)
    if name == "extragradient":
        return x + step(k) * v(x + 0.3 * v(x)), memory
    if name == "halpern":
        return x + step(k) * v(x) + (memory - x) / (k + 2), memory
    x = x + step(k) * (v(x) + 0.1 * (k + 1) * (memory - x))
    return x, memory + (1 - (k + 1) / (k + 2)) * (x - memory)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("optimistic", {}),
        ("extragradient", {"exploration": 0.3}),
        ("halpern", {}),
        ("anchor", {"pull": lambda k: 0.1 * (k + 1)}),
    ],
)
def test_the_update_is_the_formula(name, settings):
    step, x, memory = nl.PowerSteps(0.3), np.ones(6), np.ones(6)
    for k in range(7):
        x, memory = by_hand(name, step, k, x, memory)
    learner = LEARNERS.get(name, nl.MovingAnchor)(step, **settings)
    result = nl.learn(FREE, learner, x0=1, rounds=14 if name == "extragradient" else 7)
    assert learner.linear
    np.testing.assert_allclose(result.actions[0], x, atol=1e-13)


def test_optimism_does_not_take_its_missing_history_for_zero():
    result = nl.learn(nl.QuadraticGame([[-1]], 0), nl.Optimistic(0.1), x0=1, rounds=2, record="path")
    np.testing.assert_allclose(result.records["path"].ravel(), [1, 0.9, 0.82])


@pytest.mark.parametrize(
    "learner", [nl.Optimistic(0.3), nl.Extragradient(0.3), nl.Optimistic(), nl.Extragradient(), None]
)
def test_looking_ahead_solves_a_rotation(learner):
    result = nl.learn(nl.QuadraticGame([[0, 1], [-1, 0]], 0), learner, x0=1, rounds=2000)
    assert abs(result.actions).max() < 1e-12


@pytest.mark.parametrize("learner", [nl.SGD(0.1), nl.SGD()])
def test_plain_steps_on_a_rotation_are_reported(learner):
    assert nl.learn(nl.QuadraticGame([[0, 1], [-1, 0]], 0), learner, x0=1, rounds=300).status[0] == "moving away"


def test_halpern_finds_the_equilibrium_nearest_to_the_start():
    game = nl.QuadraticGame([[-1, -1], [-1, -1]], 2)
    result = nl.learn(game, nl.Halpern(), nl.AbsoluteNoise(0.1), x0=[3, 0], rounds=100_000)
    np.testing.assert_allclose(result.actions[0], [2.5, -0.5], atol=0.05)


def test_the_adaptive_step_ignores_the_units_of_each_utility():
    scaled = replay(nl.Adaptive(), scale=np.array([1e6, 1e6, 1e6, 1e-6, 1e-6, 3]))
    assert not nl.Adaptive().missing
    np.testing.assert_allclose(scaled, replay(nl.Adaptive()), atol=1e-12)


def test_optax_maximises():
    np.testing.assert_allclose(replay(nl.Optax(optax.sgd(0.05))), replay(nl.SGD(0.05)), atol=1e-12)


def test_the_normal_map_stays_on_a_limit_that_binds():
    game, noise = nl.QuadraticGame([[0]], -1, actions=nl.Box(0)), nl.AbsoluteNoise(2)
    plain, mapped = (
        nl.learn(game, each, noise, rounds=500, replicas=64) for each in (nl.SGD(0.05), nl.NormalMap(nl.SGD(0.05), 1))
    )
    assert (plain.actions > 0).mean() > 0.3 and (mapped.actions > 0).mean() < 0.05


@pytest.mark.parametrize(
    ("learner", "missing"),
    [
        (nl.Extragradient(exploration=0.1), ["steps"]),
        (nl.MovingAnchor(), ["steps", "pull"]),
        (nl.MovingAnchor(0.1), ["pull"]),
        (nl.MovingAnchor(nl.LinearDecay(0.3, 3000)), ["pull"]),
        (nl.MovingAnchor(pull=0.001), ["steps"]),
        (nl.NormalMap(), ["steps", "constant"]),
    ],
    ids=repr,
)
def test_what_is_missing_is_named_and_then_chosen(learner, missing):
    result = nl.learn(FREE, learner, nl.AbsoluteNoise(0.03), rounds=3000)
    assert learner.missing == missing and all(f"{name}=" in result.notes[0] for name in missing)
    assert abs(result.actions - EQUILIBRIUM).max() < 0.02


class Unconstrained(nl.Learner, listed=False):
    constraints = "none"

    def tell(self, state, feedback, turn):
        return state + turn.rates * feedback


def test_the_normal_map_gives_action_sets_to_a_learner_that_has_none():
    player = nl.Player(nl.NormalMap(Unconstrained(1.0), 1), 0, nl.Box(0, 1))
    player.tell(5)
    assert player.ask() == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nl.Extragradient(0.1, -1), "above 0"),
        (lambda: nl.NormalMap(0.1), "takes a learner"),
        (lambda: nl.NormalMap(nl.PayoffLearner()), "only payoffs"),
        (lambda: nl.NormalMap(constant=0), "constant must be above 0"),
        (lambda: nl.learn(GAME, Unconstrained(0.1)), r"only without action sets.*NormalMap\(Unconstrained"),
        (lambda: nl.Player(nl.Delayed(Unconstrained(0.1)), 0, nl.Box(0, 1)), "only without action sets"),
        (lambda: nl.learn(FREE, nl.Reallocate()), "needs action sets"),
        (lambda: nl.learn(FREE, nl.Learner(0.1)), "Define tell"),
        (lambda: nl.Optax(0.1), "optax.adam"),
        (lambda: nl.learn(GAME, nl.Optax(ADAM)), "Use NormalMap"),
        (lambda: nl.learn(FREE, nl.Optax(optax.lbfgs())), "needs more"),
        (lambda: nl.learn(FREE, nl.Optax(optax.noisy_sgd(0.1, key=0))), "random numbers"),
        (lambda: nl.learn(FREE, nl.MovingAnchor(0.1, [1, 2])), "2 entries for 3 players"),
    ],
)
def test_refusals_give_their_reason(call, message):
    with pytest.raises(nl.InputError, match=message):
        call()
