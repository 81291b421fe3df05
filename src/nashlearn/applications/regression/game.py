"""The game in which all players minimise one loss, each over its own coefficients."""

from types import ModuleType
from typing import ClassVar, Unpack

import jax
import jax.numpy as jnp
from jax import Array
from numpy.typing import ArrayLike

from nashlearn.core.text import Word
from nashlearn.core.types import Floats
from nashlearn.games.game import Game, Options


class Loss(Word):
    """The loss on one row, as a function of its score: the features times the coefficients."""

    SQUARES = "squares"
    """Half the squared difference between the score and the target."""
    LOGISTIC = "logistic"
    """Minus the log-likelihood of a target of 0 or 1, where the score is the log of the odds of 1."""

    @property
    def largest_curvature(self) -> float:
        """The most that the loss bends as the score changes."""
        if self == Loss.LOGISTIC:
            return 1 / 4
        return 1.0

    def on_rows(self, score: Floats | Array, target: Floats | Array, arrays: ModuleType) -> Floats | Array:
        """Each row's loss. `arrays` is NumPy, or jax.numpy in compiled code."""
        if self == Loss.LOGISTIC:
            return arrays.logaddexp(0, score) - target * score
        return (score - target) ** 2 / 2

    def prediction(self, score: Array) -> Array:
        """The expected target."""
        if self == Loss.LOGISTIC:
            return jax.nn.sigmoid(score)
        return score


class LossGame(Game):
    """Every player's utility is minus the mean loss on `batch` rows drawn with replacement, or on all if it is None."""

    features: Floats
    target: Floats
    ridge: Floats
    loss: Loss
    batch: int | None
    static: ClassVar = ("random", "loss", "batch")

    def __init__(
        self,
        features: Floats,
        target: Floats,
        ridge: Floats,
        loss: Loss,
        batch: int | None,
        sizes: ArrayLike,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(sizes, random=batch is not None, **options)
        self.assign(features=features, target=target, ridge=ridge, loss=loss, batch=batch)

    def _minibatch(self, key: Array | None) -> tuple[Floats | Array, Floats | Array]:
        if key is None or self.batch is None:
            return self.features, self.target
        uniform = jax.random.uniform(key, (self.batch,), float)
        rows = (uniform * len(self.target)).astype(jnp.uint32)
        return jnp.asarray(self.features)[rows], jnp.asarray(self.target)[rows]

    def draw_field(self, x: Array, key: Array | None) -> Array:
        features, target = self._minibatch(key)
        error = target - self.loss.prediction(jnp.matmul(features, x))
        return jnp.matmul(error, features) / len(target) - self.ridge * x

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        features, target = self._minibatch(key)
        losses = self.loss.on_rows(jnp.matmul(features, x), target, jnp)
        utility = -losses.mean() - (self.ridge * x**2).sum() / 2
        return jnp.full(len(self.players), utility)

    def payoffs(self, x: Array) -> Array:
        return self.draw_payoffs(x, None)  # all rows give the exact mean, so nothing need be sampled
