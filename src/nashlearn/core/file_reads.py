"""Find out which of the user's files a piece of Python reads, through Python's audit events."""

import contextlib
import functools
import hashlib
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from nashlearn.core.origins import is_library_file

_watchers: list[set[str]] = []  # the paths seen by each open `files_read`, innermost last


@contextlib.contextmanager
def files_read(wanted: bool) -> Iterator[set[str]]:
    """Gives a set, which at the end holds a digest of each of the user's files that Python read meanwhile.

    An audit hook can never be removed, so none is added until this is `wanted`.
    """
    if wanted:
        _start_watching()
    paths: set[str] = set()
    digests: set[str] = set()
    _watchers.append(paths)
    try:
        yield digests
    finally:
        _watchers.pop()
    for path in paths:
        with contextlib.suppress(OSError):
            if Path(path).is_file() and not is_library_file(path):
                digests.add(file_digest(path))


def file_digest(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def _start_watching() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _watchers:
        return
    if event == "open":
        path, _, flags = arguments
        if not flags & os.O_WRONLY:
            _note([path])
    elif event == "subprocess.Popen":  # a program, and the scripts and data on its command line
        _, command_line, *_ = arguments
        for part in command_line:
            _note([part, *str(part).split()])


def _note(paths: Iterable[object]) -> None:
    _watchers[-1].update(os.fsdecode(path) for path in paths if isinstance(path, str | bytes | os.PathLike))
