"""nashlearn examples."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from nashlearn.cli._output import in_use, require_writable
from nashlearn.cli._reply import Reply
from nashlearn.core.errors import InputError
from nashlearn.core.files import replaced_together
from nashlearn.experiments.bundled import EXPERIMENT_FILE, descriptions, example_file

Name = Annotated[str | None, typer.Argument(help="The example to copy.", show_default=False)]
Target = Annotated[Path | None, typer.Option(metavar="FOLDER", help="Where to copy it. By default ./NAME.")]


def command(name: Name = None, out: Target = None) -> Reply:
    """List the bundled examples, or copy one out to edit."""
    if name is None:
        _list_examples()
    else:
        source = example_file(name).parent
        _copy_example(source, out or Path(source.name))
    return Reply()


def _list_examples() -> None:
    for name, description in descriptions().items():
        print(f"{name:16} {description}")
    print("\nRun one: nashlearn run --example NAME. Copy one: nashlearn examples NAME.")


def _copy_example(source: Path, target: Path) -> None:
    require_writable(target)
    with in_use(target), replaced_together(target) as draft:
        for file in filter(Path.is_file, source.iterdir()):
            if (target / file.name).exists():
                raise InputError(f"{target / file.name} already exists. Give another folder with --out.")
            shutil.copyfile(file, draft / file.name)
    print(f"Copied to {target}. Run it with: nashlearn run {target / EXPERIMENT_FILE}")
