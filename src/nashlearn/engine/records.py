"""What a run writes down at its recorded rounds."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.compiler.tracing import Traced, trace
from nashlearn.core.checks import floats
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree
from nashlearn.core.types import Floats, Integers
from nashlearn.games.game import Game
from nashlearn.games.priced import PricedGame
from nashlearn.games.scales import residual_step

PER_DECADE = 20
RESERVED = (
    *(
        "actions",
        "status",
        "failed_round",
        "failed_player",
        "final_distance",
        "squared_residual",
        "prices",
        "violation",
    ),
    *("replica", "round", "coordinate", "player", "owner", "name"),
)


class Record(Pytree):
    """A value read from the iterate x. One that needs every round keeps a running total."""

    def start(self, x: Array) -> Any:
        return None

    def add(self, total: Any, game: Game, x: Array) -> Any:
        return total

    def read(self, total: Any, game: Game, x: Array, k: Array) -> Array:
        raise NotImplementedError


class Residual(Record):
    """|v(x)|^2, or under constraints the squared natural residual with this step."""

    step: float

    def read(self, total: Any, game: Game, x: Array, k: Array) -> Array:
        residual = game.space.natural_residual(x, game.field(x), self.step)
        return residual @ residual


class Action(Record):
    def read(self, total: Any, game: Game, x: Array, k: Array) -> Array:
        return x[: game.original.dimension]


class Iterate(Record):
    """The action together with any prices."""

    def read(self, total: Any, game: Game, x: Array, k: Array) -> Array:
        return x


class Prices(Record):
    def read(self, total: Any, game: Game, x: Array, k: Array) -> Array:
        assert isinstance(game, PricedGame)
        return game.prices(x)


class Violation(Record):
    """The largest amount by which a shared limit is exceeded, or 0."""

    def read(self, total: Any, game: Game, x: Array, k: Array) -> Array:
        assert isinstance(game, PricedGame)
        return jnp.maximum(game.excess(x).max(), 0.0)


class Measure(Record):
    function: Traced

    def read(self, total: Any, game: Game, x: Array, k: Array) -> Array:
        return self.function(x[: game.original.dimension])


class RunningMean(Record):
    """The mean of another record over every round before k. At k = 0 it is that record itself."""

    of: Record
    zero: Any

    def start(self, x: Array) -> Any:
        return self.zero

    def add(self, total: Any, game: Game, x: Array) -> Any:
        return total + self.of.read(None, game, x, jnp.asarray(0))

    def read(self, total: Any, game: Game, x: Array, k: Array) -> Array:
        return jnp.where(k > 0, total / k, self.of.read(None, game, x, k))


class Applied(Record):
    """One record read at the point that another gives."""

    outer: Record
    inner: Record

    def start(self, x: Array) -> Any:
        return self.inner.start(x)

    def add(self, total: Any, game: Game, x: Array) -> Any:
        return self.inner.add(total, game, x)

    def read(self, total: Any, game: Game, x: Array, k: Array) -> Array:
        return self.outer.read(None, game, self.inner.read(total, game, x, k), k)


Wanted = str | Mapping[str, Callable[..., Any]] | Iterable[str | Mapping[str, Callable[..., Any]]]


def build_records(wanted: Wanted, game: Game, x0: Floats) -> dict[str, Record]:
    """The squared residual, and the named records and functions of x in `wanted`."""
    residual = Residual(residual_step(game, x0) if game.space.constrained else 1.0)
    average = RunningMean(Iterate(), np.zeros(game.dimension))
    named = {
        "time_average": RunningMean(residual, np.zeros(())),
        "path": Action(),
        "average_action": Applied(Action(), average),
        "average_residual": Applied(residual, average),
    }
    records: dict[str, Record] = {"squared_residual": residual}
    if isinstance(game, PricedGame):
        records |= {"prices": Prices(), "violation": Violation()}
        x0 = x0[: game.original.dimension]
    for item in [wanted] if isinstance(wanted, str | Mapping) or callable(wanted) else wanted:
        if isinstance(item, Mapping):
            records |= {name: _measure(name, function, x0, (*RESERVED, *named)) for name, function in item.items()}
        elif isinstance(item, str) and item in named:
            records[item] = named[item]
        else:
            raise InputError(
                f"Cannot record {item!r}. Choose from {', '.join(named)}, or give {{name: function of x}}."
            )
    if game.sampled and "time_average" in records:
        raise InputError("The time average of a random game needs its exact expectation. Give the game a mean=.")
    return records


def _measure(name: str, function: Callable[..., Any], x0: Floats, taken: tuple[str, ...]) -> Record:
    if not (isinstance(name, str) and name.isidentifier()) or name in taken:
        raise InputError(
            f"A record cannot be named {name!r}. Use letters, digits and _, and none of {', '.join(taken)}."
        )
    return Measure(trace(lambda x: jnp.asarray(function(x), dtype=float), f"The record {name!r}", x0))


def recorded_rounds(at: Any, rounds: int) -> Integers:
    """0, `rounds` and the rounds in `at`: by default a logarithmic grid that a longer run continues."""
    if at is None:
        chosen = np.rint(10 ** (np.arange(PER_DECADE * np.log10(max(rounds, 1))) / PER_DECADE))
    else:
        chosen = floats(at, "at").ravel()
        for bad in chosen[(chosen < 0) | (chosen > rounds) | (chosen % 1 != 0)]:
            raise InputError(f"at holds {bad:g}. Recorded rounds must be whole numbers from 0 to {rounds}.")
    return np.unique(np.concatenate([[0, rounds], chosen.astype(np.int64)]))
