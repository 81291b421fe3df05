"""A progress bar for terminals and notebooks. It appears only once a run has taken a while."""

import contextlib
import sys
from collections.abc import Callable, Iterator

DELAY_SECONDS = 0.5  # a shorter run would only flash its bar
ABBREVIATED = 1000  # counts from this one on are shown as 1.00k


@contextlib.contextmanager
def progress_bar(total: int, unit: str, enabled: bool = True) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the count done so far. The bar stays out of files and pipes."""
    if not (enabled and _is_watched()):
        yield lambda done: None
        return

    from tqdm import tqdm  # only now, so that a script does not wait for it to load

    with tqdm(total=total, unit=f" {unit}", unit_scale=total >= ABBREVIATED, leave=False, delay=DELAY_SECONDS) as bar:

        def show(done: int) -> None:
            if done < total:
                bar.update(done - bar.n)

        yield show


def _is_watched() -> bool:
    is_terminal = sys.stderr is not None and sys.stderr.isatty()
    return is_terminal or "ipykernel" in sys.modules
