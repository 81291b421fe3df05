"""The one container for everything that users save: netCDF with a kind, a format version and a JSON header."""

import functools
import io
import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike, write_atomically

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 2

Variables = Mapping[str, tuple[Sequence[str], Any]]  # for each name its dimensions and values


@functools.cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("nashlearn", "jax", "numpy", "numba")}


def attributes(kind: str, header: dict[str, Any]) -> dict[str, Any]:
    """Dataset attributes. The header is JSON because netCDF rejects None, booleans and dictionaries."""
    return {"nashlearn": kind, "format_version": FORMAT_VERSION, "header": json.dumps(header)}


def write(path: PathLike, variables: Variables, coordinates: Variables, attrs: Mapping[str, Any]) -> None:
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
        if labels := [name for name in coordinates if name not in file.dimensions]:
            file.attrs["coordinates"] = " ".join(labels)
    write_atomically(path, content.getbuffer())


def write_dataset(path: PathLike, dataset: "xr.Dataset") -> None:
    def plain(arrays: Mapping[Any, Any]) -> Variables:
        return {name: (array.dims, array.values) for name, array in arrays.items()}

    write(path, plain(dataset.data_vars), plain(dataset.coords), dataset.attrs)


def _write_variable(file: Any, name: str, dimensions: Sequence[str], values: NDArray[Any]) -> None:
    import h5py

    for dimension, size in zip(dimensions, values.shape, strict=True):
        if dimension not in file.dimensions:
            file.dimensions[dimension] = size
    if values.dtype.kind in "UO":
        file.create_variable(name, dimensions, h5py.string_dtype(), values.astype(object))
    elif values.dtype == bool:  # netCDF has no booleans; this is xarray's convention for them
        file.create_variable(name, dimensions, data=values.astype(np.int8)).attrs["dtype"] = "bool"
    else:  # checksums make damage visible on reading
        file.create_variable(name, dimensions, data=values, fletcher32=values.size > 1)


def read(path: PathLike, kind: str) -> tuple["xr.Dataset", dict[str, Any]]:
    """The dataset and header of a file that was written as `kind`."""
    import xarray as xr

    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    try:
        dataset = xr.load_dataset(path, engine="h5netcdf")
        found, format_version = dataset.attrs["nashlearn"], dataset.attrs["format_version"]
        header = json.loads(dataset.attrs["header"])
    except Exception as error:  # HDF5 reports damage with many kinds of exception
        raise InputError(f"{path} is damaged or is not a nashlearn {kind} ({error}). It was left untouched.") from None
    if found != kind:
        raise InputError(f"{path} holds a nashlearn {found}, not a {kind}.")
    if format_version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {format_version}, from a newer nashlearn. Upgrade to open it.")
    return dataset, header
