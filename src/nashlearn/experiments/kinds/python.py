"""A game from the user's own Python file, which is run like any program."""

import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

import pydantic

from nashlearn.applications.model import Model
from nashlearn.core.errors import InputError
from nashlearn.experiments.kinds.section import GameSection
from nashlearn.games.game import Game


class Kind(GameSection):
    module: str
    name: str = "game"  # a Game or Model, or a function that returns one
    parameters: dict[str, Any] = pydantic.Field(default_factory=dict)  # for that function

    def model(self, folder: Path) -> Model:
        path = folder / (self.module.removesuffix(".py") + ".py")
        if not path.is_file():
            raise InputError(f"there is no file {path}. Paths are relative to the experiment file.")
        sys.path.insert(0, str(path.parent))  # it may import its neighbours
        try:
            found = runpy.run_path(str(path), run_name="nashlearn_experiment").get(self.name)
            built = found(**self.parameters) if callable(found) else found
        except (Exception, SystemExit) as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
            cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            raise InputError(f"{path}{f', line {lines[-1]}' if lines else ''}: {cause}") from error
        finally:
            sys.path.remove(str(path.parent))
        if not isinstance(built, Game | Model):
            raise InputError(f"{path} must define {self.name!r} as a nashlearn Game, or a function that returns one.")
        if self.parameters and not callable(found):
            raise InputError(f"parameters are given, but {self.name!r} in {path} is not a function that takes them.")
        return built if isinstance(built, Model) else Model(built)
