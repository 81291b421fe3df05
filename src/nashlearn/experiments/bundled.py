"""The examples that come with the package: one folder each, whose experiment file opens with a description."""

from pathlib import Path

from nashlearn.core.errors import InputError

FOLDER = Path(__file__).parents[1] / "examples"
EXPERIMENT_FILE = "experiment.toml"  # the one that a folder stands for


def descriptions() -> dict[str, str]:
    """One line about each example, by name."""
    files = sorted(FOLDER.glob(f"*/{EXPERIMENT_FILE}"))
    return {file.parent.name: _opening_comment(file) for file in files}


def example_file(name: str) -> Path:
    """The experiment file of a bundled example. The example's data files lie beside it.

    Args:
        name: One that `nashlearn examples` lists, such as "cournot".

    Raises:
        InputError: If there is no such example.

    Examples:
        >>> from nashlearn.experiments.bundled import example_file
        >>> example_file("cournot").name
        'experiment.toml'
    """
    known = descriptions()
    if name.lower() not in known:
        raise InputError(f"There is no example {name!r}. Choose from: {', '.join(known)}.")
    return FOLDER / name.lower() / EXPERIMENT_FILE


def _opening_comment(file: Path) -> str:
    first_line = file.read_text(encoding="utf-8").splitlines()[0]
    return first_line.lstrip("# ")
