"""A sweep's table, plots and report."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from nashlearn.core.files import write_atomically
from nashlearn.core.text import counted, literal, shown
from nashlearn.reports.page import Page
from nashlearn.reports.plots import COLOURS, new_axes, render
from nashlearn.reports.spreadsheet import write_csv

COLUMNS = {"outcome": "outcome", "final_mean": "squared residual", "final_low": "95% low", "final_high": "95% high"}
MAX_LINES = 200
FAILURES = ("failed", "error")


def _failed(data: xr.Dataset) -> xr.DataArray:
    """A failed cell's residual may be finite, and even the least, but it is neither ranked nor drawn."""
    return data["outcome"].isin(FAILURES)


def summary_rows(data: xr.Dataset) -> list[dict[str, Any]]:
    """One row for each cell, best first, with failed cells last."""
    columns = COLUMNS | {"slope": "slope, last decade"} | ({"error": "error"} if (data["error"] != "").any() else {})
    table = data[list(columns)].to_dataframe(dim_order=data["final_mean"].dims).sort_values("final_mean", kind="stable")
    table = table.sort_values("outcome", key=lambda outcome: outcome.isin(FAILURES), kind="stable")
    return [
        {str(key): value for key, value in row.items()}
        for row in table.rename(columns=columns).reset_index().to_dict("records")
    ]


def headline(data: xr.Dataset) -> str:
    best, cells = summary_rows(data)[0], data["final_mean"].size
    failed = int(_failed(data).sum())
    if failed == cells:
        return f"All {cells:,} cells failed."
    where = ", ".join(f"{name} = {shown(best[str(name)])}" for name in data["final_mean"].dims)
    among = f"Of {counted(cells - failed, 'simulated cell')}"
    least = f"{among}, the least mean squared residual is {best['squared residual']:.3g}, at {where}."
    if best["outcome"] != "converged" and (converged := int((data["outcome"] == "converged").sum())):
        least += f" That cell's outcome is {best['outcome']}, while {converged:,} converged."
    return least + (f" Another {failed:,} failed." if failed else "")


def plot_final(data: xr.Dataset, name: Any) -> Axes:
    """The final residual against one setting, with a line for each combination of the others."""
    ax, values = new_axes(), data[name].values
    numeric = values.dtype.kind in "fiu"
    order = np.argsort(values) if numeric else np.arange(len(values))
    others = [dim for dim in data["final_mean"].dims if dim != name]
    places = list(np.ndindex(*(data.sizes[dim] for dim in others)))
    finals = data[["final_mean", "final_low", "final_high"]].where(~_failed(data))
    for place in places[:MAX_LINES]:
        line = finals.isel(dict(zip(others, place, strict=True)) | {name: order})
        if line["final_mean"].isnull().all():
            continue
        x, few = values[order] if numeric else order, len(places) <= len(COLOURS)
        style: dict[str, Any] = {"label": _label(line, others)} if few else {"color": COLOURS[0], "alpha": 0.35}
        (drawn,) = ax.plot(x, line["final_mean"], marker="o", markersize=4, **style)
        ax.vlines(x, line["final_low"], line["final_high"], color=drawn.get_color(), alpha=0.5)
    if not numeric:
        ax.set_xticks(order, [literal(value, 24) for value in values], rotation=20, ha="right")
    elif 0 < 30 * values.min() <= values.max():
        ax.set_xscale("log")
    elif values.dtype.kind != "f":
        ax.locator_params(axis="x", integer=True)
    return _finished(ax, data, literal(name), "final mean squared residual")


def plot_curves(data: xr.Dataset) -> Axes:
    """Every cell's mean curve, with the best few named."""
    ax, dims, final = new_axes(), list(data["final_mean"].dims), data["final_mean"].where(~_failed(data)).values
    mean = data["squared_residual"].where(data["status"] != "").mean("replica").isel(round=slice(1, None))
    for rank, flat in enumerate(np.argsort(final, axis=None)[: min(MAX_LINES, np.isfinite(final).sum())]):
        curve = mean.isel(dict(zip(dims, np.unravel_index(flat, final.shape), strict=True))).dropna("round")
        style: dict[str, Any] = (
            {"label": _label(curve, dims), "zorder": 3} if rank < 6 else {"color": "#cccccc", "lw": 0.7}
        )
        ax.plot(curve["round"], curve, **style)
    ax.set_xscale("log")
    return _finished(ax, data, "round", "mean squared residual")


def _label(cell: Any, dims: list[Any]) -> str:
    return literal(", ".join(f"{dim} {shown(cell[dim].item())}" for dim in dims), 60)


def _finished(ax: Axes, data: xr.Dataset, xlabel: str, ylabel: str) -> Axes:
    positive = (data["final_mean"] > 0) & ~_failed(data)
    ax.set(xlabel=xlabel, ylabel=ylabel, yscale="log" if positive.any() else "linear")
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False, fontsize="small")
    return ax


def write_sweep(folder: Path, data: xr.Dataset, name: str, repeat: dict[str, str]) -> None:
    rows, page = summary_rows(data), Page(f"Sweep of {name}")
    write_csv(folder / "summary.csv", {column: [row[column] for row in rows] for column in rows[0]})
    page.lead(headline(data), "doubtful" if _failed(data).any() else "plain")
    caption = (
        "Cells that differ only in numbers see the same noise. Bands are over replicas, and are withheld where rare "
        "paths carry the mean."
    )
    page.table(rows, limit=200, caption=caption)
    figures = {"convergence": (plot_curves(data), "The mean over replicas in each cell. The best are named.")}
    for number, dim in enumerate(data["final_mean"].dims, start=1):
        figures[f"final-{number}"] = plot_final(data, dim), f"The last round against {dim}, with 95% bands."
    for file, (ax, caption) in figures.items():
        write_atomically(folder / f"{file}.png", png := render(ax.figure))
        page.figure(png, caption + " Failed cells are left out." * bool(_failed(data).any()))
    page.heading("To repeat it")
    page.lines(json.loads(data.attrs["header"])["settings"]["versions"])
    for title, text in repeat.items():
        page.heading(title, 3)
        page.preformatted(text)
    page.write(folder / "report.html")
