"""A graph from a Matrix Market file, an edge list, a matrix or NetworkX."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from nashlearn.applications.tables import read_matrix, read_table
from nashlearn.applications.tables.bulk import first_lines, read_records, repeated
from nashlearn.applications.tables.matrix import MATRIX_MARKET
from nashlearn.applications.tables.sheets import is_workbook
from nashlearn.core.checks import Floats, Integers, floats
from nashlearn.core.errors import InputError
from nashlearn.games.matrices import is_sparse

ALIASES = {"source": ("from",), "target": ("to",), "weight": ("weights",)}
LONG_BYTES = 10_000_000  # a longer list of numbered nodes skips the table reader
NUMBERED = re.compile(r"[0-9]+(\s*[,;]\s*|\s+)[0-9]+(\s*[,;]\s*\S+|\s+\S+)?")
HEADER = re.compile(r"(?i)\W*(source|from)\W+(target|to)(\W+weight)?\W*")


@dataclass(frozen=True)
class Graph:
    """`links[i, j]` is how much node i responds to node j. It is a CSR array with an empty diagonal."""

    links: Any
    nodes: list[str]
    directed: bool
    loops: int  # links from a node to itself, which were left out


def read_graph(source: Any, directed: bool | None = None) -> Graph:
    """`directed` says how to read an edge list, by default as undirected. Other sources say it themselves."""
    links, nodes = _links(source, directed)
    if links.ndim != 2 or links.shape[0] != links.shape[1] or not links.shape[0]:
        raise InputError(f"The matrix of the graph has shape {links.shape}. Give a row and a column to each node.")
    if len(set(nodes)) < len(nodes):
        raise InputError("Two nodes of the graph print alike, as 1 and '1' do. Give each its own name.")
    links = scipy.sparse.csr_array(links, copy=True)
    links.data = floats(links.data, "The graph's weights")
    if loops := int(np.count_nonzero(links.diagonal())):
        links = links - scipy.sparse.diags_array(links.diagonal())
    links.sum_duplicates()
    links.eliminate_zeros()
    one_way = bool((links != links.T).nnz)
    if one_way and directed is False:
        raise InputError("directed is false, but the graph's matrix is not symmetric. Leave directed out.")
    return Graph(links, nodes, one_way, loops)


def _links(source: Any, directed: bool | None) -> tuple[Any, list[str]]:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        lines = [] if is_workbook(path) or path.suffix.lower() == ".npy" else first_lines(path)
        if path.suffix.lower() in (*MATRIX_MARKET, ".npy") or "".join(lines[:1]).lower().startswith("%%matrixmarket"):
            return _numbered(read_matrix(path), 1)
        return _from_plain_list(path, lines, bool(directed)) or _from_table(path, bool(directed))
    if hasattr(source, "adjacency"):
        import networkx

        try:
            return networkx.to_scipy_sparse_array(source, dtype=float), [str(node) for node in source]
        except (networkx.NetworkXError, TypeError, ValueError) as error:
            raise InputError(f"The graph needs nodes, and weights that are numbers ({error}).") from None
    if hasattr(source, "keys") and not is_sparse(source):
        return _from_table(source, bool(directed))
    return _numbered(source if is_sparse(source) else floats(source, "graph"), 0)


def _numbered(matrix: Any, first: int) -> tuple[Any, list[str]]:
    return matrix, list(map(str, range(first, first + sum(matrix.shape[:1]))))


def _from_plain_list(path: Path, lines: list[str], directed: bool) -> tuple[Any, list[str]] | None:
    """Lines of two node numbers and perhaps a weight, or None if the file is a table of another form."""
    content = [(index, line) for index, line in enumerate(lines) if line and line[0] not in "#%"]
    header = bool(content and HEADER.fullmatch(content[0][1]) and path.stat().st_size > LONG_BYTES)
    if len(content) <= header or not (match := NUMBERED.fullmatch(content[header][1])):
        return None
    weighted, separator = bool(match[2]), match[1].strip() or None
    if (header and weighted != ("weight" in content[0][1].lower())) or (weighted and separator == ";"):
        return None
    cells = [line.split(separator) for _, line in content[:4]]
    if len(cells) == 2 + weighted and len({"".join(row[i : i + 1]).strip() for i, row in enumerate(cells)}) == 1:
        raise InputError(
            f"{path} may be an edge list or a square matrix. If it lists links, add the header source,target."
        )
    sources, targets, *weights = read_records(path, [int, int] + [float] * weighted, content[header][0], "#", separator)
    nodes, ends = _renumbered(np.stack([sources, targets]))
    names = list(map(str, nodes.tolist()))
    return _from_edges(ends, weights[0] if weighted else None, names, directed, str(path)), names


def _renumbered(ends: Integers) -> tuple[Any, Any]:
    """The distinct node numbers in order, and each end's place among them."""
    if ends.min() < 0 or ends.max() > 10 * ends.size:
        nodes, places = np.unique(ends, return_inverse=True)
        return nodes, places.astype(np.int32)
    present = np.bincount(ends.ravel()) > 0  # no sort, which would take longer than reading the file
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[ends]


def _from_table(source: Any, directed: bool) -> tuple[Any, list[str]]:
    table = read_table(source, ("source", "target"), ("weight",), aliases=ALIASES)
    names, ends = table.groups("source", "target")
    if all(re.fullmatch(r"0|[1-9][0-9]{0,17}", name) for name in names):
        numbers, ends = _renumbered(np.array(names).astype(np.int64)[ends])
        names = list(map(str, numbers.tolist()))
    return _from_edges(ends, table.numbers("weight") if "weight" in table else None, names, directed, table.name), names


def _from_edges(ends: Any, weights: Floats | None, names: list[str], directed: bool, place: str) -> Any:
    """A link that is listed again, in an undirected graph either way round, counts once."""
    rows, columns = ends if directed else (ends.min(axis=0), ends.max(axis=0))

    def matrix(values: Any, kept: Any = slice(None)) -> Any:
        return scipy.sparse.csr_array((values[kept], (rows[kept], columns[kept])), shape=(len(names), len(names)))

    links = matrix(np.ones(len(rows), bool)).astype(float) if weights is None else matrix(weights)
    if weights is not None and links.nnz < len(weights):
        earlier, later = repeated(rows, columns)
        for clash in np.flatnonzero(weights[earlier] != weights[later]):
            one, other = earlier[clash], later[clash]
            raise InputError(
                f"{place} lists the link between {names[rows[one]]!r} and {names[columns[one]]!r} with the weights "
                f"{weights[one]:g} and {weights[other]:g}. List it once{'' if directed else ', or set directed'}."
            )
        links = matrix(weights, np.delete(np.arange(len(weights)), later))
    return links if directed else links + links.T
