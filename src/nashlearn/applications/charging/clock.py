"""Times of day as people type them: 18, 18.5, 18:30, 6:30 pm, 18h30, or a spreadsheet's time cell."""

import datetime
import math
import re

import numpy as np

from nashlearn.applications.tables import Table
from nashlearn.applications.tables.notation import quoted
from nashlearn.core.types import Booleans, Floats

HOURS_PER_DAY = 24
HOURS_ON_DIAL = 12
MINUTES_PER_HOUR = 60
SECONDS_PER_HOUR = 3600
CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:[:h](?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?)?"
    r"\s*(?:h|(?P<half>[ap])\.?\s?m\.?)?"
)
DECIMAL = re.compile(r"(\d\d?|\d*[.,]\d+)(e[-+]?\d+)?")
WORKBOOK_EPOCH = datetime.datetime(1899, 12, 31)  # a workbook's 24:00 arrives as the day after this
QUARTERS = (0, 25, 50, 75)  # hundredths of an hour that are taken as written: 18.5 is half past six


def read_hours(table: Table, *columns: str) -> Floats:
    """Hours from 0 to 24, with shape (columns, rows). The columns are read together, as they share a notation."""
    cells = [table.cells(column) for column in columns]
    hours = np.array([[_hours(cell) for cell in column] for column in cells])

    in_day = (hours >= 0) & (hours <= HOURS_PER_DAY)
    if not in_day.all():
        column, row = np.argwhere(~in_day)[0]
        problem = f"{quoted(cells[column][row])} is not a time of day. Write 0 to 24, as in 18 or 18:30, and no date."
        raise table.error(row, columns[column], problem)

    decimal = np.array([[bool(DECIMAL.fullmatch(str(cell))) for cell in column] for column in cells])
    ambiguous = _ambiguous(hours, decimal)
    if ambiguous.any():
        column, row = np.argwhere(ambiguous)[0]
        written = str(cells[column][row])
        problem = f"{written!r} may or may not be in decimal hours. Write times with a colon, as in 18:30."
        raise table.error(row, columns[column], problem)
    return hours


def _ambiguous(hours: Floats, decimal: Booleans) -> Booleans:
    """Decimals are hours, unless they could all be parts of a day (0.75 for 18:00) or minutes (18.30)."""
    fractional = decimal & (hours % 1 > 0)
    if hours.max() <= 1:
        return fractional
    hundredths = np.round(100 * (hours % 1), decimals=6)  # without the error of binary fractions
    all_could_be_minutes = np.isin(hundredths[fractional], range(MINUTES_PER_HOUR)).all()
    return fractional & all_could_be_minutes & ~np.isin(hundredths, QUARTERS)


def _hours(cell: object) -> float:
    """NaN if the cell holds no time."""
    if isinstance(cell, datetime.datetime) and cell.year <= WORKBOOK_EPOCH.year + 1:
        cell = cell - WORKBOOK_EPOCH
    if isinstance(cell, datetime.timedelta):
        return cell.total_seconds() / SECONDS_PER_HOUR
    text = str(cell).lower()
    if DECIMAL.fullmatch(text):
        return float(text.replace(",", "."))
    clock = CLOCK.fullmatch(text)
    if not clock:
        return math.nan
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= HOURS_ON_DIAL:
            return math.nan
        hour %= HOURS_ON_DIAL
        if clock["half"] == "p":
            hour += HOURS_ON_DIAL
    return hour + int(clock["minute"] or 0) / MINUTES_PER_HOUR + float(clock["second"] or 0) / SECONDS_PER_HOUR


def clock_text(hours: float) -> str:
    """18:30, for 18.5."""
    hour, minute = divmod(round(MINUTES_PER_HOUR * hours), MINUTES_PER_HOUR)
    return f"{hour:02}:{minute:02}"
