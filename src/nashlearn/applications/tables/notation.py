"""Numbers as people write them: 1.5 or 1,5, and 1,234.5 or 1.234,5."""

import decimal
import functools
import math
import numbers
import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np

from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats

QUOTED_LENGTH = 40  # a message shows this much of a cell
MINUS = "\u2212"  # as typeset
THOUSANDS_GAPS = "\u00a0\u202f\u2009'\u2019"  # spaces that do not break, and Swiss apostrophes
SIGN = rf"[-+{MINUS}]?"
AMBIGUOUS = rf"{SIGN}[1-9]\d{{0,2}}[.,]\d{{3}}"  # 1.234 and 1,234


class Convention:
    """One way to write numbers: a decimal mark, with the other mark between thousands.

    Attributes:
        number: Matches any number that is written this way.
        evidence: Finds a line with a number that can only have been written this way.
        to_python: A translation into what `float` reads.
    """

    def __init__(self, mark: str, thousands: str) -> None:
        grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}{THOUSANDS_GAPS}]\d{{3}})+(?:[{mark}]\d*)?"
        ungrouped = rf"(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE]{SIGN}\d+)?"
        number = rf"{SIGN}(?:{grouped}|{ungrouped})"
        self.number = re.compile(number)
        self.evidence = re.compile(rf"(?m)^(?=.*[.,])(?!{AMBIGUOUS}$){number}$")
        self.to_python = str.maketrans(MINUS + mark, "-.", thousands + THOUSANDS_GAPS)


CONVENTIONS = {".": Convention(".", thousands=","), ",": Convention(",", thousands=".")}


def is_number(cell: object) -> bool:
    if isinstance(cell, str):
        return any(convention.number.fullmatch(cell) for convention in CONVENTIONS.values())
    return isinstance(cell, numbers.Real | decimal.Decimal) and not isinstance(cell, bool)


def as_text(cell: object) -> str:
    """A cell as a name. A workbook's 7.0 is the name 7."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return unicodedata.normalize("NFC", str(cell).strip())


def quoted(cell: object) -> str:
    """A cell as a message shows it."""
    return repr(str(cell)[:QUOTED_LENGTH])


class Notation:
    """How one file writes numbers. Only 1.234 and 1,234 depend on it: they follow the file's other numbers.

    Where those settle nothing, 1.234 has a decimal point if `separator` is a comma or a space. Otherwise it is refused.
    """

    def __init__(self, columns: Sequence[Sequence[object]], separator: str | None) -> None:
        self._columns = columns
        self._separator = separator

    def ignore(self, column: Sequence[object]) -> None:
        """Take no evidence from a column of names, where 1.1 is not a number."""
        self._columns = [each for each in self._columns if each is not column]
        vars(self).pop("_marks_seen", None)

    def read(self, cells: Sequence[object], error: Callable[[int, str], InputError]) -> Floats:
        """Finite numbers. `error` makes the exception for a cell, from its index and what is wrong with it."""
        values = self._read_at_once(cells)
        if values is not None:
            return values
        values = np.empty(len(cells))
        for index, cell in enumerate(cells):
            try:
                values[index] = self._read_cell(cell)
            except InputError as problem:
                raise error(index, str(problem)) from None
        return values

    def _read_at_once(self, cells: Sequence[object]) -> Floats | None:
        """The numbers, in the usual case that Python reads each cell as the file means it."""
        text = _joined(cells)
        if "_" in text:  # Python reads 1_0 as 10
            return None
        if "." in text and self._decimal_mark(".") != ".":
            return None
        if not set(map(type, cells)) <= {str, int, float}:
            return None
        try:
            values = np.array(cells, dtype=object).astype(float)
        except (ValueError, OverflowError):
            return None
        if not np.isfinite(values).all():
            return None
        return values

    def _read_cell(self, cell: object) -> float:
        if isinstance(cell, str) and not cell:
            raise InputError("the cell is empty. Write a number; an empty cell is not read as 0.")
        if not is_number(cell):
            raise InputError(f"{quoted(cell)} is not a number. Write a number alone, without units.")
        if isinstance(cell, str):
            value = float(self._in_python_notation(cell))
        elif isinstance(cell, int):
            value = float(str(cell))  # a huge one becomes infinite, where float(cell) would raise
        else:
            assert isinstance(cell, numbers.Real | decimal.Decimal)
            value = float(cell)
        if not math.isfinite(value):
            raise InputError(f"{quoted(cell)} is not a finite number. Replace it.")
        return value

    def _in_python_notation(self, cell: str) -> str:
        readings = {
            mark: cell.translate(convention.to_python)
            for mark, convention in CONVENTIONS.items()
            if convention.number.fullmatch(cell)
        }
        distinct = set(readings.values())
        if len(distinct) == 1:
            return distinct.pop()
        written = "." if "." in cell else ","
        mark = self._decimal_mark(written)
        if mark is None:
            fraction = cell.replace(written, ".")
            thousands = cell.replace(written, "")
            raise InputError(
                f"{cell!r} may mean {fraction} or {thousands}, and the file's other numbers do not settle which. "
                f"Write {cell}0 for the first or {thousands} for the second."
            )
        return readings[mark]

    def _decimal_mark(self, written: str) -> str | None:
        """The file's decimal mark, for a number with `written` before its last three digits. None if it is open."""
        if len(self._marks_seen) == 1:
            return self._marks_seen[0]
        if not self._marks_seen and written == "." and self._separator in (",", " "):
            return "."
        return None

    @functools.cached_property
    def _marks_seen(self) -> list[str]:
        texts = [text for text in map(_joined, self._columns) if "." in text or "," in text]
        return [mark for mark, convention in CONVENTIONS.items() if any(map(convention.evidence.search, texts))]


def _joined(cells: Sequence[object]) -> str:
    """The cells that hold text, one to a line, so that one search covers them all."""
    return "\n".join([cell for cell in cells if isinstance(cell, str)])
