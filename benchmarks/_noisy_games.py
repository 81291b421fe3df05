"""Random co-coercive games, and the grid of SGD schedules that the default is measured against."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg
import scipy.sparse

import nashlearn as nl


class Case(NamedTuple):
    name: str
    game: Any
    noise: Any
    x0: Any
    constant: float


def rotation_ladder(blocks=20):
    """Co-coercive with constant 1, and with every eigenvalue on the edge of what that allows."""
    rungs = [np.array([[-s, np.sqrt(s - s * s)], [-np.sqrt(s - s * s), -s]]) for s in 0.5 ** np.arange(blocks)]
    game = nl.QuadraticGame(scipy.linalg.block_diag(*rungs), 0)
    return Case("rotation ladder", game, nl.AbsoluteNoise(1), np.full(2 * blocks, (2 * blocks) ** -0.5), 1.0)


def _cocoercive(random, size, rank, condition, twist):
    """A matrix with singular values up to 1, and its constant."""
    axes = np.linalg.qr(random.normal(size=(size, rank)))[0]
    root, spin = np.geomspace(1, condition**-0.5, rank), random.normal(size=(rank, rank))
    core = -root[:, None] * (np.eye(rank) + twist * (spin - spin.T) / np.sqrt(2 * rank)) * root
    core /= np.linalg.norm(core, 2)
    return axes @ core @ axes.T, np.linalg.eigvalsh(-np.linalg.inv(core) - np.linalg.inv(core).T).min() / 2


def singular(random):
    A, constant = _cocoercive(random, 12, 6, 10 ** random.uniform(0, 2), random.uniform(0, 3))
    return nl.QuadraticGame(A, A @ random.normal(size=12)), constant


def ill_conditioned(random):
    A, constant = _cocoercive(random, 12, 12, 10 ** random.uniform(2, 5), random.choice([0, 1]))
    return nl.QuadraticGame(A, A @ random.normal(size=12)), constant


def rotating(random):
    A, constant = _cocoercive(random, 12, 12, 10 ** random.uniform(0, 1), random.uniform(3, 30))
    return nl.QuadraticGame(A, A @ random.normal(size=12)), constant


def boxed(random):
    A, constant = _cocoercive(random, 12, 12, 10 ** random.uniform(0, 3), random.uniform(0, 2))
    return nl.QuadraticGame(A, A @ random.normal(size=12), actions=nl.Box(-1, 1)), constant


def network(random):
    links = scipy.sparse.csr_array((np.ones(750), (np.repeat(np.arange(250), 3), random.integers(250, size=750))))
    links.resize(250, 250)
    links = (links + links.T) / np.linalg.eigvalsh((links + links.T).toarray())[-1]
    A = (1 - 10 ** random.uniform(-3, -0.5)) * links - scipy.sparse.eye_array(250)
    return nl.QuadraticGame(A, A @ random.uniform(0, 0.5, 250)), 0.5


def saturating(random):
    weights, centre = random.normal(size=(12, 8)), random.normal(size=8) * 10 ** random.uniform(0, 1.5)
    game = nl.Game.from_gradient(lambda x: -weights.T @ jnp.tanh(weights @ (x - centre)) / 12, 8)
    return game, 12 / np.linalg.norm(weights, 2) ** 2


def kinked(random):
    (A, constant), centre = _cocoercive(random, 8, 8, 10 ** random.uniform(1, 3), 2), random.normal(size=8)
    game = nl.Game.from_gradient(lambda x: A @ (x - centre) - jnp.maximum(x - centre, 0) / 2, 8)
    return game, 1 / (1 / constant + 0.5)


def market(random):
    costs, knees = random.uniform(1, 6, 8), random.uniform(1, 8, 8)
    game = nl.Game.from_gradient(
        lambda q: 10 - 0.2 * (q.sum() + q) - costs - 2 * jax.nn.sigmoid(q - knees), 8, actions=nl.Box(0)
    )
    return game, 1 / 2.3


def congestion(random):
    free, slopes = random.uniform(0, 1, (3, 4)), random.uniform(0.05, 0.2, 4)
    game = nl.Game.from_gradient(
        lambda x: -(free + slopes * x.reshape(3, 4).sum(axis=0) ** 3).ravel(), [4] * 3, actions=nl.Simplex()
    )
    return game, 1 / (81 * slopes.max())


def well_conditioned(random):
    A, constant = _cocoercive(random, 12, 12, random.uniform(1, 5), random.uniform(0, 1))
    return nl.QuadraticGame(A, A @ random.normal(size=12)), constant


KINDS = (well_conditioned, singular, ill_conditioned, rotating, boxed, network, saturating, kinked, market, congestion)


def random_case(seed):
    """The kinds take turns. Noise is 1% to 300% of the first gradient, and one time in four it grows with x."""
    random, kind = np.random.default_rng(seed), KINDS[seed % len(KINDS)]
    game, constant = kind(random)
    x0 = game.space.start()
    sigma = np.linalg.norm(game.gradient(x0)) * 10 ** random.uniform(-2, 0.5)
    noise = nl.AffineNoise(sigma, sigma / 4) if random.random() < 0.25 else nl.AbsoluteNoise(sigma)
    return Case(kind.__name__.replace("_", "-"), game, noise, x0, constant)


def last_residual(case, learner, rounds, replicas, seed=0):
    """The mean squared residual at the end; infinite if a replica broke."""
    run = nl.learn(case.game, learner, case.noise, case.x0, rounds, replicas, seed, at=[], threads=1, progress=False)
    return float(np.nan_to_num(run.squared_residual[:, -1].mean(), nan=np.inf))


def sgd_grid(constant, rounds):
    """Constant, linearly decaying and power steps. The first step runs from 16 constants down to 4 / rounds of one."""
    firsts = constant * 16 * 0.5 ** np.arange(np.log2(rounds) + 3)
    grid = [*firsts[::2], *(nl.LinearDecay(first, rounds) for first in firsts)]
    for first in firsts[:14:2]:
        for exponent, offsets in (0.5, [1, 30]), (2 / 3, [1, 30]), (1, [3, 10, 30, 100, 1000]):
            grid += [nl.PowerSteps(first * offset**exponent, exponent, offset) for offset in offsets]
    return [nl.SGD(steps) for steps in grid]


def best_sgd(case, rounds, replicas):
    """The grid's best. Its leaders are run again on fresh noise, so that luck does not pick the winner."""
    leaders = sorted(sgd_grid(case.constant, rounds), key=lambda sgd: last_residual(case, sgd, rounds, 8, seed=1))[:6]
    return min(leaders, key=lambda sgd: last_residual(case, sgd, rounds, replicas, seed=2))
