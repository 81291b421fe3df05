"""Matrices and vectors from text, workbooks, .npy and Matrix Market files."""

import itertools
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from nashlearn.applications.tables import matrix_market
from nashlearn.applications.tables.bulk import MAX_BULK_BYTES
from nashlearn.applications.tables.files import check_file, read_text
from nashlearn.applications.tables.matrix_market import MAX_ENTRIES, opens_with_banner, read_matrix_market
from nashlearn.applications.tables.notation import MINUS, Notation, is_number, quoted
from nashlearn.applications.tables.sheets import Row, Sheet, is_workbook, read_workbook, require_at_most_one, split_text
from nashlearn.core.checks import floats, require_memory
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.core.types import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SEPARATORS_BY_CERTAINTY = ";\t|, "  # a comma may be a decimal mark, and spaces may only pad
NPY_BYTES_PER_ENTRY = 16  # the file's own numbers, and their float64 copy
COMMENT = re.compile(r"[#%]( |$)")
# What stands where a number should be: $5, 3 kW, n/a, #DIV/0! or nothing. It is an error, never a label.
SPOILT_NUMBER = re.compile(
    rf"(?i)[-+{MINUS}(<>~$€£ ]*([.,]?\d.*|n/?a|nan|inf|infinity|null|none|true|false|\?|#[a-z/0]+[!?]?|)"
)


def read_matrix(path: PathLike) -> "Floats | csr_array":
    r"""Read a matrix from a text file, a workbook, a .npy file or a Matrix Market file.

    Titles above the numbers and names to their left are skipped, as is the numbering that pandas writes.

    Returns:
        A two-dimensional float64 array. It is sparse if a Matrix Market file lists coordinates.

    Raises:
        InputError: If the file cannot be read for certain. The message gives the place and the remedy.

    Examples:
        >>> from pathlib import Path
        >>> from nashlearn.applications.tables import read_matrix
        >>> _ = Path("A.csv").write_text(";x;y\nx;-2;1,5\ny;0,25;-3\n")
        >>> read_matrix("A.csv").tolist()
        [[-2.0, 1.5], [0.25, -3.0]]
    """
    array = _read_array(Path(path))
    if array.ndim != 2:
        raise InputError(f"{path} holds an array of shape {array.shape}. A matrix has rows and columns.")
    return array


def read_vector(path: PathLike, length: int | None = None) -> Floats:
    """Read one row or one column of numbers, from any file that `read_matrix` takes.

    Args:
        path: The file.
        length: How many numbers it must hold. A column may have empty rows only if this shows that none is lost.

    Raises:
        InputError: If the file cannot be read for certain, or holds anything else.
    """
    array = _read_array(Path(path), length)
    long_sides = [side for side in array.shape if side != 1]
    if len(long_sides) > 1:
        raise InputError(
            f"{path} holds {' x '.join(map(str, array.shape))} numbers, but should hold one row or one column. "
            "In a single column, write decimals with a point."
        )
    count = math.prod(array.shape)
    if length is not None and count != length:
        raise InputError(f"{path} holds {count:,} numbers, and {length:,} are needed. Look for empty or spoilt cells.")
    if not isinstance(array, np.ndarray):
        array = array.toarray()
    return array.ravel()


def _read_array(path: Path, length: int | None = None) -> "Floats | csr_array":
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return _read_npy(path)
    if suffix in matrix_market.SUFFIXES:
        return read_matrix_market(path)
    if is_workbook(path):
        return _block_of_numbers(_sheet_with_numbers(path), length)
    text = read_text(path)
    if opens_with_banner(text):
        return read_matrix_market(path)
    sheet = split_text(str(path), text, _separator(text, length))
    return _block_of_numbers(sheet, length)


def _read_npy(path: Path) -> Floats:
    check_file(path, MAX_BULK_BYTES)
    try:
        mapped = np.lib.format.open_memmap(path, mode="r")  # refuses pickles, and a header larger than the file
    except Exception as error:  # the header is a Python literal, which can fail to parse in many ways
        raise InputError(f"{path} is not a whole .npy array of numbers ({error}). Save it with numpy.save.") from None
    is_real = mapped.dtype.kind in "biuf"  # booleans, integers and floats
    if not is_real or not 0 < mapped.size <= MAX_ENTRIES:
        raise InputError(f"{path} holds {mapped.size:,} of {mapped.dtype}. Give 1 to {MAX_ENTRIES:,} real numbers.")
    require_memory(NPY_BYTES_PER_ENTRY * mapped.size, f"Reading {path}", "Use a sparse matrix in a Matrix Market file.")
    return floats(mapped, str(path))


def _sheet_with_numbers(path: Path) -> Sheet:
    sheets = [sheet for sheet in read_workbook(path) if any(map(_has_number, sheet.rows))]
    require_at_most_one(sheets, "numbers")
    if not sheets:
        return Sheet(str(path))
    return sheets[0]


def _separator(text: str, length: int | None) -> str:
    """That of the last row of numbers, unless the text is one column of `length` numbers with decimal commas."""
    lines = [line for line in map(str.strip, text.split("\n")) if line]
    if length and _may_have_decimal_commas(lines, length):
        count = sum(map(is_number, lines))
        return ";" if count == length else ","
    last_numbers = next((line for line in reversed(lines) if re.search(r"\d", line)), "")
    return next((each for each in SEPARATORS_BY_CERTAINTY if each in last_numbers), ",")


def _may_have_decimal_commas(lines: list[str], length: int) -> bool:
    if len(lines) > length + 1:  # one line may be a heading
        return False
    with_comma = [line for line in lines if "," in line]
    # If every line had a comma, they might as well be two columns.
    return 0 < len(with_comma) < len(lines) and all(map(is_number, with_comma))


def _block_of_numbers(sheet: Sheet, length: int | None) -> Floats:
    """The numbers of a sheet, without the titles above them and the labels to their left."""
    top = next((index for index, row in enumerate(sheet.rows) if not _is_heading(row)), None)
    if top is None:
        raise InputError(f"{sheet.name} holds no numbers.")
    block = sheet.starting_at(top)
    left, right = _filled_span(block.rows)
    if right - left == 1 and length is None:
        _check_single_column(sheet, top, left)
    _check_not_ragged(block, left, right)

    labels = block.column(left)
    first_row = _padded(block.rows[0], left, right)
    if _is_numbered_by_pandas(first_row, labels):
        block = block.starting_at(1)
        left += 1
    elif right - left > 1 and all(map(_is_label, labels)):
        left += 1
        if top > 0:
            _check_same_order(sheet.name, sheet.rows[top - 1][left:right], labels)
    return _read_columns(block, left, right)


def _read_columns(block: Sheet, left: int, right: int) -> Floats:
    width = right - left
    cells = [cell for row in block.rows for cell in _padded(row, left, right)]

    def error(index: int, problem: str) -> InputError:
        row, column = divmod(index, width)
        return block.error(block.row_numbers[row], left + column + 1, problem)

    values = Notation([cells], block.separator).read(cells, error)
    return values.reshape(len(block.rows), width)


def _filled_span(rows: Sequence[Row]) -> tuple[int, int]:
    """The first place that is filled in any row, and the place after the last."""
    filled = {place for row in rows for place, cell in enumerate(row) if cell != ""}
    return min(filled), max(filled) + 1


def _padded(row: Row, left: int, right: int) -> Row:
    missing = [""] * (right - len(row))
    return [*row[left:right], *missing]


def _is_label(cell: object) -> bool:
    return isinstance(cell, str) and not SPOILT_NUMBER.fullmatch(cell)


def _has_number(row: Row) -> bool:
    return any(map(is_number, row))


def _is_heading(row: Row) -> bool:
    """A title, a comment or the names of the columns."""
    if COMMENT.match(str(row[0])):
        return True
    return not _has_number(row) and any(map(_is_label, row))


def _is_numbered_by_pandas(first_row: Row, first_column: Row) -> bool:
    if first_row[0] != "" or len(first_column) <= 2:
        return False
    return _counts_up(first_row[1:]) and _counts_up(first_column[1:])


def _counts_up(cells: Row) -> bool:
    """Whether the cells read 0, 1, 2, ... or 1, 2, 3, ..."""
    counting = [str(number) for number in range(len(cells) + 1)]
    return [str(cell) for cell in cells] in (counting[:-1], counting[1:])


def _check_single_column(sheet: Sheet, top: int, place: int) -> None:
    """In a single column, a spoilt first number looks like a heading, and a lost number like an empty row."""
    column = sheet.starting_at(max(top - 1, 0))
    if top > 0:
        heading = str(column.column(place)[0])
        if not heading.startswith(("#", "%")) and _has_number(heading.split()):
            problem = f"is {quoted(heading)} a heading or a value? Write it as one of them."
            raise sheet.error(column.row_numbers[0], place + 1, problem)
    for before, after in itertools.pairwise(column.row_numbers):
        if after > before + 1:
            raise sheet.error(before + 1, place + 1, "the cell is empty. Write a number, or remove the row.")


def _check_not_ragged(block: Sheet, left: int, right: int) -> None:
    """One very long row among many short ones would be padded to far more cells than the file holds."""
    lengths = [len(row) for row in block.rows]
    if (right - left) * len(lengths) > 2 * sum(lengths):
        longest = block.row_numbers[lengths.index(max(lengths))]
        raise block.error(longest, right, "this row is much longer than others. Give all rows equal length.")


def _check_same_order(name: str, column_labels: Row, row_labels: Row) -> None:
    if list(column_labels) != list(row_labels) and set(column_labels) == set(row_labels):
        raise InputError(f"{name} lists its rows and its columns in different orders. Sort them alike.")
