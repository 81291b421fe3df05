"""Judge the players where no equilibrium is at hand: by their best replies to each other."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nashlearn.core.text import listed
from nashlearn.core.types import Floats, Integers
from nashlearn.engine.outcomes.finished_run import FinishedRun
from nashlearn.engine.outcomes.outcome import ARRIVED, LARGE_LOSS, NEGLIGIBLE_SAVING
from nashlearn.engine.outcomes.standing import STAKE_RADIUS, Standing, over_replicas, percent, shares
from nashlearn.equilibria import rough
from nashlearn.equilibria.nearest import sampling_tilt
from nashlearn.equilibria.replies import Replies
from nashlearn.equilibria.scale import own_scale

REPLY_MARGIN = 2  # an equilibrium is commonly this many times farther than a best reply
CLIMBS = 4
MOST_RESAMPLED = 100  # coordinates
MOST_EXTRAPOLATED = 32  # coordinates of a black box, up to which it is asked how best replies answer each other
FEWEST_REPEATS, MOST_REPEATS = 32, 1000  # of each probe of a rough black box
PLAYS_PER_REPEAT = 10  # for each coordinate, so that judging takes fewer calls than the run did

Savings = Callable[[Floats], Floats]  # from a joint action to the share of its cost that each player could save


class _Finding(NamedTuple):
    errors: Floats  # NaN for a player who was not examined
    replies: Replies | None = None


class ByBestReplies(Standing):
    """Each player's distance from its best reply, or its gain there."""

    knows_equilibrium = False
    basis = "Each player is judged by its best reply to the others, which may be nearer than any equilibrium."

    def __init__(self, evidence: FinishedRun) -> None:
        super().__init__(evidence)
        self.targets = evidence.actions[0]
        self.scale = self._scale(self.targets)
        self.rough = self.game.black_box and rough.is_rough(self.search, self.targets, self.scale)
        affordable = evidence.rounds[-1] // (PLAYS_PER_REPEAT * self.game.dimension)
        self.repeats = int(np.clip(affordable, FEWEST_REPEATS, MOST_REPEATS))
        self.extrapolated = False
        measure = self._by_fit if self.rough else self._by_search
        self.findings = [measure(evidence.ends[replica]) for replica in self._telling_replicas()]
        errors = np.array([finding.errors for finding in self.findings])
        examined = ~np.isnan(errors).any(axis=0)
        self.errors = over_replicas(np.where(examined, errors, 0.0))
        if self.rough:
            self.basis += " The payoffs are random or rounded, so that reply is an estimate."
        elif not examined.all():
            self.basis += f" Only {examined.sum():,} of the {len(examined):,} players were examined."

    def _telling_replicas(self) -> Integers:
        """The first, and those least like it."""
        unlike = abs((self.evidence.actions - self.targets) / self.scale).max(axis=1)
        others = np.argsort(-unlike, kind="stable")[: self.searched - 1]
        return np.append(0, others[unlike[others] > 0])

    def _scale(self, target: Floats) -> Floats:
        return own_scale(self.evidence.geometry, target[None], self.evidence.travel())[0]

    def _by_search(self, iterate: Floats) -> _Finding:
        x = iterate[: self.game.dimension]
        charges = self.evidence.charges(iterate)
        if self.game.sampled and len(x) <= MOST_RESAMPLED:
            charges = charges - sampling_tilt(self.game, x)
        replies = self.replies(x, charges, [], CLIMBS)
        scale = self._scale(replies.actions)
        # A player who is indifferent here has a stake all the same: the one that it has when the others move.
        nudge = STAKE_RADIUS * self.search.directions(scale, [])[-1]
        elsewhere = self.evidence.geometry.project(replies.actions + nudge)
        stakes = np.maximum(self.stakes(replies.actions, scale, charges), self.stakes(elsewhere, scale, charges))
        # A gain that rounding would hide may be there all the same.
        unseen = np.where(stakes > 0, np.finfo(float).eps * abs(replies.utilities), 0.0)
        gains = np.where(replies.real, replies.gains, 0.0)
        distances = self.evidence.lengths((x - replies.actions) / scale)
        by_distance = np.maximum(distances, ARRIVED / LARGE_LOSS * shares(gains, stakes))
        errors = REPLY_MARGIN * np.minimum(by_distance, np.sqrt(shares(gains, stakes)))
        errors = np.fmax(errors, np.sqrt(shares(unseen, stakes)))
        if self.game.black_box and len(x) <= MOST_EXTRAPOLATED and (errors <= ARRIVED).all():
            self.extrapolated = True
            errors = np.maximum(errors, self.evidence.lengths(rough.way_to_fixed_point(self.search, x, scale) / scale))
        if self.game.utilities_are_costs:
            errors = np.fmin(errors, ARRIVED * np.sqrt(shares(gains, NEGLIGIBLE_SAVING * abs(replies.utilities))))
        errors = np.where(replies.undefined, np.inf, errors)
        return _Finding(np.where(np.isnan(replies.gains), np.nan, errors), replies)

    def _by_fit(self, x: Floats) -> _Finding:
        scale = self._scale(x)
        _, near = rough.fitted_moves(self.search, x, scale, self.repeats)
        far = rough.far_moves(self.search, x, scale)
        return _Finding(self.evidence.lengths(np.maximum(near, far) / scale))

    @property
    def prices_relied_on(self) -> Floats | None:
        return self.evidence.prices(self.evidence.ends[0])

    def history(self) -> tuple[Integers, Floats]:
        if (self.search.large or self.game.sampled) and not self.game.black_box:  # a search at each would take long
            rounds, trail = self.thinned_trail(1)
            return rounds, self.evidence.residuals(trail)
        if not self.rough:
            return self.gain_history(self.evidence.charges)
        rounds, trail = self.thinned_trail(1)
        moves = [rough.fitted_moves(self.search, x, self.scale, self.repeats // 4)[0] for x in trail[:, 0]]
        return rounds, self.evidence.lengths(np.array(moves) / self.scale)[:, None]

    def describe(self, player: int) -> str:
        replies = max(self.findings, key=lambda finding: finding.errors[player]).replies
        if replies is None:
            return f"may be {percent(self.errors[player])} of its scale from its best reply"
        if replies.undefined[player]:
            return "has a utility that is NaN"
        if not replies.real[player] or self.extrapolated:
            return f"may be {percent(self.errors[player])} of its scale from an equilibrium"
        text = f"could still gain {replies.gains[player]:.3g}"
        reply = replies.actions[self.game.players.slice(player)]
        return f"{text} by moving to {listed(reply)}" if len(reply) == 1 else text


class BySavings(Standing):
    """For a model that knows each player's best reply better than a search of its game could."""

    knows_equilibrium = False
    basis = "Actions are not pinned down, so each player is judged by what it could save."

    def __init__(self, evidence: FinishedRun, savings: Savings) -> None:
        super().__init__(evidence)
        self.savings = savings
        self.targets = evidence.actions[0]
        self.scale = own_scale(evidence.geometry, self.targets[None], evidence.travel())[0]
        self.last_savings = over_replicas(np.array([savings(x) for x in evidence.actions]))
        self.errors = ARRIVED / NEGLIGIBLE_SAVING * self.last_savings

    def history(self) -> tuple[Integers, Floats]:
        """A player's saving jumps whenever the model finds it a new option, so all are followed together."""
        rounds, trail = self.thinned_trail(self.searched)
        savings = np.array([[self.savings(x) for x in actions] for actions in trail])
        together = np.sqrt((savings**2).mean(axis=2, keepdims=True))
        return rounds, np.broadcast_to(together, savings.shape)

    def describe(self, player: int) -> str:
        return f"could still save {percent(self.last_savings[player])} of its cost"
