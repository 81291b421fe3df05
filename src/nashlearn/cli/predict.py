from nashlearn.cli import _support as cli


def command(
    file: cli.File = None, example: cli.Example = None, rounds: cli.Rounds = None, as_json: cli.Json = False
) -> cli.Reply:
    """Compute a quadratic game's mean squared residual exactly, with no simulation."""
    experiment = cli.open_experiment(file, example, rounds=rounds)
    from nashlearn.analysis.predict import predict
    from nashlearn.reports.terminal import show_lines, show_table

    settings = {name: value for name, value in experiment.settings.items() if name != "record"}
    found = predict(experiment.model.fixed_game(), **settings)
    curves = {name: getattr(found, name) for name in ("rounds", "mean_squared_residual", "time_average")}
    if not as_json:
        show_lines([*found.summary().items(), *(("note", note) for note in found.notes)])
        shown = {0, *(10**power for power in range(16)), found.rounds[-1]}
        rows = zip(*(values.tolist() for values in curves.values()), strict=True)
        labels = "round", "mean squared residual", "time average"
        show_table([dict(zip(labels, row, strict=True)) for row in rows if row[0] in shown])
    data = {name: getattr(found, name) for name in ("basis", "learner", "diverges", "rounding_error", "notes")}
    return cli.Reply(data | curves, cli.FAILED * found.diverges)
