import os
import subprocess
import sys

import numpy as np
import published
import pytest

import nashlearn as nl
from nashlearn.engine.simulation import local

SMALL = """
[game]
kind = "quadratic"
A = [[-1, 0.5], [-0.5, -1]]
b = [1, 2]
[noise]
kind = "absolute"
sigma = 0.1
[learner]
steps = { scale = 0.5, exponent = 0.6, offset = 2 }
[run]
rounds = 500
replicas = 4
"""


@pytest.fixture
def small(tmp_path):
    (tmp_path / "small.toml").write_text(SMALL)
    return tmp_path / "small.toml"


def test_help_loads_no_heavy_library():
    script = "import sys, nashlearn.cli; print({'jax', 'numpy', 'pydantic', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_demo_ends_within_one_percent_of_the_published_equilibrium(cli, tmp_path):
    reply = cli("run", "--example", "cournot", "--json")
    assert reply.exit_code == 0 and reply.data["outcome"] == "converged"
    result = nl.load(tmp_path / reply.data["folder"] / "result.nc")
    assert abs(result.actions / published.COURNOT - 1).max() < 0.01
    np.testing.assert_allclose(reply.data["actions"], result.actions.mean(axis=0))
    assert (tmp_path / reply.data["folder"] / "convergence.png").read_bytes().startswith(b"\x89PNG")


def test_an_example_is_listed_copied_and_run(cli, tmp_path):
    assert "many-equilibria" in cli("examples").stdout
    assert cli("examples", "many-equilibria").exit_code == 0
    assert "already exists" in cli("examples", "many-equilibria").stderr
    reply = cli("run", "many-equilibria/experiment.toml", "--rounds", "1e4", "--replicas", 32, "--seed", 5)
    assert "10,000 rounds, 32 replicas, seed 5" in reply.stdout and "proved" in reply.stdout
    actions = nl.load(tmp_path / "nashlearn-results/many-equilibria/result.nc").actions
    assert actions.mean(axis=1).std() > 5 * np.diff(actions).std(axis=0).max()  # spread along the line, not across it


def test_earlier_results_are_never_replaced_unasked(cli, small, tmp_path):
    assert cli("run", small, "--json").data["folder"] != cli("run", small, "--json").data["folder"]
    cli("run", small, "--out", "mine")
    refused = cli("run", small, "--out", "mine", "--seed", 1)
    assert refused.exit_code == 2 and "--overwrite" in refused.stderr
    assert nl.load(tmp_path / "mine/result.nc").settings["seed"] == 0
    cli("run", small, "--out", "mine", "--seed", 1, "--overwrite")
    assert nl.load(tmp_path / "mine/result.nc").settings["seed"] == 1


def test_a_stopped_run_resumes_and_a_finished_one_extends(cli, small, tmp_path, monkeypatch):
    def stopping(self, threads, stages=local.Simulation.stages):
        yield next(stages(self, threads))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(local, "FIRST_STAGE_WORK", 1e4)
        patch.setattr(local.Simulation, "stages", stopping)
        stopped = cli("run", small, "--out", "mine")
    assert stopped.exit_code == 130 and 0 < nl.load(tmp_path / "mine/partial.nc").rounds[-1] < 500
    resumed = cli("run", small, "--out", "mine", "--json")
    assert "Resuming" in resumed.stderr and resumed.data["actions"] == cli("run", small, "--json").data["actions"]
    extended = cli("run", small, "--rounds", 900, "--checkpoint", "mine/checkpoint.nc", "--json")
    assert extended.data["actions"] == cli("run", small, "--rounds", 900, "--json").data["actions"]


def test_a_run_replaces_only_its_own_partial_result(cli, small, tmp_path, monkeypatch):
    def stopping(self, threads, stages=local.Simulation.stages):
        yield next(stages(self, threads))
        raise KeyboardInterrupt

    def seeds():
        return {file.name: nl.load(file).settings["seed"] for file in tmp_path.glob("mine/partial*")}

    with monkeypatch.context() as patch:
        patch.setattr(local, "FIRST_STAGE_WORK", 1e4)
        patch.setattr(local.Simulation, "stages", stopping)
        for seed in (1, 2):
            stopped = cli("run", small, "--out", "mine", "--seed", seed)
        assert "partial-2.nc" in stopped.stderr
        assert cli("run", small, "--out", "mine", "--seed", 1).exit_code == 130
    assert seeds() == {"partial.nc": 1, "partial-2.nc": 2}
    assert cli("run", small, "--out", "mine", "--seed", 2).exit_code == 0
    assert seeds() == {"partial.nc": 1}


def test_a_diverging_run_exits_with_one(cli, small):
    small.write_text(SMALL.replace("{ scale = 0.5, exponent = 0.6, offset = 2 }", "9"))
    reply = cli("run", small, "--json")
    assert reply.exit_code == 1 and reply.data["status"] == ["diverged"] * 4 and reply.data["actions"] == [None, None]


def test_a_file_as_windows_saves_it_and_people_type_it(cli, small):
    expected = cli("run", small, "--json").data["actions"]
    typed = SMALL.replace("[game]", "[Game]").replace('kind = "absolute"', 'Kind = "Absolute"').replace("500", "5e2")
    small.write_text(typed.replace("A =", "a =").replace("sigma", "SIGMA"), encoding="utf-8-sig", newline="\r\n")
    assert cli("run", small, "--json").data["actions"] == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rounds", "rouds", "[run]: unknown key 'rouds'. Did you mean 'rounds'?"),
        ("[noise]", "[nois]", "Did you mean 'noise'?"),
        ("sigma = 0.1", "", "[noise]: the key 'sigma' is missing"),
        ("sigma = 0.1", "sigma = -1", "negative"),
        ("sigma = 0.1", "sigma = true", "sigma"),
        ("sigma = 0.1", "sigma = 0,1", "line 8"),
        ("exponent", "exponnt", "[learner]: steps: unknown key 'exponnt'"),
        ('"quadratic"', '"quadratik"', "Did you mean 'quadratic'?"),
        ("b = [1, 2]", "b = [1, nan]", "b[1] is nan"),
        ("b = [1, 2]", "actions = { lower = 2, upper = 1 }", "player 0 is empty"),
        ("b = [1, 2]", "b = " + "[" * 5000 + "]" * 5000, "nested too deeply"),
        ("replicas = 4", "replicas = -4", "replicas"),
        ("replicas = 4", "replicas = 1e9", "memory"),
        ("replicas = 4", "x0 = [1, 2, 3]", "x0 has shape"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_exits_with_two_and_names_its_cause(cli, small, tmp_path, old, new, message):
    small.write_text(SMALL.replace(old, new))
    reply = cli("run", small, "--json")
    assert reply.exit_code == 2 and message in reply.stderr and message in reply.data["error"]
    assert list(tmp_path.iterdir()) == [small]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("print('hello')\n1 / 0", "mine.py, line 2: ZeroDivisionError"),
        ("game = (", "SyntaxError"),
        ("import sys\nsys.exit(0)", "mine.py, line 2: SystemExit"),
        ("other = 1", "must define 'game'"),
        ("import numpy, nashlearn\ngame = nashlearn.Game.from_gradient(lambda x: numpy.log(x), 2)", "jax.numpy"),
    ],
)
def test_a_fault_in_the_users_module_is_named(cli, tmp_path, code, message):
    (tmp_path / "mine.py").write_text(code)
    (tmp_path / "mine.toml").write_text('[game]\nkind = "python"\nmodule = "mine.py"')
    reply = cli("run", "mine.toml", "--json")
    assert reply.exit_code == 2 and message in reply.data["error"]


def test_a_folder_stands_for_its_experiment_file(cli):
    cli("examples", "electricity")
    assert cli("certify", "electricity", "--json").data["verdict"] == "proved"


def test_a_name_that_the_terminal_cannot_encode_is_escaped():
    script = "import nashlearn.cli as cli; cli.app.command('hello')(lambda: print('Zo\\xeb')); cli.main()"
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert subprocess.check_output([sys.executable, "-c", script, "hello"], env=environment).strip() == rb"Zo\xeb"


def test_stopping_a_comparison_promises_no_result(cli, small, monkeypatch):
    def stopping(self, threads, stages=local.Simulation.stages):
        yield next(stages(self, threads))
        raise KeyboardInterrupt

    monkeypatch.setattr(local, "FIRST_STAGE_WORK", 1e4)
    monkeypatch.setattr(local.Simulation, "stages", stopping)
    reply = cli("compare", small)
    assert reply.exit_code == 130 and "not kept" in reply.stderr


def test_missing_input(cli):
    assert "no experiment file" in cli("run", "absent.toml").stderr
    assert "Choose from" in cli("run", "--example", "absent").stderr
    assert cli("run").exit_code == 2
