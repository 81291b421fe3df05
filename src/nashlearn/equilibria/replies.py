"""Search each player's whole set for its best reply: along rays from its action, then uphill from the best trial."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Booleans, Floats
from nashlearn.equilibria.by_player import sum_by_player
from nashlearn.equilibria.deviations import Deviations
from nashlearn.equilibria.rays import Rays
from nashlearn.games.game import Game
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.numerics.rounding import ROUNDOFF

USUAL_LEADS = 2  # a solver's point and a climb both bring so many
CLIMBS = 6  # line searches, which place a peak closely enough for Newton's method to take over
MOST_STRETCH = 1000  # of a move, to the top of a parabola that may be nearly flat
SURE_GAIN = 1e-4  # of the most that a player's nearby moves change its utility: a smaller gain may be rounding
CONFIRMING_TRIALS = 8  # at each end of the move to such a gain
CONFIRMING_STRETCH = 0.2  # of that move, over which they spread

Allowance = Callable[[Floats], Floats]  # from moves (trials, n) to the gains (trials, players) that errors explain
Permission = Callable[[Floats], Booleans]  # from moves to whether each player may make its part alone


@dataclass(frozen=True)
class Replies:
    """Each player's best reply to the others' present actions, as far as a search found it."""

    actions: Floats
    gains: Floats  # NaN for a player who was not examined
    profitable: Booleans  # whether the gain is more than rounding and the caller's allowance explain
    utilities: Floats  # the present ones

    @property
    def undefined(self) -> Booleans:
        """Whether the player was examined, and its present utility is NaN."""
        return np.isnan(self.utilities) & ~np.isnan(self.gains)


class _Deviation(NamedTuple):
    """One action for each player, and what it gains by it alone."""

    actions: Floats
    gains: Floats


@dataclass(frozen=True)
class _Objective:
    """What the players gain by deviating from x, and how much of that may be error."""

    deviations: Deviations
    x: Floats
    utilities: Floats  # at x
    charges: Floats | float
    allowance: Allowance | None
    permission: Permission | None

    def gains(self, trials: Floats) -> Floats:
        return self.net_gains(trials, self.deviations.gains(self.x, trials))

    def net_gains(self, trials: Floats, gross: Floats) -> Floats:
        """After the charges; NaN for a move that is not permitted."""
        moves = trials - self.x
        gains = gross - sum_by_player(self.deviations.players, moves * self.charges)
        if self.permission is None:
            return gains
        return np.where(self.permission(moves), gains, np.nan)

    def margins(self, trials: Floats) -> Floats:
        """What a gain must exceed to count."""
        rounding = ROUNDOFF * np.where(np.isfinite(self.utilities), abs(self.utilities), 0.0)
        if self.allowance is None:
            return rounding
        return rounding + self.allowance(trials - self.x)

    def is_profitable(self, deviation: _Deviation) -> Booleans:
        return deviation.gains > self.margins(deviation.actions[None]).reshape(-1)


class ReplySearch:
    """`brief` makes few trials, for a game that is costly to evaluate or is searched at many points."""

    def __init__(self, game: Game, brief: bool = False) -> None:
        self.players = game.players
        self.rays = Rays(game, brief)
        self.geometry = self.rays.geometry
        self.deviations = Deviations(game, batch=self.rays.trial_count(USUAL_LEADS))

    def best(
        self,
        x: Floats,
        sizes: Floats,
        leads: Sequence[Floats] = (),
        charges: Floats | float = 0.0,
        allowance: Allowance | None = None,
        permission: Permission | None = None,
        climbs: int = CLIMBS,
    ) -> Replies:
        """The best replies to x.

        Args:
            x: The joint action.
            sizes: Each coordinate's own scale.
            leads: Moves that promise a gain, such as the gradient.
            charges: The price of each coordinate, which is taken off the utilities.
            allowance: The gains that errors in x would explain.
            permission: The moves that are allowed, within the action sets.
            climbs: The number of line searches that refine the best trial.
        """
        trials = self.rays.trials(x, sizes, self.rays.directions(sizes, leads))
        utilities, in_trials = self.deviations.utilities(x, trials)
        objective = _Objective(self.deviations, x, utilities, charges, allowance, permission)
        gains = objective.net_gains(trials, in_trials - utilities)
        margins = objective.margins(trials)

        counts = gains > margins
        profitable = np.asarray(counts.any(axis=0))
        best = self._best_trial(trials, gains, among=counts | ~profitable)
        if profitable.any():
            best = self._better(best, self._top_of_parabola(objective, best))

        # A peak may stand between two stops, so a rise beyond a valley is climbed even if it is lower than x.
        rising = self._beyond_valleys(gains, margins)
        if climbs and self._worth_climbing(profitable, rising & np.isfinite(gains)):
            start = self._merged(profitable, best, self._best_trial(trials, gains, among=rising))
            peak = self._climb(objective, start, sizes, climbs)
            higher = objective.is_profitable(peak)
            best = self._merged(higher, peak, best)
            profitable |= higher

        if profitable.any() and self.deviations.integrates:
            best = self._finely_integrated(objective, best)
            profitable = objective.is_profitable(best)
        elif profitable.any():
            profitable &= self._is_confirmed(objective, best, self._nearby_changes(x, sizes, trials, gains))

        actions = np.where((best.gains > 0)[self.players.owners], best.actions, x)
        best_gains = np.where(self.deviations.is_examined, np.fmax(best.gains, 0.0), np.nan)
        return Replies(actions, best_gains, profitable, utilities)

    def _top_of_parabola(self, objective: _Objective, best: _Deviation) -> _Deviation:
        """Of the one through x, the best trial and the point halfway."""
        move = best.actions - objective.x
        halfway = objective.gains(objective.x + move[None] / 2)[0]
        slope = 4 * halfway - best.gains
        bend = 4 * halfway - 2 * best.gains
        stretch = np.divide(slope, 2 * bend, out=np.ones_like(bend), where=bend > 0)
        stretch = np.clip(stretch, 0, MOST_STRETCH)[self.players.owners]
        top = self.rays.feasible(objective.x + (stretch * move)[None])
        return _Deviation(top[0], objective.gains(top)[0])

    def _beyond_valleys(self, gains: Floats, margins: Floats) -> Booleans:
        """Whether each trial is higher than the one before it on its ray."""
        by_ray = gains.reshape(-1, self.rays.stops, len(self.players))
        rises = np.full_like(by_ray, -np.inf)
        rises[:, 1:] = by_ray[:, 1:] - by_ray[:, :-1]
        return rises.reshape(gains.shape) > margins + ROUNDOFF * abs(gains)

    def _worth_climbing(self, profitable: Booleans, rising: Booleans) -> bool:
        if self.rays.large:
            return False
        # In a brief search of several coordinates, the projection bends the rays too much for a valley to be trusted.
        trusts_valleys = self.rays.thorough or self.rays.scalar
        return bool(profitable.any() or (trusts_valleys and rising.any()))

    def _climb(self, objective: _Objective, peak: _Deviation, sizes: Floats, climbs: int) -> _Deviation:
        """Line searches about the best action so far, which close in as the moves get shorter."""
        move = peak.actions - objective.x
        radius = self.rays.lengths(move, sizes)
        for climb in range(1, climbs + 1):
            directions = self.rays.directions(sizes, [move, peak.actions - objective.x], seed=climb)
            trials = self.rays.trials(peak.actions, sizes, directions, radius)
            higher = self._better(peak, self._best_trial(trials, objective.gains(trials)))
            move = higher.actions - peak.actions
            radius = np.maximum(2 * self.rays.lengths(move, sizes), radius / 4)
            peak = higher
        return peak

    def _finely_integrated(self, objective: _Objective, best: _Deviation) -> _Deviation:
        gross = self.deviations.finely_integrated_gains(objective.x, best.actions)
        return _Deviation(best.actions, objective.net_gains(best.actions[None], gross[None])[0])

    def _nearby_changes(self, x: Floats, sizes: Floats, trials: Floats, gains: Floats) -> Floats:
        """The most that each player's utility changes in the trials within its own size of x."""
        nearby = self.rays.lengths(trials - x, np.maximum(sizes, abs(x))) <= 1
        return np.fmax.reduce(np.where(nearby & np.isfinite(gains), abs(gains), 0.0))

    def _is_confirmed(self, objective: _Objective, best: _Deviation, nearby_changes: Floats) -> Booleans:
        """Rounding inside a utility makes small gains that come and go. A true one holds all about the best action."""
        has_exact_gains = isinstance(self.deviations.game, QuadraticGame)
        if has_exact_gains or self.rays.large:
            return np.ones(len(self.players), bool)
        sure = best.gains > SURE_GAIN * nearby_changes
        if sure.all():
            return sure
        shares = np.linspace(0, CONFIRMING_STRETCH, CONFIRMING_TRIALS)[:, None]
        trials = objective.x + np.vstack([shares, 1 - shares]) * (best.actions - objective.x)
        about_x, about_best = np.split(objective.gains(trials), 2)
        return sure | (np.fmin.reduce(about_best) > np.fmax.reduce(about_x))

    def _best_trial(self, trials: Floats, gains: Floats, among: Booleans | bool = True) -> _Deviation:
        """Each player's part of the trial in which it gains most; of the first, if it has none to choose among."""
        rows = np.where(among & ~np.isnan(gains), gains, -np.inf).argmax(axis=0)
        actions = trials[rows[self.players.owners], np.arange(trials.shape[1])]
        return _Deviation(actions, gains[rows, np.arange(len(rows))])

    def _better(self, old: _Deviation, new: _Deviation) -> _Deviation:
        return self._merged(new.gains > old.gains, new, old)

    def _merged(self, players: Booleans, theirs: _Deviation, others: _Deviation) -> _Deviation:
        actions = np.where(players[self.players.owners], theirs.actions, others.actions)
        return _Deviation(actions, np.where(players, theirs.gains, others.gains))
