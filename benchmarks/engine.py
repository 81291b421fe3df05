"""`learn` beside NumPy, Optax and Numba on the headline workloads."""

from benchmarks._timing import one_core, print_table


def rows():
    from benchmarks._workloads import aggregative, cournot, quadratic, race, sparse

    for n in (2, 4, 10, 16):
        yield race(f"quadratic, n = {n}", quadratic(n), 256, 20_000)
    yield race("quadratic, n = 100", quadratic(100), 256, 2000)
    yield race("aggregative, 1000 x 24", aggregative(1000), 1, 4000)
    yield race("sparse, 100,000 players", sparse(100_000), 1, 1000)
    yield race("sparse, weighted links", sparse(100_000, weighted=True), 1, 1000)
    yield race("five-firm Cournot from utilities", cournot(), 256, 20_000)
    yield race("quadratic, n = 10", quadratic(10), 1, 10**6)


def main():
    one_core()
    print_table(rows())
