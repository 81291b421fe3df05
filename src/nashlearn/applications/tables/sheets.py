"""A text file or a workbook as rows of cells."""

import contextlib
import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nashlearn.core.errors import InputError

MAX_TEXT_BYTES = 100_000_000
MAX_WORKBOOK_BYTES = 50_000_000  # unpacked
MAX_CELLS = 5_000_000
WORKBOOKS = (".xlsx", ".xlsm")
SMALLER = "Use a smaller table, or pass the data from Python."

Row = tuple[int, list[Any]]  # its number in the file, and its cells; an empty cell is ""


@dataclass(frozen=True)
class Sheet:
    """The rows that are not empty. `separator` is None in a workbook."""

    name: str
    rows: list[Row]
    separator: str | None = None

    def error(self, row: int, column: object, problem: str) -> InputError:
        return InputError(f"{self.name}, row {row}, column {column!r}: {problem}")


def check_file(path: Path, limit: int, remedy: str = SMALLER) -> int:
    """The size of a file that exists and is within the limit."""
    if not path.is_file():
        raise InputError(f"{path} is a folder, not a file." if path.is_dir() else f"There is no file {path}.")
    if (size := path.stat().st_size) > limit:
        raise InputError(f"{path} has {size / 1e6:,.0f} MB, and the limit is {limit / 1e6:,.0f} MB. {remedy}")
    return size


@contextlib.contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Explain a file that cannot be read as text."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as .xlsx.') from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    check_file(path, limit)
    with decoding(path):
        return path.read_text(encoding="utf-8-sig")


def split_text(name: str, text: str, separator: str) -> Iterator[Row]:
    """The rows of a text. The separator " " stands for any run of spaces and tabs."""
    if separator == " ":
        text = text.replace("\t", " ")
    if _too_many_cells(text, separator):
        raise InputError(f"{name} has more than {MAX_CELLS:,} cells, which is the limit. {SMALLER}")
    lines = io.StringIO(text)
    reader = csv.reader(
        map(str.strip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    row = 1
    try:
        for cells in reader:
            # A quote that is never closed would swallow the rows below it.
            if reader.line_num > row and any(x.count(separator) >= max(len(cells) - 1, 1) for x in _later_lines(cells)):
                raise csv.Error("a quote is opened and not closed on the same row")
            if any(cells := [cell.strip() for cell in cells]):
                yield row, cells
            row = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, row {row}: {error}. Check its quotes.") from None


def _too_many_cells(text: str, separator: str) -> bool:
    if text.count(separator) + text.count("\n") <= MAX_CELLS:
        return False
    return separator != " " or any(itertools.islice(re.finditer(r"\S+", text), MAX_CELLS, None))


def _later_lines(cells: list[str]) -> list[str]:
    return [line for cell in cells for line in cell.split("\n")[1:]]


def is_workbook(path: Path) -> bool:
    return _sheet_of(path)[0].suffix.lower() in WORKBOOKS


def _sheet_of(path: Path) -> tuple[Path, str | None]:
    """book.xlsx#Units names one sheet of a workbook."""
    book, _, sheet = path.name.rpartition("#")
    return (path.with_name(book), sheet) if book.lower().endswith(WORKBOOKS) else (path, None)


def read_workbook(path: Path) -> list[Sheet]:
    """The sheets that hold anything. A formula gives the value that was saved with it."""
    import openpyxl

    path, chosen = _sheet_of(path)
    check_file(path, MAX_WORKBOOK_BYTES)
    try:
        with zipfile.ZipFile(path) as archive:  # zipfile never unpacks more than an entry declares
            if sum(entry.file_size for entry in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise InputError(f"{path} unpacks to more than {MAX_WORKBOOK_BYTES // 10**6} MB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # it warns of styles that it drops
            pages = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets
            wanted = [page for page in pages if chosen is None or page.title.casefold() == chosen.casefold()]
            if not wanted:
                raise InputError(f"{path} has no sheet {chosen!r}. It has: {', '.join(page.title for page in pages)}.")
            sheets = []
            for page in wanted:
                page.reset_dimensions()  # the stated size of a sheet is often wrong
                name = f"{path}#{page.title}" if len(pages) > 1 else str(path)
                sheets.append(Sheet(name, list(_filled(name, page.iter_rows(values_only=True)))))
    except InputError:
        raise
    except Exception as error:  # a damaged workbook can fail anywhere in zipfile, the XML parser or openpyxl
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again as .xlsx or CSV.") from None
    return [sheet for sheet in sheets if sheet.rows]


def _filled(name: str, rows: Iterable[Sequence[Any]]) -> Iterator[Row]:
    count = 0
    for number, row in enumerate(rows, 1):
        if (count := count + (len(row) or 1)) > MAX_CELLS:
            raise InputError(f"{name} spans more than {MAX_CELLS:,} cells, which is the limit. {SMALLER}")
        cells = ["" if cell is None else cell.strip() if isinstance(cell, str) else cell for cell in row]
        if cells.count("") < len(cells):
            yield number, cells


def only_one(sheets: list[Sheet], what: str) -> None:
    if len(sheets) > 1:
        raise InputError(f"Both {sheets[0].name} and {sheets[1].name} hold {what}. Name one of them in that form.")
