"""Users' text stays text: in a terminal, a plot and a spreadsheet."""

import math
import re
import unicodedata
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # the command line starts without NumPy
    from nashlearn.core.types import Floats

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
SIGN_HINT = "Players maximise: if these are costs, put a minus sign in front of them."


def printable(value: Any) -> str:
    """Without the control characters that a terminal would obey."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in str(value))


def literal(value: Any, width: int = 40) -> str:
    """For Matplotlib, which reads $ as mathematics and drops legend labels that start with _."""
    text = printable(value)
    text = text if len(text) <= width else text[: width - 1] + "…"
    return (" " if text.startswith("_") else "") + text.replace("$", r"\$")


def cell(value: Any) -> Any:
    """For a CSV file, where a spreadsheet would run a leading = + - or @ as a formula."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def shown(value: Any) -> str:
    """A value as tables show it."""
    if isinstance(value, float):
        if math.isnan(value):
            return "n/a"
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:.5g}"
    return f"{value:,}" if type(value) is int else printable(value)


def counted(count: int, noun: str) -> str:
    """1 replica, 2,000 replicas."""
    return f"{count:,} {noun}{'s' * int(count != 1)}"


def as_text(lines: dict[str, str]) -> str:
    width = max(map(len, lines)) + 2
    return "\n".join(label.ljust(width) + text for label, text in lines.items())


def listed(values: "Floats", digits: int = 8) -> str:
    return ", ".join(f"{value:.{digits}g}" for value in values[:8] + 0.0) + (", ..." if len(values) > 8 else "")
