import os
import time


def one_core():
    """Call it before NumPy or JAX is imported, since they size their thread pools then."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def first_and_warm(call, repeats=3):
    """The time of the first call, and the best of the next few."""
    return seconds(call), min(seconds(call) for _ in range(repeats))


def print_table(rows):
    """Rows that share their keys, as Markdown."""
    for index, row in enumerate(rows):
        if not index:
            print(f"| {' | '.join(row)} |\n|{'---|' * len(row)}")
        cells = [f"{value:.3g}" if isinstance(value, float) else str(value) for value in row.values()]
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
