import os
from pathlib import Path

from nashlearn.cli import _support as cli
from nashlearn.cli._output import RESULTS, in_use, numbered, require_writable


def command(
    file: cli.File = None,
    example: cli.Example = None,
    rounds: cli.Rounds = None,
    replicas: cli.Replicas = None,
    seed: cli.Seed = None,
    scheduler: cli.Scheduler = None,
    out: cli.Out = None,
    overwrite: cli.Overwrite = False,
    as_json: cli.Json = False,
) -> cli.Reply:
    """Run the grid in an experiment's [sweep] table. Repeating the command runs only the missing cells."""
    path = cli.experiment_path(file, example)
    cli.start_jax()
    from nashlearn.cli._sweep_folder import SweepFolder
    from nashlearn.core import netcdf
    from nashlearn.experiments.file import experiment_name, read_document
    from nashlearn.experiments.sweep import sweep_file
    from nashlearn.reports.sweep import headline, summary_rows, write_sweep
    from nashlearn.reports.sweep_data import FAILED_OUTCOMES
    from nashlearn.reports.terminal import show_lines, show_table

    document = read_document(path)
    name = experiment_name(path)
    overrides = {"rounds": rounds, "replicas": replicas, "seed": seed}
    repeat = cli.how_to_repeat("sweep", path, example, overrides)

    def at(folder: Path) -> SweepFolder:
        source = f"example {name}" if example else os.path.relpath(path.resolve(), folder.resolve())
        return SweepFolder(folder, source, document)

    require_writable(out or RESULTS)
    folder = out or next(each for each in numbered(RESULTS / f"{name}-sweep") if at(each).is_free)
    with in_use(folder):
        if not overwrite:
            at(folder).require_free()
        try:
            with cli.cluster(scheduler) as client:
                data = sweep_file(path, document, folder / "cells", client, **overrides)
        except KeyboardInterrupt:
            raise KeyboardInterrupt("Stopped. Finished cells are kept: repeat the command to run the rest.") from None
        with at(folder).writing(data, overwrite) as draft:
            netcdf.write_dataset(draft / "sweep.nc", data)
            write_sweep(draft, data, name, repeat)

    rows, reused = summary_rows(data), int(data["reused"].sum())
    if not as_json:
        show_table(rows)
        show_lines(
            {"best": headline(data), "cells": f"{len(rows) - reused:,} run, {reused:,} reused", "output": folder}
        )
    failed = any(row["outcome"] in FAILED_OUTCOMES for row in rows)
    return cli.Reply({"cells": rows, "reused": reused, "folder": folder}, cli.FAILED * failed)
