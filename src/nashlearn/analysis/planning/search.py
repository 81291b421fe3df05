"""Find the shortest run that meets a target, tuning each kind of learner for each length that is tried."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from nashlearn.core.errors import InputError
from nashlearn.learners.learner import Learner

FIRST_ROUNDS = 16
GAIN = 0.97  # a move must lower the value to this fraction, so that steps do not creep to the edge of stability
MAX_MOVES = 8
MAX_POWER = 24
CLOSE = 1.05
MAX_REFINEMENTS = 12

Powers = tuple[int, ...]


class Recipe(NamedTuple):
    """Makes a learner from the rounds and `knobs` factors. Factors of 1 give the usual settings."""

    make: Callable[..., Learner]
    knobs: int = 0


class Judge(NamedTuple):
    """A way to know a learner's mean squared residual, or an upper limit of it, after some rounds."""

    value: Callable[[Learner, int], float]
    most: int  # the longest run to judge
    cheap: int  # runs up to this length are judged many times
    growth: int = 4  # from one length to the next, until the target is met


class Trial(NamedTuple):
    value: float
    rounds: int
    recipe: Recipe
    powers: Powers  # the factors are 2 to these powers

    @property
    def learner(self) -> Learner:
        return self.recipe.make(self.rounds, *(2.0**power for power in self.powers))


def shortest(
    judge: Judge, recipes: Sequence[Recipe], target: float, hopeless: Callable[[Trial], bool] = lambda _: False
) -> Trial:
    """The shortest trial found that meets the target, or else the last one tried."""
    trials = [Trial(math.inf, 0, recipe, (0,) * recipe.knobs) for recipe in recipes]
    rounds, short = min(FIRST_ROUNDS, judge.most), None
    while True:
        trials = sorted((_tuned(judge, trial, rounds) for trial in trials), key=lambda trial: trial.value)
        best = trials[0]
        if best.value <= target:
            return _refined(judge, short, best, target)
        if rounds == judge.most or hopeless(best):
            return best
        longer: float = rounds * judge.growth
        if short and best.value < short.value:
            longer = min(longer, CLOSE**2 * _crossing(short, best, target))
        rounds, short = min(math.ceil(max(longer, 1.2 * rounds)), judge.most), best
        trials = trials if rounds <= judge.cheap else trials[:1]


def _refined(judge: Judge, short: Trial | None, enough: Trial, target: float) -> Trial:
    for _ in range(MAX_REFINEMENTS):
        low, high = short.rounds if short else 0, enough.rounds
        if high <= max(low + 1, low * CLOSE) or enough.value * CLOSE >= target:
            break
        guess = _crossing(short, enough, target) * CLOSE**0.5 if short else high / 2
        inner = (high / max(low, 1)) ** 0.1  # each probe cuts at least a tenth from the interval
        rounds = round(min(max(guess, low * inner, low + 1), high / inner, high - 1))
        if (trial := _tuned(judge, enough, rounds)).value <= target:
            enough = trial
        else:
            short = trial
    return enough


def _crossing(first: Trial, second: Trial, target: float) -> float:
    """Where the power law through two trials meets the target."""
    if not 0 < second.value < first.value < math.inf:
        return math.sqrt(first.rounds * second.rounds) if second.value <= target else math.inf
    share = (math.log(first.value) - math.log(target)) / math.log(first.value / second.value)
    return first.rounds * math.exp(min(share * math.log(second.rounds / first.rounds), 100))


def _tuned(judge: Judge, start: Trial, rounds: int) -> Trial:
    """Halve or double the factors, one at a time or all together, while that helps."""
    seen: dict[Powers, Trial] = {}

    def tried(powers: Powers) -> Trial:
        if powers not in seen:
            trial, value = Trial(math.inf, rounds, start.recipe, powers), math.inf
            with contextlib.suppress(InputError):  # such as steps that are too large for a bound
                value = judge.value(trial.learner, rounds)
            seen[powers] = trial._replace(value=value if value < math.inf else math.inf)
        return seen[powers]

    def moved(trial: Trial, move: Powers) -> Trial:
        return tried(tuple(max(-MAX_POWER, min(a + b, MAX_POWER)) for a, b in zip(trial.powers, move, strict=True)))

    best, count = tried(start.powers), start.recipe.knobs
    if rounds > judge.cheap:
        return best if best.value < math.inf else moved(best, (-1,) * count)
    best = min(best, tried((0,) * count), key=lambda trial: trial.value)
    axes = dict.fromkeys([*(tuple(int(i == j) for i in range(count)) for j in range(count)), (1,) * count])
    moves = [tuple(sign * each for each in axis) for axis in axes for sign in (-1, 1)]
    for _ in range(MAX_MOVES):
        if best.value == math.inf:
            best = moved(best, (-2,) * count)
        elif better := next((move for move in moves if moved(best, move).value < GAIN * best.value), None):
            best = moved(best, better)
            moves.sort(key=lambda move: move != better)  # what helped is likely to help again
        else:
            break
    return best
