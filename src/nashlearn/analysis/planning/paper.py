"""What Chandak, Tamizholi and Bambos prescribe for a game, to set beside a plan."""

import math
from dataclasses import dataclass

from nashlearn.analysis.bounds import Method
from nashlearn.analysis.planning.evaluators import by_bounds
from nashlearn.analysis.planning.goal import Goal
from nashlearn.analysis.planning.proposal import Proposal
from nashlearn.analysis.planning.search import Candidate, shortest
from nashlearn.analysis.verdicts import Basis, By
from nashlearn.core.checks import MAX_ROUNDS
from nashlearn.core.errors import InputError
from nashlearn.core.text import counted, rounded_up
from nashlearn.learners.learner import Learner
from nashlearn.learners.sgd import SGD
from nashlearn.learners.steps import PowerSteps, smallest_offset


@dataclass(frozen=True)
class Prescription:
    """The paper's learner: gradient play with steps $(k + T_0)^{-2/3}$, and the least offset $T_0$ that it allows.

    These steps have scale 1, so unlike a plan they depend on the units of the utilities.

    Attributes:
        learner: `SGD` with those steps. `None` if no bound applies to the game.
        value: Its mean squared residual or distance after the plan's rounds, if the plan is exact or simulated.
        bound: The paper's bound, Theorem 3, after the plan's rounds.
        rounds: When that bound meets the target. `None` beyond $10^{15}$.
        basis: That of the bound: `"proved"` or `"sampled"`.
        reason: Why there is no bound.
        proviso: What a proved bound assumes, from the certificate.
    """

    learner: Learner | None = None
    value: float | None = None
    bound: float | None = None
    rounds: int | None = None
    basis: Basis | None = None
    reason: str | None = None
    proviso: str = ""

    def summary(self) -> dict[str, str]:
        """The prescription in one or two labelled lines."""
        if self.learner is None:
            return {"paper's steps": f"none: {self.reason}"}
        steps = repr(self.learner)
        if self.value is not None:
            steps += f", which give {self.value:.3g} in as many rounds"
        return {"paper's steps": steps, "paper's bound": self._bound_in_words()}

    def _bound_in_words(self) -> str:
        if self.bound is None:
            return f"none: {self.reason}"
        needed = counted(self.rounds, "round") if self.rounds else f"more than {MAX_ROUNDS:.0e} rounds"
        words = {Basis.PROVED: f"proved{self.proviso}", Basis.DECLARED: f"declared, and true only{self.proviso}"}
        basis = words.get(self.basis or Basis.SAMPLED, "from sampled constants, not proved")
        return f"{rounded_up(self.bound)} after as many rounds; meeting the target takes {needed} ({basis})"


def prescribe(goal: Goal, proposal: Proposal) -> Prescription:
    """The paper's learner, with its value and its bound after the proposal's rounds."""
    coverage = goal.coverage
    target = goal.target
    if coverage.why_no_bound:
        return Prescription(reason=coverage.why_no_bound)
    try:
        learner = SGD(PowerSteps(1.0, 2 / 3, smallest_offset(coverage.arguments["constant"])))
    except InputError as error:
        return Prescription(reason=str(error))
    value = _measured(learner, proposal, goal)
    if goal.by == By.DISTANCE:
        return Prescription(learner, value, reason="the paper bounds the residual, not the distance")
    if coverage.game.space.constrained:
        return Prescription(learner, value, reason="the paper's theorems are for games without action sets")

    evaluator = by_bounds(coverage, method=Method.PAPER)
    found = shortest(evaluator, [Candidate(lambda _: learner)], target)
    return Prescription(
        learner,
        value,
        bound=evaluator.value(learner, proposal.rounds),
        rounds=found.rounds if found.value <= target else None,
        basis=coverage.basis,
        proviso=coverage.proviso,
    )


def _measured(learner: Learner, proposal: Proposal, goal: Goal) -> float | None:
    if proposal.measure is None:
        return None
    value = proposal.measure(learner, proposal.rounds)
    return None if math.isnan(value) else goal.figure(value)
