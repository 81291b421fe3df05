"""Send work to an executor whose workers have nashlearn, but none of the user's modules or files."""

import pickle
import site
import sys
import sysconfig
from concurrent.futures import Executor
from typing import Any

import cloudpickle

from nashlearn.core.errors import InputError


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
    libraries = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
    skipped = {"nashlearn", *cloudpickle.list_registry_pickle_by_value()}
    own = {
        module
        for name, module in list(sys.modules.items())
        if name.partition(".")[0] not in skipped
        and not str(getattr(module, "__dict__", {}).get("__file__") or libraries[0]).startswith(libraries)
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


def unpack(packed: bytes) -> Any:
    return pickle.loads(packed)
