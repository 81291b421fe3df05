"""A game from the user's own Python file, which is run like any program."""

from pathlib import Path
from typing import Any

import pydantic

from nashlearn.applications.model import Model
from nashlearn.core import user_code
from nashlearn.core.errors import InputError
from nashlearn.experiments.kinds.section import GameSection
from nashlearn.games.game import Game


class Kind(GameSection):
    module: str
    name: str = "game"  # a Game or Model, or a function that returns one
    parameters: dict[str, Any] = pydantic.Field(default_factory=dict)  # for that function

    def model(self, folder: Path) -> Model:
        path = user_code.python_file(folder, self.module)
        with user_code.running(path) as defined:
            found = defined.get(self.name)
            built = found(**self.parameters) if callable(found) else found
        if not isinstance(built, Game | Model):
            raise InputError(f"{path} must define {self.name!r} as a nashlearn Game, or a function that returns one.")
        if self.parameters and not callable(found):
            raise InputError(f"parameters are given, but {self.name!r} in {path} is not a function that takes them.")
        return built if isinstance(built, Model) else Model(built)
