"""Route choice on published networks, with default settings and 10% cost noise."""

import os
import time
from pathlib import Path

import nashlearn as nl
from benchmarks._timing import print_table
from nashlearn.applications.routing.model import Routing

BEST_KNOWN = {"SiouxFalls": 4231335.28710744, "Anaheim": 1286032.17109603}
WHERE = """Skipped. Set TNTP_DATA to a folder with SiouxFalls_net.tntp, SiouxFalls_trips.tntp, Anaheim_net.tntp and
Anaheim_trips.tntp from github.com/bstabler/TransportationNetworks, whose terms allow academic research only.
"""


def measure(folder, name, method):
    began = time.perf_counter()
    model = Routing(folder / f"{name}_net.tntp", folder / f"{name}_trips.tntp", cost_noise=0.1 * ("cost" in method))
    if method == "solve":
        model, solution = model.solve()
        actions = solution.actions
    else:
        model, result = model.learn(noise=None if model.cost_noise else nl.RelativeNoise(0.01), progress=False)
        actions = result.actions[0]
    return {
        "Network": name,
        "Method": method,
        "Seconds": time.perf_counter() - began,
        "Objective above the best known": model.objective(actions) / BEST_KNOWN[name] - 1,
        "Relative gap": model.gap(actions),
    }


def main():
    if not (folder := os.environ.get("TNTP_DATA")):
        print(WHERE)
        return
    methods = ("learn, cost_noise=0.1", "learn, RelativeNoise(0.01)", "solve")
    print_table(measure(Path(folder), name, method) for name in BEST_KNOWN for method in methods)


if __name__ == "__main__":
    main()
