"""How close linearised predictions come to simulation: `python -m benchmarks.linearised [SEED] [GAMES]`."""

import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import nashlearn as nl

ROUNDS = 2000
REPLICAS = 4000
SIZES = [3, 3]

SETS: dict[str, dict] = {
    "free": {},
    "box": {"actions": nl.Box(-0.5, 0.7)},
    "simplex": {"actions": nl.Simplex()},
    "ball": {"actions": nl.Ball(0.8)},
    "budget": {"actions": nl.Budget(0, 0.8, 1.2)},
    "shared": {"actions": nl.Box(-2, 2), "shared": nl.SharedLimits(np.ones((1, 6)), [-1.0])},
}
LEARNERS: dict[str, Callable[[nl.Steps], nl.Learner]] = {
    "SGD": nl.SGD,
    "Optimistic": nl.Optimistic,
    "Extragradient": nl.Extragradient,
    "Halpern": nl.Halpern,
    "MovingAnchor": nl.MovingAnchor,
    "NormalMap": lambda steps: nl.NormalMap(nl.SGD(steps), 0.3),
}


class Case(NamedTuple):
    label: str
    game: nl.Game
    learner: nl.Learner
    noise: nl.Feedback


def random_case(seed: int) -> Case:
    """A monotone game that bends, with random sets, learner, steps and noise."""
    random = np.random.default_rng(seed)
    root, turn, mixing = random.normal(size=(3, 6, 6)) / 3
    A = -root @ root.T - 0.3 * np.eye(6) + (turn - turn.T) / 2
    b = 1.5 * random.normal(size=6)
    sets = list(SETS)[seed % len(SETS)]
    game = nl.Game.from_gradient(lambda x: b + A @ x - mixing.T @ jnp.tanh(3 * mixing @ x), SIZES, **SETS[sets])

    schedules = [nl.PowerSteps(0.5, 0.7, 10), nl.LinearDecay(0.02, ROUNDS), nl.PowerSteps(3, 1, 30)]
    method = random.choice(list(LEARNERS))
    steps = schedules[random.integers(3)]
    sigma = 10 ** random.uniform(-0.7, 0.6)
    noises = [nl.AbsoluteNoise(sigma * random.uniform(0.1, 0.7, 6)), nl.AffineNoise(sigma, sigma / 3, df=8)]
    label = f"{seed} {sets} {method} {type(steps).__name__} {sigma:.2f}"
    return Case(label, game, LEARNERS[method](steps), noises[random.integers(2)])


def compare(case: Case) -> str:
    """The ratios of predicted to simulated figures: at the end, and the farthest among all that are not rough."""
    started = time.process_time()
    try:
        predicted = nl.predict(case.game, case.learner, case.noise, rounds=ROUNDS)
    except nl.InputError as error:
        return str(error)[:110]
    seconds = time.process_time() - started
    run = nl.learn(case.game, predicted.learner, case.noise, rounds=ROUNDS, replicas=REPLICAS, progress=False)
    mean = run.mean()
    ratios = predicted.mean_squared_residual / mean.mean
    worst = np.where(predicted.rough, 0, abs(ratios - 1) - 2 * mean.standard_error / mean.mean).argmax()
    distance = np.sqrt(np.mean(nl.solve(case.game).distance(run.actions) ** 2))
    return (
        f"residual {ratios[-1]:.3f} +- {mean.standard_error[-1] / mean.mean[-1]:.3f}, "
        f"distance {predicted.distance[-1] / distance:.3f}, worst {ratios[worst]:.2f} at {run.rounds[worst]}, "
        f"{predicted.rough.sum()} rough, all {ratios.min():.2f} to {ratios.max():.2f}, {seconds:.1f} s"
    )


def main(first: int = 0, games: int = 36) -> None:
    jax.config.update("jax_enable_x64", True)
    for seed in range(first, first + games):
        case = random_case(seed)
        print(f"{case.label:46} {compare(case)}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
