"""A value that is worked out when it is first asked for."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar, cast

T = TypeVar("T")


class Deferred(Generic[T]):
    """Once worked out, it lets go of all that the work needed. It travels to another process as its value."""

    def __init__(self, work: Callable[[], T] | None, value: T | None = None) -> None:
        self._work = work
        self._value = value
        self._lock = threading.Lock()

    @classmethod
    def known(cls, value: T) -> "Deferred[T]":
        return cls(None, value)

    def __call__(self) -> T:
        with self._lock:
            if self._work is not None:
                self._value = self._work()
                self._work = None
        return cast(T, self._value)

    def __reduce__(self) -> tuple[object, ...]:
        return Deferred, (None, self())
