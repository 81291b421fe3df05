"""The base of learners that change what another learner plays or hears."""

from dataclasses import field
from typing import Any, Self

from jax import Array

from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats, Integers
from nashlearn.games.game import Game
from nashlearn.games.scales import Scales
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.sgd import SGD


class Wrapper(Learner, listed=False):
    """Behaves as `learner`, by default SGD(), in all that a subclass leaves alone. It has no steps of its own."""

    steps: Any = field(default=None, init=False)
    learner: Any = None

    def __post_init__(self) -> None:
        if self.learner is None:
            self.assign(learner=SGD())
        if not isinstance(self.learner, Learner):
            raise InputError(f"{type(self).__name__} takes a learner such as SGD(0.1) first, not {self.learner!r}.")

    @property
    def feedback(self) -> str:  # type: ignore[override]
        return self.learner.feedback

    @property
    def missing(self) -> list[str]:
        return self.learner.missing

    def complete(self, scales: Scales) -> Self:
        return self.replace(learner=self.learner.complete(scales)) if self.learner.missing else self

    def scaled(self, factors: Floats, given: Learner | None) -> Self:
        assert isinstance(given, Wrapper)  # the default never picks one
        return self.replace(learner=self.learner.scaled(factors, given.learner))

    def placed(self, game: Game) -> Self:
        return self.replace(learner=self.learner.placed(game))

    def schedule(self, k: Integers) -> Any:
        return self.learner.schedule(k)

    def draws(self, space: ActionSpace) -> int:
        return self.learner.draws(space)

    def init(self, x0: Array, space: ActionSpace) -> Any:
        return self.learner.init(x0, space)

    def iterate(self, state: Any, space: ActionSpace) -> Array:
        return self.learner.iterate(state, space)

    def ask(self, state: Any, turn: Turn) -> Array:
        return self.learner.ask(state, turn)

    def tell(self, state: Any, feedback: Array, turn: Turn) -> Any:
        return self.learner.tell(state, feedback, turn)
