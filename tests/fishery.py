"""A model as a user would write it, in one file: boats that share a fishing ground."""

from pathlib import Path

import numpy as np
import pandas as pd

import nashlearn as nl
from nashlearn.applications.tables import read_table


class Fishery(nl.Model):
    """Each day at sea catches the stock less the days of all boats."""

    defaults = {"rounds": 300, "replicas": 2}  # noqa: RUF012

    def __init__(self, boats: Path, stock: float = 12.0):
        table = read_table(boats, ["boat", "cost"])
        self.names = table.texts("boat")
        self.stock = stock
        costs = table.numbers("cost", at_least=0)

        def profits(days):
            return days * (stock - days.sum() - costs)

        game = nl.Game.from_utilities(profits, [1] * len(costs), actions=nl.Box(0, stock), names=self.names)
        super().__init__(game)

    def own_learner(self, rounds):
        return nl.SGD(nl.PowerSteps(1.0, 0.7, offset=5))

    def findings(self, actions):
        catch = actions * (self.stock - actions.sum())
        boats = pd.DataFrame({"boat": self.names, "days": actions, "catch": catch})
        return nl.Findings({"total catch": catch.sum()}, {"boats": boats})

    def draw(self, ax, actions):
        ax.bar(np.arange(len(actions)), actions, tick_label=self.names)
        return True
