import csv
import math
from pathlib import Path

import numpy as np
import pytest

import nashlearn as nl
from nashlearn.analysis.bounds.theorems import THEOREMS
from nashlearn.experiments.reproduction import exponents, lemmas, paths, rates, reproduce, setting
from nashlearn.experiments.reproduction.claims import computed, simulated

SMALL, OPTIONS = setting.Size(1000, 64, 0), ("--rounds", "1e3", "--replicas", 64)


def test_every_claim_holds_and_is_written_down(cli):
    reply = cli("reproduce", *OPTIONS, "--json", "--out", "checked")
    assert (reply.exit_code, reply.data["passed"]) == (0, True)
    sources = {claim["source"] for claim in reply.data["claims"]}
    assert sources >= {f"Theorem {i}" for i in (1, 2, 3)} | {f"Lemma {i}" for i in range(1, 6)} | {
        "Noise model",
        "Ladder",
    }
    assert all(Path(file).stat().st_size > 1000 for file in reply.data["files"])
    assert len(list(Path("checked").glob("*.png"))) == Path("checked/report.html").read_text().count("<img") == 5
    rows = list(csv.DictReader(Path("checked/claims.csv").read_text().splitlines()))
    assert [float(row["measured"]) for row in rows] == [claim["measured"] for claim in reply.data["claims"]]
    assert cli("reproduce", *OPTIONS, "--out", "checked").exit_code == 2


def test_a_false_theorem_fails_the_command(cli, monkeypatch):
    true = THEOREMS["time-average"]
    false = true._replace(formula=lambda run: true.formula(run) / run.rounds**0.5)
    monkeypatch.setitem(THEOREMS, "time-average", false)
    monkeypatch.setattr(reproduce, "PARTS", [rates])
    reply = cli("reproduce", *OPTIONS)
    assert reply.exit_code == 1
    assert {line.split("  ")[1] for line in reply.stdout.splitlines() if "FAILS" in line} == {"Theorem 2"}
    assert "claims FAIL" in Path("nashlearn-results/reproduce/report.html").read_text()


@pytest.mark.parametrize("part", [paths, lemmas, exponents])
def test_a_faulty_simulation_fails_its_claims(part, monkeypatch):
    def too_noisy(game, learner, noise, *arguments, **options):
        return nl.learn(game, learner, nl.AbsoluteNoise(4), *arguments, **options)

    monkeypatch.setattr(setting, "learn", too_noisy)
    assert not all(claim.holds for claim in part.check(SMALL).claims)


def test_a_claim_must_hold_at_every_round_and_be_finite():
    samples = np.random.default_rng(0).normal([1, 3, 1], 0.1, (100, 3))
    assert simulated("", "", samples, "equal to", [1, 3, 1]).holds
    assert simulated("", "", samples, "at least", 1).holds
    failed = simulated("", "", samples, "at most", 2)
    assert (failed.holds, failed.measured) == (False, pytest.approx(3, abs=0.05))
    samples[5, 0] = math.nan
    assert not simulated("", "", samples, "at most", 9).holds
    assert not computed("", "", 1, "at most", math.inf).holds


@pytest.mark.parametrize("build", [setting.line, setting.quadratic, setting.potential, setting.ladder])
def test_the_games_are_as_stated(build):
    problem = build()
    assert problem.game.gradient(problem.equilibrium) == pytest.approx(0, abs=1e-12)
    x, y = np.random.default_rng(0).normal(problem.equilibrium, 0.3, (2, 200, len(problem.start)))
    change = np.array([problem.game.gradient(a) - problem.game.gradient(b) for a, b in zip(x, y, strict=True)])
    assert ((change * (x - y + change)).sum(axis=1) <= 1e-12).all()


def test_the_block_formula_gives_the_reference_values():
    steps = nl.PowerSteps(1, 2 / 3, 4)
    assert exponents.ladder_residual(steps, 1, 1000, 20) == pytest.approx(0.005949799, rel=1e-6)
    assert exponents.ladder_residual(steps, 1, 10**6, 20) == pytest.approx(4.0e-4, abs=0.05e-4)


@pytest.mark.parametrize("option", [("--rounds", 10), ("--replicas", 2), ("--seed", -1), ("--rounds", "1e9")])
def test_a_size_that_cannot_decide_a_claim_is_refused(cli, option):
    assert cli("reproduce", *option).exit_code == 2
    assert not Path("nashlearn-results").exists()
