from typing import Annotated

import typer

from nashlearn.cli import _support as cli


def command(
    file: cli.File = None,
    example: cli.Example = None,
    tolerance: Annotated[float, typer.Option(metavar="NUMBER", help="Relative to the size of the actions.")] = 1e-8,
    as_json: cli.Json = False,
) -> cli.Reply:
    """Compute the equilibrium without noise."""
    experiment = cli.open_experiment(file, example)
    from nashlearn.applications.model import Findings
    from nashlearn.reports.terminal import show_findings, show_lines

    model, solution = experiment.model.solve(x0=experiment.run.x0, tolerance=tolerance)
    findings = model.findings(solution.actions) if solution.converged else Findings({}, {})
    if not as_json:
        show_lines(solution.summary())
        show_findings(findings)
    data = {name: getattr(solution, name) for name in ("converged", "reason", "actions", "residual", "gains", "prices")}
    data["many_equilibria"] = solution.many
    data["equilibrium_dimension"] = solution.equilibria.dimension if solution.equilibria else None
    data["findings"] = findings.facts
    data["tables"] = {name: table.to_dict("records") for name, table in findings.tables.items()}
    return cli.Reply(data, 0 if solution.converged else cli.FAILED)
