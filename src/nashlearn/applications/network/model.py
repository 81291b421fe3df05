"""Games on a graph, in which each node's best action moves with its neighbours' (Ballester, Calvó-Armengol, Zenou)."""

import math
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from nashlearn.analysis.verdicts import CO_COERCIVE, say_proved, say_refuted, say_unproved
from nashlearn.applications.model import Facts, Findings, Model
from nashlearn.applications.network.drawing import draw_actions
from nashlearn.applications.network.graphs import BenefitSource, GraphSource, read_benefits, read_graph
from nashlearn.applications.network.stability import Stability
from nashlearn.core.checks import number, vector
from nashlearn.core.files import PathLike
from nashlearn.core.types import Floats
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.games.sets.box import Box

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MAX_DENSE_PRODUCT_NODES = 32  # up to this many, a round is quicker with a dense matrix than with a sparse one
AT_THE_LIMIT = 1e-8  # relative; wider than the margin within which `Stability` proves no constant


class NetworkGame(Model, name="network"):
    r"""A game on a graph $G$, in which each node's best action moves with those of its neighbours.

    Node $i$ chooses $x_i$ between `lower` and `upper` to maximise

    $$\text{benefit}_i\, x_i - \frac{x_i^2}{2} + \text{strength} \cdot x_i \sum_j G_{ij} x_j.$$

    It models peer effects and local public goods. A sparse graph stays sparse, so it may have millions of links.

    Args:
        graph: $G$, as the path of a Matrix Market file or an edge list, a table with the columns `source`, `target` and
            perhaps `weight`, a dense or sparse matrix, or a NetworkX graph. Links from a node to itself are left out.
        strength: Positive if neighbours' actions are complements, and negative if they are substitutes.
        benefit: One number, one for each node, a dictionary by node, or a table with the columns `node` and `benefit`.
        directed: Whether, in an edge list, only the source responds to the target.
        lower: The least action: one number, or one for each node. None is no bound.
        upper: The greatest action, likewise.

    Attributes:
        nodes: The name of the node behind each coordinate.
        graph: The graph as it was read. Its `links` is $G$, as a sparse array.
        benefit: Each node's.

    Raises:
        InputError: If the graph cannot be read for certain, or a node has no benefit.

    Examples:
        >>> links = {"source": ["Ada", "Bo"], "target": ["Bo", "Cy"]}
        >>> network = nl.NetworkGame(links, strength=0.5)
        >>> nl.solve(network).actions.round(2).tolist(), round(network.monotone_limit, 3)
        ([3.0, 4.0, 3.0], 0.707)
    """

    key_types: ClassVar = {"graph": PathLike}
    _derives_constant = True

    def __init__(
        self,
        graph: GraphSource,
        strength: float,
        benefit: BenefitSource = 1.0,
        *,
        directed: bool | None = None,
        lower: ArrayLike | None = 0.0,
        upper: ArrayLike | None = None,
    ) -> None:
        self.strength = number(strength, "strength")
        actions = Box(lower, upper)
        self.graph = read_graph(graph, directed)
        self.nodes = self.graph.nodes
        self.benefit = read_benefits(benefit, self.nodes)
        self._stability = Stability(self.graph, self.strength)

        A = self.strength * self.graph.links - scipy.sparse.eye_array(len(self.nodes), format="csr")
        if len(self.nodes) <= MAX_DENSE_PRODUCT_NODES:
            A = A.toarray()
        constant = self._stability.constant()
        super().__init__(QuadraticGame(A, self.benefit, actions=actions, names=self.nodes, constant=constant))

    @property
    def monotone_limit(self) -> float:
        r"""The strength, of this one's sign, up to which the game is co-coercive.

        For a positive strength it is 1 over the largest eigenvalue of $(G + G^\top) / 2$.
        """
        return self._stability.monotone_limit

    @property
    def stable_limit(self) -> float:
        """The strength, of this one's sign, up to which gradient play with small steps and no bounds converges.

        For a positive strength it is 1 over the largest real part of an eigenvalue of $G$, which lies beyond
        `monotone_limit` only in a directed graph. It is NaN if the search for it failed.
        """
        return self._stability.stable_limit

    def findings(self, actions: ArrayLike) -> Findings:
        """The limits on the strength and what follows from them, with the table `nodes`."""
        x = vector(actions, "actions", len(self.nodes))
        facts: Facts = {
            "graph": str(self.graph),
            "strength": self.strength,
            **self._limits(),
            **self._co_coercivity(),
            "total action": float(x.sum()),
            "most active node": self.nodes[int(x.argmax())],
        }
        return Findings(facts, {"nodes": self._nodes_table(x)})

    def _limits(self) -> Facts:
        facts: Facts = {"learning stops converging at strength": _shown_limit(self.stable_limit)}
        if self.graph.directed:
            facts["co-coercive up to strength"] = _shown_limit(self.monotone_limit)
        if not self._stability.settled:
            facts["accuracy"] = "the search for the limit was cut short, so the true one is somewhat nearer to 0"
        return facts

    def _co_coercivity(self) -> Facts:
        if self.game.constant is not None:
            return {CO_COERCIVE: say_proved("the strength is within the graph's limit", self.game.constant)}
        size = abs(self.strength)
        limit = abs(self.monotone_limit)
        if math.isclose(size, limit, rel_tol=AT_THE_LIMIT):
            return {CO_COERCIVE: "on the edge: the strength is at the limit, where an equilibrium need not exist"}
        if size < limit:
            return {CO_COERCIVE: say_unproved("the strength is within the computed limit, but that is an estimate")}
        return {
            CO_COERCIVE: say_refuted("at this strength the game is not monotone, so no bound applies"),
            "learning": self._outlook(),
        }

    def _outlook(self) -> str:
        """What gradient play does where the game is not monotone."""
        if math.isnan(self.stable_limit):
            return "unknown, since the search for the strength at which it stops converging did not settle"
        if abs(self.strength) < abs(self.stable_limit):
            return "still stable: gradient play with small steps converges near an equilibrium inside the bounds"
        lower, upper = self.game.space.bounds()
        all_push_up = self.strength > 0 and self.graph.links.min() >= 0 and (self.benefit > 0).all()
        if all_push_up and (lower >= 0).all() and np.isinf(upper).all():
            return "actions grow without limit, and no equilibrium exists. Lower the strength, or set upper"
        return "an equilibrium inside the bounds repels it. It may stop on the bounds, at one of several equilibria"

    def _nodes_table(self, x: Floats) -> "pd.DataFrame":
        import pandas as pd

        utility = x * (self.benefit - x / 2 + self.strength * (self.graph.links @ x))
        return pd.DataFrame({"node": self.nodes, "links": self.graph.degrees, "action": x, "utility": utility})

    def draw(self, ax: "Axes", actions: Floats) -> bool:
        """The graph coloured by action; for many nodes, action against the number of links."""
        draw_actions(ax, self.graph, actions)
        return True


def _shown_limit(limit: float) -> float | str:
    if math.isnan(limit):
        return "not found"
    if math.isinf(limit):
        return "no limit"
    return limit
