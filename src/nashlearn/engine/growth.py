"""Where a model may grow its game during a run.

At a few rounds the run pauses and the model searches, from the replicas' actions, for what its game still lacks. What
it has found is a few named arrays, from which it builds the larger game. A run, a checkpoint and a saved result all
reach that game through those arrays, so they cannot disagree about it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.core.arrays import in_float64
from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats, Integers
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.learners.learner import Learner

EARLY_SEARCHES = 15  # evenly spaced on a log scale, since the actions change most at first
EVEN_SEARCHES = 20  # so that what turns up late still has a twentieth of the run in which to be learnt
PREFIX = "growth."  # of the arrays in a file; a record's name has no dot, so none can clash with them


class RunSettings(NamedTuple):
    """The arguments of `learn` that a growing model may adapt. What the user left out is None."""

    learner: Learner | None
    noise: Feedback | None
    x0: ArrayLike | None
    rounds: int


class Growing(ABC):
    """What a run asks of a model that grows. Users subclass `GrowingModel`, and need define only `search` and `grown`.

    Attributes:
        game: The game so far.
    """

    game: Game

    @abstractmethod
    def search(self, actions: Floats) -> Mapping[str, ArrayLike]:
        """Look for what the game lacks. It is called on the start, and then after each of `search_rounds`.

        It must not change the model, and the same actions must give the same answer.

        Args:
            actions: One row for each replica that has not failed. At the start, the single row x0.

        Returns:
            All that has been found so far, this time or before, as named numbers or arrays without NaN.
        """

    @abstractmethod
    def grown(self, growth: Mapping[str, Floats]) -> Self:
        """The model that has all of `growth`, whatever this one had found.

        The learners go on from their states. So the new game must have the same players and sizes, and allow the
        present actions: leave room from the start, as coordinates that are held at zero. If only the game's numbers
        change, nothing is compiled again.

        Args:
            growth: What `search` returned, as float64 arrays.
        """

    def search_rounds(self, rounds: int) -> ArrayLike:
        """The rounds after which a run of this length searches. By default about 35, which include the last."""
        early = np.geomspace(1, rounds, EARLY_SEARCHES + 1)[:-1]
        even = np.linspace(0, rounds, EVEN_SEARCHES + 1)[1:]
        return np.ceil(np.concatenate([early, even]))

    def search_inputs(self) -> object:
        """All that the search depends on, besides the game. A checkpoint or a stored cell is not reused if it differs.

        By default it is the model's class and its attributes.
        """
        attributes = {name: value for name, value in vars(self).items() if name != "game"}
        return type(self), attributes

    def own_settings(self, given: RunSettings) -> RunSettings:
        """The settings of a run, with the model's own choices filled in."""
        return given

    def own_savings(self) -> Callable[[Floats], Floats] | None:
        """A function from an action to the share of its cost that each player could save, also beyond the game so far.

        The run's outcome then rests on it. With None, the default, the outcome is about the last game alone.
        """
        return None

    def growth_notes(self, searches: int, actions: Floats) -> list[str]:
        """The last of a result's notes, in place of the game's caveats. `actions` are the survivors' last."""
        return self.game.caveats()


@dataclass(frozen=True)
class Growth:
    """How far a model has grown in one run.

    Attributes:
        model: The grown model.
        arrays: What it was built from.
        rounds: All the rounds after which the run searches, in order.
        searches: How many of those searches are done.
    """

    model: Growing
    arrays: dict[str, Floats]
    rounds: Integers
    searches: int = 0

    @classmethod
    def at_start(cls, model: Growing, x0: Floats, rounds: int) -> "Growth":
        """After the search from the start, which is not counted."""
        nothing_yet = cls(model, {}, _checked_rounds(model, rounds))
        return nothing_yet.restored(_search(model, x0[None]), searches=0)

    @property
    def next_round(self) -> int | None:
        """The round of the next search, if one is left."""
        if self.searches == len(self.rounds):
            return None
        return int(self.rounds[self.searches])

    def after_search(self, actions: Floats) -> "Growth":
        """After the next search. There is nothing to search from once every replica has failed."""
        if not len(actions):
            return replace(self, searches=self.searches + 1)
        return self.restored(_search(self.model, actions), self.searches + 1)

    @in_float64
    def restored(self, arrays: dict[str, Floats], searches: int) -> "Growth":
        """With the model that these arrays describe."""
        grown = self.model.grown(arrays)
        _check_grown(self.model, grown)
        return Growth(grown, arrays, self.rounds, searches)


@in_float64
def _search(model: Growing, actions: Floats) -> dict[str, Floats]:
    found = model.search(actions)
    method = f"{type(model).__name__}.search"
    if not isinstance(found, Mapping) or not all(isinstance(name, str) and name.isidentifier() for name in found):
        raise InputError(f"{method} must return a dictionary of arrays, with letters, digits and _ in their names.")
    return {name: floats(np.asarray(value), f"{method}'s {name}", infinite=True) for name, value in found.items()}


def _checked_rounds(model: Growing, rounds: int) -> Integers:
    name = f"{type(model).__name__}.search_rounds"
    chosen = floats(model.search_rounds(rounds), name)
    if (chosen < 1).any() or (chosen > rounds).any() or (chosen % 1 != 0).any():
        raise InputError(f"{name} must give whole numbers from 1 to {rounds:,}.")
    return np.unique(chosen).astype(np.int64)


def _check_grown(model: Growing, grown: Growing) -> None:
    name = type(model).__name__
    if not isinstance(grown, Growing):
        raise InputError(f"{name}.grown must return the grown model, not {type(grown).__name__}.")
    if grown.game.players != model.game.players:
        raise InputError(
            f"{name}.grown changed the players or their sizes. Leave room in the first game for all that may be found."
        )
    if grown.game.shared is not None:
        raise InputError(f"The game of {name} has shared limits, and a game that grows cannot have them.")


def growth_variables(arrays: Mapping[str, Floats]) -> dict[str, tuple[tuple[str, ...], Floats]]:
    """A model's arrays as the variables of a file: for each name its dimensions and values."""
    variables = {}
    for name, values in arrays.items():
        dimensions = tuple(f"{PREFIX}{name}_axis{axis}" for axis in range(values.ndim))
        variables[PREFIX + name] = dimensions, values
    return variables


def growth_arrays(variables: Mapping[str, ArrayLike]) -> dict[str, Floats]:
    """A model's arrays, from among the variables of a file or of one cell of a sweep."""
    arrays = {}
    for name in variables:
        if not name.startswith(PREFIX):
            continue
        values = np.array(variables[name], float)
        only_in_other_cells = values.ndim == 0 and np.isnan(values)
        if not only_in_other_cells:
            arrays[name.removeprefix(PREFIX)] = _without_padding(values)
    return arrays


def _without_padding(values: Floats) -> Floats:
    """A sweep pads each cell's arrays with NaN, to the size of the largest."""
    if not np.isnan(values).any():
        return values
    ends = [places.max(initial=-1) + 1 for places in np.nonzero(~np.isnan(values))]
    return values[tuple(slice(end) for end in ends)]
