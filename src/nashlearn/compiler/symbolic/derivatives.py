"""The derivatives of formulas. That of a branch is the derivative of whichever piece is taken."""

from collections.abc import Sequence
from fractions import Fraction

from nashlearn.compiler.symbolic.graph import Function, Graph, Kind, Node, in_order


def derivatives(graph: Graph, formulas: Sequence[Node], size: int) -> list[Node]:
    """Of each formula in turn, in each of `size` variables."""
    nodes = in_order(formulas)
    columns = [_in_one_variable(graph, nodes, place) for place in range(size)]
    return [column[formula] for formula in formulas for column in columns]


def _in_one_variable(graph: Graph, nodes: list[Node], place: int) -> dict[Node, Node]:
    found: dict[Node, Node] = {}
    for node in nodes:
        inner = [found[operand] for operand in node.operands]
        if node.kind is Kind.VARIABLE and node.label == place:
            found[node] = graph.one
        elif all(each is graph.zero for each in inner):
            found[node] = graph.zero
        else:
            found[node] = _by_chain_rule(graph, node, inner)
    return found


def _by_chain_rule(graph: Graph, node: Node, inner: list[Node]) -> Node:
    if node.kind is Kind.SUM:
        return graph.combine(zip(node.weights, inner, strict=True))
    if node.kind is Kind.PRODUCT:
        left, right = node.operands
        return graph.add(graph.multiply(inner[0], right), graph.multiply(left, inner[1]))
    if node.branches:
        return graph.branch(node.operands[0], *inner[1:])
    return graph.multiply(_slope(graph, node), inner[0])


def _slope(graph: Graph, node: Node) -> Node:
    """Of a power or a function, in its argument."""
    (t,) = node.operands
    if node.kind is Kind.POWER:
        return graph.scale(node.number, graph.power(t, node.number - 1))
    match node.label:
        case Function.EXP:
            return node
        case Function.LOG:
            return graph.power(t, Fraction(-1))
        case Function.SOFTPLUS:
            return graph.apply(Function.LOGISTIC, t)
        case Function.LOGISTIC:  # 1/4 - (s - 1/2)^2, which uses s once and so is enclosed tightly
            centred = graph.scale(2, node, offset=-1)
            return graph.scale(Fraction(1, 4), graph.scale(-1, graph.multiply(centred, centred), offset=1))
        case Function.SIN:
            return graph.apply(Function.COS, t)
        case Function.COS:
            return graph.negate(graph.apply(Function.SIN, t))
        case Function.ATAN:
            return graph.power(graph.scale(1, graph.multiply(t, t), offset=1), Fraction(-1))
    assert node.label is Function.ERF
    pi = graph.scale(4, graph.apply(Function.ATAN, graph.one))
    bell = graph.apply(Function.EXP, graph.negate(graph.multiply(t, t)))
    return graph.scale(2, graph.multiply(graph.power(pi, Fraction(-1, 2)), bell))
