"""Run the cells of a sweep, here or on an executor, and store each as soon as it is done."""

import dataclasses
import io
import json
import threading
import zipfile
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np

from nashlearn.core.errors import InputError
from nashlearn.core.files import write_atomically
from nashlearn.core.shipping import pack, unpack
from nashlearn.core.types import Json
from nashlearn.engine.identity import label
from nashlearn.engine.job import Job
from nashlearn.engine.learn import run
from nashlearn.engine.result import Result
from nashlearn.engine.result_file import StoredResult
from nashlearn.engine.simulation import allowed_cores

MOST_PENDING = 512  # cells sent to an executor and not yet back


@dataclasses.dataclass(frozen=True)
class Cell:
    result: Result | None = None
    error: str = ""
    reused: bool = False


def run_cells(
    makers: Iterable[Callable[[], Job]], count: int, store: Path | None, executor: Executor | None
) -> Generator[tuple[int, Cell], None, None]:
    """Each cell's number and outcome, as they finish. A cell's file is named after all of its inputs."""
    cores, stop = allowed_cores(), threading.Event()
    pending: dict[Future[Result], tuple[int, Path | None]] = {}

    def collect(keep: int) -> Iterator[tuple[int, Cell]]:
        while finished := wait(pending, None if len(pending) > keep else 0, FIRST_COMPLETED).done:
            for future in finished:
                index, file = pending.pop(future)
                yield index, _failed(error) if (error := future.exception()) else _stored(future.result(), file)

    with ThreadPoolExecutor(cores) as local:
        try:
            for index, make in enumerate(makers):
                try:
                    job = make()
                    file = store and store / f"{label(job)}.npz"
                    if stored := _earlier(file):
                        yield index, Cell(stored, reused=True)
                    elif executor:
                        pending[executor.submit(_run_packed, pack(job))] = index, file
                    else:
                        pending[local.submit(_run_here, job, -(-cores // count), stop)] = index, file
                except Exception as error:
                    yield index, _failed(error)
                yield from collect(MOST_PENDING if executor else 2 * cores)
            yield from collect(0)
        finally:
            stop.set()
            for future in pending:
                future.cancel()


def _earlier(file: Path | None) -> Result | None:
    if not (file and file.exists()):
        return None
    try:
        return load_cell(file)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):  # a damaged cell is run again
        return None


def load_cell(file: Path) -> Result:
    with file.open("rb") as content, np.load(content) as arrays:
        stored = StoredResult.from_arrays(
            {name[1:]: arrays[name] for name in arrays if name[0] == "_"}, json.loads(arrays["header"].item())
        )
    return Result.from_stored(stored)


def _stored(result: Result, file: Path | None) -> Cell:
    """As NumPy's .npz, since writing netCDF takes as long as a small cell runs."""
    if file:
        stored = result.to_stored()
        labelled = stored.variables() | stored.coordinates()
        arrays = {
            f"_{name}": values.astype(str) if values.dtype == object else values
            for name, (_, values) in labelled.items()
        }
        entries: dict[str, Json] = stored.attributes("cell") | arrays
        np.savez(content := io.BytesIO(), **entries)
        write_atomically(file, content.getbuffer())
    return Cell(result)


def _failed(error: BaseException) -> Cell:
    return Cell(error=str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}")


def _run_here(job: Job, threads: int, stop: threading.Event) -> Result:
    def check(_: int) -> None:
        if stop.is_set():
            raise KeyboardInterrupt

    return run(job, threads=threads, on_stage=check)


def _run_packed(packed: bytes) -> Result:
    return dataclasses.replace(run(unpack(packed)), learner=None, model=None)  # their functions may travel one way only
