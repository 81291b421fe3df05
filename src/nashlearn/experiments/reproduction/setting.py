"""The games, noise and steps of the reproduction. Every game has constant 1, so the paper's steps need no scaling."""

from typing import NamedTuple, TypedDict

import jax
import jax.numpy as jnp
import numpy as np

from nashlearn.analysis.bounds import Facts
from nashlearn.core.types import Floats, Integers
from nashlearn.engine.learn import learn
from nashlearn.engine.records import Wanted
from nashlearn.engine.result import Result
from nashlearn.games.game import Game
from nashlearn.games.noise import AffineNoise, Feedback
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.learners.sgd import SGD
from nashlearn.learners.steps import PowerSteps, smallest_offset

PAPER_NOISE = AffineNoise(0.3, 0.3)
PAPER_EXPONENT = 2 / 3  # of the steps, which gives the paper's best rate
RUNGS = 20  # the slowest takes about 2**20 rounds to settle, so the ladder stays hard through a default run


class Size(NamedTuple):
    """Of the longest simulations."""

    rounds: int
    replicas: int
    seed: int


class BoundInputs(TypedDict):
    """What `bound` needs to know of a game and a run."""

    constant: float
    distance: float
    equilibrium_norm: float
    rounds: int


class Problem(NamedTuple):
    """A game, with a start and the equilibrium nearest to it."""

    name: str
    game: Game
    start: Floats
    equilibrium: Floats
    facts: Facts

    def bound_inputs(self, rounds: int) -> BoundInputs:
        distance, norm = np.linalg.norm([self.start - self.equilibrium, self.equilibrium], axis=1)
        return BoundInputs(constant=1.0, distance=distance, equilibrium_norm=norm, rounds=rounds)

    def run(self, learner: SGD, noise: Feedback, size: Size, record: Wanted = (), at: Integers | None = None) -> Result:
        return learn(self.game, learner, noise, self.start, *size, record=record, at=at, progress=False)


def paper_learner(exponent: float = PAPER_EXPONENT) -> SGD:
    return SGD(PowerSteps(1, exponent, smallest_offset(1, exponent=exponent)))


def line() -> Problem:
    """Two players, at equilibrium wherever their actions add up to 1."""
    return Problem(
        name="line",
        game=QuadraticGame(np.full((2, 2), -0.5), 0.5),
        start=np.full(2, -0.5),
        equilibrium=np.full(2, 0.5),
        facts={"quadratic": True, "symmetric": True},
    )


def quadratic() -> Problem:
    """Not symmetric, and singular."""
    A = np.array([[-1, 2, 0], [-1, -1, 0], [0, 0, 0]]) / 6
    b = np.array([1, 2, 0]) / 6
    return Problem(
        name="quadratic game",
        game=QuadraticGame(A, b),
        start=np.zeros(3),
        equilibrium=np.array([5, 1, 0]) / 3,
        facts={"quadratic": True},
    )


def potential() -> Problem:
    """Four players in a row. Each pair of neighbours has a target for its mean action, missed at a smooth cost."""
    targets = np.array([1.0, 0.5, -0.5])
    pair_means = (np.eye(3, 4) + np.eye(3, 4, 1)) / 2

    def negative_cost(x: jax.Array) -> jax.Array:
        misses = (x[:-1] + x[1:]) / 2 - targets
        return -jnp.sqrt(1 + misses**2).sum()

    return Problem(
        name="potential game",
        game=Game.from_potential(negative_cost, 4),
        start=np.zeros(4),
        equilibrium=np.linalg.pinv(pair_means) @ targets,
        facts={"potential": True},
    )


def rungs(count: int) -> Floats:
    """The squared size of each eigenvalue of the rotation ladder."""
    return np.exp2(-np.arange(count, dtype=float))


def ladder() -> Problem:
    """Rotations at every time scale, each damped just enough to be co-coercive: the hard case for SGD."""
    s = rungs(RUNGS)
    damping = np.kron(np.diag(-s), np.eye(2))
    rotation = np.kron(np.diag(np.sqrt(s - s * s)), [[0, 1], [-1, 0]])
    dimension = 2 * RUNGS
    return Problem(
        name="rotation ladder",
        game=QuadraticGame(damping + rotation, 0),
        start=np.full(dimension, dimension**-0.5),
        equilibrium=np.zeros(dimension),
        facts={"quadratic": True},
    )
