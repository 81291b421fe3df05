"""How every contract check reports a promise that is broken."""

import contextlib
from collections.abc import Iterator

from nashlearn.core.errors import ContractError


class Broken(Exception):
    """The case that breaks the promise which is being checked."""


@contextlib.contextmanager
def promise(subject: object, words: str) -> Iterator[None]:
    """Whatever goes wrong in the block breaks this promise. `words` follow "the promise that"."""
    broken = f"{type(subject).__name__} breaks the promise that {words}"
    try:
        yield
    except Broken as case:
        raise ContractError(f"{broken}: {case}") from None
    except Exception as error:  # the user's own code may raise anything
        raise ContractError(f"{broken}: it raised {type(error).__name__}: {error}") from error
