"""Find a table's header, and the wanted columns in it."""

import difflib
import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nashlearn.applications.tables.sheets import Row, Sheet
from nashlearn.core.errors import InputError

HEADER_ROWS = 50  # the header is looked for in this many rows that are not empty


class Header:
    """The columns that are wanted, each with the headings that it may have."""

    def __init__(
        self, spellings: Mapping[str, Sequence[str]], required: Sequence[str], optional: Sequence[str]
    ) -> None:
        self.keys = {name: {_key(each) for each in names} for name, names in spellings.items()}
        self.required, self.optional = list(required), list(optional)

    def matches(self, cells: Sequence[Any]) -> list[str]:
        present = {_key(cell) for cell in cells}
        return [name for name, keys in self.keys.items() if keys & present]

    def score(self, rows: Iterable[Row]) -> tuple[bool, int, int, int]:
        """For the row most like the header: whether it will do, the columns it names, its cells, minus its index."""
        scores = [(False, 0, 0, 0)]
        for index, (_, cells) in enumerate(itertools.islice(rows, HEADER_ROWS)):
            if names := self.matches(cells):
                scores.append((set(self.required) <= set(names), len(names), len(cells) - cells.count(""), -index))
        return max(scores)

    def find(self, sheet: Sheet) -> int:
        if not sheet.rows:
            raise InputError(f"{sheet.name} is empty.")
        complete, _, _, index = self.score(sheet.rows)
        if not complete and self.keys:
            cells = sheet.rows[-index][1]
            missing = [name for name in self.required or self.keys if name not in self.matches(cells)]
            seen = ", ".join(repr(as_text(cell)[:40]) for cell in cells[:12])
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
            if any(headings[place] != name and headings[place] in self.keys for place in found) or others:
                found = [place for place in found if headings[place] == name] or found  # x+ and x- are two features
            if len(found) > 1:
                raise InputError(f"{where}: columns {found[0] + 1} and {found[1] + 1} are both {name!r}. Rename one.")
            for other in (other for other, place in places.items() if [place] == found):
                raise InputError(f"{where}: {other!r} and {name!r} both mean the column {found[0] + 1}. Use it once.")
            if found:
                places[name] = found[0]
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


def as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return unicodedata.normalize("NFC", str(cell).strip())


def _key(heading: Any) -> str:
    """A heading without its letter case, its punctuation and a unit in brackets."""
    text = re.sub(r"(?<=.)[(\[][^(\[]*[)\]]\s*$", "", unicodedata.normalize("NFKC", as_text(heading)[:200]).casefold())
    return "".join(filter(str.isalnum, text)) or text
