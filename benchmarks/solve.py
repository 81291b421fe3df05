"""`solve` beside nashopt, and `certify` at scale. Each first call is made in a fresh process."""

import importlib.util
import json
import subprocess
import sys

import numpy as np

from benchmarks._timing import first_and_warm, print_table

PUBLISHED = np.array([36.932511, 41.818142, 43.706579, 42.659240, 39.178953])
COST, ELASTICITY = np.array([10.0, 8, 6, 4, 2]), np.array([1.2, 1.1, 1, 0.9, 0.8])


def profit(own, total, cost, elasticity):
    rising_cost = elasticity / (1 + elasticity) * 5 ** (-1 / elasticity) * own ** (1 + 1 / elasticity)
    return own * ((5000 / total) ** (1 / 1.1) - cost) - rising_cost


def five_firms(build, solve):
    """The first call builds the game and solves it; warm calls solve the same game again."""
    games, found = [], []

    def call():
        games[:] = games or [build()]
        found.append(solve(games[0]))

    first, warm = first_and_warm(call, repeats=5)
    return {"first call (s)": first, "warm (s)": warm, "error": float(abs(found[-1] - PUBLISHED).max())}


def ours():
    from nashlearn import Box, Game, solve

    return five_firms(
        lambda: Game.from_utilities(lambda q: profit(q, q.sum(), COST, ELASTICITY), 5, actions=Box(0)),
        lambda game: solve(game, x0=10).actions,
    )


def theirs():
    import nashopt

    costs = [lambda q, i=i: -profit(q[i], q.sum(), COST[i], ELASTICITY[i]) for i in range(5)]
    return five_firms(
        lambda: nashopt.GNEP([1] * 5, f=costs, lb=np.zeros(5)),
        lambda game: np.asarray(game.solve(np.full(5, 10.0), verbose=0).x),
    )


def many_firms(count=1000):
    from nashlearn import AggregativeGame, Box

    params = np.random.default_rng(0).uniform([2, 0.8], [10, 1.2], (count, 2))
    return AggregativeGame(lambda own, total, row: profit(own[0], total[0], *row), params, actions=Box(0))


def aggregative():
    from nashlearn import solve

    found = []
    first, warm = first_and_warm(lambda: found.append(solve(many_firms())), repeats=1)
    return {"first call (s)": first, "warm (s)": warm, "converged": found[0].converged}


def certificates():
    import scipy.sparse

    import nashlearn as nl

    random, size = np.random.default_rng(0), 10**6
    ends = random.integers(size, size=3 * size), (size * random.random(3 * size) ** 3).astype(int)
    links = scipy.sparse.coo_array((np.ones(3 * size), ends), shape=(size, size))
    games = {
        "five-firm Cournot": nl.Game.from_utilities(
            lambda q: profit(q, q.sum(), COST, ELASTICITY), 5, actions=nl.Box(10, 100)
        ),
        "network of 10^6 with hubs": nl.QuadraticGame(0.004 * (links + links.T) - scipy.sparse.eye_array(size), 1),
        "aggregative, 10,000 x 24": nl.AggregativeGame(
            lambda own, total, row: (own * (1 - row * own - total / 10_000)).sum(),
            random.uniform(0.5, 2, (10_000, 24)),
            size=24,
            actions=nl.Budget(0, 1, 5),
        ),
    }
    rows, certify = [], nl.certify
    for name, game in games.items():
        verdicts = []
        first, warm = first_and_warm(lambda: verdicts.append(certify(game).verdict), repeats=1)  # noqa: B023
        rows.append({"certify": name, "first call (s)": first, "warm (s)": warm, "verdict": verdicts[0]})
    return rows


def fresh(case):
    """Imports, and the start of JAX itself, are outside the time for both libraries."""
    start = "import jax; jax.jit(lambda x: x + 1)(1.0)"
    code = f"{start}; import json, benchmarks.solve as b; print(json.dumps(b.{case}()))"
    output = subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.PIPE, text=True).stdout
    return json.loads(output.splitlines()[-1])


def main():
    rows = [{"five-firm Cournot": "nashlearn", **fresh("ours")}]
    if importlib.util.find_spec("nashopt"):
        rows.append({"five-firm Cournot": "nashopt", **fresh("theirs")})
        ratios = {key: rows[1][key] / rows[0][key] for key in ("first call (s)", "warm (s)")}
        rows.append({"five-firm Cournot": "times faster", **ratios, "error": ""})
    else:
        print("For the comparison, run `pip install nashopt qpsolvers` in an environment that also has nashlearn.\n")
    print_table(rows)
    print_table([{"solve": "1000 aggregative firms", **fresh("aggregative")}])
    print_table(fresh("certificates"))
