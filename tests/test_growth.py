"""Models that grow their game run on the one loop: with checkpoints, executors, sweeps and comparisons."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr

import nashlearn as nl
from nashlearn.cli._unfinished import _is_start_of
from nashlearn.core import netcdf
from nashlearn.engine.prepare import prepare
from nashlearn.engine.resuming import checkpoint
from nashlearn.engine.run import run
from nashlearn.engine.simulation import local
from nashlearn.experiments.bundled import FOLDER

NETWORK = FOLDER / "routing" / "town_net.tntp"
TRIPS = FOLDER / "routing" / "town_trips.tntp"
COMMUTE = {"rounds": 60, "replicas": 2, "seed": 1}
PLAY = {"learner": nl.SGD(0.2), "noise": nl.AbsoluteNoise(0.3), "rounds": 12, "replicas": 2, "at": range(12)}


class Expanding(nl.GrowingModel):
    """A firm that wants to make 5, and multiplies its capacity whenever it uses all of it."""

    def __init__(self, capacity=0.25, factor=2):
        super().__init__(nl.QuadraticGame([[-1]], [5], actions=nl.Box(0, capacity)))
        self.capacity = capacity
        self.factor = factor

    def search(self, actions):
        is_full = actions.mean() >= self.capacity
        return {"capacity": self.factor * self.capacity if is_full else self.capacity, "nothing": []}

    def grown(self, growth):
        return type(self)(float(growth["capacity"]), self.factor)


class EveryFifthRound(Expanding):
    def search_rounds(self, rounds):
        return np.arange(5, rounds + 1, 5)


def town(cost_noise=0.1, network=NETWORK, trips=TRIPS, **options):
    return nl.Routing(network, trips, cost_noise=cost_noise, **options)


def assert_same(result, reference):
    xr.testing.assert_identical(result.to_xarray(), reference.to_xarray())


def assert_same_arrays(result, reference):
    """As `assert_same`, without the cost of the outcome."""
    np.testing.assert_equal(
        *([each.rounds, each.records, each.actions, each.growth, each.notes] for each in (result, reference))
    )


def stop_at(last):
    def on_stage(k):
        if k >= last:
            raise KeyboardInterrupt

    return on_stage


@pytest.fixture(scope="module")
def commute():
    return nl.learn(town(), **COMMUTE)


@pytest.fixture
def short_stages(monkeypatch):
    monkeypatch.setattr(local, "FIRST_STAGE_WORK", 0)
    monkeypatch.setattr(local, "STAGE_SECONDS", 0)


def test_a_users_model_needs_only_the_two_methods(tmp_path):
    grown, result = Expanding().learn(nl.SGD(0.2), rounds=200, checkpoint=tmp_path / "run.nc")
    assert grown is result.model and grown.capacity == 8
    assert result.outcome == "converged" and result.actions[0, 0] == pytest.approx(5)
    result.save(tmp_path / "result.nc")
    assert Expanding().grown_in(nl.load(tmp_path / "result.nc")).capacity == 8
    assert_same(nl.learn(Expanding(), nl.SGD(0.2), rounds=200, checkpoint=tmp_path / "run.nc"), result)
    data = nl.sweep(Expanding, {"game.factor": [2, 3]}, learner=nl.SGD(0.2), rounds=200, store=tmp_path / "cells")
    assert Expanding().grown_in(data.sel(factor=3)).capacity == 6.75


def test_ctrl_c_in_every_round_loses_nothing(tmp_path, short_stages):
    for last in range(1, PLAY["rounds"] + 1):
        with pytest.raises(nl.Interrupted) as stop:
            run(prepare(EveryFifthRound(), **PLAY), tmp_path / "run.nc", on_stage=stop_at(last))
        assert stop.value.result.rounds[-1] == last
    resumed = nl.learn(EveryFifthRound(), **PLAY, checkpoint=tmp_path / "run.nc")
    assert_same_arrays(resumed, nl.learn(EveryFifthRound(), **PLAY))


def test_ctrl_c_just_after_a_search_keeps_that_rounds_record(tmp_path, monkeypatch):
    def stages(self, threads, stages=local.Simulation.stages):
        if self.snapshot().round == 5:
            raise KeyboardInterrupt
        yield from stages(self, threads)

    with monkeypatch.context() as patch, pytest.raises(nl.Interrupted) as stop:
        patch.setattr(local.Simulation, "stages", stages)
        nl.learn(EveryFifthRound(), **PLAY, checkpoint=tmp_path / "run.nc")
    assert stop.value.model.capacity == 0.5
    resumed = nl.learn(EveryFifthRound(), **PLAY, checkpoint=tmp_path / "run.nc")
    assert_same_arrays(resumed, nl.learn(EveryFifthRound(), **PLAY))
    stop.value.result.save(tmp_path / "partial.nc")
    assert _is_start_of(tmp_path / "partial.nc", resumed)  # so the command line removes it


def test_a_run_extends_only_if_its_searches_so_far_stay_the_same(tmp_path):
    longer = PLAY | {"rounds": 100}
    nl.learn(EveryFifthRound(), **PLAY, checkpoint=tmp_path / "even.nc")
    extended = nl.learn(EveryFifthRound(), **longer, checkpoint=tmp_path / "even.nc")
    assert_same_arrays(extended, nl.learn(EveryFifthRound(), **longer))
    nl.learn(Expanding(), **PLAY, checkpoint=tmp_path / "run.nc")
    with pytest.raises(nl.InputError, match=r"the search rounds.*cannot be extended"):
        nl.learn(Expanding(), **longer, checkpoint=tmp_path / "run.nc")


def test_another_search_or_the_fixed_game_is_another_run(tmp_path):
    nl.learn(Expanding(), **PLAY, checkpoint=tmp_path / "grown.nc")
    nl.learn(Expanding().game, **PLAY, checkpoint=tmp_path / "fixed.nc")
    for game, file in ((Expanding(factor=3), "grown.nc"), (Expanding().game, "grown.nc"), (Expanding(), "fixed.nc")):
        with pytest.raises(nl.InputError, match="the model"):
            nl.learn(game, **PLAY, checkpoint=tmp_path / file)


@pytest.mark.parametrize("rounds", [10, 12])
def test_another_versions_checkpoint_is_replayed(tmp_path, monkeypatch, rounds):
    settings = PLAY | {"rounds": rounds, "at": range(10), "checkpoint": tmp_path / "run.nc"}
    with monkeypatch.context() as patch:
        earlier = netcdf.versions() | {"jax": "0.1"}
        patch.setattr(netcdf, "versions", lambda: earlier)
        patch.setattr("nashlearn.engine.resuming.identity._definition", lambda job, steps: {})
        first = nl.learn(EveryFifthRound(), **settings)
    shutil.copy(tmp_path / "run.nc", tmp_path / "copy.nc")
    assert_same_arrays(nl.learn(EveryFifthRound(), **settings), first)
    monkeypatch.setattr(nl.AbsoluteNoise, "__repr__", lambda self: first.settings["noise"])
    with pytest.raises(nl.InputError, match="do not give"):
        nl.learn(EveryFifthRound(), **settings | {"noise": nl.AbsoluteNoise(90), "checkpoint": tmp_path / "copy.nc"})


@pytest.mark.parametrize(
    ("method", "answer", "message"),
    [
        ("search", [1], "must return a dictionary"),
        ("search", {"capacity": np.nan}, "search's capacity is nan"),
        ("grown", None, "must return the grown model"),
        ("search_rounds", [0.5], "whole numbers from 1 to 12"),
    ],
)
def test_a_wrong_answer_of_the_model_is_named(monkeypatch, method, answer, message):
    monkeypatch.setattr(Expanding, method, lambda self, argument: answer)
    with pytest.raises(nl.InputError, match=message):
        nl.learn(Expanding(), **PLAY)


def test_a_grown_game_keeps_its_sizes_and_has_no_shared_limits(monkeypatch):
    grown = Expanding()
    monkeypatch.setattr(Expanding, "grown", lambda self, growth: grown)
    limited = nl.QuadraticGame([[-1]], 1, shared=nl.SharedLimits([[1]], [1]))
    for grown.game, message in ((nl.QuadraticGame(-np.eye(2), 1), "changed the players"), (limited, "shared limits")):
        with pytest.raises(nl.InputError, match=message):
            nl.learn(Expanding(), **PLAY)


def test_routing_resumes_from_whatever_a_kill_leaves(commute, tmp_path, monkeypatch):
    def keep_the_file(k):
        if k in (2, 9, 36):
            shutil.copy(tmp_path / "run.nc", tmp_path / f"killed-{k}.nc")

    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "COST_SHARE", np.inf)
    assert_same(run(prepare(town(), **COMMUTE), tmp_path / "run.nc", on_stage=keep_the_file), commute)
    monkeypatch.undo()
    files = list(tmp_path.glob("*.nc"))
    assert len(files) == 4
    for file in files:
        grown, result = town().learn(**COMMUTE, checkpoint=file)
        assert_same_arrays(result, commute)
        np.testing.assert_array_equal(grown.start, commute.model.start)


def test_routing_refuses_the_checkpoint_of_other_files_or_settings(tmp_path):
    settings = COMMUTE | {"rounds": 2, "checkpoint": tmp_path / "run.nc"}
    town().learn(**settings)
    town(network=shutil.copy(NETWORK, tmp_path)).learn(**settings)
    (tmp_path / "thru.tntp").write_text(NETWORK.read_text().replace("<FIRST THRU NODE> 7", "<FIRST THRU NODE> 6"))
    (tmp_path / "trips.tntp").write_text(TRIPS.read_text().replace("3 : 500", "3 : 501", 1))
    others = [town(network=tmp_path / "thru.tntp"), town(trips=tmp_path / "trips.tntp"), town(0.2), town(toll_weight=1)]
    for other in others:
        with pytest.raises(nl.InputError, match="another run"):
            other.learn(**settings)


def test_routing_on_an_executor_and_in_a_comparison(commute):
    with ThreadPoolExecutor(2) as pool:
        assert_same_arrays(nl.learn(town(), **COMMUTE, executor=pool), commute)
    compared = nl.compare(town(), [None], **COMMUTE)["default"]
    assert_same_arrays(compared, commute)
    assert compared.model.gap(compared.actions[0]) == commute.model.gap(commute.actions[0])


def test_each_cell_of_a_sweep_keeps_its_routes(commute, tmp_path):
    grid = {"game.cost_noise": [0.1, 0.9], "seed": [1]}
    for reused in (False, True):
        data = nl.sweep(town, grid, rounds=60, replicas=2, store=tmp_path / "cells")
        assert (data["reused"] == reused).all()
    netcdf.write_dataset(tmp_path / "sweep.nc", data)
    cell = xr.load_dataset(tmp_path / "sweep.nc").sel(cost_noise=0.1, seed=1)
    assert np.isnan(cell["growth.links"]).any()  # the noisier cell tried more routes
    np.testing.assert_array_equal(cell["actions"], commute.actions)
    flows = town().grown_in(cell).link_flows(cell["actions"][0])
    np.testing.assert_array_equal(flows, commute.model.link_flows(commute.actions[0]))
    with pytest.raises(nl.InputError, match=r"Choose one, with \.sel\(cost_noise=\.\.\., seed=\.\.\.\)"):
        town().grown_in(data)


def test_routes_are_not_read_into_another_model(commute):
    with pytest.raises(nl.InputError, match="another number of routes"):
        town(routes=4).grown_in(commute)
    with pytest.raises(nl.InputError, match="another network"):
        town().grown_in(nl.learn(Expanding(), **PLAY))
    with pytest.raises(nl.InputError, match="does not say how its model grew"):
        town().grown_in(nl.learn(Expanding().game, **PLAY))
    with pytest.raises(nl.InputError, match="Open a file with load"):
        town().grown_in("result.nc")


def test_a_cell_has_no_number_that_only_other_cells_found():
    class Noting(Expanding):
        def search(self, actions):
            return super().search(actions) | {f"factor_{self.factor}": 1}

        def grown(self, growth):
            assert not any(np.isnan(values).any() for values in growth.values())
            return super().grown(growth)

    data = nl.sweep(Noting, {"game.factor": [2, 3]}, **PLAY)
    assert Noting().grown_in(data.sel(factor=2)).capacity > 1


def test_the_command_line_resumes_and_sweeps_routing(cli, commute, tmp_path):
    (tmp_path / "town.toml").write_text(
        f"[game]\nkind = 'routing'\nnetwork = '{NETWORK}'\ntrips = '{TRIPS}'\ncost_noise = 0.1\n"
        "[run]\nrounds = 60\nreplicas = 2\nseed = 1\n[sweep]\n'game.cost_noise' = [0.1, 0.9]\n"
    )
    with pytest.raises(nl.Interrupted):
        run(prepare(town(), **COMMUTE), tmp_path / "run.nc", on_stage=stop_at(20))
    resumed = cli("run", "town.toml", "--checkpoint", "run.nc", "--out", "one")
    assert "Resuming" in resumed.stderr
    assert_same_arrays(nl.load(tmp_path / "one/result.nc"), commute)
    cli("sweep", "town.toml", "--out", "many")
    cell = xr.load_dataset(tmp_path / "many/sweep.nc").sel(cost_noise=0.1)
    np.testing.assert_array_equal(cell["actions"], commute.actions)
