"""The names that annotations use. What users pass in is NumPy's `ArrayLike`; compiled code sees JAX's `Array`."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Booleans = NDArray[np.bool_]
Integers = NDArray[np.int64]

Tree: TypeAlias = Any
"""Arrays nested in tuples, lists, dictionaries or `Pytree`s, as `jax.tree` walks them. Python has no type for that."""

Json: TypeAlias = Any
"""What a JSON or TOML document holds, before it has been checked."""
