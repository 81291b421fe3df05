"""What the test of one matrix finds."""

from collections.abc import Callable
from dataclasses import dataclass

from nashlearn.core.text import Word
from nashlearn.core.types import Floats


class Monotonicity(Word):
    r"""The sign of $\langle v(x) - v(y), x - y \rangle$. Each member equals its words."""

    STRONG = "strongly monotone"
    r"""It is at most $-\mu |x - y|^2$, for some $\mu > 0$. There is one equilibrium."""
    MONOTONE = "monotone"
    """It is never positive."""
    NOT_MONOTONE = "not monotone"
    """It is positive for some two actions."""


@dataclass(frozen=True)
class Examination:
    """Whether a matrix is co-coercive. Directions are computed on demand: for a large one that is half the work.

    Attributes:
        fails: No constant holds.
        constant: The constant over the directions with positive curvature, and infinite if there are none. For a
            large matrix it is an estimate from above.
        proved_constant: A constant that is proved to hold, if there is one.
        tightest: Gives the direction that sets `constant`.
        curvature: The least curvature in balanced units, relative to the largest entry.
        weakest: Gives its direction or, if the matrix `fails`, one along which no constant holds.
        convex: No coordinate has positive curvature, as when costs are given for utilities.
        randomised: `proved_constant` rests on the random start of Lanczos's method, and so carries a tiny risk.
        modulus: Gives the least curvature in the matrix's own units, or 0 unless that is positive. For a large matrix
            it is a limit from below, on the same basis as `proved_constant`.
    """

    fails: bool
    constant: float
    proved_constant: float | None
    tightest: Callable[[], Floats]
    curvature: float
    weakest: Callable[[], Floats]
    monotonicity: Monotonicity
    symmetric: bool
    convex: bool
    randomised: bool = False
    modulus: Callable[[], float] = lambda: 0.0
