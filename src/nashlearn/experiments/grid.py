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
from nashlearn.experiments.schema import one_of

MAX_CELLS = 100_000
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
    paths = [tuple(str(key).split(".")) for key in grid]
    ends = [*(path[-1] for path in paths), *TAKEN]
    axes = []
    for path, given in zip(paths, grid.values(), strict=True):
        if not isinstance(given, Mapping | list | tuple | range | np.ndarray) or not len(given):
            raise InputError(f"The grid's {'.'.join(path)!r} must be a list of values, not {given!r}.")
        values = list(given.values() if isinstance(given, Mapping) else given)
        labels = list(given)
        if not all(isinstance(label, numbers.Real) for label in labels):
            labels = [_text(label) for label in labels]
        if len(set(labels)) < len(labels):
            raise InputError(f"Two values of the grid's {'.'.join(path)!r} look alike. Remove one, or label them.")
        axes.append(Axis(path, path[-1] if ends.count(path[-1]) == 1 else "_".join(path), labels, values))
    if (cells := math.prod(len(axis.values) for axis in axes)) > MAX_CELLS:
        raise InputError(f"The grid has {cells:,} cells, and the limit is {MAX_CELLS:,}. Sweep it in parts.")
    return axes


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
