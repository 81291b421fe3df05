"""The one place where a data file becomes text."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from nashlearn.core.errors import InputError

ENCODING = "utf-8-sig"  # UTF-8, with or without the byte-order mark that Excel writes
MEGABYTE = 10**6
MAX_TEXT_BYTES = 100 * MEGABYTE  # as Python strings, its cells take over ten times as much
USE_SMALLER = "Use a smaller table, or pass the data from Python."


def check_file(path: Path, max_bytes: int, remedy: str = USE_SMALLER) -> None:
    """Refuse a file that does not exist, or is too large."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, not a file.")
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    size = path.stat().st_size
    if size > max_bytes:
        raise InputError(
            f"{path} has {size / MEGABYTE:,.0f} MB, and the limit is {max_bytes / MEGABYTE:,.0f} MB. {remedy}"
        )


@contextlib.contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Explain any failure to read `path` as text."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as .xlsx.') from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    with decoding(path), path.open(encoding=ENCODING) as file:
        yield file


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    check_file(path, max_bytes)
    with open_text(path) as file:
        return file.read()
