"""Read road networks and trips in the TNTP text format."""

import math
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nashlearn.applications.tables.files import read_text
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.core.types import Floats, Integers

MAX_BYTES = 20_000_000
MAX_LINKS = 100_000
MAX_PAIRS = 200_000
TOTAL_TOLERANCE = 0.002  # published totals are rounded; a larger difference means lost lines
LINK_FIELDS = ("tail node", "head node", "capacity", "length", "free-flow time", "B", "power", "speed", "toll")


class Line(NamedTuple):
    """Some text, and where it stands."""

    path: Path
    number: int
    text: str

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.number}: {message}")

    def amount(self, word: str, what: str) -> float:
        try:
            value = float(word)
        except ValueError:
            value = math.nan
        if not 0 <= value < math.inf:
            raise self.error(f"the {what} is {word.strip()[:40]!r}. Write a number, 0 or more, such as 1234.5.")
        return value

    def whole(self, word: str, what: str) -> int:
        if not (value := self.amount(word, what)).is_integer() or value > 2**53:
            raise self.error(f"the {what} is {word.strip()[:40]!r}. Write a whole number of at most 15 digits.")
        return int(value)


class Links(NamedTuple):
    """One entry for each link, in the file's order."""

    first_thru_node: int
    tail: Integers
    head: Integers
    capacity: Floats
    length: Floats
    free_flow_time: Floats
    b: Floats
    power: Floats
    toll: Floats | None


class Trips(NamedTuple):
    """One entry for each pair of different zones that has trips."""

    origin: Integers
    destination: Integers
    demand: Floats
    lines: list[Line]
    within_zones: float


def read_links(path: PathLike) -> Links:
    metadata, lines = _read(Path(path))
    for key in ("NUMBER OF LINKS", "FIRST THRU NODE"):
        if key not in metadata:
            raise InputError(f"{path} has no <{key}> line. Check that it is the network file, and add the line.")
    if not 0 < len(lines) <= MAX_LINKS:
        raise InputError(f"{path} has {len(lines):,} links. A network may have from 1 to {MAX_LINKS:,}.")
    width = len(_fields(lines[0]))
    columns = np.array([_link(line, width) for line in lines]).T
    count, first = metadata["NUMBER OF LINKS"], metadata["FIRST THRU NODE"]
    if count.whole(count.text, "number of links") != len(lines):
        raise count.error(f"it announces {count.text} links, but {len(lines)} follow. Restore them, or correct it.")
    tail, head, capacity, length, time, b, power = columns[:7]
    toll = columns[8] if width > 8 else None
    thru = first.whole(first.text, "first thru node")
    return Links(thru, tail.astype(np.int64), head.astype(np.int64), capacity, length, time, b, power, toll)


def _fields(line: Line) -> list[str]:
    return line.text.removesuffix(";").split()


def _link(line: Line, width: int) -> list[float]:
    words = _fields(line)
    if len(words) < 7 or len(words) != width or ";" in line.text[:-1]:
        wanted = f"the first link has {width}" if 7 <= width != len(words) else "a link needs at least 7"
        raise line.error(
            f"it has {len(words)} values, and {wanted}. Give one link on each line, with spaces or tabs between "
            f"{', '.join(LINK_FIELDS)} and type."
        )
    named = list(zip(words, LINK_FIELDS, strict=False))
    values = [line.whole(*each) for each in named[:2]] + [line.amount(*each) for each in named[2:]]
    capacity, _, time, b, power = values[2:7]
    if capacity == 0 and min(time, b, power) > 0:
        raise line.error("the capacity is 0, so any flow takes for ever. Give a capacity, or remove the link.")
    return values


def read_trips(path: PathLike) -> Trips:
    metadata, lines = _read(Path(path))
    found: dict[tuple[int, int], tuple[float, Line]] = {}
    origin, within_zones = None, 0.0
    for line in lines:
        text = line.text
        if heading := re.match(r"origin\s*([^\s;]*)", text, re.IGNORECASE):
            origin, text = line.whole(heading[1], "origin"), text[heading.end() :]
        for entry in filter(str.strip, text.split(";")):
            if origin is None or entry.count(":") != 1:
                wanted = "'Origin 1'. Check that this is the trips file" if origin is None else "'destination : trips;'"
                raise line.error(f"found {entry.strip()[:40]!r} in place of {wanted}.")
            zone, amount = entry.split(":")
            pair, demand = (origin, line.whole(zone, "destination")), line.amount(amount, "number of trips")
            if pair[0] == pair[1] or not demand:
                within_zones += demand
            elif pair in found:
                raise line.error(f"trips from {origin} to {pair[1]} are on line {found[pair][1].number} too. Keep one.")
            else:
                found[pair] = demand, line
        if len(found) > MAX_PAIRS:
            raise InputError(f"{path} has trips for more than the limit of {MAX_PAIRS:,} pairs. Merge some zones.")
    if not found:
        raise InputError(f"{path} has no trips between different zones. Add some, as 'Origin 1' and then '2 : 100;'.")
    demands, places = zip(*found.values(), strict=True)
    if stated := metadata.get("TOTAL OD FLOW"):
        total, read = stated.amount(stated.text, "total flow"), sum(demands) + within_zones
        if min(abs(total - read), abs(total - read + within_zones)) > max(TOTAL_TOLERANCE * total, 0.5):
            raise stated.error(f"it announces {total:.10g} trips, but {read:.10g} follow. Restore them, or correct it.")
    origins, destinations = np.array(list(found)).T
    return Trips(origins, destinations, np.array(demands), list(places), within_zones)


def _read(path: Path) -> tuple[dict[str, Line], list[Line]]:
    """The metadata by key, and the lines after it, without comments."""
    texts = read_text(path, MAX_BYTES).split("\n")
    lines = (Line(path, number, text.partition("~")[0].strip()) for number, text in enumerate(texts, start=1))
    metadata: dict[str, Line] = {}
    for line in lines:
        if tag := re.match(r"<([^>]*)>\s*(\S*)", line.text):
            if (key := " ".join(tag[1].upper().split())) == "END OF METADATA":
                return metadata, [line for line in lines if line.text]
            metadata[key] = line._replace(text=tag[2])
    raise InputError(f"{path} has no <END OF METADATA> line. Check that it is a TNTP file.")
