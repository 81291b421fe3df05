"""The parts that plots against the rounds are made of. A log axis has no round 0, so they leave it out."""

import numpy as np
from matplotlib.axes import Axes

from nashlearn.core.types import Floats, Integers
from nashlearn.drawing.protocols import Run

MIDDLE_80 = (0.1, 0.9)  # the quantiles between which the spread of replicas is shaded
FEW_POINTS = 4  # a shorter curve gets markers, since it could hardly be seen as a line
MAX_FAILED_PATHS = 20  # more would hide the rest of the plot


def marker_for(rounds: Integers) -> str | None:
    return "o" if len(rounds) < FEW_POINTS else None


def draw_mean(
    ax: Axes, run: Run, name: str, label: str, colour: str, *, width: float = 1.6, dashes: str = "-"
) -> Floats:
    """Draw the mean of a record over the survivors, with its 95% band. Returns the values drawn."""
    later = run.rounds > 0
    rounds = run.rounds[later]
    band = run.mean(name, survivors=True)
    mean = band.mean[later]
    ax.plot(rounds, mean, color=colour, label=label, linewidth=width, linestyle=dashes, marker=marker_for(rounds))
    ax.fill_between(rounds, band.low[later], band.high[later], color=colour, alpha=0.3, linewidth=0)
    return mean


def draw_failed_paths(ax: Axes, run: Run, name: str, colour: str, label: str | None = None) -> Floats:
    """Draw the first failed replicas, each with a cross where it ends. Returns the values drawn."""
    later = run.rounds > 0
    paths = run.records[name][run.failed][:MAX_FAILED_PATHS, later]
    for path in paths:
        last_finite = np.flatnonzero(np.isfinite(path))[-1:].tolist()
        ax.plot(run.rounds[later], path, color=colour, label=label, linewidth=0.6, marker="x", markevery=last_finite)
        label = None  # one entry in the legend stands for all
    return paths


def mark_zeros(ax: Axes, run: Run, name: str, colour: str, label: str | None = None) -> None:
    """A log scale has no place for a mean of 0, so it is marked on the lower edge."""
    mean = run.mean(name, survivors=True).mean
    rounds = run.rounds[(run.rounds > 0) & (mean == 0)]
    if not rounds.size:
        return
    edge = ax.get_xaxis_transform()
    ax.plot(rounds, np.zeros(len(rounds)), "v", color=colour, markersize=4, transform=edge, clip_on=False, label=label)


def least(values: Floats) -> Floats:
    """The least of the values that are not NaN, in an array that is empty if they are."""
    return np.sort(values)[:1]
