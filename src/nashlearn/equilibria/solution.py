"""The noise-free equilibrium, for checking what learners find."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from nashlearn.core.checks import floats, number
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64
from nashlearn.core.text import as_text, listed
from nashlearn.core.types import Floats
from nashlearn.equilibria.affine import expected_quadratic
from nashlearn.equilibria.jacobian import require_derivatives
from nashlearn.equilibria.quadratic import EquilibriumSet, equilibrium_set
from nashlearn.equilibria.search import EquilibriumSearch, Found
from nashlearn.games.game import Game, Playable, as_game

NEIGHBOUR_LIMIT = 100_000  # coordinates up to which two more solves are worth their time


@dataclass(frozen=True, repr=False)
class Solution:
    """An equilibrium, or the best point found and the reason why it is not one."""

    converged: bool
    actions: Floats
    residual: float  # the largest move of one projected gradient step, over that coordinate's size; it has no units
    gains: Floats  # the most that each player was found to gain by deviating alone; NaN if it was not examined
    prices: Floats | None  # of the shared limits
    reason: str | None  # why it did not converge
    game: Game
    tolerance: float
    found: Found = dataclasses.field(compare=False)

    @functools.cached_property
    @in_float64
    def equilibria(self) -> EquilibriumSet | None:
        """The set of all equilibria, where it is known. It has `.dimension` and `.nearest(x)`."""
        quadratic = expected_quadratic(self.game) if self.converged else None
        return equilibrium_set(quadratic, self.actions) if quadratic else None

    @functools.cached_property
    @in_float64
    def many(self) -> bool | None:
        """Whether there are other equilibria; None if that is not known."""
        if self.equilibria:
            return self.equilibria.dimension > 0
        if not self.converged or self.game.dimension > NEIGHBOUR_LIMIT:
            return None
        return EquilibriumSearch(self.game, self.tolerance).has_neighbour(self.found) or None

    def distance(self, actions: Any) -> Any:
        """From a joint action, or each row of them, to the set of equilibria if it is known, else to this one."""
        if not self.converged:
            raise InputError(f"There is no equilibrium to measure a distance to. {self.reason}")
        x = floats(actions, "actions")
        if x.shape[-1:] != self.actions.shape:
            raise InputError(f"actions has shape {x.shape}. Give {len(self.actions)} numbers, or rows of that many.")
        nearest = np.apply_along_axis(self.equilibria.nearest, -1, x) if self.equilibria else self.actions
        return np.linalg.norm(x - nearest, axis=-1)

    def summary(self) -> dict[str, str]:
        lines = {"solved": "yes" if self.converged else f"no. {self.reason}", "actions": listed(self.actions)}
        lines["residual"] = f"{self.residual:.2g} (relative; the tolerance is {self.tolerance:g})"
        if examined := int((~np.isnan(self.gains)).sum()):
            among = f" (among the {examined:,} players examined)" if examined < len(self.gains) else ""
            lines["largest gain"] = f"{np.nanmax(self.gains):.2g} from deviating alone{among}"
        if self.prices is not None:
            lines["prices"] = f"{listed(self.prices)} (the variational equilibrium: all players face the same prices)"
        if self.equilibria and self.many:
            lines["equilibria"] = f"many: a set of dimension {self.equilibria.dimension}, of which this is one point"
        elif self.many is not None:
            one = "this is the only variational one" if self.game.shared else "this is the only one"
            lines["equilibria"] = "many: a start beside this one ends at another" if self.many else one
        if self.game.sampled:
            lines["basis"] = "sampled: the game is random and has no mean=, so this solves an average over samples"
        elif self.game.mean:
            lines["basis"] = "the game is random, so this solves its declared mean="
        return lines

    def __repr__(self) -> str:
        return as_text(self.summary())


@in_float64
def solve(game: Playable, x0: Any = None, tolerance: float = 1e-8) -> Solution:
    """Find an equilibrium without noise; with shared limits, the variational one and its prices.

    It has converged if one projected gradient step, scaled by the game's own slopes, moves no coordinate by more than
    `tolerance` times its own size, and a search of each player's whole set finds no gain.
    """
    game = as_game(game)
    require_derivatives(game)
    tolerance = number(tolerance, "tolerance", at_least=1e-15)
    if tolerance >= 1:
        raise InputError(f"tolerance is relative, so it must be below 1, not {tolerance:g}.")
    return as_solution(game, EquilibriumSearch(game, tolerance).run(game.space.start(x0)), tolerance)


def solved_from(game: Game, start: Floats) -> Solution:
    """`solve`, remembered: the runs of a comparison or a sweep, their outcomes and their reports all ask for it."""
    return _remembered(game, start.tobytes())


@functools.lru_cache(maxsize=1)
def _remembered(game: Game, start: bytes) -> Solution:
    return solve(game, np.frombuffer(start))


def as_solution(game: Game, found: Found, tolerance: float) -> Solution:
    return Solution(
        converged=found.reason is None,
        actions=found.actions,
        residual=found.residual,
        gains=found.gains,
        prices=found.prices,
        reason=found.reason,
        game=game,
        tolerance=tolerance,
        found=found,
    )
