"""Judge a run: which replicas failed, and whether the rest converge."""

from typing import Any

import numpy as np

from nashlearn.core import netcdf
from nashlearn.core.checks import Floats, Integers
from nashlearn.engine.job import Job, Snapshot
from nashlearn.engine.result import Result, list_failures
from nashlearn.games.game import MEAN_SAMPLES
from nashlearn.games.noise import has_heavy_tails, totals
from nashlearn.games.scales import start_variance

CONVERGED, CLOSE = 1e-8, 1e-4  # of the first squared residual


def describe(job: Job) -> dict[str, Any]:
    """The settings as they are shown and saved."""
    setup = job.setup
    return {
        "game": repr(setup.game.original),
        "learner": repr(setup.learner),
        "noise": repr(setup.feedback),
        "heavy_tails": has_heavy_tails(setup.feedback),
        "rounds": job.rounds,
        "replicas": job.replicas,
        "seed": job.seed,
        "residual_step": vars(setup.records["squared_residual"])["step"] if setup.game.space.constrained else None,
        "noise_on_device": job.noise_on_device,
        "versions": netcdf.versions(),
    }


def to_result(job: Job, snapshot: Snapshot) -> Result:
    game, at = job.setup.game, snapshot.at
    records, actions = snapshot.records, snapshot.actions
    residual = records["squared_residual"]
    rounds, coordinates, was_nan = snapshot.failures.T.copy()
    status = np.where(rounds < 0, "ok", np.where(was_nan > 0, "undefined", "diverged")).astype("U16")

    v = game.gradient(job.x0)
    variance = start_variance(game, job.setup.feedback, job.x0, v)
    # Relative noise dies out, so it excuses no residual at the end.
    lasting = start_variance(game, job.setup.feedback, job.x0, 0 * v) if totals(job.setup.feedback)[2] else variance
    rounding = np.nansum((game.gradient(job.x0 * (1 + 1e-12)) - v) ** 2)  # a start at equilibrium stays this close
    undefined = (rounds < 0) & ~np.isfinite(residual[:, -1])  # a last action at which the gradient does not exist
    leaving = (rounds < 0) & _moving_away(at, residual, 100 * variance + rounding)
    status[leaving], status[undefined] = "moving away", "undefined"
    for replica in np.flatnonzero(leaving | undefined):
        blame = game.gradient(actions[replica]) if undefined[replica] else actions[replica] - job.x0
        rounds[replica], coordinates[replica] = at[-1], np.argmax(abs(blame))

    broken = (status == "diverged") | (status == "undefined")
    actions[broken] = np.nan
    for values in records.values():
        values[broken[:, None] & (at >= rounds[:, None])] = np.nan

    notes = list(job.notes)
    if game.sampled:
        notes.append(
            f"The game is random, so its residual is sampled: v is a mean of {MEAN_SAMPLES} fixed draws, and squared "
            f"residuals below about {variance / MEAN_SAMPLES:.1g} cannot be seen. mean= makes it exact."
        )
    if snapshot.round < job.rounds:
        notes.append(f"Interrupted after {snapshot.round:,} of {job.rounds:,} rounds.")
    players = game.original.players
    failures = list_failures(status, rounds, game.players.owners[coordinates], players)
    outcome = "failed" if failures else _trend(at, residual.mean(axis=0), lasting, rounding)
    return Result(
        at,
        records,
        actions[:, : players.dimension],
        status,
        failures,
        players,
        outcome,
        describe(job),
        notes,
        job.setup.learner,
    )


def _moving_away(at: Integers, residual: Floats, allowance: float) -> Any:
    """Worse than at the start by more than noise explains, and no better than in the first half of the run."""
    last = residual[:, -1]
    return (last > 1.001 * residual[:, 0] + allowance) & (last > 1.0001 * residual[:, at <= at[-1] / 2].max(axis=1))


def _trend(at: Integers, mean: Floats, variance: float, rounding: float) -> str:
    first, last, before = mean[0], mean[-1], mean[at <= at[-1] / 10][-1]
    attainable = 10 * variance / at[-1]  # no method does much better than the mean of all the noise
    if last <= max(CONVERGED * first, rounding, min(0.01 * variance, max(CLOSE * first, attainable))):
        return "converged"
    small, rising = last <= max(variance, CLOSE * first), last > max(first, 2 * mean[at <= at[-1] / 2].max())
    if last < (0.8 if small else 0.99) * before:
        return "converging"
    return "levelled off" if small and not rising else "not converging"
