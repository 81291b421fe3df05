"""The game and its noise as the defaults see them: NumPy functions that count the feedback which they take."""

import functools
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from nashlearn.core.types import Floats
from nashlearn.games.game import Game, compiled_field
from nashlearn.games.noise import Feedback, GradientNoise
from nashlearn.games.priced import PricedFeedback
from nashlearn.numerics.vectors import length

DRAWS = 32


class Units(NamedTuple):
    """For each coordinate, what makes it comparable with the others."""

    factors: Floats  # its step, as a multiple of the shortest
    lengths: Floats  # a move that counts as 1
    sizes: Floats  # how far it has to go

    @property
    def common(self) -> bool:
        """Whether one step suits all players."""
        return bool((self.factors == 1).all())


class Oracle:
    """A random game with no known mean is replaced by the mean of a few fixed draws, which no run uses.

    Noise that follows one of our formulas is computed. Any other feedback is sampled.
    """

    def __init__(self, game: Game, feedback: Feedback) -> None:
        self.game = game
        self.price = DRAWS if game.sampled else 1  # of a gradient, in rounds
        self.spent = 0
        self._on_device = jax.device_put(game)
        self.bounds = game.space.bounds()
        self._is_box = game.space.is_box
        noise = feedback.noise if isinstance(feedback, PricedFeedback) else feedback
        self._formula = noise if isinstance(noise, GradientNoise) and _follows_formula(noise) else None
        exact = type(noise).observe is Feedback.observe
        self._sampled_feedback = Feedback() if exact or self._formula else feedback
        self.is_sampled = game.random or not (exact or self._formula)

    def gradient(self, x: Floats) -> Floats:
        if self.game.sampled:
            return self.draws(x).mean(axis=0)
        self.spent += 1
        return np.asarray(compiled_field(self._on_device, x))  # the checks of `Game.gradient` would take as long

    def project(self, x: Floats) -> Floats:
        return self.clip(x) if self._is_box else self._on_device.space.nearest(x)

    def clip(self, x: Floats) -> Floats:
        return np.minimum(np.maximum(x, self.bounds[0]), self.bounds[1])

    def draws(self, x: Floats) -> Floats:
        """Rows of feedback at x, without the noise that has a formula. Every call meets the same random numbers."""
        self.spent += DRAWS
        return np.asarray(_draws(self._on_device, self._sampled_feedback, x.copy(), self._normals))

    @functools.cached_property
    def _normals(self) -> Floats:
        count = self._sampled_feedback.draws(self.game)
        half = np.random.default_rng(2).standard_normal((DRAWS // 2, count))
        return np.concatenate([half, -half])

    def variances(self, x: Floats, v: Floats) -> Floats:
        """Of each coordinate's feedback at x. Noise that has a formula takes the players' gradients to be v."""
        variances = np.zeros(len(x))
        if self._formula:
            size = self.game.original.dimension
            variances[:size] = self._formula.variances(x[:size], v[:size])
        if self.is_sampled:
            draws = self.draws(x)
            variances += (draws - draws[0]).var(axis=0, ddof=1)
        return np.nan_to_num(variances, posinf=0.0)

    def noise_terms(self) -> tuple[Floats, Floats]:
        """For each coordinate, the known factors of |x|^2 and of |v|^2 in its variance."""
        size = self.game.original.dimension
        terms = np.zeros((2, self.game.dimension))
        for row, term in enumerate(self._formula.terms()[1:] if self._formula else ()):
            if term is not None:
                terms[row, :size] = term if np.ndim(term) else term / size
        return terms[0], terms[1]


class UnitFree:
    """An oracle in coordinates y = (x - origin) / length, in which one step stands for each player's own."""

    def __init__(self, oracle: Oracle, origin: Floats, units: Units) -> None:
        self.oracle = oracle
        self.origin = origin
        self.lengths = units.lengths
        self.gains = units.factors / units.lengths  # of gradients
        self.size = length(units.sizes / units.lengths)
        self.resolved_size = max(self.size, 1e-3 * length(origin / units.lengths))  # differences need digits
        self.constrained = oracle.game.space.constrained

    def action(self, y: Floats) -> Floats:
        x = self.origin + self.lengths * y
        return self.oracle.clip(x) if self.constrained else x  # rounding must not cross a bound

    def gradient(self, y: Floats) -> Floats:
        return self.gains * self.oracle.gradient(self.action(y))

    def project(self, y: Floats) -> Floats:
        if not self.constrained:
            return y
        return (self.oracle.project(self.origin + self.lengths * y) - self.origin) / self.lengths

    def draws(self, y: Floats) -> Floats:
        return self.gains * self.oracle.draws(self.action(y))


def _follows_formula(noise: GradientNoise) -> bool:
    return type(noise).observe is GradientNoise.observe and type(noise).variances is GradientNoise.variances


@jax.jit
def _draws(game: Game, feedback: Feedback, x: Array, normals: Array) -> Array:
    keys = jax.random.split(jax.random.key(2, impl="threefry2x32"), DRAWS) if game.random else None
    return jax.lax.map(lambda draw: feedback.observe(game, x, *draw), (normals, keys))
