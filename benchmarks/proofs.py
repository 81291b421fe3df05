"""What proofs cost, and whether anything proved about random nonlinear games is broken."""

import sys
import time
from pathlib import Path

import jax.numpy as jnp
import numpy as np

import nashlearn as nl
from benchmarks._timing import print_table
from nashlearn.examples.cournot.market import game as cournot

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import nonlinear_games

GAMES = 300


def logit(p):
    weight = jnp.exp((2 - p) / 0.25)
    return (p - 1) * weight / (1 + weight.sum())


def kelly(bidders):
    return nl.Game.from_utilities(lambda x: x / (0.5 + x.sum()) - x, bidders, actions=nl.Box(0, 2))


def costs():
    duopoly = nl.Game.from_utilities(logit, 2, actions=nl.Box(1.3, 1.7))
    games = {"Cournot": cournot, "logit duopoly": duopoly} | {f"Kelly, {n} bidders": kelly(n) for n in (4, 5, 6)}
    for name, game in games.items():
        start = time.process_time()
        found = nl.certify(game)
        seconds = time.process_time() - start
        yield {"game": name, "CPU": f"{seconds:.1f} s", "constant": f"{found.constant:.4g}", "basis": found.basis}


def validation(seeds):
    for place, kind in enumerate(nonlinear_games.KINDS):
        outcomes = [nonlinear_games.check(seed) for seed in seeds if seed % len(nonlinear_games.KINDS) == place]
        verdicts = [outcome.verdict for outcome in outcomes]
        shares = np.array([outcome.share for outcome in outcomes])
        row = {"kind": kind.__name__} | {word: verdicts.count(word) for word in ("proved", "refuted", "sampled")}
        yield row | {
            "least share proved": f"{np.nanmin(shares):.2f}",
            "below 80%": int((shares < 0.8).sum()),
            "violations": sum(len(outcome.violations) for outcome in outcomes),
        }


def main():
    print_table(list(costs()))
    print_table(list(validation(range(GAMES))))
