"""The games, noise and steps of the reproduction. Every game has constant 1, so the paper's steps need no scaling."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

from nashlearn.analysis.bounds import Facts
from nashlearn.core.types import Floats
from nashlearn.drawing.figures import styled
from nashlearn.engine.learn import learn
from nashlearn.engine.result import Result
from nashlearn.games.game import Game
from nashlearn.games.noise import AffineNoise, Feedback
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.learners.sgd import SGD
from nashlearn.learners.steps import PowerSteps, smallest_offset

PAPER_NOISE = AffineNoise(0.3, 0.3)
RUNGS = 20


class Size(NamedTuple):
    rounds: int
    replicas: int
    seed: int


class Problem(NamedTuple):
    name: str
    game: Game
    start: Floats
    equilibrium: Floats
    facts: Facts

    def inputs(self, rounds: int) -> dict[str, Any]:
        """The arguments of `bound`."""
        distance, norm = np.linalg.norm([self.start - self.equilibrium, self.equilibrium], axis=1)
        return {"constant": 1.0, "distance": distance, "equilibrium_norm": norm, "rounds": rounds}

    def run(self, learner: SGD, noise: Feedback, size: Size, **options: Any) -> Result:
        return learn(self.game, learner, noise, self.start, *size, progress=False, **options)


def paper_learner(exponent: float) -> SGD:
    return SGD(PowerSteps(1, exponent, smallest_offset(1, exponent=exponent)))


def line() -> Problem:
    """Two players, at equilibrium wherever their actions add up to 1."""
    game = QuadraticGame(np.full((2, 2), -0.5), 0.5)
    return Problem("line", game, np.full(2, -0.5), np.full(2, 0.5), {"quadratic": True, "symmetric": True})


def quadratic() -> Problem:
    """Not symmetric, and singular."""
    game = QuadraticGame(np.array([[-1, 2, 0], [-1, -1, 0], [0, 0, 0]]) / 6, np.array([1, 2, 0]) / 6)
    return Problem("quadratic game", game, np.zeros(3), np.array([5, 1, 0]) / 3, {"quadratic": True})


def potential() -> Problem:
    """Four players in a row. Each pair of neighbours has a target for its mean action, missed at a smooth cost."""
    pairs, targets = (np.eye(3, 4) + np.eye(3, 4, 1)) / 2, np.array([1.0, 0.5, -0.5])
    game = Game.from_potential(lambda x: -jnp.sqrt(1 + ((x[:-1] + x[1:]) / 2 - targets) ** 2).sum(), 4)
    return Problem("potential game", game, np.zeros(4), np.linalg.pinv(pairs) @ targets, {"potential": True})


def rungs(count: int) -> Floats:
    """The squared size of each eigenvalue of the rotation ladder."""
    return np.exp2(-np.arange(count, dtype=float))


def ladder() -> Problem:
    """Rotations at every time scale, each damped just enough to be co-coercive: the hard case for SGD."""
    s = rungs(RUNGS)
    A = np.kron(np.diag(-s), np.eye(2)) + np.kron(np.diag(np.sqrt(s - s * s)), [[0, 1], [-1, 0]])
    start = np.full(len(A), len(A) ** -0.5)
    return Problem("rotation ladder", QuadraticGame(A, 0), start, 0 * start, {"quadratic": True})


def panels(rows: int, columns: int, width: float = 3.7, height: float = 3.1, **shared: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(width * columns, height * rows + 0.3), layout="constrained")
    axes = figure.subplots(rows, columns, **shared)
    for ax in figure.axes:
        styled(ax)
    return figure, axes
