"""Plots of records against the rounds, in one style."""

import contextlib
import io
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike, write_atomically
from nashlearn.core.text import counted, literal
from nashlearn.core.types import Floats
from nashlearn.engine.result import BY_COORDINATE, Result
from nashlearn.engine.statistics import Rate
from nashlearn.reports.ticks import log_values, power, rounds_axis

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
FAILED = "#b00020"
DASHES = ("-", "--", "-.", ":")
LABELS = {
    "squared_residual": "squared residual",
    "time_average": "time-averaged squared residual",
    "average_residual": "squared residual of the average action",
    "average_action": "average action",
    "path": "action",
    "prices": "price",
    "violation": "largest excess over a limit",
}
COMPANIONS = {"time_average": ("time average", COLOURS[2]), "average_residual": ("at the average action", COLOURS[3])}
LEGEND: dict[str, Any] = {"fontsize": 8.5, "edgecolor": "none", "labelspacing": 0.35, "columnspacing": 1.2}
MAX_FAILURES = 20


def new_axes(width: float = 6.4, height: float = 4.2) -> Axes:
    """Axes on a figure of their own, with no window and no global state. The margins fit whatever is drawn."""
    return styled(Figure(figsize=(width, height), layout="constrained").subplots())


def quick_axes(width: float = 5.8, height: float = 3.8) -> Axes:
    """Like `new_axes`, with fixed margins that fit numbers as tick labels. They take half the time to draw."""
    box = (0.85 / width, 0.5 / height, 1 - 1.1 / width, 1 - 0.78 / height)
    return styled(Figure(figsize=(width, height)).add_axes(box))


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


@contextlib.contextmanager
def _any_script() -> Iterator[None]:
    """The font lacks some scripts. That needs no warning, since the tables beside a plot spell every name."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@_any_script()
def render(figure: Any, kind: str = "png", dpi: int = 200) -> bytes:
    content = io.BytesIO()
    options = {"pil_kwargs": {"compress_level": 3}} if kind == "png" else {}
    figure.savefig(content, format=kind, dpi=dpi, **options)
    return content.getvalue()


def save_figure(figure: Any, path: PathLike) -> None:
    write_atomically(path, render(figure, str(path).rpartition(".")[2]))


def write_plot(figure: Any, stem: Path) -> list[Path]:
    """Save a figure as STEM.png and, for print, as STEM.svg."""
    paths = [stem.with_suffix(".png"), stem.with_suffix(".svg")]
    for path in paths:
        save_figure(figure, path)
    return paths


def legend(ax: Axes, **options: Any) -> None:
    if ax.get_legend_handles_labels()[0]:
        ax.legend(**LEGEND | options)


@_any_script()
def legend_below(ax: Axes) -> Any:
    """Move the legend of `quick_axes` to a new strip under them, where it hides nothing. Returns the figure."""
    figure: Any = ax.figure
    handles, labels = ax.get_legend_handles_labels()
    if labels := [textwrap.fill(label, 38, break_long_words=False) for label in labels]:
        for columns in range(min(len(labels), 5), 0, -1):
            place = {"loc": "lower center", "bbox_to_anchor": (0.52, 0), "bbox_transform": figure.transFigure}
            box = ax.legend(handles, labels, ncols=columns, **place, **LEGEND).get_window_extent()
            if box.width < 0.95 * figure.bbox.width:
                break
        (width, height), strip, old = figure.get_size_inches(), box.height / figure.dpi + 0.08, ax.get_position()
        figure.set_size_inches(width, total := height + strip)
        ax.set_position((old.x0, (old.y0 * height + strip) / total, old.width, old.height * height / total))
    return figure


def draw_mean(ax: Axes, result: Result, name: str, label: str, colour: str, **style: Any) -> None:
    """The mean of a record over the survivors, with its 95% band."""
    later, mean = result.rounds > 0, result.mean(name, survivors=True)
    style = {"linewidth": 1.6, "marker": "o" if later.sum() < 4 else None} | style
    ax.plot(result.rounds[later], mean.mean[later], color=colour, label=label, **style)
    ax.fill_between(result.rounds[later], mean.low[later], mean.high[later], color=colour, alpha=0.3, linewidth=0)


def plot_result(result: Result, name: str, ax: Axes | None = None, bounds: Mapping[str, Any] | None = None) -> Axes:
    """One record of one run. `bounds` maps labels to (rounds, values) to draw over it."""
    if name == "actions":
        raise InputError('The last actions have no rounds to plot. Record and plot "path".')
    values, ax = result[name], ax or notebook_axes()
    rounds_axis(ax, result.rounds[-1], LABELS.get(name, name))
    if result.failures:
        _remark(ax, f"{len(result.failures):,} of {counted(len(values), 'replica')} failed", color=FAILED)
    if values.ndim > 2:
        _draw_components(ax, result, name)
        return ax
    later = result.rounds > 0
    kept, clipped = _draw_spread(ax, result, name), [_draw_failures(ax, result, name)]
    for index, (label, (rounds, bound)) in enumerate((bounds or {}).items()):
        rounds, bound = np.asarray(rounds, float), np.asarray(bound, float)
        rounds, bound = rounds[rounds > 0], bound[rounds > 0]
        style: Any = {"linewidth": 1.3, "linestyle": DASHES[1 + index % 3], "marker": "v" if len(bound) == 1 else None}
        colour = COLOURS[2 if "time average" in label else 1]  # a bound on the time average shares its colour
        ax.plot(rounds, bound, color=colour, label=literal(label, 60), **style)
        kept, clipped = [*kept, np.sort(bound)[:1]], [*clipped, bound]
    if not (values < 0).any() and log_values(ax, kept, clipped):
        _mark_zeros(ax, result.rounds[later], result.mean(name, survivors=True).mean[later], COLOURS[0], "exactly 0")
    if not np.isfinite(values[:, later]).any():
        ax.text(0.5, 0.5, "nothing finite was recorded after the start", ha="center", transform=ax.transAxes)
        ax.set_yticks([])
    legend(ax)
    return ax


def plot_results(results: Mapping[str, Result], ax: Axes | None = None) -> Axes:
    """The mean squared residual of several runs."""
    ax = ax or notebook_axes()
    kept: list[Floats] = []
    clipped: list[Floats] = []
    rounds_axis(ax, max(result.rounds[-1] for result in results.values()), "mean squared residual")
    for index, (label, result) in enumerate(results.items()):
        later, colour = result.rounds > 0, COLOURS[index % len(COLOURS)]
        mean = result.mean(survivors=True).mean[later]
        failed = f" ({len(result.failures):,} of {len(result.status):,} failed)" if result.failures else ""
        dashes = DASHES[(index + index // len(COLOURS)) % len(DASHES)]  # curves that coincide both stay visible
        draw_mean(ax, result, "squared_residual", literal(label) + failed, colour, linestyle=dashes)
        (clipped if failed else kept).append(mean)
        kept.append(np.sort(mean)[:1])
        clipped.append(_draw_failures(ax, result, "squared_residual", colour, None))
        _mark_zeros(ax, result.rounds[later], mean, colour)
    log_values(ax, kept, clipped)
    legend(ax)
    return ax


def plot_rates(rates: Sequence[Rate], ax: Axes) -> Axes:
    """Each slope as a bar over its window, with its 95% interval."""
    first, last, slope, low, high = np.array([(*rate.window, rate.slope, rate.low, rate.high) for rate in rates]).T
    rounds_axis(ax, last[-1], "local slope")
    ax.axhline(0, color="#555555", linewidth=0.8)
    ax.hlines(slope, first, last, color=COLOURS[0], linewidth=1.8)
    middle, blank = np.sqrt(first * last), {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    ax.vlines(middle, low, high, color=COLOURS[0], linewidth=1)
    for x, y, value in zip(middle, np.fmax(slope, high), slope, strict=True):
        ax.annotate(_signed(value), (x, y), (0, 4), textcoords="offset points", ha="center", fontsize=8, bbox=blank)
    ax.margins(y=0.15)
    return ax


def _signed(value: float) -> str:
    return f"{value:z.{2 if abs(value) < 10 else 0}f}".replace("-", "\N{MINUS SIGN}")


def _remark(ax: Axes, text: str, loc: Any = "left", **style: Any) -> None:
    ax.set_title(text, loc=loc, fontsize=9, y=1, **style)


def _mark_zeros(ax: Axes, rounds: Any, mean: Floats, colour: str, label: str | None = None) -> None:
    """A log scale has no place for 0, so it is marked on the lower edge."""
    if (zero := rounds[mean == 0]).size:
        edge = ax.get_xaxis_transform()
        ax.plot(zero, 0 * zero, "v", color=colour, markersize=4, transform=edge, clip_on=False, label=label)


def _draw_failures(
    ax: Axes, result: Result, name: str, colour: str = FAILED, label: str | None = "failed replicas"
) -> Floats:
    later = result.rounds > 0
    paths = result[name][result.status != "ok"][:MAX_FAILURES, later]
    for index, path in enumerate(paths):
        style: Any = {"linewidth": 0.6, "marker": "x", "markevery": np.flatnonzero(np.isfinite(path))[-1:].tolist()}
        ax.plot(result.rounds[later], path, color=colour, label=None if index else label, **style)
    return paths


def _draw_spread(ax: Axes, result: Result, name: str) -> list[Floats]:
    """Draw the survivors, and return the values that should be in view."""
    later, count = result.rounds > 0, int(result.survivors.sum())
    if not count:
        return []
    who = "replicas" if count == len(result.status) else "survivors"
    mean = result.mean(name, survivors=True)
    band = "95% band withheld where few carry it" if mean.withheld.any() else "95% band"
    draw_mean(ax, result, name, f"mean of {count:,} {who}, {band}" if count > 1 else "one run", COLOURS[0])
    drawn = [mean.mean[later]]
    if count >= 10:
        drawn.append(middle := result.quantiles((0.1, 0.9), name, survivors=True)[:, later])
        ax.fill_between(result.rounds[later], *middle, color=COLOURS[0], alpha=0.13, lw=0, label=f"middle 80% of {who}")
    if name != "squared_residual":
        return drawn
    if rate := result.last_rate:
        _draw_rate(ax, result, rate)
    for other, (label, colour) in COMPANIONS.items():
        if other in result.records:
            draw_mean(ax, result, other, label, colour, linewidth=1.2)
            drawn.append(result.mean(other, survivors=True).mean[later])
    return drawn


def _draw_rate(ax: Axes, result: Result, rate: Rate) -> None:
    """The fitted line, unless the curve bends away from it by more than noise explains."""
    inside = (result.rounds >= rate.window[0]) & (result.rounds <= rate.window[1])
    x, y = np.log(result.rounds[inside]), np.log(result.mean(survivors=True).mean[inside])
    line = y.mean() + rate.slope * (x - x.mean())
    if np.std(y - line) < 0.05 + 1.5 * np.std(np.diff(y - line)):
        margin = f" ± {rate.high - rate.slope:.2f}" if rate.high > rate.slope + 0.005 else ""
        ends = (power(end) if np.log10(end).is_integer() else f"{end:,}" for end in rate.window)
        label = f"slope {_signed(rate.slope)}{margin}, rounds {' to '.join(ends)}"
        ax.plot(np.exp(x), np.exp(line), color="black", linewidth=1, linestyle=(0, (4, 2)), label=label)


def _draw_components(ax: Axes, result: Result, name: str) -> None:
    later = result.rounds > 0
    rounds, values = result.rounds[later], result[name][result.survivors][:, later]
    if not len(values):
        return
    values = values.reshape(len(values), len(rounds), -1)
    chosen = np.sort(np.argsort(-abs(values[:, -1].mean(axis=0)), kind="stable")[: len(COLOURS)])
    for index, colour in zip(chosen, COLOURS, strict=False):
        label = f"limit {index}" if name == "prices" else f"{name} [{index}]"
        label = literal(result.players.coordinate_name(index) if name in BY_COORDINATE else label, 24)
        own = values[:, :, index]
        ax.plot(rounds, own.mean(axis=0), color=colour, label=label, marker="o" if len(rounds) < 4 else None)
        ax.fill_between(rounds, *np.quantile(own, (0.1, 0.9), axis=0), color=colour, alpha=0.15, linewidth=0)
    if values.shape[2] > len(chosen):
        _remark(ax, f"the {len(chosen)} largest of {values.shape[2]:,}", "right")
    legend(ax, ncols=1 + (len(chosen) > 4))
