"""The noise-free equilibrium, for checking what learners find."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nashlearn.analysis.affine import expected_quadratic
from nashlearn.analysis.certificate import SIGN_HINT, as_text, listed
from nashlearn.analysis.geometry import Geometry
from nashlearn.analysis.jacobian import DENSE_LIMIT, require_derivatives
from nashlearn.analysis.solve.equilibria import EquilibriumSet, can_be_stationary, equilibrium_set, limits_can_be_met
from nashlearn.analysis.solve.gains import Deviations, deviations
from nashlearn.analysis.solve.newton import Newton, Point, Reading
from nashlearn.core.checks import Floats, floats, number
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64
from nashlearn.games.aggregative import AggregativeGame
from nashlearn.games.functions import PotentialGame, UtilityGame
from nashlearn.games.game import Game, as_game
from nashlearn.games.priced import PricedGame

ATTEMPTS = 8
FARTHEST = 200  # times the first outcome; following gains without end makes any gradient look small beside the actions
NEIGHBOUR_LIMIT = 100_000  # coordinates up to which two more solves are worth their time


@dataclass(frozen=True, repr=False)
class Solution:
    """An equilibrium, or the best point found and the reason why it is not one."""

    converged: bool
    actions: Floats
    residual: float  # the largest move of one projected gradient step, relative to the actions; it has no units
    gains: Floats  # the most that each player was found to gain by deviating alone; NaN if it was not examined
    prices: Floats | None  # of the shared limits
    reason: str | None  # why it did not converge
    game: Game
    tolerance: float
    start: Floats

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
        return (self.converged and self._has_neighbour()) or None

    def distance(self, actions: Any) -> Any:
        """From a joint action, or each row of them, to the set of equilibria if it is known, else to this one."""
        if not self.converged:
            raise InputError(f"There is no equilibrium to measure a distance to. {self.reason}")
        x = floats(actions, "actions")
        if x.shape[-1:] != self.actions.shape:
            raise InputError(f"actions has shape {x.shape}. Give {len(self.actions)} numbers, or rows of that many.")
        nearest = np.apply_along_axis(self.equilibria.nearest, -1, x) if self.equilibria else self.actions
        return np.linalg.norm(x - nearest, axis=-1)

    def _has_neighbour(self) -> bool:
        """Whether a start beside this equilibrium ends at another."""
        game, size = self.game, max(abs(self.actions).max(), abs(self.start).max()) or 1.0
        if game.dimension > NEIGHBOUR_LIMIT:
            return False
        nudge = 0.1 * size * np.random.default_rng(0).standard_normal(game.dimension)
        others = (_solve(game, game.space.nearest(self.actions + way), self.tolerance, 1) for way in (nudge, -nudge))
        apart = size * max(1e-3, 10 * self.tolerance**0.5)
        return any(other.converged and abs(other.actions - self.actions).max() > apart for other in others)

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
            lines["basis"] = "the game is random, so this solves its declared mean=, which is taken on trust"
        return lines

    def __repr__(self) -> str:
        return as_text(self.summary())


@in_float64
def solve(game: Game, x0: Any = None, tolerance: float = 1e-8) -> Solution:
    """Find an equilibrium without noise; with shared limits, the variational one and its prices.

    It has converged if one projected gradient step, scaled by the game's own slopes, moves no coordinate by more than
    `tolerance` times the size of the actions, and no player was found to gain by deviating.
    """
    game = as_game(game)
    require_derivatives(game)
    tolerance = number(tolerance, "tolerance", at_least=1e-15)
    if tolerance >= 1:
        raise InputError(f"tolerance is relative, so it must be below 1, not {tolerance:g}.")
    return _solve(game, game.space.start(x0), tolerance, ATTEMPTS if game.dimension <= DENSE_LIMIT else 1)


def _solve(game: Game, x0: Floats, tolerance: float, attempts: int) -> Solution:
    with np.errstate(all="ignore"):  # trial points may overflow, and are then rejected
        search = _Search(game, x0, tolerance)
        best, onward = search.attempt(search.first)
        if best.converged:
            return best
        if onward is None and (reason := _why_none_exists(search.geometry)):
            return dataclasses.replace(best, reason=reason)
        search.stay_where_utilities_are_defined()
        farthest = FARTHEST * max(abs(best.actions).max(), search.newton.scale)
        for guess in itertools.islice(search.other_starts(), attempts - 1):
            point, onward = search.point(guess if onward is None or abs(onward).max() > farthest else onward), None
            if point:
                other, onward = search.attempt(point)
                if other.converged:
                    return other
                best = other if tolerance < best.residual > other.residual else best
        return best


class _Search:
    """Attempts on one game. Shared limits make it a larger game, in which prices are actions."""

    def __init__(self, game: Game, x0: Floats, tolerance: float) -> None:
        self.game, self.tolerance, self.priced = game, tolerance, None
        self.newton = Newton(game, tolerance)
        self.geometry, self.derivatives = self.newton.geometry, self.newton.derivatives
        self.first = self._defined_near(x0)
        if game.shared is not None:
            self.priced = PricedGame(game, self.first.x)
            self.newton = Newton(self.priced, tolerance)
            self.first = self._defined_near(self.first.x)

    def _defined_near(self, x0: Floats) -> Point:
        inside = self.geometry.inside
        for x in (x0, self.geometry.inward(x0, 1e-2), inside, self.geometry.project(inside + 1)):
            if point := self.point(x):
                return point
        bad = np.flatnonzero(~np.isfinite(self.derivatives.gradient(x0)))
        whose = self.game.players.label(self.game.players.owners[bad[0]]) if bad.size else "a player"
        raise InputError(
            f"The gradient of {whose} or its slope is not finite at the start, nor beside it. Choose an x0, or action "
            "sets, where every utility is defined and smooth."
        )

    def stay_where_utilities_are_defined(self) -> None:
        """The derivative of a logarithm is finite beyond its pole. Checking costs time, so it waits for a failure."""
        game = self.game.mean or self.game
        if isinstance(game, UtilityGame | PotentialGame | AggregativeGame):
            self.newton.allowed = lambda z: not np.isnan(game.utilities(z[: game.dimension])).any()

    def other_starts(self) -> Iterator[Floats]:
        first, random = self.first.x[: self.game.dimension], np.random.default_rng(0)
        yield from (first, self.geometry.inside, self.geometry.project(self.geometry.inside + 1))
        while True:
            yield self.geometry.project(first + (abs(first).max() or 1.0) * random.standard_normal(len(first)))

    def point(self, x: Floats) -> Point | None:
        return self.newton.point(np.append(x, np.zeros(self.newton.geometry.game.dimension - len(x))))

    def attempt(self, start: Point) -> tuple[Solution, Floats | None]:
        """The outcome from one start and, if a player gains there, the action that it moves to."""
        reading, size = self.newton.run(start), self.game.dimension
        x, prices = reading.point.x[:size], self.priced.prices(reading.point.x) if self.priced else None
        found = self._deviations(reading, x, prices)
        reason, stationary = None, reading.residual <= self.tolerance
        if not stationary:
            reason = self._stalled(reading)
        elif found.undefined is not None:
            player = self.game.players.label(found.undefined)
            reason = f"The gradient vanishes here, but the utility of {player} is NaN. Keep it defined with actions=."
        elif found.player is not None:
            reason = self._gainer(reading, found, found.player)
        solution = Solution(
            reason is None,
            np.array(x),
            reading.residual,
            found.gains,
            prices,
            reason,
            self.game,
            self.tolerance,
            self.first.x[:size],
        )
        return solution, found.actions if stationary and found.player is not None else None

    def _deviations(self, reading: Reading, x: Floats, prices: Floats | None) -> Deviations:
        size, jacobian = len(x), reading.point.jacobian
        charges = self.game.shared.A.array.T @ prices if self.game.shared else np.zeros(size)
        error = 10 * max(self.tolerance, 1e-9) * reading.size
        reach = abs(x).max() if abs(x).max() >= 1e-4 * self.newton.scale else self.newton.scale
        own = jacobian[:size, :size] if isinstance(jacobian, np.ndarray) else None
        slopes, owners = 1 / reading.steps[:size], self.game.players.owners
        if own is not None and not self.priced:  # only the others' errors can make a far move look better
            slopes = np.minimum(slopes, 1e-6 * slopes + np.where(owners[:, None] == owners, 0.0, abs(own)).sum(axis=1))
        return deviations(self.geometry, x, reading.point.v[:size] + charges, own, charges, reach, error, slopes)

    def _stalled(self, reading: Reading) -> str:
        if self.newton.ran_away:
            return "The actions grow without limit, so there may be no equilibrium. Bound them, or check the signs."
        return (
            f"The residual stopped at {reading.residual:.2g}. The game may have no equilibrium, a kink, or too few "
            "digits for this tolerance. Try another x0 or a larger tolerance, and see what certify says."
        )

    def _gainer(self, reading: Reading, found: Deviations, player: int) -> str:
        players, direction = self.game.players, np.zeros_like(reading.point.x)
        direction[: players.dimension] = found.actions - reading.point.x[: players.dimension]
        curves_up = direction @ (reading.point.jacobian @ direction) > 0
        return (
            f"This point is stationary but is not an equilibrium: {players.label(player)} gains "
            f"{found.gains[player]:.3g} by moving to {listed(found.actions[players.slice(player)])}. "
            + (SIGN_HINT if curves_up else "If that action makes no sense, exclude it with actions=.")
        )


def _why_none_exists(geometry: Geometry) -> str | None:
    if not limits_can_be_met(geometry):
        return "No equilibrium exists: no action in the action sets meets all the shared limits. Loosen one."
    quadratic = None if geometry.bounded else expected_quadratic(geometry.game)
    if quadratic and can_be_stationary(quadratic) is False:
        return "No equilibrium exists: at every action, some player gains by moving on. Bound the actions."
    return None
