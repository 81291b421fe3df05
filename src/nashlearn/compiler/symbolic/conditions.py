"""Comparisons and choices. A truth value is a tree of branches whose leaves are 0 and 1."""

import math
from collections.abc import Mapping

from nashlearn.compiler.symbolic.graph import Graph, Kind, Node, Unsupported

MOST_OPENED = 2  # branches in one difference: enough for x == max(x, y) and for abs; each triples the tree

Outcomes = tuple[Node, Node, Node]
"""What holds where a difference is below, at and above zero."""


def compare(graph: Graph, left: Node, right: Node, outcomes: Outcomes) -> Node:
    """The outcome for `left - right`."""
    left_end = _infinite_end(left)
    right_end = _infinite_end(right)
    if left_end != right_end:
        graph.dropped.update(node for node in (left, right) if not _infinite_end(node))
        return outcomes[2] if left_end > right_end else outcomes[0]
    return _by_sign(graph, graph.subtract(left, right), outcomes, {})


def _infinite_end(node: Node) -> int:
    if node.kind is not Kind.NOT_FINITE:
        return 0
    return (node.label == math.inf) - (node.label == -math.inf)


def _by_sign(graph: Graph, difference: Node, outcomes: Outcomes, assumed: Mapping[Node, int]) -> Node:
    """Branches within the difference are opened first, or x - max(x, y) would be a switch that rests at zero.

    `assumed` holds the side of each switch that is already open: 0 for below, 1 for at and 2 for above.
    """
    if difference.is_constant:
        return graph.branch(difference, *outcomes)
    switch, flipped = graph.normalised(difference)
    if switch in assumed:
        return outcomes[2 - assumed[switch] if flipped else assumed[switch]]
    inner = [(weight, term) for weight, term in difference.terms if term.branches]
    if not 0 < len(inner) <= MOST_OPENED:
        return graph.branch(difference, *outcomes)

    weight, term = inner[-1]
    inner_switch, *pieces = term.operands

    def on_side(side: int) -> Node:
        opened = graph.add(difference, graph.combine([(-weight, term), (weight, pieces[side])]))
        return _by_sign(graph, opened, outcomes, {**assumed, inner_switch: side})

    if inner_switch in assumed:
        return on_side(assumed[inner_switch])
    return graph.branch(inner_switch, on_side(0), on_side(1), on_side(2))


def choose(graph: Graph, condition: Node, if_false: Node, if_true: Node) -> Node:
    if condition is graph.zero:
        return if_false
    if condition is graph.one:
        return if_true
    if condition.kind is not Kind.BRANCH:
        raise Unsupported("it chooses by a whole number that depends on the action")
    switch, *pieces = condition.operands
    below, at, above = (choose(graph, piece, if_false, if_true) for piece in pieces)
    return graph.branch(switch, below, at, above)
