from typing import Annotated

import typer

from nashlearn.cli import _support as cli

Bound = Annotated[float | None, typer.Option(metavar="NUMBER", help="Narrows the region, in every coordinate.")]


def command(
    file: cli.File = None,
    example: cli.Example = None,
    lower: Bound = None,
    upper: Bound = None,
    as_json: cli.Json = False,
) -> cli.Reply:
    """Say whether the game is co-coercive, and what that means for the choice of learner."""
    experiment = cli.open_experiment(file, example)
    from nashlearn.analysis.certification.certify import certify
    from nashlearn.reports.terminal import show_lines

    model = experiment.model.solve()[0] if experiment.model.grows else experiment.model
    certificate = certify(model.game, (lower, upper))
    if not as_json:
        show_lines(certificate.summary())
    region = certificate.region._asdict() if certificate.region else None
    return cli.Reply(vars(certificate) | {"region": region, "advice": certificate.advice})
