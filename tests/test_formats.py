"""Files written by each released format keep opening. To add a version, run this module; never rewrite an old one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import nashlearn as nl
from nashlearn.core import netcdf
from nashlearn.core.netcdf import FORMAT_VERSION, write_dataset
from nashlearn.experiments.cell_file import load_cell

FOLDER = Path(__file__).parent / "formats"
SETTINGS = {
    "game": nl.QuadraticGame([[-1, 0.5], [-0.5, -1]], 1, names=["north", "south"], actions=nl.Box(0, 2)),
    "learner": nl.Optimistic(nl.PowerSteps(0.25, 0.6, 4)),
    "noise": nl.AffineNoise(1, 0.1),
    "replicas": 2,
    "record": ["path", "time_average"],
}
pytestmark = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))


@pytest.fixture(autouse=True)
def _a_later_version(monkeypatch):
    """Within one version a checkpoint also compares digests of our own code, which changes between releases."""
    later = netcdf.versions() | {"nashlearn": "a later version"}
    monkeypatch.setattr(netcdf, "versions", lambda: later)


def player():
    player = nl.Player(SETTINGS["learner"], [1.0], nl.Box(0, 2))
    for feedback in (0.5, -0.25):
        player.ask()
        player.tell([feedback])
    return player


def assert_close(result, expected):
    ours, theirs = (each.to_xarray() for each in (result, expected))
    if not result.explanation:  # release 0.1 saved no distance
        assert np.isnan(result.distance).all()
        ours, theirs = (each.drop_vars("final_distance") for each in (ours, theirs))
    xr.testing.assert_allclose(ours, theirs, rtol=1e-5)  # noise rounds by processor


def test_results_and_sweeps(version):
    expected, (cell,) = nl.learn(**SETTINGS, rounds=10), (FOLDER / f"{version}/cells").iterdir()
    assert_close(nl.load(FOLDER / f"{version}/result.nc"), expected)
    assert_close(load_cell(cell), expected)
    np.testing.assert_allclose(xr.load_dataset(FOLDER / f"{version}/sweep.nc")["actions"][0], expected.actions, 1e-5)


def test_checkpoints(version, tmp_path):
    copy = shutil.copy(FOLDER / f"{version}/checkpoint.nc", tmp_path)
    assert_close(nl.learn(**SETTINGS, rounds=20, checkpoint=copy), nl.learn(**SETTINGS, rounds=20))


def test_a_checkpoint_goes_on_with_the_learner_that_its_version_chose(version, tmp_path):
    """The run was stopped in round 2,232. Unbroken, that version's first replica ended at the expected action."""
    copy = shutil.copy(FOLDER / "1/chosen.nc", tmp_path)
    for _ in range(2):  # also once it has been saved again
        result = nl.learn(SETTINGS["game"], noise=SETTINGS["noise"], rounds=4000, replicas=2, checkpoint=copy)
        np.testing.assert_allclose(result.actions[0], [1.20751564, 0.39243661], rtol=1e-5)
    with pytest.raises(nl.InputError, match="another run"):
        nl.learn(SETTINGS["game"], nl.Optimistic(), SETTINGS["noise"], rounds=4000, replicas=2, checkpoint=copy)


def test_players(version):
    saved, expected = nl.Player.load(FOLDER / f"{version}/player.nc"), player()
    for each in (saved, expected):
        each.ask()
        each.tell([1.0])
    np.testing.assert_allclose(saved.ask(), expected.ask(), rtol=1e-12)


if __name__ == "__main__":
    (new := FOLDER / str(FORMAT_VERSION)).mkdir()
    nl.learn(**SETTINGS, rounds=10, checkpoint=new / "checkpoint.nc").save(new / "result.nc")
    write_dataset(new / "sweep.nc", nl.sweep(**SETTINGS, grid={"seed": [0]}, rounds=10, store=new / "cells"))
    player().save(new / "player.nc")
