"""The kind "python" of [game] table: whatever game or model the user's own file defines."""

from pathlib import Path

import pydantic

from nashlearn.applications.model import Model
from nashlearn.core import user_code
from nashlearn.core.errors import InputError
from nashlearn.core.schema import Section
from nashlearn.core.types import Json
from nashlearn.games.game import Game

PYTHON = "python"


class PythonGameSection(Section):
    """The table's keys, apart from its kind.

    Attributes:
        module: The file, which is run like any program.
        name: A game or a model in it, or a function that returns one.
        parameters: The arguments of that function.
    """

    module: str
    name: str = "game"
    parameters: dict[str, Json] = pydantic.Field(default_factory=dict)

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
