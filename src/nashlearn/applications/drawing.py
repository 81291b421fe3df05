"""What the models' pictures share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from nashlearn.core.text import SHORT_LABEL, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BAR_MARGIN = 0.6  # from the middle of an outer bar to the edge, where bars are 1 apart


def label_bars(ax: "Axes", names: Sequence[str], **text_style: str) -> None:
    """Name the horizontal bars at 0, 1, 2, ..., and put the first on top."""
    ax.set_yticks(range(len(names)), [literal(name, SHORT_LABEL) for name in names], minor=False, **text_style)
    ax.set_ylim(len(names) - 1 + BAR_MARGIN, -BAR_MARGIN)
    ax.grid(False, axis="y")
