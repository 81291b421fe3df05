"""Where a command writes: one command to a folder at a time, and nothing replaced unasked or by halves."""

import contextlib
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from nashlearn.core.errors import InputError
from nashlearn.core.files import locked, replaced_together

RESULTS = Path("nashlearn-results")
PARTIAL = "partial.nc"  # an interrupted run's result, which the finished run replaces
LOCK = ".nashlearn.lock"
KINDS = (".nc", ".html", ".png", ".svg", ".csv")


class Output(contextlib.ExitStack):
    """The folder for a command's files. `out` is checked and locked before the work; a default one is made after it."""

    def __init__(self, out: Path | None, name: str, overwrite: bool = False) -> None:
        super().__init__()
        self.out = out
        self.name = name
        self.overwrite = overwrite

    def __enter__(self) -> "Output":
        require_writable(self.out or RESULTS)
        if self.out:
            with contextlib.ExitStack() as checking:
                checking.enter_context(in_use(self.out))
                if not self.overwrite:
                    require_no_output(self.out)
                self.push(checking.pop_all())
        return self

    @property
    def folder(self) -> Path:
        if self.out is None:
            self.out = next(folder for folder in numbered(RESULTS / self.name) if _made(folder))
            self.enter_context(in_use(self.out))
        return self.out

    def writing(self) -> contextlib.AbstractContextManager[Path]:
        """The folder to write in. Earlier output stays whole until all of the new output is."""
        return replaced_together(self.folder) if self.overwrite else contextlib.nullcontext(self.folder)


def in_use(folder: Path) -> contextlib.AbstractContextManager[None]:
    return locked(folder / LOCK, f"Another nashlearn command is writing to {folder}. Wait, or give another --out.")


def require_writable(folder: Path) -> None:
    nearest = next(each for each in [folder, *folder.absolute().parents] if os.path.lexists(each))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write output, because {nearest} is not a writable folder. Give another --out.")


def earlier_output(folder: Path) -> list[str]:
    """The files that a command might replace."""
    return sorted(file.name for file in folder.glob("*") if file.suffix.lower() in KINDS and file.name != PARTIAL)


def require_no_output(folder: Path) -> None:
    for name in earlier_output(folder):
        raise InputError(f"{folder} already holds {name}. Give another --out, or --overwrite to replace output.")


def numbered(folder: Path) -> Iterator[Path]:
    """NAME, NAME-2, NAME-3, ..."""
    yield folder
    for number in itertools.count(2):
        yield folder.with_name(f"{folder.name}-{number}")


def _made(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        return False
    return True
