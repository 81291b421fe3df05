"""Cournot markets: firms choose the output of their units, and the total sets the price."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from jax import Array

from nashlearn.applications.model import Findings, Model
from nashlearn.applications.tables import Table, read_table
from nashlearn.core.checks import number, vector
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree
from nashlearn.core.types import Floats
from nashlearn.games.game import Game, Options
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.games.sets.box import Box
from nashlearn.numerics.spectra import perron_bound

if TYPE_CHECKING:
    from matplotlib.axes import Axes

OPTIONAL = ("quadratic_cost", "power_cost", "cost_exponent", "min_output", "capacity")
ALIASES = {"min_output": ("minimum", "minimum_output", "pmin"), "capacity": ("max_output", "maximum", "pmax")}
MATRIX_UNITS = 200  # up to this many, a linear market is a QuadraticGame, for which predictions are exact
DRAWN_FIRMS = 20


class LinearDemand(Pytree):
    intercept: float
    slope: float

    def price(self, total: Any) -> Any:
        return self.intercept - self.slope * total

    def derivative(self, total: Any) -> Any:
        return -self.slope


class ElasticDemand(Pytree):
    scale: float
    elasticity: float

    def price(self, total: Any) -> Any:
        return (self.scale / total) ** (1 / self.elasticity)

    def derivative(self, total: Any) -> Any:
        return -self.price(total) / (self.elasticity * total)


class Costs(Pytree):
    """linear x + quadratic x^2 + power x^exponent for each unit. `power` is None if no unit has that term."""

    linear: Floats
    quadratic: Floats
    power: Floats | None
    exponent: Floats

    def total(self, x: Any) -> Any:
        return (self.linear + self.quadratic * x) * x + (0 if self.power is None else self.power * x**self.exponent)

    def marginal(self, x: Any) -> Any:
        rising = 0 if self.power is None else self.power * self.exponent * x ** (self.exponent - 1)
        return self.linear + 2 * self.quadratic * x + rising

    def curvature(self, x: Floats) -> Floats:
        if self.power is None:
            return 2 * self.quadratic
        with np.errstate(divide="ignore"):
            return 2 * self.quadratic + self.power * self.exponent * (self.exponent - 1) * x ** (self.exponent - 2)


class MarketGame(Game):
    """A round costs time linear in the number of units."""

    demand: LinearDemand | ElasticDemand
    costs: Costs

    def __init__(self, demand: Any, costs: Costs, sizes: Any, **options: Unpack[Options]) -> None:
        super().__init__(sizes, **options)
        self.assign(demand=demand, costs=costs)

    def draw_field(self, x: Array, key: Array | None) -> Array:
        total, own = x.sum(), self.players.spread(self.players.sum(x))
        return self.demand.price(total) + self.demand.derivative(total) * own - self.costs.marginal(x)

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        return self.players.sum(self.demand.price(x.sum()) * x - self.costs.total(x))


class CournotMarket(Model, name="cournot"):
    """Each firm maximises the profit of its units. The joint action is the units' output, grouped by firm.

    Args:
        units: A path, DataFrame or dictionary with the columns firm and linear_cost, and optionally unit,
            quadratic_cost, power_cost with cost_exponent, min_output and capacity.
        demand: {"intercept": a, "slope": b} for the price a - b Q, or {"scale": s, "elasticity": e} for (s / Q)^(1/e).
    """

    def __init__(self, units: Any, demand: Mapping[str, float]) -> None:
        self.demand = _demand(demand)
        table = read_table(units, ("firm", "linear_cost"), OPTIONAL, aliases=ALIASES, labels=("unit",))
        self.firms, (firm_of_row,) = table.groups("firm", any_case=True)
        self.columns = table.columns
        self.order = np.argsort(firm_of_row, kind="stable")  # the table's row for each coordinate
        self.owners = firm_of_row[self.order]
        self.rows = np.array([row for row, _ in table.sheet.rows])[self.order]
        self.units = np.array(table.texts("unit", allow_empty=True), object)[self.order] if "unit" in table else None
        self.costs, self.lower, self.upper = _units(table, self.order)
        self._check_existence()
        constant, self.verdict = self._coercivity()
        sizes, demand_, costs = np.bincount(self.owners), self.demand, self.costs
        options = Options(actions=Box(self.lower, self.upper), names=self.firms, constant=constant)
        if isinstance(demand_, LinearDemand) and costs.power is None and len(table) <= MATRIX_UNITS:
            A = -demand_.slope * (1.0 + (self.owners[:, None] == self.owners)) - np.diag(2 * costs.quadratic)
            super().__init__(QuadraticGame(A, demand_.intercept - costs.linear, sizes, **options))
        else:
            super().__init__(MarketGame(demand_, costs, sizes, **options))

    def _by_firm(self, values: Any) -> Any:
        return np.bincount(self.owners, values)

    def _check_existence(self) -> None:
        if not isinstance(self.demand, ElasticDemand):
            return
        if not self.upper.any():
            raise InputError("Every capacity is 0, and this demand has no price at zero output. Raise a capacity.")
        firms = np.count_nonzero(self._by_firm(self.upper))
        if not self.lower.any() and self.demand.elasticity * firms <= 1:
            raise InputError(
                f"The market has no equilibrium: with {firms} firm(s) and elasticity {self.demand.elasticity:g}, some "
                f"firm always gains by producing less. Give an elasticity above {1 / firms:.4g}, or a min_output."
            )

    def _coercivity(self) -> tuple[float | None, str]:
        """With linear demand v is the gradient of a concave potential, so the constant is 1 / its largest curvature."""
        if isinstance(self.demand, ElasticDemand):
            if self.lower.any():
                return None, "not proved for constant-elasticity demand; certify can test it by sampling"
            return None, "no: the price has no limit as total output falls to 0. A min_output removes that corner"
        curvature, slope = np.maximum(*map(self.costs.curvature, (self.lower, self.upper))), self.demand.slope
        for unit in np.flatnonzero(np.isinf(curvature)):
            where, remedy = ("at 0", "min_output") if self.costs.exponent[unit] < 2 else ("as it grows", "capacity")
            return None, (
                f"no: the marginal cost in row {self.rows[unit]} is ever steeper {where}. The game is monotone, "
                f"and a {remedy} makes it co-coercive"
            )
        bound = perron_bound(
            lambda y: slope * (y.sum() + self._by_firm(y)[self.owners]) + curvature * y, len(curvature)
        )
        return 1 / bound, f"yes, proved: linear demand and convex costs give the constant {1 / bound:.4g}"

    def findings(self, actions: Floats) -> Findings:
        import pandas as pd

        x = vector(actions, "actions", self.game.dimension)
        with np.errstate(divide="ignore", invalid="ignore"):
            price, output = self.demand.price(x.sum()), self._by_firm(x)
            share, marginal, cost = output / x.sum(), self.costs.marginal(x), self._by_firm(self.costs.total(x))
        facts = {"price": float(price), "total output": float(x.sum()), "co-coercive": self.verdict}
        facts["columns used"] = ", ".join(self.columns)
        if price < 0:
            facts["negative price"] = "output exceeds what is demanded at price 0; check the units of demand and costs"
        if (np.diff(self.order) < 0).any():
            facts["order of actions"] = "grouped by firm, not as in the file: the table of units gives each one's row"
        firms = {"firm": self.firms, "output": output, "share": share, "revenue": price * output, "cost": cost}
        units = {"row": self.rows, "firm": np.array(self.firms, object)[self.owners]}
        units |= {} if self.units is None else {"unit": self.units}
        units |= {"output": x, "marginal cost": marginal}
        units |= {"capacity": self.upper} if np.isfinite(self.upper).all() else {}
        tables = {"firms": pd.DataFrame(firms | {"profit": price * output - cost}), "dispatch": pd.DataFrame(units)}
        return Findings(facts, tables)

    def draw(self, ax: "Axes", actions: Floats) -> bool:
        """Each firm's output, cut into its units; for many firms, output against rank."""
        from nashlearn.core.text import literal, shown

        output = self._by_firm(actions)
        ax.set_title(f"Price {shown(float(self.demand.price(output.sum())))}", loc="left")
        if len(output) > DRAWN_FIRMS:
            ranks = np.unique(np.linspace(0, len(output) - 1, 2000).astype(int))
            ax.plot(ranks + 1, np.sort(output)[::-1][ranks])
            ax.set(xlabel=f"{len(output):,} firms, largest first", ylabel="output", ylim=(0, None))
            return True
        places = np.arange(len(output))
        if np.isfinite(self.upper).all() and self._by_firm(self.upper).max() <= 5 * output.max():
            ax.barh(places, self._by_firm(self.upper), color="#dddddd", label="capacity")
        ax.barh(places, output, label="output")
        if len(actions) <= 10 * DRAWN_FIRMS:
            ends = np.cumsum(actions) - (np.cumsum(output) - output)[self.owners]
            ax.vlines(ends, self.owners - 0.4, self.owners + 0.4, color="white", linewidth=1)
        ax.set_yticks(places, [literal(firm, 24) for firm in self.firms])
        ax.set(xlabel="output, unit by unit", ylim=(len(output) - 0.4, -0.6))
        ax.grid(False, axis="y")
        ax.legend(frameon=False, fontsize="small", ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
        return True


def _demand(given: Mapping[str, float]) -> LinearDemand | ElasticDemand:
    for kind in (LinearDemand, ElasticDemand):
        if isinstance(given, Mapping) and set(given) == set(kind.field_names()):
            return kind(**{name: number(value, f"The {name} of demand", above=0) for name, value in given.items()})
    raise InputError(
        "demand needs intercept and slope, for the price intercept - slope * total output, or else scale and "
        f"elasticity, for the price (scale / total output)^(1 / elasticity). It is {given!r}."
    )


def _units(table: Table, order: Any) -> tuple[Costs, Floats, Floats]:
    """The costs, and the least and the most output, of the rows in this order."""

    def column(name: str, default: float, **limits: float) -> Floats:
        return (table.numbers(name, **limits) if name in table else np.full(len(table), default))[order]

    if ("power_cost" in table) != ("cost_exponent" in table):
        raise InputError(f"{table.name} needs both or neither of the columns power_cost and cost_exponent.")
    lower, upper = column("min_output", 0.0, at_least=0), column("capacity", np.inf, at_least=0)
    for unit in np.flatnonzero(lower > upper):
        raise table.error(
            order[unit], "min_output", f"{lower[unit]:g} is above the capacity {upper[unit]:g}. Lower it."
        )
    power, exponent = column("power_cost", 0.0, at_least=0), column("cost_exponent", 2.0, at_least=1)
    linear = column("linear_cost", 0.0) + power * (exponent == 1)
    quadratic = column("quadratic_cost", 0.0, at_least=0) + power * (exponent == 2)
    curved = (power > 0) & (exponent != 1) & (exponent != 2)
    return (
        Costs(linear, quadratic, power * curved if curved.any() else None, np.where(curved, exponent, 2.0)),
        lower,
        upper,
    )
