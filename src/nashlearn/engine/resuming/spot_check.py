"""Test a checkpoint by playing a little of its run again, where digests cannot tell whether it is the same run."""

from dataclasses import replace

import numpy as np

from nashlearn.engine.job import FAILED_ROUND, Job, Snapshot
from nashlearn.engine.simulation.growing import GrowingSimulation
from nashlearn.engine.simulation.local import Simulation, simulate
from nashlearn.engine.simulation.profile import profile_of
from nashlearn.engine.simulation.tiling import Tiling

REPLAYED_ROUNDS = 256  # few enough that rounding, which differs between versions, has not yet grown
AGREEMENT = 1e-4  # of replayed residuals; the noise is drawn in float32, and rounds by processor


def ends_alike(job: Job, saved: Snapshot) -> bool:
    """Whether the job's game gives the saved residuals at the saved state."""
    if saved.growth is not None:
        if saved.round in saved.growth.rounds[: saved.growth.searches]:
            return True  # those residuals belong to the game before that round's search, which is gone
        job = job.in_game(saved.growth.model.game)
    replicas = _first_tile(job)
    saved = saved.of(replicas)
    reread = Simulation(replace(job, at=saved.at), replicas, saved).snapshot()
    return _agree(reread, saved)


def starts_alike(job: Job, saved: Snapshot) -> bool:
    """Whether the job gives the saved residuals over its first rounds."""
    early = replace(job, at=saved.at[saved.at <= REPLAYED_ROUNDS])
    if job.growth is None:
        replicas = _first_tile(job)
        return _agree(simulate(early, replicas), saved.of(replicas))

    # A search reads every replica, so all of them are played.
    searches = job.growth.rounds[job.growth.rounds < early.rounds]
    early = replace(early, growth=replace(job.growth, rounds=searches))
    simulation = GrowingSimulation(early, lambda fixed, start: Simulation(fixed, resume=start))
    for _ in simulation.stages():
        pass
    return _agree(simulation.snapshot(), saved)


def _first_tile(job: Job) -> range:
    width = Tiling.of(job, profile_of(job.setup)).width
    return range(min(job.replicas, width))


def _agree(ours: Snapshot, saved: Snapshot) -> bool:
    """Whether the residuals are the same, in the rounds that ours has and before any failure."""
    residuals = np.sqrt(ours.records["squared_residual"])
    expected = np.sqrt(saved.records["squared_residual"][:, : len(ours.at)])
    at_start = np.nan_to_num(expected[:, :1], posinf=0)
    rounding = AGREEMENT**2 * at_start  # all that is left of a residual that has converged
    close = np.isclose(residuals, expected, rtol=AGREEMENT, atol=rounding, equal_nan=True)
    after_failure = saved.broken[:, None] & (ours.at >= saved.failures[:, FAILED_ROUND, None])
    return bool((close | after_failure).all())
