"""How far each player is from where it should be: what the ways of measuring that have in common."""

import functools
from collections.abc import Callable

import numpy as np

from nashlearn.core.types import Floats, Integers
from nashlearn.engine.outcomes.finished_run import FinishedRun
from nashlearn.equilibria.replies import Replies, ReplySearch

OUTLIER = 5  # one replica that is this many times too far off spoils a run, however many others have arrived
STAKE_RADIUS = 0.5  # of a player's scale
SEARCHED_NUMBERS = 4000  # coordinates, over all replicas whose best replies are sought
MOST_SEARCHED = 8
MOST_SEARCHED_IF_COSTLY = 3
SEARCHED_LANDMARKS = 13


class Standing:
    """One way to judge the players. An error of ARRIVED or less means that the player has arrived."""

    errors: Floats  # (players,)
    targets: Floats  # a joint action about which the players should be
    scale: Floats  # of each coordinate
    knows_equilibrium = True
    basis = ""  # what else the user should know of how the players were judged

    def __init__(self, evidence: FinishedRun) -> None:
        self.evidence = evidence
        self.game = evidence.game
        self.costly = self.game.black_box or self.game.sampled
        most = MOST_SEARCHED_IF_COSTLY if self.costly else MOST_SEARCHED
        self.searched = int(np.clip(SEARCHED_NUMBERS // self.game.dimension, 1, most))

    def history(self) -> tuple[Integers, Floats]:
        """Some rounds of the trail, and a measure (rounds, replicas, players) that falls as the errors do."""
        raise NotImplementedError

    def describe(self, player: int) -> str:
        """What is wrong with a player, in words that follow its name."""
        raise NotImplementedError

    @property
    def prices_relied_on(self) -> Floats | None:
        """The prices at which gains were taken, if any player was passed on its gain."""
        return None

    @functools.cached_property
    def search(self) -> ReplySearch:
        return ReplySearch(self.evidence.geometry, brief=self.costly)

    def replies(self, x: Floats, charges: Floats, leads: list[Floats], climbs: int) -> Replies:
        if not self.game.black_box and not self.search.scalar:
            leads = [*leads, (self.game.gradient(x) - charges) * self.scale**2]
        return self.search.best(x, self.scale, leads, charges, climbs=climbs)

    def stakes(self, x: Floats, scale: Floats, charges: Floats) -> Floats:
        """How much a player's utility typically changes when it alone moves by its own scale from x.

        Prices can level out what the game itself makes costly, so it is the larger of the changes with and without.
        The median keeps a barrier on one side from passing for a stake.
        """
        deviations = self.search.deviations
        directions = STAKE_RADIUS * self.search.directions(scale, [])
        trials = self.evidence.geometry.project(x + np.vstack([directions, -directions]))
        gross = deviations.gains(x, trials)
        net = gross - deviations.by_player((trials - x) * charges)
        changes = np.fmax(abs(gross), abs(net))
        counts = np.isfinite(changes) & (changes > 0)
        ordered = np.sort(np.where(counts, changes, np.nan), axis=0)
        lower_median = np.maximum(counts.sum(axis=0) - 1, 0) // 2
        return np.nan_to_num(ordered[lower_median, np.arange(len(lower_median))]) / STAKE_RADIUS**2

    def gain_history(self, charges: Callable[[Floats], Floats]) -> tuple[Integers, Floats]:
        """The root of each player's gain, which falls as a distance does. `charges` is a function of the iterate."""
        rounds, trail = self.thinned_trail(self.searched)
        size = self.game.dimension
        gains = [[self.replies(z[:size], charges(z), [], climbs=1).gains for z in iterates] for iterates in trail]
        return rounds, np.sqrt(gains)

    def thinned_trail(self, replicas: int) -> tuple[Integers, Floats]:
        """The part of the trail on which a costly measure is taken."""
        count = len(self.evidence.rounds)
        backwards = np.arange(count - 1, 0, -max(1, count // SEARCHED_LANDMARKS))[:SEARCHED_LANDMARKS]
        kept = np.append(0, backwards[::-1])
        return self.evidence.rounds[kept], self.evidence.trail[kept, :replicas]


def over_replicas(errors: Floats) -> Floats:
    """The root mean square along the first axis, or more if one replica is far out."""
    return np.maximum(np.sqrt((errors**2).mean(axis=0)), errors.max(axis=0) / OUTLIER)


def shares(gains: Floats, stakes: Floats) -> Floats:
    return np.where(gains > 0, gains / stakes, 0.0)


def percent(share: float) -> str:
    if 0.995 <= share < 1e4:
        return f"{100 * share:,.0f}%"
    return f"{100 * share:.2g}%"
