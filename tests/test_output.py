"""No command loses what is in its folder."""

import errno
import hashlib
import os
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr

import nashlearn as nl
from nashlearn.cli._output import in_use
from nashlearn.cli._unfinished import _label
from nashlearn.experiments.file import read_experiment

HOLDER = """
import pathlib, sys
from nashlearn.cli._output import in_use
with in_use(pathlib.Path("out")):
    print("held", flush=True)
    sys.stdin.read()
"""


def study(path="study.toml", b=1, grid='"run.seed" = [0, 1]'):
    Path(path).parent.mkdir(exist_ok=True)
    tables = f'game = {{ kind = "quadratic", A = [[-1]], b = [{b}] }}\nlearner = {{ steps = 0.5 }}\n'
    Path(path).write_text(f"{tables}run = {{ rounds = 50, replicas = 2 }}\n[sweep]\n{grid}")
    return path


def answer(folder):
    return round(float(xr.load_dataset(Path(folder, "sweep.nc"))["actions"].mean()))


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.is_file()}


def test_a_folder_has_one_writer_and_a_killed_one_blocks_nothing(cli):
    with subprocess.Popen([sys.executable, "-c", HOLDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline().strip() == b"held"
        commands = [[name, study(), "--overwrite"] for name in ("run", "compare", "sweep")]
        for command in [*commands, ["reproduce"], ["examples", "cournot"]]:
            reply = cli(*command, "--out", "out")
            assert reply.exit_code == 2 and "Another nashlearn command" in reply.stderr
        holder.kill()
    assert cli("run", study(), "--out", "out").exit_code == 0
    assert not list(Path("out").glob(".*"))


def test_a_run_holds_its_folder_and_checkpoint_while_it_works(cli, monkeypatch):
    def intruding(*arguments, **options):
        monkeypatch.setattr(nl.Result, "save", save)
        with pytest.raises(nl.InputError, match="Another"), in_use(Path("out")):
            pass
        seen.append(cli("run", study(), "--checkpoint", "run.nc").stderr)
        save(*arguments, **options)

    save, seen = nl.Result.save, []
    monkeypatch.setattr(nl.Result, "save", intruding)
    cli("run", study(), "--out", "out", "--checkpoint", "run.nc")
    assert "is using the checkpoint" in seen[0]


@pytest.mark.parametrize("command", [["run"], ["sweep"], ["compare", "--method", "sgd"]])
def test_a_full_disk_leaves_the_old_output_whole(cli, monkeypatch, command):
    def filling(self, mode="r", *arguments, open_file=Path.open, **options):
        if self.name.startswith(".report.html"):  # the last file to be written
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return open_file(self, mode, *arguments, **options)

    cli(*command, study(), "--out", "out")
    before = contents("out")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", filling)
        reply = cli(*command, study(b=2), "--out", "out", "--overwrite")
    assert reply.exit_code == 1 and "No space" in reply.stderr
    assert before.items() <= contents("out").items() and not Path("out/.nashlearn-draft").exists()


def test_a_run_that_the_first_release_left_unfinished_is_found(cli):
    path = Path("trial.toml").resolve()
    path.write_text("[game]\nkind = 'quadratic'\nA = [[-1]]\nb = 1")
    as_it_named_the_run = (
        f"({path!r}, Document(game={{'kind': 'quadratic', 'A': [[-1]], 'b': 1}}, noise=None, learner=None, run={{}}, "
        "compare=[], sweep={}), RunSection(rounds=50, replicas=64, seed=0, x0=None, record=[]))"
    )
    digest = hashlib.sha256(as_it_named_the_run.encode()).hexdigest()
    assert _label(read_experiment(path, rounds=50)) == digest[:12]


def test_output_that_would_replace_the_checkpoint_or_has_no_folder_is_refused(cli):
    Path("link").symlink_to("nowhere")
    for options in (["link"], ["out", "--checkpoint", "out/result.nc"], ["out", "--checkpoint", "out/partial.nc"]):
        assert cli("run", study(), "--out", *options).exit_code == 2


def test_experiments_of_one_name_keep_their_own_sweeps(cli):
    files = [study(f"{b}/study.toml", b) for b in (1, 2)]
    replies = [cli("sweep", file, "--json").data for file in [*files, files[1]]]
    assert [(answer(reply["folder"]), reply["reused"]) for reply in replies] == [(1, 0), (2, 0), (2, 2)]
    refused = cli("sweep", files[1], "--out", replies[0]["folder"])
    assert refused.exit_code == 2 and "another experiment" in refused.stderr and answer(replies[0]["folder"]) == 1


def test_a_sweep_keeps_what_it_did_not_write_and_what_an_edit_would_replace(cli):
    Path("out/cells").mkdir(parents=True)
    Path("out/summary.csv").write_text("mine")
    assert cli("sweep", study(), "--out", "out").exit_code == 2
    Path("out/summary.csv").unlink()
    cli("sweep", study(), "--out", "out")
    Path("out/final-2.png").write_text("mine")
    assert cli("sweep", study(b=3), "--out", "out").exit_code == 0
    assert (answer("out"), answer("out/earlier"), Path("out/final-2.png").read_text()) == (3, 1, "mine")
    Path("out/summary.csv").write_text("with my remarks")
    assert "was edited" in cli("sweep", study(b=3), "--out", "out").stderr
    assert Path("out/summary.csv").read_text() == "with my remarks"


def test_a_summary_is_set_aside_only_if_the_new_one_lacks_its_results(cli):
    cli("sweep", study(grid='"learner.steps" = [0.5]'), "--out", "out")
    cli("sweep", study(grid='"learner.steps" = [0.5]\n"run.rounds" = [50, 70]'), "--out", "out")
    assert not Path("out/earlier").exists()
    before = Path("out/sweep.nc").read_bytes()
    cli("sweep", study(grid='"learner.steps" = [0.5]'), "--out", "out", "--rounds", 20)
    assert Path("out/earlier/sweep.nc").read_bytes() == before


def test_a_sweep_without_a_record_is_taken_up_by_its_own_experiment(cli):
    cli("sweep", study(), "--out", "out")
    Path("out/.nashlearn-sweep.json").unlink()
    Path("out/summary.csv").write_text("with my remarks")
    before = contents("out")
    assert cli("sweep", study(b=2), "--out", "out").exit_code == 2
    assert cli("sweep", study(grid='"run.seed" = [0, 1, 2]'), "--out", "out", "--json").data["reused"] == 2
    assert contents("out/earlier") == before


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("learner." * 200_000 + "steps = [0.1]", "nested too deeply"),
        ('"' + "learner." * 2000 + 'steps" = [0.1]', "nested too deeply"),
        ('"' + "learner\\u002e" * 2000 + 'steps" = [0.1]', "2,001 parts"),
        ("[sweep." + "'a b' . " * 2000 + "c]", "nested too deeply"),
        ("learner = [" + "{ learner = " * 100 + "{}" + " }" * 100 + "]", "nested too deeply"),
        ("".join(f'"game.p{index}" = [1]\n' for index in range(20_000)), "limit is 24"),
        ('"game.b" = [' + "9" * 400 + "]", "64 bits"),
        ('"game.b" = [' + "9" * 5000 + "]", "64 bits"),
    ],
    ids=range(8),
)
def test_a_file_past_a_limit_is_refused(cli, tmp_path, grid, message):
    reply = cli("sweep", study(grid=grid))
    assert reply.exit_code == 2 and message in reply.stderr and len(reply.stderr) < 300
    assert [file.name for file in tmp_path.iterdir()] == ["study.toml"]


@pytest.mark.parametrize("grid", [{"seed": range(10**30)}, {"learner." * 2000 + "steps": [0.1]}])
def test_a_grid_past_a_limit_is_refused(grid):
    with pytest.raises(nl.InputError, match="limit is"):
        nl.sweep(nl.QuadraticGame([[-1]], 1), grid)
