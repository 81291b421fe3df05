"""The two shapes in which a terminal and a page show values: labelled lines, and rows of a table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

MAX_ROWS = 24  # of a table that is shown, to fit a screen; files hold the rest

Line = tuple[str, object]
Lines = Mapping[str, object] | Iterable[Line]  # pairs, where a label may come twice
Rows = Sequence[Mapping[str, object]]  # all with the same keys


def as_pairs(lines: Lines) -> Iterable[Line]:
    if isinstance(lines, Mapping):
        return lines.items()
    return lines


def note_lines(notes: Iterable[str]) -> list[Line]:
    return [("note", note) for note in notes]


def rows_of(table: "pd.DataFrame") -> list[dict[str, object]]:
    return [{str(key): value for key, value in row.items()} for row in table.to_dict("records")]
