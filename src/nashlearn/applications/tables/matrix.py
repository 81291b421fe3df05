"""Matrices and vectors from text, workbooks, .npy and Matrix Market files."""

import itertools
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from nashlearn.applications.tables.bulk import MAX_BYTES, MAX_ENTRIES, read_matrix_market
from nashlearn.applications.tables.notation import Notation, is_number
from nashlearn.applications.tables.sheets import (
    Sheet,
    check_file,
    is_workbook,
    only_one,
    read_text,
    read_workbook,
    split_text,
)
from nashlearn.core.checks import floats, require_memory
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.core.types import Floats

MATRIX_MARKET = (".mtx", ".mm")
# Cells that stand where a number should be. They are errors, never labels.
SPOILT = re.compile(r"(?i)[-+\u2212(<>~$€£ ]*([.,]?\d.*|n/?a|nan|inf|infinity|null|none|true|false|\?|#[a-z/0]+[!?]?|)")


def read_matrix(path: PathLike) -> Any:
    """A two-dimensional float64 array: sparse (CSR) from a Matrix Market file of coordinates, and otherwise dense."""
    array = _read(Path(path))
    if array.ndim != 2:
        raise InputError(f"{path} holds an array of shape {array.shape}. A matrix has rows and columns.")
    return array


def read_vector(path: PathLike, length: int | None = None) -> Floats:
    """One row or one column of numbers. A column may have empty rows only if its `length` shows that none is lost."""
    array = _read(Path(path), length)
    if sum(side != 1 for side in array.shape) > 1:
        raise InputError(
            f"{path} holds {' x '.join(map(str, array.shape))} numbers, but should hold one row or one column. "
            "In a single column, write decimals with a point."
        )
    if length is not None and (count := math.prod(array.shape)) != length:
        raise InputError(f"{path} holds {count:,} numbers, and {length:,} are needed. Look for empty or spoilt cells.")
    return (array if isinstance(array, np.ndarray) else array.toarray()).ravel()


def _read(path: Path, length: int | None = None) -> Any:
    if path.suffix.lower() == ".npy":
        return _from_npy(path)
    if path.suffix.lower() in MATRIX_MARKET:
        return read_matrix_market(path)
    if is_workbook(path):
        sheets = [sheet for sheet in read_workbook(path) if any(_has_number(cells) for _, cells in sheet.rows)]
        only_one(sheets, "numbers")
        return _from_sheet(sheets[0] if sheets else Sheet(str(path), []), length)
    text = read_text(path)
    if text[:14].lower() == "%%matrixmarket":
        return read_matrix_market(path)
    separator = _separator(text, length)
    return _from_sheet(Sheet(str(path), list(split_text(str(path), text, separator)), separator), length)


def _separator(text: str, length: int | None) -> str:
    """That of the last row of numbers, unless the text is one column of `length` numbers with decimal commas."""
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    with_comma = [line for line in lines if "," in line]
    # If every row had a comma, they might as well be two columns.
    if length and 0 < len(with_comma) < len(lines) <= length + 1 and all(map(is_number, with_comma)):
        return ";" if sum(map(is_number, lines)) == length else ","
    last = next((line for line in reversed(lines) if re.search(r"\d", line)), "")
    return next((each for each in ";\t|, " if each in last), ",")


def _from_npy(path: Path) -> Floats:
    check_file(path, MAX_BYTES)
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")  # refuses pickles, and a header larger than the file
    except Exception as error:  # the header is a Python literal, which can fail to parse in many ways
        raise InputError(f"{path} is not a whole .npy array of numbers ({error}). Save it with numpy.save.") from None
    if mapped.dtype.kind not in "biuf" or not 0 < mapped.size <= MAX_ENTRIES:
        raise InputError(f"{path} holds {mapped.size:,} of {mapped.dtype}. Give 1 to {MAX_ENTRIES:,} real numbers.")
    require_memory(16 * mapped.size, f"Reading {path}", "Use a sparse matrix in a Matrix Market file.")
    return floats(mapped, str(path))


def _is_label(cell: Any) -> bool:
    return isinstance(cell, str) and not SPOILT.fullmatch(cell)


def _has_number(cells: list[Any]) -> bool:
    return any(map(is_number, cells))


def _is_heading(cells: list[Any]) -> bool:
    """A title, a comment or the names of the columns."""
    if re.match(r"[#%]( |$)", str(cells[0])):
        return True
    return not _has_number(cells) and any(map(_is_label, cells))


def _counts(cells: list[Any]) -> bool:
    """Whether the cells read 0, 1, 2, ... or 1, 2, 3, ..."""
    return any(list(map(str, cells)) == [str(start + i) for i in range(len(cells))] for start in (0, 1))


def _check_column(sheet: Sheet, start: int, place: int) -> None:
    """In a single column, a lost number looks like an empty row, and a spoilt first one like a heading."""
    rows = sheet.rows[max(start - 1, 0) :]
    above = str(rows[0][1][place]) if start and place < len(rows[0][1]) else ""
    if not above.startswith(("#", "%")) and any(map(is_number, above.split())):
        raise sheet.error(rows[0][0], place + 1, f"is {above[:40]!r} a heading or a value? Write it as one of them.")
    for (before, _), (after, _) in itertools.pairwise(rows):
        if after > before + 1:
            raise sheet.error(before + 1, place + 1, "the cell is empty. Write a number, or remove the row.")


def _from_sheet(sheet: Sheet, length: int | None) -> Floats:
    """The block of numbers, without titles above it and labels to its left."""
    start = next((index for index, (_, cells) in enumerate(sheet.rows) if not _is_heading(cells)), None)
    if start is None:
        raise InputError(f"{sheet.name} holds no numbers.")
    numbers, rows = (list(part) for part in zip(*sheet.rows[start:], strict=True))
    filled = [[place for place, cell in enumerate(cells) if cell != ""] for cells in rows]
    left, right = min(places[0] for places in filled), max(places[-1] for places in filled) + 1
    if right - left == 1 and length is None:
        _check_column(sheet, start, left)
    if (right - left) * len(rows) > 2 * sum(map(len, rows)):  # too ragged to be worth padding
        row = max(range(len(rows)), key=lambda index: len(rows[index]))
        raise sheet.error(numbers[row], right, "this row is much longer than others. Give all rows equal length.")
    rows = [cells[left:right] + [""] * (right - len(cells)) for cells in rows]
    labels = [cells[0] for cells in rows]
    if labels[0] == "" and len(rows) > 2 and _counts(rows[0][1:]) and _counts(labels[1:]):  # as pandas writes
        numbers, rows, left = numbers[1:], [cells[1:] for cells in rows[1:]], left + 1
    elif all(map(_is_label, labels)) and right - left > 1:
        headings = sheet.rows[start - 1][1][left + 1 : right] if start else labels
        if headings != labels and set(headings) == set(labels):
            raise InputError(f"{sheet.name} lists its rows and its columns in different orders. Sort them alike.")
        rows, left = [cells[1:] for cells in rows], left + 1
    cells, width = [cell for row in rows for cell in row], len(rows[0])

    def error(index: int, problem: str) -> InputError:
        return sheet.error(numbers[index // width], left + index % width + 1, problem)

    return Notation([cells], sheet.separator).read(cells, error).reshape(len(rows), width)
