"""The one container for everything that users save: netCDF with a kind, a format version and a JSON header."""

import functools
import json
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike, write_atomically

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1


@functools.cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("nashlearn", "jax", "numpy", "numba")}


def attributes(kind: str, header: dict[str, Any]) -> dict[str, Any]:
    """Dataset attributes. The header is JSON because netCDF rejects None, booleans and dictionaries."""
    return {"nashlearn": kind, "format_version": FORMAT_VERSION, "header": json.dumps(header)}


def write(path: PathLike, dataset: "xr.Dataset") -> None:
    # HDF5 can crash on a full disk, so it writes to memory; checksums make damage visible on reading.
    numeric = [name for name, array in dataset.data_vars.items() if array.dtype.kind in "fiu" and array.size > 1]
    encoding = {name: {"fletcher32": True} for name in numeric}
    write_atomically(path, dataset.to_netcdf(engine="h5netcdf", encoding=encoding))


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
