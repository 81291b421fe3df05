"""The examples that come with the package: one folder each, whose experiment.toml opens with a description."""

from pathlib import Path

from nashlearn.core.errors import InputError

FOLDER = Path(__file__).parents[1] / "examples"


def descriptions() -> dict[str, str]:
    files = sorted(FOLDER.glob("*/experiment.toml"))
    return {file.parent.name: file.read_text(encoding="utf-8").splitlines()[0].lstrip("# ") for file in files}


def example_file(name: str) -> Path:
    if name.lower() not in (known := descriptions()):
        raise InputError(f"There is no example {name!r}. Choose from: {', '.join(known)}.")
    return FOLDER / name.lower() / "experiment.toml"
