"""Digests: of a pytree's numbers, and of a piece of Python with the variables and objects that its code reads.

Installed libraries count by name. The digests are the same in every process of one version of Python.
"""

import functools
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np

from nashlearn.core.dissection import RANDOM_GENERATOR, dissect
from nashlearn.core.keys import is_key
from nashlearn.core.types import Tree

PLAIN = (type(None), bool, int, float, complex, str, bytes, type(...), type(NotImplemented))
DIGEST_LENGTH = 32  # hexadecimal digits: 128 bits, which never collide by chance
MEMORY_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


@dataclass(frozen=True)
class Contents:
    """A value as a tree.

    Attributes:
        label: What it is, or for a plain value its text.
        parts: The values inside it.
        unreadable: The type of something in it that cannot be looked into, if there is such a thing.
    """

    label: str
    parts: tuple["Contents", ...] = ()
    unreadable: str = ""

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
            if before.label == RANDOM_GENERATOR:
                return before.label
            if before.label != after.label or len(before.parts) != len(after.parts):
                may_hold_data = before.label.startswith(("array", "tuple"))  # beside the entries that changed
                if scratch and not may_hold_data:
                    return "scratch"
                return before.digest
            pair = (id(before), id(after))
            if pair not in known:
                known[pair] = _hash(before.label, map(compared, before.parts, after.parts))
            return known[pair]

        return compared(self, later)


def contents(value: object) -> Contents:
    try:
        return _Reader().read(value)
    except RecursionError:
        return Contents("deep", unreadable="very deeply nested object")


def fingerprint(tree: Tree, text: str = "") -> str:
    """A digest of a pytree's structure and numbers, and of `text`. It is the same in every process."""
    leaves, structure = jax.tree.flatten(tree)
    description = MEMORY_ADDRESS.sub("", f"{structure}{text}")
    digest = hashlib.sha256(description.encode())
    for leaf in leaves:
        array = np.asarray(jax.random.key_data(leaf) if is_key(leaf) else leaf)
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()[:DIGEST_LENGTH]


def _hash(label: str, digests: Iterable[str]) -> str:
    return hashlib.sha256(ascii((label, *digests)).encode()).hexdigest()[:DIGEST_LENGTH]


class _Seen(NamedTuple):
    value: object  # held, so that its id is not given to another
    contents: Contents


class _Reader:
    """Reads each object once, however many others refer to it."""

    def __init__(self) -> None:
        self.seen: dict[int, _Seen] = {}
        self.depth = 0

    def read(self, value: object) -> Contents:
        if type(value) is int:
            return Contents(hex(value))  # Python writes no decimal number of thousands of digits
        if type(value) in PLAIN:
            return Contents(repr(value))
        if id(value) not in self.seen:
            inside_itself = Contents(f"the value at depth {self.depth}")
            self.seen[id(value)] = _Seen(value, inside_itself)
            self.depth += 1
            self.seen[id(value)] = _Seen(value, self._opened(value))
            self.depth -= 1
        return self.seen[id(value)].contents

    def _opened(self, value: object) -> Contents:
        try:
            label, inner = dissect(value)
        except RecursionError:
            raise
        except Exception:  # its own methods may raise anything
            return Contents(type(value).__name__, unreadable=type(value).__name__)
        parts = [self.read(each) for each in inner]
        if type(value) in (set, frozenset):
            parts.sort(key=lambda part: part.digest)
        unreadable = next((part.unreadable for part in parts if part.unreadable), "")
        found = Contents(label, tuple(parts), unreadable)
        found.digest  # noqa: B018  (now, while the digests of its parts are at hand)
        return found
