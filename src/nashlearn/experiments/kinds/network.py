"""A game on a graph."""

from pathlib import Path
from typing import Any

from nashlearn.applications.network.model import NetworkGame
from nashlearn.experiments.kinds.section import GameSection


class Kind(GameSection):
    graph: str
    strength: float
    benefit: Any = 1.0  # a number, a list, a table by node, or a file
    directed: bool | None = None
    lower: Any = 0.0
    upper: Any = None

    def model(self, folder: Path) -> NetworkGame:
        benefit = folder / self.benefit if isinstance(self.benefit, str) else self.benefit
        return NetworkGame(
            folder / self.graph, self.strength, benefit, directed=self.directed, lower=self.lower, upper=self.upper
        )
