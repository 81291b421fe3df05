"""The base of [game] tables."""

from pathlib import Path

from nashlearn.applications.model import Model
from nashlearn.core.schema import Section


class GameSection(Section):
    """The [game] table of one kind, without its `kind` key."""

    def model(self, folder: Path) -> Model:
        """Build the model. Paths are relative to `folder`."""
        raise NotImplementedError
