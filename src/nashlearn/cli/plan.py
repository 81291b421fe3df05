"""nashlearn plan."""

from typing import Annotated

import typer

from nashlearn.cli import _options as options
from nashlearn.cli._experiment import open_experiment
from nashlearn.cli._reply import Reply

Target = Annotated[
    float | None,
    typer.Option(metavar="X", help="The mean squared residual to reach. By default 1/10,000 of that at the start."),
]
BasisName = Annotated[str | None, typer.Option(metavar="NAME", help="Insist on exact, proved or simulated.")]
MaxRounds = Annotated[int | None, options.count_option("The longest run to consider.")]


def command(
    file: options.File = None,
    example: options.Example = None,
    target: Target = None,
    basis: BasisName = None,
    max_rounds: MaxRounds = None,
    as_json: options.AsJson = False,
) -> Reply:
    """Find a learner, its steps and the rounds that reach a target."""
    experiment = open_experiment(file, example)
    from nashlearn.analysis.planning.plan import plan
    from nashlearn.cli._learner_table import learner_table
    from nashlearn.reports.terminal import show_lines

    game = experiment.model.fixed_game()
    found = plan(game, experiment.noise, experiment.run.x0, target, basis=basis, max_rounds=max_rounds)
    table = learner_table(found.learner)
    if not as_json:
        show_lines(found.summary(), found.notes)
        if table:
            print(f"\nTo run it, pass --rounds {found.rounds} and put this in the experiment file:\n\n{table}")
    return Reply(vars(found) | {"paper": vars(found.paper), "learner_table": table})
