"""What the ways of measuring the players' errors have in common."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from nashlearn.core.types import Floats, Integers
from nashlearn.engine.outcomes.finished_run import FinishedRun
from nashlearn.engine.outcomes.outcome import ARRIVED, LARGE_LOSS, NEGLIGIBLE_SAVING
from nashlearn.equilibria.by_player import sum_by_player
from nashlearn.equilibria.replies import Replies, ReplySearch

OUTLYING_REPLICA = 5  # one replica that is this many times too far off spoils a run, however many others have arrived
STAKE_RADIUS = 0.5  # of a player's scale: the move by which its stake is found, short enough to stay inside its set

# A search for best replies costs as much as many rounds, so these limit how often one is made.
SEARCHED_COORDINATES = 4000  # over all replicas
SEARCHED_REPLICAS = 8
SEARCHED_COSTLY_REPLICAS = 3  # of a black box or a sampled game
SEARCHED_ROUNDS = 13

WHOLE_PERCENT = (0.995, 1e4)  # shares in this range would get an exponent if they were written with two digits


class History(NamedTuple):
    """Something measured at some rounds of the trail."""

    rounds: Integers
    values: Floats  # (rounds, replicas, columns)


class ErrorMeasure(ABC):
    """One way to give each player an error. A player has arrived if its error is ARRIVED or less.

    A subclass sets `errors`, `targets` and `scale` as it is constructed.
    """

    errors: Floats  # (players,)
    targets: Floats  # a joint action about which the players should be
    scale: Floats  # of each coordinate
    caveat = ""  # what the user should know of how the errors were measured
    may_end_apart = False  # whether the replicas may be at different equilibria, whose mean is none
    knows_equilibrium: ClassVar[bool] = False

    def __init__(self, run: FinishedRun) -> None:
        self.run = run
        self.game = run.game

    @abstractmethod
    def history(self) -> History:
        """For each player, something that falls as its error does."""

    @abstractmethod
    def describe(self, player: int) -> str:
        """What is wrong with a player, in words that follow its name."""

    @property
    def prices_relied_on(self) -> Floats | None:
        """The prices at which gains were taken, if any player's error is that of its gain."""
        return None

    @functools.cached_property
    def search(self) -> ReplySearch:
        return ReplySearch(self.game, brief=self._is_costly)

    @property
    def searched_replicas(self) -> int:
        """In how many replicas best replies are sought."""
        most = SEARCHED_COSTLY_REPLICAS if self._is_costly else SEARCHED_REPLICAS
        affordable = SEARCHED_COORDINATES // self.game.dimension
        return max(1, min(affordable, most))

    @property
    def _is_costly(self) -> bool:
        return self.game.black_box or self.game.sampled

    def best_replies(self, x: Floats, charges: Floats, climbs: int, leads: Sequence[Floats] = ()) -> Replies:
        """Sought along the gradient too, where there is one and a player has a choice of directions."""
        if not self.game.black_box and self.game.players.common_size != 1:
            ascent = (self.game.gradient(x) - charges) * self.scale**2
            leads = [*leads, ascent]
        return self.search.best(x, self.scale, leads, charges, climbs=climbs)

    def stakes(self, x: Floats, scale: Floats, charges: Floats) -> Floats:
        """How much a player's utility typically changes when it alone moves by its own scale from x.

        Prices can level out what the game itself makes costly, so it is the larger of the changes with and without.
        The median keeps a barrier on one side from passing for a stake.
        """
        moves = STAKE_RADIUS * self.search.rays.directions(scale)
        trials = self.run.geometry.project(x + np.vstack([moves, -moves]))
        gross = self.search.deviations.gains(x, trials)
        net = gross - sum_by_player(self.game.players, (trials - x) * charges)
        changes = np.fmax(abs(gross), abs(net))
        return _median_of_positive(changes) / STAKE_RADIUS**2

    def gain_history(self, charges_at: Callable[[Floats], Floats]) -> History:
        """The root of each player's gain, which falls as a distance does. `charges_at` is a function of the iterate."""

        def gains(iterate: Floats) -> Floats:
            return self.best_replies(iterate[: self.game.dimension], charges_at(iterate), climbs=1).gains

        rounds, trail = self.thinned_trail(self.searched_replicas)
        values = [[gains(iterate) for iterate in iterates] for iterates in trail]
        return History(rounds, np.sqrt(values))

    def thinned_trail(self, replicas: int) -> History:
        """The iterates at which a costly measure is taken: the start, and evenly spaced ones up to the last."""
        count = len(self.run.rounds)
        stride = max(1, count // SEARCHED_ROUNDS)
        backwards = np.arange(count - 1, 0, -stride)[:SEARCHED_ROUNDS]
        kept = np.append(0, backwards[::-1])
        return History(self.run.rounds[kept], self.run.trail[kept, :replicas])


def _median_of_positive(values: Floats) -> Floats:
    """For each column, the lower median of its finite positive entries; 0 if it has none."""
    counted = np.isfinite(values) & (values > 0)
    ordered = np.sort(np.where(counted, values, np.nan), axis=0)
    middle = np.maximum(counted.sum(axis=0) - 1, 0) // 2
    return np.nan_to_num(ordered[middle, np.arange(len(middle))])


def over_replicas(errors: Floats) -> Floats:
    """The root mean square along the first axis, or more if one replica is far out."""
    typical = np.sqrt((errors**2).mean(axis=0))
    return np.maximum(typical, errors.max(axis=0) / OUTLYING_REPLICA)


def error_of_gain(gains: Floats, stakes: Floats) -> Floats:
    """The distance from the top of a parabola at which so much is left to gain."""
    return np.sqrt(_shares(gains, stakes))


def error_of_loss(losses: Floats, stakes: Floats) -> Floats:
    """For a player beside a sharp peak. It is ARRIVED for a loss that is just large."""
    return ARRIVED / LARGE_LOSS * _shares(losses, stakes)


def error_of_saving(gains: Floats, costs: Floats) -> Floats:
    """For a player whose whole cost is known. It is ARRIVED for a saving that is just negligible."""
    return ARRIVED * error_of_gain(gains, NEGLIGIBLE_SAVING * costs)


def _shares(gains: Floats, stakes: Floats) -> Floats:
    return np.where(gains > 0, gains / stakes, 0.0)


def percent(share: float) -> str:
    """With two digits, or as a whole number."""
    low, high = WHOLE_PERCENT
    if low <= share < high:
        return f"{100 * share:,.0f}%"
    return f"{100 * share:.2g}%"
