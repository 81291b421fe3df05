"""The numbers that the theorems take."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from nashlearn.analysis.bounds.facts import Facts
from nashlearn.learners.learner import Learner


class Form(Enum):
    """How the learner meets the action sets."""

    FREE = auto()  # there are none
    PROJECTED = auto()
    NORMAL_MAP = auto()


class Variance(NamedTuple):
    """S = sigma0^2 + sigma1^2 (rho + r)^2 bounds E|M|^2, if r bounds the root mean square distance to x*."""

    floor: float  # sigma0^2
    growth: float  # sigma1^2
    offset: float  # rho

    def at(self, distance: float) -> float:
        return self.floor + self.growth * (self.offset + distance) * (self.offset + distance)

    def farthest(self, square: float, weight: float, stretch: float = 1.0) -> float:
        """The least r with r^2 >= square + weight * at(stretch * r), by the quadratic formula.

        By induction no distance within a block passes r, although the noise of each round grows with that distance.
        """
        gain = weight * self.growth * stretch
        leading = 1 - gain * stretch
        if not leading > 0:
            return math.inf
        shift = gain * self.offset
        return (shift + math.sqrt(shift * shift + leading * (square + weight * self.at(0.0)))) / leading


class Gaussian(NamedTuple):
    """Absolute Gaussian noise, as Theorem 7 takes it."""

    variance: float  # the largest of any coordinate
    dimension: int


@dataclass(frozen=True)
class Assumptions:
    """What a bound is asked about. In normal-map form the numbers are those of the field that the learner follows.

    Attributes:
        learner: With every setting, and without its `NormalMap`.
        constant: lambda.
        distance: The root of D_0: from the learner's first state to a zero of the field.
        relative: tau, if the noise is only relative to the field. It is 0 without noise.
        gaussian: None unless the noise is absolute and Gaussian.
        facts: Checked, and with those of a certificate.
    """

    learner: Learner
    form: Form
    constant: float
    distance: float
    variance: Variance
    relative: float | None
    gaussian: Gaussian | None
    facts: Facts
