"""Affine noise includes relative noise, and is harder: it does not vanish at equilibrium."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from nashlearn.analysis.bounds import bound_curve
from nashlearn.analysis.bounds.method import Method
from nashlearn.core.types import Floats, Integers
from nashlearn.drawing.curves import draw_mean
from nashlearn.drawing.style import BLUE, RED
from nashlearn.experiments.reproduction.claims import Claim, Relation, simulated
from nashlearn.experiments.reproduction.section import Section, panels
from nashlearn.experiments.reproduction.setting import PAPER_NOISE, RUNGS, Problem, Size, ladder, paper_learner, rungs
from nashlearn.games.noise import AffineNoise, Feedback, RelativeNoise
from nashlearn.learners.sgd import SGD

ROUNDS_BEFORE_GROWTH = 20_000  # under a constant step, affine noise in the end feeds on itself
STEP = 0.25
TAU = 0.1
SIGMA = 0.05
RELATIVE = RelativeNoise(TAU)
AFFINE = AffineNoise(SIGMA, SIGMA)
COVERING = AffineNoise(0, np.sqrt(2 * TAU))  # RELATIVE is at most 2 tau (|v(0)|^2 + |x|^2), and v(0) = 0
CAPTION = f"The rotation ladder with {RELATIVE}, against {AFFINE} on the left and {PAPER_NOISE} on the right."


class Trial(NamedTuple):
    """A run, and what is claimed of its mean squared residual at some rounds."""

    source: str
    claim: str
    learner: SGD
    noise: Feedback
    rounds: Integers
    predicted: Floats
    relation: Relation = Relation.AT_MOST


def check(size: Size) -> Section:
    size = size._replace(rounds=min(size.rounds, ROUNDS_BEFORE_GROWTH))
    problem = ladder()
    figure, (left, right) = panels(1, 2, width=5.2, height=3.8, sharey=True)
    claims = [_run(trial, problem, size, left) for trial in _with_constant_step(problem, size.rounds)]
    claims += [_run(trial, problem, size, right) for trial in _with_falling_steps(problem, size.rounds)]
    left.set(xlabel="round", ylabel="mean squared residual", title=f"constant step {STEP}")
    right.set(xlabel="round", title="the paper's steps, b = 2/3")
    for ax in (left, right):
        ax.legend(frameon=False, fontsize="small")
    return Section("noise", "Affine against relative noise", CAPTION, claims, figure)


def _with_constant_step(problem: Problem, horizon: int) -> list[Trial]:
    learner = SGD(STEP)
    rounds, limit = bound_curve(learner, RELATIVE, method=Method.RELATIVE, **problem.bound_inputs(horizon))
    floor = np.full(len(rounds), (STEP * SIGMA) ** 2 * rungs(RUNGS).mean())  # what the last round's noise alone leaves
    converges = "relative noise: a constant step converges"
    keeps_floor = "affine noise: a constant step keeps a floor"
    return [
        Trial("Theorem 10, ours", converges, learner, RELATIVE, rounds, limit),
        Trial("Noise model", keeps_floor, learner, AFFINE, rounds, floor, Relation.AT_LEAST),
    ]


def _with_falling_steps(problem: Problem, horizon: int) -> list[Trial]:
    learner = paper_learner()
    inputs = problem.bound_inputs(horizon)
    covering = bound_curve(learner, COVERING, method=Method.PAPER, **inputs)
    affine = bound_curve(learner, PAPER_NOISE, method=Method.PAPER, **inputs)
    return [
        Trial("Noise model", "relative noise obeys Theorem 3 for affine noise", learner, RELATIVE, *covering),
        Trial("Theorem 3", "affine noise: falling steps converge", learner, PAPER_NOISE, *affine),
    ]


def _run(trial: Trial, problem: Problem, size: Size, ax: Axes) -> Claim:
    result = problem.run(trial.learner, trial.noise, size, at=trial.rounds)
    if trial.noise is RELATIVE:
        label = "relative noise"
        colour = BLUE
    else:
        label = "affine noise"
        colour = RED
    draw_mean(ax, result, "squared_residual", label, colour)
    limit = "floor" if trial.relation is Relation.AT_LEAST else "bound"
    ax.loglog(trial.rounds, trial.predicted, color=colour, linestyle="--", label=limit)
    return simulated(trial.source, trial.claim, result.squared_residual[:, 1:], trial.relation, trial.predicted)
