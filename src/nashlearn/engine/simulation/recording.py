"""The arrays that a simulation fills as it goes: the records, and the trail."""

import numpy as np
from jax import Array

from nashlearn.core.types import Floats, Integers
from nashlearn.engine.job import Job, Snapshot
from nashlearn.engine.simulation.loop import ITERATES, BlockEnd
from nashlearn.engine.trail import Trail, watched_replicas


class Recording:
    """For some of a job's replicas. Each tile writes only its own rows, so threads need no lock.

    Attributes:
        records: For each name, (replicas, recorded rounds, ...). It is NaN until it is written.
        trail: (landmarks, watched replicas, n).
        lost: Which landmarks were passed before this recording began, and not kept.
    """

    def __init__(self, job: Job, replicas: range, shapes: dict[str, tuple[int, ...]]) -> None:
        self.job = job
        self.replicas = replicas
        count = len(replicas)
        self.records = {name: np.full((count, len(job.at), *shape), np.nan) for name, shape in shapes.items()}
        watched = range(replicas.start, min(replicas.stop, watched_replicas(job.x0.size)))
        self.trail = np.zeros((len(job.landmarks), len(watched), job.x0.size))
        self.lost = np.zeros(len(job.landmarks), bool)

    def begin_with(self, records: dict[str, Floats]) -> None:
        """Write round 0 from some replicas' records. All replicas start alike."""
        for name, values in records.items():
            self.records[name][:, 0] = values[0]

    def resume_from(self, snapshot: Snapshot) -> None:
        _, ours, theirs = np.intersect1d(self.job.at, snapshot.at, return_indices=True)
        for name, values in self.records.items():
            values[:, ours] = snapshot.records[name][:, theirs]
        for place, k in enumerate(self.job.landmarks.tolist()):
            if k in snapshot.trail:
                self.trail[place] = snapshot.trail[k]
            else:
                self.lost[place] = k <= snapshot.round

    def watches(self, replicas: range) -> bool:
        """Whether any of these leave a trail."""
        return self.trail[:, self._rows(replicas)].size > 0

    def write_records(self, replicas: range, recorded: slice, values: dict[str, Array]) -> None:
        """From a block that read the records at the rounds `job.at[recorded]`."""
        reads = recorded.stop - recorded.start
        if not reads:
            return
        for name, record in self.records.items():
            rows = record[self._rows(replicas)]  # without the tile's spares
            by_replica = np.moveaxis(np.asarray(values[name])[:reads], -1, 0)
            rows[:, recorded] = by_replica[: len(rows)]

    def write_trail(self, replicas: range, begin: int, end: int, reads: Integers, block: BlockEnd) -> None:
        """From a block between these rounds. Each landmark in it is at its end, or among its `reads`."""
        landmarks = self.job.landmarks
        trail = self.trail[:, self._rows(replicas)]
        watched = trail.shape[1]
        first, last = np.searchsorted(landmarks, (begin, end), side="right").tolist()
        if last > first and landmarks[last - 1] == end:
            last -= 1
            trail[last] = np.asarray(block.iterate).T[:watched]
        if last > first:
            iterates = np.asarray(block.values[ITERATES])[np.searchsorted(reads, landmarks[first:last])]
            trail[first:last] = iterates[..., :watched].swapaxes(1, 2)

    def records_ending_with(self, last: dict[str, Floats], count: int) -> dict[str, Floats]:
        """A copy of the first `count` recorded rounds, with these values as the last of them."""
        records = {name: values[:, :count].copy() for name, values in self.records.items()}
        for name, values in records.items():
            values[:, -1] = last[name]
        return records

    def trail_until(self, k: int) -> Trail:
        landmarks = self.job.landmarks
        passed = np.flatnonzero((landmarks <= k) & ~self.lost)
        return {int(landmarks[place]): self.trail[place] for place in passed}

    def _rows(self, replicas: range) -> slice:
        return slice(replicas.start - self.replicas.start, replicas.stop - self.replicas.start)
