from typing import Annotated

import typer

from nashlearn.cli import _support as cli
from nashlearn.cli._output import Output


def command(
    rounds: Annotated[int, typer.Option(parser=cli.count, metavar="N", help="Of the longest simulations.")] = 100_000,
    replicas: Annotated[int, typer.Option(parser=cli.count, metavar="N", help="Paths in each simulation.")] = 256,
    seed: Annotated[int, typer.Option(parser=cli.count, metavar="N", help="Chooses the noise.")] = 0,
    out: cli.Out = None,
    overwrite: cli.Overwrite = False,
    as_json: cli.Json = False,
) -> cli.Reply:
    """Check each claim of the paper, and write figures. It fails if a claim does."""
    with Output(out, "reproduce", overwrite) as output:
        cli.start_jax()
        from nashlearn.experiments.reproduction.reproduce import reproduce
        from nashlearn.reports.terminal import show_lines, show_table

        found = reproduce(rounds, replicas, seed)
        with output.writing() as folder:
            files = [output.folder / file.name for file in found.write(folder)]
    if not as_json:
        show_table([claim.row() for claim in found.claims], limit=len(found.claims))
        show_lines({"result": found.headline, "report": files[0]})
    data = {"passed": found.passed, **found.size._asdict(), "claims": found.records(), "files": files}
    return cli.Reply(data, 0 if found.passed else cli.FAILED)
