"""Find the shortest run that meets a target, tuning each kind of learner for each length that is tried."""

import functools
import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import NamedTuple

from nashlearn.core.errors import InputError
from nashlearn.learners.learner import Learner

FIRST_ROUNDS = 16  # shorter runs are tried only if this one meets the target
LEAST_GROWTH = 1.2  # from one length to the next, so that a poor guess of the crossing cannot stall the search
CLOSE = 1.05  # a run within this factor of the shortest, or a value within it of the target, is good enough
MOST_REFINEMENTS = 12  # of the last interval, in case the values do not follow a power law
LEAST_CUT = 0.1  # of that interval, on a logarithmic scale, by each refinement
LARGEST_EXPONENT = 100  # keeps a nearly flat power law from overflowing

IMPROVEMENT = 0.97  # a move must lower the value to this share, so that steps do not creep to the edge of stability
MOST_MOVES = 8  # for one length; the next length goes on from where they ended
LARGEST_POWER = 24  # of two: a factor of 10^7 either way

Powers = tuple[int, ...]
_value = attrgetter("value")


class Candidate(NamedTuple):
    """A kind of learner. `make` takes the rounds and then so many `factors`, of which 1 gives the usual setting."""

    make: Callable[..., Learner]
    factors: int = 0


class Evaluator(NamedTuple):
    """A way to know a learner's mean squared residual, or an upper limit of it, after some rounds."""

    value: Callable[[Learner, int], float]
    most_rounds: int
    tuning_rounds: int  # runs up to this length are cheap enough to be evaluated many times
    growth: int = 4  # from one length to the next, until the target is met


class Trial(NamedTuple):
    """A candidate with its factors, which are 2 to these powers, and its value after so many rounds."""

    value: float
    rounds: int
    candidate: Candidate
    powers: Powers

    @property
    def learner(self) -> Learner:
        return self.candidate.make(self.rounds, *(2.0**power for power in self.powers))


def shortest(
    evaluator: Evaluator,
    candidates: Sequence[Candidate],
    target: float,
    hopeless: Callable[[Trial], bool] = lambda _: False,
) -> Trial:
    """The shortest trial found that meets the target, or else the last one tried."""
    trials = [Trial(math.inf, 0, candidate, (0,) * candidate.factors) for candidate in candidates]
    rounds = min(FIRST_ROUNDS, evaluator.most_rounds)
    too_short = None
    while True:
        trials = sorted((_tuned(evaluator, trial, rounds) for trial in trials), key=_value)
        best = trials[0]
        if best.value <= target:
            return _refined(evaluator, too_short, best, target)
        if rounds == evaluator.most_rounds or hopeless(best):
            return best
        rounds = _next_length(evaluator, too_short, best, target)
        too_short = best
        if rounds > evaluator.tuning_rounds:
            trials = [best]


def _next_length(evaluator: Evaluator, earlier: Trial | None, latest: Trial, target: float) -> int:
    """Several times as long, or just beyond where the last two trials point."""
    rounds: float = latest.rounds * evaluator.growth
    if earlier and latest.value < earlier.value:
        rounds = min(rounds, CLOSE**2 * _crossing(earlier, latest, target))
    rounds = max(rounds, LEAST_GROWTH * latest.rounds)
    return min(math.ceil(rounds), evaluator.most_rounds)


def _refined(evaluator: Evaluator, too_short: Trial | None, enough: Trial, target: float) -> Trial:
    """Narrow the interval between a trial that misses the target and one that meets it."""
    for _ in range(MOST_REFINEMENTS):
        low = too_short.rounds if too_short else 0
        high = enough.rounds
        if high <= max(low + 1, low * CLOSE) or enough.value * CLOSE >= target:
            break
        guess = _crossing(too_short, enough, target) * CLOSE**0.5 if too_short else high / 2
        cut = (high / max(low, 1)) ** LEAST_CUT
        earliest = max(low * cut, low + 1)
        latest = min(high / cut, high - 1)
        trial = _tuned(evaluator, enough, round(min(max(guess, earliest), latest)))
        if trial.value <= target:
            enough = trial
        else:
            too_short = trial
    return enough


def _crossing(first: Trial, second: Trial, target: float) -> float:
    """The rounds at which the power law through two trials meets the target."""
    if 0 < second.value < first.value < math.inf:
        share = (math.log(first.value) - math.log(target)) / math.log(first.value / second.value)
        exponent = share * math.log(second.rounds / first.rounds)
        return first.rounds * math.exp(min(exponent, LARGEST_EXPONENT))
    if second.value <= target:
        return math.sqrt(first.rounds * second.rounds)
    return math.inf


def _tuned(evaluator: Evaluator, start: Trial, rounds: int) -> Trial:
    """Halve or double the factors, one at a time or all together, while that helps."""
    count = start.candidate.factors

    @functools.cache
    def tried(powers: Powers) -> Trial:
        return _evaluated(evaluator, start._replace(rounds=rounds, powers=powers))

    def moved(trial: Trial, move: Powers) -> Trial:
        powers = (power + change for power, change in zip(trial.powers, move, strict=True))
        return tried(tuple(max(-LARGEST_POWER, min(power, LARGEST_POWER)) for power in powers))

    best = tried(start.powers)
    if rounds > evaluator.tuning_rounds:
        return best if best.value < math.inf else moved(best, (-1,) * count)

    best = min(best, tried((0,) * count), key=_value)
    moves = _moves(count)
    for _ in range(MOST_MOVES):
        if best.value == math.inf:  # the steps are probably far too long
            best = moved(best, (-2,) * count)
            continue
        helpful = next((move for move in moves if moved(best, move).value < IMPROVEMENT * best.value), None)
        if helpful is None:
            break
        best = moved(best, helpful)
        moves.remove(helpful)
        moves.insert(0, helpful)  # it is likely to help again
    return best


def _evaluated(evaluator: Evaluator, trial: Trial) -> Trial:
    try:
        value = evaluator.value(trial.learner, trial.rounds)
    except InputError:  # such as steps that are too large for a bound
        value = math.inf
    return trial._replace(value=math.inf if math.isnan(value) else value)


def _moves(count: int) -> list[Powers]:
    """Down and up along each axis, and then along all at once."""
    axes = [tuple(int(i == j) for i in range(count)) for j in range(count)]
    if count > 1:
        axes.append((1,) * count)
    return [tuple(sign * entry for entry in axis) for axis in axes for sign in (-1, 1)]
