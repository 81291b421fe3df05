"""Take any Python value apart into the values that decide what it does."""

import contextlib
import copyreg
import dis
import functools
import hashlib
import io
import os
import pickle
import random
import sys
import threading
import types
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, NoReturn

import jax
import numpy as np

from nashlearn.core.file_reads import file_digest
from nashlearn.core.keys import is_key
from nashlearn.core.origins import is_library

RANDOM_GENERATOR = "random generator"
GENERATOR_TYPES = (np.random.Generator, np.random.RandomState, random.Random)
TYPES_WITHOUT_DATA = (
    type(threading.Lock()),
    type(threading.RLock()),
    jax.core.Tracer,
    types.MemberDescriptorType,
    types.GetSetDescriptorType,
)
# These types only wrap a function, and what else they hold is a cache.
WRAPPER_NAMES = ("PjitFunction", "_lru_cache_wrapper", "CPUDispatcher", "staticmethod", "classmethod")
# Names in a module or class that decide nothing.
BOOKKEEPING = frozenset(
    """__annotations__ __builtins__ __cached__ __dataclass_fields__ __doc__ __file__ __firstlineno__ __loader__
    __module__ __path__ __slotnames__ __spec__ __warningregistry__ _abc_impl""".split()  # noqa: SIM905
)
LONG_LIST = 1000  # items; a list of more is digested in one piece where it can be, which is many times faster


class Dissection(NamedTuple):
    label: str
    parts: Iterable[object] = ()


def dissect(value: object) -> Dissection:
    """A label for the value, and the values inside it. It raises if the value cannot be looked into."""
    return _as_data(value) or _as_code(value) or _as_object(value)


def _as_data(value: object) -> Dissection | None:
    """Of a built-in container or an array. A subclass of one may hold more, and counts as an object."""
    kind = type(value)
    if isinstance(value, tuple | list) and kind in (tuple, list):
        return _sequence(value)
    if isinstance(value, set | frozenset) and kind in (set, frozenset):
        return Dissection(kind.__name__, list(value))
    if isinstance(value, Mapping) and kind in (dict, types.MappingProxyType):
        # One that grows may be a cache, but what has a name may be a setting. A tuple is never taken for scratch.
        named = tuple(item for item in value.items() if isinstance(item[0], str))
        others = [item for item in value.items() if not isinstance(item[0], str)]
        return Dissection("dict", [named, others])
    is_output = isinstance(value, io.IOBase) and not value.readable()
    if is_output or isinstance(value, TYPES_WITHOUT_DATA):
        return Dissection(kind.__name__)
    if isinstance(value, jax.Array) and is_key(value):
        return Dissection(str(value.dtype), [jax.random.key_data(value)])
    if kind is np.ndarray or isinstance(value, jax.Array):
        return _array(np.asarray(value))
    return None


def _sequence(items: Sequence[object]) -> Dissection:
    name = type(items).__name__
    if len(items) > LONG_LIST:
        with contextlib.suppress(TypeError, ValueError):
            return Dissection(f"{name} of {len(items)}", [np.frombuffer(_plain_bytes(items), np.uint8)])
    return Dissection(name, list(items))


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, value: object) -> NoReturn:
        raise TypeError  # it is asked about all but numbers, strings, tuples, lists and dicts


def _plain_bytes(value: object) -> bytes:
    """It raises unless the value holds nothing but plain data."""
    packed = io.BytesIO()
    pickler = _PlainPickler(packed, protocol=3)  # later ones take sets, whose order differs between processes
    pickler.fast = True  # or the bytes would say which equal values are the same object
    pickler.dump(value)
    return packed.getvalue()


def _array(array: np.ndarray) -> Dissection:
    label = f"array {array.dtype} {array.shape}"
    if array.dtype.hasobject:
        return Dissection(label, array.ravel().tolist())
    return Dissection(f"{label} {hashlib.sha256(array.tobytes()).hexdigest()}")


def _as_code(value: object) -> Dissection | None:
    if isinstance(value, types.ModuleType):
        names = [] if is_library(value.__name__) else _namespace(vars(value))
        return Dissection(f"module {value.__name__}", names)
    if isinstance(value, types.CodeType):
        arguments = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
        return Dissection("code", [value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, arguments])
    library_name = _library_name(value)
    if library_name:
        return Dissection(library_name)
    if isinstance(value, type):
        return Dissection(f"class {value.__name__}", [value.__bases__, *_namespace(vars(value))])
    if isinstance(value, types.FunctionType):
        return Dissection("function", _function_parts(value))
    if isinstance(value, types.MethodType):
        return Dissection("method", [value.__func__, value.__self__])
    if isinstance(value, property):
        return Dissection("property", [value.fget])
    if isinstance(value, functools.cached_property):
        return Dissection("property", [value.func])
    if type(value).__name__ in WRAPPER_NAMES and hasattr(value, "__wrapped__"):
        return Dissection(type(value).__name__, [value.__wrapped__])
    return None


def _namespace(names: Mapping[str, object]) -> list[tuple[str, object]]:
    return [(name, names[name]) for name in sorted(names) if name not in BOOKKEEPING]


def _library_name(value: object) -> str | None:
    """The name under which an installed library offers this very object."""
    if not callable(value):
        return None
    module = getattr(value, "__module__", None)
    name = getattr(value, "__qualname__", None)
    if not (isinstance(module, str) and isinstance(name, str) and is_library(module)):
        return None
    offered: object = sys.modules.get(module)
    for attribute in name.split("."):
        offered = getattr(offered, attribute, None)
    is_compiled_type = isinstance(value, type) and "__module__" not in vars(value)
    if offered is value or is_compiled_type:
        return f"{module}.{name}"
    return None


def _function_parts(function: types.FunctionType) -> list[object]:
    parts: list[object] = [function.__code__, function.__defaults__, function.__kwdefaults__]
    parts.append(_namespace(vars(function)))
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # a variable that has no value yet
            parts.append(cell.cell_contents)
    scope = function.__globals__
    if "__name__" in scope and is_library(scope["__name__"]):
        return parts
    return parts + _read_from_outside(_mentions(function.__code__), scope)


class _Mentions(NamedTuple):
    variables: frozenset[str]  # global ones that the code reads
    imports: frozenset[str]
    words: frozenset[str]  # all its names and strings


def _read_from_outside(mentions: _Mentions, scope: Mapping[str, object]) -> list[object]:
    """The global variables, the user's modules and the environment variables that a function may read."""
    variables = mentions.variables
    if variables & {"globals", "eval", "exec"}:  # these can reach any of them
        variables = frozenset(scope)
    found: list[object] = [_namespace({name: scope[name] for name in variables if name in scope})]

    relative_imports = {f"{scope.get('__package__')}.{name}" for name in mentions.imports}
    modules = sorted(mentions.imports | relative_imports)
    found.append([sys.modules[name] for name in modules if name in sys.modules and not is_library(name)])

    if mentions.words & {"environ", "getenv"}:
        found.append([os.environ.get(word) for word in sorted(mentions.words) if word.isidentifier()])
    return found


@functools.lru_cache(maxsize=1024)
def _mentions(code: types.CodeType) -> _Mentions:
    """Also those of the functions that are defined inside it."""
    instructions = list(dis.get_instructions(code))
    variables = frozenset(each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    imports = frozenset(each.argval for each in instructions if each.opname in ("IMPORT_NAME", "IMPORT_FROM"))
    words = frozenset(each for each in (*code.co_names, *code.co_consts) if isinstance(each, str))
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            inner = _mentions(constant)
            variables |= inner.variables
            imports |= inner.imports
            words |= inner.words
    return _Mentions(variables, imports, words)


def _as_object(value: object) -> Dissection:
    label = RANDOM_GENERATOR if isinstance(value, GENERATOR_TYPES) else "object"
    return Dissection(label, _state(value))


def _state(value: object) -> list[object]:
    """What a copy of the object would be made from. It raises if the object cannot be copied."""
    reducer = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # the name of compiled code
        module = getattr(value, "__module__", None)
        if is_library(module):
            return [recipe, None]
        return [recipe, file_digest(sys.modules[str(module)].__file__ or "")]
    parts: list[object] = [type(value)]
    parts += [list(part) if isinstance(part, Iterator) else part for part in recipe]
    if not is_library(type(value).__module__):  # its __getstate__ may leave out what it computes with
        parts.append(getattr(value, "__dict__", None))
    return parts
