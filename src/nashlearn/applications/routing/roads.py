"""A road network with its trips: what links cost, and the shortest routes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from nashlearn.applications.routing.tntp import Links, Trips
from nashlearn.core.checks import number
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree, in_float64
from nashlearn.core.types import Floats, Integers

MAX_DISTANCES = 20_000_000  # origins times nodes


class LinkTimes(Pytree):
    """time = fixed + delay * (flow / capacity)**power, on each link."""

    fixed: Floats
    delay: Floats
    capacity: Floats
    power: Floats

    @classmethod
    def of(cls, links: Links, toll_weight: float, distance_weight: float) -> "LinkTimes":
        fixed = links.free_flow_time + number(distance_weight, "distance_weight", at_least=0) * links.length
        if toll_weight := number(toll_weight, "toll_weight", at_least=0):
            if links.toll is None:
                raise InputError("toll_weight is given, but the network file has no tolls, its ninth column.")
            fixed = fixed + toll_weight * links.toll
        delay = links.free_flow_time * links.b
        congests = (delay > 0) & (links.power > 0)
        capacity, power = np.where(congests, [links.capacity, links.power], 1.0)
        return cls(fixed + delay * ~congests, delay * congests, capacity, power)

    def __call__(self, flows: Any) -> Array:
        # Continued below zero so that it stays increasing, and kept off zero so that derivatives are finite.
        load = flows / self.capacity
        return self.fixed + self.delay * load * jnp.maximum(abs(load), 1e-30) ** (self.power - 1)

    @in_float64
    def at(self, flows: Floats) -> Floats:
        return np.array(_times(self, flows))

    def objective(self, flows: Any, times: Any) -> Any:
        """Beckmann's sum of each link's integral of time over flow, which equilibria minimise."""
        return (flows * (self.fixed + (times - self.fixed) / (self.power + 1))).sum()


_times = jax.jit(LinkTimes.__call__)


class Roads:
    """Routes may start and end at a node below the first thru node, but not pass it: links enter a dead-end copy."""

    def __init__(self, links: Links, trips: Trips, times: LinkTimes) -> None:
        self.links, self.trips, self.times = links, trips, times
        nodes = np.union1d(links.tail, links.head)
        for zones in (trips.origin, trips.destination):
            for pair in np.flatnonzero(~np.isin(zones, nodes)):
                raise trips.lines[pair].error(f"zone {zones[pair]} has trips but no link. Check the network file.")

        def arriving(at: Integers) -> Integers:
            return np.searchsorted(nodes, at) + len(nodes) * (at < links.first_thru_node)

        self._size = len(nodes) + int((nodes < links.first_thru_node).sum())
        self._edges = np.searchsorted(nodes, links.tail) * self._size + arriving(links.head)
        self._sources, self._source_of = np.unique(np.searchsorted(nodes, trips.origin), return_inverse=True)
        self._targets = arriving(trips.destination)
        if len(self._sources) * len(nodes) > MAX_DISTANCES:
            raise InputError(
                f"There are {len(self._sources):,} origins and {len(nodes):,} nodes, and the limit on their product "
                f"is {MAX_DISTANCES:,}. Merge some zones."
            )

    def shortest(self, times: Floats) -> tuple[Floats, csr_array]:
        """Each pair's least time, and a route that takes it: a row that numbers its links, from the last."""
        by_time = np.argsort(times, kind="stable")
        edges, first = np.unique(self._edges[by_time], return_index=True)
        quickest = by_time[first]  # of links that run in parallel
        ends = np.array(np.divmod(edges, self._size), dtype=np.int32)
        graph = csr_array((times[quickest], tuple(ends)), shape=(self._size, self._size))
        distances, before = dijkstra(graph, indices=self._sources, return_predecessors=True)
        least = distances[self._source_of, self._targets]
        for pair in np.flatnonzero(np.isinf(least)):
            raise self.trips.lines[pair].error(
                f"no route leads from {self.trips.origin[pair]} to {self.trips.destination[pair]}. Links are one-way, "
                f"and routes cannot pass nodes below <FIRST THRU NODE> {self.links.first_thru_node}."
            )
        pairs, nodes, steps = np.arange(len(least)), self._targets, list[Any]()
        while len(pairs):  # all pairs walk back to their origins together
            previous = before[self._source_of[pairs], nodes].astype(np.int64)
            links = quickest[np.searchsorted(edges, previous * self._size + nodes)]
            steps.append([np.full(len(pairs), len(steps) + 1), pairs, links])
            under_way = previous != self._sources[self._source_of[pairs]]
            pairs, nodes = pairs[under_way], previous[under_way]
        place, *entries = np.hstack(steps)
        return least, csr_array((place, tuple(entries)), shape=(len(least), len(times)))

    def gap(self, flows: Floats) -> float:
        """The share of all travel time that is spent beyond the shortest routes of the whole network."""
        times = self.times.at(flows)
        spent, least = flows @ times, self.trips.demand @ self.shortest(times)[0]
        return max(float(1 - least / spent), 0.0) if spent else 0.0
