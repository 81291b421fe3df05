"""Formulas in real numbers. Coefficients are fractions, so no rewriting rounds, and equal formulas are one object."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction

MOST_WORK = 150_000  # terms that a graph may handle, which takes about a second
LARGEST_FOLDED_POWER = 16  # a fraction's higher powers have too many digits
BITS_PER_TERM = 2**11  # of a fraction that costs as much as a term. The cost grows with their square

ZERO = Fraction(0)
ONE = Fraction(1)


class Unsupported(Exception):
    """A function that cannot be written as formulas. The message says why."""


class Kind(Enum):
    VARIABLE = auto()
    SUM = auto()  # number + weights . operands; a constant has no operands
    PRODUCT = auto()
    POWER = auto()  # operand ** number
    FUNCTION = auto()
    BRANCH = auto()  # the operands are a switch, and the values where it is below, at and above zero
    MAXIMUM = auto()  # a branch that takes the larger value, and so never jumps
    NOT_FINITE = auto()


class Function(Enum):
    EXP = auto()
    LOG = auto()
    SOFTPLUS = auto()
    LOGISTIC = auto()
    SIN = auto()
    COS = auto()
    ERF = auto()
    ATAN = auto()


EXACT_VALUES = {
    (Function.EXP, ZERO): ONE,
    (Function.LOG, ONE): ZERO,
    (Function.LOGISTIC, ZERO): ONE / 2,
    (Function.SIN, ZERO): ZERO,
    (Function.COS, ZERO): ONE,
    (Function.ERF, ZERO): ZERO,
    (Function.ATAN, ZERO): ZERO,
}


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Node:
    """One formula.

    Attributes:
        index: It is above those of the operands.
        label: A variable's place, a `Function`, a number that is not finite, or what keeps two branches apart.
    """

    index: int
    kind: Kind
    operands: tuple["Node", ...]
    number: Fraction
    weights: tuple[Fraction, ...]
    label: Hashable

    @property
    def is_constant(self) -> bool:
        return self.kind is Kind.SUM and not self.operands

    @property
    def branches(self) -> bool:
        return self.kind in (Kind.BRANCH, Kind.MAXIMUM)

    @property
    def terms(self) -> list[tuple[Fraction, "Node"]]:
        """With `offset`, the formula as a sum."""
        if self.kind is Kind.SUM:
            return list(zip(self.weights, self.operands, strict=True))
        return [(ONE, self)]

    @property
    def offset(self) -> Fraction:
        return self.number if self.kind is Kind.SUM else ZERO


def in_order(roots: Iterable[Node]) -> list[Node]:
    """The formulas and all their parts, each after its operands."""
    found = set(roots)
    pending = list(found)
    while pending:
        new = set(pending.pop().operands) - found
        found |= new
        pending.extend(new)
    return sorted(found, key=lambda node: node.index)


class Graph:
    """Builds formulas, in a normal form.

    Attributes:
        dropped: The formulas that cancelled or were multiplied by zero. That is right only where they are defined.
    """

    def __init__(self) -> None:
        self._nodes: dict[Hashable, Node] = {}
        self._work = 0
        self.dropped: set[Node] = set()
        self.zero = self.constant(0)
        self.one = self.constant(1)

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > MOST_WORK:
            raise Unsupported("it takes too many operations")

    def _node(
        self,
        kind: Kind,
        operands: tuple[Node, ...] = (),
        number: Fraction = ZERO,
        weights: tuple[Fraction, ...] = (),
        label: Hashable = None,
    ) -> Node:
        ratios = tuple(each.as_integer_ratio() for each in (number, *weights))  # far quicker to hash
        self.spend(sum(1 + (max(abs(top), bottom).bit_length() // BITS_PER_TERM) ** 2 for top, bottom in ratios))
        self.spend(len(operands) - len(weights))
        key = (kind, operands, ratios, label)
        if key not in self._nodes:
            self._nodes[key] = Node(len(self._nodes), kind, operands, number, weights, label)
        return self._nodes[key]

    def variable(self, place: int) -> Node:
        return self._node(Kind.VARIABLE, label=place)

    def constant(self, value: float | Fraction) -> Node:
        if isinstance(value, float) and not math.isfinite(value):
            return self._node(Kind.NOT_FINITE, label=value)
        return self._node(Kind.SUM, number=Fraction(value))

    def combine(self, terms: Iterable[tuple[Fraction, Node]], offset: Fraction = ZERO) -> Node:
        """A weighted sum."""
        total: dict[Node, Fraction] = {}
        for weight, node in terms:
            if node.offset:
                offset += weight * node.offset
            for inner_weight, inner in node.terms:
                total[inner] = total.get(inner, ZERO) + weight * inner_weight
        self.dropped.update(node for node, weight in total.items() if not weight)
        kept = sorted((node for node, weight in total.items() if weight), key=lambda node: node.index)
        weights = tuple(total[node] for node in kept)
        if weights == (ONE,) and not offset:
            return kept[0]
        return self._node(Kind.SUM, tuple(kept), offset, weights)

    def add(self, *nodes: Node) -> Node:
        return self.combine((ONE, node) for node in nodes)

    def subtract(self, left: Node, right: Node) -> Node:
        return self.combine([(ONE, left), (-ONE, right)])

    def scale(self, weight: Fraction | int, node: Node, offset: int = 0) -> Node:
        return self.combine([(Fraction(weight), node)], Fraction(offset))

    def multiply(self, left: Node, right: Node) -> Node:
        if left.is_constant:
            return self.scale(left.number, right)
        if right.is_constant:
            return self.scale(right.number, left)
        left_factor, left = _without_factor(left)
        right_factor, right = _without_factor(right)
        if left is right:
            product = self.power(left, Fraction(2))
        else:
            product = self._node(Kind.PRODUCT, tuple(sorted((left, right), key=lambda node: node.index)))
        return self.scale(left_factor * right_factor, product)

    def power(self, base: Node, exponent: Fraction) -> Node:
        if exponent == 0:
            return self.one
        if exponent == 1 or base is self.one or (base is self.zero and exponent > 0):
            return base
        if exponent.denominator != 1 or abs(exponent) > LARGEST_FOLDED_POWER or base is self.zero:
            return self._node(Kind.POWER, (base,), exponent)
        if base.is_constant:
            return self.constant(base.number**exponent.numerator)
        factor, base = _without_factor(base)
        return self.scale(factor**exponent.numerator, self._node(Kind.POWER, (base,), exponent))

    def apply(self, function: Function, argument: Node) -> Node:
        if argument.is_constant and (function, argument.number) in EXACT_VALUES:
            return self.constant(EXACT_VALUES[function, argument.number])
        if function is Function.EXP:
            logistic = self._as_logistic(argument)
            if logistic is not None:
                return logistic
        return self._node(Kind.FUNCTION, (argument,), label=function)

    def _as_logistic(self, exponent: Node) -> Node | None:
        """JAX writes the slope of softplus as exp(t - softplus(t)), which hides that it is bounded."""
        for weight, term in exponent.terms:
            if term.label is Function.SOFTPLUS and weight == -1:
                (argument,) = term.operands
                if exponent is self.subtract(argument, term):
                    return self.apply(Function.LOGISTIC, argument)
                if exponent is self.scale(-1, term):
                    return self.apply(Function.LOGISTIC, self.scale(-1, argument))
        return None

    def branch(self, switch: Node, below: Node, at: Node, above: Node, label: Hashable = None) -> Node:
        """One of three values, by the sign of the switch. With a label, even a switch that is zero decides nothing."""
        if below is at is above:
            self.dropped.add(switch)
            return at
        if switch is self.zero:
            return at if label is None else self._node(Kind.BRANCH, (switch, below, at, above), label=label)
        if switch.is_constant:
            return above if switch.number > 0 else below
        switch, flipped = self.normalised(switch)
        if flipped:
            below, above = above, below
        return self._node(Kind.BRANCH, (switch, below, at, above), label=label)

    def normalised(self, switch: Node) -> tuple[Node, bool]:
        """The multiple whose last term has the weight 1, and whether it has the opposite sign."""
        weight, _ = switch.terms[-1]
        return self.scale(1 / weight, switch), weight < 0

    def maximum(self, left: Node, right: Node) -> Node:
        if left.kind is Kind.NOT_FINITE and left.label == -math.inf:
            return right
        if right.kind is Kind.NOT_FINITE and right.label == -math.inf:
            return left
        difference = self.subtract(left, right)
        if difference.is_constant:
            return left if difference.number >= 0 else right
        switch, flipped = self.normalised(difference)
        if flipped:
            left, right = right, left
        return self._node(Kind.MAXIMUM, (switch, right, left, left))

    def negate(self, node: Node) -> Node:
        if node.kind is Kind.NOT_FINITE:
            assert isinstance(node.label, float)
            return self.constant(-node.label)
        return self.scale(-1, node)

    def rebuild(self, node: Node, changed: Mapping[Node, Node], *, apart: bool = False) -> Node:
        """The same operation on changed operands. With `apart`, a branch is labelled by the switch that it had."""
        operands = [changed.get(operand, operand) for operand in node.operands]
        match node.kind:
            case Kind.SUM:
                return self.combine(zip(node.weights, operands, strict=True), node.number)
            case Kind.PRODUCT:
                return self.multiply(*operands)
            case Kind.POWER:
                return self.power(operands[0], node.number)
            case Kind.FUNCTION:
                assert isinstance(node.label, Function)
                return self.apply(node.label, *operands)
            case Kind.MAXIMUM:
                return self.maximum(operands[1], operands[3])
            case Kind.BRANCH:
                switch, below, at, above = operands
                return self.branch(switch, below, at, above, label=node.operands[0] if apart else None)
        return node


def _without_factor(node: Node) -> tuple[Fraction, Node]:
    if len(node.terms) == 1 and not node.offset:
        return node.terms[0]
    return ONE, node
