"""A claim, and how a measurement decides it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from nashlearn.engine.statistics import estimate

STANDARD_ERRORS = 5  # so many, because some hundreds of the comparisons are equalities


@dataclass(frozen=True)
class Claim:
    source: str
    claim: str
    relation: str  # of the measured value to the predicted one
    predicted: float
    measured: float
    tolerance: float
    basis: str  # of the measured value: "simulated" or "computed"

    @property
    def excess(self) -> float:
        gap = self.measured - self.predicted
        return {"at most": gap, "at least": -gap, "equal to": abs(gap)}[self.relation]

    @property
    def holds(self) -> bool:
        """Never so if a replica broke or a bound overflowed."""
        return bool(np.isfinite([self.excess, self.tolerance]).all() and self.excess <= self.tolerance)

    def row(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "claim": self.claim,
            "predicted": f"{self.relation} {self.predicted:.3g}",
            "measured": f"{self.measured:.3g}",
            "tolerance": f"{self.tolerance:.2g}",
            "basis": self.basis,
            "result": "holds" if self.holds else "FAILS",
        }


def simulated(source: str, claim: str, samples: Any, relation: str, predicted: Any) -> Claim:
    """A claim about the mean of `samples`, (replicas,) or (replicas, rounds), at every one of those rounds.

    It shows the first round at which it fails, or else the last. `predicted` may differ by replica too.
    """
    samples, predicted = (each.reshape(len(samples), -1) for each in np.broadcast_arrays(samples, predicted))
    tolerances = STANDARD_ERRORS * estimate(samples - predicted).standard_error + 1e-9 * abs(predicted).mean(axis=0)
    columns = zip(predicted.mean(axis=0).tolist(), samples.mean(axis=0).tolist(), tolerances.tolist(), strict=True)
    claims = [Claim(source, claim, relation, *column, "simulated") for column in columns]
    return next((each for each in claims if not each.holds), claims[-1])


def observed(source: str, claim: str, value: float, relation: str, predicted: float, tolerance: float = 0.0) -> Claim:
    """A claim about one simulated number."""
    return Claim(source, claim, relation, float(predicted), float(value), float(tolerance), "simulated")


def computed(source: str, claim: str, value: float, relation: str, predicted: float, tolerance: float = 0.0) -> Claim:
    return Claim(source, claim, relation, float(predicted), float(value), float(tolerance), "computed")


class Section(NamedTuple):
    name: str  # of the figure's file
    title: str
    caption: str
    claims: list[Claim]
    figure: Figure
