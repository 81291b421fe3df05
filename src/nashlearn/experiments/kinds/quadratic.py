"""A quadratic game, v(x) = A x + b."""

from pathlib import Path
from typing import Any

from nashlearn.applications.model import Model
from nashlearn.experiments.schema import SETS, GameSection, build, construct
from nashlearn.games.quadratic import QuadraticGame


class Kind(GameSection):
    A: Any
    b: Any = 0.0
    sizes: list[int] | None = None
    names: list[str] | None = None
    actions: dict[str, Any] | list[dict[str, Any]] | None = None
    shared: dict[str, Any] | None = None

    def model(self, folder: Path) -> Model:
        if isinstance(self.actions, list):
            actions = [build(each, SETS, "box") for each in self.actions]
        else:
            actions = build(self.actions, SETS, "box") if self.actions else None
        shared = construct("SharedLimits", self.shared) if self.shared else None
        return Model(QuadraticGame(self.A, self.b, self.sizes, names=self.names, actions=actions, shared=shared))
