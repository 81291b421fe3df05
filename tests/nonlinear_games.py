"""Seeded random nonlinear games, and a check of all that is proved about them. Games of one kind share their code."""

import itertools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg

import nashlearn as nl
from nashlearn.analysis.certification.domain import enclosure_of
from nashlearn.analysis.certification.remainder import remainder_constants

SIZE = 3
POINTS = 1500
SLACK = 1 + 1e-7  # for the rounding of the checks themselves


def saturating(x, B, c, spot):
    return c[0] * jnp.tanh(B @ x) + c[1] * jnp.sin(2 * x[::-1]) - abs(c[2]) * B.T @ jax.nn.softplus(B @ x)


def market(x, B, c, spot):
    total = 1 + x.sum()
    return 3 * abs(c[0]) * (total - x) / total**2 - abs(c[1]) * (x + 0.2) ** 1.3 + c[2] * jnp.log1p(x * x[::-1])


def kinked(x, B, c, spot):
    penalty = jax.grad(lambda x: jnp.maximum(B[0] @ (x - spot), 0) ** 2)(x)
    return c[0] * jnp.clip(x[::-1], 0.2, 0.7) + c[1] * jnp.abs(x - spot) - 4 * abs(c[2]) * penalty


def choice(x, B, c, spot):
    return c[0] * jax.nn.softmax(B @ x) + c[1] * jax.scipy.special.erf(x - spot) * jnp.exp(c[2] * x[::-1])


KINDS = [saturating, market, kinked, choice]


class Case(NamedTuple):
    game: nl.Game
    points: np.ndarray  # feasible, and crowded about the bump
    flat: bool


def case(seed):
    """Two in three have a bump in the first slope that is 1e-4 to 1e-6 wide, and may or may not break monotonicity."""
    random = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)]
    flat = seed % 5 == 4
    A = -np.diag(random.uniform(1, 2, SIZE)) + 0.25 * random.normal(size=(SIZE, SIZE))
    B = 0.6 * random.normal(size=(SIZE, SIZE))
    c = 0.35 * random.normal(size=3)
    spot = random.dirichlet(np.full(SIZE, 3))
    width = 10 ** random.uniform(-6, -4)
    height = random.choice([-3, 0.5, 6]) if seed % 3 else 1e-9
    unit, worth = 10 ** random.uniform(-4, 4, 2)

    def gradient(action):
        x = action / unit
        bump = height * width * jnp.tanh((x[0] - spot[0]) / width)
        return worth * (A @ (x - spot) + kind(x, B, c, spot) + bump * np.eye(SIZE)[0])

    game = nl.Game.from_gradient(gradient, [SIZE], actions=nl.Simplex(unit) if flat else nl.Box(0, unit))
    first = np.where(np.arange(POINTS) % 2, random.random(POINTS), spot[0] + width * random.normal(size=POINTS))
    others = np.clip(random.uniform(-0.2, 1.2, (POINTS, SIZE - 1)), 0, 1)
    points = np.column_stack([first, others])
    corners = np.array(list(itertools.product([0, 1], repeat=SIZE)))
    points[: len(corners)] = corners
    if flat:
        points[:, 1] *= 1 - points[:, 0]
        points[:, 2] = (1 - points[:, 0] - points[:, 1]).clip(0)
    return Case(game, unit * points, flat)


@jax.jit
def _derivatives(game, points):
    return jax.vmap(game.field)(points), jax.vmap(jax.jacfwd(game.field))(points)


def derivatives(game, points):
    with jax.enable_x64(True):
        return map(np.array, _derivatives(game, points))


def least_constants(jacobians, flat):
    """By generalised eigenvalues, without the library's own code."""
    basis = scipy.linalg.null_space(np.ones((1, SIZE))) if flat else np.eye(SIZE)
    images = jacobians @ basis
    curvatures = -(basis.T @ images + images.swapaxes(1, 2) @ basis) / 2
    ratios = np.linalg.eigvals(np.linalg.solve(images.swapaxes(1, 2) @ images, curvatures))
    return ratios.real.min(), np.linalg.eigvalsh(curvatures).min()


class Outcome(NamedTuple):
    verdict: str
    share: float  # of the least constants at the points, if proved
    violations: list[str]


def check(seed):
    """Certify a game, and test each claim at points that the library does not know."""
    game, points, flat = case(seed)
    found = nl.certify(game)
    _, jacobians = derivatives(game, points)
    broken = {"enclosure": _leaves_enclosure(game, points, jacobians)}
    share = np.nan
    if found.verdict == "proved":
        shares = np.array([found.constant, found.modulus]) / least_constants(jacobians, flat)
        broken["constants"] = not ((shares > 0) & (shares <= SLACK)).all()
        share = shares.min()
    if found.verdict == "refuted":
        x, y = found.witness
        broken["witness"] = (game.gradient(x) - game.gradient(y)) @ (x - y) < 0
    if found.local:
        centre, radius, *constants = found.local
        _, near = derivatives(game, _within(points, centre, radius))
        broken["local"] = (np.array(constants) > SLACK * np.array(least_constants(near, flat))).any()
    broken["remainder"] = _exceeds_remainder(game, points)
    return Outcome(str(found.verdict), share, [claim for claim, fails in broken.items() if fails])


def _within(points, centre, radius):
    distances = np.linalg.norm(points - centre, axis=1, keepdims=True)
    return centre + (points - centre) * radius / np.maximum(distances, radius)


def _leaves_enclosure(game, points, jacobians):
    """Each point lies at a random place in a box of random size."""
    random = np.random.default_rng(0)
    half = points.max() * np.geomspace(1e-7, 0.3, len(points)) * random.uniform(0.3, 1, points.T.shape)
    places = np.clip(random.uniform(-1.5, 1.5, half.shape), -1, 1)
    middle = points.T - half * places
    found = enclosure_of(game, order=1).on_boxes(middle - half, middle + half)
    true = np.moveaxis(jacobians, 0, -1)
    linear = found.centre + np.einsum("kijb,kb->ijb", found.slopes, places)
    outside = np.max([abs(true - linear) - found.error, found.range.low - true, true - found.range.high], axis=0)
    return np.nanmax(outside) > 1e-9 * abs(true).max()


def _exceeds_remainder(game, points):
    centre = points[-1]
    radii = points.max() * np.array([0.01, 0.1, 1])
    for radius, K in zip(radii, remainder_constants(game, centre, radii), strict=True):
        near = _within(points, centre, radius)
        v, jacobians = derivatives(game, near)
        moves = near[:-1] - centre
        remainders = np.linalg.norm(v[:-1] - v[-1] - moves @ jacobians[-1].T, axis=1)
        if (remainders > K * (moves**2).sum(axis=1) + 1e-13 * abs(v).max()).any():
            return True
    return False
