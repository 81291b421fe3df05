"""Every gradient learner, with nothing tuned, on games that tell them apart."""

import numpy as np

import nashlearn as nl
from benchmarks._noisy_games import Case, best_sgd, last_residual, rotation_ladder
from benchmarks._timing import print_table
from tests import published

ROUNDS, REPLICAS = 20_000, 64


def cases():
    cournot, rotation = published.cournot(), nl.QuadraticGame([[0, 1], [-1, 0]], 0)
    yield Case("Cournot", cournot, nl.AbsoluteNoise(10), 10, 0.2)
    yield Case("Cournot, little noise", cournot, nl.AbsoluteNoise(0.01), 10, 0.2)
    yield Case("electricity", published.electricity(), nl.AbsoluteNoise(2), None, 0.059)
    yield Case("river basin", published.river_basin(), nl.AbsoluteNoise(0.05), None, 8.1)
    yield rotation_ladder()
    yield Case("pure rotation", rotation, nl.AbsoluteNoise(0.1), np.ones(2), 1.0)


def rows():
    for case in cases():
        learners = {"default": None, "SGD, best of a grid": best_sgd(case, ROUNDS, REPLICAS)}
        learners |= {f"{kind.__name__}()": kind() for kind in (nl.SGD, nl.Optimistic, nl.Extragradient, nl.Halpern)}
        learners |= {"MovingAnchor()": nl.MovingAnchor(), "Adaptive()": nl.Adaptive()}
        yield {"game": case.name} | {
            name: f"{last_residual(case, each, ROUNDS, REPLICAS):.1e}" for name, each in learners.items()
        }


def main():
    print(f"Mean squared residual after {ROUNDS:,} rounds, over {REPLICAS} replicas\n")
    print_table(rows())


if __name__ == "__main__":
    main()
