"""What the pilot's path shows, and a linearisation at its end cannot: how long it takes, and how steep it is."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.scales import Scales
from nashlearn.learners.steps.defaults import FASTEST_WARM_UP
from nashlearn.numerics.vectors import length
from nashlearn.tuning.gradients.linearisation import Linearisation
from nashlearn.tuning.gradients.modes import Modes
from nashlearn.tuning.gradients.pilot import Pilot
from nashlearn.tuning.gradients.start import UnitSearch

# Modes that stand for the path; by trial.
NOISE_DELAY = 1.5  # noise may make the path take this many times as long as the pilot did
DRIFT_DELAY = 4.0  # a drift fades this many times as slowly as it would take to cover the distance
JUMP_NOISE_SHARE = 0.5  # of the noise, for the mode that a jump holds
LIMIT_NOISE_SHARE = 0.05  # of the noise that presses on limits that bind, which knocks play off them
LOWEST_RESIDUAL = 1e-9  # of the highest; the fall is followed no farther
LEAST_FALL = 0.5  # e-folds of a mode over the pilot's time
SUDDEN_FALL = 3.0  # the most e-folds that are counted after a plateau, where coming a little short loses them all
SLOWNESS_RATIO = 4  # between the modes that stand for what the pilot left unexplained

# The warm-up; by trial.
SAFE_ENOUGH = 0.7  # no warm-up is needed where this share of the end's step is safe
WARM_UP_MARGIN = 0.5  # of the least safe share, at which the warm-up begins

# Where the pilot ended, against where the search for units did, as shares of the distance to that; by trial.
SAME_END = 0.1
SHORT_OF_END = 0.3


class Decay(NamedTuple):
    """A residual of size * exp(-rate * time)."""

    rate: float
    size: float


class WarmUpLine(NamedTuple):
    """share + rate * time: `warm_up_share` and `warm_up_rate` of `Scales`."""

    share: float
    rate: float


def warm_up_line(pilot: Pilot, steepness: float) -> WarmUpLine:
    """A straight line in time that stays below the safe share of the end's step at every point of the path."""
    safe = steepness / np.maximum(pilot.slopes, steepness)
    least = float(safe.min(initial=1))
    if least > SAFE_ENOUGH:
        return WarmUpLine(share=1.0, rate=0.0)
    share = least * WARM_UP_MARGIN
    steep = np.flatnonzero(safe[1:] < SAFE_ENOUGH) + 1  # the first move is at time 0
    rates = (safe[steep] - share) / np.array(pilot.times)[steep]
    return WarmUpLine(share, float(rates.min(initial=FASTEST_WARM_UP * steepness)))


def is_too_flat(pilot: Pilot, search: UnitSearch, scales: Scales) -> bool:
    """The search for units arrived by changing its steps on the path. Would steps that suit the end fall short?"""
    if not search.arrived:
        return False
    goal = pilot.game.point(search.x)
    missed = length(pilot.y - goal)
    if pilot.arrived:
        run_time = scales.lipschitz_step * scales.rounds
        return pilot.times[-1] > run_time and missed < SAME_END * length(goal)
    return missed > SHORT_OF_END * length(goal) and not pilot.squared_jump


def with_path(
    modes: Modes, pilot: Pilot, local: Linearisation, steepness: float, distance: float, noise_floor: float
) -> Modes:
    """Add modes for the time that it takes to reach the end, and for the limits and jumps that hold play there."""
    modes = _with_drift_ending(modes, steepness, distance)
    highest = max(pilot.residuals[0], distance / _time_taken(pilot, steepness))
    if pilot.squared_jump:  # the residual never falls, but a jump holds play as the steepest slope would
        return modes.joined(-steepness, highest**2, JUMP_NOISE_SHARE)
    lowest = max(noise_floor, LOWEST_RESIDUAL * highest)
    for rate, size in _decays(pilot, highest, lowest):
        modes = modes.joined(-min(rate / NOISE_DELAY, steepness), size**2)
    return modes.joined(-steepness, 0.0, LIMIT_NOISE_SHARE * (1 - local.free_share))


def _with_drift_ending(modes: Modes, steepness: float, distance: float) -> Modes:
    """A residual in a mode that never fades is a drift. It ends at a limit or a bend, taken to be as far off again."""
    flat = modes.rates == 0
    drift = modes.residuals[flat].sum()
    if not drift:
        return modes
    rate = min(math.sqrt(drift) / distance / DRIFT_DELAY, steepness)
    modes = modes._replace(residuals=np.where(flat, 0, modes.residuals))
    return modes.joined(-rate, drift)


def _decays(pilot: Pilot, highest: float, lowest: float) -> list[Decay]:
    """Exponentials that together cover the residual's fall, from the slowest to the fastest.

    Each is fitted to the later half of the time that those before it leave.
    """
    times = pilot.times
    envelope = np.maximum.accumulate(pilot.residuals[::-1])[::-1]
    logs = np.log(np.maximum(envelope, lowest))
    decays: list[Decay] = []
    rate = 0.0
    end = len(times) - 1
    while end:
        begin = int(np.searchsorted(times, times[end] / 2, side="right")) - 1
        fitted = (logs[begin] - logs[end]) / (times[end] - times[begin])
        rate = max(rate, fitted, LEAST_FALL / times[end])
        log_size = logs[end] + rate * times[end]
        excess = log_size - math.log(highest)
        if excess >= 0:  # one covers all the rest
            fall = max(math.log(highest) - logs[end], LEAST_FALL)
            if excess > fall / 2:  # a plateau came first
                fall = min(fall, SUDDEN_FALL)
            return [*decays, Decay(fall / times[end], highest)]
        decays.append(Decay(rate, math.exp(log_size)))
        end = begin
    return decays


def with_unexplained(
    modes: Modes, pilot: Pilot, local: Linearisation, steepness: float, zero: Floats, rounds: int
) -> Modes:
    """For a pilot that stopped short, add modes of every slowness for the residual that is left.

    If the linearisation is complete and its `zero` has a smaller residual, only that much is unexplained.
    """
    game = pilot.game
    at_zero = length(game.natural_residual(zero, game.gradient(zero), 1 / steepness))
    slowdowns = (1 / SLOWNESS_RATIO) ** np.arange(math.log(rounds, SLOWNESS_RATIO))
    time = _time_taken(pilot, steepness)
    if local.complete:
        left = min(pilot.residuals[-1], at_zero)
        return modes.joined(-slowdowns / time, slowdowns**2 * left**2)
    return modes.joined(_slowest_heading(modes) * slowdowns / time, slowdowns * pilot.residuals[-1] ** 2)


def _slowest_heading(modes: Modes) -> complex:
    """The slowest mode's rate over its size, if it both turns and fades; otherwise -1, which is plain damping."""
    if not modes.rates.size:
        return -1
    slowest = modes.rates[np.argmax(np.where(modes.rates == 0, -np.inf, modes.rates.real))]
    if slowest.imag and slowest.real:
        return slowest / abs(slowest)
    return -1


def _time_taken(pilot: Pilot, steepness: float) -> float:
    """At least that of one step."""
    return max(pilot.times[-1], 1 / steepness)
