"""Sweeps, two cores against one, and the rate of dense products."""

import functools
import subprocess
import sys
import tempfile

import numpy as np
from threadpoolctl import threadpool_limits

import nashlearn as nl
from benchmarks._baselines import BASELINES
from benchmarks._timing import first_and_warm, print_table
from benchmarks._workloads import NOISE, STEPS, quadratic
from nashlearn.engine.records import recorded_rounds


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


def product_rows(n=1000, replicas=512, rounds=1000):
    game, square = quadratic(n)[0], np.ones((2000, 2000))
    with threadpool_limits(1):
        peak = 2 * 2000**3 / first_and_warm(lambda: square @ square)[1] / 1e9
    warm = first_and_warm(lambda: nl.learn(game, nl.SGD(STEPS), NOISE, None, rounds, replicas, threads=1), repeats=1)[1]
    ours = 2 * n * n * replicas * rounds / warm / 1e9
    yield {"dense n": n, "nashlearn, GFLOP/s": ours, "BLAS on 2000 x 2000": peak, "share": ours / peak}


def core_rows():
    script = (
        "import os; os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{}])\n"
        "from benchmarks._timing import *; from benchmarks._workloads import *\n"
        "game = {}[0]\n"
        "print(first_and_warm(lambda: nl.learn(game, nl.SGD(STEPS), NOISE, rounds={}, replicas=2048))[1])"
    )
    for workload, rounds in ("quadratic(10)", 150_000), ("quadratic(100)", 5000), ("cournot()", 80_000):
        one, two = (
            float(subprocess.check_output([sys.executable, "-c", script.format(c, workload, rounds)])) for c in (1, 2)
        )
        yield {"2048 replicas of": workload, "one core, s": one, "two cores, s": two, "ratio": one / two}


def main():
    for rows in (sweep_rows, core_rows, product_rows):
        print_table(rows())
