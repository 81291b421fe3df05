"""A network of a million players, from the command line: reading, 100 rounds, findings and the report."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse

from benchmarks._timing import print_table

NODES, LINKS, ROUNDS = 10**6, 10**7, 100
EXPERIMENT = f"""
game = {{ kind = "network", graph = "graph.mtx", strength = 0.001 }}
noise = {{ kind = "absolute", sigma = 10 }}
run = {{ rounds = {ROUNDS}, replicas = 1 }}
"""


def write_graph(folder):
    """Undirected, with degrees that follow a power law. Returns the largest degree."""
    random = np.random.default_rng(0)
    hubs = random.permutation(NODES)[(NODES * random.random(int(1.02 * LINKS)) ** 3).astype(int)]
    others = random.integers(NODES, size=len(hubs))
    keys = np.sort((np.maximum(hubs, others) * NODES + np.minimum(hubs, others))[hubs != others])
    rows, columns = np.divmod(random.permutation(keys[np.diff(keys, prepend=-1) > 0])[:LINKS], NODES)
    lower = scipy.sparse.coo_array((np.ones(LINKS), (rows, columns)), shape=(NODES, NODES))
    scipy.io.mmwrite(folder / "graph.mtx", lower, field="pattern", symmetry="symmetric")
    (folder / "experiment.toml").write_text(EXPERIMENT)
    return int(np.bincount(np.append(rows, columns)).max())


def main():
    with tempfile.TemporaryDirectory() as folder:
        degree = write_graph(Path(folder))
        command = [sys.executable, "-m", "nashlearn", "run", "experiment.toml"]
        cold, began = os.environ | {"XDG_CACHE_HOME": folder}, time.perf_counter()
        with subprocess.Popen(command, cwd=folder, env=cold, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        row = {"players": f"{NODES:,}", "links": f"{LINKS:,}", "largest degree": f"{degree:,}", "rounds": ROUNDS}
        row |= {"exit status": os.waitstatus_to_exitcode(status), "seconds": time.perf_counter() - began}
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print_table([row | {"CPU seconds": usage.ru_utime + usage.ru_stime, "peak GB": peak / 1e9}])
