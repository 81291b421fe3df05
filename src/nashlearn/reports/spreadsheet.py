"""CSV files that a spreadsheet opens as they are."""

import csv
import io
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nashlearn.core.files import PathLike, write_atomically
from nashlearn.core.text import FORMULA, cell


def write_csv(path: PathLike, columns: Mapping[str, Any]) -> None:
    """Write columns of equal length: a dictionary or a DataFrame. Numbers keep every digit; NaN is left empty."""
    named = list(columns.items())
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(cell(str(name)) for name, _ in named)
    writer.writerows(zip(*(_cells(values) for _, values in named), strict=True))
    write_atomically(path, text.getvalue().encode())


def _cells(values: Any) -> list[Any]:
    array = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    if array.dtype.kind in "biu" or (array.dtype.kind == "f" and not np.isnan(array).any()):
        return array.tolist()
    cells = array.tolist()
    if set(map(type, cells)) <= {str} and not any(map(FORMULA.match, cells)):  # a million names need no Python loop
        return cells
    return [None if isinstance(value, float) and math.isnan(value) else cell(value) for value in cells]
