"""Judge the players by their distance from the nearest equilibrium, or by their gain where actions hardly matter."""

import functools

import numpy as np

from nashlearn.core.text import listed
from nashlearn.core.types import Booleans, Floats, Integers
from nashlearn.engine.outcomes.finished_run import FinishedRun
from nashlearn.engine.outcomes.outcome import ARRIVED, LARGE_LOSS, NEGLIGIBLE_SAVING
from nashlearn.engine.outcomes.standing import Standing, over_replicas, percent, shares
from nashlearn.equilibria.nearest import Nearest
from nashlearn.equilibria.replies import ROUNDING
from nashlearn.equilibria.scale import Response, own_scale
from nashlearn.games.quadratic import QuadraticGame

SOLVER_MARGIN = 1000  # a stake must be this many times what rounding and the solver's error would give
EXACT = 1e-6  # of a player's scale: so near, a loss is rounding
LISTED = 4  # coordinates up to which a player's action is spelt out


class ByEquilibrium(Standing):
    def __init__(self, evidence: FinishedRun, nearest: Nearest) -> None:
        super().__init__(evidence)
        self.nearest = nearest
        first = nearest.first
        self.scales = self._scales(first.actions[None])
        nearest.look_for_others(self.scales[0])
        if len(nearest.equilibria) > 1 or nearest.first is not first:
            self.scales = self._scales(nearest.targets)
        self.distances = self._distances(evidence.actions) * nearest.settled[:, None]
        worst = nearest.choice[self.distances.max(axis=1).argmax()]
        self.targets = nearest.targets[worst]
        self.scale = self.scales[worst]
        self.errors = over_replicas(self.distances[nearest.settled])
        self.gains = np.full(len(self.errors), np.nan)  # of the players who are judged by them
        self._weigh_gains()
        if len(nearest.equilibria) > 1:
            self.basis = "The replicas are nearest to different equilibria, and a mean of those need not be one."

    def _scales(self, targets: Floats) -> Floats:
        response = Response.at(self.nearest.first.reading, self.game.dimension)
        scales = own_scale(self.evidence.geometry, targets, self.evidence.travel(response.slopes), response)
        # An equilibrium that happens to lie near a bound does not make its players smaller than they mostly are.
        return np.maximum(scales, np.median(scales, axis=0)) if len(scales) > 1 else scales

    def _distances(self, actions: Floats) -> Floats:
        """Of actions (..., replicas, n) from their replicas' equilibria, for each player."""
        choice = self.nearest.choice[: actions.shape[-2] if len(self.scales) > 1 else 1]
        return self.evidence.lengths((actions - self.nearest.targets[choice]) / self.scales[choice])

    def _weigh_gains(self) -> None:
        """A near player may lose much, beside a sharp peak; and a far one little, if it has several coordinates."""
        near = self.errors <= ARRIVED
        flexible = ~near & (self.game.players.sizes > 1)
        may_be_sharp = near.all() and self.errors.max() > EXACT and not isinstance(self.game, QuadraticGame)
        if not flexible.any() and not may_be_sharp:
            return
        farthest = np.argsort(-(self.distances**2).sum(axis=1), kind="stable")[: self.searched]
        farthest = farthest[self.nearest.settled[farthest]]
        losses = np.mean([self._losses(replica) for replica in farthest], axis=0)
        stakes = self._equilibrium_stakes()
        sharp = near & (self.errors > EXACT) & (losses > LARGE_LOSS * stakes) & (stakes > 0)
        self._judge_by_gain(sharp, losses, ARRIVED / LARGE_LOSS * shares(losses, stakes))
        if not flexible.any():
            return
        # Where players can move together at little cost to any one, gains are small far away, but losses are not.
        gains = np.maximum(losses, np.mean([self._gains(replica) for replica in farthest], axis=0))
        errors = np.where(stakes > 0, np.sqrt(shares(gains, stakes)), np.inf)
        if self.game.utilities_are_costs:
            costs = abs(self.game.utilities(self.targets))
            errors = np.fmin(errors, ARRIVED * np.sqrt(shares(gains, NEGLIGIBLE_SAVING * costs)))
        self._judge_by_gain(flexible & (errors < self.errors) & np.isfinite(gains), gains, errors)

    def _judge_by_gain(self, players: Booleans, gains: Floats, errors: Floats) -> None:
        self.gains = np.where(players, gains, self.gains)
        self.errors = np.where(players, errors, self.errors)

    def _about(self, replica: int) -> tuple[Floats, Floats, Floats]:
        """The replica's last action, its equilibrium, and the charges there."""
        choice = self.nearest.choice[replica]
        return self.evidence.actions[replica], self.nearest.targets[choice], self.nearest.equilibria[choice].charges

    def _losses(self, replica: int) -> Floats:
        """What each player loses by its last action, if the others play the equilibrium."""
        x, target, charges = self._about(replica)
        return -self.search.deviations.gains(target, x[None], charges)[0]

    def _gains(self, replica: int) -> Floats:
        x, target, charges = self._about(replica)
        return self.replies(x, charges, [target - x], climbs=0).gains

    def _equilibrium_stakes(self) -> Floats:
        """Zero for a player who is indifferent at the equilibrium, as one who mixes in a matrix game is."""
        found, deviations = self.nearest.first, self.search.deviations
        reading = found.reading
        stakes = self.stakes(self.nearest.targets[0], self.scales[0], found.charges)
        tilts = (reading.slopes * (reading.errors + ROUNDING * abs(reading.point.x)))[: self.game.dimension]
        rounding = ROUNDING * abs(found.replies.utilities)
        doubt = SOLVER_MARGIN * deviations.by_player(tilts * self.scales[0]) + rounding / ARRIVED**2
        return np.where(stakes > doubt, stakes, 0.0)

    @property
    def prices_relied_on(self) -> Floats | None:
        return self.nearest.first.prices if np.isfinite(self.gains).any() else None

    @functools.cached_property
    def _off_by_gain(self) -> bool:
        return bool(((self.errors > ARRIVED) & np.isfinite(self.gains)).any())

    def history(self) -> tuple[Integers, Floats]:
        # Along a continuum of equilibria, wandering would look like an approach to the last point.
        if self._off_by_gain or self.nearest.form_a_continuum:
            return self.gain_history(lambda _: self.nearest.first.charges)
        return self.evidence.rounds, self._distances(self.evidence.path)

    def describe(self, player: int) -> str:
        if np.isfinite(self.gains[player]):
            return f"could still gain {self.gains[player]:.3g}"
        text = f"is {percent(self.errors[player])} of its scale from the equilibrium"
        if self.game.players.sizes[player] > LISTED:
            return text
        own = self.game.players.slice(player)
        x, target, _ = self._about(int(self.distances[:, player].argmax()))
        x, target = x[own], target[own]
        gap = abs(x - target).max()
        target = np.where(abs(target) < ROUNDING * gap, 0.0, target)
        digits = int(np.clip(2 + np.log10(abs(target).max() / gap + 1), 3, 15))
        who = "its farthest replica" if len(self.distances) > 1 else "it"
        return f"{text}: {who} plays {_action(x, digits)} instead of {_action(target, digits)}"


def _action(x: Floats, digits: int) -> str:
    return listed(x, digits) if len(x) == 1 else f"({listed(x, digits)})"
