"""A sweep's plots. They leave out the cells that failed."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.typing import NDArray

from nashlearn.core.text import LONG_LABEL, SHORT_LABEL, literal, shown
from nashlearn.drawing.figures import new_axes
from nashlearn.drawing.style import BLUE, COLOURS
from nashlearn.reports.sweep_data import failed_cells, settings_of

MAX_LINES = 200  # more would take long to draw, and add nothing that could be seen
NAMED_CURVES = 6  # the best, whose legend still leaves room for the plot
LOG_SCALE_RATIO = 30  # of a setting's largest value to its least, from which a linear axis would crowd the small ones


def plot_curves(data: xr.Dataset) -> Axes:
    """Every cell's mean curve, with the best few named."""
    ax = new_axes()
    settings = settings_of(data)
    finals = data["final_mean"].where(~failed_cells(data)).values
    count = min(MAX_LINES, np.isfinite(finals).sum())
    best_first = np.argsort(finals, axis=None)[:count]

    residuals = data["squared_residual"].where(data["status"] != "")  # replicas that pad a smaller cell have no status
    means = residuals.mean("replica").isel(round=slice(1, None))
    for rank, cell in enumerate(best_first):
        place = dict(zip(settings, np.unravel_index(cell, finals.shape), strict=True))
        curve = means.isel(place).dropna("round")
        if rank < NAMED_CURVES:
            ax.plot(curve["round"], curve, label=_label(curve, settings), zorder=3)
        else:
            ax.plot(curve["round"], curve, color="#cccccc", linewidth=0.7)
    ax.set_xscale("log")
    _finish(ax, data, "round", "mean squared residual")
    return ax


def plot_final(data: xr.Dataset, setting: str) -> Axes:
    """The final residual against one setting, with a line for each combination of the others."""
    ax = new_axes()
    finals = data[["final_mean", "final_low", "final_high"]].where(~failed_cells(data))
    values = data[setting].values
    if _are_numbers(values):
        finals = finals.sortby(setting)
        positions = finals[setting].values
    else:
        positions = np.arange(len(values))

    others = [other for other in settings_of(data) if other != setting]
    places = list(np.ndindex(*(data.sizes[other] for other in others)))
    for place in places[:MAX_LINES]:
        line = finals.isel(dict(zip(others, place, strict=True)))
        if line["final_mean"].isnull().all():
            continue
        (drawn,) = ax.plot(positions, line["final_mean"], marker="o", markersize=4)
        if len(places) <= len(COLOURS):
            drawn.set_label(_label(line, others))
        else:
            drawn.set(color=BLUE, alpha=0.35)
        ax.vlines(positions, line["final_low"], line["final_high"], color=drawn.get_color(), alpha=0.5)
    _setting_axis(ax, values)
    _finish(ax, data, literal(setting), "final mean squared residual")
    return ax


def _are_numbers(values: NDArray) -> bool:
    return values.dtype.kind in "fiu"


def _setting_axis(ax: Axes, values: NDArray) -> None:
    if not _are_numbers(values):
        labels = [literal(value, SHORT_LABEL) for value in values]
        ax.set_xticks(np.arange(len(values)), labels, rotation=20, ha="right")
    elif 0 < LOG_SCALE_RATIO * values.min() <= values.max():
        ax.set_xscale("log")
    elif values.dtype.kind != "f":
        ax.locator_params(axis="x", integer=True)


def _label(cell: xr.Dataset | xr.DataArray, settings: list[str]) -> str:
    parts = [f"{setting} {shown(cell[setting].item())}" for setting in settings]
    return literal(", ".join(parts), LONG_LABEL)


def _finish(ax: Axes, data: xr.Dataset, xlabel: str, ylabel: str) -> None:
    positive = (data["final_mean"] > 0) & ~failed_cells(data)
    ax.set(xlabel=xlabel, ylabel=ylabel, yscale="log" if positive.any() else "linear")
    handles, _ = ax.get_legend_handles_labels()
    if handles:
        ax.legend(frameon=False, fontsize="small")
