"""Named columns from a text file, a workbook, a DataFrame or a dictionary."""

import math
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nashlearn.applications.tables.header import Header, as_text
from nashlearn.applications.tables.notation import Notation
from nashlearn.applications.tables.sheets import Sheet, is_workbook, only_one, read_text, read_workbook, split_text
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats, Integers

SEPARATORS = ",;\t| "
TOTAL = re.compile(r"(?i)(grand )?(totals?|totale|totaal|sum|summe|suma|somme|gesamt)\W*")


class Table:
    """Columns by the names that were asked for. Rows are counted from 0; messages give the file's own numbers."""

    def __init__(self, sheet: Sheet, places: Mapping[str, int], headings: Sequence[str] = ()) -> None:
        self.sheet, self.columns = sheet, list(places)
        self.headings = {name: headings[place] if headings else name for name, place in places.items()}  # as written
        self._cells = {
            name: [cells[place] if place < len(cells) else "" for _, cells in sheet.rows]
            for name, place in places.items()
        }
        self._notation = Notation(list(self._cells.values()), sheet.separator)

    def __len__(self) -> int:
        return len(self.sheet.rows)

    def __contains__(self, column: str) -> bool:
        return column in self._cells

    @property
    def name(self) -> str:
        return self.sheet.name

    def error(self, row: int | np.integer, column: str, problem: str) -> InputError:
        """An error to raise, which names the file, row and column before `problem`."""
        return self.sheet.error(self.sheet.rows[row][0], column, problem)

    def cells(self, column: str) -> list[Any]:
        """The cells as they came: text, or a workbook's numbers, times and dates. An empty cell is ""."""
        return self._cells[column]

    def numbers(
        self, column: str, *, at_least: float = -math.inf, above: float = -math.inf, at_most: float = math.inf
    ) -> Floats:
        values = self._notation.read(self._cells[column], lambda row, problem: self.error(row, column, problem))
        for row in (0, len(self) - 1):
            labelled = any(isinstance(cell, str) and TOTAL.fullmatch(cell) for cell in self.sheet.rows[row][1])
            if (
                labelled
                and len(self) > 1
                and values[row]
                and math.isclose(2 * values[row], values.sum(), rel_tol=0.005)
            ):
                raise self.error(row, column, "this row holds the totals of the others. Remove it.")
        rules = (("at least", at_least, values < at_least), ("above", above, values <= above))
        for words, limit, broken in (*rules, ("at most", at_most, values > at_most)):
            for bad in np.flatnonzero(broken):
                raise self.error(bad, column, f"it must be {words} {limit:g}, not {values[bad]:g}.")
        return values

    def texts(self, column: str, *, allow_empty: bool = False) -> list[str]:
        texts = [as_text(cell) for cell in self._cells[column]]
        self._notation.ignore(self._cells[column])
        if not allow_empty and "" in texts:
            raise self.error(
                texts.index(""), column, "the cell is empty. Fill it in, even if it repeats the one above."
            )
        return texts

    def groups(self, *columns: str, any_case: bool = False) -> tuple[list[str], Integers]:
        """The distinct names in `columns` in order of appearance, and for each column each row's index among them.

        Names that are almost equal, such as North and "north.", are refused: they may be one thing or two.
        With `any_case`, those that differ in letter case alone are one name.
        """
        texts = [text for row in zip(*map(self.texts, columns), strict=True) for text in row]
        if any_case:
            spelt: dict[str, str] = {}
            texts = [spelt.setdefault(text.casefold(), text) for text in texts]
        indices = {name: index for index, name in enumerate(dict.fromkeys(texts))}
        first: dict[str, str] = {}
        for name in indices:
            bare = "".join(filter(str.isprintable, " ".join(unicodedata.normalize("NFKC", name).casefold().split())))
            if (other := first.setdefault(re.sub(r"^0+(?=\d)|\.0*$", "", bare), name)) != name:
                row, column = divmod(texts.index(name), len(columns))
                raise self.error(
                    row, columns[column], f"is {name!r} the same as {other!r}? Spell both alike, or less so."
                )
        return list(indices), np.array([indices[text] for text in texts]).reshape(len(self), -1).T


def read_table(
    source: Any,
    columns: Sequence[str] = (),
    optional: Sequence[str] = (),
    *,
    aliases: Mapping[str, Sequence[str]] | None = None,
    labels: Sequence[str] = (),
    others: bool = False,
) -> Table:
    """Read `columns`, and those of `optional` that exist, from a path, a DataFrame or a dictionary of columns.

    Headings match whatever their letter case, spaces, underscores and units in brackets.

    Args:
        aliases: Other headings that a column may have.
        labels: Optional columns that only name things, so that nothing is lost if one is overlooked.
        others: Also keep every other column that has a heading, under that heading.
    """
    spellings = {name: [name, *(aliases or {}).get(name, ())] for name in (*columns, *optional, *labels)}
    header = Header(spellings, columns, optional)
    sheet = _from_file(Path(source), header) if isinstance(source, str | os.PathLike) else _from_columns(source)
    start = header.find(sheet)
    number, headings = sheet.rows[start][0], [as_text(cell) for cell in sheet.rows[start][1]]
    body = Sheet(sheet.name, sheet.rows[start + 1 :], sheet.separator)
    if not body.rows:
        raise InputError(f"{sheet.name} has a header and no rows below it.")
    width = max(place + 1 for place, heading in enumerate(headings) if heading)
    for row, cells in body.rows if sheet.separator else ():
        if len(cells) > len(headings) and any(cells[width:]):
            remedy = f"Put quotes around cells that contain {sheet.separator!r}, such as names or decimal numbers."
            raise sheet.error(row, width + 1, f"the row has more cells than the header in row {number}. {remedy}")
        if len(cells) < len(headings) and sheet.separator == " ":
            raise sheet.error(row, len(cells) + 1, "a cell is missing, and spaces do not show which. Use commas.")
    where = f"{sheet.name}, row {number}" if number >= 0 else sheet.name
    return Table(body, header.places(headings, others, where), headings)


def _from_file(path: Path, header: Header) -> Sheet:
    """The sheet, or the way to split the text, in which the header shows best."""
    if is_workbook(path):
        sheets = read_workbook(path)
        only_one([sheet for sheet in sheets if header.score(sheet.rows)[0]], "the columns")
        return max(sheets, key=lambda sheet: header.score(sheet.rows)[:2], default=Sheet(str(path), []))
    text = read_text(path)
    opening = text[:1_000_000].replace('"', "")  # quotes can be judged only once the separator is known

    def score(separator: str) -> tuple[bool, int]:
        return header.score(split_text(str(path), opening, separator))[:2]

    separator = max([each for each in SEPARATORS if each in opening] or [","], key=score)
    separator = separator if score(separator) > score(",") else ","  # a single column has no separator
    return Sheet(str(path), list(split_text(str(path), text, separator)), separator)


def _from_columns(source: Any) -> Sheet:
    import pandas as pd

    if not isinstance(source, pd.DataFrame | Mapping | list):
        raise InputError(f"A table is a path, a DataFrame or a dictionary of columns, not {type(source).__name__}.")
    try:
        frame = pd.DataFrame(dict(source) if isinstance(source, Mapping) else source)
    except (TypeError, ValueError) as error:
        raise InputError(f"The columns of the table must be flat lists of equal length ({error}).") from None
    if frame.index.name is not None and frame.index.name not in frame:
        frame = frame.reset_index()
    rows = frame.astype(object).where(frame.notna(), "").to_numpy().tolist()
    rows = [[cell.strip() if isinstance(cell, str) else cell for cell in row] for row in rows]
    return Sheet("The table", [(-1, list(frame.columns)), *enumerate(rows)], ",")
