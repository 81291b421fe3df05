"""Two cores, sweeps, memory over long runs, and the command line."""

import functools
import os
import subprocess
import sys
import tempfile

import numpy as np

import nashlearn as nl
from benchmarks._baselines import BASELINES
from benchmarks._timing import first_and_warm, print_table, seconds
from benchmarks._workloads import NOISE, STEPS, cournot, quadratic
from nashlearn.engine.records import recorded_rounds
from nashlearn.experiments.bundled import descriptions


def sweep_rows(rounds=100_000, replicas=64):
    (game, problem), exponents, scales = quadratic(4), np.linspace(0.55, 0.9, 8), np.linspace(0.1, 0.8, 8)
    grid = {"learner.steps.exponent": exponents, "learner.steps.scale": scales}

    def ours():
        with tempfile.TemporaryDirectory() as store:
            nl.sweep(game, grid, learner=nl.SGD(STEPS), noise=NOISE, rounds=rounds, replicas=replicas, store=store)

    first, warm = first_and_warm(ours, repeats=1)
    steps, at = STEPS(np.arange(rounds)), recorded_rounds(None, rounds)
    for name, make in BASELINES.items():
        their_first, cell = first_and_warm(functools.partial(make(problem), steps, at, replicas, 0), repeats=1)
        total, with_compilation = 64 * cell, 63 * cell + their_first
        yield {
            "64-cell sweep against": name,
            "theirs, s (64 x one cell)": total,
            "nashlearn, s": warm,
            "ratio": total / warm,
            "ratio with compilation": with_compilation / first,
        }


def core_rows():
    script = (
        "import os; os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{}])\n"
        "from benchmarks._timing import *; from benchmarks._workloads import *\n"
        "game = {}[0]\n"
        "print(first_and_warm(lambda: nl.learn(game, nl.SGD(STEPS), NOISE, rounds={}, replicas=2048))[1])"
    )
    for workload, rounds in ("quadratic(10)", 30_000), ("quadratic(100)", 1000), (f"{cournot.__name__}()", 20_000):
        one, two = (
            float(subprocess.check_output([sys.executable, "-c", script.format(c, workload, rounds)])) for c in (1, 2)
        )
        yield {"2048 replicas of": workload, "one core, s": one, "two cores, s": two, "ratio": one / two}


def command_rows():
    commands = [["--help"], *(["run", "--example", name] for name in descriptions())]
    commands += [[name, "--example", "electricity"] for name in ("certify", "solve", "compare")]
    commands += [[name, "--example", "many-equilibria"] for name in ("bound", "predict", "sweep")]
    commands += [["plan", "--example", "many-equilibria", "--target", "1e-4"]]
    commands += [["run", "--example", "many-equilibria", "--rounds", "1e8", "--replicas", "8"]]
    for words in commands:
        with tempfile.TemporaryDirectory() as cache:
            usage = []

            def run(words=words, cache=cache, usage=usage):
                with tempfile.TemporaryDirectory() as folder:
                    environment = os.environ | {"XDG_CACHE_HOME": cache}
                    command = [sys.executable, "-m", "nashlearn", *words]
                    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL) as process:
                        _, status, used = os.wait4(process.pid, 0)
                    assert status == 0, words
                    usage.append(used.ru_maxrss)

            first, warm = seconds(run), seconds(run)
        yield {"nashlearn": " ".join(words), "first, s": first, "cached, s": warm, "peak MB": max(usage) // 1000}


def main():
    for rows in (sweep_rows, core_rows, command_rows):
        print_table(rows())
