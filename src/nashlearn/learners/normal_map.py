"""The normal-map form: a learner roams freely, and its projection is what gets played."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from jax import Array

from nashlearn.core.checks import number
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.scales import Scales
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.scaled_steps import own_part, positive_factors
from nashlearn.learners.wrapper import Wrapper


class NormalMap(Wrapper):
    """`learner` moves a free point y. Play x = project(y), and tell it feedback - (y - x) / (2 constant).

    If the game is co-coercive with this constant, so is the field that the learner sees, and its bounds for
    unconstrained games still hold. Noise does not keep knocking an action off a limit that binds.
    """

    constant: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learner.feedback != "gradient":
            raise InputError("NormalMap corrects gradients, so it cannot wrap a learner that sees only payoffs.")
        if np.ndim(self.constant):
            self.assign(constant=positive_factors(self.constant, "NormalMap constant"))
        elif self.constant is not None:
            self.assign(constant=number(self.constant, "NormalMap constant", above=0))

    @property
    def missing(self) -> list[str]:
        return self.learner.missing + (["constant"] if self.constant is None else [])

    def complete(self, scales: Scales) -> Self:
        constant = scales.constant if self.constant is None else self.constant
        least = min(float(np.min(constant)), scales.constant)
        return super().complete(replace(scales, constant=least)).replace(constant=constant)

    def scaled(self, factors: Floats, given: Learner | None) -> Self:
        if not isinstance(given, NormalMap) or given.constant is not None or not given.learner.missing:
            return self  # one setting was matched to the other
        return super().scaled(factors, given).replace(constant=self.constant * factors)

    def placed(self, game: Game) -> Self:
        learner = super().placed(game)
        return learner.replace(constant=own_part(self.constant, game)) if np.ndim(self.constant) else learner

    def draws(self, space: ActionSpace) -> int:
        return self.learner.draws(_free(space))

    def init(self, x0: Array, space: ActionSpace) -> Any:
        return self.learner.init(x0, _free(space))

    def iterate(self, state: Any, space: ActionSpace) -> Array:
        return space.project(self.learner.iterate(state, _free(space)))

    def ask(self, state: Any, turn: Turn) -> Array:
        return turn.space.project(self.learner.ask(state, turn._replace(space=_free(turn.space))))

    def tell(self, state: Any, feedback: Array, turn: Turn) -> Any:
        free = turn._replace(space=_free(turn.space))
        y = self.learner.ask(state, free)
        return self.learner.tell(state, feedback - (y - turn.space.project(y)) / (2 * self.constant), free)


def _free(space: ActionSpace) -> ActionSpace:
    return ActionSpace(space.players)
