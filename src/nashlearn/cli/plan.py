from typing import Annotated

import typer

from nashlearn.cli import _support as cli

Target = Annotated[
    float | None,
    typer.Option(metavar="X", help="The mean squared residual to reach. By default 1/10,000 of that at the start."),
]
Basis = Annotated[str | None, typer.Option(metavar="NAME", help="Insist on exact, proved or simulated.")]
MaxRounds = Annotated[int | None, typer.Option(parser=cli.count, metavar="N", help="The longest run to consider.")]


def command(
    file: cli.File = None,
    example: cli.Example = None,
    target: Target = None,
    basis: Basis = None,
    max_rounds: MaxRounds = None,
    as_json: cli.Json = False,
) -> cli.Reply:
    """Find a learner, its steps and the rounds that reach a target."""
    experiment = cli.open_experiment(file, example)
    from nashlearn.analysis.planning.plan import plan
    from nashlearn.cli._learner_table import learner_table
    from nashlearn.reports.terminal import show_lines

    game = experiment.model.fixed_game()
    found = plan(game, experiment.noise, experiment.run.x0, target, basis=basis, max_rounds=max_rounds)
    table = learner_table(found.learner)
    if not as_json:
        show_lines([*found.summary().items(), *(("note", note) for note in found.notes)])
        if table:
            print(f"\nTo run it, pass --rounds {found.rounds} and put this in the experiment file:\n\n{table}")
    return cli.Reply(vars(found) | {"paper": vars(found.paper), "learner_table": table})
