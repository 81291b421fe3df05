"""nashlearn solve."""

from typing import Annotated

import typer

from nashlearn.cli import _options as options
from nashlearn.cli._experiment import open_experiment
from nashlearn.cli._reply import Reply

Tolerance = Annotated[float, typer.Option(metavar="NUMBER", help="Relative to the size of the actions.")]


def command(
    file: options.File = None,
    example: options.Example = None,
    tolerance: Tolerance = 1e-8,
    as_json: options.AsJson = False,
) -> Reply:
    """Compute the equilibrium without noise."""
    experiment = open_experiment(file, example)
    from nashlearn.applications.model import Findings
    from nashlearn.reports.rows import rows_of
    from nashlearn.reports.terminal import show_findings, show_lines

    model, solution = experiment.model.solve(x0=experiment.run.x0, tolerance=tolerance)
    findings = Findings({}, {})
    if solution.converged:
        findings = model.findings(solution.actions)
    if not as_json:
        show_lines(solution.summary())
        show_findings(findings)
    data = {
        "converged": solution.converged,
        "reason": solution.reason,
        "actions": solution.actions,
        "residual": solution.residual,
        "gains": solution.gains,
        "prices": solution.prices,
        "many_equilibria": solution.many,
        "equilibrium_dimension": solution.equilibria.dimension if solution.equilibria else None,
        "findings": findings.facts,
        "tables": {name: rows_of(table) for name, table in findings.tables.items()},
    }
    return Reply(data, failed=not solution.converged)
