"""Whether Theorems 11 to 13 hold on random nonlinear games, how close they are, and how long they take."""

import functools
import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

import nashlearn as nl
from benchmarks._timing import first_and_warm, print_table
from nashlearn.analysis.coverage import Coverage
from nashlearn.analysis.strong.inputs import Remainder
from nashlearn.analysis.strong.limits import limits
from tests.bent_games import ROUNDS, draw_case, simulate, violations

GAMES = 400
REPLICAS = 2000


def kind_of(strong):
    if strong.proof.centre is not None:
        return "proved only in a ball"
    return strong.why_one_sided or "two-sided"


def random_games():
    ratios = defaultdict(list)
    broken = defaultdict(int)
    broken_without_curvature = defaultdict(int)
    for seed in range(GAMES):
        case = draw_case(seed)
        strong = case.strong()
        game = strong.constants
        linear = strong.linearisation
        measured = simulate(case, game.residual_step, REPLICAS, game.radius)
        found = limits(game, linear, case.steps, ROUNDS)
        kind = kind_of(strong)
        last = measured[0][-1].mean()  # 0 for a run without noise from the equilibrium
        ratios[kind].append(found.high[-1] / last if last else math.inf)
        broken[kind] += bool(violations(found, *measured))
        if linear:
            straight = replace(linear, remainders=(Remainder(math.inf, 0.0),))
            broken_without_curvature[kind] += bool(violations(limits(game, straight, case.steps, ROUNDS), *measured))
    for kind, values in ratios.items():
        yield {
            "kind": kind,
            "games": len(values),
            "broken": broken[kind],
            "broken without K": broken_without_curvature[kind],
            "median upper / measured": float(np.median(values)),
        }


def timings():
    learner = nl.SGD(nl.PowerSteps(0.5, 2 / 3, 4))
    for size in 5, 20, 64:
        game = nl.QuadraticGame(-np.eye(size) - 1 / size, 1)
        coverage = Coverage(game, nl.AffineNoise(1, 0.01))
        for rounds in 10**5, 10**7, 10**12:
            found = coverage.limits(learner, rounds)
            yield {
                "coordinates": size,
                "rounds": f"{rounds:.0e}",
                "low / high": float(found.low[0] / found.high[0]),
                "warm (s)": first_and_warm(functools.partial(coverage.limits, learner, rounds))[1],
                "quick (s)": first_and_warm(functools.partial(coverage.limits, learner, rounds, quick=True))[1],
            }


def main():
    print(f"{GAMES} random games, with {REPLICAS:,} replicas of {ROUNDS[-1]} rounds. The target is none broken.\n")
    print_table(random_games())
    print_table(timings())


if __name__ == "__main__":
    main()
