"""CSV files that a spreadsheet opens as they are.

They are written with `csv`, since importing pandas would take longer than a small run does.
"""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

import numpy as np

from nashlearn.core.files import PathLike, write_atomically

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")  # text that starts so would be run by a spreadsheet


class Columns(Protocol):
    """Named columns of equal length, such as a dictionary or a DataFrame."""

    def items(self) -> Iterable[tuple[object, object]]: ...


def write_csv(path: PathLike, columns: Columns) -> None:
    """Write a table from its columns. Numbers keep every digit, NaN is left empty, and text stays text."""
    header = [_cell(str(name)) for name, _ in columns.items()]
    cells = [_cells(values) for _, values in columns.items()]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(zip(*cells, strict=True))
    write_atomically(path, text.getvalue().encode())


def write_csv_rows(path: PathLike, rows: Sequence[Mapping[str, object]]) -> None:
    """Write a table from rows that share their keys."""
    write_csv(path, {name: [row[name] for row in rows] for name in rows[0]})


def _cells(column: object) -> list[object]:
    """A column's cells. A million numbers or plain names need no Python loop."""
    if not hasattr(column, "dtype"):
        column = np.array(column, dtype=object)  # so that numbers beside text stay numbers
    array = np.asarray(column)
    values = array.tolist()
    if array.dtype.kind in "biuf" and not np.isnan(array).any():
        return values
    if set(map(type, values)) <= {str} and not any(map(FORMULA.match, values)):
        return values
    return [_cell(value) for value in values]


def _cell(value: object) -> object:
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, str) and FORMULA.match(value):
        return f"'{value}"
    return value
