"""Numbers as people write them: 1.5 or 1,5, and 1,234.5 or 1.234,5."""

import contextlib
import decimal
import functools
import math
import numbers
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats

GAPS = "\u00a0\u202f\u2009'\u2019"  # spaces that do not break, and Swiss apostrophes, between thousands
AMBIGUOUS = r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}"


def _pattern(mark: str, *, needs_mark: bool = False) -> str:
    """A number with this decimal mark. `needs_mark` leaves out those that say nothing about the convention."""
    other = "," if mark == "." else "."
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}{GAPS}]\d{{3}})+(?:[{mark}]\d*)?"
    number = rf"[-+\u2212]?(?:{grouped}|(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+\u2212]?\d+)?)"
    return rf"(?m)^(?=.*[.,])(?!{AMBIGUOUS}$){number}$" if needs_mark else number


WRITTEN = {mark: re.compile(_pattern(mark)) for mark in ".,"}
TELLING = {mark: re.compile(_pattern(mark, needs_mark=True)) for mark in ".,"}
PLAIN = {
    ".": str.maketrans("\u2212", "-", "," + GAPS),
    ",": str.maketrans("\u2212,", "-.", "." + GAPS),
}


def is_number(cell: Any) -> bool:
    if isinstance(cell, str):
        return any(pattern.fullmatch(cell) for pattern in WRITTEN.values())
    return isinstance(cell, numbers.Real | decimal.Decimal) and not isinstance(cell, bool)


class Notation:
    """How one file writes numbers. Only 1.234 and 1,234 depend on it: they follow the file's other numbers.

    Where those settle nothing, 1.234 has a decimal point if `separator` is a comma or a space. Otherwise it is refused.
    """

    def __init__(self, columns: Sequence[Sequence[Any]], separator: str | None) -> None:
        self.columns, self.separator = columns, separator

    @functools.cached_property
    def marks(self) -> list[str]:
        """The decimal marks that the file is seen to use."""
        texts = [_joined(column) for column in self.columns]
        telling = [text for text in texts if "." in text or "," in text]
        return [mark for mark in ".," if any(TELLING[mark].search(text) for text in telling)]

    def ignore(self, column: Sequence[Any]) -> None:
        """Take no evidence from a column of names, where 1.1 is not a number."""
        self.columns = [each for each in self.columns if each is not column]
        vars(self).pop("marks", None)

    def _settled(self, written: str) -> str | None:
        """The decimal mark, for a number in which `written` stands before the last three digits."""
        if not self.marks and written == "." and self.separator in (",", " "):
            return "."
        return self.marks[0] if len(self.marks) == 1 else None

    def read(self, cells: Sequence[Any], error: Callable[[int, str], InputError]) -> Floats:
        """Finite numbers. `error` names the place of a cell from its index."""
        text = _joined(cells)
        plain = "_" not in text and ("." not in text or self._settled(".") == ".")
        if plain and set(map(type, cells)) <= {str, int, float}:
            with contextlib.suppress(ValueError, OverflowError):  # the loop below finds the cell and the reason
                if np.isfinite(values := np.fromiter(map(float, cells), float, len(cells))).all():
                    return values
        values = np.empty(len(cells))
        for index, cell in enumerate(cells):
            try:
                values[index] = self._number(cell)
            except InputError as problem:
                raise error(index, str(problem)) from None
        return values

    def _number(self, cell: Any) -> float:
        if isinstance(cell, str) and not cell:
            raise InputError("the cell is empty. Write a number; an empty cell is not read as 0.")
        if not is_number(cell):
            raise InputError(f"{str(cell)[:40]!r} is not a number. Write a number alone, without units.")
        value = float(self._plain(cell) if isinstance(cell, str) else str(cell) if isinstance(cell, int) else cell)
        if not math.isfinite(value):
            raise InputError(f"{str(cell)[:40]!r} is not a finite number. Replace it.")
        return value

    def _plain(self, cell: str) -> str:
        readings = {mark: cell.translate(PLAIN[mark]) for mark in ".," if WRITTEN[mark].fullmatch(cell)}
        if len(set(readings.values())) == 1:
            return readings.popitem()[1]
        if (mark := self._settled(cell[-4])) is None:
            raise InputError(
                f"{cell!r} may mean {cell.replace(',', '.')} or {cell[:-4] + cell[-3:]}, and the file's other numbers "
                f"do not settle which. Write {cell}0 for the first or {cell[:-4] + cell[-3:]} for the second."
            )
        return readings[mark]


def _joined(cells: Sequence[Any]) -> str:
    return "\n".join([cell for cell in cells if isinstance(cell, str)])
