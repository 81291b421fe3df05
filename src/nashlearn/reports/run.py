"""The files of one run: its plot, its tables and the page that explains them."""

from collections.abc import Mapping
from pathlib import Path

from nashlearn.applications.model import Findings, Model
from nashlearn.core.files import PathLike
from nashlearn.drawing.figures import legend_below, quick_axes, save_png_and_svg
from nashlearn.drawing.protocols import Curves
from nashlearn.engine.result import Result
from nashlearn.reports import sections
from nashlearn.reports.actions import action_columns
from nashlearn.reports.page import Page
from nashlearn.reports.spreadsheet import Columns, write_csv


def write_run(
    folder: PathLike,
    model: Model,
    result: Result,
    *,
    name: str,
    theory: Mapping[str, str] | None = None,
    bounds: Curves | None = None,
    repeat: Mapping[str, str] | None = None,
    findings: Findings | None = None,
) -> list[Path]:
    """Write the report of a run, as `nashlearn run` does.

    Args:
        folder: Where the files go. It is made if need be, and files of the same names are replaced.
        model: The ready model that was run, or `Model(game)` for a plain game.
        result: What `learn` returned.
        name: The page's title.
        theory: Labelled sentences, each with its basis, shown under the answer.
        bounds: Labelled (rounds, values) or (rounds, low, high), drawn over the residual.
        repeat: Labelled texts that repeat the run, such as the command and the experiment file.
        findings: The model's findings at the survivors' mean action, if the caller has them already.

    Returns:
        The paths of report.html, convergence.png, convergence.svg, actions.csv and the model's tables.

    Examples:
        >>> from nashlearn.applications.model import Model
        >>> from nashlearn.reports.run import write_run
        >>> game = nl.QuadraticGame(-np.eye(2), [1, 2])
        >>> result = nl.learn(game, nl.SGD(0.5), rounds=100)
        >>> [path.name for path in write_run("report", Model(game), result, name="Two players")]
        ['report.html', 'convergence.png', 'convergence.svg', 'actions.csv']
    """
    folder = Path(folder)
    actions = action_columns(result)
    any_survived = result.survivors.any()
    if not any_survived:
        findings = Findings({}, {})
    elif findings is None:
        findings = model.findings(actions["action"])

    tables = _write_tables(folder, actions, findings)
    convergence = legend_below(result.plot(ax=quick_axes(), bounds=bounds))
    png, svg = save_png_and_svg(convergence, folder / "convergence")

    page = Page(name)
    sections.add_answer(page, result, findings, theory or {})
    sections.add_failures(page, result)
    sections.add_convergence(page, result, png.read_bytes(), bounds or {})
    if any_survived:
        sections.add_shared_limits(page, result)
        sections.add_slopes(page, result)
        sections.add_last_actions(page, result, actions)
    sections.add_trajectories(page, model.game, result)
    if any_survived:
        sections.add_findings(page, model, result, findings, actions["action"])
    sections.add_settings(page, result, repeat or {})
    report = folder / "report.html"
    page.write(report)
    return [report, png, svg, *tables]


def _write_tables(folder: Path, actions: Columns, findings: Findings) -> list[Path]:
    tables = {folder / "actions.csv": actions}
    for name, table in findings.tables.items():
        stem = "model-actions" if name == "actions" else name
        tables[folder / f"{stem}.csv"] = table
    for path, columns in tables.items():
        write_csv(path, columns)
    return list(tables)
