"""The picture of a fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from nashlearn.applications.drawing import label_bars
from nashlearn.core.text import SHORT_LABEL, literal
from nashlearn.core.types import Floats
from nashlearn.games.players import Players

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NAMED_FEATURES = 30  # as many features as can be named down the side, in small type
MAX_COLOURS = 8  # as many players as can be told apart


def draw_effects(ax: "Axes", effects: Floats, features: Sequence[str], players: Players) -> None:
    """Bars for the largest effects, coloured by player where some player has several features."""
    largest = np.sort(np.argsort(-abs(effects))[:MAX_NAMED_FEATURES])
    owners = players.owners[largest]
    places = np.arange(len(largest))
    if len(set(owners)) <= MAX_COLOURS and players.sizes.max() > 1:
        for owner in np.unique(owners):
            own = owners == owner
            ax.barh(places[own], effects[largest[own]], label=literal(players.name(owner), SHORT_LABEL))
        ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), title="player")
    else:
        ax.barh(places, effects[largest])
    label_bars(ax, [features[index] for index in largest], fontsize="small")
    ax.set_xlabel("coefficient times the feature's standard deviation")
    if len(largest) < len(effects):
        ax.set_title(f"the largest {len(largest)} of {len(effects):,}", loc="left")
    ax.axvline(0, color="black", linewidth=0.8)
