"""The game of wireless links that share channels, and the learner that suits it."""

from typing import Unpack

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.types import Floats
from nashlearn.games.game import Game, Options
from nashlearn.learners.reallocate import Reallocate


class RateGame(Game):
    """A link's utility is the sum over channels of log2(1 + power / floor).

    The floor is the noise and interference at its receiver, divided by its own gain.

    Attributes:
        coupling: Each gain over the receiver's own, with 0 on the diagonal; shape (channels, receivers, transmitters).
        noise_floors: The floors without interference, with shape (links, channels).
    """

    coupling: Floats
    noise_floors: Floats

    def __init__(self, gains: Floats, noise: Floats, **options: Unpack[Options]) -> None:
        links, channels = noise.shape
        super().__init__(np.full(links, channels), **options)
        own_gains = np.einsum("cii->ci", gains)
        self.assign(coupling=gains / own_gains[:, :, None] - np.eye(links), noise_floors=noise / own_gains.T)

    def floors(self, x: Floats | Array) -> Floats:
        """In the order of the joint action."""
        by_channel = x.reshape(self.noise_floors.shape).T
        interference = (self.coupling * by_channel[:, None]).sum(axis=2)
        return (self.noise_floors + interference.T).ravel()

    def draw_field(self, x: Array, key: Array | None) -> Array:
        return 1 / (np.log(2) * (x + self.floors(x)))

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        return self.players.sum(jnp.log1p(x / self.floors(x))) / np.log(2)


class WaterFill(Reallocate, listed=False):
    """The reach is the link's water level, which is one over its feedback. That suits any units and signal strength."""

    def reach(self, budget: Array, usual: Array) -> Array:
        return 1 / (np.log(2) * usual)
