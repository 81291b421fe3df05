import contextlib
import hashlib
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nashlearn.cli import _support as cli
from nashlearn.cli._output import PARTIAL, RESULTS, Output
from nashlearn.core.errors import InputError
from nashlearn.core.files import Busy, locked

if TYPE_CHECKING:
    from nashlearn.experiments.file import Experiment

Checkpoint = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Resume or extend this checkpoint, and save to it.")
]
RESULT = "result.nc"
PATH_COORDINATES = 8  # up to this many, the report shows each action's path


def command(
    file: cli.File = None,
    example: cli.Example = None,
    rounds: cli.Rounds = None,
    replicas: cli.Replicas = None,
    seed: cli.Seed = None,
    checkpoint: Checkpoint = None,
    scheduler: cli.Scheduler = None,
    out: cli.Out = None,
    overwrite: cli.Overwrite = False,
    as_json: cli.Json = False,
) -> cli.Reply:
    """Simulate an experiment, and write its result, plot and report. Repeating a stopped run resumes it."""
    overrides = {"rounds": rounds, "replicas": replicas, "seed": seed}
    experiment = cli.open_experiment(file, example, **overrides)
    from nashlearn.analysis.coverage import assess
    from nashlearn.engine.learn import Interrupted
    from nashlearn.reports.run import write_run
    from nashlearn.reports.terminal import show_findings, show_lines

    if out and out.resolve() == experiment.path.resolve().parent:
        raise InputError(f"{out} holds the experiment, whose tables the output could replace. Give another --out.")
    if out and checkpoint and checkpoint.resolve() in (out.resolve() / name for name in (RESULT, PARTIAL)):
        raise InputError(f"The output would replace the checkpoint {checkpoint}. Give it another name.")
    settings = experiment.settings
    if experiment.game.dimension <= PATH_COORDINATES and experiment.run.replicas <= 4096:
        settings["record"] = [*settings["record"], "path"]
    partial = out / PARTIAL if out else RESULTS / f"{experiment.name}-{_label(experiment)}-{PARTIAL}"
    repeat = cli.how_to_repeat("run", experiment.path, example, overrides)
    with Output(out, experiment.name, overwrite) as output:
        unfinished = None
        if checkpoint:
            output.enter_context(_using(checkpoint))
        else:
            with contextlib.suppress(Busy):  # the same command is running elsewhere, and keeps the checkpoint
                own = (out or RESULTS) / f".unfinished-{_label(experiment)}"
                output.enter_context(_using(own))
                unfinished = own
        if (saved := checkpoint or unfinished) and saved.exists():
            typer.echo(f"Resuming from {saved}.", err=True)
        try:
            with cli.cluster(scheduler) as client:
                model, result = experiment.model.learn(**settings, checkpoint=saved, executor=client)
        except Interrupted as stop:
            stop.result.save(partial)
            resume = " Repeat the command to resume." if saved else ""
            raise KeyboardInterrupt(
                f"Stopped after {stop.result.rounds[-1]:,} rounds, kept in {partial}.{resume}"
            ) from None

        with output.writing() as folder:
            result.save(folder / RESULT)
            actions = result.mean("actions", survivors=True).mean
            findings = model.findings(actions) if result.survivors.any() else None
            assert result.learner is not None  # only a loaded result lacks it
            x0 = None if model.grows else experiment.run.x0
            theory = assess(model.game, result.learner, experiment.noise, x0, result)
            write_run(
                folder,
                model,
                result,
                name=experiment.name,
                theory=theory.lines,
                bounds=theory.curves,
                repeat=repeat,
                findings=findings,
            )
        partial.unlink(missing_ok=True)
        if unfinished and unfinished.exists():
            unfinished.replace(output.folder / "checkpoint.nc")
    if not as_json:
        show_lines([*(result.summary() | theory.lines).items(), *(("note", note) for note in result.notes)])
        if findings:
            show_findings(findings)
        show_lines({"report": output.folder / "report.html"})
    last, rate = result.mean(), result.last_rate
    data: dict[str, Any] = {
        "outcome": result.outcome,
        "explanation": result.explanation,
        "distance": result.distance,
        "actions": result.mean("actions").mean,
        "prices": result.prices.mean(axis=0) if "prices" in result.records else None,
        "squared_residual": {"mean": last.mean[-1], "low": last.low[-1], "high": last.high[-1]},
        "rate": rate and vars(rate),
        "status": result.status,
        "failures": [str(failure) for failure in result.failures],
        "theory": theory.lines,
        "findings": findings and findings.facts,
        "settings": result.settings,
        "notes": result.notes,
        "folder": output.folder,
    }
    return cli.Reply(data, cli.FAILED * (result.outcome in cli.FAILING_OUTCOMES))


def _using(checkpoint: Path) -> contextlib.AbstractContextManager[None]:
    folder = next(parent for parent in checkpoint.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        return contextlib.nullcontext()  # `learn` refuses it, with the reason
    refusal = f"Another nashlearn command is using the checkpoint {checkpoint}. Wait, or give another."
    return locked(checkpoint.parent / f".{checkpoint.name}.lock", refusal)


def _label(experiment: "Experiment") -> str:
    """By which the same command finds its unfinished work again."""
    return hashlib.sha256(repr((experiment.path.resolve(), experiment.document, experiment.run)).encode()).hexdigest()[
        :12
    ]
