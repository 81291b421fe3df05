"""Send work to an executor whose workers have nashlearn, but none of the user's modules or files."""

import pickle
import sys
from concurrent.futures import Executor
from typing import Any

import cloudpickle

from nashlearn.core.contents import is_library_file
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64


def as_executor(given: Any) -> Executor:
    """A `concurrent.futures.Executor`, or that of a Dask client."""
    executor = given.get_executor(pure=False) if hasattr(given, "get_executor") else given
    if not isinstance(executor, Executor):
        raise InputError(f"executor must be a concurrent.futures.Executor or a Dask client, not {given!r}.")
    if (context := getattr(executor, "_mp_context", None)) and context.get_start_method() == "fork":
        raise InputError(
            'JAX hangs in forked processes. Give the pool mp_context=multiprocessing.get_context("spawn").'
        )
    return executor


def pack(value: Any) -> bytes:
    """Functions from the user's own modules travel as code; installed libraries travel by name."""
    skipped = {"nashlearn", *cloudpickle.list_registry_pickle_by_value()}
    own = {
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in skipped
        and (file := getattr(module, "__dict__", {}).get("__file__"))
        and not is_library_file(str(file))
        and module.__name__ == name
    }
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(value)
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"The game or learner holds something that cannot be sent to a worker: {error}.") from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


@in_float64
def unpack(packed: bytes) -> Any:
    """In 64-bit mode, or JAX would round the float64 arrays in it."""
    return pickle.loads(packed)
