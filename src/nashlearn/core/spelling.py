"""Match the words that users type against those that are known."""

import difflib
from collections.abc import Iterable

from nashlearn.core.errors import InputError

LONGEST_QUOTE = 80  # characters of an unknown word that a message repeats, so that it stays one line


def canonical(word: object) -> str:
    """The word without what does not matter in keys and kinds: letter case, spaces, - and _."""
    return "".join(character for character in str(word).lower() if character not in " -_")


def one_of(word: object, known: Iterable[str], what: str) -> str:
    """The entry of `known` that `word` spells. If there is none, the error suggests one, and calls the word `what`."""
    spellings = {canonical(each): each for each in known}
    if canonical(word) in spellings:
        return spellings[canonical(word)]
    close = difflib.get_close_matches(canonical(word), spellings, n=1)
    hint = f"Choose from: {', '.join(spellings.values())}."
    if not spellings:
        hint = "There is none to choose from, so remove it."
    if close:
        hint = f"Did you mean {spellings[close[0]]!r}?"
    raise InputError(f"unknown {what} {str(word)[:LONGEST_QUOTE]!r}. {hint}")
