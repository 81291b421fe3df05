"""What a run found, in words: whether it converged, where, and on what basis."""

from collections import Counter

import numpy as np

from nashlearn.core.text import counted, shown
from nashlearn.core.types import Floats
from nashlearn.engine.result import Result
from nashlearn.games.game import Game
from nashlearn.reports.page import Tone

MAX_LISTED = 8
VERDICTS: dict[str, tuple[str, Tone]] = {
    "converged": ("Learning converged within {rounds}.", "good"),
    "converging": ("Learning has not yet converged after {rounds}, but is on its way.", "doubtful"),
    "levelled off": ("Learning levelled off within {rounds}, short of an equilibrium.", "doubtful"),
    "not converging": ("Learning did not converge in {rounds}, and is not getting there.", "bad"),
    "failed": ("Learning failed in {failed} of {replicas}: {kinds}.", "bad"),
}
KINDS = {"undefined": "became undefined", "moving away": "moved away from equilibrium"}


def answer(game: Game, result: Result) -> tuple[str, Tone]:
    """A paragraph for the top of a report, and its tone."""
    verdict, tone = VERDICTS[result.outcome]
    kinds = Counter(KINDS.get(failure.kind, failure.kind) for failure in result.failures)
    sentences = [
        verdict.format(
            rounds=counted(result.rounds[-1], "round"),
            replicas=counted(len(result.status), "replica"),
            failed=f"{len(result.failures):,}",
            kinds=" and ".join(f"{count:,} {kind}" for kind, count in kinds.items()),
        )
    ]
    sentences += filter(None, [result.explanation])
    ends = result.actions[result.survivors]
    if not len(ends):
        return f"{' '.join(sentences)} No replica stayed finite, so there is no last action to report.", tone
    if len(ends) < len(result.status):
        sentences.append(f"What follows describes only the {counted(len(ends), 'replica')} that stayed finite.")
    sentences += [_where(result, ends), _residual(result)]
    if result.outcome in ("converged", "converging", "levelled off") and _mean_misleads(game, result):
        sentences.append(
            "The replicas ended at different points, and their mean is much further from being an equilibrium than any "
            "of them: use the actions of single replicas, and not the figures computed at the mean."
        )
        tone = "doubtful"
    if not (result.status == "ok").any() or result.outcome == "not converging":
        sentences.append("Do not take these actions for an equilibrium.")
    return " ".join(sentences), tone


def basis(result: Result) -> str:
    return f"simulated, with {counted(len(result.status), 'replica')}."


def _where(result: Result, ends: Floats) -> str:
    mean, several = ends.mean(axis=0), bool((ends != ends[0]).any())
    if len(mean) <= MAX_LISTED:
        place = ", ".join(f"{shown(x)} for {result.players.coordinate_name(i)}" for i, x in enumerate(mean))
        place = f"the last action is {place}"
    else:
        place = (
            f"the last action of the {counted(len(result.players), 'player')} has coordinates from "
            f"{shown(mean.min())} to {shown(mean.max())}, with a median of {shown(np.median(mean))}"
        )
    if not several:
        return f"{place[0].upper()}{place[1:]}."
    deviation = ends.std(axis=0, ddof=1).max()
    return f"On average, {place}; its standard deviation over replicas is at most {deviation:.2g}."


def _residual(result: Result) -> str:
    first, last = result.mean(survivors=True).mean[[0, -1]]
    change = f"{'fell' if last < first else 'rose'} from {first:.3g} to {last:.3g}"
    change = f"stayed at {first:.3g}" if f"{first:.3g}" == f"{last:.3g}" else change
    return f"The {'mean ' * int(result.survivors.sum() > 1)}squared residual, which is 0 at an equilibrium, {change}."


def _mean_misleads(game: Game, result: Result) -> bool:
    """Outside monotone games the equilibria need not form a convex set, so a mean of them need not be one."""
    together = np.ptp(result.actions, axis=0).max() <= 1e-9 * abs(result.actions).max()
    if together or game.shared is not None or game.black_box:
        return False
    x, step = result.actions.mean(axis=0), result.settings["residual_step"]
    v = game.gradient(x)
    if step and np.isfinite(v).all():
        v = (game.space.nearest(x + step * v) - x) / step
    first, last = result.squared_residual[:, [0, -1]].max(axis=0)
    return not v @ v <= 4 * last + 1e-16 * first
