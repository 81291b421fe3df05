"""A seeded family of monotone games whose one equilibrium is known by construction, in any units.

All have four players with three coordinates each, and their data are arrays, so they share compiled code.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
import scipy.linalg

import nashlearn as nl
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback, GradientNoise

PLAYERS = 4
SIZE = 3
N = PLAYERS * SIZE
LIMITS = 3
OWN = np.kron(np.eye(PLAYERS), np.ones((SIZE, SIZE)))
SHAPES = ("potential", "crowd", "ill-conditioned", "rotating", "zero-sum", "kinked", "jumping", "steep", "saturating")
SETS = ("free", "box", "simplex", "limits")
NOISES = ("none", "absolute", "heavy-tailed", "relative", "affine", "absolute", "payoff")


class Units(NamedTuple):
    """A player's action is shift + action * q, and its utility is utility * (u + constant), for q and u in common."""

    action: Any = np.ones(PLAYERS)
    utility: Any = np.ones(PLAYERS)
    shift: Any = np.zeros(PLAYERS)
    constant: Any = np.zeros(PLAYERS)
    rows: Any = np.ones(LIMITS)


class Member(Game):
    """In common units v(q) = A q + b, less the slopes of each coordinate's convex costs."""

    A: Any
    b: Any
    knees: Any
    weights: Any  # of the four costs
    units: Units

    def __init__(self, A, b, knees, weights, units, **options):
        super().__init__([SIZE] * PLAYERS, **options)
        self.assign(A=A, b=b, knees=knees, weights=weights, units=units)

    def common(self, x):
        return (x - self.units.shift.repeat(SIZE)) / self.units.action.repeat(SIZE)

    def per_gradient(self):
        return (self.units.utility / self.units.action).repeat(SIZE)

    def draw_field(self, x, key):
        q = self.common(x)
        return self.per_gradient() * (self.A @ q + self.b - cost_slopes(q - self.knees, self.weights, jnp))

    def draw_payoffs(self, x, key):
        q = self.common(x)
        z = q - self.knees
        kink, jump, steep, saturating = self.weights
        costs = (
            kink * jnp.maximum(z, 0) ** 2 / 2
            + jump * abs(z)
            + steep * z**4 / 4
            + saturating * jnp.sqrt(1 + 25 * z * z) / 5
        )
        utilities = self.players.sum(q * (self.A @ q + self.b - (OWN * self.A) @ q / 2) - costs)
        return self.units.utility * (utilities + self.units.constant)


def cost_slopes(z, weights, xp):
    kink, jump, steep, saturating = weights
    return kink * xp.maximum(z, 0) + jump * xp.sign(z) + steep * z**3 + saturating * 5 * z / xp.sqrt(1 + 25 * z * z)


class AnyNoise(GradientNoise):
    """Absolute, affine and relative noise in one class, so that they share compiled code."""

    absolute: Any
    affine: Any
    relative: Any

    def terms(self):
        return self.absolute, self.affine, self.relative


class CommonNoise(Feedback):
    """`noise` on the gradient in common units. It says nothing of its variance, as a user's own feedback may not."""

    noise: AnyNoise

    def draws(self, game):
        return N

    def observe(self, game, x, normals, key):
        v = game.draw_field(x, key)
        variances = self.noise.variances(game.common(x), v / game.per_gradient())
        return v + game.per_gradient() * jnp.sqrt(variances) * normals


class Case(NamedTuple):
    name: str
    game: Member
    noise: Any
    x0: Any
    equilibrium: Any  # in common units
    steepness: float  # of the linear part, in common units

    def error(self, actions):
        """The worst player's root mean square distance from its equilibrium action, over the size of that action."""
        squares = ((self.game.common(actions[:, :N]) - self.equilibrium) ** 2).mean(axis=0)
        shares = squares.reshape(PLAYERS, SIZE).sum(axis=1) / (self.equilibrium**2).reshape(PLAYERS, SIZE).sum(axis=1)
        return float(np.nan_to_num(np.sqrt(shares.max()), nan=np.inf))


def random_units(seed):
    """Each player's action and utility, and each limit, rescaled by 1e-6 to 1e6, and shifted."""
    random = np.random.default_rng([seed, 1])
    action, utility = 10 ** random.uniform(-6, 6, (2, PLAYERS))
    shift, constant = random.uniform(-100, 100, (2, PLAYERS))
    return Units(action, utility, shift * action, constant, 10 ** random.uniform(-6, 6, LIMITS))


def case(seed, units=None, shape=None, sets=None, noise=None):
    """The kinds take turns. The same seed gives the same game in all units."""
    random = np.random.default_rng(seed)
    shape = shape or SHAPES[seed % len(SHAPES)]
    sets = sets or SETS[seed % len(SETS)]
    noise = noise or NOISES[seed % len(NOISES)]
    if noise == "payoff" and sets == "limits":  # prices need gradients
        sets = "box"
    units = units or Units()
    if sets == "limits":  # common prices compare utilities, so those share one unit
        units = units._replace(utility=np.full(PLAYERS, units.utility[0]))
    if sets == "simplex":
        units = units._replace(shift=np.zeros(PLAYERS))
    action = units.action.repeat(SIZE)
    shift = units.shift.repeat(SIZE)

    A = _matrix(shape, random)
    equilibrium, v, start, upper = _equilibrium(sets, random, shape != "zero-sum")
    options = {}
    if sets == "simplex":
        options["actions"] = nl.Simplex(SIZE * units.action)
    elif sets != "free":
        options["actions"] = nl.Box(shift, shift + action * upper)
    if sets == "limits":
        rows = random.uniform(0, 1, (LIMITS, N)) * (random.random((LIMITS, N)) < 0.6)
        prices = random.uniform(0.1, 1, LIMITS) * [1, 1, 0] * (shape != "zero-sum") * 10 ** random.uniform(-1, 1.5)
        bounds = rows @ equilibrium + (prices == 0)
        v = v + rows.T @ prices
        scaled = units.rows[:, None] * rows / action
        options["shared"] = nl.SharedLimits(scaled, units.rows * bounds + scaled @ shift)

    weights = np.zeros((4, N))
    knees = equilibrium + random.normal(size=N)
    if shape in SHAPES[-4:]:
        weights[SHAPES[-4:].index(shape)] = random.uniform(0.2, 2, N)
    if shape in ("kinked", "jumping") and random.random() < 0.5:
        knees[:: SIZE + 1] = equilibrium[:: SIZE + 1]  # the equilibrium lies on the kink
    if shape == "saturating":
        knees = equilibrium + 0.1 * random.normal(size=N)
    b = v - A @ equilibrium + cost_slopes(equilibrium - knees, weights, np)
    game = Member(A, b, knees, weights, units, **options)
    level = 10 ** random.uniform(-2.5, 0) * np.linalg.norm(A @ (start - equilibrium)) / np.sqrt(N)
    feedback = _noise(noise, level, game, random)
    steepness = np.linalg.norm(A, 2) + weights.max()
    return Case(f"{shape}, {sets}, {noise}", game, feedback, shift + action * start, equilibrium, steepness)


def _matrix(shape, random):
    """Monotone, with norm about 1, and symmetric in each player's own block."""
    axes = np.linalg.qr(random.normal(size=(N, N)))[0]
    condition = 10 ** (random.uniform(2, 3) if shape == "ill-conditioned" else random.uniform(0.3, 1.5))
    curvature = axes * np.geomspace(1, 1 / condition, N) @ axes.T
    spin = random.normal(size=(N, N)) * (1 - OWN) / np.sqrt(N)
    spin = (spin - spin.T) / 2
    if shape == "zero-sum":
        payoffs = scipy.linalg.block_diag(*(_well_mixed(random) for _ in range(2)))
        return np.block([[0 * payoffs, payoffs], [-payoffs.T, 0 * payoffs]])
    if shape == "crowd":
        return -(np.kron(1 + np.eye(PLAYERS), np.eye(SIZE)) + np.diag(random.uniform(0, 1, N))) / PLAYERS
    if shape == "rotating":
        return spin - curvature * 10 ** random.uniform(-1.5, -0.5)
    twist = 0 if shape == "potential" else random.uniform(0, 1) / np.sqrt(condition)
    return (twist * spin - curvature) * (0.05 if shape == "saturating" else 1)


def _well_mixed(random):
    """A matrix game of the kind of rock, paper and scissors."""
    return np.roll(np.eye(SIZE), 1, axis=1) * random.uniform(0.5, 1, SIZE) + 0.1 * random.normal(size=(SIZE, SIZE))


def _equilibrium(sets, random, binding):
    """An equilibrium, the gradient that holds it against its bounds, a start, and the upper bounds."""
    equilibrium = random.uniform(0.5, 2, N)
    pinned = np.zeros(N, dtype=bool)
    if sets != "free" and binding:
        pinned[::SIZE] = random.random(PLAYERS) < 0.5
    equilibrium[pinned] = 0
    v = -pinned.astype(float) * random.uniform(0.05, 0.5, N)
    upper = 2 * 10 ** random.uniform(0.1, 1.5) * np.ones(N)
    if sets == "simplex":
        equilibrium *= SIZE / (OWN @ equilibrium)
        return equilibrium, v + random.normal(size=PLAYERS).repeat(SIZE), np.ones(N), upper
    return equilibrium, v, np.zeros(N) if sets == "free" else upper / 2, upper


def _noise(kind, level, game, random):
    """`level` is each coordinate's standard deviation in common units."""
    per_gradient = game.per_gradient()
    if kind == "payoff":
        return nl.PayoffNoise(0.03 * level * game.units.utility * (random.random() < 0.7))
    if kind == "heavy-tailed":
        return nl.AbsoluteNoise(level * per_gradient, df=4)
    none = np.zeros(N)
    if kind in ("none", "absolute"):
        return AnyNoise((level * per_gradient) ** 2 * (kind == "absolute"), none, none)
    noise = AnyNoise(none + level**2, none + level**2 / N, none)
    if kind == "relative":
        noise = AnyNoise(none, none, none + 10 ** random.uniform(-1.5, 0.5) / N)
    return noise if (per_gradient == 1).all() else CommonNoise(noise)
