"""A user's own learner, steps, set, noise and model work wherever ours do, and are found by their names."""

import multiprocessing
import subprocess
import sys
import types
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import nashlearn as nl
from nashlearn.applications.model import Model
from nashlearn.cli._learner_table import learner_table
from nashlearn.core import registry
from nashlearn.core.inheritance import is_built_in
from nashlearn.core.spelling import canonical
from nashlearn.experiments.file import build_learner, read_document, read_experiment
from nashlearn.experiments.sweep_file import sweep_file
from nashlearn.games.noise import Feedback
from nashlearn.games.sets.action_set import ActionSet
from nashlearn.learners.line_up import line_up

CLASSES = """
import jax.numpy as jnp
import numpy as np

import nashlearn as nl
from nashlearn.applications.model import Model
from nashlearn.games.noise import Feedback
from nashlearn.games.sets.action_set import ActionSet


class SlowCoach(nl.Learner):
    memory: float = 0.5

    def init(self, x0, space):
        return x0, jnp.zeros_like(x0)

    def iterate(self, state, space):
        return state[0]

    def tell(self, state, feedback, turn):
        x, velocity = state
        velocity = self.memory * velocity + feedback
        return turn.space.project(x + turn.rates * velocity), velocity


class TableSteps(nl.Steps, name="look-up"):
    values: np.ndarray

    def __call__(self, k):
        return np.take(self.values, k, mode="clip")


class Ceiling(ActionSet):
    height: float

    def project(self, points):
        return jnp.minimum(points, self.height[:, None])


class TiltNoise(Feedback):
    tilt: float

    def observe(self, game, x, normals, key):
        return game.draw_field(x, key) + self.tilt


class PondModel(Model):
    def __init__(self, fish: float):
        super().__init__(nl.QuadraticGame(-np.eye(2), [1, fish]))


game = nl.QuadraticGame(-np.eye(2), [1, 2])
"""
EXTENSIONS = 'extensions = ["mine.py"]\n'
QUADRATIC = '[game]\nkind = "quadratic"\nA = [[-1, 0], [0, -1]]\nb = [1, 2]\n'
PYTHON = '[game]\nkind = "python"\nmodule = "mine.py"\n'
LEARNER = '[learner]\nmethod = "slow-coach"\nsteps = { kind = "look-up", values = [0.3, 0.2] }\n'
RUN = "[run]\nrounds = 100\nreplicas = 1\n"
FAMILIES = (nl.Learner, nl.Steps, ActionSet, Feedback, Model)


def forget_users_classes():
    registry._defined[:] = filter(is_built_in, registry._defined)


@pytest.fixture(autouse=True)
def _as_in_a_new_process():
    """These tests do not see the classes of others, nor others theirs."""
    others = [cls for cls in registry._defined if not is_built_in(cls)]
    forget_users_classes()
    yield
    forget_users_classes()
    registry._defined.extend(others)


def define(text=CLASSES, module="notebook"):
    names = {"__name__": module, "nl": nl}
    exec(text, names)
    return types.SimpleNamespace(**names)


@pytest.fixture
def experiment(tmp_path):
    def write(text, classes=CLASSES):
        (tmp_path / "mine.py").write_text(classes)
        (tmp_path / "pond.toml").write_text(text)
        return tmp_path / "pond.toml"

    return write


@pytest.mark.parametrize("base", FAMILIES)
def test_each_of_our_names_is_unique_and_part_of_an_exported_class_name(base):
    """The registry relies on the latter to import only what a name needs."""
    listed = {name: cls for name, cls in registry.members(base).items() if is_built_in(cls)}
    assert all(canonical(name) in canonical(cls.__name__) for name, cls in listed.items())
    assert all(getattr(nl, cls.__name__) is cls for cls in listed.values())
    names = [registry.name_of(cls) for cls in registry.defined(base) if is_built_in(cls)]
    assert len(set(names)) == len(names)


def test_the_words_of_the_first_release_stay():
    words = {
        nl.Learner: "sgd optimistic extragradient halpern moving-anchor adaptive payoff normal-map "
        "delayed intermittent",
        nl.Steps: "power linear geometric warm-up scaled",
        ActionSet: "box simplex budget ball",
        Feedback: "absolute relative affine payoff",
        Model: "quadratic cournot network charging power-control routing regression",
    }
    for base, text in words.items():
        assert set(text.split()) <= set(registry.members(base))
    assert not {"wrapper", "homing", "optax", "water-fill"} & set(registry.members(nl.Learner))


def test_finding_a_model_imports_no_other():
    program = (
        "import sys; from nashlearn.applications.model import Model; from nashlearn.core import registry;"
        "registry.find(Model, 'cournot', 'kind'); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "applications.market" in modules
    assert not any(f"applications.{other}" in modules for other in ("routing", "network", "charging", "regression"))


def test_the_latest_definition_has_the_name_unless_it_is_ours():
    define()
    later = define(CLASSES + "class SGD(SlowCoach): pass\nclass _Inner(SlowCoach): pass")
    assert type(build_learner({"method": "Slow Coach"})) is later.SlowCoach
    assert type(build_learner({"method": "sgd"})) is nl.SGD
    with pytest.raises(nl.InputError, match=r"Choose from: .*slow-coach") as refusal:
        build_learner({"method": "_Inner"})
    assert "inner" not in str(refusal.value).partition("Choose")[2]
    with pytest.raises(nl.InputError, match="letters, digits and hyphens"):
        define("class Odd(nl.Learner, name='a b'): pass")


def test_only_a_class_that_asks_joins_the_line_up():
    define("class Quiet(nl.SGD): pass\nclass Keen(nl.SGD): line_up = 1000")
    ours = ["SGD", "Optimistic", "Extragradient", "Halpern", "MovingAnchor", "Adaptive"]
    labels = list(line_up("gradient"))
    assert labels[:6] == ours and labels[-1] == "Keen" and "Quiet" not in labels
    assert list(line_up("payoff"))[:3] == ["orthogonal probes", "residual probes", "one-point probes"]


def test_a_new_learner_works_in_the_library(tmp_path):
    mine = define()
    settings = {"noise": nl.AbsoluteNoise(0.01), "rounds": 300}
    result = nl.learn(mine.game, mine.SlowCoach(), **settings)  # its steps are chosen
    np.testing.assert_allclose(result.actions[0], [1, 2], atol=0.01)
    result.save(tmp_path / "result.nc")
    assert nl.load(tmp_path / "result.nc").settings["learner"] == repr(result.learner)
    assert build_learner({"method": "slow-coach", "steps": 0.1, "memory": 0.3}).memory == 0.3
    assert learner_table(mine.SlowCoach(0.1)) == '[learner]\nmethod = "slow-coach"\nsteps = 0.1\nmemory = 0.5'

    learner = mine.SlowCoach(0.1)
    whole = nl.learn(mine.game, learner, **settings).actions
    nl.learn(mine.game, learner, **settings | {"rounds": 100}, checkpoint=tmp_path / "run.nc")
    resumed = nl.learn(mine.game, learner, **settings, checkpoint=tmp_path / "run.nc").actions
    np.testing.assert_array_equal(resumed, whole)
    edited = define(CLASSES.replace("+ feedback", "+ 2 * feedback"))
    with pytest.raises(nl.InputError, match="another run"):
        nl.learn(mine.game, edited.SlowCoach(0.1), **settings, checkpoint=tmp_path / "run.nc")

    compared = nl.compare(mine.game, [learner], replicas=1, **settings)
    np.testing.assert_array_equal(compared.results["SlowCoach"].actions, whole)
    swept = nl.sweep(mine.game, {"learner.memory": [0.1, 0.5]}, learner=learner, **settings)
    np.testing.assert_array_equal(swept["actions"].sel(memory=0.5), whole)


def test_a_saved_player_loads_wherever_its_classes_are_defined(tmp_path):
    mine = define()
    learner = nl.Delayed(mine.SlowCoach(mine.TableSteps(np.array([0.3, 0.2])), 0.25))
    player = nl.Player(learner, [0, 0], mine.Ceiling(0.4))
    player.tell([1, 2])
    player.save(path := tmp_path / "player.nc")

    forget_users_classes()
    with pytest.raises(nl.InputError, match=r"steps 'look-up', whose class is not defined.*path, learner=Delayed"):
        nl.Player.load(path)
    with pytest.raises(nl.InputError, match=r"action set 'ceiling'.*actions=Ceiling\(height=0.4\)"):
        nl.Player.load(path, learner)
    with pytest.raises(nl.InputError, match="another action set"):
        nl.Player.load(path, learner, mine.Ceiling(0.5))
    given = nl.Player.load(path, learner, mine.Ceiling(0.4))

    define(CLASSES.replace("memory", "inertia"))
    with pytest.raises(nl.InputError, match="SlowCoach does not take its saved settings"):
        nl.Player.load(path)
    define(CLASSES.replace("SlowCoach(nl.Learner", 'Renamed(nl.Learner, name="slow-coach"'), "another_module")
    found = nl.Player.load(path)
    for each in (player, given, found):
        each.tell([3, 4])
        np.testing.assert_allclose(each.ask(), [0.2, 0.4])
    assert isinstance(found.learner.learner.steps.values, np.ndarray)


def test_a_saved_player_is_never_given_another_class_of_the_same_name(tmp_path):
    path = tmp_path / "player.nc"
    shadow = define("class SGD(nl.SGD): pass")
    nl.Player(shadow.SGD(0.1), 0).save(path)
    assert type(nl.Player.load(path).learner) is shadow.SGD
    define("class SGD(nl.Halpern): pass", "another_module")
    nl.Player(shadow.SGD(0.1), 0).save(path)
    with pytest.raises(nl.InputError, match="SGD, which is code"):
        nl.Player.load(path)


def test_every_table_can_name_an_extension(experiment):
    tables = 'actions = { kind = "ceiling", height = 1.5 }\n[noise]\nkind = "tilt"\ntilt = 0.25\n'
    read = read_experiment(experiment(EXTENSIONS + QUADRATIC + tables + LEARNER + RUN))
    np.testing.assert_allclose(nl.learn(read.game, **read.settings).actions[0], [1.25, 1.5])
    pond = read_experiment(experiment(EXTENSIONS + '[game]\nkind = "pond"\nfish = 3\n'))
    assert type(pond.model).__name__ == "PondModel"


def test_the_command_line_knows_the_classes_of_a_python_game(experiment, cli):
    file = experiment(PYTHON + LEARNER + RUN)
    np.testing.assert_allclose(cli("run", file, "--json").data["actions"], [1, 2])
    compared = cli("compare", file, "--method", "slow-coach", "--json").data
    assert compared["best"] == "SlowCoach"


def test_a_sweep_sends_extensions_to_workers_and_notices_an_edit(experiment, tmp_path):
    text = EXTENSIONS + QUADRATIC + LEARNER + RUN + '[sweep]\n"learner.memory" = [0.1, 0.5]\n'

    def sweep(classes, executor=None):
        file = experiment(text, classes)
        return sweep_file(file, read_document(file), tmp_path / "cells", executor)

    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        first = sweep(CLASSES, pool)
    np.testing.assert_allclose(first["actions"].squeeze(), [[1, 2], [1, 2]], rtol=1e-6)
    assert sweep(CLASSES)["reused"].all()
    assert not sweep(CLASSES.replace("+ feedback", "+ 2 * feedback"))["reused"].any()


@pytest.mark.parametrize(
    ("head", "classes", "message"),
    [
        ('extensions = ["absent"]\n', "", r"pond.toml, extensions: there is no file .*absent.py"),
        ('extensions = "mine.py"\n', "", "extensions is 'mine.py'.*list"),
        (EXTENSIONS, "x = 1\nx / 0\n", "extensions: .*mine.py, line 2: ZeroDivisionError"),
        (EXTENSIONS, "class (", r"SyntaxError.*line 1"),
        (EXTENSIONS, "raise SystemExit", "line 1: SystemExit"),
        ("", "", r"\[learner\]: unknown method 'slow-coach'"),
    ],
)
def test_errors_name_the_file_and_the_line(experiment, head, classes, message):
    with pytest.raises(nl.InputError, match=message):
        read_experiment(experiment(head + QUADRATIC + LEARNER, classes))


def test_an_extension_is_told_that_a_name_is_ours(experiment):
    file = experiment(EXTENSIONS + QUADRATIC + '[learner]\nmethod = "sgd"', CLASSES + "class Sgd(SlowCoach): pass")
    with pytest.warns(UserWarning, match="'sgd' means nashlearn's SGD, not your class Sgd"):
        assert type(read_experiment(file).learner) is nl.SGD
