"""How often 95% intervals miss the exact value, and how often they are withheld."""

import numpy as np

import nashlearn as nl
from benchmarks._timing import print_table
from nashlearn.engine.statistics import estimate_curve, fit_rate, paired_ratio

PATHS = 51_200  # cut into runs of each size
MOST_RUNS = 400
CASES = {  # noise, coordinates, rounds
    "absolute, n = 1": (nl.AbsoluteNoise(1), 1, 300),
    "absolute, n = 10": (nl.AbsoluteNoise(1), 10, 100),
    "Student t, df = 4.5, n = 1": (nl.AbsoluteNoise(1, df=4.5), 1, 100),
    "Student t, df = 4.5, n = 10": (nl.AbsoluteNoise(1, df=4.5), 10, 100),
    "affine, n = 1": (nl.AffineNoise(1, 2), 1, 100),
    "relative, n = 1, 20 rounds": (nl.RelativeNoise(1), 1, 20),
    "relative, n = 1, 80 rounds": (nl.RelativeNoise(1), 1, 80),
    "relative, n = 2, 1,000 rounds": (nl.RelativeNoise(1), 2, 1000),
    "relative, n = 10, 300 rounds": (nl.RelativeNoise(1), 10, 300),
}


def shares(intervals, truth):
    low, high = np.array(intervals).T
    return f"{((truth < low) | (truth > high)).mean():.0%} / {np.isnan(high).mean():.0%}"


def rows(name, noise, size, rounds):
    game = nl.QuadraticGame(-np.eye(size), 0)
    settings = {"noise": noise, "x0": 1, "rounds": rounds}
    learners = nl.SGD(0.1), nl.SGD(0.05)
    own, other = (nl.learn(game, each, **settings, replicas=PATHS, progress=False) for each in learners)
    exact, rival = (nl.predict(game, each, **settings).mean_squared_residual for each in learners)
    slope = fit_rate(own.rounds, exact[None]).slope
    for replicas in (8, 64, 512):
        runs = np.arange(PATHS).reshape(-1, replicas)[:MOST_RUNS]
        bands = [estimate_curve(own.squared_residual[run]) for run in runs]
        rates = [fit_rate(own.rounds, own.squared_residual[run]) for run in runs]
        ratios = [paired_ratio(own.squared_residual[run, -1], other.squared_residual[run, -1]) for run in runs]
        yield {
            "noise": name,
            "replicas": replicas,
            "mean: missed / withheld": shares([(band.low[-1], band.high[-1]) for band in bands], exact[-1]),
            "slope": shares([(rate.low, rate.high) for rate in rates], slope),
            "ratio": shares([(ratio.low, ratio.high) for ratio in ratios], exact[-1] / rival[-1]),
        }


def main():
    print_table(row for name, case in CASES.items() for row in rows(name, *case))
