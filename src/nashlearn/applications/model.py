"""A game together with what its field calls things."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from nashlearn.core.checks import Floats
from nashlearn.engine.learn import learn
from nashlearn.engine.result import Result
from nashlearn.games.game import Game

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Findings:
    """A joint action in the field's own terms."""

    facts: dict[str, Any]  # label: a number or a sentence
    tables: dict[str, "pd.DataFrame"]  # each is shown, and written as NAME.csv


class Model:
    """The base of the ready models. On its own it wraps a game that has no field."""

    def __init__(self, game: Game) -> None:
        self.game = game

    def learn(self, **settings: Any) -> tuple["Model", Result]:
        """Run `nashlearn.learn`. Also returns the model that the result belongs to, since a model may grow."""
        return self, learn(self.game, **settings)

    def findings(self, actions: Floats) -> Findings:
        return Findings({}, {})

    def draw(self, ax: "Axes", actions: Floats) -> bool:
        """Draw the model's own picture, and say whether it has one."""
        return False
