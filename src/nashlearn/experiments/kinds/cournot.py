"""A Cournot market from a table of units."""

from pathlib import Path
from typing import Any

from nashlearn.applications.market.model import CournotMarket
from nashlearn.core.schema import with_known_keys
from nashlearn.experiments.kinds.section import GameSection


class Kind(GameSection):
    units: str | dict[str, list[Any]] | list[dict[str, Any]]  # a file, or the table itself
    demand: dict[str, Any]

    def model(self, folder: Path) -> CournotMarket:
        demand = with_known_keys(self.demand, ("intercept", "slope", "scale", "elasticity"))
        return CournotMarket(folder / self.units if isinstance(self.units, str) else self.units, demand)
