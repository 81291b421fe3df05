"""All that the defaults know about a game: a pilot run, and the modes where it ended. These are estimates."""

import math
from dataclasses import dataclass

import numpy as np

from nashlearn.core.checks import Floats
from nashlearn.engine.defaults.modes import (
    PRECISION,
    Linearised,
    Modes,
    feasible_steepness,
    linearise,
    steepness_in_reach,
)
from nashlearn.engine.defaults.pilot import NUDGE, Oracle, Pilot, fly
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback, totals
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.games.scales import Scales, cocoercivity, length, start_variance

PILOT_CALLS = 1500
FEWEST_PROBES, MOST_PROBES, LARGE_GAME_PROBES = 4, 200, 24
BASIS_NUMBERS = 4_000_000
DELAY = 1.5  # noise may make the way this many times as long as the pilot's
ROTATING = 1e-4  # a co-coercivity constant below this share of 1 / steepness counts as none


@dataclass(frozen=True)
class Survey:
    scales: Scales
    modes: Modes
    variance: float  # E|M|^2 at the equilibrium
    exact: bool  # whether the modes are the whole game
    rotates: bool  # whether the pilot met rotation that plain steps do not damp
    monotone: bool  # false if the probes found otherwise
    pilot_rounds: int
    probes: int


def survey(game: Game, noise: Feedback, x0: Floats, rounds: int) -> Survey:
    """It takes at most a fifth of the gradients of one replica, or the fewest probes if the run is very short."""
    oracle, (_, growth, relative) = Oracle(game), totals(noise)
    v0, first_variance = oracle.gradient(x0), start_variance(game, noise, x0, 0 * x0)
    share = 10 if len(x0) <= 10_000 else 20  # in a large game, a gradient costs more here than in the run
    budget = min(rounds // share - oracle.spent, PILOT_CALLS * oracle.price)
    pilot = fly(oracle, x0, v0, _noise_floor(first_variance, rounds), budget)
    pilot_rounds, size = oracle.spent, max(length(x0), length(pilot.x)) or 1.0

    own_growth = _own_growth(oracle, pilot.x, size) if game.random else 0.0
    local, steepness, variance = _probe(oracle, game, noise, pilot, size, rounds // 5 - oracle.price)
    relative += own_growth / steepness
    modes = local.modes(x0)
    constant = game.constant or _constant(local, modes, steepness)
    guess = oracle.project(local.zero())
    distance = max(length(guess - x0), length(pilot.x - x0), constant * pilot.residuals[-1]) or length(x0) or 1.0

    predicted = pilot.v + (local.jacobian @ (local.basis @ (x0 - pilot.x))) @ local.basis
    linear = isinstance(game, QuadraticGame) or (len(pilot.slopes) > 4 and length(predicted - v0) < 1e-4 * length(v0))
    exact = linear and local.complete and not game.space.constrained
    if exact and modes.rates.real.max() < 0 and (growth or game.random):  # such noise may vanish at the one equilibrium
        variance = start_variance(game, noise, guess, 0 * guess)
        variance *= variance > 1e-16 * first_variance
    if not exact:
        modes = _with_the_way(modes, pilot, local, steepness, distance, _noise_floor(variance, rounds))
    if not (exact or pilot.arrived):
        missed = length(oracle.project(guess + oracle.gradient(guess) / steepness) - guess) * steepness
        left = missed if local.complete and missed < pilot.residuals[-1] else pilot.residuals[-1]
        modes = _with_the_rest(modes, local, left, max(pilot.times[-1], 1 / steepness), rounds)

    steepness, spread = min(steepness, 1 / constant), max(first_variance, variance)
    leeway = 1 / (steepness * constant)
    scales = Scales(constant, distance, spread, growth, relative, rounds, leeway, *_warm_up(pilot, steepness))
    monotone = np.linalg.eigvalsh(local.jacobian + local.jacobian.T).max(initial=0) <= 1e-2 * steepness
    return Survey(scales, modes, variance, exact, pilot.rotates, monotone, pilot_rounds, oracle.spent - pilot_rounds)


def _noise_floor(variance: float, rounds: int) -> float:
    """A residual that the run could not tell from zero."""
    return math.sqrt(0.1 * variance / rounds)


def _probe(
    oracle: Oracle, game: Game, noise: Feedback, pilot: Pilot, size: float, budget: int
) -> tuple[Linearised, float, float]:
    """The linearisation, the steepest slope to reckon with, and the noise's variance, where the pilot ended."""

    def calls() -> int:
        return (budget - oracle.spent) // oracle.price

    count, constrained = game.dimension, game.space.constrained
    most = MOST_PROBES if count <= MOST_PROBES else min(LARGE_GAME_PROBES, BASIS_NUMBERS // count)
    probes = min(count, max(min(calls() // 2, most), FEWEST_PROBES))
    local = linearise(oracle, pilot.x, pilot.v, min(pilot.step, size / (length(pilot.v) or 1.0)), size, probes)
    steepness = max([local.steepness, *pilot.slopes[-1:]])
    if constrained:
        steepness = max(steepness, feasible_steepness(oracle, local, size, min(max(calls() // 2, 3), 8)))
    # A flat game takes the slope that would bring v to zero within the size of x, which has the right units.
    steepness = steepness or pilot.slopes.max(initial=0) or length(pilot.v) / size or 1.0
    variance = _last_variance(game, noise, local)
    if not (isinstance(game.original, QuadraticGame) or game.constant):  # it may be steeper than has been seen
        if not pilot.arrived:
            steepness = max(steepness, 1 / _trusted_step(pilot))
        if variance:
            steepness = steepness_in_reach(oracle, local, steepness, 4 * math.sqrt(variance), min(calls() // 2, 20))
    return local, float(steepness), variance


def _trusted_step(pilot: Pilot) -> float:
    """How long a step may be when the pilot stopped short of the end."""
    if len(pilot.slopes) < 2:
        return length(pilot.start) / pilot.residuals[-1] / 4 or math.inf
    steepening = pilot.slopes[-1] > 1.1 * pilot.slopes[-2]
    return pilot.step * (1 if steepening else 16)


def _constant(local: Linearised, modes: Modes, steepness: float) -> float:
    """The local co-coercivity constant or, where there is none, a step at which the damped modes are stable."""
    constant = cocoercivity(local.jacobian, PRECISION / 100)
    if constant is None or constant * steepness < ROTATING:
        rates = modes.rates[-modes.rates.real * steepness > ROTATING * abs(modes.rates) ** 2]
        constant = (-rates.real / abs(rates) ** 2).min(initial=1 / steepness) / (2 if local.steepness else 1)
    return min(float(constant), 1 / steepness)


def _own_growth(oracle: Oracle, x: Floats, size: float) -> float:
    """How much a random game's slope varies between draws: its variance over its mean, in a random direction."""
    direction = np.random.default_rng(2).standard_normal(len(x))
    move = oracle.project(x + direction * (1e3 * NUDGE * size / length(direction))) - x
    changes = (oracle.draws(x + move) - oracle.draws(x)) / (length(move) or 1.0)
    return float(np.nan_to_num(changes.var(axis=0).sum())) / (length(np.nan_to_num(changes.mean(axis=0))) or math.inf)


def _last_variance(game: Game, noise: Feedback, local: Linearised) -> float:
    """Relative noise lasts where limits bind, because the gradient does not vanish there."""
    own, size = game.original, game.original.dimension
    lasting = np.zeros(game.dimension)
    if totals(noise)[2] and game.space.constrained:
        lasting[:size] = own.gradient(local.x[:size]) - local.residual[:size]
    return float(np.nan_to_num(start_variance(game, noise, local.x, lasting)))


def _warm_up(pilot: Pilot, steepness: float) -> tuple[float, float]:
    """`opening` and `easing` of the scales: a straight line in time below the safe share at every point of the way."""
    safe = steepness / np.maximum(pilot.slopes, steepness)
    if (opening := float(safe.min(initial=1))) > 0.7:
        return 1.0, 0.0
    opening /= 2
    steep = np.flatnonzero(safe[1:] < 0.7) + 1
    return opening, float(((safe[steep] - opening) / pilot.times[steep]).min(initial=0.2 * steepness))


def _with_the_way(
    modes: Modes, pilot: Pilot, local: Linearised, steepness: float, distance: float, floor: float
) -> Modes:
    """Add modes for what a linearisation at the end cannot show: limits, and the time that it takes to get there."""
    flat = modes.rates == 0
    if drift := modes.residuals[flat].sum():  # it ends at a limit or a bend, taken to be as far off again
        modes = modes._replace(residuals=np.where(flat, 0, modes.residuals))
        modes = modes.joined(-min(math.sqrt(drift) / distance / 4, steepness), drift, 0.0)
    highest = max(pilot.residuals[0], distance / max(pilot.times[-1], 1 / steepness))
    for rate, size in pilot.decays(highest, max(floor, 1e-9 * highest)):
        modes = modes.joined(-min(rate / DELAY, steepness), size**2, 0.0)
    return modes.joined(-steepness, 0.0, 0.05 * (1 - local.free))  # noise knocks play off the limits that bind


def _with_the_rest(modes: Modes, local: Linearised, left: float, time: float, rounds: int) -> Modes:
    """Add modes of every slowness for the residual that is `left` unexplained after the pilot's `time`."""
    slowest = modes.rates[np.argmax(np.where(modes.rates == 0, -np.inf, modes.rates.real))]
    turn = slowest / abs(slowest) if not local.complete and slowest.imag and slowest.real else -1
    shares = 0.25 ** np.arange(math.log(rounds, 4))
    return modes.joined(turn * shares / time, shares ** (2 if local.complete else 1) * left**2, 0.0)
