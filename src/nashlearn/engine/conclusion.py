"""Turn the end of a run into its result. The judging waits until it is asked for, so that `learn` stays fast."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from nashlearn.core import netcdf
from nashlearn.core.deferred import Deferred
from nashlearn.core.pytree import in_float64
from nashlearn.core.types import Floats
from nashlearn.engine.job import Job, Snapshot
from nashlearn.engine.outcomes.failures import Failure, Status, list_failures
from nashlearn.engine.outcomes.outcome import Diagnosis, Outcome
from nashlearn.engine.result import Result
from nashlearn.games.black_box import BlackBoxGame
from nashlearn.games.game import MEAN_SAMPLES
from nashlearn.games.noise import has_heavy_tails
from nashlearn.tuning.at_start import start_variance

if TYPE_CHECKING:
    from nashlearn.engine.outcomes.finished_run import FinishedRun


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


def to_result(job: Job, snapshot: Snapshot, savings: Callable[[Floats], Floats] | None = None) -> Result:
    """A model may give `savings`, from an action to the share of its cost that each player could save."""
    ending = _Ending(job, snapshot, savings)
    for failure in ending.breakdowns:
        snapshot.actions[failure.replica] = np.nan
        for values in snapshot.records.values():
            values[failure.replica, snapshot.at >= failure.round] = np.nan
    players = job.setup.game.original.players
    return Result(
        rounds=snapshot.at,
        records=snapshot.records,
        actions=snapshot.actions[:, : players.dimension],
        survivors=ending.survivors,
        players=players,
        settings=describe(job),
        notes=_notes(job, snapshot),
        learner=job.setup.learner,
        find_failures=Deferred(lambda: ending.failures),
        find_diagnosis=Deferred(ending.diagnosis),
    )


def _notes(job: Job, snapshot: Snapshot) -> list[str]:
    game, notes = job.setup.game, list(job.notes)
    if game.sampled:
        variance = start_variance(game, job.setup.feedback, job.x0, game.gradient(job.x0))
        notes.append(
            f"The game is random, so its residual is sampled: v is a mean of {MEAN_SAMPLES} fixed draws, and squared "
            f"residuals below about {variance / MEAN_SAMPLES:.1g} cannot be seen. mean= makes it exact."
        )
    if snapshot.round < job.rounds:
        notes.append(f"Interrupted after {snapshot.round:,} of {job.rounds:,} rounds.")
    return notes


class _Ending:
    """Keeps its own copy of all that the judging needs, since the user may change the result or the game meanwhile."""

    def __init__(self, job: Job, snapshot: Snapshot, savings: Callable[[Floats], Floats] | None) -> None:
        self.job = job
        self.savings = savings
        self.round = snapshot.round
        self.trail = snapshot.trail
        self.breakdowns = _breakdowns(job, snapshot)
        self.survivors = np.ones(len(snapshot.actions), bool)
        self.survivors[[failure.replica for failure in self.breakdowns]] = False
        self.ends = snapshot.actions[self.survivors]
        game = job.setup.game
        self.game = game.frozen() if isinstance(game, BlackBoxGame) else game

    @functools.cached_property
    def run(self) -> "FinishedRun":
        from nashlearn.engine.outcomes.finished_run import FinishedRun

        rounds = sorted(k for k in self.trail if k < self.round)
        watched = min((len(self.trail[k]) for k in rounds), default=1)
        kept = np.flatnonzero(self.survivors[:watched])
        if not kept.size:
            rounds, kept = [], np.zeros(1, int)
        last = self.ends[: len(kept)]
        trail = np.array([np.broadcast_to(self.job.x0, last.shape), *(self.trail[k][kept] for k in rounds), last])
        setup = self.job.setup
        random = any(setup.draws) or self.game.random or self.game.black_box
        times = np.array([0, *rounds, self.round])
        return FinishedRun(
            self.game, setup.feedback, setup.learner, self.job.first_rates, self.ends, times, trail, random
        )

    @functools.cached_property
    @in_float64
    @np.errstate(all="ignore")  # the last actions may be huge
    def failures(self) -> list[Failure]:
        from nashlearn.engine.outcomes.diagnose import moving_away

        if not self.survivors.any():
            return self.breakdowns
        replicas = np.flatnonzero(self.survivors).tolist()
        players = self.game.original.players
        leaving = [
            Failure(replicas[row], Status.MOVING_AWAY, self.round, owner, players.label(owner))
            for row, owner in moving_away(self.run).items()
        ]
        return sorted(self.breakdowns + leaving, key=lambda failure: failure.replica)

    @in_float64
    def diagnosis(self) -> Diagnosis:
        from nashlearn.engine.outcomes.diagnose import diagnose, distances

        if not self.failures:
            return diagnose(self.run, self.savings)
        distance = np.full(len(self.survivors), np.nan)
        if self.survivors.any() and self.savings is None:
            distance[self.survivors] = distances(self.run)
        first = min(self.failures, key=lambda failure: failure.round)
        advice = "Try smaller steps, bound the actions with actions=, and see what certify says."
        return Diagnosis(Outcome.FAILED, distance, f"The first to fail: {first}. {advice}")


def _breakdowns(job: Job, snapshot: Snapshot) -> list[Failure]:
    """The replicas that diverged or became undefined."""
    game = job.setup.game
    rounds, coordinates, was_nan = snapshot.failures.T.copy()
    status = np.where(rounds < 0, "ok", np.where(was_nan > 0, "undefined", "diverged"))
    no_gradient = (rounds < 0) & ~np.isfinite(snapshot.records["squared_residual"][:, -1])
    for replica in np.flatnonzero(no_gradient):
        status[replica] = "undefined"
        rounds[replica] = snapshot.round
        coordinates[replica] = np.argmax(abs(game.gradient(snapshot.actions[replica])))
    return list_failures(status, rounds, game.players.owners[coordinates], game.original.players)
