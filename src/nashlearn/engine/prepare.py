"""Check the arguments of `learn`, and decide all that they leave open."""

from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.compiler import xla
from nashlearn.core.arrays import in_float64
from nashlearn.core.checks import MAX_ROUNDS, whole
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.engine.growth import Growing, Growth, RunSettings
from nashlearn.engine.job import Job
from nashlearn.engine.records import Wanted, build_records, recorded_rounds
from nashlearn.engine.setup import Setup
from nashlearn.engine.trail import landmark_rounds
from nashlearn.games.game import Game, Playable, as_game
from nashlearn.games.noise import Feedback, FeedbackKind, as_feedback
from nashlearn.games.payoffs import PayoffNoise
from nashlearn.games.priced import PricedFeedback, PricedGame
from nashlearn.games.scales import start_gradient
from nashlearn.learners.learner import Learner
from nashlearn.numerics.philox import MAX_SEED
from nashlearn.tuning.choice import choose

DEFAULT_ROUNDS = 10_000
MAX_REPLICAS = 2**31  # a replica's number is one 32-bit word in the address of its noise

PRICES_NOTE = (
    "Shared limits are learnt as prices, which picks the variational equilibrium: all players face the same "
    "prices. The priced game is in general not co-coercive, so no bound is claimed."
)


@runtime_checkable
class HasOwnLearner(Protocol):
    """A ready model, which may bring a learner that suits it."""

    def own_learner(self, rounds: int) -> Learner | None: ...


@in_float64
def prepare(
    game: Playable,
    learner: Learner | None = None,
    noise: Feedback | None = None,
    x0: ArrayLike | None = None,
    rounds: int = DEFAULT_ROUNDS,
    replicas: int = 1,
    seed: int = 0,
    *,
    record: Wanted = (),
    at: ArrayLike | None = None,
) -> Job:
    """The job that these arguments of `learn` ask for. It plays no rounds, apart from the pilot runs of a choice."""
    model = game
    game = model.game if isinstance(model, Growing) else as_game(model)
    if learner is not None and not isinstance(learner, Learner):
        raise InputError(f"learner must be None or a learner such as SGD(0.1), not {learner!r}.")
    rounds = whole(rounds, "rounds", at_least=1, at_most=MAX_ROUNDS)
    replicas = whole(replicas, "replicas", at_least=1, at_most=MAX_REPLICAS)
    seed = whole(seed, "seed", at_most=MAX_SEED)

    growth = None
    model_reasons = []
    notes = game.caveats()
    if isinstance(model, Growing):
        learner, noise, x0, _ = model.own_settings(RunSettings(learner, noise, x0, rounds))
        growth = Growth.at_start(model, game.space.start(x0), rounds)
        game = growth.model.game
        notes = []  # the caveats of the game at the start no longer hold at the end

    feedback = _feedback(game, learner, noise)
    start = game.space.start(x0)
    feedback.check(game)
    start_gradient(game, start)  # refuses a start at which the game is undefined
    if learner is None and feedback.kind == FeedbackKind.GRADIENT and isinstance(model, HasOwnLearner):
        learner = model.own_learner(rounds)
        if learner is not None:
            model_reasons = [f"Chose {learner}: the model's own learner, whose steps need no constants."]
            notes += model_reasons

    if game.shared is not None:
        game, feedback, start = _with_prices(game, feedback, start)
        notes.append(PRICES_NOTE)

    records = build_records(record, game, start)
    recorded = recorded_rounds(at, rounds)
    learner, reasons = choose(game, learner, feedback, start, rounds, seed)
    learner.check_space(game.space)
    if learner.feedback != feedback.kind:
        raise InputError(f"{learner} learns from {learner.feedback}s, but noise {feedback} gives {feedback.kind}s.")
    return Job(
        setup=Setup(game, feedback, learner.placed(game), records),
        x0=start,
        at=recorded,
        replicas=replicas,
        seed=seed,
        noise_on_device=not xla.on_cpu(),
        notes=notes + reasons,
        choice_notes=model_reasons + reasons,
        landmarks=landmark_rounds(rounds, game.dimension, on_default_grid=at is None),
        growth=growth,
    )


def _with_prices(game: Game, feedback: Feedback, start: Floats) -> tuple[Game, Feedback, Floats]:
    """With one more player, who charges for the shared limits and starts at no charge."""
    priced = PricedGame(game, start)
    prices = np.zeros(priced.dimension - game.dimension)
    return priced, PricedFeedback(feedback), np.append(start, prices)


def _feedback(game: Game, learner: Learner | None, noise: Feedback | None) -> Feedback:
    """Without noise, the players see the exact payoffs if they learn from those, and else the exact gradient."""
    from_payoffs = game.payoffs_only if learner is None else learner.feedback == FeedbackKind.PAYOFF
    if noise is None and from_payoffs:
        return PayoffNoise(0.0)
    return as_feedback(noise)
