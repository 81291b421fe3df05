from nashlearn.cli import _support as cli


def command(
    file: cli.File = None,
    example: cli.Example = None,
    rounds: cli.Rounds = None,
    replicas: cli.Replicas = None,
    seed: cli.Seed = None,
    out: cli.Out = None,
    overwrite: cli.Overwrite = False,
    as_json: cli.Json = False,
) -> cli.Reply:
    """Simulate an experiment, and write its result, plot and report."""
    experiment = cli.open_experiment(file, example, rounds=rounds, replicas=replicas, seed=seed)
    from nashlearn.reports.plots import new_axes, save_figure
    from nashlearn.reports.terminal import show_lines, show_table

    output = cli.Output(out, experiment.name, overwrite)
    model, result = experiment.model.learn(**experiment.settings)
    result.save(output.folder / "result.nc")
    save_figure(result.plot(ax=new_axes()).figure, output.folder / "convergence.png")
    actions = result.mean("actions", survivors=True).mean
    findings = model.findings(actions)
    if not as_json:
        show_lines([*result.summary().items(), *findings.facts.items(), *(("note", note) for note in result.notes)])
        for table in findings.tables.values():
            show_table(table.head(24).to_dict("records"), len(table))
    return cli.Reply({"actions": actions}, cli.FAILED * (result.outcome in ("failed", "not converging")))
