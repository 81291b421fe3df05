"""Theorems 2 and 3, and the sharper bounds, on three games with three exponents."""

import math
from typing import Any

import numpy as np

from nashlearn.analysis.bounds import bound, bound_curve
from nashlearn.drawing.curves import draw_mean
from nashlearn.drawing.style import COLOURS
from nashlearn.experiments.reproduction.claims import Claim, Section, computed, simulated
from nashlearn.experiments.reproduction.setting import (
    PAPER_NOISE,
    Size,
    ladder,
    panels,
    paper_learner,
    potential,
    quadratic,
)
from nashlearn.games.noise import AbsoluteNoise

EXPONENTS = {"0.55": 0.55, "2/3": 2 / 3, "0.8": 0.8}
POINTS = 20
# For each method: its source, the record that it bounds, and how it is drawn.
METHODS = {
    "time-average": ("Theorem 2", "time_average", COLOURS[2], "--"),
    "paper": ("Theorem 3", "squared_residual", COLOURS[0], "--"),
    "best": ("Theorems 4-6, ours", "squared_residual", COLOURS[0], ":"),
}
RECORDS = {"time_average": "time average", "squared_residual": "last iterate"}


def check(size: Size) -> Section:
    figure, grid = panels(3, 3, height=2.7, sharex=True, sharey="row")
    claims = []
    for problem, axes in zip((quadratic(), potential(), ladder()), grid, strict=True):
        for (name, exponent), ax in zip(EXPONENTS.items(), axes, strict=True):
            learner, where = paper_learner(exponent), f"{problem.name}, b = {name}"
            given: dict[str, Any] = {**problem.inputs(size.rounds), **problem.facts, "points": POINTS}
            curves = {method: bound_curve(learner, PAPER_NOISE, method=method, **given) for method in METHODS}
            result = problem.run(learner, PAPER_NOISE, size, record="time_average", at=curves["paper"].rounds)
            for record, colour in zip(RECORDS, (COLOURS[2], COLOURS[0]), strict=True):
                draw_mean(ax, result, record, RECORDS[record], colour)
            for method, (source, record, colour, dashes) in METHODS.items():
                claim = f"{RECORDS[record]}: {where}"
                claims.append(simulated(source, claim, result[record][:, 1:], "at most", curves[method].values))
                ax.loglog(*curves[method], color=colour, linestyle=dashes, label=source)
            ax.set_title(where, fontsize="medium")
        axes[0].set_ylabel("mean squared residual")
    figure.supxlabel("round", fontsize="medium")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)
    claims += [_regime(name, exponent) for name, exponent in EXPONENTS.items()]
    caption = (
        "Simulated means with 95% bands, under the paper's steps and affine noise. Each bound has its curve's colour."
    )
    title = "The time-average and last-iterate bounds"
    return Section("bounds", title, caption, sorted(claims, key=lambda claim: claim.source), figure)


def _regime(name: str, exponent: float) -> Claim:
    """The explicit bound falls at the rate that the paper states."""
    logarithms, horizons = int(exponent == 2 / 3), np.array([10**13, 10**15])
    early, late = (
        bound(paper_learner(exponent), AbsoluteNoise(1), constant=1, distance=1, rounds=t, method="paper")
        / math.log(t) ** logarithms
        for t in horizons
    )
    claim = f"slope of the bound{' / log t' * logarithms}, 1e13 to 1e15 rounds, b = {name}"
    slope = math.log(late / early) / math.log(horizons[1] / horizons[0])
    return computed("Theorem 3", claim, slope, "equal to", -min(2 * exponent - 1, 1 - exponent), 0.01)
