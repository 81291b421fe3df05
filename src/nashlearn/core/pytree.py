"""Immutable objects that JAX can pass into compiled code."""

import dataclasses
import functools
import hashlib
import re
from collections.abc import Callable
from typing import Any, ClassVar, ParamSpec, Self, TypeVar, dataclass_transform

import jax
import numpy as np

from nashlearn.core.contents import contents, is_library

P = ParamSpec("P")
T = TypeVar("T")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(dataclasses.field,))
class Pytree:
    """A frozen dataclass whose numbers are leaves, so that a new value never recompiles.

    Fields named in `static` shape the compiled code and must be hashable. Fields named in `host` never reach it.
    """

    static: ClassVar[tuple[str, ...]] = ()
    host: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)
        users_own = not is_library(cls.__module__)

        @functools.cache
        def dynamic() -> list[str]:  # not at once: a class that is sent to a worker gets its fields after it is made
            return [name for name in cls.field_names() if name not in cls.static + cls.host]

        def flatten(self: Pytree) -> tuple[list[Any], tuple[Any, ...]]:
            fixed = tuple(getattr(self, name) for name in cls.static)
            return [getattr(self, name) for name in dynamic()], (*fixed, self._edition) if users_own else fixed

        def unflatten(fixed: tuple[Any, ...], children: Any) -> Pytree:
            self = object.__new__(cls)
            self.assign(**dict.fromkeys(cls.host))
            vars(self).update(zip([*cls.static, "_edition"], fixed, strict=False))
            vars(self).update(zip(dynamic(), children, strict=True))
            return self

        jax.tree_util.register_pytree_node(cls, flatten, unflatten)

    @functools.cached_property
    def _edition(self) -> str:
        """A user's class may be edited, or read variables that change. Code compiled before then must not be used."""
        return contents(type(self)).digest

    def reread(self) -> Self:
        """Itself, to be compiled again if its class now reads other values than when it was last used."""
        vars(self).pop("_edition", None)
        return self

    @classmethod
    def field_names(cls) -> list[str]:
        return [field.name for field in _fields(cls)]

    def assign(self, **values: Any) -> None:
        """Set fields during construction."""
        vars(self).update(values)

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. The new values are not checked."""
        copy = object.__new__(type(self))
        copy.assign(**{name: getattr(self, name) for name in self.field_names()} | changes)
        return copy

    def __repr__(self) -> str:
        shown = [field.name for field in _fields(type(self)) if _differs(getattr(self, field.name), field.default)]
        return f"{type(self).__name__}({', '.join(f'{name}={_short(getattr(self, name))}' for name in shown)})"


def _fields(cls: Any) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(cls)


def _differs(value: Any, default: Any) -> bool:
    return value is not default and not (isinstance(value, int | float | str) and value == default)


def _short(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, np.ndarray):
        return np.array2string(value, precision=6, threshold=8, edgeitems=2, separator=", ").replace("\n", "")
    return getattr(value, "__name__", None) or repr(value)


def in_float64(function: Callable[P, T]) -> Callable[P, T]:
    """Run with 64-bit JAX in this thread only, leaving the host program's setting alone."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return wrapped


def fingerprint(tree: Any, text: str = "") -> str:
    """A digest of a pytree's structure and numbers, and of `text`. It is the same in every process."""
    leaves, structure = jax.tree.flatten(tree)
    digest = hashlib.sha256(re.sub(r" at 0x[0-9a-f]+", "", f"{structure}{text}").encode())
    for leaf in leaves:
        array = np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf)
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)


def compact(values: Any) -> Any:
    """One number where all are equal, so that the loop does not read an array of copies."""
    return np.full((1,) * values.ndim, values.flat[0]) if (values == values.flat[0]).all() else np.array(values)
