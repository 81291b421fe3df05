"""Find a table's header, and the wanted columns in it."""

import difflib
import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from nashlearn.applications.tables.notation import as_text, quoted
from nashlearn.applications.tables.sheets import Row, Sheet
from nashlearn.core.errors import InputError

HEADER_ROWS = 50  # the header is looked for in this many rows, which leaves room for titles and notes above it
MAX_HEADING_LENGTH = 200  # the rest of a cell is not compared, so that a huge one costs no time
MISSPELLING_SIMILARITY = 0.85  # by difflib's ratio: about one wrong letter in seven
QUOTED_HEADINGS = 12  # as many as fit in a message
BRACKETED_UNIT = re.compile(r"(?<=.)[(\[]([^(\[]*)[)\]]\s*$")


class Match(NamedTuple):
    """How much a row looks like the header. The greater of two is the better."""

    complete: bool = False  # whether it names every required column
    named_columns: int = 0


@dataclass(frozen=True)
class Header:
    """The columns that a reader asks for. The fields are the arguments of `read_table`."""

    required: Sequence[str]
    optional: Sequence[str]
    labels: Sequence[str]
    aliases: Mapping[str, Sequence[str]]
    others: bool

    @functools.cached_property
    def keys(self) -> dict[str, set[str]]:
        """For each column, the keys of the headings that it may have."""
        names = [*self.required, *self.optional, *self.labels]
        return {name: {_key(heading) for heading in (name, *self.aliases.get(name, ()))} for name in names}

    def best_match(self, sheet: Sheet) -> Match:
        return max(map(self._match, sheet.rows[:HEADER_ROWS]), default=Match())

    def find(self, sheet: Sheet) -> int:
        """The index of the header among the rows of the sheet."""
        if not sheet.rows:
            raise InputError(f"{sheet.name} is empty.")
        row = max(sheet.rows[:HEADER_ROWS], key=self._rank)
        if self.keys and not self._match(row).complete:
            raise self._missing_column(sheet.name, row)
        return sheet.rows.index(row)

    def _rank(self, row: Row) -> tuple[Match, int]:
        """A title may name a column too, but it fills fewer cells than the header."""
        match = self._match(row)
        if not match.named_columns:
            return match, 0
        return match, len(row) - row.count("")

    def _match(self, row: Row) -> Match:
        named = self._named_in(row)
        return Match(bool(named) and named.issuperset(self.required), len(named))

    def _named_in(self, row: Row) -> set[str]:
        present = {_key(cell) for cell in row}
        return {name for name, keys in self.keys.items() if keys & present}

    def _missing_column(self, sheet_name: str, row: Row) -> InputError:
        needed = self.required or list(self.keys)
        named = self._named_in(row)
        missing = next(name for name in needed if name not in named)
        seen = ", ".join(quoted(as_text(cell)) for cell in row[:QUOTED_HEADINGS])
        return InputError(
            f"{sheet_name} has no column {missing!r}. Its header seems to be: {seen}. "
            f"It needs a header with: {', '.join(needed)}."
        )

    def places(self, headings: Sequence[str], where: str) -> dict[str, int]:
        """The place of each column that is kept, in the file's order. Messages begin with `where`."""
        places = self._wanted_places(headings, where)
        taken = set(places.values())
        absent = {_key(name): name for name in self.optional if name not in places}
        for place, heading in enumerate(headings):
            if not heading or place in taken:
                continue
            _refuse_misspelling(heading, absent, where)
            if self.others:
                if heading in places:
                    raise InputError(f"{where}: two columns are named {heading!r}. Rename one.")
                places[heading] = place
        return dict(sorted(places.items(), key=lambda item: item[1]))

    def _wanted_places(self, headings: Sequence[str], where: str) -> dict[str, int]:
        heading_keys = [_key(heading) for heading in headings]
        names: dict[int, str] = {}
        for name, keys in self.keys.items():
            found = [place for place, key in enumerate(heading_keys) if key in keys]
            exact = [place for place in found if headings[place] == name]
            # x+ and x- have one key, but are two columns if both are wanted.
            wanted_too = any(headings[place] in self.keys for place in found if place not in exact)
            if exact and (self.others or wanted_too):
                found = exact
            if not found:
                continue
            place = found[0]
            if len(found) > 1:
                raise InputError(f"{where}: columns {place + 1} and {found[1] + 1} are both {name!r}. Rename one.")
            if place in names:
                raise InputError(
                    f"{where}: {names[place]!r} and {name!r} both mean the column {place + 1}. Use it once."
                )
            names[place] = name
        return {name: place for place, name in names.items()}


def unit_of(heading: str) -> str | None:
    """The unit that ends a heading in brackets: MW, for `Capacity (MW)`."""
    match = BRACKETED_UNIT.search(heading)
    return match[1] if match else None


def _key(heading: object) -> str:
    """A heading without its letter case, its punctuation and its unit."""
    folded = unicodedata.normalize("NFKC", as_text(heading)[:MAX_HEADING_LENGTH]).casefold()
    name = BRACKETED_UNIT.sub("", folded)
    return "".join(filter(str.isalnum, name)) or name


def _refuse_misspelling(heading: str, absent: Mapping[str, str], where: str) -> None:
    """To pass over a misspelt optional column would silently change the answer. `absent` has their names by key."""
    key = _key(heading)
    similar = [known for known in absent if key.startswith(known) or key.endswith(known)]
    if not similar:
        similar = difflib.get_close_matches(key, absent, n=1, cutoff=MISSPELLING_SIMILARITY)
    if similar:
        raise InputError(f"{where}: is {heading!r} the column {absent[similar[0]]!r}? Name it so, or less alike.")
