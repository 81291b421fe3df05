"""How the dataset of a sweep is read."""

import xarray as xr

from nashlearn.engine.outcomes.outcome import Outcome

COULD_NOT_RUN = "error"  # the outcome of a cell that has no result
FAILED_OUTCOMES = (Outcome.FAILED, COULD_NOT_RUN)


def settings_of(data: xr.Dataset) -> list[str]:
    """The dimensions of the grid."""
    return [str(dimension) for dimension in data["outcome"].dims]


def failed_cells(data: xr.Dataset) -> xr.DataArray:
    """A failed cell's residual may be finite, and even the least, but it is neither ranked nor drawn."""
    return data["outcome"].isin(FAILED_OUTCOMES)
