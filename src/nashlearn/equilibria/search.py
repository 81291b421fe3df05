"""The search for an equilibrium: reach a stationary point, test it, and go on from wherever a player would move."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from nashlearn.core.errors import InputError
from nashlearn.core.text import SIGN_HINT, listed
from nashlearn.core.types import Floats
from nashlearn.equilibria.affine import expected_quadratic, is_affine
from nashlearn.equilibria.deviations import has_payoffs
from nashlearn.equilibria.examination import Examination
from nashlearn.equilibria.kinks import solve_on_kinks
from nashlearn.equilibria.newton import NEAR_ZERO, WORK, Newton, Point, Reading
from nashlearn.equilibria.quadratic import can_be_stationary, limits_can_be_met
from nashlearn.equilibria.replies import Replies, ReplySearch
from nashlearn.games.game import Game
from nashlearn.games.priced import PricedGame
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.numerics.sizes import DENSE_JACOBIAN_LIMIT

STARTS = 7
FOLLOWED = 12  # times that the search goes on from the players' best replies, over all starts
FOLLOWED_IN_LARGE_GAMES = 3
IN_TURN = 3  # once in this many times only one player moves
LEAST_SCALE = 1e-6  # of that in the first attempt
FARTHEST = 1e4  # times a player's scale; following gains without end makes any gradient look small beside the actions


@dataclass(frozen=True)
class Found:
    """Where one attempt ended."""

    actions: Floats
    prices: Floats | None
    charges: Floats  # what the prices add to the cost of each coordinate
    reading: Reading  # of the actions followed by the prices
    scale: Floats  # of each action, as the search saw it
    replies: Replies
    reason: str | None = None  # why it is not an equilibrium
    hopeless: bool = False  # no equilibrium exists, or the actions run away

    @property
    def residual(self) -> float:
        return self.reading.residual

    @property
    def gains(self) -> Floats:
        return self.replies.gains


class EquilibriumSearch:
    """Attempts on one game. Shared limits make it a larger game, in which prices are actions."""

    def __init__(self, game: Game, tolerance: float, work: float = WORK) -> None:
        self.game = game
        self.tolerance = tolerance
        self.newton = self.unpriced = Newton(game, tolerance, work)
        self.geometry = self.newton.geometry
        self.priced: PricedGame | None = None
        self.first_scale: Floats | None = None

    @functools.cached_property
    def reply_search(self) -> ReplySearch:
        return ReplySearch(self.geometry)

    @np.errstate(all="ignore")  # trial points may overflow, and are then rejected
    def run(self, x0: Floats) -> Found:
        """An equilibrium, or else the best point found."""
        first = self._first_point(x0)
        best = found = self._attempt(first)
        if best.reason is None:
            return best
        if best.residual > self.tolerance and (reason := self._why_none_exists()):
            return replace(best, reason=reason, hopeless=True)
        self._stay_where_utilities_are_defined()
        small = self.game.dimension <= DENSE_JACOBIAN_LIMIT and not self.game.sampled
        followed = FOLLOWED if small else FOLLOWED_IN_LARGE_GAMES
        farthest = FARTHEST * np.maximum(np.maximum(abs(best.actions), abs(best.replies.actions)), best.scale)
        farthest = np.where(np.isfinite(self.geometry.upper - self.geometry.lower), np.inf, farthest)
        starts = itertools.islice(self._other_starts(first.x[: len(x0)], best.scale), STARTS if small else 0)
        while self.newton.systems.work <= self.newton.work:
            trusted = found.residual <= self.tolerance or self.geometry.bounded  # else it may be on its way to infinity
            onward = self._onward(found, in_turn=followed % IN_TURN == 1) if followed and trusted else None
            if onward is not None and (abs(onward) <= farthest).all() and (point := self._point(onward)):
                followed -= 1
            elif (start := next(starts, None)) is None:
                break
            elif not (point := self._point(start)):
                continue
            found = self._attempt(point)
            if found.reason is None:
                return found
            if self.tolerance < best.residual > found.residual:
                best = found
        return best

    @np.errstate(all="ignore")
    def stationary_near(self, x: Floats) -> Floats | None:
        """The stationary action that Newton's method reaches from x, with no search for gains."""
        reading = self.newton.run(self._first_point(x))
        return reading.point.x[: len(x)] if reading.residual <= self.tolerance else None

    @np.errstate(all="ignore")
    def once(self, x: Floats, unless: Callable[[Floats], bool]) -> Found | None:
        """One attempt from x; None if it ends at an action that `unless` knows already."""
        reading = self._stationary(self._first_point(x))
        return None if unless(reading.point.x[: len(x)]) else self._examined(reading)

    def has_neighbour(self, found: Found) -> bool:
        """Whether a start beside this equilibrium ends at another."""
        nudge = 0.1 * found.scale * np.random.default_rng(0).standard_normal(len(found.scale))
        apart = found.scale * max(1e-3, 10 * self.tolerance**0.5)
        starts = (self.geometry.project(found.actions + way) for way in (nudge, -nudge))
        others = (self.once(start, unless=lambda x: bool((abs(x - found.actions) <= apart).all())) for start in starts)
        return any(other is not None and other.reason is None for other in others)

    def _first_point(self, x0: Floats) -> Point:
        inside = self.geometry.inside
        for x in (x0, self.geometry.inward(x0, 1e-2), inside, self.geometry.project(inside + 1)):
            if self.game.shared is not None and self.priced is None and self.unpriced.point(x):
                self.priced = PricedGame(self.game, x)
                self.newton = Newton(self.priced, self.tolerance, self.newton.work)
            if point := self._point(x):
                return point
        bad = np.flatnonzero(~np.isfinite(self.unpriced.derivatives.gradient(x0)) & ~self.geometry.fixed)
        whose = self.game.players.label(self.game.players.owners[bad[0]]) if bad.size else "a player"
        raise InputError(
            f"The gradient of {whose} or its slope is not finite at the start, nor beside it. Choose an x0, or action "
            "sets, where every utility is defined and smooth."
        )

    def _point(self, x: Floats) -> Point | None:
        """x, with prices of zero."""
        return self.newton.point(np.append(x, np.zeros(self.newton.geometry.game.dimension - len(x))))

    def _stay_where_utilities_are_defined(self) -> None:
        """The derivative of a logarithm is finite beyond its pole. Checking costs time, so it waits for a failure."""
        game = self.game.mean or self.game
        if has_payoffs(game) and not isinstance(game, QuadraticGame):
            self.newton.allowed = lambda z: not np.isnan(game.utilities(z[: game.dimension])).any()

    def _other_starts(self, first: Floats, scale: Floats) -> Iterator[Floats]:
        geometry = self.geometry
        yield first
        yield geometry.inside
        yield geometry.project(geometry.inside + 1)
        # In a set that is far wider than it need be, the middle is often a plateau and the low end is not.
        low = np.where(np.isfinite(geometry.lower), geometry.lower, first - scale)
        yield geometry.project(low + 1e-3 * np.maximum(first - low, scale))
        random = np.random.default_rng(0)
        while True:
            yield geometry.project(first + scale * random.standard_normal(len(first)))

    def _onward(self, found: Found, in_turn: bool) -> Floats | None:
        """Where the players who gain would go. Moving all at once is quick, but can cycle; so at times one moves."""
        movers = found.replies.real
        if not movers.any():
            return None
        if in_turn:
            movers = np.arange(len(movers)) == movers.argmax()
        return np.where(movers[self.game.players.owners], found.replies.actions, found.actions)

    def _attempt(self, start: Point) -> Found:
        return self._examined(self._stationary(start))

    def _stationary(self, start: Point) -> Reading:
        reading = self.newton.run(start)
        if reading.residual <= self.tolerance or self.newton.ran_away or is_affine(self.game):
            return reading
        return solve_on_kinks(self.newton, reading) or reading

    def _examined(self, reading: Reading) -> Found:
        ran_away = self.newton.ran_away
        size = self.game.dimension
        x = np.array(reading.point.x[:size])
        prices = self.priced.prices(reading.point.x) if self.priced else None
        charges = self.game.shared.A.array.T @ prices if self.game.shared else np.zeros(size)
        scale = self.newton.scale[:size]
        scale = np.where(reading.sizes[:size] > NEAR_ZERO * scale, reading.sizes[:size], scale)
        # Actions that have shrunk towards a pole must not shrink the search with them.
        self.first_scale = scale if self.first_scale is None else self.first_scale
        scale = np.maximum(scale, LEAST_SCALE * self.first_scale)
        replies = Examination(self.reply_search, reading, scale, charges, self.tolerance).replies()
        found = Found(x, prices, charges, reading, scale, replies)
        return replace(found, reason=self._objection(found, ran_away), hopeless=ran_away)

    def _objection(self, found: Found, ran_away: bool) -> str | None:
        """Why this is not an equilibrium."""
        players = self.game.players
        if found.residual > self.tolerance:
            if ran_away:
                return "The actions grow without limit, so there may be no equilibrium. Bound them, or check the signs."
            worst = int((found.reading.errors / found.reading.sizes).argmax())
            whose = f"shared limit {worst - players.dimension}"
            if worst < players.dimension:
                whose = players.label(players.owners[worst])
            return (
                f"The residual stopped at {found.residual:.2g}, for {whose}. The game may have no equilibrium, or too "
                "few digits for this tolerance. Try another x0 or a larger tolerance, and see what certify says."
            )
        if found.replies.undefined.any():
            player = players.label(int(found.replies.undefined.argmax()))
            return f"The gradient vanishes here, but the utility of {player} is NaN. Keep it defined with actions=."
        return self._gainer(found, int(found.replies.real.argmax())) if found.replies.real.any() else None

    def _gainer(self, found: Found, player: int) -> str:
        players = self.game.players
        own = players.slice(player)
        direction = np.zeros_like(found.reading.point.x)
        direction[own] = (found.replies.actions - found.actions)[own]
        curves_up = direction @ (found.reading.point.jacobian @ direction) > 0
        return (
            f"This point is stationary but is not an equilibrium: {players.label(player)} gains "
            f"{found.gains[player]:.3g} by moving to {listed(found.replies.actions[own])}. "
            + (SIGN_HINT if curves_up else "If that action makes no sense, exclude it with actions=.")
        )

    def _why_none_exists(self) -> str | None:
        if not limits_can_be_met(self.geometry):
            return "No equilibrium exists: no action in the action sets meets all the shared limits. Loosen one."
        quadratic = None if self.geometry.bounded else expected_quadratic(self.game)
        if quadratic and can_be_stationary(quadratic) is False:
            return "No equilibrium exists: at every action, some player gains by moving on. Bound the actions."
        return None
