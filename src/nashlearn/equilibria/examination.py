"""Test a stationary point for gains, beyond those that its own small errors explain."""

from dataclasses import replace

import numpy as np

from nashlearn.core.types import Booleans, Floats
from nashlearn.equilibria.newton import Reading
from nashlearn.equilibria.replies import ROUNDING, Allowed, Replies, ReplySearch

MARGIN = 10  # the true error of an action may be this many times its last step
LARGE_GAIN = 1e-6  # of what the same move is worth when the others play differently: no error excuses more
SLIGHT = 1e-9  # of a utility: a gain that is smaller, and is excused, needs no second look
ELSEWHERE = 3  # other points at which that worth is taken
MOST_CHECKED_LIMITS = 64


class Examination:
    """`reading` covers the actions and then any prices; `scale` and `charges` have one entry for each action."""

    def __init__(self, search: ReplySearch, reading: Reading, scale: Floats, charges: Floats, tolerance: float) -> None:
        self.search = search
        self.geometry = search.geometry
        self.by_player = search.deviations.by_player
        self.reading = reading
        self.scale = scale
        self.charges = charges
        self.tolerance = tolerance
        self.x = reading.point.x[: len(scale)]

    def replies(self) -> Replies:
        reading, scale, size = self.reading, self.scale, len(self.x)
        v = reading.point.v[:size]
        slopes = reading.slopes[:size]
        pulls = abs(v) + abs(self.charges)
        errors = MARGIN * np.minimum(reading.errors, self.tolerance * reading.sizes)[:size] + ROUNDING * abs(self.x)
        # A player may be off by its own error; and the others' errors tilt its utility, over a move of any length.
        own_error = self.by_player(errors * (pulls + slopes * (errors + reading.blur)))
        tilt = self._tilt(errors) + ROUNDING * pulls

        def excuse(moves: Floats) -> Floats:
            explained = own_error + self.by_player(abs(moves) * (tilt + ROUNDING * slopes * abs(moves)))
            within_tolerance = self.search.largest(abs(moves) / scale) <= MARGIN * self.tolerance
            return np.where(within_tolerance, np.inf, explained)

        leads = [v * scale**2, self._most_convex()]
        replies = self.search.best(self.x, scale, leads, self.charges, excuse, self._keeps_limits())
        slight = np.minimum(own_error + self.by_player(ROUNDING * slopes * scale**2), SLIGHT * abs(replies.utilities))
        excused = ~replies.real & (replies.gains > slight)
        if excused.any():  # beside a pole the slopes are so steep that they would excuse anything
            return replace(replies, real=replies.real | (excused & self._is_large(replies)))
        return replies

    def _keeps_limits(self) -> Allowed | None:
        """Which lone moves the shared limits permit. In a large game only the prices speak for the limits."""
        shared = self.geometry.game.shared
        if shared is None or not self.search.thorough or shared.A.shape[0] > MOST_CHECKED_LIMITS:
            return None
        A = shared.A.array if isinstance(shared.A.array, np.ndarray) else shared.A.array.toarray()
        room = np.maximum(shared.b - A @ self.x, 0.0) + ROUNDING * abs(A) @ abs(self.x)
        return lambda moves: (self.by_player(moves[:, None] * A) <= room[:, None]).all(axis=1)

    def _tilt(self, errors: Floats) -> Floats:
        """How wrong each gradient can be because the other players and the prices are not exact."""
        reading, size = self.reading, len(errors)
        whole = reading.slopes[:size] * errors
        if not isinstance(reading.point.jacobian, np.ndarray):
            return whole + ROUNDING * reading.slopes[:size] * reading.sizes[:size]
        rows = abs(reading.point.jacobian[:size])
        owners = self.search.players.owners
        others = rows.copy()
        others[:, :size][owners[:, None] == owners] = 0.0
        rounding = ROUNDING * rows @ abs(reading.point.x)
        return np.minimum(whole, MARGIN * self.tolerance * others @ reading.sizes) + rounding

    def _most_convex(self) -> Floats:
        """For each player, the feasible direction in which its utility curves up most."""
        players, scale = self.search.players, self.scale
        jacobian = self.reading.point.jacobian
        direction = scale.copy()
        if players.common_size == 1 or not isinstance(jacobian, np.ndarray):
            return direction
        scaled = jacobian[: len(scale), : len(scale)] * scale * scale[:, None]
        curvature = self.geometry.along(self.geometry.along(scaled + scaled.T).T)
        for own in map(players.slice, np.flatnonzero(players.sizes > 1).tolist()):
            if np.isfinite(curvature[own, own]).all():
                direction[own] *= np.linalg.eigh(curvature[own, own])[1][:, -1]
        return direction

    def _is_large(self, replies: Replies) -> Booleans:
        """Whether each gain is large beside what the player's move would win or lose if the others stood elsewhere."""
        worth = np.zeros(len(self.search.players))
        for nudge in np.random.default_rng(0).standard_normal((ELSEWHERE, len(self.x))):
            elsewhere = self.geometry.project(self.x + self.scale * nudge)
            there, (staying, moving) = self.search.deviations.utilities(elsewhere, np.array([self.x, replies.actions]))
            worth = np.fmax(worth, np.fmax(abs(moving - staying), abs(there - staying)))
        return replies.gains > max(LARGE_GAIN, MARGIN * self.tolerance) * worth
