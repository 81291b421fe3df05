"""Vehicles that charge at prices which rise with the load."""

from pathlib import Path

from nashlearn.applications.charging.model import Charging
from nashlearn.experiments.kinds.section import GameSection


class Kind(GameSection):
    vehicles: str
    base_load: str | list[float]
    slope: float | None = None
    limit: float | list[float] | None = None

    def model(self, folder: Path) -> Charging:
        base_load = folder / self.base_load if isinstance(self.base_load, str) else self.base_load
        return Charging(folder / self.vehicles, base_load, slope=self.slope, limit=self.limit)
