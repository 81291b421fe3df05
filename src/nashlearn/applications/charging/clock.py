"""Times of day as people type them: 18, 18.5, 18:30, 6:30 pm, 18h30, or a spreadsheet's time cell."""

import datetime
import re
from typing import Any

import numpy as np

from nashlearn.applications.tables import Table
from nashlearn.core.types import Floats

CLOCK = re.compile(r"(\d\d?)(?:[:h]([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?)?\s*(?:h|([ap])\.?\s?m\.?)?")
DECIMAL = re.compile(r"(\d\d?|\d*[.,]\d+)(e[-+]?\d+)?")
WORKBOOK_EPOCH = datetime.datetime(1899, 12, 31)  # a workbook's 24:00 arrives as the day after this


def read_hours(table: Table, *columns: str) -> Floats:
    """Hours from 0 to 24, one row for each of `columns`."""
    cells = [table.cells(column) for column in columns]
    hours = np.array([[_hours(cell) for cell in column] for column in cells])
    for column, row in np.argwhere(~((hours >= 0) & (hours <= 24))):
        problem = (
            f"{str(cells[column][row])[:40]!r} is not a time of day. Write 0 to 24, as in 18 or 18:30, and no date."
        )
        raise table.error(row, columns[column], problem)

    # Decimals are hours, unless they all could be minutes (18.30) or parts of a day (0.75 for 18:00).
    decimal = np.array([[bool(DECIMAL.fullmatch(str(cell))) for cell in column] for column in cells]) & (hours % 1 > 0)
    digits = np.round(100 * (hours % 1), 6)
    as_minutes = (digits[decimal] % 1 == 0).all() and (digits[decimal] < 60).all()
    for column, row in np.argwhere(decimal & ((hours.max() <= 1) | (as_minutes & (digits % 25 > 0)))):
        problem = (
            f"{str(cells[column][row])!r} may or may not be in decimal hours. Write times with a colon, as in 18:30."
        )
        raise table.error(row, columns[column], problem)
    return hours


def _hours(cell: Any) -> float:
    """NaN if the cell holds no time."""
    if isinstance(cell, datetime.datetime) and cell.year <= 1900:
        cell = cell - WORKBOOK_EPOCH
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds() / 3600
    text = str(cell).lower()
    if DECIMAL.fullmatch(text):
        return float(text.replace(",", "."))
    if not (match := CLOCK.fullmatch(text)) or (match[4] and not 1 <= int(match[1]) <= 12):
        return np.nan
    hour = int(match[1]) % 12 + 12 * (match[4] == "p") if match[4] else int(match[1])
    return hour + int(match[2] or 0) / 60 + float(match[3] or 0) / 3600


def clock_text(hours: float) -> str:
    return "{:02}:{:02}".format(*divmod(round(60 * hours), 60))
