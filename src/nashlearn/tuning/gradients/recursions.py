"""What each kind of learner does to one mode, in a form that `forecast` can sum over a run.

    x <- (1 + move - step * pull) x + step * pull * anchor + step * noise
    anchor <- anchor + follow * (x - anchor)

Schedules are taken to be constant within each of a few dozen stretches of rounds.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats, Integers
from nashlearn.learners.learner import Learner
from nashlearn.numerics.krylov import Rates
from nashlearn.tuning.gradients.modes import optimistic_move

EVEN_STRETCHES = 24  # of a run; by trial


class Stretches(NamedTuple):
    """Spans of rounds within which a schedule changes little. They shorten towards both ends of the run."""

    middles: Integers
    lengths: Integers
    rounds: int

    @classmethod
    def of(cls, rounds: int) -> "Stretches":
        even = np.linspace(0, rounds, EVEN_STRETCHES + 1)
        early = np.geomspace(1, max(rounds / EVEN_STRETCHES, 1), math.ceil(math.log2(rounds)) + 1)
        edges = np.unique(np.concatenate([early, even, rounds - early]).round().astype(np.int64))
        return cls((edges[:-1] + edges[1:]) // 2, np.diff(edges), rounds)


class Recursion(NamedTuple):
    """Of several learners of one kind. The first four have an axis each for stretch, learner and mode."""

    step: Floats
    move: Rates
    pull: Floats
    follow: Floats
    noise_gain: Floats | float = 1.0  # on the variance, by learner and mode
    exploration: Floats | None = None  # each learner's last look ahead, if it has one


RecursionOf = Callable[[Sequence[Learner], Stretches, Rates], Recursion]


def of_sgd(learners: Sequence[Learner], stretches: Stretches, rates: Rates) -> Recursion:
    (step,) = _schedules(learners, stretches)
    no_anchor = np.zeros_like(step)
    return Recursion(step, step * rates, no_anchor, no_anchor)


def of_optimistic(learners: Sequence[Learner], stretches: Stretches, rates: Rates) -> Recursion:
    plain = of_sgd(learners, stretches, rates)
    return plain._replace(move=optimistic_move(plain.move))


def of_extragradient(learners: Sequence[Learner], stretches: Stretches, rates: Rates) -> Recursion:
    """An update multiplies a mode by 1 + step * rate * (1 + exploration * rate), and takes two rounds."""
    step, exploration = _schedules(learners, stretches)
    ahead = exploration[-1] * rates
    move = np.sqrt(1 + step * rates * (1 + ahead)) - 1
    no_anchor = np.zeros_like(step)
    noise_gain = (1 + abs(ahead) ** 2) / 2
    end = np.array(stretches.rounds)
    last = np.array([learner.schedule(end)[1] for learner in learners])
    return Recursion(step, move, no_anchor, no_anchor, noise_gain, last)


def of_moving_anchor(learners: Sequence[Learner], stretches: Stretches, rates: Rates) -> Recursion:
    step, pull, follow = _schedules(learners, stretches)
    return Recursion(step, step * rates, pull, follow)


def _schedules(learners: Sequence[Learner], stretches: Stretches) -> Floats:
    """Each part of `Learner.schedule`, by stretch and learner, with an axis for the modes."""
    by_learner = np.array([np.atleast_2d(learner.schedule(stretches.middles)) for learner in learners])
    return by_learner.transpose(1, 2, 0)[..., None]
