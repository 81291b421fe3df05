"""Route choice: day by day, travellers move to the routes that were quicker, and find new ones as costs change."""

import contextlib
import copy
import dataclasses
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from nashlearn.applications.model import Findings, Model
from nashlearn.applications.routing.roads import LinkTimes, Roads
from nashlearn.applications.routing.routes import ABANDONED, CostNoise, NoiseOnRoutes, RouteGame, Routes
from nashlearn.applications.routing.tntp import read_links, read_trips
from nashlearn.core.checks import number, require_memory, vector, whole
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.core.types import Floats, Integers
from nashlearn.engine.conclusion import to_result
from nashlearn.engine.job import Job, Snapshot
from nashlearn.engine.learn import Interrupted, prepare
from nashlearn.engine.progress import progress_bar
from nashlearn.engine.result import Result
from nashlearn.engine.simulation import Simulation, allowed_cores
from nashlearn.games.noise import Feedback, GradientNoise
from nashlearn.learners.learner import Learner
from nashlearn.learners.reallocate import Reallocate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from nashlearn.equilibria.solution import Solution

EXACT = Feedback()
SCOUTING_ROUNDS = 3000  # learning finds nearly all routes, and more cheaply than repeated solves
MAX_SOLVES = 20
DRAWN_LINKS = 16


class Routing(Model):
    """Each pair of zones is a player that spreads its trips over routes; equilibria are Wardrop's.

    The joint action holds `routes` flows for each pair. `game` knows only the routes found so far, so `learn` and
    `solve` return a model with more, to which their actions belong and which starts where they ended.

    Args:
        network, trips: Files in the TNTP format.
        toll_weight, distance_weight: The time that a unit of toll, or of length, is worth.
        cost_noise: Each round, each link's time is off by this share of itself, as a standard deviation.
        routes: The most routes that a pair keeps at once.
    """

    defaults: ClassVar = {"replicas": 1}
    grows = True
    game: RouteGame

    def __init__(
        self,
        network: PathLike,
        trips: PathLike,
        *,
        toll_weight: float = 0.0,
        distance_weight: float = 0.0,
        cost_noise: float = 0.0,
        routes: int = 8,
    ) -> None:
        slots = whole(routes, "routes", at_least=2, at_most=100)
        self.cost_noise = number(cost_noise, "cost_noise", at_least=0)
        if self.cost_noise > 1:
            raise InputError(f"cost_noise is {self.cost_noise:g}, but it is a share of at most 1. Write 10% as 0.1.")
        links = read_links(network)
        self.roads = Roads(links, read_trips(trips), LinkTimes.of(links, toll_weight, distance_weight))
        demand = self.roads.trips.demand
        require_memory(2000 * slots * len(demand), f"Room for {slots} routes for each pair", "Lower routes.")
        self.start = np.outer(demand, np.arange(slots) == 0).ravel()
        self.routes = Routes.at_free_flow(self.roads, slots).extended(self.start)
        super().__init__(RouteGame(self.routes))

    def _at(self, actions: Floats) -> "Routing":
        """This model starting from `actions`, with the routes that are shortest there."""
        grown = copy.copy(self)
        grown.start, grown.routes = actions, self.routes.extended(actions)
        if grown.routes.places is not self.routes.places:
            grown.game = RouteGame(grown.routes, self.game)
        return grown

    def learn(
        self,
        learner: Learner | None = None,
        noise: Feedback | None = None,
        x0: Any = None,
        rounds: int = 10_000,
        *,
        checkpoint: None = None,
        executor: None = None,
        threads: int | None = None,
        progress: bool = True,
        **settings: Any,
    ) -> tuple["Routing", Result]:
        """One unbroken run, with the settings of `nashlearn.learn`, that pauses now and then to look for routes."""
        if checkpoint is not None or executor is not None:
            raise InputError("Route choice changes its game as it runs, so it takes no checkpoint and no executor.")
        threads = allowed_cores() if threads is None else whole(threads, "threads", at_least=1)
        model = self._at(self.start if x0 is None else self.game.space.start(x0))
        learner = learner or Reallocate.over(rounds)
        job = prepare(model.game, learner, self._feedback(noise), model.start, rounds, **settings)
        snapshot, searches = Simulation(job).snapshot(), 0
        with contextlib.suppress(KeyboardInterrupt), progress_bar(job.rounds, "rounds", progress) as show:
            for end in _pauses(job.rounds):
                simulation = Simulation(model._stage(job, end), resume=snapshot)
                with contextlib.closing(simulation.stages(threads)) as stages:
                    for k in stages:
                        show(k)
                reached = simulation.snapshot()
                sound = reached.actions[reached.failures[:, 0] < 0]
                model, snapshot = model._at(sound.mean(axis=0)) if len(sound) else model, reached
                searches += 1
        result = model._result(job, snapshot, searches)
        if snapshot.round < job.rounds:
            stopped = Interrupted(result)
            vars(stopped)["model"] = model
            raise stopped
        return model, result

    def _feedback(self, noise: Feedback | None) -> Feedback:
        if noise is None:
            return CostNoise(self.cost_noise) if self.cost_noise else EXACT
        if self.cost_noise and noise is not EXACT:
            raise InputError("Both cost_noise and another noise are given. Remove one of them.")
        is_total = isinstance(noise, GradientNoise) and not any(map(np.ndim, noise.terms()))
        return NoiseOnRoutes(noise) if is_total else noise

    def _stage(self, job: Job, end: int) -> Job:
        return dataclasses.replace(job.until(end), setup=job.setup.replace(game=self.game))

    def _result(self, job: Job, snapshot: Snapshot, searches: int) -> Result:
        # Read the last round again, so that its residual counts the routes that were found there.
        snapshot = Simulation(self._stage(job, snapshot.round), resume=snapshot).snapshot()
        result = to_result(self._stage(job, job.rounds), snapshot, self._savings)
        gap = max(map(self.gap, result.actions[result.survivors]), default=np.nan)
        notes = [
            f"The network was searched for shorter routes {searches} times, with noise-free times at the replicas' "
            "mean flows; replicas share their routes. Each residual covers the routes known in its round. Over the "
            f"whole network, the last relative gap is {gap:.2g} in the worst replica.",
            *self._crowding(),
        ]
        others = [note for note in result.notes if note not in self.game.caveats()]
        return dataclasses.replace(result, notes=others + notes)

    def _savings(self, actions: Floats) -> Floats:
        """The share of each pair's travel time that is spent beyond its shortest route in the whole network."""
        times = self.roads.times.at(self.routes.link_flows(actions))
        spent = (actions * (self.routes.uses @ times)).reshape(len(self.game.players), -1).sum(axis=1)
        least = self.roads.trips.demand * self.roads.shortest(times)[0]
        return np.divide(np.maximum(spent - least, 0.0), spent, out=np.zeros_like(spent), where=spent > 0)

    def _crowding(self) -> list[str]:
        crowded = self.routes.crowded
        return [f"{crowded:,} pairs have a shorter route but no room for it. Raise routes."] if crowded else []

    def solve(self, x0: Any = None, **settings: Any) -> tuple["Routing", "Solution"]:
        """Solve on the known routes and add shorter ones, until there are none. Takes `nashlearn.solve`'s settings."""
        model = self.learn(noise=EXACT, x0=x0, rounds=SCOUTING_ROUNDS, progress=False)[0]
        for _ in range(MAX_SOLVES):
            _, solution = Model.solve(model, x0=model.start, **settings)
            solved, model = model, model._at(solution.actions)
            if model.game is solved.game:
                break
        if (model.game is solved.game and not model.routes.crowded) or not solution.converged:
            return solved, solution
        if (gap := solved.gap(solution.actions)) <= solution.tolerance:
            return solved, solution
        reason = " ".join([f"Over the whole network the relative gap is still {gap:.2g}.", *model._crowding()])
        return solved, dataclasses.replace(solution, converged=False, reason=reason)

    def link_flows(self, actions: Any) -> Floats:
        """The flow on each link, in the order of the network file."""
        return self.routes.link_flows(vector(actions, "actions", self.game.dimension))

    def objective(self, actions: Any) -> float:
        """Beckmann's objective, which equilibria minimise."""
        flows, times = self.link_flows(actions), self.roads.times
        return float(times.objective(flows, times.at(flows)))

    def gap(self, actions: Any) -> float:
        """The share of all travel time that is spent beyond the shortest routes of the whole network."""
        return self.roads.gap(self.link_flows(actions))

    def findings(self, actions: Floats) -> Findings:
        import pandas as pd

        links, trips, flows = self.roads.links, self.roads.trips, self.link_flows(actions)
        times, owners = self.roads.times.at(flows), self.game.players.owners
        used = np.flatnonzero(actions > ABANDONED * trips.demand[owners])
        facts = {
            "network": f"{len(flows):,} links, {len(trips.demand):,} pairs of zones, {len(used):,} routes in use",
            "trips": float(trips.demand.sum()),
            **({"trips within a zone, left out": trips.within_zones} if trips.within_zones else {}),
            "total travel time": float(flows @ times),
            "mean travel time": float(flows @ times / trips.demand.sum()),
            "relative gap, whole network": self.gap(actions),
            "Beckmann objective": self.objective(actions),
            "co-coercive": self._coercivity(),
        }
        in_use = self.routes.uses[used].sum(axis=0) > 0
        by_link = {"from": links.tail, "to": links.head, "flow": flows * in_use, "time": times}
        by_link |= {"time when empty": self.roads.times.fixed, "capacity": links.capacity}
        pairs = owners[used]
        by_route: dict[str, Any] = {"origin": trips.origin[pairs], "destination": trips.destination[pairs]}
        by_route |= {"flow": np.asarray(actions)[used], "time": (self.routes.uses @ times)[used]}
        by_route["nodes"] = [" ".join(map(str, self.routes.nodes(slot))) for slot in used.tolist()]
        return Findings(facts, {"links": pd.DataFrame(by_link), "routes": pd.DataFrame(by_route)})

    def _coercivity(self) -> str:
        if self.game.constant:
            return f"yes (proved): link times are linear, and the constant on these routes is {self.game.constant:.4g}"
        if (self.roads.times.power < 1).any():
            return "no, if a link with a power below 1 can empty: its time is infinitely steep there"
        return "yes (proved): the potential is concave and smooth. No constant is given, as it varies with the flows"

    def draw(self, ax: "Axes", actions: Floats) -> bool:
        links, flows = self.roads.links, self.link_flows(actions)
        times, empty = self.roads.times.at(flows), self.roads.times.fixed
        shown = np.argsort(flows * (empty - times), kind="stable")[:DRAWN_LINKS]
        bars = ax.barh(
            range(len(shown)), flows[shown], tick_label=[f"{links.tail[i]} to {links.head[i]}" for i in shown]
        )
        ax.bar_label(bars, [f"{times[i]:.3g} ({empty[i]:.3g})" for i in shown], padding=3, fontsize="small")
        which = (
            "link" if len(shown) == len(flows) else f"the {len(shown)} of {len(flows):,} links with most total delay"
        )
        ax.set(xlabel="flow, and beside it the time (time when empty)", ylabel=which, ylim=(len(shown) - 0.3, -0.7))
        ax.margins(x=0.2)
        return True


def _pauses(rounds: int) -> Integers:
    """The rounds after which to search: often at first, when costs change most, and then at even intervals."""
    return np.unique(np.ceil([*np.geomspace(1, rounds, 16)[:-1], *np.linspace(0, rounds, 21)[1:]])).astype(np.int64)
