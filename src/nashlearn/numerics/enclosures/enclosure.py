"""Enclose a traced function, or its derivatives, on many boxes at once."""

import copy
import sys
from collections.abc import Callable, Iterator
from enum import IntFlag
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from jax import Array

from nashlearn.compiler.symbolic.derivatives import derivatives
from nashlearn.compiler.symbolic.graph import Function, Kind, Node, Unsupported, in_order
from nashlearn.compiler.symbolic.jumps import possible_jumps
from nashlearn.compiler.symbolic.scalarise import scalarise
from nashlearn.core.types import Booleans, Floats, Integers, Tree
from nashlearn.numerics.enclosures import forms, functions
from nashlearn.numerics.enclosures.forms import Form
from nashlearn.numerics.enclosures.intervals import UNDERFLOW, Interval

LARGEST_EXPONENT = 2**40  # above it, a float may not show whether a power is odd or even

# The cost of an operation, in terms of a sum.
WORK = {Kind.VARIABLE: 0, Kind.NOT_FINITE: 1, Kind.SUM: 3, Kind.PRODUCT: 6, Kind.POWER: 9, Kind.FUNCTION: 9}
BRANCH_WORK = 10


class Sign(IntFlag):
    """A set of signs that a switch may have. A switch decides a `where`, `max` or `abs` by its sign."""

    BELOW = 1
    AT = 2
    ABOVE = 4
    ANY = 7


class Enclosed(NamedTuple):
    """What holds on each box. Each array has the result's shape, and then one entry for each box.

    At the place e in [-1, 1]^n of a box, the result is within `error` of `centre + slopes . e`, and in `range`. All
    are NaN where the function may be undefined or, if derivatives were asked for, may jump.

    Attributes:
        slopes: With one more axis in front, for the axes of the box.
        blame: Likewise, for the axes and then the switches: roughly what the error is due to.
        signs: Those that each switch may have in each box. If one has none, the box holds no point with the signs
            that were asked about.
        splittable: Which switches are defined throughout a box, and may have several signs in it.
        may_jump: Which boxes are unknown for that reason.
    """

    centre: Floats
    slopes: Floats
    error: Floats
    range: Interval
    blame: Floats
    signs: Integers
    splittable: Booleans
    may_jump: Booleans


class _Step(NamedTuple):
    """A formula with its numbers as floats."""

    node: Node
    offset: float
    weights: Floats
    smooth: functions.Smooth | None


class Enclosure:
    """`function(constants, x)` or its derivatives in the vector x, in real arithmetic.

    The derivatives are those of what the function computes: custom rules and `stop_gradient` have no say. At a kink
    they cover every side. So where they are known on a convex set, they bound the function's differences on it.

    Args:
        function: JAX code.
        constants: A pytree.
        example: A typical x.
        order: How often to differentiate. Each time adds a last axis to the result.
        among: Differentiate only in so many of the first coordinates.

    Attributes:
        shape: Of the result.
        switches: How many there are.
        work: Of one evaluation, in terms of a sum.

    Raises:
        Unsupported: If an operation has no rule, or there are too many.

    Examples:
        >>> from nashlearn.numerics.enclosures.enclosure import Enclosure
        >>> slope = Enclosure(lambda _, x: jnp.log(x[0]), None, np.ones(1), order=1)
        >>> limits = slope.on_boxes(np.array([[1.0, -1.0]]), np.array([[2.0, 1.0]])).range
        >>> limits.low.round(6), limits.high.round(6)
        (array([[0.5, nan]]), array([[ 1., nan]]))
    """

    def __init__(
        self,
        function: Callable[[Tree, Array], Array],
        constants: Tree,
        example: Floats,
        order: int = 0,
        among: int | None = None,
    ) -> None:
        size = len(example)
        try:
            graph, results, conditions, shape = scalarise(function, constants, example)
        except RecursionError:
            raise Unsupported("its conditions are nested too deeply") from None
        self._values = results
        self._rows = {label: label for label in range(size)}
        self._conditions = list(_partial_parts(conditions))
        self._jumps = []
        for _ in range(order):
            self._jumps += possible_jumps(graph, results)
            self._conditions += _partial_parts(results)
            results = derivatives(graph, results, among or size)
        self._results = results
        self.shape = shape + (among or size,) * order
        self._plan()

    def _plan(self) -> None:
        results = self._results
        self._kept = {*results, *self._conditions, *(jump.switch for jump in self._jumps)}
        nodes = in_order(self._kept)
        self._steps = [_step(node) for node in nodes]
        self._last_use = {operand: node for node in nodes for operand in node.operands}
        switches = dict.fromkeys(node.operands[0] for node in nodes if node.branches)
        self._places = {switch: place for place, switch in enumerate(switches)}
        self._kept.update(switches)
        self.switches = len(switches)
        self.work = sum(WORK.get(node.kind, BRANCH_WORK) + len(node.weights) for node in nodes) + len(results) // 4

    def blocks(self) -> list[tuple[Integers, "Enclosure"]]:
        """Of a square Jacobian: its blocks on the diagonal, each with the only coordinates that it depends on.

        They are read from the function's own formulas, since a jump links two coordinates but has no slope.
        """
        size = len(self._rows)
        assert self.shape == (size, size) and len(self._values) == size
        switches = [jump.switch for jump in self._jumps]
        uses = _variables([*self._values, *self._conditions, *switches])
        links = [uses[value] | {row} for row, value in enumerate(self._values)]
        groups = np.arange(size)
        for linked in filter(None, links + [uses[node] for node in (*self._conditions, *switches)]):
            groups[np.isin(groups, groups[list(linked)])] = groups[min(linked)]

        found = []
        for group in np.unique(groups):
            members = np.flatnonzero(groups == group)
            block = copy.copy(self)
            block.shape = (len(members), len(members))
            block._rows = {label: row for row, label in enumerate(members.tolist())}
            block._values = [self._values[row] for row in members]
            block._results = [self._results[row * size + column] for row in members for column in members]
            block._conditions = [node for node in self._conditions if uses[node] <= block._rows.keys()]
            block._jumps = [jump for jump in self._jumps if uses[jump.switch] <= block._rows.keys()]
            block._plan()
            found.append((members, block))
        return found

    @np.errstate(all="ignore")
    def on_boxes(self, lower: Floats, upper: Floats) -> Enclosed:
        """The bounds have one row for each coordinate of x, and one column for each box. They may be infinite."""
        return self.on_forms(forms.coordinates(lower, upper, self.switches))

    @np.errstate(all="ignore")
    def on_forms(self, x: list[Form], signs: Integers | None = None) -> Enclosed:
        """With `signs`, one row for each switch, only for the points at which the switches have those signs."""
        count = len(x[0].centre)
        if signs is None:
            signs = np.full((self.switches, count), Sign.ANY)
        values: dict[Node, Form] = {}
        for step in self._steps:
            values[step.node] = self._form(step, x, values, signs)
            for operand in set(step.node.operands) - self._kept:
                if self._last_use[operand] is step.node:
                    del values[operand]

        may_jump = self._may_jump(values, count)
        known = ~may_jump
        for node in {*self._conditions, *self._results}:
            known &= values[node].range.known
        switches = [values[switch].range for switch in self._places]
        possible = signs & np.array([_signs(switch) for switch in switches], dtype=int).reshape(signs.shape)
        several = possible & (possible - 1) > 0
        splittable = several & np.array([switch.known for switch in switches], dtype=bool).reshape(signs.shape)

        def gathered(part: Callable[[Form], Floats]) -> Floats:
            stacked = np.stack([part(values[node]) for node in self._results], axis=-2)
            stacked[..., ~known] = np.nan
            return stacked.reshape(*stacked.shape[:-2], *self.shape, count)

        return Enclosed(
            centre=gathered(lambda form: form.centre),
            slopes=gathered(lambda form: form.slopes),
            error=gathered(lambda form: form.error),
            range=Interval(gathered(lambda form: form.range.low), gathered(lambda form: form.range.high)),
            blame=gathered(lambda form: form.blame),
            signs=possible,
            splittable=splittable,
            may_jump=may_jump,
        )

    def _form(self, step: _Step, x: list[Form], values: dict[Node, Form], signs: Integers) -> Form:
        node = step.node
        operands = [values[operand] for operand in node.operands]
        if node.kind is Kind.VARIABLE:
            assert isinstance(node.label, int)
            return x[self._rows[node.label]]
        if not operands:
            return forms.constant(step.offset, like=x[0])
        if step.smooth:
            return forms.applied(step.smooth, *operands)
        if node.kind is Kind.SUM:
            return forms.weighted_sum(step.weights, operands, step.offset)
        if node.kind is Kind.PRODUCT:
            return forms.product(*operands)
        place = self._places[node.operands[0]]
        return _branch(node, values, signs[place], cause=len(x[0].slopes) + place)

    def _may_jump(self, values: dict[Node, Form], count: int) -> Booleans:
        found = np.zeros(count, dtype=bool)
        for switch, downwards, upwards in self._jumps:
            signs = _signs(values[switch].range)
            sides = downwards * Sign.BELOW | upwards * Sign.ABOVE
            found |= (signs & int(Sign.AT) > 0) & (signs & sides > 0)
        return found

    @np.errstate(all="ignore")
    def at_points(self, x: Floats) -> Floats:
        """Plain values, with no limit on their error, for one point in each column."""
        values: dict[Node, Floats] = {}
        for step in self._steps:
            values[step.node] = _value(step, x, self._rows, [values[operand] for operand in step.node.operands])
        return np.array([values[node] for node in self._results]).reshape(*self.shape, x.shape[1])


def _partial_parts(formulas: list[Node]) -> Iterator[Node]:
    """The parts that decide where these are defined. Sums and products are defined wherever their operands are."""
    seen = set(formulas)
    pending = list(seen)
    while pending:
        node = pending.pop()
        if node.kind in (Kind.SUM, Kind.PRODUCT):
            pending.extend(set(node.operands) - seen)
            seen.update(node.operands)
        else:
            yield node


def _variables(formulas: list[Node]) -> dict[Node, set[int]]:
    """The coordinates that occur in each of these and of their parts."""
    found: dict[Node, set[int]] = {}
    for node in in_order(set(formulas)):
        own = {node.label} if node.kind is Kind.VARIABLE and isinstance(node.label, int) else set()
        found[node] = own.union(*(found[operand] for operand in node.operands))
    return found


def _step(node: Node) -> _Step:
    smooth = None
    if node.kind is Kind.POWER:
        if not UNDERFLOW < abs(node.number) < LARGEST_EXPONENT:
            raise Unsupported("an exponent is too large or too small")
        smooth = functions.power(node.number)
    elif isinstance(node.label, Function):
        smooth = functions.SMOOTH[node.label]
    offset = np.nan if node.kind is Kind.NOT_FINITE else _as_float(node.offset)
    return _Step(node, offset, np.array([_as_float(weight) for weight in node.weights]), smooth)


def _as_float(number: Fraction) -> float:
    if number and not UNDERFLOW < abs(number) < sys.float_info.max:
        raise Unsupported("a coefficient is too large or too small for a float")
    return float(number)


def _signs(switch: Interval) -> Integers:
    """An unknown switch may have any."""
    below = ~(switch.low >= 0)
    at = ~((switch.low > 0) | (switch.high < 0))
    above = ~(switch.high <= 0)
    return below * int(Sign.BELOW) | at * int(Sign.AT) | above * int(Sign.ABOVE)


def _branch(node: Node, values: dict[Node, Form], asked: Integers, cause: int) -> Form:
    switch, *pieces = node.operands
    signs = _signs(values[switch].range) & asked
    sides: dict[Node, int] = {}
    for piece, side in zip(pieces, (Sign.BELOW, Sign.AT, Sign.ABOVE), strict=True):
        sides[piece] = sides.get(piece, 0) | int(side)
    found = forms.hull([values[piece] for piece in sides], [signs & side > 0 for side in sides.values()], cause)
    if node.kind is Kind.MAXIMUM:
        least = np.max([values[piece].range.low for piece in sides], axis=0)
        found = found.within(Interval(least, found.range.high))
    return found.only(values[switch].range.known)


def _value(step: _Step, x: Floats, rows: dict[int, int], operands: list[Floats]) -> Floats:
    node = step.node
    if node.kind is Kind.VARIABLE:
        assert isinstance(node.label, int)
        return x[rows[node.label]]
    if not operands:
        return np.full(x.shape[1], step.offset)
    if step.smooth:
        return step.smooth.value(*operands)
    if node.kind is Kind.SUM:
        return step.weights @ np.array(operands) + step.offset
    if node.kind is Kind.PRODUCT:
        return operands[0] * operands[1]
    switch, below, at, above = operands
    return np.where(switch < 0, below, np.where(switch > 0, above, at))
