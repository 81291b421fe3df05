"""A quadratic game, v(x) = A x + b."""

from pathlib import Path
from typing import Any

import numpy as np

from nashlearn.applications.model import Model
from nashlearn.applications.tables import read_matrix, read_vector
from nashlearn.core.schema import build, construct, with_known_keys
from nashlearn.experiments.kinds.section import GameSection
from nashlearn.games.limits import SharedLimits
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.games.sets.action_set import ActionSet


class Kind(GameSection):
    A: Any
    b: Any = 0.0
    sizes: list[int] | None = None
    names: list[str] | None = None
    actions: dict[str, Any] | list[dict[str, Any]] | None = None
    shared: dict[str, Any] | None = None

    def model(self, folder: Path) -> Model:
        actions: Any
        if isinstance(self.actions, list):
            actions = [build(each, ActionSet, "box") for each in self.actions]
        else:
            actions = build(self.actions, ActionSet, "box") if self.actions else None
        shared = construct(SharedLimits, _loaded(folder, **with_known_keys(self.shared, "Ab"))) if self.shared else None
        system = _loaded(folder, A=self.A, b=self.b)
        return Model(QuadraticGame(**system, sizes=self.sizes, names=self.names, actions=actions, shared=shared))


def _loaded(folder: Path, **system: Any) -> dict[str, Any]:
    """A and b, each read from its file if it is the name of one."""
    rows = len(system["A"]) if isinstance(system.get("A"), list) else None
    if isinstance(system.get("A"), str):
        system["A"] = read_matrix(folder / system["A"])
        rows = np.shape(system["A"])[0]
    if isinstance(system.get("b"), str):
        system["b"] = read_vector(folder / system["b"], rows)
    return system
