"""The search for an equilibrium: reach a stationary point, test it, and go on from wherever a player would move."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from nashlearn.core.checks import Booleans, Floats
from nashlearn.core.errors import InputError
from nashlearn.core.wording import SIGN_HINT, listed
from nashlearn.equilibria.affine import expected_quadratic, is_affine
from nashlearn.equilibria.deviations import has_payoffs
from nashlearn.equilibria.jacobian import DENSE_LIMIT
from nashlearn.equilibria.kinks import solve_on_kinks
from nashlearn.equilibria.newton import NEAR_ZERO, WORK, Newton, Point, Reading
from nashlearn.equilibria.quadratic import can_be_stationary, limits_can_be_met
from nashlearn.equilibria.replies import ROUNDING, Allowed, Replies, ReplySearch
from nashlearn.games.game import Game
from nashlearn.games.priced import PricedGame
from nashlearn.games.quadratic import QuadraticGame

STARTS = 7
FOLLOWED = 12  # times that the search goes on from the players' best replies, over all starts
FOLLOWED_IN_LARGE_GAMES = 3
FARTHEST = 1e4  # times a player's scale; following gains without end makes any gradient look small beside the actions
MOST_CHECKED_LIMITS = 64
MARGIN = 10  # the true error of an action may be this many times its last step
LARGE_GAIN = 1e-6  # of what the same move is worth when the others play differently: no error excuses more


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

    @functools.cached_property
    def replies(self) -> ReplySearch:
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
        small = self.game.dimension <= DENSE_LIMIT and not self.game.sampled
        followed = FOLLOWED if small else FOLLOWED_IN_LARGE_GAMES
        farthest = FARTHEST * np.maximum(np.maximum(abs(best.actions), abs(best.replies.actions)), best.scale)
        farthest = np.where(np.isfinite(self.geometry.upper - self.geometry.lower), np.inf, farthest)
        starts = itertools.islice(self._other_starts(first.x[: len(x0)], best.scale), STARTS if small else 0)
        while self.newton.systems.work <= self.newton.work:
            trusted = found.residual <= self.tolerance or self.geometry.bounded  # else it may be on its way to infinity
            onward = self._onward(found, in_turn=followed % 3 == 1) if followed and trusted else None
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
        found = Found(x, prices, charges, reading, scale, self._best_replies(reading, x, scale, charges))
        return replace(found, reason=self._objection(found, ran_away), hopeless=ran_away)

    def _best_replies(self, reading: Reading, x: Floats, scale: Floats, charges: Floats) -> Replies:
        size = len(x)
        v = reading.point.v[:size]
        slopes = reading.slopes[:size]
        by_player = self.replies.deviations.by_player
        errors = MARGIN * np.minimum(reading.errors, self.tolerance * reading.sizes)[:size] + ROUNDING * abs(x)
        # A player may be off by its own error; and the others' errors tilt its utility, over a move of any length.
        off = by_player(errors * (abs(v) + abs(charges) + slopes * (errors + reading.blur)))
        tilt = self._tilt(reading, errors) + ROUNDING * (abs(v) + abs(charges))

        def excuse(moves: Floats) -> Floats:
            explained = off + by_player(abs(moves) * (tilt + ROUNDING * slopes * abs(moves)))
            return np.where(self.replies.largest(abs(moves) / scale) <= MARGIN * self.tolerance, np.inf, explained)

        leads = [v * scale**2, self._most_convex(reading, scale)]
        replies = self.replies.best(x, scale, leads, charges, excuse, allowed=self._keeps_limits(x))
        doubted = ~replies.real & (replies.gains > off + by_player(ROUNDING * slopes * scale**2))
        if doubted.any():  # beside a pole the slopes are so steep that they would excuse anything
            replies = replace(replies, real=replies.real | (doubted & self._is_large(replies, x, scale)))
        return replies

    def _keeps_limits(self, x: Floats) -> Allowed | None:
        """Which lone moves the shared limits permit. In a large game only the prices speak for the limits."""
        shared = self.game.shared
        if shared is None or not self.replies.thorough or shared.A.shape[0] > MOST_CHECKED_LIMITS:
            return None
        A = shared.A.array if isinstance(shared.A.array, np.ndarray) else shared.A.array.toarray()
        room = np.maximum(shared.b - A @ x, 0.0) + ROUNDING * abs(A) @ abs(x)
        return lambda moves: (self.replies.deviations.by_player(moves[:, None] * A) <= room[:, None]).all(axis=1)

    def _tilt(self, reading: Reading, errors: Floats) -> Floats:
        """How wrong each gradient can be because the other players and the prices are not exact."""
        size = len(errors)
        jacobian = reading.point.jacobian
        whole = reading.slopes[:size] * errors
        if not isinstance(jacobian, np.ndarray):
            return whole + ROUNDING * reading.slopes[:size] * reading.sizes[:size]
        owners = self.newton.geometry.game.players.owners
        others = np.where(owners[:size, None] == owners, 0.0, abs(jacobian[:size]))
        rounding = ROUNDING * abs(jacobian[:size]) @ abs(reading.point.x)
        return np.minimum(whole, MARGIN * self.tolerance * others @ reading.sizes) + rounding

    def _most_convex(self, reading: Reading, scale: Floats) -> Floats:
        """For each player, the feasible direction in which its utility curves up most."""
        players = self.game.players
        jacobian = reading.point.jacobian
        direction = scale.copy()
        if players.common_size == 1 or not isinstance(jacobian, np.ndarray):
            return direction
        own = jacobian[: len(scale), : len(scale)] * scale * scale[:, None]
        curvature = self.geometry.along(self.geometry.along(own + own.T).T)
        for part in map(players.slice, np.flatnonzero(players.sizes > 1).tolist()):
            if np.isfinite(curvature[part, part]).all():
                direction[part] *= np.linalg.eigh(curvature[part, part])[1][:, -1]
        return direction

    def _is_large(self, replies: Replies, x: Floats, scale: Floats) -> Booleans:
        """Whether each gain is large beside what the player's move would win or lose if the others stood elsewhere."""
        deviations = self.replies.deviations
        worth = np.zeros(len(self.game.players))
        for nudge in np.random.default_rng(0).standard_normal((3, len(x))):
            elsewhere = self.geometry.project(x + scale * nudge)
            before, after = deviations.utilities(elsewhere, np.array([x, replies.actions]))
            worth = np.fmax(worth, np.fmax(abs(after[1] - after[0]), abs(before - after[0])))
        return replies.gains > max(LARGE_GAIN, MARGIN * self.tolerance) * worth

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
