"""A game together with what its field calls things."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from nashlearn.core.errors import InputError
from nashlearn.core.registry import Named
from nashlearn.core.types import Floats
from nashlearn.engine.learn import learn
from nashlearn.engine.result import Result
from nashlearn.games.game import Game
from nashlearn.learners.learner import Learner

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from nashlearn.equilibria.solution import Solution


@dataclass(frozen=True)
class Findings:
    """A joint action in the field's own terms."""

    facts: dict[str, Any]  # label: a number or a sentence
    tables: dict[str, "pd.DataFrame"]  # each is shown, and written as NAME.csv


class Model(Named):
    """The base of the ready models. On its own it wraps a game that has no field."""

    name_suffix: ClassVar[str] = "Model"
    defaults: ClassVar[dict[str, Any]] = {}  # keys of [run] that suit this model better than the usual ones
    grows: ClassVar[bool] = False  # whether `learn` and `solve` enlarge the game as they go

    def __init__(self, game: Game) -> None:
        self.game = game

    def learn(self, **settings: Any) -> tuple["Model", Result]:
        """Run `nashlearn.learn`. Also returns the model that the result belongs to, since a model may grow."""
        return self, learn(self, **settings)

    def own_learner(self, rounds: int) -> Learner | None:
        """The default for gradient feedback, where the model's structure gives a better one than the general choice."""
        return None

    def solve(self, **settings: Any) -> tuple["Model", "Solution"]:
        """Run `nashlearn.solve`, and return the model too, as `learn` does."""
        from nashlearn.equilibria.solution import solve

        return self, solve(self.game, **settings)

    def fixed_game(self) -> Game:
        """The game, for functions that take one."""
        if self.grows:
            raise InputError(
                f"{type(self).__name__} enlarges its game as it learns. Call its own learn() or solve(), "
                "or pass its .game to work on the part that it has so far."
            )
        return self.game

    def findings(self, actions: Floats) -> Findings:
        return Findings({}, {})

    def draw(self, ax: "Axes", actions: Floats) -> bool:
        """Draw the model's own picture, and say whether it has one."""
        return False
