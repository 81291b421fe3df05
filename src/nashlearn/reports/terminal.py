"""Summaries and tables on standard output."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nashlearn.core.text import shown

if TYPE_CHECKING:
    from nashlearn.applications.model import Findings

MAX_ROWS = 24


def _console() -> Console:
    console = Console()
    return console if console.is_terminal else Console(width=1000)  # a log file should not be wrapped


def _print(table: Table) -> None:
    console = _console()
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def show_lines(lines: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> None:
    """Labelled values in two columns."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in lines.items() if isinstance(lines, Mapping) else lines:
        table.add_row(Text(shown(label)), Text(shown(value)))
    _print(table)


def show_table(rows: Sequence[Mapping[str, Any]], total: int | None = None, limit: int = MAX_ROWS) -> None:
    """Rows that share their keys. `total` is the full count, if `rows` is only the first of them."""
    table = Table(box=box.SIMPLE_HEAD)
    for name, value in rows[0].items() if rows else ():
        table.add_column(Text(shown(name)), justify="left" if isinstance(value, str) else "right", overflow="fold")
    for row in rows[:limit]:
        table.add_row(*(Text(shown(value)) for value in row.values()))
    _print(table)
    if (more := (total or len(rows)) - limit) > 0:
        print(f"  ... and {more:,} more rows")


def show_findings(findings: "Findings") -> None:
    if findings.facts:
        print()
        show_lines(findings.facts)
    for table in findings.tables.values():
        rows = [{str(key): value for key, value in row.items()} for row in table.head(MAX_ROWS).to_dict("records")]
        show_table(rows, len(table))
