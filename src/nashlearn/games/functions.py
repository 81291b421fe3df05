"""Games written as JAX functions: utilities, a gradient or a potential."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Unpack

import jax
import jax.numpy as jnp
from jax import Array

from nashlearn.compiler.tracing import Traced, example_key, takes_key, trace_together
from nashlearn.core.errors import InputError, Untraceable
from nashlearn.games.black_box import BlackBoxGame
from nashlearn.games.game import Game, Options
from nashlearn.games.mean import check_mean

JACOBIAN_ENTRIES = 2**20  # the most derivatives held at once while picking out the players' own


def shaped(value: Any, name: str, shape: tuple[int, ...], wanted: str) -> Array:
    """What a user's function returned, as float64 of the right shape."""
    array = jnp.hstack(value) if isinstance(value, list | tuple) else jnp.asarray(value)
    if array.size != math.prod(shape):
        raise InputError(f"{name} returned shape {array.shape}. It must return {wanted}.")
    return array.reshape(shape).astype(float)


def _traced(functions: Mapping[str, Callable[..., Any]], game: Game, shape: tuple[int, ...], wanted: str) -> Traced:
    """Functions, by their names in messages, as functions of (x, key), whether or not they take the key."""

    def with_key(name: str, function: Callable[..., Any]) -> Callable[..., Array]:
        random = takes_key(function, name, 1)
        return lambda x, key: shaped(function(x, key) if random else function(x), name, shape, wanted)

    return trace_together(
        {name: with_key(name, function) for name, function in functions.items()},
        jax.ShapeDtypeStruct((game.dimension,), "float64"),
        example_key() if game.random else None,
    )


class GradientGame(Game):
    function: Traced

    def __init__(self, gradient: Callable[..., Any], sizes: Any, **options: Unpack[Options]) -> None:
        super().__init__(sizes, random=takes_key(gradient, "gradient", 1), **options)
        wanted = f"{self.dimension} numbers, one for each coordinate"
        self.assign(function=_traced({"gradient": gradient}, self, (self.dimension,), wanted))
        check_mean(self)

    def draw_field(self, x: Array, key: Array | None) -> Array:
        return self.function(x, key)


class PotentialGame(Game):
    potential: Traced

    def __init__(self, potential: Callable[..., Any], sizes: Any, **options: Unpack[Options]) -> None:
        super().__init__(sizes, random=takes_key(potential, "potential", 1), **options)
        self.assign(potential=_traced({"potential": potential}, self, (), "one number"))
        check_mean(self)

    def draw_field(self, x: Array, key: Array | None) -> Array:
        return jax.grad(self.potential)(x, key)

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        return jnp.full(len(self.players), self.potential(x, key))


class UtilityGame(Game):
    functions: Traced
    listed: bool  # whether each player has a function of its own
    static: ClassVar = ("random", "listed")

    def __init__(
        self, utilities: Callable[..., Any] | Sequence[Callable[..., Any]], sizes: Any, **options: Unpack[Options]
    ) -> None:
        listed = utilities if isinstance(utilities, Sequence) else [utilities]
        super().__init__(sizes, random=any([takes_key(each, "A utility", 1) for each in listed]), **options)  # noqa: C419
        self.assign(listed=isinstance(utilities, Sequence))
        count = len(self.players)
        if not isinstance(utilities, Sequence):
            wanted = f"{count} numbers, one for each player"
            self.assign(functions=_traced({"utilities": utilities}, self, (count,), wanted))
        elif len(utilities) != count:
            raise InputError(f"There are {len(utilities)} utilities for the {count} players in sizes. Give one each.")
        else:
            names = [f"The utility of {self.players.label(player)}" for player in range(count)]
            self.assign(functions=_traced(dict(zip(names, listed, strict=True)), self, (), "one number"))
        check_mean(self)

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        if self.listed:
            return jnp.stack([utility(x, key) for utility in self.functions.each()])
        return self.functions(x, key)

    def draw_field(self, x: Array, key: Array | None) -> Array:
        players = self.players
        if self.listed:
            utilities = enumerate(self.functions.each())
            return jnp.concatenate([jax.grad(utility)(x, key)[players.slice(i)] for i, utility in utilities])
        _, pull_back = jax.vjp(lambda x: self.draw_payoffs(x, key), x)
        everyone = jnp.arange(len(players))

        def own_part(player: Array) -> Array:
            return jnp.where(players.owners == player, pull_back((everyone == player).astype(float))[0], 0.0)

        batch = max(1, JACOBIAN_ENTRIES // self.dimension)
        if batch >= len(players):
            return jax.vmap(own_part)(everyone).sum(axis=0)
        batches = jnp.arange(-(-len(players) // batch) * batch).reshape(-1, batch)
        return jax.lax.scan(lambda v, some: (v + jax.vmap(own_part)(some).sum(axis=0), None), x * 0, batches)[0]


def utility_game(utilities: Any, sizes: Any, **options: Unpack[Options]) -> Game:
    """A game with derivatives if JAX can follow the utilities, and otherwise a black box that knows why not."""
    try:
        return UtilityGame(utilities, sizes, **options)
    except Untraceable as error:
        if any(
            takes_key(each, "A utility", 1) for each in (utilities if isinstance(utilities, Sequence) else [utilities])
        ):
            raise
        return BlackBoxGame(utilities, sizes, str(error), **options)
