"""Feedback that shows each player nothing but its own payoff."""

from typing import Any, ClassVar

import jax
import numpy as np
from jax import Array

from nashlearn.compiler.tracing import example_key
from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.games.black_box import WIDE, BlackBoxGame
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback, FeedbackKind
from nashlearn.games.scales import steepness
from nashlearn.numerics.vectors import length


class PayoffNoise(Feedback):
    """Each player sees its utility plus Gaussian noise of standard deviation `sigma`: one number, or one each."""

    sigma: Any = 0.0
    kind: ClassVar = FeedbackKind.PAYOFF

    def __post_init__(self) -> None:
        sigma = floats(self.sigma, "sigma")
        if sigma.ndim > 1 or (sigma < 0).any():
            raise InputError("sigma must be one number or one for each player, and none may be negative.")
        self.assign(sigma=sigma if sigma.ndim else float(sigma))

    def check(self, game: Game) -> None:
        if (shape := np.shape(self.sigma)) not in ((), (len(game.players),)):
            raise InputError(f"sigma has {shape[0]} numbers. Give one, or one for each of {len(game.players)} players.")
        x = jax.ShapeDtypeStruct((game.dimension,), float)
        _payoffs.eval_shape(game, x, example_key() if game.random else None)  # a game without payoffs says so here

    def draws(self, game: Game) -> int:
        return len(game.players) + 2 * game.black_box  # the bits of two more seed a black box

    def observe(self, game: Game, x: Array, normals: Array, key: Array | None) -> Array:
        if game.black_box:
            key = jax.lax.bitcast_convert_type(normals[-2:].astype("float32"), "uint32")
        return game.draw_payoffs(x, key) + self.sigma * normals[: len(game.players)]

    def variance(self, game: Game, x: Any, v: Any) -> float:
        """About that of a gradient found from payoffs near x. A run is judged against it."""
        variances = self.sigma**2 + (game.own_variances(x) if isinstance(game, BlackBoxGame) else 0.0)
        size = max(length(x) / len(x) ** 0.5, game.least_size if isinstance(game, BlackBoxGame) else 0.0) or 1.0
        if not np.any(variances):  # even exact payoffs leave the bias of the probes
            return len(x) * (1e-4 * steepness(game, x) * size) ** 2
        return float((variances * game.players.sizes).sum()) / (2 * (WIDE * size) ** 2)


_payoffs = jax.jit(lambda game, x, key: game.draw_payoffs(x, key))
