"""Summaries and tables on standard output."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nashlearn.core.text import shown
from nashlearn.reports.rows import MAX_ROWS, Lines, Rows, as_pairs, note_lines, rows_of

if TYPE_CHECKING:
    from nashlearn.applications.model import Findings

LOG_WIDTH = 1000  # characters, so that lines are not wrapped in a file or a pipe


def show_lines(lines: Lines, notes: Iterable[str] = ()) -> None:
    """Print labelled values in two columns, and notes under them."""
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in [*as_pairs(lines), *note_lines(notes)]:
        table.add_row(_text(label), _text(value))
    _print(table)


def show_table(rows: Rows, total: int | None = None, limit: int = MAX_ROWS) -> None:
    """Print up to `limit` rows. `total` is the full count, if `rows` is only the first of them."""
    table = Table(box=box.SIMPLE_HEAD)
    first_row = rows[0] if rows else {}
    for name, value in first_row.items():
        table.add_column(_text(name), justify="left" if isinstance(value, str) else "right", overflow="fold")
    for row in rows[:limit]:
        table.add_row(*map(_text, row.values()))
    _print(table)
    hidden = (total or len(rows)) - limit
    if hidden > 0:
        print(f"  ... and {hidden:,} more rows")


def show_findings(findings: "Findings") -> None:
    """Print a model's facts, and the top of each of its tables."""
    if findings.facts:
        print()
        show_lines(findings.facts)
    for table in findings.tables.values():
        show_table(rows_of(table.head(MAX_ROWS)), total=len(table))


def _text(value: object) -> Text:
    """Rich would read square brackets in a plain string as markup."""
    return Text(shown(value))


def _print(table: Table) -> None:
    """Print without the spaces with which Rich pads each line."""
    console = Console()
    if not console.is_terminal:
        console = Console(width=LOG_WIDTH)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
