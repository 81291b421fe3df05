"""Named columns from a text file, a workbook, a DataFrame or a dictionary."""

import difflib
import itertools
import math
import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nashlearn.applications.tables.notation import Notation
from nashlearn.applications.tables.sheets import Row, Sheet, is_workbook, only_one, read_text, read_workbook, split_text
from nashlearn.core.checks import Floats, Integers
from nashlearn.core.errors import InputError

HEADER_ROWS = 50  # the header is looked for in this many rows that are not empty
SEPARATORS = ",;\t| "
TOTAL = re.compile(r"(?i)(grand )?(totals?|totale|totaal|sum|summe|suma|somme|gesamt)\W*")


class Table:
    """Columns by the names that were asked for. Rows are counted from 0; messages give the file's own numbers."""

    def __init__(self, sheet: Sheet, places: Mapping[str, int], labels: Sequence[str] = ()) -> None:
        self.sheet, self.columns = sheet, list(places)
        self._cells = {
            name: [cells[place] if place < len(cells) else "" for _, cells in sheet.rows]
            for name, place in places.items()
        }
        self._notation = Notation([self._cells[name] for name in places if name not in labels], sheet.separator)

    def __len__(self) -> int:
        return len(self.sheet.rows)

    def __contains__(self, column: str) -> bool:
        return column in self._cells

    @property
    def name(self) -> str:
        return self.sheet.name

    def error(self, row: int, column: str, problem: str) -> InputError:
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
            for row in np.flatnonzero(broken):
                raise self.error(row, column, f"it must be {words} {limit:g}, not {values[row]:g}.")
        return values

    def texts(self, column: str, *, allow_empty: bool = False) -> list[str]:
        texts = [_text(cell) for cell in self._cells[column]]
        if not allow_empty and "" in texts:
            raise self.error(
                texts.index(""), column, "the cell is empty. Fill it in, even if it repeats the one above."
            )
        return texts

    def groups(self, *columns: str) -> tuple[list[str], Integers]:
        """The distinct names in `columns` in order of appearance, and for each column each row's index among them.

        Names that are almost equal, such as North and "north.", are refused: they may be one thing or two.
        """
        texts = [text for row in zip(*map(self.texts, columns), strict=True) for text in row]
        indices = {name: index for index, name in enumerate(dict.fromkeys(texts))}
        first: dict[str, str] = {}
        for name in indices:
            bare = "".join(filter(str.isprintable, " ".join(unicodedata.normalize("NFKC", name).casefold().split())))
            if (other := first.setdefault(bare.rstrip("."), name)) != name:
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
    header = _Header(spellings, columns, optional)
    sheet = _from_file(Path(source), header) if isinstance(source, str | os.PathLike) else _from_columns(source)
    start = header.find(sheet)
    number, headings = sheet.rows[start][0], [_text(cell) for cell in sheet.rows[start][1]]
    body = Sheet(sheet.name, sheet.rows[start + 1 :], sheet.separator)
    if not body.rows:
        raise InputError(f"{sheet.name} has a header and no rows below it.")
    width = max(place + 1 for place, heading in enumerate(headings) if heading)
    for row, cells in body.rows if sheet.separator else ():
        if len(cells) > len(headings) and any(cells[width:]):
            remedy = f"Put quotes around cells that contain {sheet.separator!r}, such as names or decimal numbers."
            raise sheet.error(row, width + 1, f"the row has more cells than the header in row {number}. {remedy}")
    where = f"{sheet.name}, row {number}" if number >= 0 else sheet.name
    return Table(body, header.places(headings, others, where), labels)


class _Header:
    """The columns that are wanted, each with the headings that it may have."""

    def __init__(
        self, spellings: Mapping[str, Sequence[str]], required: Sequence[str], optional: Sequence[str]
    ) -> None:
        self.keys = {name: {_key(each) for each in names} for name, names in spellings.items()}
        self.required, self.optional = list(required), list(optional)

    def matches(self, cells: Sequence[Any]) -> list[str]:
        present = {_key(cell) for cell in cells}
        return [name for name, keys in self.keys.items() if keys & present]

    def score(self, rows: Iterable[Row]) -> tuple[bool, int, int]:
        """For the row that is most like the header: whether it will do, how many columns it names, minus its index."""
        found = [self.matches(cells) for _, cells in itertools.islice(rows, HEADER_ROWS)]
        scores = [(bool(names) and set(self.required) <= set(names), len(names), -i) for i, names in enumerate(found)]
        return max(scores, default=(False, 0, 0))

    def find(self, sheet: Sheet) -> int:
        if not sheet.rows:
            raise InputError(f"{sheet.name} is empty.")
        complete, _, index = self.score(sheet.rows)
        if not complete and self.keys:
            cells = sheet.rows[-index][1]
            missing = [name for name in self.required or self.keys if name not in self.matches(cells)]
            seen = ", ".join(repr(_text(cell)[:40]) for cell in cells[:12])
            raise InputError(
                f"{sheet.name} has no column {missing[0]!r}. Its header seems to be: {seen}. "
                f"It needs a header with: {', '.join(self.required or self.keys)}."
            )
        return -index

    def places(self, headings: list[str], others: bool, where: str) -> dict[str, int]:
        places: dict[str, int] = {}
        keys = [_key(heading) for heading in headings]
        for name, known in self.keys.items():
            found = [place for place, key in enumerate(keys) if key in known]
            if others:  # x+ and x- are different features
                found = [place for place in found if headings[place] == name] or found
            if len(found) > 1:
                raise InputError(f"{where}: columns {found[0] + 1} and {found[1] + 1} are both {name!r}. Rename one.")
            places |= dict.fromkeys([name], found[0]) if found else {}
        taken = set(places.values())
        absent = {_key(name): name for name in self.optional if name not in places}
        for place, heading in enumerate(headings):
            if not heading or place in taken:
                continue
            # Ignoring a misspelt optional column would silently change the answer.
            close = [key for key in absent if keys[place].startswith(key) or keys[place].endswith(key)]
            for key in close or difflib.get_close_matches(keys[place], absent, n=1, cutoff=0.85):
                raise InputError(f"{where}: is {heading!r} the column {absent[key]!r}? Name it so, or less alike.")
            if others and places.setdefault(heading, place) != place:
                raise InputError(f"{where}: two columns are named {heading!r}. Rename one.")
        return dict(sorted(places.items(), key=lambda item: item[1]))


def _from_file(path: Path, header: _Header) -> Sheet:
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


def _text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return unicodedata.normalize("NFC", str(cell).strip())


def _key(heading: Any) -> str:
    """A heading without its letter case, its punctuation and a unit in brackets."""
    text = re.sub(r"(?<=.)[(\[][^(\[]*[)\]]\s*$", "", unicodedata.normalize("NFKC", _text(heading)[:200]).casefold())
    return "".join(filter(str.isalnum, text)) or text
