"""Replicas run in tiles that fit the cache, a block of rounds at a time."""

import contextlib
import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from nashlearn.compiler import blas
from nashlearn.compiler.vectorise import SHORT_PRODUCT
from nashlearn.core.types import Floats, Integers
from nashlearn.engine import loop, philox
from nashlearn.engine.job import Job
from nashlearn.engine.loop import Block, Carry, Profile
from nashlearn.engine.trail import SMALL

BLOCK_NORMALS = 2**21
BLOCK_ROUNDS = 2**15
BLOCK_READS = 64
TILE_ELEMENTS = 2**17
LANES = 8


@dataclass(frozen=True)
class Tiling:
    """It follows from the game and the number of replicas, never from the machine, so neither does the rounding."""

    width: int
    block: int  # rounds
    reads: int
    fuse: bool
    uses_blas: bool

    @classmethod
    def of(cls, job: Job, profile: Profile) -> "Tiling":
        size, width = job.setup.game.dimension, _width(job, profile)
        groups = (BLOCK_NORMALS << 5 * job.noise_on_device) // (philox.ROUNDS_PER_CALL * size * width)
        block = min(BLOCK_ROUNDS, philox.ROUNDS_PER_CALL * max(groups, 1))
        recorded = sum(int(np.prod(shape)) for shape in profile.shapes.values()) * width
        reads = min(block, BLOCK_READS, max(1, TILE_ELEMENTS // recorded))
        small = profile.suits_fusing(width) and (size <= SHORT_PRODUCT or width == 1)
        return cls(width, block, reads, small and not job.noise_on_device, profile.uses_blas and width > 1)


def _width(job: Job, profile: Profile) -> int:
    size, replicas = job.setup.game.dimension, job.replicas
    if job.noise_on_device:  # a GPU wants every replica at once
        return min(replicas, max(1, 2**24 // profile.largest))
    if job.setup.game.black_box:  # a spare replica would call the user's function for nothing
        return max(each for each in range(1, 65) if replicas % each == 0)
    wanted, room = 128 if size <= 8 else 64, TILE_ELEMENTS
    if profile.uses_blas and size > 128:  # a wide tile reads a large matrix less often
        wanted, room = 256, 8 * room
    elif not (profile.uses_blas or profile.suits_fusing(wanted)):  # each operation is dispatched, so feed it more
        wanted = max(wanted, min(512, 4096 // size))
    widest = min(wanted, room // profile.largest // LANES * LANES)
    if widest < LANES or replicas < 4:
        return 1
    tiles = 2 * -(-replicas // (2 * widest)) if replicas > 2 * LANES else 1  # an even number keeps two threads busy
    return LANES * -(-replicas // (tiles * LANES))


class Tile(NamedTuple):
    """`width` replicas from `first` on. The last tile may run a few more than were asked for."""

    first: int
    carry: Carry
    failures: Integers
    keys: Any


class Runner:
    """Advances the tiles of one job. Several threads may use it at once."""

    def __init__(self, job: Job, tiling: Tiling) -> None:
        self.job, self.tiling = job, tiling
        self.setup = loop.place(job.setup)
        self.compiled = loop.compiled(tiling.fuse)
        # A block ends at each landmark whose iterate the loop does not hand back by itself.
        pauses = job.landmarks
        if job.setup.game.dimension <= SMALL:
            pauses = pauses[job.at[np.searchsorted(job.at, pauses).clip(max=len(job.at) - 1)] != pauses]
        self.pauses = np.append(pauses, np.iinfo(np.int64).max)
        self.stop = threading.Event()
        self._local = threading.local()

    def advance(self, tile: Tile, begin: int, end: int, out: dict[str, Floats], trail: Floats) -> Tile:
        """The tile at round `end`. What it passes after `begin` is written down, with its replicas as rows:
        the records in `out`, and the iterates of those that are watched in `trail` (landmarks, rows, n)."""
        at, tiling = self.job.at, self.tiling
        while begin < end and not self.stop.is_set() and (tile.failures[:, 0] < 0).any():
            until = min(end, begin - begin % philox.ROUNDS_PER_CALL + tiling.block)
            if trail.size:
                until = min(until, int(self.pauses[np.searchsorted(self.pauses, begin, side="right")]))
            low, high = np.searchsorted(at, (begin, until), side="right").tolist()
            if high - low > tiling.reads:
                high = low + tiling.reads
                until = int(at[high - 1])
            carry, values, x, sound = self._run(tile, begin, until, at[low:high])
            if trail.size:
                self._leave_trail(trail, begin, until, at[low:high], values, x)
            for name, rows in out.items() if high > low else ():
                rows[:, low:high] = np.moveaxis(np.asarray(values[name])[: high - low], -1, 0)[: len(rows)]
            if (broken := ~sound & (tile.failures[:, 0] < 0)).any():
                tile = tile._replace(failures=tile.failures.copy())
                self._locate(tile, begin, until, broken)
            tile, begin = tile._replace(carry=carry), until
        return tile

    def _leave_trail(self, trail: Floats, begin: int, end: int, reads: Integers, values: Any, x: Any) -> None:
        landmarks, rows = self.job.landmarks, trail.shape[1]
        first, last = np.searchsorted(landmarks, (begin, end), side="right").tolist()
        if last > first and landmarks[last - 1] == end:
            last -= 1
            trail[last] = np.asarray(x).T[:rows]
        if last > first:
            iterates = np.asarray(values[loop.ITERATES])[np.searchsorted(reads, landmarks[first:last])]
            trail[first:last] = iterates[..., :rows].swapaxes(1, 2)

    def read(self, tile: Tile, k: int) -> tuple[dict[str, Floats], Floats]:
        """The records and the iterate of a tile that is at round k, with replicas first."""
        _, values, x, _ = self._run(tile, k, k, np.array([k]))
        records = {name: np.moveaxis(np.asarray(values[name])[0], -1, 0) for name in self.job.setup.records}
        return records, np.asarray(x).T

    def _locate(self, tile: Tile, begin: int, end: int, suspects: Any) -> None:
        """Find by bisection the round in which each suspect broke. Sound runs so pay for no check in their rounds."""
        middle = max((begin + end) // 2, begin + 1)
        carry, _, x, sound = self._run(tile, begin, middle, self.job.at[:0])
        if middle == begin + 1:
            for replica in np.flatnonzero(suspects & ~sound):
                own = np.asarray(x)[:, replica]
                tile.failures[replica] = middle, np.argmax(abs(own)), np.isnan(own).any()
        elif (suspects & ~sound).any():
            self._locate(tile, begin, middle, suspects & ~sound)
        if middle < end and (suspects & sound).any():
            self._locate(tile._replace(carry=carry), middle, end, suspects & sound)

    def _run(self, tile: Tile, begin: int, end: int, reads: Integers) -> tuple[Carry, Any, Any, Any]:
        job, first = self.job, begin - begin % philox.ROUNDS_PER_CALL
        rates, normals = self._buffers()
        if end > begin:
            self._schedule(rates, first, begin, end)
            for stream, block in enumerate(normals or ()):
                if block is not None:
                    philox.fill(block, job.seed, stream, first, end - first, tile.first)
        plan = np.full(self.tiling.reads + 4, end - first)
        plan[:3] = first, len(reads), begin - first
        plan[3 : 3 + len(reads)] = reads - first
        with blas.single_threaded() if self.tiling.uses_blas else contextlib.nullcontext():
            after = self.compiled(self.setup, tile.carry, Block(plan, rates, normals, tile.keys))
            sound = np.asarray(after.sound)  # this waits, so the buffers are free again
        job.setup.game.raise_pending()
        return after.carry, after.values, after.iterate, sound

    def _schedule(self, buffers: Any, first: int, begin: int, end: int) -> None:
        if self._local.scheduled != (begin, end):
            values = jax.tree.leaves(self.job.setup.learner.schedule(np.arange(begin, end)))
            for buffer, value in zip(jax.tree.leaves(buffers), values, strict=True):
                buffer[begin - first : end - first] = value
            self._local.scheduled = begin, end

    def _buffers(self) -> tuple[Any, Any]:
        """This thread's room for a block's rates and normals."""
        local, setup, tiling = self._local, self.job.setup, self.tiling
        if not hasattr(local, "buffers"):
            example = setup.learner.schedule(np.arange(1))
            rates = jax.tree.map(lambda rate: philox.aligned((tiling.block, *rate.shape[1:]), rate.dtype), example)
            sizes = () if self.job.noise_on_device else setup.draws
            blocks = [philox.empty_block(tiling.block, size, tiling.width) if size else None for size in sizes]
            local.buffers, local.scheduled = (rates, blocks or None), None
        return local.buffers
