"""A graph from a Matrix Market file, an edge list, a matrix or NetworkX."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from nashlearn.applications.tables import Table, read_matrix, read_table
from nashlearn.applications.tables.bulk import first_lines, read_records, repeated
from nashlearn.applications.tables.matrix import MATRIX_MARKET
from nashlearn.applications.tables.sheets import Sheet, is_workbook, read_text, split_text
from nashlearn.core.checks import floats, require_memory
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats, Integers
from nashlearn.games.matrices import is_sparse

ALIASES = {"source": ("from",), "target": ("to",), "weight": ("weights",)}
LONG_BYTES = 10_000_000  # a longer list of numbered nodes skips the table reader
NUMBERED = re.compile(r"[0-9]+(?:\.0)?(\s*[,;]\s*|\s+)[0-9]+(?:\.0)?(\s*[,;]\s*\S+|\s+\S+)?")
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
        return _from_plain_list(path, lines, bool(directed)) or _from_table(_with_header(path), bool(directed))
    if hasattr(source, "adjacency"):
        import networkx

        try:
            return networkx.to_scipy_sparse_array(source, dtype=float), [str(node) for node in source]
        except (networkx.NetworkXError, TypeError, ValueError) as error:
            raise InputError(f"The graph needs nodes, and weights that are numbers ({error}).") from None
    if hasattr(source, "keys") and not is_sparse(source):
        return _from_table(_with_header(source), bool(directed))
    return _numbered(source if is_sparse(source) else floats(source, "graph"), 0)


def _numbered(matrix: Any, first: int) -> tuple[Any, list[str]]:
    count = matrix.shape[0] if matrix.ndim else 0
    require_memory(500 * count, f"A graph of {count:,} nodes", "Use a smaller graph.")
    return matrix, list(map(str, range(first, first + count)))


def _from_plain_list(path: Path, lines: list[str], directed: bool) -> tuple[Any, list[str]] | None:
    """Lines of two node numbers and perhaps a weight, or None if the file is a table of another form."""
    content = [(index, line) for index, line in enumerate(lines) if line and line[0] not in "#%"]
    long = bool(content) and path.stat().st_size > LONG_BYTES
    header = bool(long and HEADER.fullmatch(content[0][1]))
    if len(content) <= header or not (match := NUMBERED.fullmatch(content[header][1].replace('"', "").rstrip(",;"))):
        return None
    width, separator = 2 + bool(match[2]), match[1].strip() or None
    if header and (width == 3) != ("weight" in content[0][1].lower()):
        return None
    if not long or (width, separator) == (3, ";"):  # semicolons leave the decimal mark open
        return None if header else _from_table(_without_header(path, width, separator or " "), directed)
    sources, targets, *weights = read_records(path, [int, int, float][:width], content[header][0], "#", separator)
    nodes, ends = _renumbered(np.stack([sources, targets]))
    names = list(map(str, nodes.tolist()))
    return _from_edges(ends, weights[0] if weights else None, names, directed, str(path)), names


def _without_header(path: Path, width: int, separator: str) -> Table:
    text = re.sub(r"(?m)^[ \t]*%.*|#.*", "", read_text(path))
    sheet = Sheet(str(path), list(split_text(str(path), text, separator)), separator)
    for row, cells in sheet.rows:
        if any(cells[width:]):
            raise sheet.error(row, width + 1, f"the first link has {width} cells. Give every link as many.")
    if len(sheet.rows) == width and len({tuple(cells[i : i + 1]) for i, (_, cells) in enumerate(sheet.rows)}) == 1:
        raise InputError(f"{path} may be an edge list or a square matrix. If it lists links, give it a header.")
    return Table(sheet, dict(zip(ALIASES, range(width), strict=False)))


def _renumbered(ends: Integers) -> tuple[Any, Any]:
    """The distinct node numbers in order, and each end's place among them."""
    if ends.min() < 0 or ends.max() > 10 * ends.size:
        nodes, places = np.unique(ends, return_inverse=True)
        return nodes, places.astype(np.int32)
    present = np.bincount(ends.ravel()) > 0  # no sort, which would take longer than reading the file
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[ends]


def _with_header(source: Any) -> Table:
    return read_table(source, ("source", "target"), ("weight",), aliases=ALIASES)


def _from_table(table: Table, directed: bool) -> tuple[Any, list[str]]:
    names, ends = table.groups("source", "target")
    if all(re.fullmatch(r"(0|[1-9][0-9]{0,17})(\.0)?", name) for name in names):
        numbers, ends = _renumbered(np.array([int(name.removesuffix(".0")) for name in names])[ends])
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
