"""One self-contained HTML page: no script, no network, and users' text stays text."""

import base64
import numbers
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from typing import TYPE_CHECKING, Any, Literal

import jinja2

from nashlearn.core.files import PathLike, write_atomically
from nashlearn.core.text import printable, shown
from nashlearn.reports.plots import render

if TYPE_CHECKING:
    from matplotlib.figure import Figure, SubFigure

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 24, 16, 20_000
Tone = Literal["good", "doubtful", "bad", "plain"]


class Page:
    """Add blocks in reading order, then `write`."""

    def __init__(self, title: str) -> None:
        self.title = printable(title)
        self._blocks: list[dict[str, Any]] = []

    def heading(self, text: str, level: int = 2) -> None:
        self._add("heading", text=printable(text), level=level)

    def lead(self, text: str, tone: Tone = "plain") -> None:
        """The answer, set apart from the rest."""
        self._add("lead", text=printable(text), tone=tone)

    def text(self, text: str) -> None:
        self._add("text", text=printable(text))

    def lines(self, lines: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> None:
        """Labelled values in two columns."""
        pairs = lines.items() if isinstance(lines, Mapping) else lines
        self._add("lines", lines=[(shown(label), shown(value)) for label, value in pairs])

    def table(
        self, rows: Sequence[Mapping[str, Any]], total: int | None = None, limit: int = MAX_ROWS, caption: str = ""
    ) -> None:
        """Rows that share their keys. `total` is the full count, if `rows` is only the first of them."""
        if not rows:
            return
        keys, first, count = list(rows[0])[:MAX_COLUMNS], rows[:limit], total or len(rows)
        remarks = [printable(caption)]
        if count > len(first):
            remarks.append(f"The first {len(first):,} of {count:,} rows are shown.")
        if len(rows[0]) > len(keys):
            remarks.append(f"The first {len(keys):,} of {len(rows[0]):,} columns are shown.")
        self._add(
            "table",
            header=[shown(key) for key in keys],
            numeric=[any(isinstance(row[key], numbers.Real) for row in first) for key in keys],
            rows=[[shown(row[key]) for key in keys] for row in first],
            caption=" ".join(remarks).strip(),
        )

    def figure(self, figure: "Figure | SubFigure | bytes", caption: str) -> None:
        """A Matplotlib figure, or the bytes of a PNG file."""
        png = figure if isinstance(figure, bytes) else render(figure)
        self._add("figure", png=base64.b64encode(png).decode(), caption=printable(caption))

    def preformatted(self, text: str) -> None:
        rest = len(text) - MAX_CHARACTERS
        lines = [printable(line) for line in text[:MAX_CHARACTERS].expandtabs(4).splitlines()]
        self._add("preformatted", text="\n".join(lines + [f"... and {rest:,} more characters"] * (rest > 0)))

    def write(self, path: PathLike) -> None:
        source = resources.files(__package__).joinpath("page.html.jinja").read_text(encoding="utf-8")
        template = jinja2.Template(source, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
        write_atomically(path, template.render(title=self.title, blocks=self._blocks).encode())

    def _add(self, kind: str, **content: Any) -> None:
        self._blocks.append({"kind": kind, **content})
