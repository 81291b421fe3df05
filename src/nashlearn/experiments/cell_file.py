"""The file of one finished cell of a sweep. It is NumPy's .npz, since netCDF takes as long as a small cell runs."""

import io
import json
import zipfile
from pathlib import Path

import numpy as np

from nashlearn.core.files import write_atomically
from nashlearn.engine.job import Job
from nashlearn.engine.result import Result
from nashlearn.engine.result_file import StoredResult
from nashlearn.engine.resuming.identity import label

ARRAY_PREFIX = "_"  # sets the result's arrays apart from the attributes, whatever a user calls a record


def cell_path(store: Path, job: Job) -> Path:
    """A cell's file is named after all of its inputs."""
    return store / f"{label(job)}.npz"


def save_cell(file: Path, result: Result) -> None:
    stored = result.to_stored()
    entries = stored.attributes("cell")
    for name, (_, values) in (stored.variables() | stored.coordinates()).items():
        if values.dtype == object:  # NumPy would pickle it
            values = values.astype(str)
        entries[ARRAY_PREFIX + name] = values
    content = io.BytesIO()
    np.savez(content, **entries)
    write_atomically(file, content.getbuffer())


def load_cell(file: Path) -> Result:
    with file.open("rb") as content, np.load(content) as entries:
        header = json.loads(entries["header"].item())
        arrays = {name.removeprefix(ARRAY_PREFIX): entries[name] for name in entries if name.startswith(ARRAY_PREFIX)}
    return Result.from_stored(StoredResult.from_arrays(arrays, header))


def find_cell(file: Path) -> Result | None:
    """The saved result, or None if the file is missing or damaged, so that the cell runs again."""
    try:
        return load_cell(file)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
