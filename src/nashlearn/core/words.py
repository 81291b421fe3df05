"""Enums that users meet as plain words."""

from enum import StrEnum


class Word(StrEnum):
    """A member equals its word, and prints as that word inside a dictionary or a dataclass too."""

    def __repr__(self) -> str:
        return repr(self.value)
