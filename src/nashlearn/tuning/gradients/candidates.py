"""The kinds of learner that the default chooses among where noise lasts, and the ranges of their settings.

All ranges, counts and handicaps here are by trial.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nashlearn.games.scales import Scales
from nashlearn.learners.extragradient import Extragradient
from nashlearn.learners.learner import Learner
from nashlearn.learners.moving_anchor import MovingAnchor, geometric_schedule
from nashlearn.learners.optimistic import OPTIMISTIC_SHARE, Optimistic
from nashlearn.learners.sgd import SGD
from nashlearn.learners.steps import ConstantSteps, LinearDecay, PowerSteps, WarmUp, eased
from nashlearn.tuning.gradients import recursions
from nashlearn.tuning.gradients.estimates import Estimates

# A less plain method has to win by its handicap.
HARMONIC_HANDICAP = 1.05
LOOK_AHEAD_HANDICAP = 1.2
ANCHOR_HANDICAP = 1.25

LEAST_OF_BALANCED = 30  # first steps go down to the balanced step over this
LEAST_EXPLORATION = 200  # and look-aheads down to the longest safe step over this
FEWEST_ANCHOR_ROUNDS = 100
SLOW_MODE = 10.0  # an early pull pays only if a mode fades by fewer e-folds in sqrt(rounds) of the longest steps
LEAST_FALL_OF_STEPS = 1.5  # e-folds over the run, under an anchor
LATE_PULL_WAIT = 3  # a late pull waits for one part in this many of the run
LATE_PULL_RISE = 20  # e-folds over that wait, so that it is negligible for most of it


class Range(NamedTuple):
    """Of one positive setting, which is searched on a logarithmic grid."""

    least: float
    greatest: float
    points: int


class Candidate(NamedTuple):
    """A kind of learner with a few settings left open."""

    name: str  # as the notes give it
    build: Callable[..., Learner]  # from one value for each range
    ranges: Sequence[Range]
    recursion_of: recursions.RecursionOf
    handicap: float = 1.0


def candidates(estimates: Estimates) -> list[Candidate]:
    """Those that may suit the game, the plainest first."""
    scales = estimates.scales
    found = [_linear_decay(scales), _harmonic_decay(scales)]
    if estimates.modes.rotate:
        found.append(_optimistic(scales))
        found.append(_extragradient(scales, biased=bool(estimates.exploration_bias)))
    if scales.rounds >= FEWEST_ANCHOR_ROUNDS:
        e_folds = -estimates.modes.rates.real * scales.lipschitz_step * math.sqrt(scales.rounds)
        if (e_folds < SLOW_MODE).any():
            found.append(_moving_anchor(scales, "the moving anchor", wait=0))
        found.append(_moving_anchor(scales, "a late moving anchor", wait=scales.rounds / LATE_PULL_WAIT))
    return found


def _first_steps(scales: Scales, points: int) -> Range:
    least = min(scales.lipschitz_step / scales.rounds, scales.balanced_step / LEAST_OF_BALANCED)
    return Range(least, scales.lipschitz_step, points)


def _harmonic_ranges(scales: Scales) -> list[Range]:
    """Of `first` and `scale`, for steps of scale / (k + scale / first)."""
    first = _first_steps(scales, points=5)
    scale = Range(first.least * scales.rounds / 4, first.greatest * scales.rounds, points=8)
    return [first, scale]


def _linear_decay(scales: Scales) -> Candidate:
    def build(first: float) -> Learner:
        steps = LinearDecay(first, scales.rounds)
        return SGD(eased(steps, scales.lipschitz_step, scales))

    return Candidate("SGD with linear decay", build, [_first_steps(scales, points=12)], recursions.of_sgd)


def _harmonic_decay(scales: Scales) -> Candidate:
    def build(first: float, scale: float) -> Learner:
        steps = PowerSteps(scale, 1.0, scale / first)
        return SGD(eased(steps, scales.lipschitz_step, scales))

    return Candidate("SGD with 1/k steps", build, _harmonic_ranges(scales), recursions.of_sgd, HARMONIC_HANDICAP)


def _optimistic(scales: Scales) -> Candidate:
    def build(first: float) -> Learner:
        steps = LinearDecay(OPTIMISTIC_SHARE * first, scales.rounds)
        return Optimistic(eased(steps, OPTIMISTIC_SHARE * scales.lipschitz_step, scales))

    ranges = [_first_steps(scales, points=12)]
    return Candidate("optimistic play", build, ranges, recursions.of_optimistic, LOOK_AHEAD_HANDICAP)


def _extragradient(scales: Scales, *, biased: bool) -> Candidate:
    """It looks as far ahead as is safe, unless noise biases that, as it does wherever the game bends."""

    def build(first: float, scale: float, ahead: float = scales.exploration_step) -> Learner:
        first = min(first / 2, ahead)
        steps = eased(PowerSteps(scale, 1.0, scale / first), scales.lipschitz_step, scales)
        exploration = eased(ConstantSteps(ahead), 2 * ahead, scales)
        return Extragradient(steps, exploration)

    ranges = _harmonic_ranges(scales)
    if biased:
        ranges.append(Range(scales.lipschitz_step / LEAST_EXPLORATION, scales.exploration_step, points=4))
    return Candidate("extragradient", build, ranges, recursions.of_extragradient, LOOK_AHEAD_HANDICAP)


def _moving_anchor(scales: Scales, name: str, wait: float) -> Candidate:
    """A pull that waits for some rounds does not hold play back towards the start."""

    def build(first: float, fall: float, strength: float) -> Learner:
        falling, usual_pull = geometric_schedule(first, first * math.exp(-fall), scales.rounds)
        steps = eased(falling, scales.lipschitz_step, scales)
        pull = usual_pull.replace(first=strength * usual_pull.first)
        if wait:
            first_pull = float(pull(wait)) * math.exp(-LATE_PULL_RISE)
            return MovingAnchor(steps, WarmUp(pull, first_pull, LATE_PULL_RISE / wait))
        return MovingAnchor(steps, pull)

    first = _first_steps(scales, points=6)
    first = first._replace(least=first.least * scales.rounds**0.25)
    fall = Range(LEAST_FALL_OF_STEPS, LEAST_FALL_OF_STEPS + math.log(scales.rounds), points=3)
    strength = Range(least=0.1, greatest=2, points=3)  # of the pull, as a multiple of the usual one
    return Candidate(name, build, [first, fall, strength], recursions.of_moving_anchor, ANCHOR_HANDICAP)
