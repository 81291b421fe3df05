"""The files of one run: its plot, its tables and the page that explains them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nashlearn.applications.model import Findings, Model
from nashlearn.core.files import PathLike
from nashlearn.core.text import counted
from nashlearn.engine.result import Result
from nashlearn.games.game import Game
from nashlearn.reports.actions import action_columns, plot_spread, plot_trajectories
from nashlearn.reports.answer import answer, basis
from nashlearn.reports.page import MAX_ROWS, Page
from nashlearn.reports.plots import legend_below, new_axes, plot_rates, quick_axes, write_plot
from nashlearn.reports.spreadsheet import write_csv

BAND = "Lines are means over the replicas that stayed finite, and bands hold the middle 80% of them."


def write_run(
    folder: PathLike,
    model: Model,
    result: Result,
    *,
    name: str,
    theory: Mapping[str, str] | None = None,
    bounds: Mapping[str, Any] | None = None,
    repeat: Mapping[str, str] | None = None,
    findings: Findings | None = None,
) -> list[Path]:
    """Write report.html, convergence.png and .svg, actions.csv and the model's tables, and return their paths.

    Args:
        theory: Labelled sentences, each with its basis, shown under the answer.
        bounds: Labelled (rounds, values), drawn over the residual.
        repeat: Labelled texts that repeat the run, such as the command and the experiment file.
        findings: The model's findings at the survivors' mean action, if the caller has them already.
    """
    folder, columns = Path(folder), action_columns(result)
    alive = result.survivors.any()
    findings = (findings or model.findings(columns["action"])) if alive else Findings({}, {})
    tables = {folder / "actions.csv": columns}
    tables |= {folder / f"{'model-' * (key == 'actions')}{key}.csv": table for key, table in findings.tables.items()}
    for path, table in tables.items():
        write_csv(path, table)
    plots = write_plot(legend_below(result.plot(ax=quick_axes(), bounds=bounds)), folder / "convergence")

    checked = {label + ", by certify" * (label in findings.facts): line for label, line in (theory or {}).items()}
    page = Page(name)
    page.lead(*answer(model.game, result))
    page.lines([*findings.facts.items(), ("basis", basis(result)), *checked.items()])
    _failures(page, result)
    _convergence(page, result, plots[0].read_bytes(), bool(bounds))
    if alive:
        _limits(page, result)
        _slopes(page, result)
        _last_actions(page, result, columns)
    _paths(page, model.game, result)
    if alive:
        _model(page, model, result, findings, columns["action"])
    add_settings(page, result, repeat)
    page.write(folder / "report.html")
    return [folder / "report.html", *plots, *tables]


def add_settings(page: Page, result: Result, repeat: Mapping[str, str] | None, *, learner: bool = True) -> None:
    """The last section of a report: all that is needed to repeat it."""
    page.heading("Settings")
    summary, settings = result.summary(), result.settings
    lines = [(label, summary[label]) for label in ("game", "learner", "noise", "run") if learner or label != "learner"]
    lines += [("note", note) for note in result.notes if learner]
    page.lines([*lines, ("versions", ", ".join(f"{name} {each}" for name, each in settings["versions"].items()))])
    for label, text in (repeat or {}).items():
        page.heading(label, level=3)
        page.preformatted(text)


def _failures(page: Page, result: Result) -> None:
    if result.failures:
        page.heading("Failed replicas")
        first = sorted(result.failures, key=lambda failure: failure.round)[:10]
        rows = [{"replica": f.replica, "failure": f.kind, "round": f.round, "player": f.label} for f in first]
        page.table(rows, len(result.failures), caption="The earliest come first. Smaller steps are the usual remedy.")


def _convergence(page: Page, result: Result, png: bytes, bounded: bool) -> None:
    page.heading("Convergence")
    step = result.settings["residual_step"]
    formula = f"|project(x + s v(x)) - x|² / s² with s = {step:.3g}" if step else "|v(x)|²"
    caption = f"The squared residual {formula}, where v stacks each player's gradient, measured without noise."
    if "time_average" in result.records:
        caption += " The time average is its mean over all earlier rounds."
    if bounded:
        caption += " A bound limits the expected value, not each replica."
    page.figure(png, caption)
    page.lines({label: text for label, text in result.summary().items() if label == "squared residual"})


def _limits(page: Page, result: Result) -> None:
    if "prices" not in result.records:
        return
    page.heading("Shared limits")
    prices, excess = result.prices[result.survivors].mean(axis=0), result.mean("violation", survivors=True).mean[-1]
    page.text(
        "Each limit has a price that rises while it is exceeded. All players face the same prices, which picks the "
        f"variational equilibrium. In the last round the largest excess over a limit averages {excess:.3g}."
    )
    page.figure(legend_below(result.plot("prices", ax=quick_axes(height=3))), f"The prices. {BAND}")
    page.figure(
        legend_below(result.plot("violation", ax=quick_axes(height=3))), "The violation, which is 0 if all limits hold."
    )
    dearest = np.sort(np.argsort(-prices, kind="stable")[:MAX_ROWS])
    some = f"The {len(dearest)} highest of {len(prices):,} prices." if len(dearest) < len(prices) else ""
    page.table([{"limit": int(index), "last price": prices[index]} for index in dearest], caption=some)


def _slopes(page: Page, result: Result) -> None:
    page.heading("Local slopes")
    rates = [rate for rate in result.local_rates(survivors=True) if np.isfinite(rate.slope)]
    if not rates:
        page.text("No slope can be fitted: that needs a residual above 0 over at least four rounds.")
        return
    whole = f" The last decade has slope {rate}." if (rate := result.last_rate) else ""
    page.figure(
        plot_rates(rates, quick_axes(height=2.6)).figure,
        "The slope of log mean squared residual against log round in each half decade, with its 95% interval where "
        f"replicas differ. A slope of -1 means a fall like 1/round; each describes its own window alone.{whole}",
    )


def _last_actions(page: Page, result: Result, columns: dict[str, Any]) -> None:
    page.heading("Final actions")
    ax, caption = plot_spread(result)
    page.figure(ax.figure, caption)
    first = {key: values[: MAX_ROWS // 2].tolist() for key, values in columns.items()}
    rows = [dict(zip(first, row, strict=True)) for row in zip(*first.values(), strict=True)]
    page.table(rows, result.players.dimension, caption="From actions.csv.")


def _paths(page: Page, game: Game, result: Result) -> None:
    plane = result.players.dimension == 2
    if "path" not in result.records or not (plane or result.survivors.any()):
        return
    page.heading("Trajectories")
    if plane:
        ax, caption = plot_trajectories(game, result)
        page.figure(legend_below(ax), caption)
    if result.survivors.any():
        page.figure(legend_below(result.plot("path", ax=quick_axes(height=3))), f"The actions along the way. {BAND}")


def _model(page: Page, model: Model, result: Result, findings: Findings, actions: Any) -> None:
    drawn = type(model).draw is not Model.draw and model.draw(ax := new_axes(), actions)
    if not (drawn or findings.tables):
        return
    page.heading("In the model's own terms")
    count = int(result.survivors.sum())
    where = f"the mean last action of {counted(count, 'replica')}" if count > 1 else "the last action"
    settled = "" if result.outcome == "converged" else f" The run's outcome is: {result.outcome}."
    page.text(f"This section, and the model's figures under the answer, describe {where}.{settled}")
    if drawn:
        page.figure(ax.figure, "The model's own picture.")
    for key, table in findings.tables.items():
        page.heading(key, level=3)
        page.table(table.head(MAX_ROWS).to_dict("records"), len(table))
