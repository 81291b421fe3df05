"""The default learner against its targets. The figures are accuracies, so they do not depend on the machine.

`python -m benchmarks.defaults 30` plays only the family, and only 30 of its games.
"""

import sys

import numpy as np

import nashlearn as nl
from benchmarks._noisy_games import best_sgd, last_residual, random_case, rotation_ladder, sgd_grid
from benchmarks._timing import print_table
from nashlearn.engine.prepare import prepare
from nashlearn.engine.simulation.local import simulate
from nashlearn.experiments.compare import standard_learners
from tests import family, published

PUBLISHED = ("cournot", "electricity", "river_basin", "harker", "network", "braess", "logit")
HELD_OUT = range(1000, 1020)  # the default was developed on seeds below 100
ROUNDS = 20_000
FIRST_OF_FAMILY = 5000  # the default was developed on seeds below 1000
FAMILY_GAMES = 126
FAMILY_ROUNDS = 10_000
FAMILY_REPLICAS = 16
CONVERGED = 0.01
NEGLIGIBLE = 1e-6  # errors below this count as equal


def family_error(case, learner, seed=0):
    job = prepare(case.game, learner, case.noise, case.x0, FAMILY_ROUNDS, FAMILY_REPLICAS, seed, at=[])
    with np.errstate(all="ignore"):
        return max(case.error(simulate(job).actions), NEGLIGIBLE)


def family_games(count):
    """Half are in mixed units. The grid's SGD plays in common units even then, and is picked on other noise."""
    for seed in range(FIRST_OF_FAMILY, FIRST_OF_FAMILY + count):
        common = family.case(seed)
        mixed = seed // len(family.SETS) % 2
        case = family.case(seed, family.random_units(seed)) if mixed else common
        errors = {name: family_error(case, each) for name, each in standard_learners(case.game, case.noise).items()}
        if case.noise.kind == "gradient":
            grid = sgd_grid(1 / common.steepness, FAMILY_ROUNDS)
            errors["grid"] = family_error(common, min(grid, key=lambda sgd: family_error(common, sgd, seed=1)))
        default = errors.pop("default")
        best = min(errors, key=errors.get)
        yield {
            "seed": str(seed),
            "game": case.name + ", mixed units" * mixed,
            "default": default,
            "best other": best,
            "its error": errors[best],
            "ratio of squares": (default / errors[best]) ** 2,
        }


def report_family(count):
    print(f"Distance of the worst player over the size of its action, after {FAMILY_ROUNDS:,} rounds\n")
    rows = list(family_games(count))
    behind = [row for row in rows if row["ratio of squares"] > 3]
    solvable = [row for row in rows if row["its error"] <= CONVERGED]
    failed = [row for row in solvable if row["default"] > CONVERGED]
    if listed := [row for row in rows if row in behind or row in failed]:
        print_table(listed)
    ratio = np.exp(np.mean([np.log(row["ratio of squares"]) for row in rows]))
    print(
        f"Within 3 times the best other's squared error in {count - len(behind)} of {count} games (target: 90%), and "
        f"{ratio:.2g} of it in the geometric mean. Another learner comes within 1% in {len(solvable)} games, and the "
        f"default fails to in {len(failed)} of those (target: 0). It does in "
        f"{sum(row['default'] <= CONVERGED for row in rows)} games in all.\n"
    )


def published_games():
    for name in PUBLISHED:
        row, equilibrium = {"game": name}, getattr(published, name.upper())
        for scale in 1e-4, 1, 1e4:
            game = getattr(published, name)(scale)
            noise = nl.AbsoluteNoise(0.01 * np.linalg.norm(game.gradient(game.space.start())))
            actions = nl.learn(game, noise=noise, rounds=100_000, replicas=32, progress=False).actions
            distance = np.sqrt(((actions - equilibrium) ** 2).sum(axis=1).mean())
            row[f"utilities x {scale:g}"] = f"{distance / np.linalg.norm(equilibrium):.3%}"
        yield row


def held_out_games():
    for seed in HELD_OUT:
        case = random_case(seed)
        paper = nl.SGD(nl.PowerSteps(1, 2 / 3, nl.smallest_offset(case.constant)))
        replicas = 64 if case.game.dimension < 100 else 8
        default, paper, best = (
            last_residual(case, each, ROUNDS, replicas) for each in (None, paper, best_sgd(case, ROUNDS, replicas))
        )
        yield {
            "game": case.name,
            "default": default,
            "paper's / default": paper / default,
            "default / grid": default / best,
        }


def ladder():
    case = rotation_ladder()
    for rounds in 10**5, 10**6:
        best = min(_exact_residual(case, sgd.steps(np.arange(rounds))) for sgd in sgd_grid(case.constant, rounds))
        default = last_residual(case, None, rounds, 64)
        yield {"rounds": f"{rounds:,}", "default": default, "best SGD of the grid": best, "ratio": best / default}


def _exact_residual(case, steps):
    """SGD's mean squared residual on the ladder, where a step multiplies a rung's square by 1 - s step (2 - step)."""
    s = -case.game.A.diagonal()[::2]
    edges = np.unique(np.geomspace(1, len(steps) / 2, 2000).astype(int))  # steps change little within these stretches
    edges = np.unique(np.concatenate([[0, len(steps)], edges, len(steps) - edges]))
    counts, square = np.diff(edges), np.full(len(s), 1 / len(s))
    with np.errstate(all="ignore"):
        for count, step in zip(counts, np.add.reduceat(steps, edges[:-1]) / counts, strict=True):
            loss = s * step * (2 - step)
            kept = (1 - loss) ** count
            square = kept * square + step**2 / len(s) * np.where(loss == 0, count, (1 - kept) / loss)
    return float(np.nan_to_num(s @ square, nan=np.inf))


def main():
    report_family(FAMILY_GAMES)
    print("Distance from the equilibrium after 100,000 rounds with 1% noise (target: at most 2%)\n")
    print_table(published_games())
    print(f"Mean squared residual after {ROUNDS:,} rounds, on games that played no part in the design\n")
    print_table(rows := list(held_out_games()))
    gain, ratios = ([row[name] for row in rows] for name in ("paper's / default", "default / grid"))
    print(
        f"Geometric mean: {np.exp(np.log(gain).mean()):.3g} times below the paper's steps (target: 2), and "
        f"{np.exp(np.log(ratios).mean()):.2g} of the grid's best. Worst: {max(ratios):.3g} of it (target: 3).\n"
    )
    print("Rotation ladder (targets: 5 and 15)\n")
    print_table(ladder())


if __name__ == "__main__":
    if sys.argv[1:]:
        report_family(int(sys.argv[1]))
    else:
        main()
