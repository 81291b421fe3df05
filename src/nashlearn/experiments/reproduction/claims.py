"""A claim, and how a measurement decides it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.core.text import Word
from nashlearn.engine.statistics import standard_error

STANDARD_ERRORS = 5  # so many, because some hundreds of the comparisons are equalities
CLAIM_ROUNDING = 1e-9  # of a predicted value, for rounds in which the replicas do not differ


class Relation(Word):
    """Of the measured value to the predicted one."""

    AT_MOST = "at most"
    AT_LEAST = "at least"
    EQUAL_TO = "equal to"


class Measurement(Word):
    """How a claim's measured value was found."""

    SIMULATED = "simulated"
    COMPUTED = "computed"


@dataclass(frozen=True)
class Claim:
    """A statement from `source`, such as a theorem, with the numbers that decide it."""

    source: str
    claim: str
    relation: Relation
    predicted: float
    measured: float
    tolerance: float
    basis: Measurement

    @property
    def excess(self) -> float:
        """How far the measured value lies on the wrong side of the predicted one."""
        gap = self.measured - self.predicted
        if self.relation == Relation.AT_MOST:
            return gap
        if self.relation == Relation.AT_LEAST:
            return -gap
        return abs(gap)

    @property
    def holds(self) -> bool:
        """Never so if a replica broke or a bound overflowed."""
        finite = np.isfinite([self.excess, self.tolerance]).all()
        return bool(finite and self.excess <= self.tolerance)

    def row(self) -> dict[str, str]:
        """The claim as the cells of a table."""
        return {
            "source": self.source,
            "claim": self.claim,
            "predicted": f"{self.relation} {self.predicted:.3g}",
            "measured": f"{self.measured:.3g}",
            "tolerance": f"{self.tolerance:.2g}",
            "basis": self.basis,
            "result": "holds" if self.holds else "FAILS",
        }


def simulated(source: str, claim: str, samples: ArrayLike, relation: Relation, predicted: ArrayLike) -> Claim:
    """A claim about the mean of `samples`, (replicas,) or (replicas, rounds), at every one of those rounds.

    It shows the first round at which it fails, or else the last. `predicted` may differ by replica too.
    """
    samples, predicted = np.broadcast_arrays(samples, predicted)
    replicas = len(samples)
    samples = samples.reshape(replicas, -1)
    predicted = predicted.reshape(replicas, -1)
    tolerances = STANDARD_ERRORS * standard_error(samples - predicted) + CLAIM_ROUNDING * abs(predicted).mean(axis=0)
    for mean, expected, tolerance in zip(samples.mean(axis=0), predicted.mean(axis=0), tolerances, strict=True):
        at_round = observed(source, claim, mean, relation, expected, tolerance)
        if not at_round.holds:
            break
    return at_round


def observed(
    source: str, claim: str, value: float, relation: Relation, predicted: float, tolerance: float = 0.0
) -> Claim:
    """A claim about one simulated number."""
    return Claim(source, claim, relation, float(predicted), float(value), float(tolerance), Measurement.SIMULATED)


def computed(
    source: str, claim: str, value: float, relation: Relation, predicted: float, tolerance: float = 0.0
) -> Claim:
    """A claim about a number that has no sampling error."""
    return Claim(source, claim, relation, float(predicted), float(value), float(tolerance), Measurement.COMPUTED)
