"""nashlearn predict."""

from typing import TYPE_CHECKING

from nashlearn.cli import _options as options
from nashlearn.cli._experiment import open_experiment
from nashlearn.cli._reply import Reply

if TYPE_CHECKING:
    from nashlearn.analysis.predict import Prediction


def command(
    file: options.File = None,
    example: options.Example = None,
    rounds: options.Rounds = None,
    as_json: options.AsJson = False,
) -> Reply:
    """Compute a quadratic game's mean squared residual exactly, with no simulation."""
    experiment = open_experiment(file, example, rounds=rounds)
    from nashlearn.analysis.predict import predict
    from nashlearn.reports.terminal import show_lines, show_table

    settings = {name: value for name, value in experiment.settings.items() if name != "record"}
    prediction = predict(experiment.model.fixed_game(), **settings)
    if not as_json:
        show_lines(prediction.summary(), prediction.notes)
        show_table(_rows(prediction))
    data = {
        "basis": prediction.basis,
        "learner": prediction.learner,
        "diverges": prediction.diverges,
        "rounding_error": prediction.rounding_error,
        "notes": prediction.notes,
        "rounds": prediction.rounds,
        "mean_squared_residual": prediction.mean_squared_residual,
        "time_average": prediction.time_average,
    }
    return Reply(data, failed=prediction.diverges)


def _rows(prediction: "Prediction") -> list[dict[str, float]]:
    """The first round, each power of ten, and the last."""
    rounds = prediction.rounds.tolist()
    digits = len(str(rounds[-1]))
    shown = {0, *(10**power for power in range(digits)), rounds[-1]}
    columns = zip(rounds, prediction.mean_squared_residual, prediction.time_average, strict=True)
    return [
        {"round": k, "mean squared residual": residual, "time average": average}
        for k, residual, average in columns
        if k in shown
    ]
