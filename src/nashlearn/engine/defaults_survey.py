"""All that the defaults know about a game: a pilot run, and the modes where it ended. These are estimates."""

import math
from dataclasses import dataclass

import numpy as np

from nashlearn.core.checks import Floats
from nashlearn.engine.defaults_modes import PRECISION, Linearised, Modes, feasible_steepness, linearise
from nashlearn.engine.defaults_pilot import NUDGE, Oracle, Pilot, fly
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback, totals
from nashlearn.games.scales import Scales, cocoercivity, length, start_variance

PILOT_CALLS = 400
FEWEST_PROBES, MOST_PROBES, LARGE_GAME_PROBES = 4, 200, 24
BASIS_NUMBERS = 4_000_000
ROTATING = 1e-4  # a co-coercivity constant below this share of 1 / steepness counts as none


@dataclass(frozen=True)
class Survey:
    scales: Scales
    modes: Modes
    largest: float  # the longest plain step that is safe at the end
    variance: float  # E|M|^2 at the equilibrium
    exact: bool  # whether the modes are the whole game
    rotates: bool  # whether the pilot met rotation that plain steps do not damp
    monotone: bool  # false if the probes found otherwise
    pilot_rounds: int
    probes: int


def survey(game: Game, noise: Feedback, x0: Floats, rounds: int) -> Survey:
    """It takes at most a fifth of the gradients of one replica, or the fewest probes if the run is very short."""
    oracle, (_, growth, relative) = Oracle(game), totals(noise)
    v0 = oracle.gradient(x0)
    first_variance = start_variance(game, noise, x0, 0 * v0)
    floor = math.sqrt(0.1 * first_variance / rounds)  # noise would hide any further progress
    pilot = fly(oracle, x0, v0, floor, min(rounds // 10 - oracle.spent, PILOT_CALLS * oracle.price))
    pilot_rounds, size = oracle.spent, max(length(x0), length(pilot.x)) or 1.0

    own_growth = _own_growth(oracle, pilot.x, size) if game.random else 0.0
    calls = (rounds // 5 - oracle.spent) // oracle.price
    side = min(max(calls // 2, FEWEST_PROBES), 8) if game.space.constrained else 0
    most = min(len(x0), MOST_PROBES) if len(x0) <= MOST_PROBES else min(LARGE_GAME_PROBES, BASIS_NUMBERS // len(x0))
    probes = min(len(x0), max(min(calls - side - 1, most), FEWEST_PROBES))
    step = min(pilot.step, size / (length(pilot.v) or 1.0))
    local = linearise(oracle, pilot.x, pilot.v, step, size, probes)
    steepness = max(local.steepness, feasible_steepness(oracle, local.x, size, side) if side else 0.0)
    # A flat game takes the slope that would bring v to zero within the size of x, which has the right units.
    steepness = max(steepness, *pilot.slopes[-1:], 0.0) or pilot.slopes.max(initial=0) or length(v0) / size or 1.0

    modes = local.modes(x0)
    constant = game.constant or _constant(local, modes, steepness)
    relative += own_growth / steepness
    distance = length(oracle.project(local.zero()) - x0)
    distance = max(distance, length(pilot.x - x0), constant * pilot.last_residual) or length(x0) or 1.0
    predicted = pilot.v + (local.jacobian @ (local.basis @ (x0 - pilot.x))) @ local.basis
    exact = local.complete and not game.space.constrained and length(predicted - v0) < 1e-4 * length(v0)
    if not exact:
        modes = _with_doubts(modes, pilot, local, steepness, distance, floor, rounds)

    variance = _last_variance(game, noise, local)
    scales = Scales(
        constant,
        distance,
        max(first_variance, variance),
        growth,
        relative,
        rounds,
        min(steepness, 1 / constant),
        *_warm_up(pilot, steepness),
    )
    bend = np.linalg.eigvalsh(local.jacobian + local.jacobian.T).max(initial=0)
    largest = max(1 / (steepness * (1 + relative)) if not relative else 0.0, scales.stable, scales.brisk)
    return Survey(
        scales,
        modes,
        largest,
        variance,
        exact,
        pilot.rotation > 0.5,
        bend <= 1e-2 * steepness,
        pilot_rounds,
        oracle.spent - pilot_rounds,
    )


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
    steep = (safe < 0.7) & (pilot.times > 0)
    return opening, float(((safe[steep] - opening) / pilot.times[steep]).min(initial=0.2 * steepness))


def _with_doubts(
    modes: Modes, pilot: Pilot, local: Linearised, steepness: float, distance: float, floor: float, rounds: int
) -> Modes:
    """Add modes for what a linearisation at the end cannot show."""
    modes = modes.joined(-steepness, 0.0, 0.05 * (1 - local.free))  # noise knocks play off the limits that bind
    if pilot.time:  # the way there, with room to take twice as long as the pilot did
        fall = math.log(pilot.first_residual / max(pilot.last_residual, floor, 1e-9 * pilot.first_residual))
        rate = max(fall, 1.0) / (2 * pilot.time)
        modes = modes.joined(-min(rate, steepness), max(pilot.first_residual, rate * distance) ** 2, 0.0)
    if not pilot.arrived:  # what is left may lie in modes of any slowness
        slowest = modes.rates[np.argmax(np.where(modes.rates == 0, -np.inf, modes.rates.real))]
        turn = slowest / abs(slowest) if not local.complete and slowest.imag and slowest.real else -1
        shares = 0.25 ** np.arange(math.log(rounds, 4))
        rates = turn * shares / max(pilot.time, 1 / steepness)
        modes = modes.joined(rates, shares * pilot.last_residual**2, 0.0)
    return modes
