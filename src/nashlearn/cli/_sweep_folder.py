"""A sweep takes up its folder again, so the folder keeps a record of whose it is and of what was written there."""

import contextlib
import hashlib
import itertools
import shutil
from collections.abc import Iterator
from pathlib import Path

import pydantic

from nashlearn.cli._output import earlier_output, numbered, require_no_output
from nashlearn.core.errors import InputError
from nashlearn.core.files import replaced_together, write_atomically

RECORD = ".nashlearn-sweep.json"


class Record(pydantic.BaseModel):
    source: str  # the experiment file as seen from the folder, or an example's name
    tables: str  # a digest of the file's tables, apart from the grid
    files: dict[str, str] = {}  # the digest of each file, by name


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class SweepFolder:
    def __init__(self, path: Path, source: str, tables: str) -> None:
        self.path = path
        self.own = Record(source=source, tables=digest(tables.encode()))

    @property
    def _earlier(self) -> Record | None:
        try:
            return Record.model_validate_json((self.path / RECORD).read_bytes())
        except (OSError, pydantic.ValidationError):
            return None

    @property
    def is_free(self) -> bool:
        """Whether it holds this experiment's sweep, or no output. Cells are named by their inputs, so anyone's stay."""
        if self.path.exists() and not self.path.is_dir():
            return False
        earlier = self._earlier
        return (earlier is not None and earlier.source == self.own.source) or not earlier_output(self.path)

    def require_free(self) -> None:
        if self.is_free:
            return
        if self._earlier:
            raise InputError(
                f"{self.path} holds the sweep of another experiment. Give another --out, or --overwrite to replace it."
            )
        require_no_output(self.path)

    @contextlib.contextmanager
    def writing(self, overwrite: bool) -> Iterator[Path]:
        """A folder for the summary's files, which then replace those that an earlier sweep wrote."""
        earlier = self._earlier or self.own
        ours = [
            file for file in self.path.iterdir() if file.name in earlier.files and _is(file, earlier.files[file.name])
        ]
        with replaced_together(self.path) as draft:
            yield draft
            files = {file.name: digest(file.read_bytes()) for file in draft.iterdir()}
            for file in (self.path / name for name in files):
                if file.exists() and file not in ours and not overwrite:
                    raise InputError(
                        f"{file} was edited, or was not written by this sweep. Move it, or pass --overwrite to "
                        "replace it. The cells are kept."
                    )
            write_atomically(draft / RECORD, self.own.model_copy(update={"files": files}).model_dump_json().encode())
            if ours and earlier.tables != self.own.tables and not overwrite:
                self._keep(ours)
        for file in ours:
            if file.name not in files:  # the last grid had more settings
                file.unlink()

    def _keep(self, files: list[Path]) -> None:
        """The same file now describes another experiment, so the summary of the last one is set aside."""
        folder = next(itertools.filterfalse(Path.exists, numbered(self.path / "earlier")))
        with replaced_together(folder) as draft:
            for file in files:
                shutil.copy2(file, draft)


def _is(file: Path, expected: str) -> bool:
    return file.is_file() and digest(file.read_bytes()) == expected
