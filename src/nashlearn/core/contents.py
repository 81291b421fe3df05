"""All that a piece of Python computes with: its code, and the variables, objects and files that the code reads.

Installed libraries count by name. The digests are the same in every process of one version of Python.
"""

import contextlib
import copyreg
import dis
import functools
import hashlib
import io
import os
import pickle
import random
import site
import sys
import sysconfig
import threading
import types
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

LIBRARY_FOLDERS = tuple(
    str(folder) + os.sep
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
        *jax.__path__,
        *np.__path__,
    )
)
PLAIN = (type(None), bool, int, float, complex, str, bytes, type(...), type(NotImplemented))
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
WITHOUT_DATA = (
    *(type(threading.Lock()), type(threading.RLock()), jax.core.Tracer),
    *(types.MemberDescriptorType, types.GetSetDescriptorType),
)
LONG = 1000  # items; a list of more is digested in one piece where it can be, which is many times faster
CACHING_WRAPPERS = ("PjitFunction", "_lru_cache_wrapper", "CPUDispatcher", "staticmethod", "classmethod")
BOOKKEEPING = frozenset(
    """__annotations__ __builtins__ __cached__ __dataclass_fields__ __doc__ __file__ __firstlineno__ __loader__
    __module__ __path__ __slotnames__ __spec__ __warningregistry__ _abc_impl""".split()  # noqa: SIM905
)


def is_library_file(path: str) -> bool:
    return path.startswith(LIBRARY_FOLDERS)


def is_library(module: str | None) -> bool:
    """Whether the module of this name is nashlearn or an installed one, rather than the user's own."""
    package = (module or "builtins").partition(".")[0]
    if package == "nashlearn" or package in sys.builtin_module_names:
        return True
    found = getattr(sys.modules.get(package), "__dict__", {})
    return package != "__main__" and is_library_file(found.get("__file__") or next(iter(found.get("__path__", ())), ""))


@dataclass(frozen=True)
class Contents:
    """A value as a tree."""

    label: str
    parts: tuple["Contents", ...] = ()
    unreadable: str = ""  # the type of something in it that cannot be looked into

    @functools.cached_property
    def digest(self) -> str:
        return _hash(self.label, (part.digest for part in self.parts))

    def lasting(self, later: "Contents", *, scratch: bool) -> str:
        """A digest without the random generators that have moved on by `later`.

        With `scratch` it is also without all else that has changed, such as counters and logs.
        """
        known: dict[tuple[int, int], str] = {}

        def compared(before: Contents, after: Contents) -> str:
            if before.digest == after.digest:
                return before.digest
            if before.label == "random generator":
                return before.label
            if before.label != after.label or len(before.parts) != len(after.parts):
                mixed = before.label.startswith(("array", "tuple"))  # its other entries may be data
                return "scratch" if scratch and not mixed else before.digest
            if (pair := (id(before), id(after))) not in known:
                known[pair] = _hash(before.label, map(compared, before.parts, after.parts))
            return known[pair]

        return compared(self, later)


def _hash(label: str, digests: Iterable[str]) -> str:
    return hashlib.sha256(ascii((label, *digests)).encode()).hexdigest()[:32]


def contents(value: Any) -> Contents:
    try:
        return _Reader().read(value)
    except RecursionError:
        return Contents("deep", unreadable="very deeply nested object")


class _Reader:
    def __init__(self) -> None:
        self.seen: dict[int, tuple[Any, Contents]] = {}  # holds each value, so that its id is not given to another
        self.depth = 0

    def read(self, value: Any) -> Contents:
        if type(value) in PLAIN:
            return Contents(hex(value) if type(value) is int else repr(value))
        if id(value) not in self.seen:
            self.seen[id(value)] = value, Contents(f"the value at depth {self.depth}")  # for a value inside itself
            self.depth += 1
            self.seen[id(value)] = value, self._opened(value)
            self.depth -= 1
        return self.seen[id(value)][1]

    def _opened(self, value: Any) -> Contents:
        try:
            label, inner = _taken_apart(value)
        except RecursionError:
            raise
        except Exception:  # its own methods may raise anything
            return Contents(type(value).__name__, unreadable=type(value).__name__)
        parts = [self.read(each) for each in inner]
        if type(value) in (set, frozenset):
            parts.sort(key=lambda part: part.digest)
        found = Contents(label, tuple(parts), next((part.unreadable for part in parts if part.unreadable), ""))
        found.digest  # noqa: B018  (now, while the digests of its parts are at hand)
        return found


def _taken_apart(value: Any) -> tuple[str, Iterable[Any]]:
    """A label for the value, and the values inside it."""
    kind = type(value)
    if kind in (tuple, list) and len(value) > LONG and (packed := _plain_bytes(value)):
        return f"{kind.__name__} of {len(value)}", [np.frombuffer(packed, np.uint8)]
    if kind in (tuple, list, set, frozenset):
        return kind.__name__, list(value)
    if kind in (dict, types.MappingProxyType):  # one that grows may be a cache, but what has a name may be a setting
        named = tuple(item for item in value.items() if isinstance(item[0], str))
        return "dict", [named, [item for item in value.items() if not isinstance(item[0], str)]]
    if isinstance(value, WITHOUT_DATA) or (isinstance(value, io.IOBase) and not value.readable()):
        return kind.__name__, ()
    if kind is np.ndarray or isinstance(value, jax.Array):
        return _array(value)
    if isinstance(value, types.ModuleType):
        return f"module {value.__name__}", () if is_library(value.__name__) else _namespace(vars(value))
    if isinstance(value, types.CodeType):
        arguments = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
        return "code", (value.co_code, value.co_exceptiontable, value.co_consts, value.co_names, arguments)
    if name := _library_name(value):
        return name, ()
    if isinstance(value, type):
        return f"class {value.__name__}", (value.__bases__, *_namespace(vars(value)))
    if isinstance(value, types.FunctionType):
        return "function", _function(value)
    if isinstance(value, types.MethodType):
        return "method", (value.__func__, value.__self__)
    if isinstance(value, property | functools.cached_property):
        return "property", [getattr(value, "fget", None) or value.func]  # type: ignore[union-attr]
    if kind.__name__ in CACHING_WRAPPERS:
        return kind.__name__, [value.__wrapped__]
    return "random generator" if isinstance(value, GENERATORS) else "object", _state(value)


class _PlainPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        raise TypeError  # it is asked about all but numbers, strings, tuples, lists and dicts


def _plain_bytes(value: Any) -> bytes | None:
    """The value as bytes, if it holds nothing but plain data."""
    packed = io.BytesIO()
    pickler = _PlainPickler(packed, protocol=3)  # later ones take sets, whose order differs between processes
    pickler.fast = True  # or the bytes would say which equal values are the same object
    try:
        pickler.dump(value)
    except (TypeError, ValueError):
        return None
    return packed.getvalue()


def _array(value: Any) -> tuple[str, Iterable[Any]]:
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        return str(value.dtype), [jax.random.key_data(value)]
    array = np.asarray(value)
    label = f"array {array.dtype} {array.shape}"
    if array.dtype.hasobject:
        return label, array.ravel().tolist()
    return f"{label} {hashlib.sha256(array.tobytes()).hexdigest()}", ()


def _namespace(names: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(name, names[name]) for name in sorted(names) if name not in BOOKKEEPING]


def _library_name(value: Any) -> str | None:
    """The name under which an installed library offers this very object."""
    if not callable(value):
        return None
    module = getattr(value, "__module__", None)
    name = getattr(value, "__qualname__", None)
    if not (isinstance(module, str) and isinstance(name, str) and is_library(module)):
        return None
    found = functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), sys.modules.get(module))
    built_in = isinstance(value, type) and "__module__" not in vars(value)
    return f"{module}.{name}" if found is value or built_in else None


def _function(function: types.FunctionType) -> list[Any]:
    parts: list[Any] = [function.__code__, function.__defaults__, function.__kwdefaults__, _namespace(vars(function))]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # a variable that has no value yet
            parts.append(cell.cell_contents)
    scope = function.__globals__
    if "__name__" in scope and is_library(scope["__name__"]):
        return parts
    variables, imports, words = _mentions(function.__code__)
    if variables & {"globals", "eval", "exec"}:
        variables = frozenset(scope)
    parts.append(_namespace({name: scope[name] for name in variables if name in scope}))
    modules = {prefix + name for name in imports for prefix in ("", f"{scope.get('__package__')}.")}
    parts.append([sys.modules[name] for name in sorted(modules) if name in sys.modules and not is_library(name)])
    if words & {"environ", "getenv"}:
        parts.append([os.environ.get(word) for word in sorted(words) if word.isidentifier()])
    return parts


@functools.lru_cache(maxsize=1024)
def _mentions(code: types.CodeType) -> tuple[frozenset[str], frozenset[str], frozenset[str]]:
    """The global variables that some code reads, what it imports, and all its names and strings."""
    instructions = list(dis.get_instructions(code))
    variables = frozenset(each.argval for each in instructions if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    imports = frozenset(each.argval for each in instructions if each.opname in ("IMPORT_NAME", "IMPORT_FROM"))
    words = frozenset(each for each in (*code.co_names, *code.co_consts) if isinstance(each, str))
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            more_variables, more_imports, more_words = _mentions(inner)
            variables |= more_variables
            imports |= more_imports
            words |= more_words
    return variables, imports, words


def _state(value: Any) -> list[Any]:
    """What a copy of the object would be made from. Raises if it cannot be copied."""
    reducer = copyreg.dispatch_table.get(type(value))
    recipe = reducer(value) if reducer else value.__reduce_ex__(4)
    if isinstance(recipe, str):  # the name of compiled code
        module = getattr(value, "__module__", None)
        return [recipe, None if is_library(module) else _file_digest(sys.modules[str(module)].__file__ or "")]
    parts = [type(value), *(list(part) if isinstance(part, Iterator) else part for part in recipe)]
    if not is_library(type(value).__module__):  # its __getstate__ may leave out what it computes with
        parts.append(getattr(value, "__dict__", None))
    return parts


def _file_digest(path: str) -> str:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


_watchers: list[set[str]] = []


def _note_files(event: str, arguments: tuple[Any, ...]) -> None:
    if _watchers and event in ("open", "subprocess.Popen"):
        if event == "open":
            named = [] if arguments[2] & os.O_WRONLY else [arguments[0]]
        else:  # a program, and the scripts and data on its command line
            named = [word for part in arguments[1] for word in (part, *str(part).split())]
        _watchers[-1].update(os.fsdecode(each) for each in named if isinstance(each, str | bytes | os.PathLike))


@functools.cache
def _start_watching() -> None:
    sys.addaudithook(_note_files)


@contextlib.contextmanager
def files_read(wanted: bool) -> Iterator[set[str]]:
    """Gives a set, which at the end holds a digest of each of the user's files that Python read meanwhile."""
    if wanted:  # the hook can never be removed
        _start_watching()
    paths: set[str] = set()
    digests: set[str] = set()
    _watchers.append(paths)
    try:
        yield digests
    finally:
        _watchers.pop()
    for path in paths:
        with contextlib.suppress(OSError):
            if Path(path).is_file() and not is_library_file(path):
                digests.add(_file_digest(path))
