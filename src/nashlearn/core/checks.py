"""Turn what users pass into plain numbers and arrays, or say what is wrong with it."""

import math
from typing import Any

import numpy as np
import psutil

from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats


def floats(value: Any, name: str, *, infinite: bool = False) -> Floats:
    """A float64 copy. Copying matters: JAX remembers the precision in which it first saw an array object."""
    try:
        if value is None or isinstance(value, bool) or np.iscomplexobj(value):
            raise TypeError(f"got {'complex numbers' if np.iscomplexobj(value) else value}")
        array = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers in a regular array ({error}).") from None
    bad = np.isnan(array) if infinite else ~np.isfinite(array)
    if bad.any():
        where = f"{name}{np.argwhere(bad)[0].tolist()}" if array.ndim else name
        raise InputError(f"{where} is {array[bad][0]}. Replace it with a {'' if infinite else 'finite '}number.")
    return array


def vector(value: Any, name: str, length: int) -> Floats:
    """`length` finite numbers; a single number stands for all of them."""
    array = floats(value, name)
    if array.shape not in ((), (length,)):
        raise InputError(f"{name} has shape {array.shape}. Give one number or a flat list of {length}.")
    return np.full(length, array)


def number(value: Any, name: str, *, at_least: float = -math.inf, above: float = -math.inf) -> float:
    array = floats(value, name)
    if array.ndim:
        raise InputError(f"{name} must be a single number, not an array of shape {array.shape}.")
    if array < at_least:
        raise InputError(f"{name} must be at least {at_least:g}, not {array:g}.")
    if array <= above:
        raise InputError(f"{name} must be above {above:g}, not {array:g}.")
    return float(array)


def whole(value: Any, name: str, *, at_least: int = 0, at_most: int = 2**63 - 1) -> int:
    """An integer; 1e6 counts as one."""
    if isinstance(value, bool) or not (isinstance(value, int | np.integer) or number(value, name).is_integer()):
        raise InputError(f"{name} must be a whole number, not {value!r}.")
    count = int(value if isinstance(value, int | np.integer) else float(value))
    if count < at_least:
        raise InputError(f"{name} must be at least {at_least}, not {count}.")
    if count > at_most:
        raise InputError(f"{name} must be at most {at_most:,}, not {count:,}.")
    return count


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse, before allocating, work that needs more than the free memory."""
    free = psutil.virtual_memory().available if size > 1e8 else math.inf
    if size > free:
        raise InputError(f"{what} needs about {size / 1e9:,.1f} GB of memory and {free / 1e9:.1f} GB is free. {remedy}")
