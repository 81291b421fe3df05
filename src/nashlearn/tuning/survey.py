"""All that the defaults know about a game: its units, a pilot run, and the modes where it ended. All are estimates."""

import math
from dataclasses import dataclass

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.games.scales import Scales
from nashlearn.numerics.cocoercivity.dense import cocoercivity_constant
from nashlearn.numerics.vectors import length
from nashlearn.tuning.modes import (
    PRECISION,
    Linearised,
    Modes,
    feasible_steepness,
    linearise,
    steepness_in_reach,
)
from nashlearn.tuning.noise import Noise, exploration_bias, measure_noise
from nashlearn.tuning.oracle import Oracle, UnitFree, Units
from nashlearn.tuning.pilot import Pilot
from nashlearn.tuning.scout import Scouted, restarted, scout

SHARE = 5  # the survey takes one gradient for this many rounds of the run
MOST_CALLS = 3000
LARGE = 10_000  # coordinates; beyond them a gradient costs more here than in the run, so half as many are taken
FEWEST_PROBES = 4
MOST_PROBES = 200
LARGE_GAME_PROBES = 24
LATER_PROBES = 60  # kept for the steepness and the bias around the end
BASIS_NUMBERS = 4_000_000
ARRIVED = 1e-6  # of the first residual
DELAY = 1.5  # noise may make the way this many times as long as the pilot's
ROTATING = 1e-4  # a co-coercivity constant below this share of 1 / steepness counts as none
HOMING_ROUNDS = 300  # enough to go down six orders of magnitude, and for the others to come back up
FEWEST_HOMING_ROUNDS = 60
CHATTER_AS_NOISE = 1e-3  # crossing a jump to and fro calls for falling steps, but averages out far faster than noise
ESCAPES = 3  # from unstable points
ESCAPE = 0.05  # of the size of the way: the move that leaves an unstable point
ESCAPE_TIME = 3.0  # noise takes about this many e-folds of growth to make that move


@dataclass(frozen=True)
class Survey:
    """All but `units` is in unit-free coordinates, where a step is that of the players whose step is shortest."""

    units: Units
    scales: Scales
    modes: Modes
    variance: float  # E|M|^2 at the equilibrium
    chatter: float  # the squared jump in the gradient, if the equilibrium lies on one
    exact: bool  # whether the modes are the whole game
    rotates: bool  # whether the pilot met rotation that plain steps do not damp
    monotone: bool  # false if the probes found otherwise
    kinked: bool  # whether the gradient jumps on the way or at its end
    stranded: bool  # whether the way is so much flatter than its end that no steps which suit the end would get there
    bias: float  # of a gradient seen after a noisy step of `scales.lipschitz_step`
    homing: int  # the rounds of an opening by `Homing`, from whose end all the rest is reckoned; or 0
    spent: int  # rounds' worth of feedback


def survey(game: Game, feedback: Feedback, x0: Floats, rounds: int, *, may_home: bool = False) -> Survey:
    """It takes at most a fifth of the gradients of one replica, or the fewest probes if the run is very short."""
    oracle = Oracle(game, feedback)
    budget = min(rounds // SHARE, MOST_CALLS * oracle.price) // (2 if len(x0) > LARGE else 1)
    v0 = oracle.gradient(x0)
    scouted = scout(oracle, x0, v0, budget * 3 // 10)
    homing = min(HOMING_ROUNDS, budget // (10 * oracle.price) * 2)  # even, as extragradient plays in pairs
    may_home = may_home and homing >= FEWEST_HOMING_ROUNDS and _might_need_homing(game, scouted)
    if may_home and (restart := restarted(oracle, x0, scouted, homing, budget // 4)):
        x0, scouted = restart
        v0 = oracle.gradient(x0)
        rounds -= homing
    else:
        homing = 0
    free = UnitFree(oracle, x0, scouted.units)
    v0 = free.gains * v0
    first_variance = float(free.gains**2 @ oracle.variances(x0, 0 * x0))
    least_variance = first_variance
    if oracle.is_sampled and scouted.arrived:  # such noise may fade on the way, and the pilot must then go on
        least_variance = min(first_variance, float(free.gains**2 @ oracle.variances(scouted.x, 0 * x0)))
    pilot, local = _settle(free, v0, _noise_floor(least_variance, rounds), budget)

    steepness = _steepness(pilot, local, budget)
    noise = measure_noise(pilot, local, steepness, first_variance)
    variance = noise.variance
    declared = game.constant if scouted.units.common else None
    if not (isinstance(game.original, QuadraticGame) or declared):  # it may be steeper than has been seen
        if not pilot.arrived and not pilot.chatter:
            steepness = max(steepness, 1 / _trusted_step(pilot))
        if variance:
            tries = min(_calls_left(oracle, budget) // 2, 20)
            steepness = steepness_in_reach(free, local, steepness, 4 * math.sqrt(variance + pilot.chatter), tries)
    modes = local.modes(noise.shares)
    constant = declared or _constant(local, modes, steepness)
    guess = free.project(local.zero())
    distance = max(length(guess), length(pilot.x), constant * pilot.residuals[-1]) or free.size

    exact = local.complete and not free.constrained and _is_linear(game, pilot, local, v0)
    if exact and modes.rates.real.max() < 0 and (noise.growth or oracle.is_sampled):
        variance = _variance_at_zero(free, guess, first_variance, noise)
    if not exact:
        modes = _with_the_way(modes, pilot, local, steepness, distance, _noise_floor(variance, rounds))
    if not (exact or pilot.arrived or pilot.chatter):
        missed = length(free.project(guess + free.gradient(guess) / steepness) - guess) * steepness
        left = missed if local.complete and missed < pilot.residuals[-1] else pilot.residuals[-1]
        modes = _with_the_rest(modes, local, left, max(pilot.times[-1], 1 / steepness), rounds)

    steepness = min(steepness, 1 / constant)
    opening, easing = _warm_up(pilot, steepness)
    scales = Scales(
        constant=constant,
        distance=distance,
        variance=max(first_variance, variance, pilot.chatter * CHATTER_AS_NOISE),
        growth=noise.growth,
        relative=noise.relative,
        rounds=rounds,
        lipschitz_ratio=1 / (steepness * constant),
        warm_up_share=opening,
        warm_up_rate=easing,
    )
    bias = 0.0
    if variance and not exact and modes.rates.imag.any():
        bias = exploration_bias(free, local, noise, scales.lipschitz_step, _calls_left(oracle, budget))
    return Survey(
        units=scouted.units,
        scales=scales,
        modes=modes,
        variance=variance,
        chatter=pilot.chatter,
        exact=exact,
        rotates=pilot.rotates,
        monotone=np.linalg.eigvalsh(local.jacobian + local.jacobian.T).max(initial=0) <= 1e-2 * steepness,
        kinked=pilot.jumped or scouted.jumped,
        stranded=not exact and _is_stranded(pilot, scouted, scales),
        bias=bias,
        homing=homing,
        spent=oracle.spent,
    )


def _might_need_homing(game: Game, scouted: Scouted) -> bool:
    if not game.space.is_box or isinstance(game, QuadraticGame):  # whose slopes are the same everywhere
        return False
    return scouted.uneven or (game.space.constrained and not scouted.arrived)


def _calls_left(oracle: Oracle, budget: int) -> int:
    return (budget - oracle.spent) // oracle.price - 1  # one is kept to check the linearisation's zero


def _noise_floor(variance: float, rounds: int) -> float:
    """A residual that the run could not tell from zero."""
    return math.sqrt(0.1 * variance / rounds)


def _settle(free: UnitFree, v0: Floats, floor: float, budget: int) -> tuple[Pilot, Linearised]:
    """Fly from the start, and linearise at the end. Play would not stay at an unstable point, so nor does the pilot."""
    oracle = free.oracle
    count = len(v0)
    most = MOST_PROBES if count <= MOST_PROBES else min(LARGE_GAME_PROBES, BASIS_NUMBERS // count)
    pilot = Pilot(free, np.zeros(count), v0)
    goal = max(floor, ARRIVED * pilot.residuals[0])
    for escapes_left in reversed(range(ESCAPES + 1)):
        calls = _calls_left(oracle, budget)
        spare = calls - min(count, most) - LATER_PROBES
        pilot.fly(goal, min(oracle.price * max(spare, calls // 3), budget * 2 // 5))
        probes = min(count, max(min(_calls_left(oracle, budget) // 2, most), FEWEST_PROBES))
        local = linearise(free, pilot.x, pilot.v, min(pilot.step, free.size / (length(pilot.v) or 1.0)), probes)
        rate, direction = local.fastest_growth()
        if not (pilot.arrived and rate and escapes_left and _calls_left(oracle, budget) > 2 * probes + LATER_PROBES):
            break
        if not free.constrained and isinstance(oracle.game, QuadraticGame):  # there is nowhere else to end
            break
        pilot.displace(ESCAPE * free.size * direction, ESCAPE_TIME / rate)
        goal = min(goal, pilot.residuals[-1] / 2) or ARRIVED * pilot.residuals[-1]
    return pilot, local


def _steepness(pilot: Pilot, local: Linearised, budget: int) -> float:
    """The steepest slope where the pilot ended."""
    free = pilot.game
    steepness = max([local.steepness, *pilot.slopes[-1:]])
    if free.constrained:
        probes = min(max(_calls_left(free.oracle, budget) // 2, 3), 8)
        steepness = max(steepness, feasible_steepness(free, local, probes) * (not pilot.chatter))
    # A flat game takes the slope that would bring v to zero within the size of the way, which has the right units.
    flat = max(length(pilot.v), pilot.residuals[0]) / free.size
    if pilot.chatter:
        return max(steepness, flat)
    return float(steepness or max(pilot.slopes, default=0) or flat or 1.0)


def _trusted_step(pilot: Pilot) -> float:
    """How long a step may be when the pilot stopped short of the end."""
    if len(pilot.slopes) < 2:
        return pilot.game.size / pilot.residuals[-1] / 4
    steepening = pilot.slopes[-1] > 1.1 * pilot.slopes[-2]
    return pilot.step * (1 if steepening else 16)


def _constant(local: Linearised, modes: Modes, steepness: float) -> float:
    """The local co-coercivity constant or, where there is none, a step at which the damped modes are stable."""
    constant = cocoercivity_constant(local.jacobian, PRECISION / 100)
    if constant is None or constant * steepness < ROTATING:
        rates = modes.rates[-modes.rates.real * steepness > ROTATING * abs(modes.rates) ** 2]
        constant = (-rates.real / abs(rates) ** 2).min(initial=1 / steepness) / (2 if local.steepness else 1)
    return min(float(constant), 1 / steepness)


def _is_linear(game: Game, pilot: Pilot, local: Linearised, v0: Floats) -> bool:
    """Whether the linearisation at the end also gives the gradient at the start."""
    if isinstance(game, QuadraticGame):
        return True
    predicted = pilot.v - (local.jacobian @ (local.basis @ pilot.x)) @ local.basis
    return len(pilot.slopes) > 4 and length(predicted - v0) < 1e-4 * length(v0)


def _variance_at_zero(free: UnitFree, zero: Floats, first_variance: float, noise: Noise) -> float:
    """Noise that depends on the action may vanish at the one equilibrium of a linear game."""
    variance = float(free.gains**2 @ free.oracle.variances(free.action(zero), 0 * zero))
    return variance if variance > 1e-16 * max(first_variance, noise.variance) else 0.0


def _is_stranded(pilot: Pilot, scouted: Scouted, scales: Scales) -> bool:
    """The scout got somewhere by changing its steps on the way. Would the whole run's steps fall short of it?"""
    goal = (scouted.x - pilot.game.origin) / pilot.game.lengths
    if not scouted.arrived:
        return False
    if pilot.arrived:
        return pilot.times[-1] > scales.lipschitz_step * scales.rounds and length(pilot.x - goal) < 0.1 * length(goal)
    return length(pilot.x - goal) > 0.3 * length(goal) and not pilot.chatter


def _warm_up(pilot: Pilot, steepness: float) -> tuple[float, float]:
    """`opening` and `easing` of the scales: a straight line in time below the safe share at every point of the way."""
    safe = steepness / np.maximum(pilot.slopes, steepness)
    opening = float(safe.min(initial=1))
    if opening > 0.7:
        return 1.0, 0.0
    opening /= 2
    steep = np.flatnonzero(safe[1:] < 0.7) + 1
    return opening, float(((safe[steep] - opening) / np.array(pilot.times)[steep]).min(initial=0.2 * steepness))


def _with_the_way(
    modes: Modes, pilot: Pilot, local: Linearised, steepness: float, distance: float, floor: float
) -> Modes:
    """Add modes for what a linearisation at the end cannot show: limits, and the time that it takes to get there."""
    flat = modes.rates == 0
    if drift := modes.residuals[flat].sum():  # it ends at a limit or a bend, taken to be as far off again
        modes = modes._replace(residuals=np.where(flat, 0, modes.residuals))
        modes = modes.joined(-min(math.sqrt(drift) / distance / 4, steepness), drift, 0.0)
    highest = max(pilot.residuals[0], distance / max(pilot.times[-1], 1 / steepness))
    if pilot.chatter:  # the residual never falls, but a jump holds play as the steepest slope would
        return modes.joined(-steepness, highest**2, 0.5)
    for rate, size in pilot.decays(highest, max(floor, 1e-9 * highest)):
        modes = modes.joined(-min(rate / DELAY, steepness), size**2, 0.0)
    return modes.joined(-steepness, 0.0, 0.05 * (1 - local.free))  # noise knocks play off the limits that bind


def _with_the_rest(modes: Modes, local: Linearised, left: float, time: float, rounds: int) -> Modes:
    """Add modes of every slowness for the residual that is `left` unexplained after the pilot's `time`."""
    slowest = modes.rates[np.argmax(np.where(modes.rates == 0, -np.inf, modes.rates.real))] if modes.rates.size else 0j
    turn = slowest / abs(slowest) if not local.complete and slowest.imag and slowest.real else -1
    shares = 0.25 ** np.arange(math.log(rounds, 4))
    return modes.joined(turn * shares / time, shares ** (2 if local.complete else 1) * left**2, 0.0)
