"""What every game offers, and games written as functions."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Protocol, TypedDict, Unpack

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import number, vector
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree, in_float64
from nashlearn.core.types import Floats
from nashlearn.games.limits import SharedLimits
from nashlearn.games.players import Players
from nashlearn.games.sets.groups import Actions
from nashlearn.games.space import ActionSpace

MEAN_SAMPLES = 4096


class Options(TypedDict, total=False):
    """What every constructor of a game also takes."""

    actions: Actions  # one set that every player has, or one for each
    shared: SharedLimits | None
    names: Sequence[Any] | None
    constant: float | None  # a co-coercivity constant known from the game's structure, taken on trust
    mean: "Game | None"  # for a random game, its expectation; without it residuals are estimated from samples


class Game(Pytree):
    """Players who each maximise a utility over their own part of the joint action x.

    A kind of game defines `draw_field` and, if it knows them, `draw_payoffs`. Those and `field` and `payoffs` are
    JAX code for one replica; `gradient` and `utilities` are their checked NumPy forms.
    """

    space: ActionSpace
    shared: SharedLimits | None
    constant: float | None
    mean: "Game | None"
    random: bool
    static: ClassVar[tuple[str, ...]] = ("random",)
    host: ClassVar[tuple[str, ...]] = ("constant",)
    utilities_are_costs: ClassVar[bool] = False  # whether each is minus a whole cost, so that its size means something
    black_box: ClassVar[bool] = False  # whether it has payoffs but no derivatives

    def __init__(self, sizes: Any, *, random: bool = False, **options: Unpack[Options]) -> None:
        for name in options.keys() - Options.__annotations__.keys():
            raise InputError(f"A game has no option {name!r}. The options are {', '.join(Options.__annotations__)}.")
        players = Players(sizes, options.get("names"))
        shared, constant, mean = options.get("shared"), options.get("constant"), options.get("mean")
        if shared is not None:
            if not isinstance(shared, SharedLimits):
                raise InputError("shared must be SharedLimits(A, b).")
            shared.check(players.dimension)
        if mean is not None and not (random and isinstance(mean, Game) and mean.players == players):
            raise InputError("mean is for a random game, and must be a game with the same sizes.")
        self.assign(
            space=ActionSpace.of(players, options.get("actions")),
            shared=shared,
            constant=None if constant is None else number(constant, "constant", above=0),
            mean=mean,
            random=random,
        )

    @staticmethod
    def from_utilities(
        utilities: Callable[..., Any] | Sequence[Callable[..., Any]], sizes: Any, **options: Unpack[Options]
    ) -> "Game":
        """From a function of x that gives one utility for each player, or a list of one function of x each.

        `sizes` lists each player's number of coordinates. A function of (x, key) makes the game random. One that JAX
        cannot follow makes a black box, as `from_black_box` does.
        """
        from nashlearn.games.functions import utility_game

        return utility_game(utilities, sizes, **options)

    @staticmethod
    def from_black_box(
        payoffs: Callable[..., Any] | Sequence[Callable[..., Any]], sizes: Any, **options: Unpack[Options]
    ) -> "Game":
        """From plain Python that gives one payoff for each player, or a list of one function each.

        It gets feasible actions as NumPy float64, one call at a time, and may be random. A function of (x, rng) also
        gets a NumPy generator that follows the run's seed. Only learning from payoffs works on such a game.
        """
        from nashlearn.games.black_box import BlackBoxGame

        return BlackBoxGame(payoffs, sizes, **options)

    @staticmethod
    def from_gradient(gradient: Callable[..., Any], sizes: Any, **options: Unpack[Options]) -> "Game":
        """From v(x), which stacks each player's derivative in its own action."""
        from nashlearn.games.functions import GradientGame

        return GradientGame(gradient, sizes, **options)

    @staticmethod
    def from_potential(potential: Callable[..., Any], sizes: Any, **options: Unpack[Options]) -> "Game":
        """From one function of x that every player maximises."""
        from nashlearn.games.functions import PotentialGame

        return PotentialGame(potential, sizes, **options)

    @property
    def players(self) -> Players:
        return self.space.players

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(self.players.sizes.tolist())

    @property
    def names(self) -> tuple[str, ...] | None:
        return self.players.names

    @property
    def dimension(self) -> int:
        return self.players.dimension

    @property
    def original(self) -> "Game":
        """The game as the user wrote it. Its action is the first part of this one's."""
        return self

    @property
    def sampled(self) -> bool:
        """Whether `field` and `payoffs` are averages over a fixed sample rather than exact."""
        return self.random and self.mean is None

    @property
    def payoffs_only(self) -> bool:
        """Whether it was meant to be learnt from payoffs. A utility that JAX cannot follow may just be a slip."""
        return False

    def caveats(self) -> list[str]:
        """What limits the results of this game, for their notes."""
        return []

    def require_gradient(self) -> None:
        """Refuse work that needs derivatives, if the game has none."""

    def raise_pending(self) -> None:
        """Raise any exception that a user's function raised while compiled code was running."""

    def draw_field(self, x: Array, key: Array | None) -> Array:
        """v(x) as the players see it in one round. `key` is None unless the game is random."""
        raise NotImplementedError

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        """Each player's utility in one round."""
        raise InputError("This game was given by its gradient, so it has no payoffs. Use Game.from_utilities.")

    def field(self, x: Array) -> Array:
        """v(x), free of randomness."""
        return self._expected(self.draw_field, x) if self.mean is None else self.mean.field(x)

    def payoffs(self, x: Array) -> Array:
        """Each player's utility, free of randomness."""
        return self._expected(self.draw_payoffs, x)

    def _expected(self, draw: Callable[[Array, Array | None], Array], x: Array) -> Array:
        if not self.random:
            return draw(x, None)
        keys = jax.random.split(jax.random.key(0, impl="threefry2x32"), MEAN_SAMPLES)
        total = jnp.zeros(jax.eval_shape(draw, x, keys[0]).shape)
        return jax.lax.scan(lambda total, key: (total + draw(x, key), None), total, keys)[0] / MEAN_SAMPLES

    @in_float64
    def gradient(self, x: Any) -> Floats:
        """v(x): each player's derivative of its utility in its own action."""
        return np.array(compiled_field(self, vector(x, "x", self.dimension)))

    @in_float64
    def utilities(self, x: Any) -> Floats:
        """Each player's utility at x."""
        return np.array(_payoffs(self, vector(x, "x", self.dimension)))

    def __repr__(self) -> str:
        traits = {"constrained": self.space.constrained, "shared limits": self.shared, "random": self.random}
        details = "".join(f", {trait}" for trait, holds in traits.items() if holds)
        return f"{type(self).__name__}({len(self.players):,} players, {self.dimension:,} coordinates{details})"


class HasGame(Protocol):
    """A ready model."""

    def fixed_game(self) -> Game: ...

    def own_learner(self, rounds: int) -> Any: ...


Playable = Game | HasGame


def as_game(given: Any) -> Game:
    """A game, or the game of a ready model."""
    game = given.fixed_game() if hasattr(given, "fixed_game") else given
    if not isinstance(game, Game):
        raise InputError(f"game must be a Game, such as Game.from_utilities(...), not {type(game).__name__}.")
    return game


compiled_field = jax.jit(lambda game, x: game.field(x))
_payoffs = jax.jit(lambda game, x: game.payoffs(x))
