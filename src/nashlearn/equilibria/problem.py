"""A game's first-order conditions, as a variational inequality."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.equilibria.geometry import Geometry, geometry_of
from nashlearn.equilibria.jacobian import Derivatives
from nashlearn.games.game import Game
from nashlearn.numerics.operators import LinearMap, is_finite, row_lengths


@dataclass(frozen=True)
class Point:
    """A joint action, with the gradient and its derivative there."""

    x: Floats
    v: Floats
    jacobian: LinearMap

    @functools.cached_property
    def intrinsic_slopes(self) -> Floats:
        """Slopes that need no sizes, and scale as each coordinate's own slope does; infinite where there is none.

        A coordinate with no slope of its own, such as a price, takes the one that the others' replies give it.
        """
        if not isinstance(self.jacobian, np.ndarray):
            return row_lengths(self.jacobian, np.ones(len(self.x)))
        magnitudes = abs(self.jacobian)
        own = magnitudes.diagonal()
        has_own = own > 0
        replies = magnitudes.T / np.where(has_own, own, np.inf)
        through_replies = (magnitudes * replies).sum(axis=1)
        slopes = np.where(has_own, np.sqrt(own) * np.sqrt(through_replies), through_replies)
        return np.where(slopes > 0, slopes, np.inf)


@dataclass(frozen=True)
class VariationalInequality:
    """Find a feasible x with <v(x), y - x> <= 0 for every feasible y. Such an x is called stationary.

    Only the action sets count as constraints. Shared limits enter through the prices of a `PricedGame`.
    """

    game: Game
    geometry: Geometry
    derivatives: Derivatives
    tolerance: float  # for the residual of an `Estimate`
    in_domain: Callable[[Floats], bool] | None = None  # a further test that points must pass

    @classmethod
    def of(cls, game: Game, tolerance: float) -> Self:
        return cls(game, geometry_of(game), Derivatives(game), tolerance)

    def point(self, x: Floats) -> Point | None:
        """None where the game is not defined."""
        v, jacobian = self.derivatives.at(x)
        v = np.where(self.geometry.fixed, 0.0, v)
        if not np.isfinite(v).all():
            return None
        if self.in_domain is not None and not self.in_domain(x):
            return None
        if is_finite(jacobian):
            return Point(x, v, jacobian)
        # A slope may be infinite at x alone, as that of a root is on the boundary.
        _, jacobian = self.derivatives.at(self.geometry.beside(x))
        return Point(x, v, jacobian) if is_finite(jacobian) else None
