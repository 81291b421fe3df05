"""A learner and rounds that meet the target, and the runs that confirm them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np

from nashlearn.analysis.planning.evaluators import HEADROOM, SEARCH_STANDARD_ERRORS, Simulator, confidence_limit
from nashlearn.analysis.planning.goal import Goal
from nashlearn.analysis.planning.search import Trial
from nashlearn.analysis.verdicts import Basis, By
from nashlearn.core.errors import InputError
from nashlearn.engine.statistics import WITHHELD, Estimate
from nashlearn.learners.learner import Learner
from nashlearn.numerics.rounding import EPSILON
from nashlearn.numerics.vectors import length

HARMLESS_ROUNDING = 1e-4  # of a value: rounding errors that add up over the rounds stay far below it
NEARLY_ZERO = 1e-6  # of the target: a run may differ by this from a value that is next to 0

FRESH_STANDARD_ERRORS = 2  # fewer than in the search, which fresh noise has not been picked by
MOST_ATTEMPTS = 6  # on fresh noise; with more, one would pass by luck
LENGTHENING = 1.3  # of a run that missed on fresh noise


class Proposal(NamedTuple):
    """A plan on one basis."""

    basis: Basis
    learner: Learner
    rounds: int
    value: float  # a mean square
    evidence: str
    measure: Callable[[Learner, int], float] | None  # gives another learner's value on the same basis
    notes: tuple[str, ...] = ()


def despite_rounding(proposal: Proposal, goal: Goal) -> Proposal:
    """Moments and bounds are those of exact arithmetic. Where a run's own rounding may matter, a run decides."""
    stall = goal.from_residual(_stalling_residual(proposal, goal))
    if stall <= HARMLESS_ROUNDING * max(proposal.value, NEARLY_ZERO * goal.target):
        return proposal
    simulator = Simulator(goal)
    if proposal.rounds > simulator.evaluator(max_rounds=None).most_rounds:
        note = f"A run rounds its actions, and so may stop falling at up to {goal.figure(stall):.0e}."
        return proposal._replace(notes=(note,))

    run = simulator.measure(proposal.learner, proposal.rounds)
    agreeing = (1 + HEADROOM / 2) * proposal.value + NEARLY_ZERO * goal.target
    if confidence_limit(run, -SEARCH_STANDARD_ERRORS) <= agreeing:
        return proposal
    ended = goal.figure(float(run.mean))
    evidence = f"a run rounds its actions, and ended at {ended:.3g} instead of {goal.figure(proposal.value):.3g}"
    if confidence_limit(run, SEARCH_STANDARD_ERRORS) > goal.target:
        raise InputError(f"The {proposal.basis} plan does not hold: {evidence}.")
    return proposal._replace(
        basis=Basis.SIMULATED, value=float(run.mean), evidence=evidence, measure=simulator.last_value
    )


def _stalling_residual(proposal: Proposal, goal: Goal) -> float:
    """An action stops moving once its move is below its last digit."""
    size = length(np.maximum(abs(goal.x0), abs(goal.ending)))
    midway_rates = proposal.learner.schedule(np.array([proposal.rounds // 2]))
    step = float(np.min(jax.tree.leaves(midway_rates)[0]))
    return (EPSILON * size / step) ** 2 if step else math.inf


def on_fresh_noise(trial: Trial, simulator: Simulator, target: float, most_rounds: int) -> Proposal:
    """The search picks what did well on its own noise, so only fresh noise can vouch for the choice."""
    for attempt in range(1, MOST_ATTEMPTS + 1):
        learner = trial.learner
        run = simulator.measure(learner, trial.rounds, attempt)
        if confidence_limit(run, FRESH_STANDARD_ERRORS) <= target:
            evidence = _simulated_evidence(run, simulator)
            notes = (WITHHELD,) if run.withheld else ()
            value = float(run.mean)
            return Proposal(Basis.SIMULATED, learner, trial.rounds, value, evidence, simulator.last_value, notes)
        if np.isfinite(run.mean):
            trial = trial._replace(rounds=min(math.ceil(LENGTHENING * trial.rounds), most_rounds))
        else:
            trial = trial._replace(powers=tuple(power - 1 for power in trial.powers))
    raise InputError(f"In simulation, {learner} met the target once but did not hold up on fresh noise.")


def _simulated_evidence(run: Estimate, simulator: Simulator) -> str:
    goal = simulator.goal
    replicas = simulator.replicas
    figure = goal.figure(float(run.mean))
    if replicas == 1:
        return f"a run without noise ended at {figure:.3g}"
    error = goal.figure(float(run.mean + run.standard_error)) - figure
    kind = "root mean square" if goal.by == By.DISTANCE else "mean"
    return f"{replicas} replicas on fresh noise ended at a {kind} of {figure:.3g}, with standard error {error:.2g}"
