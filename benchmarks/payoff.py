"""Payoff-only learning with default settings: root mean square distance to the equilibrium after 20,000 plays."""

import numpy as np

import nashlearn as nl

from ._timing import print_table

ROUNDS, REPLICAS = 20_000, 64
# Murphy, Sherali and Soyster (1982)
EQUILIBRIUM = np.array([36.932511, 41.818142, 43.706579, 42.659240, 39.178953])


def profits(q):
    cost, shape = np.array([10.0, 8, 6, 4, 2]), np.array([1.2, 1.1, 1, 0.9, 0.8])
    return q * ((5000 / q.sum()) ** (1 / 1.1) - cost) - shape / (1 + shape) * 5 ** (-1 / shape) * q ** (1 + 1 / shape)


def cournot(scale=1.0):
    return nl.Game.from_utilities(lambda q: scale * profits(q), 5, actions=nl.Box(1, 100))


def linear_market(firms):
    cost = np.linspace(1, 2, firms)
    game = nl.AggregativeGame(lambda q, total, c: q * (10 - total / firms - c - q / 2), cost, actions=nl.Box(0, 10))
    return game, 1, np.linalg.solve(np.eye(firms) * (1 + 1 / firms) + 1 / firms, 10 - cost)


def cases():
    """Name, (game, start, equilibrium), payoff noise, probes, replicas."""
    box = nl.Game.from_black_box(profits, 5, actions=nl.Box(1, 100))
    edge = nl.QuadraticGame([[-2, -1, 0], [1, -1, 0.5], [0, -0.5, -1]], [-3, 1, 1.5], actions=nl.Box(0, 2))
    yield "Cournot (targets 0.05 and 0.25)", (cournot(), 10, EQUILIBRIUM), 1, None, REPLICAS
    yield "Cournot, utilities x 1e-4", (cournot(1e-4), 10, EQUILIBRIUM), 1e-4, None, REPLICAS
    yield "Cournot, utilities x 1e4", (cournot(1e4), 10, EQUILIBRIUM), 1e4, None, REPLICAS
    yield "Cournot as a black box", (box, 10, EQUILIBRIUM), 1, None, 4
    yield "Cournot", (cournot(), 10, EQUILIBRIUM), 1, "residual", REPLICAS
    yield "Cournot", (cournot(), 10, EQUILIBRIUM), 1, "one-point", REPLICAS
    yield "3 players, one on its boundary", (edge, None, np.array([0, 1.4, 0.8])), 0.1, None, REPLICAS
    yield "linear market, 50 firms", linear_market(50), 0.1, None, 8
    yield "linear market, 300 firms", linear_market(300), 0.1, None, 8


def row(name, problem, sigma, probes, replicas):
    (game, x0, equilibrium), learner = problem, nl.PayoffLearner(probes=probes)
    results = [nl.learn(game, learner, nl.PayoffNoise(s), x0, ROUNDS, replicas, at=[]) for s in (0, sigma)]
    exact, noisy = (float(np.sqrt(((each.actions - equilibrium) ** 2).sum(axis=1).mean())) for each in results)
    start = float(np.linalg.norm(game.space.start(x0) - equilibrium))
    chosen = results[0].learner.probes
    return {"game": name, "probes": chosen, "start": start, "exact": exact, "noisy": noisy, "noise": f"{sigma:g}"}


def main():
    print(f"Distance to the equilibrium after {ROUNDS:,} plays, from payoffs alone\n")
    print_table(row(*case) for case in cases())


if __name__ == "__main__":
    main()
