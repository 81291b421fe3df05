"""The moving anchor: gradient play with a growing pull towards a weighted mean of past actions."""

import math
from typing import Any, ClassVar, Self

import numpy as np
from jax import Array

from nashlearn.core.types import Floats, Integers
from nashlearn.games.scales import Scales
from nashlearn.games.space import ActionSpace
from nashlearn.learners.halpern import Anchored
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.scaled_steps import ScaledSteps
from nashlearn.learners.steps import GeometricSteps, Steps, eased


class MovingAnchor(Learner):
    """x <- project(x + step * (feedback + pull * (anchor - x))), anchor += (1 - pull / next pull) * (x - anchor).

    `pull` takes the same forms as `steps`. While it falls the anchor stays where it is. The default schedule needs
    the number of rounds, T, and brings the mean squared residual of any co-coercive game to O(log^3 T / T).
    """

    pull: Any = None
    host: ClassVar = ("steps", "pull")
    linear: ClassVar = True

    @property
    def missing(self) -> list[str]:
        return [name for name in self.host if getattr(self, name) is None]

    def schedule(self, k: Integers) -> tuple[Any, Any, Any]:
        pull, following = self.pull(k), self.pull(k + 1)
        return self.steps(k), pull, np.maximum(following - pull, 0) / np.where(following > 0, following, 1)

    def init(self, x0: Array, space: ActionSpace) -> Anchored:
        return Anchored(x0, x0)

    def iterate(self, state: Anchored, space: ActionSpace) -> Array:
        return state.x

    def tell(self, state: Anchored, feedback: Array, turn: Turn) -> Anchored:
        (x, anchor), (step, pull, follow) = state, turn.rates
        x = turn.space.project(x + step * (feedback + pull * (anchor - x)))
        return Anchored(x, anchor + follow * (x - anchor))

    def scaled(self, factors: Floats, given: Learner | None) -> Self:
        if given is not None and len(given.missing) < len(self.host):  # one setting was matched to the other
            return self
        return self.replace(steps=ScaledSteps(self.steps, factors), pull=ScaledSteps(self.pull, 1 / factors))

    def complete(self, scales: Scales) -> Self:
        if self.steps is not None:
            return self.replace(pull=self.pull or _matching_pull(self.steps, scales.rounds))
        # Where noise grows with x, a long first step lets the iterate wander along the equilibria.
        first = min(scales.stable_step / 2, (3 if scales.growth else 10) * scales.balanced_step)
        last = min(20 * scales.constant / scales.rounds, first / math.e)
        steps, pull = geometric_schedule(first, last, scales.rounds)
        if self.pull is not None:
            k = np.linspace(0, scales.rounds, 100).astype(np.int64)
            steps = steps.replace(first=first / max(1.0, 2 * float((steps(k) * self.pull(k).T).max())))
        return self.replace(steps=eased(steps, scales.stable_step, scales), pull=self.pull or pull)


def geometric_schedule(first: float, last: float, rounds: int) -> tuple[GeometricSteps, GeometricSteps]:
    """Steps that fall from `first` to `last`, and the pull that grows as they fall."""
    rate = math.log(first / last) / max(rounds, 10)  # in shorter runs the pull would overshoot the anchor
    return GeometricSteps(first, rate), GeometricSteps(2 * rate / first, -rate)


def _matching_pull(steps: Steps, rounds: int) -> GeometricSteps:
    """The pull of the geometric schedule that resembles `steps` in the middle of the run."""
    early, middle = (float(np.max(steps(np.int64(k)))) for k in (rounds // 4, rounds // 2))
    fall = max(4 * math.log(early / middle), 1.0) if early and middle else 1.0
    first = (middle or float(np.max(steps(np.int64(0)))) or 1.0) * math.exp(fall / 2)
    return geometric_schedule(first, first * math.exp(-fall), rounds)[1]
