"""Learning from payoffs alone: play near the current action, and estimate the gradient from what comes back."""

from dataclasses import KW_ONLY, field
from typing import Any, ClassVar, NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import number, whole
from nashlearn.core.errors import InputError
from nashlearn.core.types import Integers
from nashlearn.games.game import Game
from nashlearn.games.probes import Probe, cycle_length, orthogonal_signs, probe
from nashlearn.games.scales import Scales
from nashlearn.games.space import ActionSpace
from nashlearn.games.view import PlayerView
from nashlearn.learners.learner import Learner, Turn
from nashlearn.learners.scaled_steps import own_part, positive_factors

PROBES = ("orthogonal", "residual", "one-point")


class Probing(NamedTuple):
    x: Array
    memory: Any  # orthogonal: the cycle's estimate so far; residual: the last payoffs, and 1 once there are any


class PayoffLearner(Learner):
    """Play x + radius * signs, and then x <- project(x + step * payoff * signs / radius). Every play is feasible.

    Args:
        radius: How far each coordinate is moved. It takes the same forms as `steps`.
        probes: "one-point" draws the signs at random. "residual" also subtracts the last payoff. "orthogonal" follows
            the rows of a Hadamard matrix and their negatives, and steps once a cycle, with the mean estimate and the
            step of the cycle's last round; the other players' probes then cancel.
        longest_move: The farthest that a player's x moves in one step: one number, or its player's for each
            coordinate. There is no limit if `steps` is given alone.
        dimension: The number of coordinates of all players, which a live player needs for orthogonal probes.
    """

    radius: Any = None
    probes: str | None = None
    _: KW_ONLY
    longest_move: Any = None
    dimension: int | None = None
    index: int = field(default=0, init=False)
    host: ClassVar = ("steps", "radius")
    static: ClassVar = ("probes",)
    feedback: ClassVar = "payoff"

    def __post_init__(self) -> None:
        if self.probes is not None and self.probes not in PROBES:
            raise InputError(f"probes must be one of {', '.join(map(repr, PROBES))}, not {self.probes!r}.")
        if np.ndim(self.longest_move):
            self.assign(longest_move=positive_factors(self.longest_move, "longest_move"))
        elif self.longest_move is not None:
            self.assign(longest_move=number(self.longest_move, "longest_move", above=0))
        if self.dimension is not None:
            self.assign(dimension=whole(self.dimension, "dimension", at_least=1))
        if isinstance(self.radius, int | float):
            number(self.radius, "radius", above=0)
        super().__post_init__()

    @property
    def missing(self) -> list[str]:
        return [name for name in ("steps", "radius", "probes") if getattr(self, name) is None]

    def complete(self, scales: Scales) -> Self:
        raise InputError("PayoffLearner learns from payoffs. Give it noise=PayoffNoise(sigma), or no noise.")

    def placed(self, game: Game) -> Self:
        learner = super().placed(game)
        if np.ndim(self.longest_move):
            learner = learner.replace(longest_move=own_part(self.longest_move, game))
        if self.probes != "orthogonal":
            return learner
        if not isinstance(game, PlayerView):
            return learner.replace(index=0, dimension=game.dimension)
        index, dimension = game.agreed_index(), game.joint_dimension or self.dimension
        if dimension is None or index + game.dimension > dimension:
            raise InputError(
                "Orthogonal probes need dimension=, the number of coordinates of all players together, which sets the "
                f"length of their cycle. For this player it is at least {index + game.dimension}."
            )
        return learner.replace(index=index, dimension=dimension)

    def schedule(self, k: Integers) -> tuple[Any, ...]:
        """The step, the radius, the place in the cycle, and whether the cycle ends."""
        cycle = cycle_length(self.dimension or 1) if self.probes == "orthogonal" else 1
        play = k % cycle
        return self.steps(k) / cycle, self.radius(k - play), play, np.equal(play, cycle - 1)

    def draws(self, space: ActionSpace) -> int:
        return 0 if self.probes == "orthogonal" else space.players.dimension

    def init(self, x0: Array, space: ActionSpace) -> Probing:
        nothing = jnp.zeros(len(space.players))
        return Probing(x0, {"orthogonal": jnp.zeros_like(x0), "residual": (nothing, nothing)}.get(str(self.probes)))

    def iterate(self, state: Probing, space: ActionSpace) -> Array:
        return state.x

    def ask(self, state: Probing, turn: Turn) -> Array:
        centre, move, _ = self._probe(state, turn)
        return centre + move

    def tell(self, state: Probing, feedback: Array, turn: Turn) -> Probing:
        (step, _, _, closing), space, memory = turn.rates, turn.space, state.memory
        if self.probes == "residual":
            feedback, memory = (feedback - memory[0]) * memory[1], (feedback, jnp.ones_like(feedback))
        estimate = space.players.spread(feedback) * self._probe(state, turn).weight
        if self.probes == "orthogonal":
            estimate = estimate + memory
            memory = jnp.where(closing, 0.0, estimate)
        x = space.project(state.x + step * estimate)
        if self.longest_move is not None:
            squares = space.players.sum(((x - state.x) / self.longest_move) ** 2)
            x = x + space.players.spread(1 - 1 / jnp.sqrt(jnp.maximum(squares, 1.0))) * (state.x - x)
        # Projection onto a box would hide an infinite payoff, so it is passed on as NaN, and at once.
        return Probing(jnp.where(closing, x, state.x) + 0 * estimate, memory)

    def _probe(self, state: Probing, turn: Turn) -> Probe:
        _, radius, play, _ = turn.rates
        if self.probes == "orthogonal":
            signs = orthogonal_signs(play, self.index + jnp.arange(len(state.x)))
        else:
            signs = jnp.where(turn.normals < 0, -1.0, 1.0)
        return probe(turn.space, state.x, radius, signs)
