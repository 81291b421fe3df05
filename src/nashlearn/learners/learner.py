"""The one interface of every learner, shared by the simulator and live players."""

from typing import Any, ClassVar, NamedTuple, Self

from jax import Array

from nashlearn.core.pytree import Pytree
from nashlearn.core.registry import Named
from nashlearn.core.types import Floats, Integers
from nashlearn.games.game import Game
from nashlearn.games.scales import Scales
from nashlearn.games.space import ActionSpace
from nashlearn.learners.scaled_steps import ScaledSteps
from nashlearn.learners.steps import as_steps


class Turn(NamedTuple):
    """What a learner may know in one round, besides its state and its feedback."""

    k: Array  # the round, from 0
    rates: Any  # this round's entry of `Learner.schedule`
    space: ActionSpace
    normals: Array  # `Learner.draws` standard normals of the learner's own


class Learner(Named, Pytree):
    """A rule that turns feedback into actions. One round is one `ask` and one `tell`.

    The methods are JAX code for one replica. A player's part of the result depends only on its own feedback.
    Fields named in `host` hold steps: they reach compiled code only through `schedule`.
    """

    steps: Any = None
    name_suffix: ClassVar[str] = "Learner"
    host: ClassVar[tuple[str, ...]] = ("steps",)
    feedback: ClassVar[str] = "gradient"
    linear: ClassVar[bool] = False  # without constraints, `ask` and `tell` are linear in the state and the feedback

    def __post_init__(self) -> None:
        self.assign(**{name: as_steps(getattr(self, name)) for name in self.host})

    @property
    def missing(self) -> list[str]:
        """The settings still to be chosen."""
        return ["steps"] if self.steps is None else []

    def complete(self, scales: Scales) -> Self:
        """This learner with its missing settings chosen."""
        raise NotImplementedError

    def scaled(self, factors: Floats, given: "Learner | None") -> Self:
        """With the steps of each coordinate multiplied by its factor. What the user set in `given` stays as it is."""
        if given is not None and given.steps is not None:
            return self
        return self.replace(steps=ScaledSteps(self.steps, factors))

    def placed(self, game: Game) -> Self:
        """This complete learner, checked against the game and ready for it."""
        return self.replace(**{name: steps.placed(game) for name in self.host if (steps := getattr(self, name))})

    def schedule(self, k: Integers) -> Any:
        """The rates of rounds k, in NumPy: a pytree of arrays with rounds on the first axis."""
        return self.steps(k)

    def draws(self, space: ActionSpace) -> int:
        """How many standard normals of its own the learner takes each round."""
        return 0

    def init(self, x0: Array, space: ActionSpace) -> Any:
        """The first state: any pytree of arrays, whose shapes and types then stay the same."""
        return x0

    def iterate(self, state: Any, space: ActionSpace) -> Array:
        """The current estimate of the equilibrium, which is what a run records."""
        return state

    def ask(self, state: Any, turn: Turn) -> Array:
        """The joint action to play."""
        return self.iterate(state, turn.space)

    def tell(self, state: Any, feedback: Array, turn: Turn) -> Any:
        """The next state."""
        raise NotImplementedError
