"""A sweep takes up its folder again, so the folder keeps a manifest of whose it is and of what was written there."""

import contextlib
import hashlib
import html
import os
import shutil
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydantic
import xarray as xr

from nashlearn.cli._output import RESULTS, earlier_output, numbered, require_no_output, require_writable
from nashlearn.core.errors import InputError
from nashlearn.core.files import replaced_together, write_atomically
from nashlearn.experiments.file import Document, experiment_name

MANIFEST = ".nashlearn-sweep.json"
SUMMARY_FILES = ("sweep.nc", "summary.csv", "report.html", "convergence.png", "final-*.png")


class Manifest(pydantic.BaseModel):
    source: str  # the experiment file as seen from the folder, or an example's name
    files: dict[str, str]  # the digest of each file, by name
    cells: set[str] | None = None  # the digest of each cell's results, if known


@dataclass(frozen=True)
class SweepFolder:
    """A folder, as the sweep of one experiment sees it."""

    path: Path
    source: str  # as in the manifest
    document: Document

    @property
    def is_free(self) -> bool:
        """Whether it holds this experiment's sweep, or no output. Cells are named by their inputs, so anyone's stay."""
        if os.path.lexists(self.path) and not self.path.is_dir():
            return False
        earlier = self._read_manifest()
        if earlier is not None and earlier.source == self.source:
            return True
        return not earlier_output(self.path)

    def require_free(self) -> None:
        if self.is_free:
            return
        if self._read_manifest() is not None:
            raise InputError(
                f"{self.path} holds the sweep of another experiment. Give another --out, or --overwrite to replace it."
            )
        require_no_output(self.path)

    @contextlib.contextmanager
    def writing(self, data: xr.Dataset, overwrite: bool) -> Iterator[Path]:
        """A folder for the summary's files, which then replace those that an earlier sweep wrote."""
        earlier = self._read_manifest() or Manifest(source=self.source, files={})
        unedited = self._unedited_files(earlier)
        cells = _cell_digests(data)
        keeps_all_cells = earlier.cells is not None and earlier.cells <= cells
        with replaced_together(self.path) as draft:
            yield draft
            manifest = Manifest(source=self.source, files=_file_digests(draft.iterdir()), cells=cells)
            if not overwrite:
                self._require_replaceable(manifest.files, unedited)
            write_atomically(draft / MANIFEST, manifest.model_dump_json().encode())
            if unedited and not (keeps_all_cells or overwrite):
                self._set_aside(unedited)
        for file in unedited:
            if file.name not in manifest.files:  # the last grid had more settings
                file.unlink()

    def _read_manifest(self) -> Manifest | None:
        try:
            return Manifest.model_validate_json((self.path / MANIFEST).read_bytes())
        except (OSError, pydantic.ValidationError):
            return self._infer_manifest()

    def _infer_manifest(self) -> Manifest | None:
        """A summary with no manifest beside it is known by the experiment file with which its report ends."""
        try:
            report = (self.path / "report.html").read_text(encoding="utf-8")
            last_listing = report.rpartition("<pre>")[2].partition("</pre>")[0]
            document = Document.parse(tomllib.loads(html.unescape(last_listing)))
        except (OSError, ValueError, RecursionError):
            return None
        if "<pre>nashlearn sweep " not in report or _without_grid(document) != _without_grid(self.document):
            return None
        files = [file for pattern in SUMMARY_FILES for file in self.path.glob(pattern)]
        return Manifest(source=self.source, files=_file_digests(files))

    def _unedited_files(self, manifest: Manifest) -> list[Path]:
        """Those that still are as the manifest's sweep wrote them."""
        digests = _file_digests(file for file in self.path.iterdir() if file.name in manifest.files)
        return [self.path / name for name, digest in digests.items() if digest == manifest.files[name]]

    def _require_replaceable(self, names: Iterable[str], unedited: list[Path]) -> None:
        for name in names:
            file = self.path / name
            if file.exists() and file not in unedited:
                raise InputError(
                    f"{file} was edited, or was not written by this sweep. Move it, or pass --overwrite to "
                    "replace it. The cells are kept."
                )

    def _set_aside(self, files: list[Path]) -> None:
        """Copy a summary that holds results which the new one lacks."""
        folder = next(folder for folder in numbered(self.path / "earlier") if not folder.exists())
        with replaced_together(folder) as draft:
            for file in files:
                shutil.copy2(file, draft)


def choose_folder(out: Path | None, experiment: Path, document: Document, *, is_example: bool) -> SweepFolder:
    """The folder that the user named, or else the first default one that is free."""
    name = experiment_name(experiment)

    def folder_at(path: Path) -> SweepFolder:
        if is_example:
            return SweepFolder(path, f"example {name}", document)
        return SweepFolder(path, os.path.relpath(experiment.resolve(), path.resolve()), document)

    require_writable(out or RESULTS)
    if out:
        return folder_at(out)
    defaults = map(folder_at, numbered(RESULTS / f"{name}-sweep"))
    return next(folder for folder in defaults if folder.is_free)


def _without_grid(document: Document) -> Document:
    return document.model_copy(update={"sweep": {}, "compare": []})


def _file_digests(files: Iterable[Path]) -> dict[str, str]:
    return {file.name: _digest(file.read_bytes()) for file in files if file.is_file()}


def _cell_digests(data: xr.Dataset) -> set[str]:
    """They do not depend on the rest of the grid, which pads small cells with NaN."""
    count = data["outcome"].size
    rows = np.hstack([data[name].values.reshape(count, -1) for name in ("squared_residual", "actions")])
    numbers = [row[~np.isnan(row)] for row in rows]
    return {_digest(row.tobytes()) for row in numbers if row.size}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
