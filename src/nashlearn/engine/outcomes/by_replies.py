"""Measure the players where no equilibrium is at hand: by their best replies to each other."""

from typing import NamedTuple

import numpy as np

from nashlearn.core.text import listed
from nashlearn.core.types import Floats, Integers
from nashlearn.engine.outcomes.finished_run import FinishedRun
from nashlearn.engine.outcomes.measure import (
    STAKE_RADIUS,
    ErrorMeasure,
    History,
    error_of_gain,
    error_of_loss,
    error_of_saving,
    over_replicas,
    percent,
)
from nashlearn.engine.outcomes.outcome import ARRIVED
from nashlearn.engine.outcomes.scale import own_scale
from nashlearn.equilibria.fitted_replies import (
    confirmed_far_moves,
    fitted_moves,
    has_noisy_payoffs,
    move_to_fixed_point,
)
from nashlearn.equilibria.replies import Replies
from nashlearn.equilibria.sampling import sampling_error
from nashlearn.numerics.rounding import EPSILON

REPLY_MARGIN = 2  # an equilibrium is commonly this many times farther than a best reply
REPLY_CLIMBS = 4  # line searches, which place a best reply well within 1%
RESAMPLING_LIMIT = 100  # coordinates of a sampled game, up to which a far larger sample is affordable
EXTRAPOLATION_LIMIT = 32  # coordinates of a black box, up to which it is asked how best replies answer each other

# Each probe of a noisy black box is repeated: often enough for a standard error, with fewer calls than the run made.
FEWEST_REPEATS = 32
MOST_REPEATS = 1000
ROUNDS_PER_REPEAT = 10  # for each coordinate
HISTORY_THRIFT = 4  # a trend pools many rounds, so each takes this many times fewer repeats

CAVEAT = "Each player is judged by its best reply to the others, which may be nearer than any equilibrium."


class _ReplicaErrors(NamedTuple):
    errors: Floats  # NaN for a player who was not examined
    replies: Replies | None = None  # None if they were fitted
    extrapolated: bool = False  # whether the errors reach to the fixed point of the best replies


class ByBestReplies(ErrorMeasure):
    """Each player's distance from its best reply, or its gain there."""

    may_end_apart = True

    def __init__(self, run: FinishedRun) -> None:
        super().__init__(run)
        self.targets = run.actions[0]
        self.scale = self._scale_at(self.targets)
        self.noisy = self.game.black_box and has_noisy_payoffs(self.search, self.targets, self.scale)
        measure = self._by_fit if self.noisy else self._by_search
        self.replicas = [measure(run.ends[replica]) for replica in self._most_varied_replicas()]
        errors = np.array([replica.errors for replica in self.replicas])
        examined = ~np.isnan(errors).any(axis=0)
        self.errors = over_replicas(np.where(examined, errors, 0.0))
        self.caveat = CAVEAT
        if self.noisy:
            self.caveat += " The payoffs are random or rounded, so that reply is an estimate."
        elif not examined.all():
            self.caveat += f" Only {examined.sum():,} of the {len(examined):,} players were examined."

    def _most_varied_replicas(self) -> Integers:
        """The first, and those least like it."""
        differences = abs((self.run.actions - self.targets) / self.scale).max(axis=1)
        others = np.argsort(-differences, kind="stable")[: self.searched_replicas - 1]
        return np.append(0, others[differences[others] > 0])

    def _scale_at(self, target: Floats) -> Floats:
        return own_scale(self.run, target[None])[0]

    def _by_search(self, iterate: Floats) -> _ReplicaErrors:
        game = self.game
        x = iterate[: game.dimension]
        charges = self.run.charges(iterate)
        if game.sampled and game.dimension <= RESAMPLING_LIMIT:
            charges = charges - sampling_error(game, x)
        replies = self.best_replies(x, charges, REPLY_CLIMBS)
        gains = np.where(replies.profitable, replies.gains, 0.0)
        scale = self._scale_at(replies.actions)
        stakes = self._stakes_about(replies.actions, scale, charges)

        distances = self.run.by_player((x - replies.actions) / scale)
        by_distance = np.maximum(distances, error_of_loss(gains, stakes))
        errors = REPLY_MARGIN * np.minimum(by_distance, error_of_gain(gains, stakes))
        # A gain that rounding would hide may be there all the same.
        hidden = np.where(stakes > 0, EPSILON * abs(replies.utilities), 0.0)
        errors = np.fmax(errors, error_of_gain(hidden, stakes))

        extrapolated = game.black_box and game.dimension <= EXTRAPOLATION_LIMIT and bool((errors <= ARRIVED).all())
        if extrapolated:
            move = move_to_fixed_point(self.search, x, scale)
            errors = np.maximum(errors, self.run.by_player(move / scale))
        if game.utilities_are_costs:
            errors = np.fmin(errors, error_of_saving(gains, abs(replies.utilities)))
        errors = np.where(replies.undefined, np.inf, errors)
        errors = np.where(np.isnan(replies.gains), np.nan, errors)
        return _ReplicaErrors(errors, replies, extrapolated)

    def _stakes_about(self, x: Floats, scale: Floats, charges: Floats) -> Floats:
        """A player who is indifferent at x has a stake all the same: the one that it has when the others move."""
        nudge = STAKE_RADIUS * self.search.rays.directions(scale)[-1]
        elsewhere = self.run.geometry.project(x + nudge)
        return np.maximum(self.stakes(x, scale, charges), self.stakes(elsewhere, scale, charges))

    def _by_fit(self, x: Floats) -> _ReplicaErrors:
        scale = self._scale_at(x)
        near = fitted_moves(self.search, x, scale, self._repeats).largest
        far = confirmed_far_moves(self.search, x, scale)
        return _ReplicaErrors(self.run.by_player(np.maximum(near, far) / scale))

    @property
    def _repeats(self) -> int:
        affordable = self.run.rounds[-1] // (ROUNDS_PER_REPEAT * self.game.dimension)
        return int(np.clip(affordable, FEWEST_REPEATS, MOST_REPEATS))

    @property
    def prices_relied_on(self) -> Floats | None:
        return self.run.prices(self.run.ends[0])

    def history(self) -> History:
        if self.noisy:
            rounds, trail = self.thinned_trail(replicas=1)
            repeats = self._repeats // HISTORY_THRIFT
            moves = np.array([fitted_moves(self.search, x, self.scale, repeats).likeliest for x in trail[:, 0]])
            return History(rounds, self.run.by_player(moves / self.scale)[:, None])
        search_is_slow = self.search.rays.large or self.game.sampled
        if search_is_slow and not self.game.black_box:
            rounds, trail = self.thinned_trail(replicas=1)
            return History(rounds, self.run.residuals(trail))
        return self.gain_history(self.run.charges)

    def describe(self, player: int) -> str:
        replies = max(self.replicas, key=lambda replica: replica.errors[player]).replies
        if replies is None:
            return f"may be {percent(self.errors[player])} of its scale from its best reply"
        if replies.undefined[player]:
            return "has a utility that is NaN"
        if not replies.profitable[player] or any(replica.extrapolated for replica in self.replicas):
            return f"may be {percent(self.errors[player])} of its scale from an equilibrium"
        text = f"could still gain {replies.gains[player]:.3g}"
        reply = replies.actions[self.game.players.slice(player)]
        if len(reply) > 1:
            return text
        return f"{text} by moving to {listed(reply)}"
