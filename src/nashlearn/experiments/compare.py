"""Several learners in one game, on the same noise and with the same amount of feedback."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

from nashlearn.applications.model import Model
from nashlearn.core.errors import InputError
from nashlearn.engine.records import Wanted
from nashlearn.experiments.comparison import Comparison
from nashlearn.games.game import Game, as_game
from nashlearn.games.noise import Feedback, FeedbackKind, as_feedback
from nashlearn.games.payoffs import PayoffNoise
from nashlearn.learners.learner import Learner
from nashlearn.learners.line_up import line_up

DEFAULT = "default"
Learners = Iterable[Learner | None] | Mapping[str, Learner | None]


def compare(
    game: Game | Model,
    learners: Learners | None = None,
    noise: Feedback | None = None,
    x0: Any = None,
    rounds: int = 10_000,
    replicas: int = 64,
    seed: int = 0,
    *,
    record: Wanted = (),
    at: Any = None,
    threads: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Run `learn` once for each learner. Replica i meets the same random draws under all of them.

    A round is one query of the game for every learner, so equal rounds are equal feedback. A learner that is refused
    is listed with the reason, and the rest go on. The other arguments are those of `learn`.

    Args:
        game: A game or a ready model, which then runs each learner as its own `learn` would.
        learners: A list, or a dictionary from labels to learners. None among them is the default choice.
            By default, the standard learners for this kind of feedback.
    """
    model = game if isinstance(game, Model) else Model(as_game(game))
    game, results, refused = model.game, {}, {}
    entries = labelled(standard_learners(game, noise) if learners is None else learners)
    if noise is None and (game.black_box or {each.feedback for each in entries.values() if each} == {"payoff"}):
        noise = PayoffNoise(0.0)
    settings = {"noise": noise, "x0": x0, "rounds": rounds, "replicas": replicas, "seed": seed, "record": record}
    for label, learner in entries.items():
        try:
            if noise is None and learner and learner.feedback == "payoff":  # `learn` would switch its feedback
                raise InputError("it learns from payoffs, and the others from gradients. Compare them separately.")
            _, results[label] = model.learn(learner=learner, **settings, at=at, threads=threads, progress=progress)
        except InputError as error:
            refused[label] = str(error)
    if results:
        return Comparison(results, refused)
    if len(reasons := set(refused.values())) == 1:
        raise InputError(*reasons)
    raise InputError("Every learner was refused. " + " ".join(f"{label}: {why}" for label, why in refused.items()))


def standard_learners(game: Game, noise: Feedback | None) -> dict[str, Learner | None]:
    """The default choice, and each method for this kind of feedback with the settings that it picks itself."""
    if game.black_box or as_feedback(noise).kind == "payoff":
        return {DEFAULT: None} | line_up(FeedbackKind.PAYOFF)
    return {DEFAULT: None} | line_up(FeedbackKind.GRADIENT)


def labelled(learners: Learners) -> dict[str, Learner | None]:
    """A list's learners are labelled by their method, or in full where two share one."""
    if isinstance(learners, str) or not isinstance(learners, Iterable) or not (given := _values(learners)):
        raise InputError("learners must be a list or dictionary of at least one learner, such as [SGD(), Halpern()].")
    for learner in given:
        if learner is not None and not isinstance(learner, Learner):
            raise InputError(f"Each learner must be None or a learner such as SGD(0.1), not {learner!r}.")
    labels = [str(label) for label in learners] if isinstance(learners, Mapping) else describe(given)
    return dict(zip(distinct(labels), given, strict=True))


def describe(learners: list[Learner | None]) -> list[str]:
    methods = [DEFAULT if learner is None else type(learner).__name__ for learner in learners]
    pairs = zip(learners, methods, strict=True)
    return [repr(learner) if learner and methods.count(method) > 1 else method for learner, method in pairs]


def distinct(labels: list[str]) -> list[str]:
    """Repeated labels are numbered, so that no learner takes the place of another."""
    unique: list[str] = []
    for label in labels:
        names = (label if number == 1 else f"{label} ({number})" for number in itertools.count(1))
        unique.append(next(name for name in names if name not in unique))
    return unique


def _values(learners: Learners) -> list[Learner | None]:
    return list(learners.values() if isinstance(learners, Mapping) else learners)
