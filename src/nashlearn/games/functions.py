"""Trace the functions by which users write a game, and differentiate each utility in its own player's action."""

import math
from collections.abc import Callable, Mapping, Sequence

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from nashlearn.compiler.tracing import Traced, example_key, takes_key, trace_together
from nashlearn.core.errors import InputError
from nashlearn.games.players import Players

JACOBIAN_ENTRIES = 2**20  # the most derivatives held at once while picking out the players' own

Returned = ArrayLike | Sequence[ArrayLike]
Function = Callable[..., Returned]
"""A user's function of the joint action, and perhaps of a source of random numbers."""

Functions = Function | Sequence[Function]
"""One function for all players, or one each."""


def as_list(functions: Functions) -> list[Function]:
    return list(functions) if isinstance(functions, Sequence) else [functions]


def any_takes_key(utilities: Functions) -> bool:
    """Whether the utilities are random. Every one of them must be a function."""
    keyed = [takes_key(utility, "A utility", 1) for utility in as_list(utilities)]
    return any(keyed)


def shaped(value: Returned, name: str, shape: tuple[int, ...], wanted: str) -> Array:
    """What a user's function returned, as float64 of the right shape. `wanted` puts that shape in words."""
    array = jnp.hstack(value) if isinstance(value, list | tuple) else jnp.asarray(value)
    if array.size != math.prod(shape):
        raise InputError(f"{name} returned shape {array.shape}. It must return {wanted}.")
    return array.reshape(shape).astype(float)


def trace_gradient(gradient: Function, players: Players, random: bool) -> Traced:
    wanted = f"{players.dimension} numbers, one for each coordinate"
    return _trace({"gradient": gradient}, players, random, (players.dimension,), wanted)


def trace_potential(potential: Function, players: Players, random: bool) -> Traced:
    return _trace({"potential": potential}, players, random, (), "one number")


def trace_utilities(utilities: Functions, players: Players, random: bool) -> Traced:
    count = len(players)
    if not isinstance(utilities, Sequence):
        return _trace({"utilities": utilities}, players, random, (count,), f"{count} numbers, one for each player")
    if len(utilities) != count:
        raise InputError(f"There are {len(utilities)} utilities for the {count} players in sizes. Give one each.")
    named = {f"The utility of {players.label(player)}": utility for player, utility in enumerate(utilities)}
    return _trace(named, players, random, (), "one number")


def _trace(
    named: Mapping[str, Function], players: Players, random: bool, shape: tuple[int, ...], wanted: str
) -> Traced:
    """Functions, by their names in messages, as functions of (x, key), whether or not they take the key."""

    def with_key(name: str, function: Function) -> Callable[[Array, Array | None], Array]:
        if takes_key(function, name, 1):
            return lambda x, key: shaped(function(x, key), name, shape, wanted)
        return lambda x, key: shaped(function(x), name, shape, wanted)

    keyed = {name: with_key(name, function) for name, function in named.items()}
    x = jax.ShapeDtypeStruct((players.dimension,), "float64")
    return trace_together(keyed, x, example_key() if random else None)


def own_derivatives(utilities: Callable[[Array], Array], players: Players, x: Array) -> Array:
    """v(x), from one function that gives all utilities. It takes one backward pass for each player."""
    _, pull_back = jax.vjp(utilities, x)
    everyone = jnp.arange(len(players))

    def own_part(player: Array) -> Array:
        is_own = players.owners == player
        (derivative,) = pull_back((everyone == player).astype(float))
        return jnp.where(is_own, derivative, 0.0)

    def own_parts(some: Array) -> Array:
        return jax.vmap(own_part)(some).sum(axis=0)

    batch = max(1, JACOBIAN_ENTRIES // players.dimension)
    if batch >= len(players):
        return own_parts(everyone)
    # The last batch is filled with players who do not exist, and so own nothing.
    batches = jnp.arange(math.ceil(len(players) / batch) * batch).reshape(-1, batch)
    v, _ = jax.lax.scan(lambda v, some: (v + own_parts(some), None), x * 0, batches)
    return v
