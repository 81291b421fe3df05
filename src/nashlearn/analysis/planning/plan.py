"""From a game, its noise and a target to a learner, its steps and the rounds that it needs."""

from dataclasses import dataclass, field
from typing import Any

from nashlearn.analysis.bounds import MAX_ROUNDS
from nashlearn.analysis.planning.paper import Prescription, prescribe
from nashlearn.analysis.planning.planner import BASES, Planner
from nashlearn.core.checks import number, whole
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64
from nashlearn.core.text import as_text
from nashlearn.games.game import Game, as_game
from nashlearn.games.noise import Feedback
from nashlearn.learners.learner import Learner

__all__ = ["Plan", "Prescription", "plan"]


@dataclass(frozen=True, repr=False, eq=False)
class Plan:
    """`learn(game, plan.learner, noise, x0, plan.rounds)` ends with a mean squared residual of at most `target`."""

    learner: Learner  # with every setting chosen, so that a lone Player can take it
    rounds: int
    basis: str  # "exact", "proved" or "simulated"
    target: float
    value: float  # the mean squared residual after `rounds`: the exact one, its bound, or the simulated one
    evidence: str
    verdict: str  # on co-coercivity
    paper: Prescription
    notes: list[str] = field(default_factory=list)

    def summary(self) -> dict[str, str]:
        """The plan in a few labelled lines."""
        return {
            "target": f"a mean squared residual of {self.target:g}",
            "learner": repr(self.learner),
            "rounds": f"{self.rounds:,}",
            "basis": f"{self.basis}: {self.evidence}",
            "co-coercive": self.verdict,
            **self.paper.summary(),
        }

    def __repr__(self) -> str:
        return as_text(self.summary() | ({"notes": " ".join(self.notes)} if self.notes else {}))


@in_float64
def plan(
    game: Game,
    noise: Feedback | None = None,
    x0: Any = None,
    target: float | None = None,
    *,
    basis: str | None = None,
    max_rounds: int | None = None,
) -> Plan:
    """A learner and a number of rounds that bring the mean squared residual down to `target`.

    If there is none, `InputError` gives the reason. The same arguments give the same plan.

    Args:
        target: By default 1/10,000 of the squared residual at the start.
        basis: Insist on "exact", "proved" or "simulated". By default it is the first of these that applies and meets
            the target, except that simulation may replace a proved plan of more than 10^7 rounds.
        max_rounds: The longest run to consider. By default, what each basis can check in some seconds.
    """
    game = as_game(game)
    target = None if target is None else number(target, "target (a mean squared residual)", above=0)
    if basis is not None and not (isinstance(basis, str) and basis in BASES):
        raise InputError(f"There is no basis {basis!r}. Choose from {', '.join(BASES)}, or leave it out.")
    longest = None if max_rounds is None else whole(max_rounds, "max_rounds", at_least=1, at_most=MAX_ROUNDS)
    planner = Planner(game, noise, x0, target, longest)
    found, target = planner.best(BASES if basis is None else (basis,)), planner.target
    paper = prescribe(planner.coverage, target, found.rounds, found.measure)
    verdict, notes = planner.coverage.verdict, planner.notes
    return Plan(found.learner, found.rounds, found.basis, target, found.value, found.evidence, verdict, paper, notes)
