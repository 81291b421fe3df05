"""Pick among learners and schedules by what each would do on a survey's modes. Nothing is simulated."""

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nashlearn.core.types import Floats, Integers
from nashlearn.learners.extragradient import Extragradient
from nashlearn.learners.learner import Learner
from nashlearn.learners.moving_anchor import MovingAnchor, geometric_schedule
from nashlearn.learners.optimistic import Optimistic
from nashlearn.learners.sgd import SGD
from nashlearn.learners.steps import ConstantSteps, LinearDecay, PowerSteps, WarmUp, eased, plain_steps
from nashlearn.tuning.modes import Modes
from nashlearn.tuning.survey import Survey

MARGINS = (2.0, 1.25, 1.0)  # a family stays in if it is within these factors of the best, on each grid in turn
FEWEST_STEPS = 3  # a player whose run amounts to fewer of its own steps cannot be helped by a common one


class Family(NamedTuple):
    """Learners with a few positive settings, each searched on a logarithmic grid."""

    name: str
    build: Callable[..., Learner]
    ranges: Sequence[tuple[float, float, int]]  # least, greatest, points
    handicap: float = 1.0  # a less plain method has to win by this factor


def families(survey: Survey) -> list[Family]:
    scales, rounds, largest = survey.scales, survey.scales.rounds, survey.scales.lipschitz_step
    firsts = (min(largest / rounds, scales.balanced_step / 30), largest)

    def linear(first: float) -> Learner:
        return SGD(eased(LinearDecay(first, rounds), largest, scales))

    def harmonic(first: float, scale: float) -> Learner:
        return SGD(eased(PowerSteps(scale, 1.0, scale / first), largest, scales))

    def optimistic(first: float) -> Learner:
        return Optimistic(eased(LinearDecay(0.4 * first, rounds), 0.4 * largest, scales))

    def exploring(first: float, scale: float, ahead: float = scales.exploration_step) -> Learner:
        steps = PowerSteps(scale, 1.0, 2 * scale / min(first, 2 * ahead))
        return Extragradient(eased(steps, largest, scales), eased(ConstantSteps(ahead), 2 * ahead, scales))

    def anchored(first: float, fall: float, strength: float, wait: float = 0) -> Learner:
        """A pull that waits for some rounds does not hold play back towards the start."""
        steps, pull = geometric_schedule(first, first * math.exp(-fall), rounds)
        pull = pull.replace(first=strength * pull.first)
        late = WarmUp(pull, float(pull(wait)) * math.exp(-20), 20 / wait) if wait else pull
        return MovingAnchor(eased(steps, largest, scales), late)

    powers = [(*firsts, 5), (firsts[0] * rounds / 4, largest * rounds, 8)]
    looks = [
        (largest / 200, scales.exploration_step, 4)
    ]  # a long look ahead under noise is biased wherever the game bends
    anchors = [(firsts[0] * rounds**0.25, largest, 6), (1.5, 1.5 + math.log(rounds), 3), (0.1, 2, 3)]
    rotating, long = survey.modes.rates.imag.any(), rounds >= 100
    slow = (-survey.modes.rates.real * largest * math.sqrt(rounds) < 10).any()
    candidates = [
        (True, Family("SGD with linear decay", linear, [(*firsts, 12)])),
        (True, Family("SGD with 1/k steps", harmonic, powers, 1.05)),
        (rotating, Family("optimistic play", optimistic, [(*firsts, 12)], 1.2)),
        (rotating, Family("extragradient", exploring, powers + looks * bool(survey.bias), 1.2)),
        (long and slow, Family("the moving anchor", anchored, anchors, 1.25)),
        (long, Family("a late moving anchor", functools.partial(anchored, wait=rounds / 3), anchors, 1.25)),
    ]
    return [family for suitable, family in candidates if suitable]


def fastest_constant(survey: Survey, *, rotates: bool) -> tuple[Learner, str]:
    """Where no noise lasts: the constant steps that shrink the slowest mode fastest. Also the reason."""
    scales = replace(survey.scales, variance=0, growth=0)
    rates = survey.modes.rates[survey.modes.rates != 0]
    swell = scales.relative * abs(rates) ** 2 + survey.scales.growth  # noise's share of a step's factor, over step^2
    shares = 0.8 ** np.arange(100)[:, None]

    # A step beyond the constant is safe only where the modes are the whole game.
    steps = scales.stable_step * (scales.lipschitz_ratio if survey.exact else 1) * shares
    plain = (abs(1 + steps * rates) ** 2 + steps**2 * swell).max(axis=1, initial=0)
    step = 0.4 * scales.lipschitz_step
    optimistic = (abs(1 + optimistic_move(step * rates)) ** 2 + step**2 * swell).max(initial=0)
    if swell.any() and rates.imag.any():
        # Damping grows with the look ahead and noise with the step, so a short step after a long look beats both.
        ahead = scales.exploration_step
        short = ahead * shares
        spread = short**2 * swell * (1 + abs(ahead * rates) ** 2 * (2 + scales.relative))
        exploring = np.sqrt((abs(1 + short * rates * (1 + ahead * rates)) ** 2 + spread).max(axis=1))
        if exploring.min() < min(optimistic, math.inf if rotates else plain.min(), 1):
            update = eased(ConstantSteps(float(short[np.argmin(exploring), 0])), ahead, scales)
            learner = Extragradient(update, eased(ConstantSteps(ahead), ahead, scales))
            return learner, "no noise lasts, and a long look ahead damps rotation faster than noise feeds it"
    if rotates or optimistic < plain.min():
        return Optimistic().complete(scales), "no noise lasts, and optimism damps the rotation that the game has"
    # Where no step damps the slowest mode, a tiny one would only hide that.
    step = float(steps[np.argmin(plain), 0]) if plain.min() < 1 else scales.stable_step
    return SGD(
        plain_steps(scales, step, scales.rounds)
    ), "no noise lasts and little rotates, so plain steps are fastest"


def best_of(candidates: Sequence[Family], survey: Survey) -> tuple[Family, Learner]:
    """The best learner and its family. Those that are far behind on a coarse grid get no finer one."""
    searches = {family.name: (family, _refined(family, survey)) for family in candidates}
    for margin in MARGINS:
        found = {name: next(search) for name, (_, search) in searches.items()}
        winner = min(found, key=lambda name: found[name][1])
        searches = {name: searches[name] for name in found if not found[name][1] > margin * found[winner][1]}
    return searches[winner][0], found[winner][0]


def _refined(family: Family, survey: Survey) -> Iterator[tuple[Learner, float]]:
    """The family's best learner and its handicapped forecast, on a grid and then finer ones around the best point."""
    least, greatest = np.log([each[:2] for each in family.ranges]).T
    counts = np.array([each[2] for each in family.ranges])
    axes = list(map(np.linspace, least, greatest, counts))
    spacing = (greatest - least) / (counts - 1)
    while True:
        points = np.array(list(itertools.product(*axes)))
        learners = [family.build(*settings) for settings in np.exp(points)]
        scores = forecast(learners, survey)
        best = int(np.argmin(scores))
        yield learners[best], family.handicap * float(scores[best])
        spacing = spacing / 2
        axes = list(map(np.unique, np.clip(points[best] + np.outer([-1, 0, 1], spacing), least, greatest).T))


def best_in_common(family: Family, survey: Survey) -> Learner:
    """The family's best learner if all must take one step. A player's modes are then slower by its factor."""
    factors = survey.units.factors
    within_reach = factors[factors <= max(1.0, survey.scales.rounds / FEWEST_STEPS)]
    slower = np.geomspace(1, within_reach.max(), 3)[:, None]
    rates, residuals, shares = survey.modes.merged()
    copies = np.ones_like(slower) / len(slower)
    modes = Modes((rates / slower).ravel(), (residuals * copies).ravel(), (shares * copies).ravel())
    return best_of([family], replace(survey, modes=modes))[1]


def forecast(learners: Sequence[Learner], survey: Survey) -> Floats:
    """About the last mean squared residual of learners of one kind, raised where noise carries play far afield."""
    modes, scales = survey.modes.merged(), survey.scales
    rates = modes.rates if modes.rates.imag.any() else modes.rates.real
    edges = _edges(scales.rounds)
    middles, lengths = (edges[:-1] + edges[1:]) // 2, np.diff(edges)
    step, pull, follow, moves, gains = _recursions(learners, middles, rates)
    start, spread = _sensitivities(moves, step * pull, follow, lengths, step)
    residual = start @ modes.residuals + survey.variance * (spread * gains) @ (modes.shares * abs(rates) ** 2)
    late = np.searchsorted(middles, 0.99 * scales.rounds).clip(max=len(middles) - 1)
    residual += (
        survey.chatter * (step[late, :, 0] / scales.lipschitz_step) ** 2
    )  # play crosses a jump by about one step
    if isinstance(learners[0], Extragradient):
        ahead = np.array([learner.schedule(edges[-1])[1] for learner in learners])
        residual += (survey.bias * ahead / scales.lipschitz_step) ** 2
    # The most squared distance that unit noise builds up on the way.
    squares = np.tensordot(lengths, step**2, 1)
    roaming = np.minimum(squares, (step / (2 * (pull - rates.real))).max(axis=0))
    roaming = np.nan_to_num(roaming) @ modes.shares
    swelling = np.tensordot(lengths, np.log(np.maximum(abs(1 + moves - step * pull), 1)), 1).max(axis=1)
    feeding = scales.growth * roaming  # noise that grows with x feeds on its own effect, and near 1 it runs away
    risk = np.exp(swelling + feeding + np.maximum(feeding - 0.5, 0) * scales.growth * squares[:, 0])
    if not survey.exact:
        residual += 1e-3 * survey.variance / scales.rounds  # a smaller forecast is not worth any risk
        risk *= 1 + survey.variance * roaming / scales.distance**2
    risk *= 1 + 0.1 * step.max(axis=(0, 2)) / scales.lipschitz_step  # among equals, the shorter steps
    return np.nan_to_num((residual + 1e-30 * modes.residuals.sum()) * risk, nan=np.inf)


def _recursions(learners: Sequence[Learner], k: Integers, rates: Any) -> tuple[Any, Any, Any, Any, Any]:
    """Step, pull, follow and move by round, learner and mode; and each mode's factor on the noise's variance."""
    schedules = np.array([np.atleast_2d(learner.schedule(k)) for learner in learners]).transpose(1, 2, 0)[..., None]
    step, none = schedules[0], np.zeros_like(schedules[0])
    match learners[0]:
        case MovingAnchor():
            return step, schedules[1], schedules[2], step * rates, 1.0
        case Optimistic():
            return step, none, none, optimistic_move(step * rates), 1.0
        case Extragradient():  # half an update each round
            ahead = schedules[1, -1] * rates
            return step, none, none, np.sqrt(1 + step * rates * (1 + ahead)) - 1, (1 + abs(ahead) ** 2) / 2
    return step, none, none, step * rates, 1.0


def optimistic_move(move: Any) -> Any:
    """What optimism makes of a plain step's factor 1 + move, less 1: the larger root of its recursion."""
    return move - 0.5 + np.sqrt(0.25 + move * move)


def _edges(rounds: int) -> Integers:
    """Stretches of rounds within which a schedule changes little; they shorten towards both ends of the run."""
    near = np.geomspace(1, max(rounds / 24, 1), math.ceil(math.log2(rounds)) + 1)
    return np.unique(np.concatenate([near, np.linspace(0, rounds, 25), rounds - near]).round().astype(np.int64))


def _sensitivities(
    moves: Any, pulls: Floats, follows: Floats, lengths: Integers, steps: Floats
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
