"""Run a grid of settings, and gather the results in one dataset."""

import collections
import contextlib
import functools
import inspect
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from nashlearn.applications.model import Model
from nashlearn.core import netcdf
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.core.shipping import as_executor
from nashlearn.core.spelling import canonical, one_of
from nashlearn.engine.job import Job
from nashlearn.engine.learn import prepare
from nashlearn.engine.progress import progress_bar
from nashlearn.experiments.cells import Cell, run_cells
from nashlearn.experiments.file import Document, assemble, build_model, within
from nashlearn.experiments.grid import Axis, axes_of, cells_of, changed

Changes = list[tuple[tuple[str, ...], Any]]


def sweep(
    game: Any,
    grid: Mapping[str, Any],
    *,
    store: PathLike | None = None,
    executor: Any = None,
    progress: bool = True,
    **settings: Any,
) -> xr.Dataset:
    """Run `learn(game, **settings)` for every combination in `grid`, all on the same noise.

    Args:
        game: A game, or a function that builds one from the grid's "game.NAME" settings.
        grid: Values for settings such as "seed", "learner", "learner.steps.exponent" and "noise.sigma": a list, or
            a dict of labelled values.
        store: A folder that keeps each finished cell. Repeating the call runs only what is missing.
        executor: A `concurrent.futures.Executor` or Dask client. By default the cells run on this machine.
    """
    axes, known = axes_of(grid), inspect.signature(prepare).parameters
    for name in [*settings, *(axis.path[0] for axis in axes)]:
        if name not in known:
            raise InputError(f"A sweep has no setting {name!r}. Choose from: {', '.join(known)}.")
    if not callable(game) and any(axis.path[0] == "game" and axis.path[1:] for axis in axes):
        raise InputError('To vary "game.NAME", pass as game a function that takes NAME and returns the game.')
    base: dict[str, Any] = dict.fromkeys(("learner", "noise")) | settings | {"game": {} if callable(game) else game}

    def job(changes: Changes) -> Job:
        cell = functools.reduce(lambda earlier, change: changed(earlier, *change), changes, base)
        return prepare(**cell | {"game": game(**cell["game"])} if isinstance(cell["game"], dict) else cell)

    return _run(job, axes, store, executor, progress)


def sweep_file(path: Path, document: Document, store: PathLike, executor: Any, **overrides: Any) -> xr.Dataset:
    """The sweep that an experiment file's [sweep] table describes."""
    with within(f"{path}, [sweep]"):
        if not document.sweep:
            raise InputError('the table is missing. Add one with lines such as "noise.sigma" = [0.1, 1].')
        entries = list(_flat(document.sweep))
        paths = [tuple(_plain_path(key.split("."))) for key, _ in entries]
        counts = collections.Counter(paths)
        if twice := [key for (key, _), each in zip(entries, paths, strict=True) if counts[each] > 1]:
            raise InputError(f"the setting {twice[0]!r} is given twice. Put all its values in one list.")
        axes = axes_of(dict(entries))
        for axis in axes:
            one_of(axis.path[0], ("game", "noise", "learner", "run"), "table")
            if canonical(axis.path[0]) == "run" and overrides.get(key := canonical(axis.path[-1])) is not None:
                raise InputError(f"it varies {key}, so --{key} cannot replace it.")
    base, models = document.model_dump(exclude_none=True), dict[str, Model]()

    def job(changes: Changes) -> Job:
        cell = Document.parse(functools.reduce(_edited, changes, base))
        if (key := repr(cell.game)) not in models:
            models.clear()  # one at a time, since a game may be large
            with within(f"{path}, [game]"):
                models[key] = build_model(cell.game, path.parent)
        return prepare(models[key], **assemble(path, cell, models[key], **overrides).settings)

    return _run(job, axes, store, executor, True)


def _flat(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted noise.sigma as a table within a table."""
    for key, value in table.items():
        yield from _flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else [(prefix + key, value)]


def _plain_path(path: Sequence[str]) -> list[str]:
    """Spelling does not matter in a file's keys, but it does in the arguments of the user's function."""
    plain = [canonical(part) for part in path]
    return [*plain[:2], *path[2:]] if plain[:2] == ["game", "parameters"] else plain


def _edited(document: Any, change: tuple[tuple[str, ...], Any]) -> Any:
    """The file's tables with one setting changed, however the file spells its keys."""
    (path, value), table, spelt = change, document, list[str]()
    for part in path:
        table = table if isinstance(table, Mapping) else {}
        key = next((key for key in table if _plain_path([*spelt, key]) == _plain_path([*spelt, part])), part)
        table = table.get(key)
        spelt.append(key)
    return changed(document, tuple(spelt), value)


def _run(job: Callable[[Changes], Job], axes: list[Axis], store: Any, executor: Any, progress: bool) -> xr.Dataset:
    if store and Path(store).exists() and not Path(store).is_dir():
        raise InputError(f"{store} is a file, and the cells need a folder. Move it, or store them elsewhere.")
    count, cells = math.prod(len(axis.values) for axis in axes), dict[int, Cell]()
    makers = (functools.partial(job, changes) for changes in cells_of(axes))
    finishing = run_cells(makers, count, store and Path(store), executor and as_executor(executor))
    with progress_bar(count, "cells", progress) as show, contextlib.closing(finishing):
        for index, cell in finishing:
            cells[index] = cell
            show(len(cells))
    ordered = [cells[index] for index in range(count)]
    errors = [cell.error for cell in ordered if cell.error]
    if len(errors) == count:
        raise InputError(f"No cell of the sweep could run. The first: {errors[0]}")
    if errors:
        warnings.warn(
            f"{len(errors)} of {count} cells could not run (see `error`). The first: {errors[0]}", stacklevel=3
        )
    return _gather(ordered, axes)


def _gather(cells: list[Cell], axes: list[Axis]) -> xr.Dataset:
    """Where cells differ in rounds, replicas or coordinates, the smaller ones are padded with NaN."""
    names, shape = [axis.name for axis in axes], [len(axis.values) for axis in axes]
    results = {index: cell.result for index, cell in enumerate(cells) if cell.result}
    rounds = np.unique(np.concatenate([result.rounds for result in results.values()]))
    parts = {index: result.to_stored().variables() for index, result in results.items()}
    dimensions = {name: dims for part in parts.values() for name, (dims, _) in part.items()}
    sizes = {"round": len(rounds)}
    for dims, values in (variable for part in parts.values() for variable in part.values()):
        sizes |= {dim: max(size, sizes.get(dim, 0)) for dim, size in zip(dims, values.shape, strict=True)}

    variables: dict[str, Any] = {}
    for name, dims in dimensions.items():
        blank: Any = {"status": "", "failed_round": -1, "failed_player": -1}.get(name, np.nan)
        whole = np.full(
            (len(cells), *(sizes[dim] for dim in dims)), blank, dtype=object if blank == "" else type(blank)
        )
        for index, part in parts.items():
            if name in part:
                values, at = part[name][1], np.searchsorted(rounds, results[index].rounds)
                place = [at if dim == "round" else slice(size) for dim, size in zip(dims, values.shape, strict=True)]
                whole[index, ...][tuple(place)] = values
        variables[name] = (*names, *dims), whole.reshape(*shape, *whole.shape[1:])
    summaries = [_summary(cell) for cell in cells]
    for name in summaries[0]:
        variables[name] = names, np.reshape([summary[name] for summary in summaries], shape)

    first = next(iter(results.values()))
    header = {"grid": {axis.name: ".".join(axis.path) for axis in axes}, "settings": first.settings}
    coordinates = {axis.name: axis.labels for axis in axes} | {"round": rounds, "replica": range(sizes["replica"])}
    return xr.Dataset(variables, coordinates, netcdf.attributes("sweep", header))


def _summary(cell: Cell) -> dict[str, Any]:
    numbers = dict.fromkeys(("final_mean", "final_low", "final_high", "slope"), np.nan)
    texts = {"outcome": "error", "learner_used": "", "error": cell.error, "reused": cell.reused}
    if result := cell.result:
        (mean, low, high, _), rate = result.mean(), None if result.failures else result.last_rate
        numbers = dict(zip(numbers, (mean[-1], low[-1], high[-1], rate.slope if rate else np.nan), strict=True))
        texts |= {"outcome": result.outcome, "learner_used": result.settings["learner"]}
    return numbers | texts
