import shlex
from typing import TYPE_CHECKING, Annotated

import typer

from nashlearn.cli import _support as cli
from nashlearn.cli._output import Output

if TYPE_CHECKING:
    from nashlearn.experiments.file import Experiment
    from nashlearn.learners.learner import Learner

Methods = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME", help="A method, or 'default'. Give it several times. Replaces the [[compare]] tables."
    ),
]


def command(
    file: cli.File = None,
    example: cli.Example = None,
    method: Methods = None,
    rounds: cli.Rounds = None,
    replicas: cli.Replicas = None,
    seed: cli.Seed = None,
    out: cli.Out = None,
    overwrite: cli.Overwrite = False,
    as_json: cli.Json = False,
) -> cli.Reply:
    """Run several learners on the same noise at equal feedback, and write one table, one plot and a report."""
    overrides = {"rounds": rounds, "replicas": replicas, "seed": seed}
    experiment = cli.open_experiment(file, example, **overrides)
    from nashlearn.experiments.compare import compare
    from nashlearn.experiments.compare_report import write_comparison
    from nashlearn.reports.terminal import show_lines, show_table

    learners = _learners(experiment, method or [])
    repeat = cli.how_to_repeat("compare", experiment.path, example, overrides)
    repeat["command"] += "".join(f" --method {shlex.quote(name)}" for name in method or [])
    with Output(out, f"{experiment.name}-compare", overwrite) as output:
        try:
            comparison = compare(experiment.model, learners, experiment.noise, **dict(experiment.run))
        except KeyboardInterrupt:
            raise KeyboardInterrupt("Stopped. An unfinished comparison is not kept.") from None
        with output.writing() as folder:
            write_comparison(folder, comparison, name=experiment.name, repeat=repeat)
    if not as_json:
        show_table(comparison.rows(), limit=len(learners))
        lines = [("answer", comparison.answer()), ("basis", comparison.key()), *comparison.remarks().items()]
        show_lines([*lines, ("report", output.folder / "report.html")])
    data = {
        "best": comparison.best,
        "answer": comparison.answer(),
        "learners": [row._asdict() for row in comparison.standings],
        "notes": {label: result.notes for label, result in comparison.results.items()},
        "remarks": comparison.remarks(),
        "folder": output.folder,
    }
    return cli.Reply(data, cli.FAILED * (comparison.standings[0].outcome in cli.FAILING_OUTCOMES))


def _learners(experiment: "Experiment", methods: list[str]) -> "dict[str, Learner | None]":
    """Those of --method; or else the [[compare]] tables; or else the file's learner and the standard ones."""
    from nashlearn.core import registry
    from nashlearn.core.schema import split_kind
    from nashlearn.core.spelling import canonical
    from nashlearn.experiments.compare import DEFAULT, describe, distinct, standard_learners
    from nashlearn.experiments.file import build_learner, within
    from nashlearn.learners.learner import Learner

    tables = [{"method": name} for name in methods] or experiment.document.compare
    if not tables:
        own = {"the file's learner": experiment.learner} if experiment.learner else {}
        return own | standard_learners(experiment.game, experiment.noise)
    labels, learners = [], []
    for number, table in enumerate(tables, start=1):
        with within("--method" if methods else f"{experiment.path}, [[compare]] table {number}"):
            labels.append(next((str(value) for key, value in table.items() if canonical(key) == "label"), None))
            rest = {key: value for key, value in table.items() if canonical(key) != "label"}
            kind, arguments = split_kind(rest, "method", [*registry.members(Learner), DEFAULT], "sgd")
            learners.append(None if kind == DEFAULT and not arguments else build_learner(rest))
    names = [label or name for label, name in zip(labels, describe(learners), strict=True)]
    return dict(zip(distinct(names), learners, strict=True))
