"""10,000 vehicles in 24 slots for 1000 rounds, from the command line, with nothing compiled beforehand."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks._timing import print_table

VEHICLES = 10_000
EXPERIMENT = """
[game]
kind = "charging"
vehicles = "vehicles.csv"
base_load = {load}
{limit}

[noise]
kind = "relative"
tau = 0.0025

[run]
rounds = 1000
"""


def measure(limited):
    rng, hours = np.random.default_rng(0), np.arange(24)
    vehicles = {"energy": rng.integers(5, 26, VEHICLES), "power": rng.choice([3.7, 7.4, 11], VEHICLES)}
    vehicles |= {"arrival": rng.integers(64, 88, VEHICLES) / 4, "departure": rng.integers(22, 36, VEHICLES) / 4}
    load = VEHICLES * (4 + 2 * np.cos((hours - 16) * np.pi / 12))
    limit = f"limit = {(np.where(hours < 5, 3.6, 7.0) * VEHICLES).tolist()}" if limited else ""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame(vehicles).to_csv(folder / "vehicles.csv", index=False)
        (folder / "fleet.toml").write_text(EXPERIMENT.format(load=load.tolist(), limit=limit))
        command = [sys.executable, "-m", "nashlearn", "run", "fleet.toml", "--json"]
        began = time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=os.environ | {"XDG_CACHE_HOME": name}, stdout=subprocess.PIPE
        ) as run:
            reply = json.load(run.stdout)
            usage = os.wait4(run.pid, 0)[2]
    if "error" in reply:
        sys.exit(reply["error"])
    return {
        "Feeder limit": "yes" if limited else "no",
        "Seconds": time.perf_counter() - began,
        "CPU seconds": usage.ru_utime + usage.ru_stime,
        "Peak GB": usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024),
        "Energy delivered": f"{np.sum(reply['actions']) / vehicles['energy'].sum():.4%}",
    }


def main():
    print_table(map(measure, (False, True)))


if __name__ == "__main__":
    main()
