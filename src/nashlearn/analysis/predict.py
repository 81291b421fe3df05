"""The exact mean squared residual of a linear learner in a quadratic game, with no simulation."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nashlearn.analysis.moments.recursion import MAX_DIMENSION, Moments, Residuals, is_linear
from nashlearn.core.errors import InputError
from nashlearn.core.text import as_text
from nashlearn.core.types import Floats, Integers
from nashlearn.engine.learn import prepare
from nashlearn.equilibria.affine import as_quadratic
from nashlearn.games.game import Game, as_game
from nashlearn.games.noise import Feedback, as_feedback, is_described
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.learners.learner import Learner

MAX_WORK = 1e12  # in the units of `Moments.work`: a quarter of an hour or so


@dataclass(frozen=True, repr=False, eq=False)
class Prediction:
    """What the mean over endlessly many replicas of `learn` would be. Where that overflows, it is infinite."""

    rounds: Integers
    mean_squared_residual: Floats
    time_average: Floats  # the mean of the former over every earlier round
    learner: Learner  # with every setting chosen
    rounding_error: Floats  # an estimate, for each mean squared residual
    notes: list[str] = field(default_factory=list)
    basis: str = "exact"  # or "rounded", if some figure has lost its digits; a note then says which

    @property
    def diverges(self) -> bool:
        return not np.isfinite(self.mean_squared_residual[-1])

    def summary(self) -> dict[str, str]:
        """The prediction in a few labelled lines."""
        first, last = self.mean_squared_residual[[0, -1]]
        lines = {"learner": repr(self.learner), "basis": self.basis}
        if self.diverges:
            overflow = self.rounds[np.argmax(np.isinf(self.mean_squared_residual))]
            return lines | {"mean squared residual": f"{first:.6g} at the start; DIVERGES by round {overflow:,}"}
        return lines | {
            "mean squared residual": f"{first:.6g} at the start, {last:.6g} after {self.rounds[-1]:,} rounds",
            "time average": f"{self.time_average[-1]:.6g}",
        }

    def __repr__(self) -> str:
        return as_text(self.summary() | ({"notes": " ".join(self.notes)} if self.notes else {}))


def predict(
    game: Game,
    learner: Learner | None = None,
    noise: Feedback | None = None,
    x0: Any = None,
    rounds: int = 10_000,
    replicas: int = 1,
    seed: int = 0,
    *,
    at: Any = None,
) -> Prediction:
    """E|v(x)|^2 at the rounds that `learn` would record, for a quadratic game without constraints.

    The arguments are those of `learn`. Whatever is left out is chosen as `learn` chooses it, and that choice is all
    that `replicas` and `seed` can affect.
    """
    quadratic = predictable(as_game(game), as_feedback(noise))
    job = prepare(game, learner, noise, x0, rounds, replicas, seed, at=at)
    learner = job.setup.learner
    if not learner.linear:
        raise _refusal(f"{learner} is not linear in its feedback, as SGD, Optimistic or MovingAnchor are")
    if not is_linear(learner):
        raise _refusal(f"{type(learner).__name__} has an update of its own, which is not known to be linear")
    moments = Moments(quadratic, job.setup.feedback, job.x0)
    if job.rounds > (most := int(MAX_WORK / moments.work(learner))):
        raise InputError(
            f"predict follows every round, and takes at most {most:,} for this game and learner. Ask for fewer, or "
            "use bound, which takes any number."
        )
    found = moments.residuals(learner, job.at)
    notes = [*job.notes, *_rounding_notes(found, job.at, moments.floor)]
    basis = "exact" if found.exact.all() else "rounded"
    return Prediction(job.at, np.maximum(found.values, 0.0), found.averages, learner, found.errors, notes, basis)


def _rounding_notes(found: Residuals, at: Integers, floor: float) -> list[str]:
    if (lost := at[~found.exact]).size:
        return [
            f"Rounding has taken the digits of {len(lost)} figures, from round {lost[0]:,} to round {lost[-1]:,}: "
            f"the last of them may be off by {found.errors[~found.exact][-1]:.1g}. The others are exact."
        ]
    if found.values[-1] < floor:
        return [f"A run rounds its actions, and so may stop falling near {floor:.0e}."]
    return []


def predictable(game: Game, noise: Feedback) -> QuadraticGame:
    """The game as a matrix, or the reason why its moments obey no closed recursion."""
    game.require_gradient()
    if game.space.constrained or game.shared is not None:
        raise _refusal("the game has action sets or shared limits, and projection is not linear")
    if game.random:
        raise _refusal("the game is random, and the variance of its draws is not known exactly")
    if noise.kind != "gradient":
        raise _refusal("payoffs are not linear in the actions")
    if not is_described(noise):
        raise _refusal(f"{type(noise).__name__} observes in a way of its own, whose moments are not known")
    if game.dimension > MAX_DIMENSION:
        raise _refusal(f"the game has {game.dimension:,} coordinates, and the limit is {MAX_DIMENSION:,}")
    if (quadratic := as_quadratic(game)) is None:
        raise _refusal("the game is not quadratic, as far as its code shows")
    return quadratic


def _refusal(reason: str) -> InputError:
    return InputError(f"There is no exact prediction: {reason}. Simulate it with learn, or use bound or plan.")
