"""Read a TOML file within limits, so that a damaged one gets a message and does not exhaust the machine."""

import re
import tomllib
from pathlib import Path

from nashlearn.core.errors import InputError
from nashlearn.core.schema import MAX_DEPTH
from nashlearn.core.types import Json

MAX_MEGABYTES = 10  # the parser takes about a second for each
MAX_BITS = 64  # of a whole number: what NumPy and netCDF hold

# The parser's time and memory grow with the square of a dotted key's length, so such keys are found before it runs.
KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.){0,999}+"|'[^'\n]*+')"""  # bare, or in either kind of quotes
DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{KEY_PART}[ \t]*+){{{MAX_DEPTH}}}")

TOO_DEEP = f"its keys, arrays or tables are nested too deeply. The limit is {MAX_DEPTH} levels."
TOO_LONG = f"it holds a whole number of more than {MAX_BITS} bits. Write it with an exponent, as in 1e30."


def read_tables(path: Path) -> dict[str, Json]:
    """What the file holds. Messages call the file "it", so put its name in front."""
    if path.stat().st_size > MAX_MEGABYTES * 10**6:
        raise InputError(f"it is larger than {MAX_MEGABYTES} MB. Put large matrices in files of their own.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text. Save it as UTF-8.") from None
    if DEEP_KEY.search(text):
        raise InputError(TOO_DEEP)
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"it is not valid TOML: {error}.") from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None
    except ValueError:  # Python reads no integer of thousands of digits
        raise InputError(TOO_LONG) from None
    _check_limits(tables)
    return tables


def _check_limits(nested: dict[str, Json] | list[Json], depth: int = 1) -> None:
    if depth > MAX_DEPTH:
        raise InputError(TOO_DEEP)
    values = nested.values() if isinstance(nested, dict) else nested
    for value in values:
        if isinstance(value, dict | list):
            _check_limits(value, depth + 1)
        elif isinstance(value, int) and value.bit_length() > MAX_BITS:
            raise InputError(TOO_LONG)
