"""A sweep takes up its folder again, so the folder keeps a record of whose it is and of what was written there."""

import contextlib
import hashlib
import html
import itertools
import os
import shutil
import tomllib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pydantic
import xarray as xr

from nashlearn.cli._output import earlier_output, numbered, require_no_output
from nashlearn.core.errors import InputError
from nashlearn.core.files import replaced_together, write_atomically
from nashlearn.experiments.file import Document

RECORD = ".nashlearn-sweep.json"
SUMMARY = ("sweep.nc", "summary.csv", "report.html", "convergence.png", "final-*.png")


class Record(pydantic.BaseModel):
    source: str  # the experiment file as seen from the folder, or an example's name
    files: dict[str, str]  # the digest of each file, by name
    cells: set[str] | None = None  # the digest of each cell's results, if known


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class SweepFolder:
    def __init__(self, path: Path, source: str, document: Document) -> None:
        self.path = path
        self.source = source
        self.document = document

    @property
    def _earlier(self) -> Record | None:
        try:
            return Record.model_validate_json((self.path / RECORD).read_bytes())
        except (OSError, pydantic.ValidationError):
            return self._unrecorded()

    def _unrecorded(self) -> Record | None:
        """A summary with no record beside it is known by the experiment file with which its report ends."""
        try:
            report = (self.path / "report.html").read_text(encoding="utf-8")
            text = html.unescape(report.rpartition("<pre>")[2].partition("</pre>")[0])
            document = Document.parse(tomllib.loads(text))
        except (OSError, ValueError, RecursionError, InputError):
            return None
        if "<pre>nashlearn sweep " not in report or _without_grid(document) != _without_grid(self.document):
            return None
        files = (file for pattern in SUMMARY for file in self.path.glob(pattern) if file.is_file())
        return Record(source=self.source, files={file.name: digest(file.read_bytes()) for file in files})

    @property
    def is_free(self) -> bool:
        """Whether it holds this experiment's sweep, or no output. Cells are named by their inputs, so anyone's stay."""
        if os.path.lexists(self.path) and not self.path.is_dir():
            return False
        earlier = self._earlier
        return (earlier is not None and earlier.source == self.source) or not earlier_output(self.path)

    def require_free(self) -> None:
        if self.is_free:
            return
        if self._earlier:
            raise InputError(
                f"{self.path} holds the sweep of another experiment. Give another --out, or --overwrite to replace it."
            )
        require_no_output(self.path)

    @contextlib.contextmanager
    def writing(self, data: xr.Dataset, overwrite: bool) -> Iterator[Path]:
        """A folder for the summary's files, which then replace those that an earlier sweep wrote."""
        earlier = self._earlier or Record(source=self.source, files={})
        cells = _cell_digests(data)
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
            write_atomically(
                draft / RECORD, Record(source=self.source, files=files, cells=cells).model_dump_json().encode()
            )
            repeated = earlier.cells is not None and earlier.cells <= cells
            if ours and not (repeated or overwrite):
                self._keep(ours)
        for file in ours:
            if file.name not in files:  # the last grid had more settings
                file.unlink()

    def _keep(self, files: list[Path]) -> None:
        """The last summary holds results that the new one lacks, so it is set aside."""
        folder = next(itertools.filterfalse(Path.exists, numbered(self.path / "earlier")))
        with replaced_together(folder) as draft:
            for file in files:
                shutil.copy2(file, draft)


def _without_grid(document: Document) -> Document:
    return document.model_copy(update={"sweep": {}, "compare": []})


def _cell_digests(data: xr.Dataset) -> set[str]:
    """They do not depend on the rest of the grid, which pads small cells with NaN."""
    count = data["outcome"].size
    rows = np.hstack([data[name].values.reshape(count, -1) for name in ("squared_residual", "actions")])
    return {digest(row[~np.isnan(row)].tobytes()) for row in rows if not np.isnan(row).all()}


def _is(file: Path, expected: str) -> bool:
    return file.is_file() and digest(file.read_bytes()) == expected
