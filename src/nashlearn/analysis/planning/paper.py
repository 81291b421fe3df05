"""What Chandak, Tamizholi and Bambos prescribe for a game, to set beside a plan."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from nashlearn.analysis.bounds import MAX_ROUNDS
from nashlearn.analysis.coverage import Coverage
from nashlearn.analysis.planning import judges
from nashlearn.analysis.planning.search import Recipe, shortest
from nashlearn.core.errors import InputError
from nashlearn.learners.learner import Learner
from nashlearn.learners.sgd import SGD
from nashlearn.learners.steps import PowerSteps, smallest_offset


@dataclass(frozen=True)
class Prescription:
    """Gradient play with steps (k + offset)^(-2/3) and the least offset allowed. It depends on the utilities' units."""

    learner: Learner | None = None
    value: float | None = None  # its mean squared residual after the plan's rounds, if the plan is exact or simulated
    bound: float | None = None  # the paper's bound after the plan's rounds
    rounds: int | None = None  # after which that bound meets the target; None if there are more than 10^15
    basis: str | None = None  # of the bound: "proved" or "sampled"
    reason: str | None = None  # why there is no bound
    proviso: str = ""  # what a proved bound rests on, from the certificate

    def summary(self) -> dict[str, str]:
        if self.learner is None:
            return {"paper's steps": f"none: {self.reason}"}
        steps = repr(self.learner) + ("" if self.value is None else f", which give {self.value:.3g} in as many rounds")
        needed = f"{self.rounds:,}" if self.rounds else f"more than {MAX_ROUNDS:.0e}"
        basis = f"proved{self.proviso}" if self.basis == "proved" else "from sampled constants, not proved"
        bound = (
            self.reason or f"{self.bound:.3g} after as many rounds; meeting the target takes {needed} rounds ({basis})"
        )
        return {"paper's steps": steps, "paper's bound": f"none: {bound}" if self.reason else bound}


def prescribe(
    coverage: Coverage, target: float, rounds: int, measure: Callable[[Learner, int], float] | None
) -> Prescription:
    if coverage.obstacle:
        return Prescription(reason=coverage.obstacle)
    try:
        learner = SGD(PowerSteps(1.0, 2 / 3, smallest_offset(coverage.arguments["constant"])))
    except InputError as error:
        return Prescription(reason=str(error))
    measured = measure(learner, rounds) if measure else math.nan
    value = None if math.isnan(measured) else measured
    if coverage.game.space.constrained:
        return Prescription(learner, value, reason="the paper's theorems are for games without action sets")
    judge = judges.proved(coverage, None, "paper")
    found = shortest(judge, [Recipe(lambda _: learner)], target)
    needed = found.rounds if found.value <= target else None
    return Prescription(learner, value, judge.value(learner, rounds), needed, coverage.basis, proviso=coverage.proviso)
