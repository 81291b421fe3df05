"""A grid over settings that are named by their paths, such as "learner.steps.exponent"."""

import dataclasses
import inspect
import itertools
import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree
from nashlearn.core.schema import MAX_DEPTH
from nashlearn.core.spelling import one_of

MAX_CELLS = 100_000
MAX_SETTINGS = 24  # each is a dimension of the dataset, and netCDF allows 32
TAKEN = ("replica", "round", "coordinate", "player", "owner", "actions", "status", "outcome", "error", "slope", "path")


@dataclasses.dataclass(frozen=True)
class Axis:
    path: tuple[str, ...]
    name: str  # of the dimension: the end of the path, where that is enough
    labels: list[Any]
    values: list[Any]


def axes_of(grid: Any) -> list[Axis]:
    """`grid` maps each path to a list of values, or to a dict of labelled values."""
    if not isinstance(grid, Mapping) or not grid:
        raise InputError('The grid must map settings to lists of values, such as {"noise.sigma": [0.1, 1]}.')
    if len(grid) > MAX_SETTINGS:
        raise InputError(f"The grid varies {len(grid):,} settings, and the limit is {MAX_SETTINGS}.")
    paths = [tuple(str(key).split(".")) for key in grid]
    if len(deepest := max(paths, key=len)) > MAX_DEPTH:
        raise InputError(f"The grid's {'.'.join(deepest[:3])}... has {len(deepest):,} parts. The limit is {MAX_DEPTH}.")
    if (cells := math.prod(map(_count, paths, grid.values()))) > MAX_CELLS:
        raise InputError(f"The grid has {cells:,} cells, and the limit is {MAX_CELLS:,}. Sweep it in parts.")
    ends = [*(path[-1] for path in paths), *TAKEN]
    axes = []
    for path, given in zip(paths, grid.values(), strict=True):
        values = list(given.values() if isinstance(given, Mapping) else given)
        labels = list(given)
        if not all(isinstance(label, numbers.Real) for label in labels):
            labels = [_text(label) for label in labels]
        if len(set(labels)) < len(labels):
            raise InputError(f"Two values of the grid's {'.'.join(path)!r} look alike. Remove one, or label them.")
        axes.append(Axis(path, path[-1] if ends.count(path[-1]) == 1 else "_".join(path), labels, values))
    return axes


def _count(path: tuple[str, ...], given: Any) -> int:
    """How many values there are, found without listing them."""
    count = 0
    if isinstance(given, range):  # it may be too long for len
        count = max(0, -((given.start - given.stop) // given.step))
    elif isinstance(given, Mapping | list | tuple) or (isinstance(given, np.ndarray) and given.ndim):
        count = len(given)
    if not count:
        raise InputError(f"The grid's {'.'.join(path)!r} must be a list of values, not {given!r}.")
    return count


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return " ".join(
            _text(each) if key in ("method", "kind") else f"{key}={_text(each)}" for key, each in value.items()
        )
    return "default" if value is None else str(value)


def cells_of(axes: list[Axis]) -> Iterator[list[tuple[tuple[str, ...], Any]]]:
    """The changes of each cell, in row-major order. Within a cell, a whole setting comes before its parts."""
    for values in itertools.product(*(axis.values for axis in axes)):
        yield sorted(zip((axis.path for axis in axes), values, strict=True), key=lambda change: len(change[0]))


def changed(target: Any, path: tuple[str, ...], value: Any) -> Any:
    """A copy of nested tables or settings objects, with `value` at `path`. Constructors check it again."""
    if not path:
        return value
    if isinstance(target, Mapping):
        return {**target, path[0]: changed(target.get(path[0], {}), path[1:], value)}
    if not isinstance(target, Pytree):
        raise InputError(f"{path[0]!r} cannot be varied, because what it belongs to is {target!r}. Give that setting.")
    parameters = [name for name in inspect.signature(type(target)).parameters if hasattr(target, name)]
    key = one_of(path[0], parameters, f"setting of {type(target).__name__}")
    arguments = {name: getattr(target, name) for name in parameters}
    return type(target)(**arguments | {key: changed(arguments[key], path[1:], value)})
