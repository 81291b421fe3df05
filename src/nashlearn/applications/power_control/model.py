"""Wireless power control: each link spreads its power over channels to raise its own rate."""

import os
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.applications.model import Findings, Model
from nashlearn.applications.tables import read_matrix, read_vector
from nashlearn.core.checks import floats, vector, whole
from nashlearn.core.errors import InputError
from nashlearn.core.text import literal
from nashlearn.core.types import Floats
from nashlearn.games.game import Game, Options
from nashlearn.games.matrices import is_sparse
from nashlearn.games.sets.simplex import Simplex
from nashlearn.learners.reallocate import Reallocate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_GAINS = 25_000_000  # links x links x channels
MAX_CHANNELS = 4096
CHECKED_LINKS = 1500  # up to this many, findings check that the equilibrium is unique
SEARCHED_SIZE = 200  # up to this many coordinates, they search for a breach of co-coercivity
NAMED_LINKS = 20


class RateGame(Game):
    """Link i gets the sum over channels of log2(1 + power / floor): the floor is noise and interference over gain."""

    coupling: Floats  # (channels, receiver, transmitter): gains over the receiver's own, with 0 on the diagonal
    quiet: Floats  # (links, channels): the floors without interference

    def __init__(self, gains: Floats, noise: Floats, **options: Unpack[Options]) -> None:
        super().__init__(np.full(len(noise), len(gains)), **options)
        own = np.einsum("cii->ci", gains)
        self.assign(coupling=gains / own[:, :, None] - np.eye(len(noise)), quiet=noise / own.T)

    def floors(self, x: Any) -> Any:
        return (self.quiet + (self.coupling * x.reshape(self.quiet.shape).T[:, None]).sum(axis=2).T).ravel()

    def draw_field(self, x: Array, key: Array | None) -> Array:
        return 1 / (np.log(2) * (x + self.floors(x)))

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        return self.players.sum(jnp.log1p(x / self.floors(x))) / np.log(2)


class WaterFill(Reallocate, listed=False):
    """The reach is the link's water level, which is one over its feedback. That suits any units and signal strength."""

    def reach(self, budget: Array, usual: Array) -> Array:
        return 1 / (np.log(2) * usual)


class PowerControl(Model):
    """Each link maximises its rate in bit/s/Hz, and treats the others' signals as noise.

    Arrays may also be files. Powers may have any one unit.

    Args:
        gains: The power gain from transmitter j to receiver i at [i][j]: one matrix, or a list with one a channel.
        noise: Noise power on a channel: one number, one for each link, or a matrix of links by channels.
        budgets: Each link's total power: one number, or one for each link.
        channels: Their number, where neither gains nor noise shows it.
        decibels: Gains are in dB, and noise and budgets in dBm. Powers are then reported in watts.
    """

    defaults: ClassVar = {"replicas": 1}  # there may be several equilibria, and a mean of those is none
    game: RateGame

    def __init__(
        self,
        gains: Any,
        noise: Any,
        budgets: Any,
        *,
        channels: int | None = None,
        names: Any = None,
        decibels: bool = False,
    ) -> None:
        gains, noise, budgets = _read(gains, "gains"), _read(noise, "noise"), _read(budgets, "budgets", read_vector)
        if gains.ndim not in (2, 3) or gains.shape[-1] != gains.shape[-2] or not gains.size:
            raise InputError(f"gains has shape {gains.shape}. Give a square matrix, or a list with one a channel.")
        links = gains.shape[-1]
        noise = noise.reshape(-1, 1) if noise.shape in ((), (links,), (1, links)) else noise
        if noise.ndim != 2 or (len(noise) != links and noise.size != 1):
            raise InputError(f"noise has shape {noise.shape}. Give one number, or a row for each of the {links} links.")
        channels = _channels(channels, gains, noise)
        if links * links * channels > MAX_GAINS:
            raise InputError(f"Links x links x channels is above the limit of {MAX_GAINS:,}. Use fewer.")
        gains, noise = np.broadcast_to(gains, (channels, links, links)), np.broadcast_to(noise, (links, channels))
        self.budgets = vector(budgets.squeeze(), "budgets", links)
        if decibels:
            gains, noise = floats(10 ** (gains / 10), "gains"), floats(10 ** (noise / 10 - 3), "noise")
            self.budgets = floats(10 ** (self.budgets / 10 - 3), "budgets")
        _check_signs(gains, noise, self.budgets)
        names = [f"link {link + 1}" for link in range(links)] if names is None else names
        super().__init__(RateGame(gains, noise, actions=Simplex(self.budgets), names=names))

    def own_learner(self, rounds: int) -> WaterFill:
        return WaterFill.over(rounds)

    def powers(self, actions: Any) -> Floats:
        """(links, channels)."""
        return vector(actions, "actions", self.game.dimension).reshape(self.game.quiet.shape)

    def _rates(self, powers: Floats, floors: Floats) -> Floats:
        return np.log1p(powers.ravel() / floors).reshape(powers.shape).sum(axis=1) / np.log(2)

    def findings(self, actions: Floats) -> Findings:
        import pandas as pd

        powers, game = self.powers(actions), self.game
        floors = game.floors(powers)
        rates = self._rates(powers, floors)
        water_filling = self.powers(game.space.nearest(-floors))  # each link's best reply
        facts = {
            "network": f"{len(powers):,} links on {powers.shape[1]:,} channels",
            "total rate (bit/s/Hz)": rates.sum(),
            "total rate with even powers": game.utilities(game.space.start()).sum(),
            "lowest rate": rates.min(),
            "most that a link could still gain": max((self._rates(water_filling, floors) - rates).max(), 0.0),
            "equilibrium": self._uniqueness(),
            "co-coercive": self._coercivity(),
        }
        links = {"link": game.names, "rate": rates, "budget": self.budgets}
        links["channels used"] = (powers > 1e-3 * self.budgets[:, None]).sum(axis=1)
        each = {
            "link": np.repeat(np.array(game.names), powers.shape[1]),
            "channel": np.indices(powers.shape)[1].ravel() + 1,
        }
        each |= {"power": powers.ravel(), "signal to interference and noise": powers.ravel() / floors}
        return Findings(facts, {"links": pd.DataFrame(links), "powers": pd.DataFrame(each)})

    def _uniqueness(self) -> str:
        """Best replies are projections of minus the floors, so they contract if the coupling does."""
        if len(self.budgets) > CHECKED_LINKS:
            return "there may be several; the network is too large to check"
        radius = abs(np.linalg.eigvals(self.game.coupling.max(axis=0))).max()
        verdict = "unique (proved)" if radius < 1 - 1e-9 else "there may be several"
        return f"{verdict}: the relative interference has spectral radius {radius:.3g}, and below 1 suffices"

    def _coercivity(self) -> str:
        from nashlearn.analysis.certification.certify import certify

        if self.game.dimension <= SEARCHED_SIZE and certify(self.game).verdict == "refuted":
            return "no (refuted; certify gives the witness), so no bound on learning applies"
        return "not proved: rate games in general are not, so no bound on learning is claimed"

    def draw(self, ax: "Axes", actions: Floats) -> bool:
        powers = self.powers(actions)
        shares, (links, channels) = powers / self.budgets[:, None], powers.shape
        extent = (0.5, channels + 0.5, links + 0.5, 0.5)
        image = ax.imshow(shares, cmap="Blues", vmin=0, aspect="auto", extent=extent, interpolation="nearest")
        ax.figure.colorbar(image, ax=ax, label="share of the link's power")
        ax.grid(False)
        ax.set(xlabel="channel", ylabel="link")
        ax.locator_params(integer=True, min_n_ticks=1)
        if links <= NAMED_LINKS:
            rates = zip(self.game.names or (), self.game.utilities(actions), strict=True)
            ax.set_yticks(range(1, links + 1), [f"{literal(name, 24)} ({rate:.3g})" for name, rate in rates])
            ax.set_ylabel("link (rate in bit/s/Hz)")
        return True


def _read(source: Any, name: str, reader: Any = read_matrix) -> Floats:
    """Numbers from an array, a file or a list of files."""
    if isinstance(source, str | os.PathLike):
        source = reader(source)
    elif isinstance(source, list | tuple) and any(isinstance(each, str | os.PathLike) for each in source):
        source = [_read(each, name, reader) for each in source]
    if is_sparse(source) and source.shape[0] * source.shape[1] > MAX_GAINS:
        raise InputError(f"{name} has more than the limit of {MAX_GAINS:,} entries. Use fewer links.")
    return floats(source.toarray() if is_sparse(source) else source, name)


def _channels(stated: int | None, gains: Floats, noise: Floats) -> int:
    counts = {"channels": None if stated is None else whole(stated, "channels", at_least=1)}
    counts |= {
        "gains": len(gains) if gains.ndim == 3 else None,
        "noise": noise.shape[1] if noise.shape[1] > 1 else None,
    }
    known = {name: count for name, count in counts.items() if count}
    if not known:
        raise InputError("The number of channels is missing. Give channels, or gains or noise for each channel.")
    if len(set(known.values())) > 1:
        given = " and ".join(f"{name} gives {count}" for name, count in known.items())
        raise InputError(f"The numbers of channels differ: {given}. Make them agree.")
    return whole(max(known.values()), "The number of channels", at_most=MAX_CHANNELS)


def _check_signs(gains: Floats, noise: Floats, budgets: Floats) -> None:
    hint = "For values in dB and dBm, set decibels to true."
    for channel, row, column in np.argwhere((gains < 0) | ((gains == 0) & np.eye(len(budgets), dtype=bool))):
        raise InputError(
            f"gains has {gains[channel, row, column]:g} in row {row + 1}, column {column + 1} of channel "
            f"{channel + 1}. No gain may be negative, and a link's own must be above 0. {hint}"
        )
    for name, values in (("noise", noise.min(axis=1)), ("budget", budgets)):
        for link in np.flatnonzero(values <= 0):
            raise InputError(f"The {name} of link {link + 1} is {values[link]:g}, but must be above 0. {hint}")
