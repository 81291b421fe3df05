"""Exact predictions at the sizes that are meant to take under 10 s, compilation included."""

import numpy as np

import nashlearn as nl
from benchmarks._timing import print_table, seconds


def row(kind, A, learner, rounds):
    game, noise = nl.QuadraticGame(A, np.ones(len(A))), nl.AffineNoise(1.0, 0.01)
    taken = seconds(lambda: nl.predict(game, learner, noise, rounds=rounds))
    name = type(learner).__name__
    return {"game": f"{kind}, n = {len(A)}", "learner": name, "rounds": f"{rounds:,}", "seconds": taken}


def main():
    random = np.random.default_rng(0)
    factor = random.normal(size=(1000, 1000)) / 1000**0.5
    games = [
        ("symmetric", -factor @ factor.T / 4, 10**6),
        ("non-symmetric", random.normal(size=(100, 100)) / 20 - np.eye(100), 10**4),
    ]
    learners = nl.SGD(nl.PowerSteps(0.5, 2 / 3, 4)), nl.Optimistic(0.1), nl.MovingAnchor()
    print_table(row(kind, A, learner, rounds) for kind, A, rounds in games for learner in learners)
