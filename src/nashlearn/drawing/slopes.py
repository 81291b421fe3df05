"""Fitted slopes: as a line over a curve, and as a plot of their own."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from nashlearn.core.types import Floats, Integers
from nashlearn.drawing.log_axes import plain_number, rounds_axis
from nashlearn.drawing.protocols import Slope
from nashlearn.drawing.style import BLUE

# A curve is straight if its logarithm strays from the line by less than BEND + BEND_PER_JITTER times its jitter.
BEND = 0.05  # too little to see
BEND_PER_JITTER = 1.5  # independent noise strays 0.7 times as far as it jumps from one round to the next
LEAST_MARGIN = 0.005  # a smaller one would read "± 0.00"


def draw_fitted_line(ax: Axes, rounds: Integers, mean: Floats, fit: Slope) -> None:
    """Draw the fitted line, unless the curve bends away from it by more than noise explains."""
    first, last = fit.window
    inside = (rounds >= first) & (rounds <= last)
    x = np.log(rounds[inside])
    y = np.log(mean[inside])
    line = y.mean() + fit.slope * (x - x.mean())
    jitter = np.std(np.diff(y - line))
    if np.std(y - line) < BEND + BEND_PER_JITTER * jitter:
        ax.plot(np.exp(x), np.exp(line), color="black", linewidth=1, linestyle=(0, (4, 2)), label=_label(fit))


def plot_slopes(fits: Sequence[Slope], ax: Axes) -> Axes:
    """Each slope as a bar over its window, with its 95% interval."""
    firsts, lasts = np.array([fit.window for fit in fits], float).T
    middles = np.sqrt(firsts * lasts)
    rounds_axis(ax, fits[-1].window[1], "local slope")
    ax.axhline(0, color="#555555", linewidth=0.8)
    ax.hlines([fit.slope for fit in fits], firsts, lasts, color=BLUE, linewidth=1.8)
    ax.vlines(middles, [fit.low for fit in fits], [fit.high for fit in fits], color=BLUE, linewidth=1)
    blank = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    for middle, fit in zip(middles, fits, strict=True):
        top = (middle, np.fmax(fit.slope, fit.high))
        ax.annotate(_signed(fit.slope), top, (0, 4), textcoords="offset points", ha="center", fontsize=8, bbox=blank)
    ax.margins(y=0.15)
    return ax


def _label(fit: Slope) -> str:
    slope = _signed(fit.slope)
    if fit.high > fit.slope + LEAST_MARGIN:
        slope += f" ± {fit.high - fit.slope:.2f}"
    first, last = map(_round_label, fit.window)
    return f"slope {slope}, rounds {first} to {last}"


def _round_label(round_: int) -> str:
    if np.log10(round_).is_integer():
        return plain_number(round_)
    return f"{round_:,}"


def _signed(value: float) -> str:
    decimals = 2 if abs(value) < 10 else 0
    return f"{value:z.{decimals}f}".replace("-", "\N{MINUS SIGN}")
