"""Convergence plots in one style."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike, write_atomically
from nashlearn.engine.result import BY_COORDINATE, Result
from nashlearn.reports.text import literal

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
LABELS = {"squared_residual": "squared residual", "time_average": "time-averaged squared residual", "path": "action"}


def new_axes(width: float = 6.4, height: float = 4.2) -> Axes:
    """Axes on a figure of their own, with no window and no global state."""
    return styled(Figure(figsize=(width, height), layout="constrained").subplots())


def styled(ax: Axes) -> Axes:
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_prop_cycle(color=COLOURS)
    ax.grid(color="#e6e6e6", linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def notebook_axes() -> Axes:
    """Axes that pyplot knows, so that a notebook or `plt.show()` displays them."""
    from matplotlib import pyplot

    return styled(pyplot.subplots(figsize=(6.4, 4.2), layout="constrained")[1])


def render(figure: Any, kind: str = "png", dpi: int = 160) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=dpi)
    return content.getvalue()


def save_figure(figure: Any, path: PathLike) -> None:
    write_atomically(path, render(figure, str(path).rpartition(".")[2]))


def draw_mean(ax: Axes, result: Result, name: str, label: str, colour: str, **style: Any) -> None:
    """The mean of a record over the survivors, with its 95% band."""
    later, mean = result.rounds > 0, result.mean(name, survivors=True)
    ax.plot(result.rounds[later], mean.mean[later], color=colour, label=label, **{"linewidth": 1.8} | style)
    ax.fill_between(result.rounds[later], mean.low[later], mean.high[later], color=colour, alpha=0.3, linewidth=0)


def plot_result(result: Result, name: str, ax: Axes | None = None, bounds: Mapping[str, Any] | None = None) -> Axes:
    if name == "actions":
        raise InputError('The last actions have no rounds to plot. Record and plot "path".')
    values, ax = result[name], ax or notebook_axes()
    if values.ndim > 2:
        _draw_components(ax, result, name)
    else:
        _draw_spread(ax, result, name)
        if name == "squared_residual" and "time_average" in result.records:
            draw_mean(ax, result, "time_average", "time average", COLOURS[2], linewidth=1.3)
        for index, (label, (rounds, bound)) in enumerate((bounds or {}).items()):
            ax.plot(rounds, bound, color=COLOURS[1], linestyle=("--", ":", "-.")[index % 3], label=literal(label, 70))
        if (values > 0).any() and not (values < 0).any():
            ax.set_yscale("log", nonpositive="mask")
    ax.set(xscale="log", xlim=(1, max(result.rounds[-1], 2)), xlabel="round", ylabel=LABELS.get(name, name))
    if result.failures:
        ax.set_title(f"{len(result.failures):,} of {len(values):,} replicas failed", color="#b00020", loc="left")
    ax.legend(frameon=False, fontsize="small")
    return ax


def _draw_spread(ax: Axes, result: Result, name: str) -> None:
    later, count = result.rounds > 0, int(result.survivors.sum())
    rounds = result.rounds[later]
    for index, path in enumerate(result[name][~result.survivors][:20]):
        ax.plot(rounds, path[later], color="#b00020", linewidth=0.7, label=None if index else "failed replicas")
    if not count:
        return
    who = "replicas" if count == len(result.status) else "survivors"
    draw_mean(ax, result, name, f"mean of {count:,} {who}, 95% band" if count > 1 else "one run", COLOURS[0])
    if count >= 10:
        low, high = result.quantiles((0.1, 0.9), name, survivors=True)[:, later]
        ax.fill_between(rounds, low, high, color=COLOURS[0], alpha=0.12, linewidth=0, label=f"middle 80% of {who}")
    if name == "squared_residual" and (rate := result.last_rate):
        window = np.array(rate.window)
        inside = (result.rounds >= window[0]) & (result.rounds <= window[1])
        level = np.exp(np.log(result.mean(survivors=True).mean[inside]).mean())
        line = level * (window / np.exp(np.log(result.rounds[inside]).mean())) ** rate.slope
        ax.plot(window, line, color="black", linewidth=1, linestyle=(0, (4, 2)), label=f"slope {rate}")


def _draw_components(ax: Axes, result: Result, name: str) -> None:
    later, mean = result.rounds > 0, result.mean(name, survivors=True).mean
    mean = mean.reshape(len(later), -1)
    low, high = result.quantiles((0.1, 0.9), name, survivors=True).reshape(2, *mean.shape)
    for index, colour in zip(range(mean.shape[1]), COLOURS, strict=False):
        label = result.players.coordinate_name(index) if name in BY_COORDINATE else f"{name} [{index}]"
        ax.plot(result.rounds[later], mean[later, index], color=colour, label=literal(label))
        ax.fill_between(result.rounds[later], low[later, index], high[later, index], color=colour, alpha=0.15, lw=0)
    if mean.shape[1] > len(COLOURS):
        ax.set_title(f"the first {len(COLOURS)} of {mean.shape[1]:,}", loc="right", fontsize="small")
