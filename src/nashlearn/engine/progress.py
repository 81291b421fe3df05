"""A progress bar for terminals and notebooks. It appears only once a run has taken a while."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

PATIENCE_SECONDS = 0.5


@contextlib.contextmanager
def progress_bar(total: int, unit: str, enabled: bool = True) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the count done so far."""
    began = time.perf_counter()
    bar: Any = None

    def update(done: int) -> None:
        nonlocal bar
        if bar is None and enabled and done < total and time.perf_counter() - began > PATIENCE_SECONDS:
            from tqdm import tqdm

            hidden = not (sys.stderr.isatty() or "ipykernel" in sys.modules)  # it stays out of files and pipes
            bar = tqdm(total=total, initial=done, unit=f" {unit}", unit_scale=total > 999, leave=False, disable=hidden)
        if bar is not None:
            bar.update(done - bar.n)

    try:
        yield update
    finally:
        if bar is not None:
            bar.close()
