"""The short forms in which users give steps: a number, a function of k, or a list with an entry for each player."""

from collections.abc import Callable, Sequence
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.core.checks import number
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Setting
from nashlearn.core.types import Floats, Integers
from nashlearn.games.game import Game
from nashlearn.learners.steps.base import Rounds, Steps, require_usable

MOST_SHOWN = 6  # entries by player that a repr lists, so that it fits on a line

StepFunction: TypeAlias = Callable[..., ArrayLike]
StepsLike: TypeAlias = Steps | ArrayLike | StepFunction | Sequence[Steps | float | StepFunction]
"""What users may give as steps: a schedule, a number, a function of k, or a list with one of these for each player."""
StepsSetting: TypeAlias = Setting[StepsLike | None, Steps]


class ConstantSteps(Steps, listed=False):
    r"""$\beta_k = \text{size}$, which is what a number given as steps becomes.

    Constant steps converge fastest where the noise vanishes at the equilibrium. Other noise keeps play moving about it.
    """

    size: float

    def __post_init__(self) -> None:
        self.assign(size=number(self.size, "The step", above=0))

    def __call__(self, k: Rounds) -> Floats:
        return np.full(np.shape(k), self.size)[()]

    def __repr__(self) -> str:
        return f"{self.size:.6g}"


class FunctionSteps(Steps, listed=False):
    r"""$\beta_k = \text{function}(k)$, which is what a function given as steps becomes.

    The function gets an array of rounds if it can take one, and otherwise one round at a time.
    """

    function: StepFunction
    static: ClassVar = ("function",)

    def __call__(self, k: Rounds) -> Floats:
        rounds = np.atleast_1d(k)
        steps = self._all_at_once(rounds)
        if steps is None:
            steps = np.array([self._at(each) for each in rounds.tolist()])
        require_usable(steps, rounds, "The step function")
        return steps.reshape(np.shape(k))[()]

    def _all_at_once(self, rounds: Integers | Floats) -> Floats | None:
        """None if the function cannot take an array."""
        try:
            with np.errstate(all="ignore"):  # floats, because k**2 would overflow integers silently
                steps = np.array(self.function(rounds.astype(float)), dtype=float)
        except Exception:  # written for one number, with `if` or `math`
            return None
        if steps.shape == rounds.shape:
            return steps
        # One number for many rounds is a constant step, or else the function has reduced them, as np.max(k) does.
        ends = (*rounds[:1], *rounds[-1:])
        if steps.size == 1 and all(self._at(int(k)) == steps for k in ends):
            return np.full(rounds.shape, steps.item())
        return None

    def _at(self, k: int) -> float:
        try:
            return float(self.function(k))  # type: ignore[arg-type]
        except Exception as error:
            raise InputError(f"The step function failed at k = {k}: {type(error).__name__}: {error}") from error

    def __repr__(self) -> str:
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"<function {name}>"


class PlayerSteps(Steps, listed=False):
    """A schedule for each player, which is what a list given as steps becomes.

    The prices of shared limits take the least of the players' steps.

    Attributes:
        each: The players' schedules.
        owners: The player of each coordinate, once the steps are placed in a game.
    """

    each: Setting[Sequence[StepsLike], list[Steps]]
    owners: Integers | None = None

    def __post_init__(self) -> None:
        self.assign(each=[one_schedule(each, "The entry for each player") for each in self.each])

    @property
    def by_player(self) -> bool:
        return True

    def placed(self, game: Game) -> Steps:
        count = len(game.original.players)
        if len(self.each) != count:
            raise InputError(f"steps lists {len(self.each)} entries for {count} players. Give one, or one for each.")
        return self.replace(owners=game.players.owners)

    def __call__(self, k: Rounds) -> Floats:
        steps = np.stack([each(k) for each in self.each], axis=-1)
        if self.owners is None:
            return steps
        for_prices = steps.min(axis=-1, keepdims=True)
        return np.append(steps, for_prices, axis=-1)[..., self.owners]

    def __repr__(self) -> str:
        if len(self.each) > MOST_SHOWN:
            return f"[{self.each[0]}, ... for {len(self.each):,} players]"
        return repr(self.each)


def as_steps(steps: StepsLike | None) -> Steps | None:
    """Steps from any form that a user may give. None, for steps that are left out, stays None."""
    if steps is None or isinstance(steps, Steps):
        return steps
    if isinstance(steps, list | tuple) or getattr(steps, "ndim", 0) > 0:
        return PlayerSteps(list(steps))  # type: ignore[arg-type]
    if callable(steps):
        return FunctionSteps(steps)
    return ConstantSteps(steps)  # type: ignore[arg-type]  # it refuses all but a number


def one_schedule(given: StepsLike | None, name: str) -> Steps:
    """`as_steps`, where all players must have the same step."""
    steps = as_steps(given)
    if steps is None or steps.by_player:
        raise InputError(f"{name} must be a number, a function or a schedule, with one step for each round.")
    return steps
