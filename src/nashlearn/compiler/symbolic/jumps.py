"""Where formulas may be discontinuous. A bound on a derivative says nothing across a jump.

Only a branch can jump, and only where its switch is zero. There the switch's last term equals minus the rest of it. If
the formulas, with that put in, are the same whichever piece is taken, they do not jump. Every other switch that may be
zero too is left undecided, so switches that meet can be crossed one at a time.
"""

from collections.abc import Sequence
from typing import NamedTuple

from nashlearn.compiler.symbolic.graph import Graph, Kind, Node, in_order


class Jump(NamedTuple):
    """The formulas are not known to be continuous as this switch leaves zero, downwards or upwards."""

    switch: Node
    downwards: bool
    upwards: bool


def possible_jumps(graph: Graph, formulas: Sequence[Node]) -> list[Jump]:
    nodes = in_order(formulas)
    switches = dict.fromkeys(node.operands[0] for node in nodes if node.kind is Kind.BRANCH)
    found = []
    for switch in switches:
        below, at, above = (_at_zero(graph, nodes, formulas, switch, side) for side in range(3))
        if below != at or above != at:
            found.append(Jump(switch, downwards=below != at, upwards=above != at))
    return found


def _at_zero(graph: Graph, nodes: list[Node], formulas: Sequence[Node], switch: Node, side: int) -> list[Node]:
    """The formulas where the switch is zero, if its branches all take this side."""
    _, last = switch.terms[-1]  # its weight is 1, and no other term depends on it
    changed = {last: graph.subtract(last, switch)}

    def current(node: Node) -> Node:
        return changed.get(node, node)

    for node in nodes:
        if node is last:
            continue
        if node.kind is Kind.BRANCH and node.operands[0] is switch:
            changed[node] = current(node.operands[1 + side])
        elif not changed.keys().isdisjoint(node.operands):
            changed[node] = graph.rebuild(node, changed, apart=True)
    return [current(formula) for formula in formulas]
