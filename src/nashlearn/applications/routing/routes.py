"""The routes found so far, and the search for shorter ones."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, vstack

from nashlearn.applications.routing.incidence import Room
from nashlearn.applications.routing.roads import Roads
from nashlearn.core.errors import InputError
from nashlearn.core.types import Booleans, Floats, Integers

ABANDONED = 1e-6  # a route with less than this share of its pair's trips may give up its slot
CLEARLY_SHORTER = 1 - 1e-12  # of the best known time; nearer, it may be the known route, summed in another order
LEARNING_HEADROOM = 2  # times the room in use, so that a run compiles again only when its routes have doubled


@dataclass(frozen=True)
class Routes:
    """Each pair of zones has the same number of slots, and each slot is empty or holds a route.

    Attributes:
        roads: The network and its trips.
        places: A row for each slot of each pair, and a column for each link. It numbers a route's links from the last.
        crowded: The number of pairs that, at the last search, had no slot for a shorter route.
        room: For `places` in the game's compiled code.
    """

    roads: Roads
    places: csr_array
    crowded: int = 0
    room: Room = field(default_factory=Room)

    @classmethod
    def at_free_flow(cls, roads: Roads, slots: int) -> "Routes":
        """Each pair's shortest route on empty roads, in its first slot."""
        shortest = roads.shortest(roads.times.fixed).routes()
        pairs, links = shortest.shape
        empty = csr_array((pairs * slots, links), dtype=np.int64)
        return cls(roads, _with_rows(empty, slots * np.arange(pairs), shortest))

    @property
    def slots(self) -> int:
        """For each pair."""
        return self.places.shape[0] // len(self.roads.trips.demand)

    @property
    def filled(self) -> Booleans:
        """(pairs, slots): which hold a route."""
        return np.diff(self.places.indptr).reshape(-1, self.slots) > 0

    @functools.cached_property
    def uses(self) -> csr_array:
        """One where a slot's route uses a link."""
        return (self.places > 0).astype(float)

    def in_use(self, actions: Floats) -> Booleans:
        """For each slot, whether it carries more than a trickle."""
        return actions > ABANDONED * np.repeat(self.roads.trips.demand, self.slots)

    def link_flows(self, actions: Floats) -> Floats:
        return self.uses.T @ actions

    def nodes(self, slot: int) -> list[int]:
        """The nodes that a route visits."""
        row = slice(self.places.indptr[slot], self.places.indptr[slot + 1])
        travel_order = np.argsort(-self.places.data[row])
        route = self.places.indices[row][travel_order]
        links = self.roads.links
        return [links.tail[route[0]].item(), *links.head[route].tolist()]

    def extended(self, actions: Floats) -> "Routes":
        """With each pair's shortest route at these flows, where it beats the known ones and has a slot.

        A new route takes an empty slot, or else that of an abandoned route.
        """
        filled = self.filled
        link_times = self.roads.times.at(self.link_flows(actions))
        route_times = (self.uses @ link_times).reshape(filled.shape)
        best_known = np.where(filled, route_times, np.inf).min(axis=1)
        shortest = self.roads.shortest(link_times)
        has_shorter = shortest.times < best_known * CLEARLY_SHORTER

        shares = actions.reshape(filled.shape) / self.roads.trips.demand[:, None]
        shares = np.where(filled, shares, -1.0)  # so that an empty slot is the first to be taken
        has_slot = shares.min(axis=1) < ABANDONED
        crowded = int((has_shorter & ~has_slot).sum())

        places = self.places
        pairs = np.flatnonzero(has_shorter & has_slot)
        if pairs.size:
            rows = pairs * self.slots + shares[pairs].argmin(axis=1)
            places = _with_rows(places, rows, shortest.routes(pairs))
        return Routes(self.roads, places, crowded, self.room.enough_for(places, LEARNING_HEADROOM))

    def arrays(self) -> dict[str, ArrayLike]:
        """All that `restored` needs. Slot i has the links `links[offsets[i] : offsets[i + 1]]`, at their `places`."""
        return {
            "network": self.roads.checksum,
            "offsets": self.places.indptr,
            "links": self.places.indices,
            "places": self.places.data,
            "crowded": self.crowded,
            "room": self.room,  # it decides the tiles, and so the rounding
        }

    def restored(self, arrays: Mapping[str, Floats]) -> "Routes":
        """The routes on these roads that gave `arrays`."""
        same_roads = np.array_equal(arrays.get("network", []), self.roads.checksum)
        if not same_roads or len(arrays["offsets"]) != len(self.places.indptr):
            raise InputError(
                "These routes were found on another network, for other trips or with another number of routes. "
                "Build the model as it was built for that run."
            )
        compressed = tuple(np.array(arrays[name], np.int64) for name in ("places", "links", "offsets"))
        room = Room(*map(int, arrays["room"]))
        places = csr_array(compressed, shape=self.places.shape)
        return Routes(self.roads, places, int(arrays["crowded"]), room)

    def same_game_as(self, other: "Routes") -> bool:
        """Whether they give the same game on the same roads, which then need not be built again."""
        ours = self.arrays()
        theirs = other.arrays()
        return all(np.array_equal(ours[name], theirs[name]) for name in ours if name != "crowded")


def _with_rows(matrix: csr_array, rows: Integers, replacements: csr_array) -> csr_array:
    """A copy of the matrix in which these rows are replaced."""
    height = matrix.shape[0]
    sources = np.arange(height)
    sources[rows] = height + np.arange(len(rows))
    return vstack([matrix, replacements], format="csr")[sources]
