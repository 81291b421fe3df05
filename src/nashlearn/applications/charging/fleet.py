"""Read a fleet of vehicles and the day in which they charge, and refuse what cannot be charged."""

import os
import re
from typing import Any, NamedTuple

import numpy as np

from nashlearn.applications.charging.clock import clock_text, read_hours
from nashlearn.applications.tables import Table, read_table
from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats

MAX_SLOTS = 288
MAX_COORDINATES = 10_000_000
VEHICLE_HEADINGS = {
    "name": ["vehicle"],
    "energy": ["energy_kwh"],
    "power": ["power_kw", "max_power"],
    "arrival": ["arrive", "plug_in"],
    "departure": ["depart", "plug_out"],
}
LOAD_HEADINGS = {"hour": ["time"], "load": ["base_load", "load_kw"]}


class Day(NamedTuple):
    """Equal slots from midnight to midnight."""

    load: Floats
    tariff: Floats

    @property
    def slot(self) -> float:
        """In hours."""
        return 24 / len(self.load)

    @property
    def starts(self) -> Floats:
        return np.linspace(0, 24, len(self.load), endpoint=False)

    def cover(self, begin: Floats, hours: Floats) -> Floats:
        """The share of each slot that each stretch of time covers. A stretch may pass midnight."""
        begin, end, starts = begin[:, None], (begin + hours)[:, None], self.starts
        today, tomorrow = (np.minimum(end, at + self.slot) - np.maximum(begin, at) for at in (starts, starts + 24))
        return (np.maximum(today, 0) + np.maximum(tomorrow, 0)) / self.slot


class Fleet(NamedTuple):
    names: list[str]
    energy: Floats
    power: Floats
    arrival: Floats
    hours: Floats  # plugged in


def read_day(source: Any) -> Day:
    """From a table with hour, load and perhaps tariff, or from one load for each slot."""
    if not isinstance(source, str | os.PathLike) and not hasattr(source, "columns") and not isinstance(source, dict):
        load = floats(source, "base_load")
        if load.ndim != 1 or not 0 < len(load) <= MAX_SLOTS:
            raise InputError(f"base_load must be a table, or 1 to {MAX_SLOTS} loads for equal slots from midnight on.")
        return Day(load, np.zeros_like(load))
    table = read_table(source, ["hour", "load"], ["tariff"], aliases=LOAD_HEADINGS)
    if len(table) > MAX_SLOTS:
        raise InputError(f"{table.name} has {len(table):,} rows. Give one day, in at most {MAX_SLOTS} slots.")
    hours = read_hours(table, "hour")[0]
    order = np.argsort(hours, kind="stable")
    tariff = table.numbers("tariff") if "tariff" in table else np.zeros(len(table))
    day = Day(_in_kilo(table, "load", "W")[order], tariff[order])
    if (wrong := abs(hours[order] - day.starts) > 0.01).any():
        gaps = np.diff(hours[order], prepend=-np.inf)
        odd = np.flatnonzero(abs(gaps[1:] - np.median(gaps[1:] if len(table) > 1 else 0)) > 0.01) + 1
        row = order[odd[0] if len(odd) else wrong.argmax()]
        remedy = "Give the start of each of a day's equal slots once, from 0 on: for hours, 0 to 23."
        raise table.error(row, "hour", f"a slot next to {clock_text(hours[row])} is missing or repeated. {remedy}")
    return day


def read_fleet(source: Any, day: Day) -> Fleet:
    table = read_table(source, ["energy", "power", "arrival", "departure"], ["name"], aliases=VEHICLE_HEADINGS)
    if len(table) * len(day.load) > MAX_COORDINATES:
        raise InputError(f"{table.name}: vehicles times slots is above the limit of {MAX_COORDINATES:,}. Use fewer.")
    names = table.texts("name") if "name" in table else [f"vehicle {row + 1}" for row in range(len(table))]
    energy, power = _in_kilo(table, "energy", "Wh", at_least=0), _in_kilo(table, "power", "W", at_least=0)
    arrival, departure = read_hours(table, "arrival", "departure")
    hours = np.where(departure > arrival, departure - arrival, departure - arrival + 24)
    for row in np.setdiff1d(np.arange(len(names)), np.unique(names, return_index=True)[1]):
        raise table.error(row, "name", f"an earlier vehicle is also named {names[row]!r}. Give each its own name.")
    for row in np.flatnonzero(departure == arrival).tolist():
        raise table.error(row, "departure", "it equals the arrival. For the whole day, write 0 and 24.")
    for row in np.flatnonzero(energy > power * hours * (1 + 1e-9)).tolist():
        raise table.error(
            row,
            "energy",
            f"{names[row]!r} needs {energy[row]:g} kWh, but {power[row]:g} kW from {clock_text(arrival[row])} to "
            f"{clock_text(departure[row])} gives only {power[row] * hours[row]:g}. Lower it, or plug in longer.",
        )
    return Fleet(names, energy, power, arrival, hours)


def _in_kilo(table: Table, column: str, unit: str, **limits: float) -> Floats:
    """A column in kW or kWh, converted from the unit that its heading names in brackets."""
    heading, factors = table.headings[column], {unit: 1e-3, f"k{unit}": 1.0, f"M{unit}": 1e3, f"G{unit}": 1e6}
    named = re.search(r"[(\[]([^(\[]*)[)\]]$", heading)
    for name, factor in factors.items():
        if name.lower() == (named[1] if named else f"k{unit}").lower().replace(" ", ""):
            return factor * table.numbers(column, **limits)
    raise InputError(
        f"{table.name}: the column {heading!r} must be in {unit}, k{unit}, M{unit} or G{unit}. Convert it."
    )


def check_limit(day: Day, limit: Floats, caps: Floats, totals: Floats) -> None:
    """Refuse a feeder limit that no schedule keeps, by a maximum flow from vehicles through slots to the feeder."""
    from scipy.sparse import block_array, csr_array
    from scipy.sparse.csgraph import maximum_flow

    for slot in np.flatnonzero(day.load > limit):
        raise InputError(
            f"The base load alone is {day.load[slot]:g} kW at {clock_text(day.starts[slot])}, above the limit of "
            f"{limit[slot]:g}. Raise the limit."
        )
    unit = totals.sum() / 2**30 or 1.0

    def room(values: Floats) -> csr_array:  # capacities are whole; rounding them up never refuses a feasible fleet
        return csr_array(np.ceil(np.minimum(values / unit, 2**30)).astype(np.int32))

    needs, nothing = csr_array((totals[None] / unit).astype(np.int32)), csr_array((1, 1), dtype=np.int32)
    blocks: list[list[Any]] = [[None] * 4 for _ in range(4)]  # source, vehicles, slots, feeder
    blocks[0][1], blocks[1][2], blocks[2][3], blocks[3][0] = (
        needs,
        room(caps),
        room((limit - day.load)[:, None]),
        nothing,
    )
    graph = block_array(blocks, format="csr")
    if short := needs.sum() - maximum_flow(graph, 0, graph.shape[0] - 1).flow_value:
        raise InputError(
            f"Under the limit, even the best schedule leaves about {short * unit * day.slot:.3g} of the vehicles' "
            f"{totals.sum() * day.slot:.6g} kWh undelivered. Raise the limit."
        )
