"""A few earlier actions of a few replicas, kept so that a run's progress can be judged after it has ended."""

import numpy as np

from nashlearn.core.types import Floats, Integers
from nashlearn.engine.philox import ROUNDS_PER_CALL
from nashlearn.engine.records import PER_DECADE

Trail = dict[int, Floats]  # for each landmark round, the iterates (watched replicas, n)

SMALL = 32  # coordinates up to which the compiled loop hands back the iterate at every recorded round
LARGE = 1000  # coordinates beyond which ending a block costs enough to keep the trail short
MOST_WATCHED = 32
WATCHED_NUMBERS = 2**16  # in one landmark, unless a single replica has more
LATE_DECADES = 1.8
SPACING, WIDE_SPACING = 3, 7  # points of the recorded grid from one late landmark to the next


def watched_replicas(dimension: int) -> int:
    """How many of the first replicas leave a trail."""
    return max(1, min(MOST_WATCHED, WATCHED_NUMBERS // dimension))


def landmark_rounds(rounds: int, dimension: int, on_default_grid: bool) -> Integers:
    """Many late rounds, which show the pace, and a few early ones, which show how far the players went.

    They come from a grid that a longer run continues. They are free where a small game records them anyway;
    elsewhere each ends a block, so they are fewer and fall between two calls of the noise kernel.
    """
    free = on_default_grid and dimension <= SMALL
    spacing = 1 if free else SPACING if dimension <= LARGE else WIDE_SPACING
    last = PER_DECADE * np.log10(rounds)
    places = np.arange(last)
    is_late = (places % spacing == 0) & (places >= last - PER_DECADE * LATE_DECADES)
    is_early = (places % PER_DECADE == 0) & (dimension <= LARGE)
    chosen = np.rint(10 ** (places[is_late | is_early] / PER_DECADE)).astype(np.int64)
    if not free:
        chosen = np.where(chosen > ROUNDS_PER_CALL, chosen - chosen % ROUNDS_PER_CALL, chosen)
    return np.unique(chosen[chosen < rounds])
