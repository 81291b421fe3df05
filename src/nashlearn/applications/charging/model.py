"""Vehicle charging: each vehicle buys its energy at prices that rise with the load."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from jax import Array

from nashlearn.applications.charging.clock import clock_text
from nashlearn.applications.charging.fleet import check_limit, read_day, read_fleet
from nashlearn.applications.model import Findings, Model
from nashlearn.core.checks import number, vector
from nashlearn.core.types import Floats
from nashlearn.games.aggregative import AggregativeGame
from nashlearn.games.limits import SharedLimits
from nashlearn.games.sets.budget import Budget

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ChargingGame(AggregativeGame):
    """Single schedules hardly matter to a bill, so a vehicle has arrived once it could save next to nothing."""

    utilities_are_costs: ClassVar = True

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)

    def __repr__(self) -> str:
        return super().__repr__().replace("ChargingGame", "AggregativeGame")  # as saved checkpoints know it


class Charging(Model):
    """A vehicle chooses its mean power in each slot of a day, and pays tariff + slope * total load for each kWh.

    Args:
        vehicles: A table of energy (kWh), power (kW), arrival, departure and perhaps name.
        base_load: A table of hour, load (kW) and perhaps tariff, or a list of loads from midnight on.
        slope: The rise in price for each kW of load. By default the mean load of the day adds 1.
        limit: The most that the feeder carries (kW), base load included: one number, or one for each slot.
    """

    def __init__(self, vehicles: Any, base_load: Any, *, slope: float | None = None, limit: Any = None) -> None:
        self.day = day = read_day(base_load)
        self.fleet = fleet = read_fleet(vehicles, day)
        count, slots = len(fleet.names), len(day.load)
        mean_load = abs(day.load).mean() + fleet.energy.sum() / 24
        self.slope = number(1 / (mean_load or 1.0) if slope is None else slope, "slope", above=0)
        self.limit = None if limit is None else vector(limit, "limit", slots)
        caps = fleet.power[:, None] * day.cover(fleet.arrival, fleet.hours)
        totals = np.minimum(fleet.energy / day.slot, caps.sum(axis=1))

        def utility(own: Array, total: Array, _: Array) -> Array:
            return -day.slot * (own * self._price(total)).sum()

        # The Jacobian is -slot * slope * (I + 11') in each slot, which is symmetric, and its norm gives the constant.
        constant = 1 / (day.slot * self.slope * (count + 1))
        sets, shared = Budget(0.0, caps, totals), self._feeder(caps, totals)
        game = ChargingGame(utility, totals, slots, actions=sets, shared=shared, names=fleet.names, constant=constant)
        super().__init__(game)

    def _price(self, charging: Any) -> Any:
        return self.day.tariff + self.slope * (self.day.load + charging)

    def _feeder(self, caps: Floats, totals: Floats) -> SharedLimits | None:
        if self.limit is None:
            return None
        from scipy.sparse import csr_array

        check_limit(self.day, self.limit, caps, totals)
        plugged, slots = np.flatnonzero(caps), len(self.limit)
        use = csr_array((np.ones(len(plugged)), (plugged % slots, plugged)), shape=(slots, caps.size))
        return SharedLimits(use, self.limit - self.day.load)

    def schedules(self, actions: Any) -> Floats:
        """(vehicles, slots): each vehicle's mean power."""
        return vector(actions, "actions", self.game.dimension).reshape(len(self.fleet.names), -1)

    def on_arrival(self) -> Floats:
        """The schedules if each vehicle charges at full power from the moment that it is plugged in."""
        fleet = self.fleet
        hours = np.divide(fleet.energy, fleet.power, out=np.zeros_like(fleet.energy), where=fleet.power > 0)
        return fleet.power[:, None] * self.day.cover(fleet.arrival, hours)

    def _costs(self, schedules: Floats) -> Floats:
        return self.day.slot * schedules @ self._price(schedules.sum(axis=0))

    def _savings(self, schedules: Floats) -> Floats:
        """What each vehicle would save by its best reply, which is a projection since its cost is quadratic."""
        others = self._price(schedules.sum(axis=0) - schedules)
        best = self.schedules(self.game.space.nearest(-others.ravel() / (2 * self.slope)))
        return self._costs(schedules) - self.day.slot * (best * (others + self.slope * best)).sum(axis=1)

    def findings(self, actions: Floats) -> Findings:
        import pandas as pd

        day, fleet, before, after = self.day, self.fleet, self.on_arrival(), self.schedules(actions)
        load_before, load_after = day.load + before.sum(axis=0), day.load + after.sum(axis=0)
        costs_before, costs_after = self._costs(before), self._costs(after)
        facts: dict[str, Any] = {
            "fleet": f"{len(fleet.names):,} vehicles need {fleet.energy.sum():,.1f} kWh",
            "price of a kWh": f"{'tariff + ' if day.tariff.any() else ''}{self.slope:.4g} x load in kW",
            "peak if charged on arrival (kW)": load_before.max(),
            "peak (kW)": load_after.max(),
            "fleet's cost if charged on arrival": costs_before.sum(),
            "fleet's cost": costs_after.sum(),
        }
        if self.limit is None:
            facts["most that a vehicle could still save"] = max(self._savings(after).max(), 0.0)
            facts["co-coercive"] = f"yes (proved), with constant {self.game.constant:.4g}"
        else:
            facts["largest excess over the limit (kW)"] = max((load_after - self.limit).max(), 0.0)
            facts["co-coercive"] = "no: the limit is learnt as prices, which leaves the game monotone only"
        hours = list(map(clock_text, day.starts))
        load = {"hour": hours, "base load": day.load, "load on arrival": load_before, "load": load_after}
        load["price"] = self._price(after.sum(axis=0))
        vehicles = {
            "vehicle": fleet.names,
            "energy": fleet.energy,
            "cost on arrival": costs_before,
            "cost": costs_after,
        }
        return Findings(facts, {"load_curve": pd.DataFrame(load), "costs": pd.DataFrame(vehicles)})

    def draw(self, ax: "Axes", actions: Floats) -> bool:
        base, edges = self.day.load, np.append(self.day.starts, 24)
        before, after = (base + each.sum(axis=0) for each in (self.on_arrival(), self.schedules(actions)))
        ax.stairs(base, edges, fill=True, color="#d9d9d9", label="base load")
        ax.stairs(after, edges, baseline=base, fill=True, color="#0072B2", alpha=0.75, label="with charging as learnt")
        ax.stairs(before, edges, baseline=None, color="#D55E00", linewidth=1.6, label="with charging on arrival")
        if self.limit is not None:
            ax.stairs(self.limit, edges, baseline=None, color="black", linestyle="--", label="feeder limit")
        ax.set(xlabel="hour of the day", ylabel="load (kW)", xlim=(0, 24), xticks=range(0, 25, 3))
        ax.legend(frameon=False, fontsize="small", ncols=2, loc="lower left", bbox_to_anchor=(0, 1))
        return True
