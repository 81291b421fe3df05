"""The time that a bound takes at long horizons, and the time of `nashlearn reproduce`."""

import functools
import subprocess
import sys
import tempfile

import numpy as np

import nashlearn as nl
from benchmarks._timing import first_and_warm, print_table, seconds


def timings():
    from nashlearn.analysis.bounds import bound_curve

    noise, given = nl.AffineNoise(1, 0.1), {"constant": 1, "distance": 1, "equilibrium_norm": 1}
    paper = nl.SGD(nl.PowerSteps(1, 2 / 3, 4))
    for name, function, learner, facts, horizons in [
        ("SGD, best of all", nl.bound, paper, {"quadratic": True, "symmetric": True}, (10**7, 200_000, 10**12)),
        ("SGD, steps from a function", nl.bound, nl.SGD(lambda k: 1 / np.sqrt(k + 4)), {}, (10**7,)),
        ("moving anchor", nl.bound, nl.MovingAnchor(), {}, (10**7, 10**12)),
        ("SGD, a curve of 30 horizons", bound_curve, paper, {}, (10**7,)),
    ]:
        for rounds in horizons:
            first, warm = first_and_warm(functools.partial(function, learner, noise, rounds=rounds, **given, **facts))
            yield {"bound": name, "rounds": f"{rounds:.0e}", "first call (s)": first, "warm (s)": warm}


def main():
    print("A bound under affine noise.\n")
    print_table(timings())
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "nashlearn", "reproduce", "--out", folder]
        taken = seconds(lambda: subprocess.run(command, check=True, capture_output=True))
    print_table([{"command": "nashlearn reproduce", "time (s)": taken}])


if __name__ == "__main__":
    main()
