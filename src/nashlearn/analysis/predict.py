"""The exact mean squared residual of a linear learner in a quadratic game, with no simulation."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.analysis.moments.exact import Moments, Residuals
from nashlearn.analysis.moments.requirements import MAX_WORK, predictable, require_linear
from nashlearn.analysis.verdicts import Basis
from nashlearn.core.errors import InputError
from nashlearn.core.text import as_text
from nashlearn.core.types import Floats, Integers
from nashlearn.engine.prepare import DEFAULT_ROUNDS, prepare
from nashlearn.games.game import Playable, as_game
from nashlearn.games.noise import Feedback, as_feedback
from nashlearn.learners.learner import Learner


@dataclass(frozen=True, repr=False, eq=False)
class Prediction:
    """What the mean over endlessly many replicas of `learn` would be. Where that overflows, it is infinite.

    Attributes:
        rounds: The rounds that `learn` would record.
        mean_squared_residual: $E|v(x)|^2$ at each of them.
        time_average: Its mean over every earlier round.
        learner: With every setting chosen.
        rounding_error: An estimate, for each mean squared residual.
        notes: What was chosen, and where rounding matters.
        basis: `"exact"`, or `"rounded"` if some figure may be off by more than 0.01%. A note then says which.
    """

    rounds: Integers
    mean_squared_residual: Floats
    time_average: Floats
    learner: Learner
    rounding_error: Floats
    notes: list[str] = field(default_factory=list)
    basis: Basis = Basis.EXACT

    @property
    def diverges(self) -> bool:
        """Whether the mean squared residual overflows by the last round."""
        return not np.isfinite(self.mean_squared_residual[-1])

    def summary(self) -> dict[str, str]:
        """The prediction in a few labelled lines."""
        first, last = self.mean_squared_residual[[0, -1]]
        lines = {"learner": repr(self.learner), "basis": str(self.basis)}
        if self.diverges:
            overflow = self.rounds[np.argmax(np.isinf(self.mean_squared_residual))]
            lines["mean squared residual"] = f"{first:.6g} at the start; DIVERGES by round {overflow:,}"
        else:
            lines["mean squared residual"] = f"{first:.6g} at the start, {last:.6g} after {self.rounds[-1]:,} rounds"
            lines["time average"] = f"{self.time_average[-1]:.6g}"
        return lines

    def __repr__(self) -> str:
        lines = self.summary()
        if self.notes:
            lines["notes"] = " ".join(self.notes)
        return as_text(lines)


def predict(
    game: Playable,
    learner: Learner | None = None,
    noise: Feedback | None = None,
    x0: ArrayLike | None = None,
    rounds: int = DEFAULT_ROUNDS,
    replicas: int = 1,
    seed: int = 0,
    *,
    at: ArrayLike | None = None,
) -> Prediction:
    r"""The exact mean squared residual of a run in a quadratic game, with no simulation and no sampling error.

    If $v(x) = Ax + b$ and the learner is linear, a round maps its state $s$ to $F_k s + f_k + G_k M$, where $M$ is the
    noise. So the mean and the covariance of the state follow

    $$m \leftarrow F_k m + f_k, \qquad C \leftarrow F_k C F_k^T + G_k \operatorname{Cov}(M) G_k^T,$$

    and from their parts for the action, $E|v(x)|^2 = |A m_x + b|^2 + \operatorname{tr}(A C_x A^T)$.

    The game need not be co-coercive. A round costs $O(n)$ if $A$ is symmetric or normal and all players have the same
    steps, and $O(n^3)$ otherwise. What is left out is chosen as `learn` chooses it.

    Args:
        game: Its gradient must be known to be affine. It may have up to 4,000 coordinates, but no action sets, shared
            limits or randomness of its own.
        learner: A linear one, such as `SGD`, `Optimistic`, `Extragradient`, `Halpern` or `MovingAnchor`.
        noise: None, or absolute, relative or affine noise.
        x0: The start.
        rounds: The length of the run.
        replicas: As for `learn`. It can affect only the choice of a learner.
        seed: Likewise.
        at: The rounds to give values for. By default those that `learn` records.

    Raises:
        InputError: If there is no exact prediction, or it would take a quarter of an hour or more.

    Examples:
        >>> game = nl.QuadraticGame([[-1]], [1])
        >>> prediction = nl.predict(game, nl.SGD(0.1), nl.AbsoluteNoise(1), rounds=1000)
        >>> round(float(prediction.mean_squared_residual[-1]), 4), prediction.basis  # 0.1 / (2 - 0.1)
        (0.0526, 'exact')
    """
    quadratic = predictable(as_game(game), as_feedback(noise))
    job = prepare(game, learner, noise, x0, rounds, replicas, seed, at=at)
    learner = job.setup.learner
    require_linear(learner)
    moments = Moments(quadratic, job.setup.feedback, job.x0)
    most_rounds = int(MAX_WORK / moments.work(learner))
    if job.rounds > most_rounds:
        raise InputError(
            f"predict follows every round, and takes at most {most_rounds:,} for this game and learner. Ask for fewer, "
            "or use bound, which takes any number."
        )

    found = moments.residuals(learner, job.at)
    return Prediction(
        rounds=job.at,
        mean_squared_residual=np.maximum(found.values, 0.0),
        time_average=found.averages,
        learner=learner,
        rounding_error=found.errors,
        notes=[*job.notes, *_rounding_notes(found, job.at, moments.floor)],
        basis=Basis.EXACT if found.exact.all() else Basis.ROUNDED,
    )


def _rounding_notes(found: Residuals, at: Integers, floor: float) -> list[str]:
    lost = at[~found.exact]
    if lost.size:
        last_error = found.errors[~found.exact][-1]
        return [
            f"Rounding has taken the digits of {len(lost)} figures, from round {lost[0]:,} to round {lost[-1]:,}: "
            f"the last of them may be off by {last_error:.1g}. The others are exact."
        ]
    if found.values[-1] < floor:
        return [f"A run rounds its actions, and so may stop falling near {floor:.0e}."]
    return []
