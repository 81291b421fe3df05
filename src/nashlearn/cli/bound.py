from typing import Annotated

import typer

from nashlearn.cli import _support as cli

Method = Annotated[
    str, typer.Option(metavar="NAME", help="One theorem, such as paper. The default is the least bound.")
]
Risk = Annotated[
    float | None, typer.Option(metavar="P", help="Bound the squared residual itself, with this risk, not its mean.")
]


def command(
    file: cli.File = None,
    example: cli.Example = None,
    rounds: cli.Rounds = None,
    method: Method = "best",
    failure_probability: Risk = None,
    as_json: cli.Json = False,
) -> cli.Reply:
    """Bound the mean squared residual at the end of an experiment, with no simulation."""
    experiment = cli.open_experiment(file, example, rounds=rounds)
    from nashlearn.analysis.coverage import Coverage
    from nashlearn.engine.learn import prepare
    from nashlearn.reports.terminal import show_lines, show_table

    coverage = Coverage(experiment.model.fixed_game(), experiment.noise, experiment.run.x0)
    facts = coverage.arguments
    job = prepare(coverage.game, **experiment.settings)
    learner, risk = job.setup.learner, {"failure_probability": failure_probability}
    value, values = coverage.bound(learner, job.rounds, method, **risk), coverage.bounds(learner, job.rounds, **risk)
    if not as_json:
        what = "the time average" if method == "time-average" else "the squared residual"
        what = (
            f"{what}, except with probability {failure_probability:g}" if failure_probability else f"the mean of {what}"
        )
        lines = {"co-coercive": coverage.verdict, "learner": learner, "noise": facts["noise"]}
        lines |= {"distance": facts["distance"], "bound": f"{value:.5g} after {job.rounds:,} rounds, on {what}"}
        show_lines([*lines.items(), ("basis", coverage.standing), *(("note", note) for note in job.notes)])
        show_table([{"method": name, "bound": each} for name, each in values.items()])
    data = {
        "bound": value,
        "method": method,
        "basis": coverage.basis,
        "proviso": coverage.proviso.strip(),
        "bounds": values,
        "rounds": job.rounds,
    }
    return cli.Reply(data | {"learner": learner, "notes": job.notes} | risk | facts)
