"""Types for a field that is given in one form and kept in another, as a number is given and `Steps` are kept."""

import dataclasses
from typing import Protocol, TypeVar, cast

Given = TypeVar("Given", contravariant=True)
Kept = TypeVar("Kept", covariant=True)


class Setting(Protocol[Given, Kept]):
    """A field of a `Pytree` that the constructor takes as `Given`, and that `__post_init__` turns into `Kept`.

    Only type checkers read this. A setting that was left out is None until it has been chosen. They forget the two
    forms of an inherited field, so our subclasses declare it again.
    """

    def __get__(self, instance: object, owner: type | None = None) -> Kept: ...

    def __set__(self, instance: object, value: Given) -> None: ...


def setting(default: object = None, *, kw_only: bool = False) -> Setting[Given, Kept]:
    """The default of a `Setting`."""
    return cast(Setting[Given, Kept], dataclasses.field(default=default, kw_only=kw_only))
