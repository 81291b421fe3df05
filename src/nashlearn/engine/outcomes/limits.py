"""How well the shared limits hold."""

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.engine.outcomes.outcome import ARRIVED, LIMIT_KEPT
from nashlearn.engine.outcomes.standing import Standing, over_replicas, percent
from nashlearn.equilibria.scale import SMALL_ACTION, WIDE, ZERO, action_sizes
from nashlearn.games.limits import SharedLimits

PRICED = 1e-6  # of the highest worth of any limit: one that is worth less does not bind


class LimitStanding:
    """A limit's size is the use that the players' own sizes make of it, which is its bound if they count from zero.

    At the right prices a player may be indifferent to leaving a limit unused. So where gains at those prices stand in
    for distances, a limit with a price must also be used up.
    """

    def __init__(self, shared: SharedLimits, standing: Standing) -> None:
        self.A = shared.A.array
        self.b = shared.b
        self.actions = standing.evidence.actions
        geometry, scale = standing.evidence.geometry, standing.scale
        sizes = action_sizes(geometry, standing.targets, standing.evidence.start)
        sizes = np.where(geometry.is_coupled, sizes, np.minimum(sizes, scale))
        use = abs(self.A) @ np.maximum(sizes, SMALL_ACTION * scale)
        # Large uses may cancel, as in a limit on a difference. Its bound is then the size, unless that is zero.
        self.sizes = np.where((use > WIDE * abs(self.b)) & (abs(self.b) > ZERO * use), abs(self.b), use)
        prices = standing.prices_relied_on
        worth = np.zeros(len(self.b)) if prices is None else prices * self.sizes
        self.binding = worth > PRICED * worth.max()
        self.errors = over_replicas(self.errors_at(self.actions))

    def errors_at(self, actions: Floats) -> Floats:
        """For actions (..., n). An error of ARRIVED or less means that the limit holds."""
        excess = self._excess(actions)
        exceeded = np.where(excess > 0, ARRIVED / LIMIT_KEPT * excess / self.sizes, 0.0)
        return np.where(self.binding & (excess < 0), -excess / self.sizes, exceeded)

    def _excess(self, actions: Floats) -> Floats:
        use = (self.A @ actions.reshape(-1, actions.shape[-1]).T).T
        return (use - self.b).reshape(*actions.shape[:-1], -1)

    def describe(self, limit: int) -> str:
        excess = self._excess(self.actions)[self.errors_at(self.actions)[:, limit].argmax(), limit]
        amount = f"{abs(excess):.3g} ({percent(abs(excess) / self.sizes[limit])} of its size)"
        if excess > 0:
            return f"Shared limit {limit} is exceeded by {amount}"
        return f"Shared limit {limit} has a price, yet {amount} is left unused"
