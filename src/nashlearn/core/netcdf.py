"""The one container for everything that users save: netCDF with a kind, a format version and a JSON header."""

import functools
import io
import json
from collections.abc import Hashable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike, write_atomically
from nashlearn.core.types import Json

if TYPE_CHECKING:
    import h5netcdf
    import xarray as xr

FORMAT_VERSION = 2

Variables = Mapping[str, tuple[Sequence[str], ArrayLike]]
"""For each name, its dimensions and its values."""


@functools.cache
def versions() -> dict[str, str]:
    """Of the packages that decide a run's numbers."""
    return {name: version(name) for name in ("nashlearn", "jax", "numpy", "numba")}


def attributes(kind: str, header: Mapping[str, object]) -> dict[str, str | int]:
    """Dataset attributes. The header is JSON because netCDF rejects None, booleans and dictionaries."""
    return {"nashlearn": kind, "format_version": FORMAT_VERSION, "header": json.dumps(header)}


def write(path: PathLike, variables: Variables, coordinates: Variables, attrs: Mapping[str, object]) -> None:
    """Write what xarray would read as `Dataset(variables, coordinates, attrs)`.

    It goes through h5netcdf, since xarray and the Dask that it loads take half a second to import.
    """
    import h5netcdf

    content = io.BytesIO()  # HDF5 can crash on a full disk, so it writes to memory
    with h5netcdf.File(content, "w") as file:
        file.attrs.update(attrs)
        for name, (dimensions, values) in {**variables, **coordinates}.items():
            axes = (dimensions,) if isinstance(dimensions, str) else tuple(dimensions)
            _write_variable(file, name, axes, np.asarray(values))
        labels = [name for name in coordinates if name not in file.dimensions]
        if labels:
            file.attrs["coordinates"] = " ".join(labels)
    write_atomically(path, content.getbuffer())


def write_dataset(path: PathLike, dataset: "xr.Dataset") -> None:
    def plain(arrays: "Mapping[Hashable, xr.DataArray]") -> Variables:
        return {str(name): (list(map(str, array.dims)), array.values) for name, array in arrays.items()}

    write(path, plain(dataset.data_vars), plain(dataset.coords), dataset.attrs)


def _write_variable(file: "h5netcdf.File", name: str, dimensions: Sequence[str], values: np.ndarray) -> None:
    import h5py

    for dimension, size in zip(dimensions, values.shape, strict=True):
        if dimension not in file.dimensions:
            file.dimensions[dimension] = size
    if values.dtype.kind in "UO":
        file.create_variable(name, dimensions, h5py.string_dtype(), values.astype(object))
    elif values.dtype == bool:  # netCDF has no booleans; this is xarray's convention for them
        variable = file.create_variable(name, dimensions, data=values.astype(np.int8))
        variable.attrs["dtype"] = "bool"
    else:  # checksums make damage visible on reading
        file.create_variable(name, dimensions, data=values, fletcher32=values.size > 1)


def read(path: PathLike, kind: str) -> tuple["xr.Dataset", dict[str, Json]]:
    """The dataset and header of a file that was written as `kind`."""
    import xarray as xr

    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    try:
        dataset = xr.load_dataset(path, engine="h5netcdf")
        saved_kind = dataset.attrs["nashlearn"]
        format_version = dataset.attrs["format_version"]
        header = json.loads(dataset.attrs["header"])
    except Exception as error:  # HDF5 reports damage with many kinds of exception
        raise InputError(f"{path} is damaged or is not a nashlearn {kind} ({error}). It was left untouched.") from None
    if saved_kind != kind:
        raise InputError(f"{path} holds a nashlearn {saved_kind}, not a {kind}.")
    if format_version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {format_version}, from a newer nashlearn. Upgrade to open it.")
    return dataset, header
