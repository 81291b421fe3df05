"""Measure the players of a model that knows their best replies better than a search of its game could."""

from collections.abc import Callable

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.engine.outcomes.finished_run import FinishedRun
from nashlearn.engine.outcomes.measure import ErrorMeasure, History, over_replicas, percent
from nashlearn.engine.outcomes.outcome import ARRIVED, NEGLIGIBLE_SAVING
from nashlearn.engine.outcomes.scale import own_scale

Savings = Callable[[Floats], Floats]  # from a joint action to the share of its cost that each player could save


class BySavings(ErrorMeasure):
    """The share of its cost that each player could save."""

    caveat = "Actions are not pinned down, so each player is judged by what it could save."

    def __init__(self, run: FinishedRun, savings: Savings) -> None:
        super().__init__(run)
        self.savings = savings
        self.targets = run.actions[0]
        self.scale = own_scale(run, self.targets[None])[0]
        self.last_savings = over_replicas(np.array([savings(x) for x in run.actions]))
        self.errors = ARRIVED / NEGLIGIBLE_SAVING * self.last_savings

    def history(self) -> History:
        """A player's saving jumps whenever the model finds it a new option, so all are followed together."""
        rounds, trail = self.thinned_trail(self.searched_replicas)
        savings = np.array([[self.savings(x) for x in actions] for actions in trail])
        together = np.sqrt((savings**2).mean(axis=2, keepdims=True))
        return History(rounds, np.broadcast_to(together, savings.shape))

    def describe(self, player: int) -> str:
        return f"could still save {percent(self.last_savings[player])} of its cost"
