"""Distributed regression on a table of data."""

from pathlib import Path
from typing import Any

from nashlearn.applications.regression.model import CURVATURES, Regression
from nashlearn.core.spelling import one_of
from nashlearn.experiments.kinds.section import GameSection


class Kind(GameSection):
    data: str
    target: str
    players: dict[str, list[str] | str] | list[str] | None = None
    loss: str = "squares"
    batch: Any = 32
    ridge: float = 0.0
    intercept: bool = True
    standardise: bool = True
    positive: str | int | None = None

    def model(self, folder: Path) -> Regression:
        resolved: dict[str, Any] = {"data": folder / self.data, "loss": one_of(self.loss, CURVATURES, "loss")}
        return Regression(**dict(self) | resolved)
