import jax
import numpy as np
import pytest
import xarray as xr

import nashlearn as nl
from nashlearn.reports.sweep import headline, summary_rows
from nashlearn.reports.sweep_plots import plot_curves, plot_final

GAME = nl.QuadraticGame([[-1, 0.5], [-0.5, -1]], 1)
SETTINGS = {"learner": nl.SGD(nl.PowerSteps(0.5, 0.6, 4)), "noise": nl.AbsoluteNoise(1), "rounds": 200, "replicas": 8}
GRID = {"learner.steps.exponent": [0.55, 0.8], "noise.sigma": [0.1, 1, 3]}


def test_a_cell_equals_its_own_run_and_cells_share_a_compilation(caplog):
    alone = nl.learn(GAME, nl.SGD(nl.PowerSteps(0.5, 0.8, 4)), nl.AbsoluteNoise(3), rounds=200, replicas=8)
    with jax.log_compiles():
        data = nl.sweep(GAME, GRID, **SETTINGS)
    assert not caplog.records
    assert data["squared_residual"].dims == ("exponent", "sigma", "replica", "round")
    cell = data.sel(exponent=0.8, sigma=3)
    np.testing.assert_array_equal(cell["squared_residual"], alone.squared_residual)
    assert cell["final_mean"] == alone.mean().mean[-1] and cell["slope"] == alone.rate().slope


def test_games_learners_and_sizes_can_vary():
    def game(players):
        return nl.QuadraticGame(-np.eye(players), 1)

    grid = {"game.players": [1, 2], "learner": {"plain": nl.SGD(0.5), "keen": nl.Optimistic(0.1)}, "rounds": [2, 3]}
    data = nl.sweep(game, grid)
    cell = data.sel(players=1, learner="plain", rounds=2, replica=0)
    np.testing.assert_array_equal(cell["actions"], [0.75, np.nan])
    np.testing.assert_array_equal(cell["squared_residual"], [1, 1 / 4, 1 / 16, np.nan])


def test_a_setting_may_share_its_name_with_a_record():
    def game(profit):
        return nl.QuadraticGame([[-1]], profit)

    record = {"profit": lambda x: x[0], "seed": lambda x: x[0]}
    data = nl.sweep(game, {"game.profit": [1, 2], "seed": [0]}, learner=nl.SGD(1.0), rounds=1, record=record)
    assert data["profit"].sel(game_profit=2, seed_setting=0, replica=0, round=1) == 2


def test_a_repeated_sweep_runs_only_what_is_missing_or_changed(tmp_path):
    first = nl.sweep(GAME, GRID, store=tmp_path, **SETTINGS)
    assert not first["reused"].any()
    lost, damaged, *_ = tmp_path.iterdir()
    lost.unlink()
    damaged.write_bytes(b"junk")
    again = nl.sweep(GAME, GRID, store=tmp_path, **SETTINGS)
    assert again["reused"].sum() == 4
    xr.testing.assert_identical(again.drop_vars("reused"), first.drop_vars("reused"))
    assert nl.sweep(GAME, GRID | {"noise.sigma": [1, 2]}, store=tmp_path, **SETTINGS)["reused"].sum() == 2
    assert not nl.sweep(nl.QuadraticGame(GAME.A, 1 + 1e-12), GRID, store=tmp_path, **SETTINGS)["reused"].any()
    for changes in ({"seed": 1}, {"rounds": 201}, {"x0": 1}, {"learner": nl.SGD(nl.PowerSteps(0.5 + 1e-12, 0.6, 4))}):
        assert not nl.sweep(GAME, GRID, store=tmp_path, **SETTINGS | changes)["reused"].any()


def test_a_changed_step_function_is_not_reused(tmp_path):
    for step in (0.1, 0.2):
        data = nl.sweep(GAME, {"seed": [0]}, store=tmp_path, **SETTINGS | {"learner": nl.SGD(lambda k, s=step: s)})
        assert not data["reused"].any()


def test_a_failing_cell_is_reported_and_the_rest_go_on():
    with pytest.warns(UserWarning, match="1 of 3 cells could not run"):
        data = nl.sweep(GAME, {"learner.steps": [0.1, -1, 50]}, **SETTINGS)
    assert data["outcome"].values.tolist()[1:] == ["error", "failed"]
    assert "must be above 0" in data["error"].values[1]
    assert np.isfinite(data["final_mean"]).values.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({}, "must map settings"),
        ({"seed": 3}, "must be a list"),
        ({"seeds": [1]}, "no setting 'seeds'"),
        ({"seed": [1, 1]}, "look alike"),
        ({"noise.sigm": [1]}, "Did you mean 'sigma'"),
        ({"game.size": [1]}, "pass as game a function"),
        ({"seed": range(1000), "rounds": range(1, 1000)}, "limit is 100,000"),
    ],
)
def test_a_bad_grid_names_its_cause(grid, message):
    with pytest.raises(nl.InputError, match=message):
        nl.sweep(GAME, grid, **SETTINGS)


def test_the_command_writes_a_report_and_takes_up_its_cells_again(cli, tmp_path):
    command = "sweep", "--example", "many-equilibria", "--rounds", 300, "--replicas", 8, "--json"
    first, again = cli(*command), cli(*command)
    assert (first.exit_code, first.data["reused"], again.data["reused"]) == (0, 0, 6)
    assert first.data["cells"] == again.data["cells"] and first.data["cells"][0]["sigma"] == 0.1
    folder = tmp_path / first.data["folder"]
    assert xr.load_dataset(folder / "sweep.nc")["final_mean"].shape == (3, 2)
    assert "least mean squared residual" in (folder / "report.html").read_text()
    assert "[sweep]" in cli("sweep", "--example", "cournot").stderr


def test_arguments_that_differ_only_in_case_are_varied_apart(cli, tmp_path):
    settings = {"learner": nl.SGD(0.2), "rounds": 200}
    data = nl.sweep(lambda A=1, a=1: nl.QuadraticGame([[-A]], a), {"game.A": [2], "game.a": [6]}, **settings)
    assert data["actions"].item() == pytest.approx(3)

    (tmp_path / "mine.py").write_text("import nashlearn as nl\ngame = lambda A, a: nl.QuadraticGame([[-A]], a)")
    file = """
        game = { kind = "python", module = "mine.py", Parameters = { A = 2, a = 1 } }
        learner = { Steps = 9 }
        run = { rounds = 200, replicas = 1 }
        [sweep]
        "game.parameters.a" = [6]
    """
    (tmp_path / "mine.toml").write_text(file + '"Learner.steps" = [0.2]')
    cli("sweep", "mine.toml", "--out", "out")
    assert xr.load_dataset("out/sweep.nc")["actions"].item() == pytest.approx(3)

    (tmp_path / "mine.toml").write_text(file)
    cli("sweep", "mine.toml", "--out", "out")
    assert [plot.name for plot in tmp_path.glob("out/final-*")] == ["final-1.png"]


@pytest.mark.parametrize("again", ['"run.Seed"', "run.seed"])
def test_a_setting_given_twice_is_refused(cli, tmp_path, again):
    file = f'[game]\nkind = "quadratic"\nA = [[-1]]\n[sweep]\n"run.seed" = [0]\n{again} = [1]'
    (tmp_path / "mine.toml").write_text(file)
    assert "given twice" in cli("sweep", "mine.toml").stderr


def test_a_failed_cell_is_neither_best_nor_drawn():
    data = nl.sweep(GAME, {"noise.sigma": [0.1, 1, 3]}, **SETTINGS)
    data["outcome"][0] = "failed"
    assert [row["sigma"] for row in summary_rows(data)] == [1, 3, 0.1]
    assert "Of 2 simulated cells" in headline(data) and "at sigma = 1." in headline(data)
    assert len(plot_curves(data).lines) == 2 and np.isnan(plot_final(data, "sigma").lines[0].get_ydata()[0])


def test_the_headline_says_if_the_least_residual_has_not_converged():
    game = nl.QuadraticGame(-np.diag([1, 1e-12]), [1, 1e-6])  # the second player's gradient is too small to show
    data = nl.sweep(game, {"learner": {"one": nl.SGD(0.5), "own": nl.SGD([0.04, 4e10])}}, rounds=200)
    assert "learner = one. That cell's outcome is" in headline(data) and "while 1 converged" in headline(data)
