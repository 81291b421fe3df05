"""Wireless links that spread their power over channels."""

from pathlib import Path
from typing import Any

from nashlearn.applications.power_control.model import PowerControl
from nashlearn.experiments.kinds.section import GameSection


class Kind(GameSection):
    gains: Any
    noise: Any
    budgets: Any
    channels: int | None = None
    names: list[str] | None = None
    decibels: bool = False

    def model(self, folder: Path) -> PowerControl:
        def placed(value: Any) -> Any:
            if isinstance(value, list):
                return [placed(each) for each in value]
            return folder / value if isinstance(value, str) else value

        arrays = placed([self.gains, self.noise, self.budgets])
        return PowerControl(*arrays, channels=self.channels, names=self.names, decibels=self.decibels)
