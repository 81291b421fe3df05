from nashlearn.cli import _support as cli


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
    from nashlearn.core import netcdf
    from nashlearn.experiments.file import experiment_name, read_document
    from nashlearn.experiments.sweep import sweep_file
    from nashlearn.reports.sweep import FAILURES, headline, summary_rows, write_sweep
    from nashlearn.reports.terminal import show_lines, show_table

    document, name, overrides = (
        read_document(path),
        experiment_name(path),
        {"rounds": rounds, "replicas": replicas, "seed": seed},
    )
    # The folder of an earlier sweep is taken up again: its cells all stay, and only their summary is rewritten.
    folder = out or cli.RESULTS / f"{name}-sweep"
    cli.Output(folder, name, overwrite or (folder / "cells").is_dir())
    try:
        with cli.cluster(scheduler) as client:
            data = sweep_file(path, document, folder / "cells", client, **overrides)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Stopped. Finished cells are kept: repeat the command to run the rest.") from None
    netcdf.write(folder / "sweep.nc", data)
    write_sweep(folder, data, name, cli.how_to_repeat("sweep", path, example, overrides))

    rows, reused = summary_rows(data), int(data["reused"].sum())
    if not as_json:
        show_table(rows)
        show_lines(
            {"best": headline(data), "cells": f"{len(rows) - reused:,} run, {reused:,} reused", "output": folder}
        )
    failed = any(row["outcome"] in FAILURES for row in rows)
    return cli.Reply({"cells": rows, "reused": reused, "folder": folder}, cli.FAILED * failed)
