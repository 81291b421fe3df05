"""Weights from the sizes of a matrix's blocks alone. `links[i, j]` is the size of the block in row i and column j."""

from typing import TYPE_CHECKING

import numpy as np

from nashlearn.core.types import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ONE_WAY_SAY = (
    1e-2  # of a link's say in the fit: any size of it will do that is small enough, so it yields to the others
)
FIT_STEPS = 200  # of conjugate gradients; what they leave varies so slowly across the links that it hardly matters
RIDGE = 1e-10  # keeps the fit from drifting along a common factor of all weights
NEUMANN_TERMS = 200  # of the series for an inverse, which are enough until the links reach 98% of the diagonal


def symmetrising_weights(links: "csr_array") -> Floats:
    """The weights that make each link as large as its reverse, as nearly as least squares of the logarithms can.

    They are exact for a symmetric matrix whose rows were rescaled. A link with no reverse is made small enough for the
    diagonal to bear it. Rescaling a block's rows or columns changes the weights by just as much.
    """
    from scipy.sparse import csr_array

    relative = _relative(links)
    if not relative.nnz:
        return np.ones(links.shape[0])
    pattern = (relative + relative.T).tocsr()
    degrees = np.diff(pattern.indptr)
    rows = np.repeat(np.arange(len(degrees)), degrees)
    columns = pattern.indices
    forward = relative[rows, columns]
    backward = relative[columns, rows]

    # The ratio of two weights multiplies a link by its root, and divides the reverse by it.
    bearable = 1 / np.sqrt(degrees[rows] * degrees[columns].astype(float))
    mean = np.sqrt(forward) * np.sqrt(backward)
    log_wanted = np.log(np.where(mean > 0, mean, bearable))
    log_ratios = 2 * np.where(forward > 0, 1, -1) * (log_wanted - np.log(np.where(forward > 0, forward, backward)))
    say = np.where(mean > 0, mean, ONE_WAY_SAY * bearable)

    def on_links(values: Floats) -> "csr_array":
        return csr_array((values, columns, pattern.indptr), shape=pattern.shape)

    logs = _along_a_tree(pattern, on_links(log_ratios))
    misfits = log_ratios - (logs[rows] - logs[columns])
    logs += _least_squares(on_links(say), on_links(say * misfits).sum(axis=1))
    return np.exp(logs - np.median(logs))


def dominating_weights(links: "csr_array", start: Floats) -> Floats:
    """Weights that succeed whenever the diagonal dominates in some units (Berman and Plemmons, chapter 6).

    For the relative links N in the scaling of `start`, they are (I - N')^-1 1 over (I - N)^-1 1.
    """
    roots = np.sqrt(start)
    relative = (_relative(links) * roots[:, None] / roots).tocsr()
    right = np.ones(len(start))
    left = np.ones(len(start))
    for _ in range(NEUMANN_TERMS):
        right = 1 + relative @ right
        left = 1 + relative.T @ left
    return start * left / right


def _relative(links: "csr_array") -> "csr_array":
    """The links between blocks, in units in which each block's own is 1."""
    from scipy.sparse import diags_array

    own = links.diagonal()
    units = 1 / np.sqrt(np.where(own > 0, own, 1.0))
    between = ((links - diags_array(own)) * units[:, None] * units).tocsr()
    between.eliminate_zeros()
    return between


def _along_a_tree(pattern: "csr_array", differences: "csr_array") -> Floats:
    """Values that have these differences along a spanning tree of each connected part."""
    from scipy.sparse.csgraph import connected_components, dijkstra

    _, parts = connected_components(pattern, directed=False)
    _, roots = np.unique(parts, return_index=True)
    _, parents, _ = dijkstra(pattern, indices=roots, unweighted=True, min_only=True, return_predecessors=True)
    parents[roots] = roots
    values = differences[np.arange(len(parents)), parents]
    while (parents != parents[parents]).any():  # each pass doubles the length of path that is summed
        values = values + values[parents]
        parents = parents[parents]
    return values


def _least_squares(say: "csr_array", pulls: Floats) -> Floats:
    """Solve the normal equations, whose matrix is the Laplacian of the links."""
    from scipy.sparse import diags_array
    from scipy.sparse.linalg import cg

    totals = say.sum(axis=1)
    diagonal = np.where(totals > 0, totals * (1 + RIDGE), 1.0)
    solution, _ = cg(diags_array(diagonal) - say, pulls, maxiter=FIT_STEPS, M=diags_array(1 / diagonal))
    return solution
