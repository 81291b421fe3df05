"""Millions of lines of plain numbers: Matrix Market files and long edge lists."""

import itertools
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from nashlearn.applications.tables.sheets import check_file, decoding
from nashlearn.core.checks import require_memory
from nashlearn.core.errors import InputError

MAX_BYTES = 2_000_000_000
MAX_SIDE = 20_000_000
MAX_ENTRIES = 100_000_000
BANNER = re.compile(
    r"%%?matrixmarket\s+matrix\s+(coordinate|array)\s+(real|double|integer|pattern)\s+(general|symmetric|skew-symmetric)"
)


def first_lines(path: Path, count: int = 10_000) -> list[str]:
    check_file(path, MAX_BYTES, "Pass the data from Python.")
    with decoding(path), path.open(encoding="utf-8-sig") as file:
        return [line.strip() for line in file.read(4_000_000).split("\n", count)[:count]]


def read_records(path: Path, kinds: list[type], skip: int, comment: str, separator: str | None = None) -> list[Any]:
    """One array for each of `kinds`, int or float, from lines that hold exactly that many numbers."""
    dtype = np.dtype([("", np.int64 if kind is int else np.float64) for kind in kinds])
    try:
        with decoding(path), warnings.catch_warnings(action="ignore"):  # it warns of a file without entries
            data = np.loadtxt(path, dtype, comment, separator, skiprows=skip, encoding="utf-8-sig", ndmin=1)
        columns = [data[name] for name in dtype.names or ()]
        if all(np.isfinite(column).all() for column in columns):
            return columns
    except InputError:
        raise
    except ValueError:
        pass
    line, text = next(
        (
            (line, text)
            for line, text in _entries(path, skip, comment, separator)
            if not _fits(text.split(separator), kinds)
        ),
        (skip + 1, ""),
    )
    wanted = ", ".join("a whole number" if kind is int else "a finite number such as 1.5" for kind in kinds)
    raise InputError(f"{path}, line {line}: {text[:60]!r} should be {wanted}, and nothing else.")


def _entries(path: Path, skip: int, comment: str, separator: str | None = None) -> Any:
    with decoding(path), path.open(encoding="utf-8-sig") as file:
        for line, text in itertools.islice(enumerate(file, 1), skip, None):
            if content := text.partition(comment)[0].strip("\n" if separator else None):
                yield line, content


def _fits(words: list[str], kinds: list[type]) -> bool:
    try:
        values = [kind(word) for kind, word in zip(kinds, words, strict=True) if word.isascii() and "_" not in word]
    except ValueError:
        return False
    return len(values) == len(kinds) and all(abs(v) < (2**63 if isinstance(v, int) else np.inf) for v in values)


def read_matrix_market(path: Path) -> Any:
    """A sparse CSR array, or a NumPy array if the file is dense.

    scipy.io.mmread is not used because it drops what it cannot parse: it reads 1,5 and 1.0D+03 as 1.
    """
    import scipy.sparse

    lines = first_lines(path)
    if not (banner := BANNER.fullmatch(lines[0].lower())):
        example = "%%MatrixMarket matrix coordinate real general"
        raise InputError(f"{path}, line 1: {lines[0][:60]!r} is not the banner of a real matrix, such as {example!r}.")
    sparse, field, symmetry = banner[1] == "coordinate", banner[2], banner[3]
    skip, shape, count = _sizes(path, lines, sparse, symmetry)
    kinds: list[Any] = [int, int] * sparse + [float] * (field != "pattern" or not sparse)
    data = read_records(path, kinds, skip, "%")
    if len(data[0]) != count:
        raise InputError(f"{path}, line {skip}: it announces {count:,} entries, but {len(data[0]):,} follow.")
    sign = -1 if symmetry == "skew-symmetric" else 1
    if not sparse:
        if symmetry == "general":
            return data[0].reshape(shape, order="F").copy()
        lower = np.zeros(shape)
        lower.T[np.triu_indices(shape[0], int(sign < 0))] = data[0]
        return lower + sign * np.tril(lower, -1).T

    def error(entry: int, problem: str) -> InputError:
        return InputError(
            f"{path}, line {next(itertools.islice(_entries(path, skip, '%'), entry, None))[0]}: {problem}"
        )

    for indices, side in zip(data, shape, strict=False):
        for entry in np.flatnonzero((indices < 1) | (indices > side)):
            raise error(int(entry), f"the index {indices[entry]} is outside 1 to {side}. Matrix Market counts from 1.")
    rows, columns = ((indices - 1).astype(np.int32) for indices in data[:2])
    values = np.ones(count) if field == "pattern" else data[2]
    if symmetry != "general":
        mirror = rows != columns
        rows, columns = np.append(rows, columns[mirror]), np.append(columns, rows[mirror])
        values = np.append(values, sign * values[mirror])
    matrix = scipy.sparse.csr_array((values, (rows, columns)), shape=shape)
    if field == "pattern":
        matrix.data = np.sign(matrix.data)
    elif symmetry != "general" and matrix.nnz < len(values):  # in a general file, repeats add up
        problem = f"this entry is also given elsewhere, or as its mirror image. A {symmetry} file lists each once."
        raise error(int(np.min(repeated(rows, columns))), problem)
    return matrix


def repeated(rows: Any, columns: Any) -> tuple[Any, Any]:
    """The entries whose pair of indices comes again, and the entries at which it does."""
    keys = rows.astype(np.int64) * (int(columns.max()) + 1) + columns
    order = np.argsort(keys)
    same = np.flatnonzero(np.diff(keys[order]) == 0)
    return order[same], order[same + 1]


def _sizes(path: Path, lines: list[str], sparse: bool, symmetry: str) -> tuple[int, tuple[int, int], int]:
    """The line of sizes, the shape and the number of entries, checked before anything is allocated."""
    line, text = next(((i, text) for i, text in enumerate(lines, 1) if text and text[0] != "%"), (len(lines), ""))
    if not re.fullmatch(r"\s+".join([r"[0-9]{1,18}"] * (2 + sparse)), text):
        wanted = "rows, columns and entries" if sparse else "rows and columns"
        raise InputError(f"{path}, line {line}: {text[:60]!r} should be the numbers of {wanted}.")
    rows, columns, *stated = map(int, text.split())
    triangle = rows * (rows + (1 if symmetry == "symmetric" else -1)) // 2
    count = stated[0] if sparse else rows * columns if symmetry == "general" else triangle
    if not 0 < min(rows, columns) <= max(rows, columns) <= MAX_SIDE or count > MAX_ENTRIES:
        limits = f"1 to {MAX_SIDE:,} rows and columns, and {MAX_ENTRIES:,} entries"
        raise InputError(f"{path}, line {line}: {rows:,} x {columns:,} with {count:,} entries is beyond {limits}.")
    if symmetry != "general" and rows != columns:
        raise InputError(f"{path}, line {line}: a {symmetry} matrix must be square, not {rows} x {columns}.")
    require_memory(100 * min(count, path.stat().st_size // 2), f"Reading {path}", "Use a smaller matrix.")
    return line, (rows, columns), count
