"""From where the players stand and how they got there, to an outcome and its explanation."""

import numpy as np

from nashlearn.core.types import Booleans, Floats
from nashlearn.engine.outcomes.by_equilibrium import ByEquilibrium
from nashlearn.engine.outcomes.by_replies import ByBestReplies, BySavings, Savings
from nashlearn.engine.outcomes.finished_run import FinishedRun
from nashlearn.engine.outcomes.limits import LimitStanding
from nashlearn.engine.outcomes.outcome import ARRIVED, LIMIT_KEPT, Diagnosis, Outcome
from nashlearn.engine.outcomes.standing import Standing, percent
from nashlearn.engine.outcomes.trend import RECENT, Trend, trend, window
from nashlearn.equilibria.kinks import has_kink_near
from nashlearn.equilibria.nearest import Nearest, nearest_equilibria

CLOSE = 10 * ARRIVED  # this near, noise may have left a player where its steps have since frozen it
NOISE_MARGIN = 3  # standard deviations, within which noise can explain a gradient
JITTER = 0.2  # of its error: a player that moves less than this is not kept off by noise, but is stuck
WIDEST = 0.25  # without an equilibrium and a gradient's noise to compare, wandering any farther is not levelling off

FALLING = "That is falling: try more rounds, or other steps."
NOISE = "No approach shows beyond the run's randomness. Try more rounds with steps that decay"
CYCLE = (
    "It keeps moving without coming nearer, as in a cycle or with steps that are too large. Try smaller steps or "
    "Optimistic(), and see what certify says."
)
STUCK = (
    "It has stopped, or nearly. If it sits on a plateau or a lower peak, try another x0; if its steps are too small, "
    "give it its own or leave the learner out."
)
SLOW_PRICE = "Its price moves too slowly. Try more rounds or larger steps, or leave the learner out."


@np.errstate(all="ignore")  # zero scales and stakes are divided by, and then set aside
def diagnose(evidence: FinishedRun, savings: Savings | None = None) -> Diagnosis:
    """The verdict on a run in which no replica failed."""
    unknown = np.full(len(evidence.ends), np.nan)
    if savings is not None:
        return _Assessment(BySavings(evidence, savings)).verdict(unknown)
    nearest = nearest_equilibria(evidence.game, evidence.actions, evidence.start)
    if isinstance(nearest, Nearest):
        assessment = _Assessment(ByEquilibrium(evidence, nearest))
        # Equilibria on a kink come in ranges, of which Newton's method finds only some.
        if assessment.off.size and has_kink_near(
            nearest.solver.unpriced, evidence.actions[0], assessment.standing.scale
        ):
            by_replies = _Assessment(ByBestReplies(evidence))
            if not by_replies.off.size:
                return by_replies.verdict(unknown, "It ended on a kink.")
        return assessment.verdict(nearest.distances())
    assessment = _Assessment(ByBestReplies(evidence))
    if nearest.hopeless:
        return Diagnosis(Outcome.NOT_CONVERGING, unknown, f"{assessment.shortfall()} {nearest.reason}".strip())
    return assessment.verdict(unknown, nearest.reason)


@np.errstate(all="ignore")
def distances(evidence: FinishedRun) -> Floats:
    """To the nearest equilibrium, for the survivors of a run in which some replicas failed."""
    nearest = nearest_equilibria(evidence.game, evidence.actions, evidence.start)
    if not isinstance(nearest, Nearest):
        return np.full(len(evidence.ends), np.nan)
    nearest.look_for_others(nearest.first.scale)
    return nearest.distances()


@np.errstate(all="ignore")
def moving_away(evidence: FinishedRun) -> dict[int, int]:
    """As `FinishedRun.growing`, without the replicas in which every player has come nearer to an equilibrium."""
    growing = evidence.growing()
    nearest = nearest_equilibria(evidence.game, evidence.actions, evidence.start) if growing else None
    if not isinstance(nearest, Nearest):
        return growing
    before = evidence.lengths(evidence.start - nearest.first.actions)
    after = evidence.lengths(evidence.actions - nearest.first.actions)
    return {replica: player for replica, player in growing.items() if (after[replica] > before).any()}


class _Assessment:
    """Players and shared limits are judged alike, as columns: first the players, then the limits."""

    def __init__(self, standing: Standing) -> None:
        self.standing = standing
        self.evidence = standing.evidence
        self.players = standing.game.players
        shared = standing.game.shared
        self.limits = None if shared is None else LimitStanding(shared, standing)
        errors = np.append(standing.errors, self.limits.errors if self.limits else [])
        self.errors = np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
        self.off = np.flatnonzero(self.errors > ARRIVED)

    def verdict(self, distance: Floats, unsolved: str = "") -> Diagnosis:
        outcome, finding = self._outcome()
        sentences = [finding, unsolved, self.standing.basis]
        return Diagnosis(outcome, distance, " ".join(filter(None, sentences)))

    def _outcome(self) -> tuple[Outcome, str]:
        if not self.off.size:
            return Outcome.CONVERGED, self._arrival()
        progress = self._trend()
        if progress.converging:
            return Outcome.CONVERGING, f"{self.shortfall()} {FALLING}"
        restless = self._jitter() >= JITTER * self.errors[self.off]
        unexplained = ~self._explained_by_noise(restless)
        if not unexplained.any():
            ending = "." if len(self.evidence.ends) > 1 else ", or more replicas."
            return Outcome.LEVELLED_OFF, f"{self.shortfall()} {NOISE}{ending}"
        # A stuck player keeps the others off too, so it is the one to name.
        suspects = [unexplained & progress.laggards & ~restless, unexplained & progress.laggards, unexplained]
        at_fault = next(each for each in suspects if each.any())
        worst = int(np.where(at_fault, self.errors[self.off], -1.0).argmax())
        column = int(self.off[worst])
        remedy = STUCK if column < len(self.players) else SLOW_PRICE
        return Outcome.NOT_CONVERGING, f"{self.shortfall(column)} {CYCLE if restless[worst] else remedy}"

    def _limit_errors(self, actions: Floats) -> Floats:
        return self.limits.errors_at(actions) if self.limits else np.zeros((*actions.shape[:-1], 0))

    def _trend(self) -> Trend:
        evidence = self.evidence
        if self.off[0] < len(self.players):
            rounds, history = self.standing.history()
        else:
            rounds, history = evidence.rounds, np.zeros((*evidence.path.shape[:2], len(self.players)))
        path = evidence.path[np.isin(evidence.rounds, rounds), : history.shape[1]]
        history = np.concatenate([history, self._limit_errors(path)], axis=2)
        return trend(rounds, history, self.errors, evidence.random)

    def _jitter(self) -> Floats:
        """How much those who are off have moved of late, in the units of their errors."""
        recent = self.evidence.path[window(self.evidence.rounds, RECENT)]
        players = self.evidence.lengths(_spread(recent) / self.standing.scale)
        return np.append(players, _spread(self._limit_errors(recent)))[self.off]

    def _explained_by_noise(self, restless: Booleans) -> Booleans:
        evidence, errors = self.evidence, self.errors[self.off]
        if not evidence.random:
            return np.zeros(len(errors), bool)
        if evidence.feedback.kind != "gradient":
            return restless & (errors <= WIDEST)
        residuals = np.sqrt((evidence.last_residuals**2).mean(axis=0))
        drowned = residuals <= NOISE_MARGIN * evidence.lengths(evidence.noise(evidence.ends[0]))
        drowned = np.append(drowned, np.full(len(self.errors) - len(drowned), drowned.any()))[self.off]
        wanders = restless & (self.standing.knows_equilibrium | (errors <= WIDEST))
        return drowned & (wanders | (errors <= CLOSE))

    def _arrival(self) -> str:
        goal = "an equilibrium action" if self.standing.knows_equilibrium else "its best reply"
        text = f"Every player is within {percent(ARRIVED)} of {goal}, or has a negligible gain left"
        return f"{text}; every shared limit holds to {percent(LIMIT_KEPT)}." if self.limits else f"{text}."

    def shortfall(self, column: int | None = None) -> str:
        """Who is off and by how much: this column, or else the worst."""
        if not self.off.size:
            return ""
        if column is None:
            column = int(self.errors.argmax())
        if self.limits and column >= len(self.players):
            text = self.limits.describe(column - len(self.players))
        else:
            name = self.players.label(column)
            text = f"{name[0].upper()}{name[1:]} {self.standing.describe(column)}"
        others = self.off[self.off != column]
        players = int((others < len(self.players)).sum())
        counts = {"player": players, "limit": len(others) - players}
        listing = [f"{count:,} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count]
        return f"{text} (also off: {' and '.join(listing)})." if listing else f"{text}."


def _spread(values: Floats) -> Floats:
    """The standard deviation over the rounds, pooled over the replicas, of values (rounds, replicas, columns)."""
    return np.sqrt(values.var(axis=0).mean(axis=0))
