"""Take out the maximum that logsumexp and softmax subtract against overflow. It cancels, but its kinks would stay.

A formula may depend on a maximum m as `k m + rest`, or as `exp(k m) rest`. Following those two forms through the graph
proves that the results do not depend on m at all, and then any other number can stand in for it.
"""

from fractions import Fraction
from typing import NamedTuple

from nashlearn.compiler.symbolic.graph import ONE, ZERO, Function, Graph, Kind, Node, in_order
from nashlearn.core.types import Floats


class _Dependence(NamedTuple):
    """At most one of these is not zero."""

    added: Fraction = ZERO
    exponent: Fraction = ZERO


INDEPENDENT = _Dependence()


def without_shifts(graph: Graph, formulas: list[Node], near: Floats) -> list[Node]:
    """The same functions, in which each maximum that cancels is replaced by about its value near a point."""
    nodes = in_order(formulas)
    if not any(node.label is Function.EXP for node in nodes):
        return formulas
    for maximum in reversed(nodes):
        if maximum.kind is Kind.MAXIMUM and _cancels(graph, nodes, formulas, maximum):
            changed = {maximum: graph.constant(_rough_value(graph, maximum, near))}
            for node in nodes:
                if not changed.keys().isdisjoint(node.operands):
                    changed[node] = graph.rebuild(node, changed)
            return without_shifts(graph, [changed.get(formula, formula) for formula in formulas], near)
    return formulas


def _rough_value(graph: Graph, node: Node, near: Floats) -> Fraction:
    """It need only keep exponentials from overflowing, so what is not linear counts as zero."""
    graph.spend(1)
    if node.kind is Kind.VARIABLE:
        assert isinstance(node.label, int)
        return Fraction(float(near[node.label]))
    if node.kind is Kind.MAXIMUM:
        return max(_rough_value(graph, node.operands[1], near), _rough_value(graph, node.operands[3], near))
    if node.kind is Kind.SUM:
        return node.offset + sum(weight * _rough_value(graph, term, near) for weight, term in node.terms)
    return ZERO


def _cancels(graph: Graph, nodes: list[Node], formulas: list[Node], maximum: Node) -> bool:
    found = {maximum: _Dependence(added=ONE)}
    for node in nodes:
        if found.keys().isdisjoint(node.operands):
            continue
        graph.spend(len(node.operands))
        dependence = _dependence(graph, node, [found.get(operand, INDEPENDENT) for operand in node.operands])
        if dependence is None:
            return False
        if dependence != INDEPENDENT:
            found[node] = dependence
    return found.keys().isdisjoint(formulas)


def _dependence(graph: Graph, node: Node, inner: list[_Dependence]) -> _Dependence | None:
    """From those of the operands. None if it has neither form."""
    if not any(each.exponent for each in inner):
        if node.kind is Kind.SUM:
            return _Dependence(added=sum((w * each.added for w, each in zip(node.weights, inner, strict=True)), ZERO))
        return _Dependence(exponent=inner[0].added) if node.label is Function.EXP else None
    if any(each.added for each in inner):
        return None
    if node.kind is Kind.PRODUCT:
        return _Dependence(exponent=inner[0].exponent + inner[1].exponent)
    if node.kind is Kind.POWER:
        return _Dependence(exponent=node.number * inner[0].exponent)
    if node.label is Function.LOG:
        return _Dependence(added=inner[0].exponent)

    alike = set()
    if node.kind is Kind.SUM and not node.offset:
        alike = set(inner)
    elif node.branches:  # a positive factor leaves the switch's sign alone
        alike = {each for each, piece in zip(inner[1:], node.operands[1:], strict=True) if piece is not graph.zero}
    return alike.pop() if len(alike) == 1 else None
