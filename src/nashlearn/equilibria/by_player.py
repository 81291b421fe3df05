"""From one value for each coordinate to one for each player, along the last axis of a NumPy array."""

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.players import Players


def sum_by_player(players: Players, values: Floats) -> Floats:
    if players.common_size == 1:
        return values
    return np.add.reduceat(values, players.starts, axis=-1)


def max_by_player(players: Players, values: Floats) -> Floats:
    if players.common_size == 1:
        return values
    return np.maximum.reduceat(values, players.starts, axis=-1)


def rms_by_player(players: Players, values: Floats) -> Floats:
    if players.common_size == 1:
        return abs(values)
    return np.sqrt(sum_by_player(players, values * values) / players.sizes)
