"""Theorems 2 and 3, and the sharper bounds, on three games with three exponents."""

import itertools
import math
from typing import NamedTuple

from matplotlib.axes import Axes

from nashlearn.analysis.bounds import bound, bound_curve
from nashlearn.analysis.bounds.method import Method
from nashlearn.drawing.curves import draw_mean
from nashlearn.drawing.style import BLUE, GREEN
from nashlearn.experiments.reproduction.claims import Claim, Relation, computed, simulated
from nashlearn.experiments.reproduction.section import Section, label_panels, panels
from nashlearn.experiments.reproduction.setting import (
    PAPER_EXPONENT,
    PAPER_NOISE,
    Problem,
    Size,
    ladder,
    paper_learner,
    potential,
    quadratic,
)
from nashlearn.games.noise import AbsoluteNoise


class Record(NamedTuple):
    name: str
    label: str
    colour: str


class Theorem(NamedTuple):
    source: str
    method: Method
    record: Record  # that it bounds
    dashes: str


TIME_AVERAGE = Record("time_average", "time average", GREEN)
LAST_ITERATE = Record("squared_residual", "last iterate", BLUE)
THEOREMS = (
    Theorem("Theorem 2", Method.TIME_AVERAGE, TIME_AVERAGE, "--"),
    Theorem("Theorem 3", Method.PAPER, LAST_ITERATE, "--"),
    Theorem("Theorems 4-6, ours", Method.BEST, LAST_ITERATE, ":"),
)
EXPONENTS = {"0.55": 0.55, "2/3": PAPER_EXPONENT, "0.8": 0.8}  # one in each regime of Theorem 3
POINTS = 20  # rounds at which each bound is checked
LATE_HORIZONS = (10**13, 10**15)  # by which one term of the bound leads
SLOPE_TOLERANCE = 0.01  # what the other terms still add there
CAPTION = "Simulated means with 95% bands, under the paper's steps and affine noise. Each bound has its curve's colour."


def check(size: Size) -> Section:
    problems = (quadratic(), potential(), ladder())
    figure, axes = panels(len(problems), len(EXPONENTS), height=2.7, sharex=True, sharey="row")
    claims = []
    for (problem, name), ax in zip(itertools.product(problems, EXPONENTS), axes, strict=True):
        claims += _check_theorems(problem, name, size, ax)
    for ax in axes[:: len(EXPONENTS)]:
        ax.set_ylabel("mean squared residual")
    label_panels(figure)
    claims += [_check_rate_of_bound(name) for name in EXPONENTS]
    claims.sort(key=lambda claim: claim.source)
    return Section("bounds", "The time-average and last-iterate bounds", CAPTION, claims, figure)


def _check_theorems(problem: Problem, exponent_name: str, size: Size, ax: Axes) -> list[Claim]:
    """Simulate one game with one exponent, and draw it under each bound."""
    learner = paper_learner(EXPONENTS[exponent_name])
    inputs = problem.bound_inputs(size.rounds)
    curves = [
        bound_curve(learner, PAPER_NOISE, method=theorem.method, points=POINTS, **inputs, **problem.facts)
        for theorem in THEOREMS
    ]
    result = problem.run(learner, PAPER_NOISE, size, record="time_average", at=curves[0].rounds)

    title = f"{problem.name}, b = {exponent_name}"
    ax.set_title(title, fontsize="medium")
    for record in (TIME_AVERAGE, LAST_ITERATE):
        draw_mean(ax, result, record.name, record.label, record.colour)
    claims = []
    for theorem, curve in zip(THEOREMS, curves, strict=True):
        record = theorem.record
        ax.loglog(curve.rounds, curve.values, color=record.colour, linestyle=theorem.dashes, label=theorem.source)
        samples = result[record.name][:, 1:]
        claims.append(simulated(theorem.source, f"{record.label}: {title}", samples, Relation.AT_MOST, curve.values))
    return claims


def _check_rate_of_bound(exponent_name: str) -> Claim:
    """The explicit bound falls at the rate that the paper states, which has a logarithm at the exponent 2/3."""
    exponent = EXPONENTS[exponent_name]
    has_logarithm = exponent == PAPER_EXPONENT

    def power_law(rounds: int) -> float:
        learner = paper_learner(exponent)
        value = bound(learner, AbsoluteNoise(1), constant=1, distance=1, rounds=rounds, method=Method.PAPER)
        return value / math.log(rounds) if has_logarithm else value

    early, late = LATE_HORIZONS
    slope = math.log(power_law(late) / power_law(early)) / math.log(late / early)
    stated = -min(2 * exponent - 1, 1 - exponent)
    subject = "the bound / log t" if has_logarithm else "the bound"
    claim = f"slope of {subject}, 1e13 to 1e15 rounds, b = {exponent_name}"
    return computed("Theorem 3", claim, slope, Relation.EQUAL_TO, stated, SLOPE_TOLERANCE)
