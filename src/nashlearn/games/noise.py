"""What players observe: the gradient plus a centred error M."""

from dataclasses import KW_ONLY
from enum import StrEnum
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import floats, number
from nashlearn.core.errors import InputError
from nashlearn.core.inheritance import behaves_as
from nashlearn.core.pytree import Pytree
from nashlearn.core.registry import Named
from nashlearn.games.game import Game


class FeedbackKind(StrEnum):
    """What a player sees after each round."""

    GRADIENT = "gradient"
    PAYOFF = "payoff"


class Feedback(Named, Pytree):
    """The exact gradient. Subclasses add noise, or show something else."""

    name_suffix: ClassVar[str] = "Noise"
    kind: ClassVar[FeedbackKind] = FeedbackKind.GRADIENT

    def check(self, game: Game) -> None:
        """Refuse a game that this feedback does not fit."""
        game.require_gradient()

    def draws(self, game: Game) -> int:
        """How many standard normals one round takes."""
        return 0

    def observe(self, game: Game, x: Array, normals: Array, key: Array | None) -> Array:
        return game.draw_field(x, key)

    def variance(self, game: Game, x: Any, v: Any) -> Any:
        """E|M|^2 at x, where the gradient is v."""
        return 0.0

    def terms(self) -> tuple[Any, Any, Any]:
        """(a, b, c) in the variance a + b |x|^2 + c |v|^2: each a total, n numbers, or None if absent."""
        return None, None, None

    def __repr__(self) -> str:
        return "none" if type(self) is Feedback else super().__repr__()


class GradientNoise(Feedback, listed=False):
    """Independent coordinates, Gaussian unless `df` (above 2) makes them Student t with the same variance.

    A size given as one number is a total, shared equally by the n coordinates. A size given as n numbers is each
    coordinate's own.
    """

    _: KW_ONLY
    df: float | None = None

    def __post_init__(self) -> None:
        if self.df is not None:
            self.assign(df=number(self.df, "df (the variance is infinite up to 2)", above=2))
        for name in self._sizes():
            size = floats(getattr(self, name), name)
            if size.ndim > 1 or (size < 0).any():
                raise InputError(f"{name} must be one number or one for each coordinate, and none may be negative.")
            if (size > 1e150).any():
                raise InputError(f"{name} reaches {size.max():.3g}, which is too large to square. Rescale the game.")
            self.assign(**{name: size if size.ndim else float(size)})

    def _sizes(self) -> list[str]:
        return [name for name in self.field_names() if name != "df"]

    def check(self, game: Game) -> None:
        super().check(game)
        for name in self._sizes():
            if np.shape(size := getattr(self, name)) not in ((), (game.dimension,)):
                raise InputError(f"{name} has {len(size)} numbers. Give one, or one for each of {game.dimension}.")

    def draws(self, game: Game) -> int:
        return game.dimension * (1 if self.df is None else 2)

    def observe(self, game: Game, x: Array, normals: Array, key: Array | None) -> Array:
        v = game.draw_field(x, key)
        shape = normals if self.df is None else _student(normals[: len(x)], normals[len(x) :], self.df)
        return v + jnp.sqrt(self.variances(x, v)) * shape

    def variances(self, x: Any, v: Any) -> Any:
        """The variance of each coordinate: one number if they are all alike."""
        terms = zip(self.terms(), (None, x, v), strict=True)
        return sum(
            (term if np.ndim(term) else term / len(x)) * (1.0 if along is None else along @ along)
            for term, along in terms
            if term is not None
        )

    def variance(self, game: Game, x: Any, v: Any) -> Any:
        return (self.variances(x, v) * np.ones(len(x))).sum()


def _student(first: Array, second: Array, df: float) -> Array:
    """Unit-variance Student t from two normals: keep their angle and stretch their radius (Bailey, 1994)."""
    square = first * first + second * second + 1e-300
    return first * jnp.sqrt((df - 2) * (jnp.exp(square / df) - 1) / square)


class AbsoluteNoise(GradientNoise):
    """E|M|^2 = sigma^2."""

    sigma: Any

    def terms(self) -> tuple[Any, Any, Any]:
        return self.sigma**2, None, None


class RelativeNoise(GradientNoise):
    """E|M|^2 = tau |v(x)|^2."""

    tau: Any

    def terms(self) -> tuple[Any, Any, Any]:
        return None, None, self.tau


class AffineNoise(GradientNoise):
    """E|M|^2 = sigma0^2 + sigma1^2 |x|^2, the model of Chandak, Tamizholi and Bambos."""

    sigma0: Any
    sigma1: Any

    def terms(self) -> tuple[Any, Any, Any]:
        return self.sigma0**2, self.sigma1**2, None


def as_feedback(noise: Any) -> Feedback:
    if noise is not None and not isinstance(noise, Feedback):
        raise InputError(f"noise must be None or a noise model such as AbsoluteNoise(sigma), not {noise!r}.")
    return Feedback() if noise is None else noise.reread()


def is_described(noise: Feedback) -> bool:
    """Whether the error is known to be centred, with independent coordinates and the variances of `noise.terms`.

    It is not known of a subclass that observes in its own way, whatever that inherits or declares.
    """
    exact = behaves_as(noise, Feedback, "kind", "observe", "variance", "terms")
    return exact or behaves_as(noise, GradientNoise, "kind", "draws", "observe", "variance", "variances")


def has_heavy_tails(noise: Feedback) -> bool:
    """Whether the square of the error has no variance, as for Student t with at most 4 degrees of freedom."""
    if isinstance(inner := getattr(noise, "noise", None), Feedback):
        return has_heavy_tails(inner)
    return isinstance(noise, GradientNoise) and noise.df is not None and noise.df <= 4


def totals(noise: Feedback | None) -> tuple[float, float, float]:
    """(sigma0^2, sigma1^2, tau) in E|M|^2 = sigma0^2 + sigma1^2 |x|^2 + tau |v|^2. A guess unless `is_described`."""
    a, b, c = (0.0 if term is None else float(np.sum(term)) for term in as_feedback(noise).terms())
    return a, b, c
