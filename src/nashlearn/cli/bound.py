"""nashlearn bound."""

from typing import Annotated

import typer

from nashlearn.cli import _options as options
from nashlearn.cli._experiment import open_experiment
from nashlearn.cli._reply import Reply

MethodName = Annotated[
    str, typer.Option(metavar="NAME", help="One theorem, such as paper. The default is the least bound.")
]
Risk = Annotated[
    float | None, typer.Option(metavar="P", help="Bound the squared residual itself, with this risk, not its mean.")
]


def command(
    file: options.File = None,
    example: options.Example = None,
    rounds: options.Rounds = None,
    method: MethodName = "best",
    failure_probability: Risk = None,
    as_json: options.AsJson = False,
) -> Reply:
    """Bound the mean squared residual at the end of an experiment, with no simulation."""
    experiment = open_experiment(file, example, rounds=rounds)
    from nashlearn.analysis.coverage import Coverage
    from nashlearn.engine.prepare import prepare
    from nashlearn.reports.terminal import show_lines, show_table

    coverage = Coverage(experiment.model.fixed_game(), experiment.noise, experiment.run.x0)
    arguments = coverage.arguments  # first, since it refuses a game that no bound covers
    job = prepare(coverage.game, **experiment.settings)
    learner = job.setup.learner
    bound = coverage.bound(learner, job.rounds, method, failure_probability=failure_probability)
    bounds = coverage.bounds(learner, job.rounds, failure_probability=failure_probability)
    if not as_json:
        lines = {
            "co-coercive": coverage.verdict,
            "learner": learner,
            "noise": arguments["noise"],
            "distance": arguments["distance"],
            "bound": f"{bound:.5g} after {job.rounds:,} rounds, on {_what_is_bounded(method, failure_probability)}",
            "basis": coverage.basis_in_words,
        }
        show_lines(lines, job.notes)
        show_table([{"method": name, "bound": value} for name, value in bounds.items()])
    data = {
        "bound": bound,
        "method": method,
        "basis": coverage.basis,
        "proviso": coverage.proviso.strip(),
        "bounds": bounds,
        "rounds": job.rounds,
        "learner": learner,
        "notes": job.notes,
        "failure_probability": failure_probability,
        **arguments,
    }
    return Reply(data)


def _what_is_bounded(method: str, failure_probability: float | None) -> str:
    from nashlearn.analysis.bounds.method import Method

    quantity = "the time average" if method == Method.TIME_AVERAGE else "the squared residual"
    if failure_probability:
        return f"{quantity}, except with probability {failure_probability:g}"
    return f"the mean of {quantity}"
