"""Run a job's replicas on an executor, in stages, so that a lost worker costs one stage of its own replicas."""

import time
from collections.abc import Generator
from concurrent.futures import Executor

from nashlearn.core.shipping import pack, unpack
from nashlearn.engine.job import Job, Snapshot
from nashlearn.engine.simulation import Simulation, job_profile, simulate
from nashlearn.engine.tiles import Tiling

STAGE_SECONDS = 5.0
FIRST_STAGE_WORK = 1e10
MOST_PARTS = 128


class RemoteSimulation:
    """Used like a `Simulation`, with the same results."""

    def __init__(self, job: Job, executor: Executor, resume: Snapshot | None = None) -> None:
        self.job, self.executor, self.latest = job, executor, resume
        self.profile = job_profile(job)
        width = Tiling.of(job, self.profile).width
        share = width * -(-job.replicas // (width * MOST_PARTS))
        self.parts = [range(first, min(first + share, job.replicas)) for first in range(0, job.replicas, share)]

    def stages(self, threads: int = 1) -> Generator[int, None, None]:
        packed, k = pack(self.job), self.latest.round if self.latest else 0
        length = FIRST_STAGE_WORK / (self.profile.work * self.job.replicas)
        while k < self.job.rounds:
            began, end = time.perf_counter(), min(self.job.rounds, k + max(1, int(length)))
            starts = [self.latest and self.latest.of(part) for part in self.parts]
            futures = [
                self.executor.submit(_stage, packed, *each, end) for each in zip(self.parts, starts, strict=True)
            ]
            try:
                self.latest = Snapshot.join([future.result() for future in futures])
            finally:
                for future in futures:
                    future.cancel()
            length, k = (end - k) * max(1, min(16, STAGE_SECONDS / (time.perf_counter() - began))), end
            yield k

    def snapshot(self) -> Snapshot:
        return self.latest or Simulation(self.job).snapshot()


def _stage(packed: bytes, replicas: range, resume: Snapshot | None, end: int) -> Snapshot:
    return simulate(unpack(packed).until(end), replicas, resume=resume)
