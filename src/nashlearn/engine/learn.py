"""The main job: simulate many runs of a learner in a game."""

import contextlib
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import jax
import numpy as np

from nashlearn.compiler.callbacks import CALLBACKS
from nashlearn.core.checks import whole
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.core.pytree import in_float64
from nashlearn.core.shipping import as_executor
from nashlearn.engine.checkpoint import Checkpoint
from nashlearn.engine.conclusion import to_result
from nashlearn.engine.inherited import with_inherited_learner
from nashlearn.engine.job import Job
from nashlearn.engine.loop import Setup
from nashlearn.engine.progress import progress_bar
from nashlearn.engine.records import Wanted, build_records, recorded_rounds
from nashlearn.engine.remote import RemoteSimulation
from nashlearn.engine.result import Result
from nashlearn.engine.simulation import Simulation, allowed_cores
from nashlearn.engine.trail import landmark_rounds
from nashlearn.games.game import Game, Playable, as_game
from nashlearn.games.noise import Feedback, as_feedback
from nashlearn.games.priced import PricedFeedback, PricedGame
from nashlearn.games.scales import start_gradient
from nashlearn.learners.learner import Learner
from nashlearn.tuning.choice import choose

MAX_ROUNDS = 10**15


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a run. `result` holds the rounds played so far."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"Stopped after {result.rounds[-1]:,} rounds. This exception's .result holds them.")
        self.result = result


def learn(
    game: Playable,
    learner: Learner | None = None,
    noise: Feedback | None = None,
    x0: Any = None,
    rounds: int = 10_000,
    replicas: int = 1,
    seed: int = 0,
    checkpoint: PathLike | None = None,
    *,
    record: Wanted = (),
    at: Any = None,
    threads: int | None = None,
    executor: Any = None,
    progress: bool = True,
) -> Result:
    """Simulate independent runs of `learner` in `game`.

    Args:
        learner: Whatever is left out is chosen, and `result.notes` says what and why.
        noise: What players observe. None is the exact gradient.
        x0: The start. By default it lies inside the action sets.
        seed: A replica's path depends on the seed and its own number, not on threads, other replicas or records.
        checkpoint: A file that is saved every few seconds. Repeating the call resumes from it.
        record: What to record besides the squared residual: "time_average", "path", "average_action",
            "average_residual", and dictionaries {name: function of x}.
        at: The rounds to record, besides 0 and the last. By default 20 in each decade.
        threads: By default one for each core that the process may use.
        executor: A `concurrent.futures.Executor` or Dask client that runs the replicas in place of this process.
        progress: Whether a long run shows a bar in a terminal or notebook.
    """
    job = prepare(game, learner, noise, x0, rounds, replicas, seed, record=record, at=at)
    if checkpoint is not None:
        job = with_inherited_learner(job, learner, checkpoint)
    threads = allowed_cores() if threads is None else whole(threads, "threads", at_least=1)
    with progress_bar(job.rounds, "rounds", progress) as show:
        return run(job, checkpoint, threads, None if executor is None else as_executor(executor), show)


def run(
    job: Job,
    checkpoint: PathLike | None = None,
    threads: int = 1,
    executor: Executor | None = None,
    on_stage: Callable[[int], None] = lambda k: None,
) -> Result:
    """Run a prepared job to its end."""
    saved = None if checkpoint is None else Checkpoint(checkpoint, job)
    resume = saved.load() if saved else None
    simulation = RemoteSimulation(job, executor, resume) if executor else Simulation(job, resume=resume)
    interrupted = False
    try:
        with contextlib.closing(simulation.stages(threads)) as stages:
            for k in stages:
                on_stage(k)
                if saved and saved.due and k < job.rounds:
                    saved.save(simulation.snapshot())
    except KeyboardInterrupt:
        interrupted = True
    snapshot = simulation.snapshot()
    if saved:
        saved.save(snapshot)
    result = to_result(job, snapshot)
    if interrupted:
        raise Interrupted(result)
    if simulation.profile.operations & CALLBACKS and not job.setup.game.black_box:
        result.find_diagnosis()  # now, since the data behind a callback may change
    return result


@in_float64
def prepare(
    game: Playable,
    learner: Learner | None = None,
    noise: Feedback | None = None,
    x0: Any = None,
    rounds: int = 10_000,
    replicas: int = 1,
    seed: int = 0,
    *,
    record: Wanted = (),
    at: Any = None,
) -> Job:
    """Check the arguments of `learn`, and decide all that they leave open."""
    model, game = game, as_game(game)
    if learner is not None and not isinstance(learner, Learner):
        raise InputError(f"learner must be None or a learner such as SGD(0.1), not {learner!r}.")
    rounds = whole(rounds, "rounds", at_least=1, at_most=MAX_ROUNDS)
    replicas = whole(replicas, "replicas", at_least=1, at_most=2**31)
    seed = whole(seed, "seed", at_most=2**64 - 1)
    if noise is None and (learner.feedback == "payoff" if learner else game.payoffs_only):
        from nashlearn.games.payoffs import PayoffNoise

        noise = PayoffNoise(0.0)
    feedback, start = as_feedback(noise), game.space.start(x0)
    feedback.check(game)
    start_gradient(game, start)
    notes = game.caveats()
    if learner is None and feedback.kind == "gradient" and not isinstance(model, Game):
        learner = model.own_learner(rounds)
        notes += [f"Chose {learner}: the model's own learner, whose steps need no constants."] if learner else []
    if game.shared is not None:
        game, feedback = PricedGame(game, start), PricedFeedback(feedback)
        start = np.append(start, np.zeros(game.dimension - len(start)))
        notes.append(
            "Shared limits are learnt as prices, which picks the variational equilibrium: all players face the same "
            "prices. The priced game is in general not co-coercive, so no bound is claimed."
        )
    landmarks = landmark_rounds(rounds, game.dimension, on_default_grid=at is None)
    records, at = build_records(record, game, start), recorded_rounds(at, rounds)
    learner, reasons = choose(game, learner, feedback, start, rounds, seed)
    if learner.feedback != feedback.kind:
        raise InputError(f"{learner} learns from {learner.feedback}s, but noise {feedback} gives {feedback.kind}s.")
    setup = Setup(game, feedback, learner.placed(game), records)
    return Job(setup, start, at, replicas, seed, jax.default_backend() != "cpu", notes + reasons, landmarks)
