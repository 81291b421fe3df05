"""Logarithmic axes labelled in plain text. Matplotlib's own labels are mathematics, which is slow to typeset."""

import math
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from nashlearn.core.types import Floats

RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def power(value: float) -> str:
    """1, 20, 10³, 2.5·10⁻⁴."""
    if 0.1 <= value < 1000 or not 0 < value < math.inf:
        return f"{value:.6g}"
    mantissa, exponent = map(float, f"{value:.5e}".split("e"))
    return f"{mantissa:g}·" * (mantissa != 1) + "10" + str(int(exponent)).translate(RAISED)


def log_axis(ax: Axes, which: Literal["x", "y"]) -> None:
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    axis.set_major_locator(_Decades())
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: _label(value, *sorted(axis.get_view_interval()))))


def rounds_axis(ax: Axes, rounds: int, label: str) -> None:
    ax.set_xlim((1, rounds) if rounds >= 10 else (0.9, 10))
    log_axis(ax, "x")
    ax.set(xlabel="round", ylabel=label)


def log_values(ax: Axes, kept: list[Floats], clipped: list[Floats]) -> bool:
    """A log scale, if anything is positive. All of `kept` is in view, and `clipped` until it would flatten them."""
    main, every = (np.concatenate([[], *map(np.ravel, parts)]) for parts in (kept, kept + clipped))
    main, every = (np.log10(values[(values > 0) & (values < np.inf)]) for values in (main, every))
    if not every.size:
        return False
    low, high = every.min(), min(every.max(), main.max() + 4) if main.size else every.max()
    margin = max(0.05 * (high - low), 0.1)
    ax.set_ylim(10 ** np.clip([low - margin, high + margin], (-320, -300), (290, 300)))
    log_axis(ax, "y")
    return True


def _label(value: float, low: float, high: float) -> str:
    """Over many decades, every label is a power, so that they look alike."""
    return "10" + str(round(math.log10(value))).translate(RAISED) if high > 200 * low else power(value)


class _Decades(Locator):
    """Powers of ten, with round numbers between them when few are in view."""

    def __call__(self) -> Any:
        assert self.axis is not None
        return self.tick_values(*sorted(self.axis.get_view_interval()))

    def tick_values(self, vmin: float, vmax: float) -> Any:
        low, high = np.log10([vmin, vmax])
        if vmax > 200 * vmin:
            exponents = MaxNLocator(11, steps=[1, 2, 5, 10], integer=True).tick_values(low, high)
            ticks = 10.0 ** np.clip(exponents, -320, 308)
        elif vmax > 8 * vmin:
            ticks = np.outer(10.0 ** np.arange(np.floor(low), high + 1), [1, 2, 5]).ravel()
        else:
            ticks = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(vmin, vmax))
        return ticks[(ticks >= 0.999999 * vmin) & (ticks <= 1.000001 * vmax)]

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        low, high = sorted((v0, v1))
        if not 0 < high < math.inf:
            return 1.0, 10.0
        if low <= 0:
            low = min(self.axis.get_minpos(), high)  # type: ignore[union-attr]
        return (low / 10, high * 10) if low == high else (low, high)
