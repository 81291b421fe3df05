import shutil
from pathlib import Path
from typing import Annotated

import typer

from nashlearn.cli._output import in_use, require_writable
from nashlearn.core.errors import InputError
from nashlearn.core.files import replaced_together
from nashlearn.experiments.bundled import descriptions, example_file


def command(
    name: Annotated[str | None, typer.Argument(help="The example to copy.", show_default=False)] = None,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Where to copy it. By default ./NAME.")] = None,
) -> None:
    """List the bundled examples, or copy one out to edit."""
    if name is None:
        for each, description in descriptions().items():
            print(f"{each:16} {description}")
        print("\nRun one: nashlearn run --example NAME. Copy one: nashlearn examples NAME.")
        return
    source = example_file(name).parent
    target = out or Path(source.name)
    require_writable(target)
    with in_use(target), replaced_together(target) as draft:
        for file in filter(Path.is_file, source.iterdir()):
            if (target / file.name).exists():
                raise InputError(f"{target / file.name} already exists. Give another folder with --out.")
            shutil.copyfile(file, draft / file.name)
    print(f"Copied to {target}. Run it with: nashlearn run {target / 'experiment.toml'}")
