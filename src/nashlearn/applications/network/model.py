"""Games on a graph, in which each node's best action moves with its neighbours' (Ballester, Calvó-Armengol, Zenou)."""

import functools
import math
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse

from nashlearn.applications.model import Findings, Model
from nashlearn.applications.network.graphs import read_graph
from nashlearn.applications.tables import read_table
from nashlearn.core.checks import number, vector
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.games.sets.box import Box
from nashlearn.numerics.lanczos import largest_eigenvalue
from nashlearn.numerics.spectra import perron_bound, rightmost_eigenvalue

if TYPE_CHECKING:
    from matplotlib.axes import Axes

DENSE_NODES = 400  # up to this many, eigenvalues come from the whole matrix
WORK = 6e8  # links visited in the search for one eigenvalue
DRAWN_NODES, DRAWN_POINTS = 120, 4000


class NetworkGame(Model, name="network"):
    """Node i maximises benefit_i x_i - x_i^2 / 2 + strength x_i sum_j G_ij x_j, with lower <= x_i <= upper.

    Args:
        graph: G, as the path of a Matrix Market file or an edge list, a table of source, target and weight, a dense or
            sparse matrix, or a NetworkX graph. Links from a node to itself are left out.
        strength: Positive if neighbours' actions are complements, and negative if they are substitutes.
        benefit: One number, one for each node, a dictionary by node, or a table with the columns node and benefit.
        directed: Whether, in an edge list, only the source responds to the target.
    """

    def __init__(
        self,
        graph: Any,
        strength: float,
        benefit: Any = 1.0,
        *,
        directed: bool | None = None,
        lower: Any = 0.0,
        upper: Any = None,
    ) -> None:
        self.strength, actions = number(strength, "strength"), Box(lower, upper)
        self.graph = read_graph(graph, directed)
        self.nodes, links = self.graph.nodes, self.graph.links
        self.benefit = _benefits(benefit, self.nodes)
        A = self.strength * links - scipy.sparse.eye_array(len(self.nodes), format="csr")
        A = A.toarray() if len(self.nodes) <= 32 else A  # a small dense product is the fastest
        super().__init__(QuadraticGame(A, self.benefit, actions=actions, names=self.nodes, constant=self._constant()))

    @property
    def _sign(self) -> float:
        return -1.0 if self.strength < 0 else 1.0

    def _steps(self) -> int:
        return int(np.clip(WORK / (self.graph.links.nnz + 10 * len(self.nodes)), 20, 2000))

    def _constant(self) -> float | None:
        """Exact for a small graph. For a large one, |strength G| <= r < 1 in norm proves the constant 1 / (1 + r)."""
        links, count = self.graph.links, len(self.nodes)
        if count <= DENSE_NODES:
            if abs(self.strength) >= abs(self.monotone_limit) * (1 - 1e-9):
                return None
            inverse = np.linalg.inv(np.eye(count) - self.strength * links.toarray())
            return float(np.linalg.eigvalsh(inverse + inverse.T)[0] / 2)
        sizes, steps = abs(links), self._steps() // 2
        if self.graph.directed:
            norm = math.sqrt(perron_bound(lambda y: sizes.T @ (sizes @ y), count, steps))
        else:
            norm = perron_bound(sizes.dot, count, steps)
        return 1 / (1 + reach) if (reach := abs(self.strength) * norm) < 1 else None

    @functools.cached_property
    def _symmetric_extreme(self) -> tuple[float, bool]:
        """The largest eigenvalue of sign (G + G') / 2, and whether its search settled."""
        links = (self.graph.links + self.graph.links.T) / 2 if self.graph.directed else self.graph.links
        if len(self.nodes) <= DENSE_NODES:
            return float(np.linalg.eigvalsh(self._sign * links.toarray())[-1]), True
        return largest_eigenvalue(lambda y: self._sign * (links @ y), len(self.nodes), self._steps())

    def _limit(self, eigenvalue: float) -> float:
        negligible = 1e-12 * abs(self.graph.links.data).max(initial=0)
        return self._sign * (math.inf if eigenvalue <= negligible else 1 / eigenvalue)

    @property
    def monotone_limit(self) -> float:
        """The strength, of this one's sign, up to which the game is co-coercive."""
        return self._limit(self._symmetric_extreme[0])

    @functools.cached_property
    def stable_limit(self) -> float:
        """The strength, of this one's sign, up to which gradient play with small steps and no bounds converges.

        It lies beyond `monotone_limit` only in a directed graph. It is NaN if the search for it failed.
        """
        if not self.graph.directed:
            return self.monotone_limit
        return self._limit(rightmost_eigenvalue(self._sign * self.graph.links, DENSE_NODES, self._steps()))

    def _verdicts(self) -> dict[str, str]:
        size, monotone, stable = abs(self.strength), abs(self.monotone_limit), abs(self.stable_limit)
        if self.game.constant:
            return {"co-coercive": f"yes, proved from the graph, with the constant {self.game.constant:.4g}"}
        if math.isclose(size, monotone, rel_tol=1e-8):
            return {"co-coercive": "on the edge: the strength is at the limit, where an equilibrium need not exist"}
        if size < monotone:
            return {"co-coercive": "not proved, though the strength is within the computed limit"}
        lower, upper = self.game.space.bounds()
        rising = self.strength > 0 and self.graph.links.min() >= 0 and (self.benefit > 0).all()
        if size < stable:
            outlook = "still stable: gradient play with small steps converges near an equilibrium inside the bounds"
        elif math.isnan(stable):
            outlook = "unknown, since the search for the strength at which it stops converging did not settle"
        elif rising and (lower >= 0).all() and np.isinf(upper).all():
            outlook = "actions grow without limit, and no equilibrium exists. Lower the strength, or set upper"
        else:
            outlook = (
                "an equilibrium inside the bounds repels it. It may stop on the bounds, at one of several equilibria"
            )
        return {
            "co-coercive": "no: at this strength the game is not monotone, so no bound applies",
            "learning": outlook,
        }

    def findings(self, actions: Floats) -> Findings:
        import pandas as pd

        x, graph = vector(actions, "actions", len(self.nodes)), self.graph
        links = f"{graph.links.nnz:,} directed" if graph.directed else f"{graph.links.nnz // 2:,} undirected"
        links += ", unweighted" if (graph.links.data == 1).all() else ", weighted"
        loops = f"; {graph.loops:,} from a node to itself were left out" if graph.loops else ""
        facts: dict[str, Any] = {"graph": f"{len(x):,} nodes, {links} links{loops}", "strength": self.strength}
        limits = {"learning stops converging at strength": self.stable_limit}
        limits |= {"co-coercive up to strength": self.monotone_limit} if graph.directed else {}
        for label, limit in limits.items():
            facts[label] = limit if math.isfinite(limit) else "not found" if math.isnan(limit) else "no limit"
        if not self._symmetric_extreme[1]:
            facts["accuracy"] = "the search for the limit was cut short, so the true one is somewhat nearer to 0"
        facts |= self._verdicts() | {"total action": float(x.sum()), "most active node": self.nodes[int(x.argmax())]}
        utility = x * (self.benefit - x / 2 + self.strength * (graph.links @ x))
        nodes = {"node": self.nodes, "links": np.diff(graph.links.indptr), "action": x, "utility": utility}
        return Findings(facts, {"nodes": pd.DataFrame(nodes)})

    def draw(self, ax: "Axes", actions: Floats) -> bool:
        """The graph coloured by action; for many nodes, action against the number of links."""
        from nashlearn.core.text import literal

        links, count = self.graph.links, len(self.nodes)
        if count > DRAWN_NODES:
            degrees, sample = np.diff(links.indptr), np.random.default_rng(0).permutation(count)[:DRAWN_POINTS]
            drawn = np.union1d(sample, [*np.argsort(degrees)[-500:], actions.argmin(), actions.argmax()])
            ax.scatter(degrees[drawn], actions[drawn], s=8, alpha=0.4, linewidths=0, rasterized=True)
            ax.set(xlabel="links of the node", ylabel="action")
            if degrees.max() > 100:
                ax.set_xscale("symlog", linthresh=1, linscale=0.3)
            if actions.max() > 100 * actions.min() > 0:
                ax.set_yscale("log")
            ax.set_title(f"{len(drawn):,} of {count:,} nodes, with the hubs" if len(drawn) < count else "", loc="left")
            return True
        places, pairs, area = _layout(links), np.array(links.nonzero()), min(260, 4000 / count)
        path = np.concatenate([places[pairs], np.full((1, pairs.shape[1], 2), np.nan)]).T.reshape(2, -1)
        ax.plot(*path, color="#b5b5b5", linewidth=0.7, zorder=1)
        dots = ax.scatter(places[:, 0], places[:, 1], c=actions, s=area, cmap="viridis", edgecolors="white")
        ax.figure.colorbar(dots, ax=ax, label="action", shrink=0.8)
        for node in np.argsort(-actions)[: count if count <= 40 else 10]:
            name = literal(self.nodes[node], 14)
            ax.annotate(
                name, places[node], (0, 3 + math.sqrt(area) / 2), textcoords="offset points", ha="center", fontsize=9
            )
        ax.margins(0.1)
        ax.set_axis_off()
        return True


def _layout(links: Any) -> Floats:
    """Points in the plane whose distances are close to those along the graph, by stress majorisation."""
    from scipy.sparse.csgraph import shortest_path

    hops = shortest_path(abs(links), directed=False, unweighted=True)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    solve = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    squares = hops**2 - (hops**2).mean(axis=0)
    axes = np.linalg.eigh(squares - squares.mean(axis=1, keepdims=True))[1][:, :2]
    places = axes + np.random.default_rng(0).normal(0, 0.01, (len(hops), 2))
    for _ in range(100):
        pulls = weights * hops / np.maximum(np.linalg.norm(places[:, None] - places, axis=2), 1e-9)
        places = solve @ (pulls.sum(axis=1)[:, None] * places - pulls @ places)
    return places


def _benefits(given: Any, nodes: list[str]) -> Floats:
    if isinstance(given, Mapping) and not any(np.ndim(value) for value in given.values()):
        given = {"node": [str(node) for node in given], "benefit": list(given.values())}
    if not isinstance(given, str | os.PathLike) and not hasattr(given, "keys"):
        return vector(given, "benefit", len(nodes))
    table = read_table(given, ("node", "benefit"))
    places, benefits = {node: place for place, node in enumerate(nodes)}, np.full(len(nodes), np.nan)
    for row, (node, benefit) in enumerate(zip(table.texts("node"), table.numbers("benefit"), strict=True)):
        if node not in places:
            raise table.error(row, "node", f"the graph has no node {node!r}. Its first node is {nodes[0]!r}.")
        if not np.isnan(benefits[places[node]]):
            raise table.error(row, "node", f"{node!r} is listed twice. Remove one row.")
        benefits[places[node]] = benefit
    for place in np.flatnonzero(np.isnan(benefits)):
        raise InputError(f"{table.name} gives no benefit for the node {nodes[place]!r}. Add a row for each node.")
    return benefits
