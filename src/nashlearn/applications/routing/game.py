"""The game among pairs of zones on the routes found so far."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.applications.routing.incidence import Incidence
from nashlearn.applications.routing.roads import LinkTimes
from nashlearn.applications.routing.routes import Routes
from nashlearn.core.types import Booleans
from nashlearn.games.game import Game
from nashlearn.games.sets.budget import Budget

CURVATURE_STEPS = 40  # each gives a valid bound; these are enough for six digits on small networks
EMPTY_SLOT_WEIGHT = 1e-12  # the bound needs a positive vector, also in the empty slots


class RouteGame(Game):
    """Each pair of zones spreads its trips over a fixed number of slots for routes. The gradient is minus the time.

    Attributes:
        times: What each link takes, as a function of its flow.
        by_link: From flows on routes to flows on links.
        by_route: From times on links to times on routes.
        filled: Which slots hold a route. The others are held at no flow.
    """

    times: LinkTimes
    by_link: Incidence
    by_route: Incidence
    filled: Booleans

    def __init__(self, routes: Routes) -> None:
        roads = routes.roads
        filled = routes.filled
        super().__init__(
            np.full(len(filled), routes.slots),
            actions=Budget(0.0, np.where(filled, np.inf, 0.0), roads.trips.demand),
            names=roads.pair_names,
            constant=_cocoercivity_constant(routes),
        )
        self.assign(
            times=roads.times,
            by_link=Incidence.of(routes.places.T.tocsr(), routes.room.by_column),
            by_route=Incidence.of(routes.places, routes.room.by_row),
            filled=filled.ravel(),
        )

    def caveats(self) -> list[str]:
        return ["This game holds only the routes found so far, so what is said of it is not about the whole network."]

    def link_times(self, x: Array) -> Array:
        return self.times(self.by_link @ x)

    def field_at_times(self, link_times: Array) -> Array:
        """The gradient of travellers who meet these times on the links."""
        return -(self.by_route @ link_times)

    def draw_field(self, x: Array, key: Array | None) -> Array:
        return self.field_at_times(self.link_times(x))

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        """The potential. Travellers choose one by one, so a pair does not minimise its total time."""
        flows = self.by_link @ x
        return jnp.full(len(self.players), -self.times.objective(flows, self.times(flows)))


def _cocoercivity_constant(routes: Routes) -> float | None:
    """For linear link times, one over an upper bound (Collatz and Wielandt's) on the potential's curvature.

    The plain power method suits this matrix, which has no negative eigenvalue. `perron_bound` stops at four digits.
    """
    times = routes.roads.times
    if (times.power != 1).any():
        return None
    slopes = times.delay / times.capacity
    weights = np.ones(routes.places.shape[0])
    for _ in range(CURVATURE_STEPS):
        image = routes.uses @ (slopes * routes.link_flows(weights))
        curvature = (image / weights).max()
        if not curvature:
            return None
        weights = image / image.max() + EMPTY_SLOT_WEIGHT
    return float(1 / curvature)
