"""The files of a comparison: each result, the table, the plot and the page."""

import re
from collections.abc import Mapping
from pathlib import Path

from nashlearn.experiments.comparison import Comparison
from nashlearn.reports.answer import VERDICTS
from nashlearn.reports.page import Page
from nashlearn.reports.plots import legend_below, quick_axes, write_plot
from nashlearn.reports.run import add_settings
from nashlearn.reports.spreadsheet import write_csv


def write_comparison(folder: Path, comparison: Comparison, *, name: str, repeat: Mapping[str, str]) -> list[Path]:
    """Write report.html, comparison.csv, .png and .svg, and one result file for each learner that ran."""
    saved = {label: folder / _file_name(number, label) for number, label in enumerate(comparison.results, start=1)}
    for label, path in saved.items():
        comparison[label].save(path)
    write_csv(folder / "comparison.csv", comparison.table.reset_index())
    plots = write_plot(legend_below(comparison.plot(quick_axes())), folder / "comparison")

    page = Page(f"{name}: learners compared")
    page.lead(comparison.answer(), VERDICTS[comparison.standings[0].outcome][1])
    page.table(comparison.rows(), limit=len(comparison.results), caption=comparison.key())
    page.lines(comparison.remarks())
    page.heading("Convergence")
    page.figure(
        plots[0].read_bytes(),
        "Each learner's mean squared residual with its 95% band. All met the same random draws, and one round is one "
        "query of the game for each. Many learners plan their steps for the last round: compare them there.",
    )
    page.heading("The learners")
    for label, result in comparison.results.items():
        page.heading(label, level=3)
        lines = [(key, text) for key, text in result.summary().items() if key in ("learner", "outcome", "mean action")]
        page.lines([*lines, *(("note", note) for note in result.notes), ("file", saved[label].name)])
    add_settings(page, next(iter(comparison.results.values())), repeat, learner=False)
    page.write(folder / "report.html")
    return [folder / "report.html", folder / "comparison.csv", *plots, *saved.values()]


def _file_name(number: int, label: str) -> str:
    return "-".join(["result", str(number), *re.findall("[a-z0-9]+", label.lower()[:40])]) + ".nc"
