"""Pick among learners and schedules by what each would do on a survey's modes. Nothing is simulated."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nashlearn.core.checks import Floats, Integers
from nashlearn.engine.defaults_survey import Survey
from nashlearn.learners.learner import Learner
from nashlearn.learners.moving_anchor import MovingAnchor, geometric_schedule
from nashlearn.learners.optimistic import Optimistic
from nashlearn.learners.sgd import SGD
from nashlearn.learners.steps import LinearDecay, PowerSteps, Steps, WarmUp, eased

ZOOMS = 3
WAIT = 1 / 3  # of the run


class Family(NamedTuple):
    """Learners with a few positive settings, each searched on a logarithmic grid."""

    name: str
    build: Callable[..., Learner]
    ranges: Sequence[tuple[float, float, int]]  # least, greatest, points
    handicap: float = 1.0  # a less plain method has to win by this factor


def families(survey: Survey) -> list[Family]:
    rounds, largest = survey.scales.rounds, survey.largest
    firsts = (largest / rounds, largest)

    def safe(steps: Steps) -> Steps:
        return eased(steps, largest, survey.scales)

    def linear(first: float) -> Learner:
        return SGD(safe(LinearDecay(first, rounds)))

    def harmonic(first: float, scale: float) -> Learner:
        return SGD(safe(PowerSteps(scale, 1.0, scale / first)))

    def optimistic(first: float) -> Learner:
        return Optimistic(eased(LinearDecay(first, rounds), 0.4 * largest, survey.scales))

    def anchored(first: float, fall: float, strength: float) -> MovingAnchor:
        steps, pull = geometric_schedule(first, first * math.exp(-fall), rounds)
        return MovingAnchor(safe(steps), pull.replace(first=strength * pull.first))

    def late(first: float, fall: float, strength: float) -> Learner:
        """The pull sets in after a while, so that the anchor does not hold play back towards the start."""
        learner, wait = anchored(first, fall, strength), WAIT * rounds
        return learner.replace(pull=WarmUp(learner.pull, learner.pull(wait) * math.exp(-20), 20 / wait))

    found = [
        Family("SGD with linear decay", linear, [(*firsts, 12)]),
        Family("SGD with 1/k steps", harmonic, [(*firsts, 5), (largest / 4, largest * rounds, 8)], 1.05),
    ]
    if survey.modes.rates.imag.any():
        found.append(Family("optimistic play", optimistic, [(0.4 * firsts[0], 0.4 * largest, 12)], 1.2))
    if rounds >= 100:
        ranges = [(largest / rounds**0.75, largest, 6), (1.5, 1.5 + math.log(rounds), 3), (0.1, 2, 3)]
        found.append(Family("the moving anchor", anchored, ranges, 1.1))
        found.append(Family("a late moving anchor", late, ranges, 1.15))
    return found


def best_of(family: Family, survey: Survey) -> tuple[Learner, float]:
    """The family's best learner and its forecast, from a grid and then finer ones around the best point."""
    least, greatest = np.log([each[:2] for each in family.ranges]).T
    counts = np.array([each[2] for each in family.ranges])
    axes, spacing = list(map(np.linspace, least, greatest, counts)), (greatest - least) / (counts - 1)
    for _ in range(ZOOMS + 1):
        points = np.array(list(itertools.product(*axes)))
        learners = [family.build(*settings) for settings in np.exp(points)]
        scores = forecast(learners, survey)
        best, spacing = int(np.argmin(scores)), spacing / 2
        axes = list(map(np.unique, np.clip(points[best] + np.outer([-1, 0, 1], spacing), least, greatest).T))
    return learners[best], float(scores[best])


def forecast(learners: Sequence[Learner], survey: Survey) -> Floats:
    """About the last mean squared residual of learners of one kind, raised where noise carries play far afield."""
    modes, scales = survey.modes.merged(), survey.scales
    rates = modes.rates if modes.rates.imag.any() else modes.rates.real
    edges = _edges(scales.rounds)
    middles, lengths = (edges[:-1] + edges[1:]) // 2, np.diff(edges)
    schedules = np.array([np.atleast_2d(learner.schedule(middles)) for learner in learners]).transpose(1, 2, 0)
    step, pull, follow = schedules[..., None] if len(schedules) == 3 else (schedules[0, ..., None], 0.0, 0.0)
    moves = step * rates
    if isinstance(learners[0], Optimistic):
        moves = moves - 0.5 + np.sqrt(0.25 + moves * moves)  # the larger root of its recursion
    with np.errstate(all="ignore"):
        start, spread = _sensitivities(moves, step * pull, follow + 0 * step, step, lengths)
        residual = start @ modes.residuals + survey.variance * spread @ (modes.shares * abs(rates) ** 2)
        # The most squared distance that unit noise builds up in each mode.
        roaming = np.minimum(
            np.einsum("c,cln->ln", lengths, step**2), (step / (2 * (pull - rates.real))).max(axis=0, initial=0)
        )
        roaming = np.nan_to_num(roaming) @ modes.shares
        risk = 1 if survey.exact else 1 + survey.variance * roaming / scales.distance**2
        gentleness = 1 + 0.1 * step.max(axis=(0, 2)) / survey.largest  # among equals, the shorter steps
        floor = 1e-30 * modes.residuals.sum()
        return np.nan_to_num((residual + floor) * risk * gentleness * np.exp(scales.growth * roaming), nan=np.inf)


def _edges(rounds: int) -> Integers:
    """Stretches of rounds within which a schedule changes little; they shorten towards both ends of the run."""
    near = np.geomspace(1, max(rounds / 24, 1), math.ceil(math.log2(rounds)) + 1)
    return np.unique(np.concatenate([near, np.linspace(0, rounds, 25), rounds - near]).round().astype(np.int64))


def _sensitivities(
    moves: Any, pulls: Floats, follows: Floats, steps: Floats, lengths: Integers
) -> tuple[Floats, Floats]:
    """The squared effects on each mode's last value of its start, and of unit noise in every round.

    They come from stepping backwards through x <- (1 + move - pull) x + pull anchor, anchor += follow (x - anchor).
    The anchor is slow, so it is held still within a stretch, over which x's part then sums as a geometric series.
    """
    counts, loss = lengths[:, None, None], pulls - moves
    loss = np.where(abs(loss) > 1e-14, loss, 1e-14)
    logarithm = np.log(1 - loss + 1e-300) if np.iscomplexobj(loss) else np.log1p(-np.minimum(loss, 1 - 1e-12))
    kept, decay = np.exp(counts * logarithm), 2 * logarithm.real - 1e-18
    sums, squares = (1 - kept) / loss, np.expm1(counts * decay) / np.expm1(decay)
    feeds = -np.expm1(-follows * counts) / counts
    on_x, on_anchor, spread = np.ones_like(kept[0]), np.zeros_like(kept[0]), np.zeros(kept[0].shape)
    for c in reversed(range(len(lengths))):
        settled = feeds[c] * on_anchor / loss[c]
        passing = on_x - settled
        squared = counts[c] * abs(settled) ** 2 + squares[c] * abs(passing) ** 2
        spread += steps[c] ** 2 * (squared + 2 * (settled.conj() * passing * sums[c]).real)
        total = counts[c] * settled + sums[c] * passing
        on_x, on_anchor = settled + kept[c] * passing, on_anchor * (1 - feeds[c] * counts[c]) + pulls[c] * total
    return abs(on_x + on_anchor) ** 2, spread
