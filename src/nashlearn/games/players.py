"""Which coordinates of the joint action belong to whom."""

import functools
import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.checks import floats, require_memory, whole
from nashlearn.core.errors import InputError
from nashlearn.core.types import Integers


class Players:
    """Sizes and optional names. Equality looks at sizes alone, because names do not change compiled code."""

    def __init__(self, sizes: Any, names: Sequence[Any] | None = None) -> None:
        if isinstance(sizes, int | np.integer):
            count = whole(sizes, "The number of players", at_least=1)
            require_memory(32 * count, f"A game of {count:,} players", "Use fewer players.")
            sizes = np.ones(count)
        given = floats(sizes, "sizes")
        if given.ndim != 1 or not given.size:
            raise InputError("sizes must list the number of coordinates of each player, such as (2, 3, 1).")
        if (bad := np.flatnonzero((given < 1) | (given % 1 != 0))).size:
            raise InputError(f"sizes[{bad[0]}] is {given[bad[0]]:g}. Each size must be a whole number, at least 1.")
        require_memory(32 * given.sum(), f"A game of {given.sum():,.0f} coordinates", "Use smaller sizes.")
        self.sizes: Integers = given.astype(np.int64)
        self.starts: Integers = np.cumsum(self.sizes) - self.sizes
        self.dimension = int(self.sizes.sum())
        self.common_size = int(self.sizes[0]) if (self.sizes == self.sizes[0]).all() else None
        self.names = None if names is None else _checked_names(names, len(self))
        self._digest = hashlib.sha256(self.sizes.tobytes()).hexdigest()[:16]

    def __len__(self) -> int:
        return len(self.sizes)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Players) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    def __repr__(self) -> str:
        return f"<{len(self)} players {self._digest}>"

    @functools.cached_property
    def owners(self) -> Integers:
        """The player of each coordinate."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def slice(self, player: int) -> slice:
        return slice(int(self.starts[player]), int(self.starts[player] + self.sizes[player]))

    def name(self, player: int) -> str:
        return self.names[player] if self.names else f"player {player}"

    def label(self, player: int) -> str:
        """The player as messages name it."""
        return f"player {player} ({self.names[player]!r})" if self.names else f"player {player}"

    def coordinate_name(self, coordinate: int) -> str:
        player = int(self.owners[coordinate])
        return self.name(player) + (f" [{coordinate - self.starts[player]}]" if self.sizes[player] > 1 else "")

    def sum(self, values: Array) -> Array:
        """One total for each player, from one value for each coordinate."""
        if self.common_size:
            return values.reshape(len(self), self.common_size).sum(axis=1)
        return jax.ops.segment_sum(values, self.owners, len(self), indices_are_sorted=True)

    def spread(self, values: Array) -> Array:
        """One value for each coordinate, from one for each player."""
        return jnp.repeat(values, self.common_size) if self.common_size else jnp.asarray(values)[self.owners]


def _checked_names(names: Sequence[Any], count: int) -> tuple[str, ...]:
    texts = (names,) if isinstance(names, str) else tuple(map(str, names))
    if len(texts) != count:
        raise InputError(f"There are {len(texts)} names for {count} players. Give one name to each player.")
    if len(set(texts)) < count:
        raise InputError(f"Two players are named {Counter(texts).most_common(1)[0][0]!r}. Give each its own name.")
    return texts
