"""nashlearn reproduce."""

from typing import Annotated

from nashlearn.cli import _options as options
from nashlearn.cli._computing import start_jax
from nashlearn.cli._output import Output
from nashlearn.cli._reply import Reply


def command(
    rounds: Annotated[int, options.count_option("Of the longest simulations.")] = 100_000,
    replicas: Annotated[int, options.count_option("Paths in each simulation.")] = 256,
    seed: Annotated[int, options.count_option("Chooses the noise.")] = 0,
    out: options.Out = None,
    overwrite: options.Overwrite = False,
    as_json: options.AsJson = False,
) -> Reply:
    """Check each claim of the paper, and write figures. It fails if a claim does."""
    with Output(out, "reproduce", overwrite) as output:
        start_jax()
        from nashlearn.experiments.reproduction.reproduce import reproduce
        from nashlearn.reports.terminal import show_lines, show_table

        reproduction = reproduce(rounds, replicas, seed)
        with output.writing() as folder:
            written = reproduction.write(folder)
    files = [output.folder / file.name for file in written]
    if not as_json:
        rows = [claim.row() for claim in reproduction.claims]
        show_table(rows, limit=len(rows))
        show_lines({"result": reproduction.headline, "report": files[0]})
    data = {
        "passed": reproduction.passed,
        **reproduction.size._asdict(),
        "claims": reproduction.records(),
        "files": files,
    }
    return Reply(data, failed=not reproduction.passed)
