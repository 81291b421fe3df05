"""Run a job's tiles on several threads, in short stages after which all stand at the same round."""

import math
import os
import time
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from nashlearn.core.checks import require_memory
from nashlearn.core.pytree import in_float64
from nashlearn.engine import loop
from nashlearn.engine.job import Job, Snapshot
from nashlearn.engine.philox import ROUNDS_PER_CALL
from nashlearn.engine.tiles import Runner, Tile, Tiling
from nashlearn.engine.trail import watched_replicas

STAGE_SECONDS = 0.25
FIRST_STAGE_WORK = 3e8


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@in_float64
def job_profile(job: Job) -> loop.Profile:
    return loop.profile(job.setup, job.first_rates)


class Stages(Protocol):
    profile: loop.Profile

    def stages(self, threads: int = 1) -> Generator[int, None, None]: ...

    def snapshot(self) -> Snapshot: ...


class Simulation:
    """Some of a job's replicas, from the start or from a snapshot. `replicas` must begin on a tile's edge."""

    @in_float64
    def __init__(self, job: Job, replicas: range | None = None, resume: Snapshot | None = None) -> None:
        self.job, self.replicas = job, replicas or range(job.replicas)
        self.profile = job_profile(job)
        self.runner = Runner(job, Tiling.of(job, self.profile))
        leaves, structure = jax.tree.flatten(loop.start(self.runner.setup, job.x0))
        count, shapes = len(self.replicas), self.profile.shapes
        recorded = len(job.at) * sum(map(math.prod, shapes.values()))
        require_memory(
            8 * count * (2 * recorded + 3 * job.x0.size + 3 * sum(leaf.size for leaf in leaves)),
            f"A run of {count:,} replicas with {recorded:,} recorded numbers each",
            "Use fewer replicas, record less, or give fewer rounds in at=.",
        )
        self.records = {name: np.full((count, len(job.at), *shape), np.nan) for name, shape in shapes.items()}
        watched = np.clip(watched_replicas(job.x0.size) - self.replicas.start, 0, count)
        self.trail = np.zeros((len(job.landmarks), watched, job.x0.size))
        self.lost = job.landmarks <= (resume.round if resume else 0)  # passed before this simulation, and not kept
        if resume is None:
            carry = [np.broadcast_to(leaf, (count, *leaf.shape)) for leaf in map(np.asarray, leaves)]
            failures = np.full((count, 3), -1)
        else:
            carry, failures = resume.carry, resume.failures
            _, ours, theirs = np.intersect1d(job.at, resume.at, return_indices=True)
            for name, rows in self.records.items():
                rows[:, ours] = resume.records[name][:, theirs]
            for place, k in enumerate(job.landmarks.tolist()):
                if k in resume.trail:
                    self.trail[place] = resume.trail[k]
                    self.lost[place] = False

        width, tiles = self.runner.tiling.width, []
        for row in range(0, count, width):
            rows = np.minimum(np.arange(row, row + width), count - 1)
            own = jax.tree.unflatten(structure, [np.moveaxis(leaf[rows], 0, -1).copy() for leaf in carry])
            spare = np.where(np.arange(row, row + width)[:, None] < count, failures[rows], 0)  # spares count as failed
            first = self.replicas.start + row
            keys = _keys(np.uint64(job.seed), np.arange(first, first + width)) if self._needs_keys else None
            tiles.append(Tile(first, loop.place(own), spare, loop.place(jax.device_get(keys))))
        self.position = (resume.round if resume else 0), tiles  # one value, so that Ctrl-C cannot split it
        if resume is None:
            for name, values in self.runner.read(tiles[0], 0)[0].items():
                self.records[name][:, 0] = values[0]

    @property
    def _needs_keys(self) -> bool:
        return self.job.setup.game.random or self.job.noise_on_device

    def stages(self, threads: int = 1) -> Generator[int, None, None]:
        """Run to the end, yielding the round after each stage. If it is interrupted, the last stage stands."""
        k, tiles = self.position
        length = FIRST_STAGE_WORK / (self.profile.work * len(self.replicas))
        alone = min(threads, len(tiles)) == 1 or self.job.setup.game.black_box  # whose calls should keep their order
        pool = None if alone else ThreadPoolExecutor(threads)
        try:
            while k < self.job.rounds:
                began, whole_groups = time.perf_counter(), int(length) // ROUNDS_PER_CALL * ROUNDS_PER_CALL
                end = min(self.job.rounds, k + (whole_groups or max(1, int(length))))
                tiles = list((pool.map if pool else map)(self._advance, tiles, [k] * len(tiles), [end] * len(tiles)))
                length = (end - k) * min(16, STAGE_SECONDS / (time.perf_counter() - began))
                self.position, k = (end, tiles), end
                yield k
        finally:
            if pool:
                self.runner.stop.set()
                pool.shutdown(cancel_futures=True)
                self.runner.stop.clear()

    @in_float64
    def _advance(self, tile: Tile, begin: int, end: int) -> Tile:
        row = tile.first - self.replicas.start
        out = {name: rows[row : row + len(tile.failures)] for name, rows in self.records.items()}
        return self.runner.advance(tile, begin, end, out, self.trail[:, row : row + len(tile.failures)])

    @in_float64
    def snapshot(self) -> Snapshot:
        """Where the run stands now."""
        (k, tiles), count = self.position, len(self.replicas)

        def joined(parts: list[Any]) -> Any:
            return np.concatenate(parts)[:count]

        values, actions = zip(*(self.runner.read(tile, k) for tile in tiles), strict=True)
        at = self.job.until(k).at
        records = {name: rows[:, : len(at)].copy() for name, rows in self.records.items()}
        for name, rows in records.items():
            rows[:, -1] = joined([each[name] for each in values])
        leaves = zip(*(jax.tree.leaves(tile.carry) for tile in tiles), strict=True)
        carry = [joined([np.moveaxis(np.asarray(part), -1, 0) for part in parts]) for parts in leaves]
        passed = np.flatnonzero((self.job.landmarks <= k) & ~self.lost)
        trail = {int(self.job.landmarks[place]): self.trail[place] for place in passed}
        return Snapshot(at, records, joined(list(actions)), joined([tile.failures for tile in tiles]), carry, trail)


@jax.jit
def _keys(seed: jax.Array, replicas: jax.Array) -> jax.Array:
    words = jnp.stack([seed >> 32, seed & 0xFFFFFFFF]).astype(jnp.uint32)
    root = jax.random.wrap_key_data(words, impl="threefry2x32")
    return jax.vmap(lambda replica: jax.random.key_data(jax.random.fold_in(root, replica)), out_axes=-1)(replicas)


def simulate(job: Job, replicas: range | None = None, threads: int = 1, resume: Snapshot | None = None) -> Snapshot:
    """A whole run with no progress bar or checkpoint."""
    simulation = Simulation(job, replicas, resume)
    for _ in simulation.stages(threads):
        pass
    return simulation.snapshot()
