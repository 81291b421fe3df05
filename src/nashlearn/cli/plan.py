"""nashlearn plan."""

from typing import Annotated

import typer

from nashlearn.cli import _options as options
from nashlearn.cli._experiment import open_experiment
from nashlearn.cli._reply import Reply
from nashlearn.core.errors import InputError

Target = Annotated[
    float | None,
    typer.Option(metavar="X", help="The figure to reach. By default 1/10,000 of the mean square at the start."),
]
ByName = Annotated[
    str, typer.Option(metavar="NAME", help="The figure: residual (mean squared) or distance (root mean square).")
]
KeepLearner = Annotated[
    bool, typer.Option("--keep-learner", help="Use the file's learner, and tune only what it leaves out.")
]
BasisName = Annotated[str | None, typer.Option(metavar="NAME", help="Insist on exact, proved or simulated.")]
MaxRounds = Annotated[int | None, options.count_option("The longest run to consider.")]


def command(
    file: options.File = None,
    example: options.Example = None,
    target: Target = None,
    by: ByName = "residual",
    keep_learner: KeepLearner = False,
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
    if keep_learner and experiment.learner is None:
        raise InputError("--keep-learner needs a [learner] table in the experiment file.")
    learner = experiment.learner if keep_learner else None
    x0 = experiment.run.x0
    found = plan(game, experiment.noise, x0, target, by=by, learner=learner, basis=basis, max_rounds=max_rounds)
    table = learner_table(found.learner)
    if not as_json:
        show_lines(found.summary(), found.notes)
        if table:
            print(f"\nTo run it, pass --rounds {found.rounds} and put this in the experiment file:\n\n{table}")
    return Reply(vars(found) | {"paper": vars(found.paper), "learner_table": table})
