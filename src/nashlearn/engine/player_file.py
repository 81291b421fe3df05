"""Learners, steps and action sets as JSON, for saved players. Code is never written, and none is run on reading."""

import importlib
import inspect
import re
from typing import Any

import numpy as np

from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree

OWN_MODULES = re.compile(r"nashlearn\.(learners\.\w+|games\.sets\.\w+)")


def encode(value: Any) -> Any:
    """An object becomes its class and the arguments that build it. Anything foreign becomes a mark."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [encode(each) for each in value]
    if value is None or isinstance(value, int | float | str):
        return value
    kind = type(value)
    if not (isinstance(value, Pytree) and OWN_MODULES.fullmatch(kind.__module__)):
        return {"foreign": getattr(value, "__name__", kind.__name__)}
    arguments = {name: encode(getattr(value, name)) for name in inspect.signature(kind).parameters}
    return {"module": kind.__module__, "class": kind.__name__, "arguments": arguments}


def decode(value: Any, remedy: str) -> Any:
    if isinstance(value, list):
        return [decode(each, remedy) for each in value]
    if not isinstance(value, dict):
        return value
    if "foreign" in value:
        raise InputError(f"The saved player uses {value['foreign']}, which is code, and files hold none. {remedy}")
    if value["module"] == "nashlearn.games.sets":
        value = value | {"module": f"nashlearn.games.sets.{value['class'].lower()}"}
    module = importlib.import_module(value["module"]) if OWN_MODULES.fullmatch(value["module"]) else None
    kind = getattr(module, value["class"], None)
    if not (isinstance(kind, type) and issubclass(kind, Pytree)):
        raise InputError(f"The saved player names {value['class']!r}, which this nashlearn does not have.")
    return kind(**{name: decode(each, remedy) for name, each in value["arguments"].items()})
