"""One schedule for players whose units differ."""

from typing import Any

import numpy as np

from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.view import PlayerView
from nashlearn.learners.steps import Steps, one_schedule

SHOWN = 6


class ScaledSteps(Steps):
    """`steps` times a factor for each coordinate of the joint action, and then for the price of each shared limit.

    A live player that does not know its place takes `common`, which suits all players, or else the least factor.
    """

    steps: Any
    factors: Any
    common: Any = None

    def __post_init__(self) -> None:
        self.assign(
            steps=one_schedule(self.steps, "ScaledSteps steps"),
            factors=positive_factors(self.factors, "ScaledSteps factors"),
        )
        if self.common is not None:
            self.assign(common=one_schedule(self.common, "ScaledSteps common"))

    @property
    def by_player(self) -> bool:
        return True

    def placed(self, game: Game) -> Steps:
        if self.common is not None and isinstance(game, PlayerView) and game.index is None:
            return self.common.placed(game)
        return self.replace(factors=own_part(self.factors, game))

    def __call__(self, k: Any) -> Any:
        return np.multiply.outer(self.steps(k), self.factors)

    def __repr__(self) -> str:
        factors = self.factors
        if len(factors) > SHOWN:
            return f"{self.steps} x <{len(factors):,} factors from {factors.min():.3g} to {factors.max():.3g}>"
        return f"{self.steps} x [{', '.join(f'{factor:.3g}' for factor in factors)}]"


def positive_factors(values: Any, name: str) -> Floats:
    factors = floats(values, name)
    if factors.ndim != 1 or not (factors > 0).all():
        raise InputError(f"{name} must list a positive number for each coordinate.")
    return factors


def own_part(values: Floats, game: Game) -> Floats:
    """Of one value for each coordinate of the joint action, those that this game or live player needs."""
    if not isinstance(game, PlayerView):
        if len(values) != game.dimension:
            raise InputError(
                f"This learner was chosen for a game of {len(values):,} coordinates and shared limits, and this one "
                f"has {game.dimension:,}. Leave its steps out, or give others."
            )
        return values
    if game.index is None:
        return np.full(game.dimension, values.min())
    if game.index + game.dimension > len(values):
        raise InputError(f"{game.dimension} coordinates from index {game.index} do not fit in {len(values)} steps.")
    return values[game.index : game.index + game.dimension]
