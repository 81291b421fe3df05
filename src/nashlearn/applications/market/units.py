"""Read the table of a market's units."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.applications.market.game import Costs
from nashlearn.applications.tables import Table, TableSource, read_table
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats, Integers

REQUIRED = ("firm", "linear_cost")
DEFAULTS = {"quadratic_cost": 0.0, "power_cost": 0.0, "cost_exponent": 2.0, "min_output": 0.0, "capacity": np.inf}
ALIASES = {"min_output": ("minimum", "minimum_output", "pmin"), "capacity": ("max_output", "maximum", "pmax")}


@dataclass(frozen=True)
class Units:
    """A market's units in the order of the joint action: grouped by firm, and otherwise as in their table.

    Attributes:
        firms: The firms' names, in order of appearance.
        owners: Each unit's firm, as an index into `firms`.
        names: Each unit's name, if the table gives them.
        costs: What each unit's output costs.
        min_output: The least that each produces.
        capacity: The most that each produces, which may be infinite.
        row_numbers: Each unit's row in the file.
        columns: The columns of the table that were used.
    """

    firms: list[str]
    owners: Integers
    names: list[str] | None
    costs: Costs
    min_output: Floats
    capacity: Floats
    row_numbers: Integers
    columns: list[str]

    def __len__(self) -> int:
        return len(self.owners)

    @property
    def regrouped(self) -> bool:
        """Whether their order differs from the table's."""
        return bool((np.diff(self.row_numbers) < 0).any())

    @property
    def all_have_capacity(self) -> bool:
        return bool(np.isfinite(self.capacity).all())

    def by_firm(self, values: ArrayLike) -> Floats:
        """The sum of a value over each firm's units."""
        return np.bincount(self.owners, values).astype(float, copy=False)


def read_units(source: TableSource) -> Units:
    table = read_table(source, REQUIRED, list(DEFAULTS), aliases=ALIASES, labels=["unit"])
    firms, (firm_of_row,) = table.groups("firm", any_case=True)
    order = np.argsort(firm_of_row, kind="stable")  # the table's row for each coordinate
    names = None
    if "unit" in table:
        names_by_row = table.texts("unit", allow_empty=True)
        names = [names_by_row[row] for row in order.tolist()]
    if ("power_cost" in table) != ("cost_exponent" in table):
        raise InputError(f"{table.name} needs both or neither of the columns power_cost and cost_exponent.")
    min_output, capacity = _read_limits(table, order)
    return Units(
        firms=firms,
        owners=firm_of_row[order],
        names=names,
        costs=_read_costs(table, order),
        min_output=min_output,
        capacity=capacity,
        row_numbers=np.array(table.row_numbers)[order],
        columns=table.columns,
    )


def _optional(table: Table, column: str, at_least: float) -> Floats:
    if column in table:
        return table.numbers(column, at_least=at_least)
    return np.full(len(table), DEFAULTS[column])


def _read_limits(table: Table, order: Integers) -> tuple[Floats, Floats]:
    min_output = _optional(table, "min_output", at_least=0)[order]
    capacity = _optional(table, "capacity", at_least=0)[order]
    crossed = min_output > capacity
    if crossed.any():
        unit = crossed.argmax()
        problem = f"{min_output[unit]:g} is above the capacity {capacity[unit]:g}. Lower it."
        raise table.error(order[unit], "min_output", problem)
    return min_output, capacity


def _read_costs(table: Table, order: Integers) -> Costs:
    """A power of 1 or 2 joins the linear or quadratic term, so that such a market is seen to be a quadratic game."""
    power = _optional(table, "power_cost", at_least=0)[order]
    exponent = _optional(table, "cost_exponent", at_least=1)[order]
    linear = table.numbers("linear_cost")[order]
    quadratic = _optional(table, "quadratic_cost", at_least=0)[order]
    keeps_power = (power > 0) & (exponent != 1) & (exponent != 2)
    remaining_power = np.where(keeps_power, power, 0.0)
    return Costs(
        linear=linear + np.where(exponent == 1, power, 0.0),
        quadratic=quadratic + np.where(exponent == 2, power, 0.0),
        power=remaining_power if keeps_power.any() else None,
        exponent=np.where(keeps_power, exponent, 2.0),
    )
