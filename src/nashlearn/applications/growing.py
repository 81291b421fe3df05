"""The base of models that enlarge their game as they learn."""

from typing import TYPE_CHECKING, Self

from nashlearn.applications.model import Model
from nashlearn.core.arrays import in_float64
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.engine.growth import Growing, growth_arrays
from nashlearn.engine.result import Result

if TYPE_CHECKING:
    import xarray as xr


class GrowingModel(Growing, Model, listed=False):
    """A model whose players find new options as they learn, as the travellers of `Routing` find new routes.

    Use it where the whole game is too large to write down. A run pauses at a few rounds, and calls `search` with the
    replicas' actions. That returns all that has been found so far, as named arrays, and `grown` builds the model that
    has it. Those two methods are all that a subclass needs for `learn`, `compare` and `sweep`, with checkpoints and
    executors. The replicas share one game, so they are not quite independent.

    A run's actions belong to the model as it had grown by the end, which is `result.model`. For a saved result or a
    cell of a sweep, `grown_in` builds it again. The game cannot have shared limits.

    Examples:
        A firm that doubles its capacity whenever it uses all of it:

        >>> class Expanding(nl.GrowingModel):
        ...     def __init__(self, capacity=1.0):
        ...         super().__init__(nl.QuadraticGame([[-1]], [5], actions=nl.Box(0, capacity)))
        ...         self.capacity = capacity
        ...
        ...     def search(self, actions):
        ...         is_full = actions.max() >= self.capacity
        ...         return {"capacity": 2 * self.capacity if is_full else self.capacity}
        ...
        ...     def grown(self, growth):
        ...         return Expanding(float(growth["capacity"]))
        >>> result = nl.learn(Expanding(), nl.SGD(0.5), rounds=100)
        >>> result.model.capacity, result.actions.round(3)
        (8.0, array([[5.]]))
    """

    grows = True

    @in_float64
    def grown_in(self, result: "Result | xr.Dataset") -> Self:
        """This model as it had grown by the end of a run, so that it can interpret that run's actions.

        Args:
            result: A result of this model, fresh or loaded, or one cell of a sweep, such as `data.sel(seed=0)`.

        Raises:
            InputError: If it is not the result of one run of a model that grows.
        """
        growth = result.growth if isinstance(result, Result) else _growth_of_cell(result)
        if not growth:
            raise InputError(
                "This result does not say how its model grew. It comes from a fixed game, or from an earlier version."
            )
        return self.grown(growth)


def _growth_of_cell(cell: object) -> dict[str, Floats]:
    import xarray as xr  # it is slow to load, and only a sweep's user needs it

    if not isinstance(cell, xr.Dataset):
        raise InputError(
            f"grown_in needs a result or one cell of a sweep, not {type(cell).__name__}. Open a file with load(path)."
        )
    if "outcome" in cell and cell["outcome"].ndim:
        settings = ", ".join(f"{name}=..." for name in cell["outcome"].dims)
        raise InputError(f"Each cell of a sweep grows in its own way. Choose one, with .sel({settings}).")
    if "error" in cell and cell["error"].item():
        raise InputError(f"This cell of the sweep could not run: {cell['error'].item()}")
    return growth_arrays({str(name): variable.values for name, variable in cell.variables.items()})
