"""Wireless power control: each link spreads its power over channels to raise its own rate."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from nashlearn.analysis.verdicts import CO_COERCIVE, Verdict, say_refuted, say_unproved
from nashlearn.applications.model import Facts, Findings, Model
from nashlearn.applications.power_control.game import RateGame, WaterFill
from nashlearn.applications.power_control.radio import ArraySource, read_radio
from nashlearn.core.checks import vector
from nashlearn.core.text import SHORT_LABEL, literal
from nashlearn.core.types import Floats
from nashlearn.games.sets.simplex import Simplex

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

MAX_CHECKED_LINKS = 1500  # the test for one equilibrium takes all eigenvalues of a matrix of links x links: seconds
MAX_CERTIFIED_COORDINATES = 200  # beyond this, the search for a breach of co-coercivity would delay every report
RADIUS_ROUNDING = 1e-9  # a computed spectral radius this close to 1 proves nothing
USED_SHARE = 1e-3  # of a link's budget; a channel with less holds only what noise has left there
MAX_NAMED_LINKS = 20  # as many as can be named down the side of the picture


class PowerControl(Model):
    r"""Wireless links that each spread a budget of power over shared channels.

    Link $i$ treats the others' signals as noise, and maximises its own rate in bit/s/Hz:

    $$\sum_c \log_2\Big(1 + \frac{g^c_{ii}\, x_{ic}}{n_{ic} + \sum_{j \ne i} g^c_{ij}\, x_{jc}}\Big).$$

    At an equilibrium each link water-fills against the others. The game is in general not co-coercive, and under
    strong interference it has several equilibria. Arrays may also be files, and powers may have any one unit.

    Args:
        gains: The power gain $g_{ij}$ from transmitter j to receiver i: one matrix, or a list with one a channel.
        noise: The noise power $n$ on a channel: one number, one for each link, or a matrix of links by channels.
        budgets: Each link's total power: one number, or one for each link.
        channels: Their number, where neither `gains` nor `noise` shows it.
        names: One for each link.
        decibels: Whether gains are in dB, and noise and budgets in dBm. Powers are then reported in watts.

    Attributes:
        budgets: Each link's total power, in linear units.

    Raises:
        InputError: If the shapes disagree, or a gain, a noise or a budget has the wrong sign.

    Examples:
        >>> model = nl.PowerControl(gains=[[1, 0], [0, 1]], noise=[[1, 2], [3, 1]], budgets=3)
        >>> model.powers(nl.solve(model).actions).round(2).tolist()
        [[2.0, 1.0], [0.5, 2.5]]
    """

    defaults: ClassVar = {"replicas": 1}  # there may be several equilibria, and a mean of those is none
    game: RateGame

    def __init__(
        self,
        gains: ArraySource,
        noise: ArraySource,
        budgets: ArraySource,
        *,
        channels: int | None = None,
        names: Sequence[str] | None = None,
        decibels: bool = False,
    ) -> None:
        radio = read_radio(gains, noise, budgets, channels, decibels)
        self.budgets = radio.budgets
        if names is None:
            names = [f"link {link + 1}" for link in range(len(self.budgets))]
        super().__init__(RateGame(radio.gains, radio.noise, actions=Simplex(self.budgets), names=names))

    def own_learner(self, rounds: int) -> WaterFill:
        """Each link sets its step from its own water level, so that faint and strong links learn alike."""
        return WaterFill.over(rounds)

    def powers(self, actions: ArrayLike) -> Floats:
        """Each link's power on each channel, with shape (links, channels)."""
        return vector(actions, "actions", self.game.dimension).reshape(self.game.noise_floors.shape)

    def findings(self, actions: ArrayLike) -> Findings:
        """The rates and whether the equilibrium is unique, with the tables `links` and `powers`."""
        powers = self.powers(actions)
        links, channels = powers.shape
        floors = self.game.floors(powers).reshape(links, channels)
        rates = _rates(powers, floors)
        water_filling = self.powers(self.game.space.nearest(-floors.ravel()))  # each link's best reply
        gains_by_reply = _rates(water_filling, floors) - rates
        facts: Facts = {
            "network": f"{links:,} links on {channels:,} channels",
            "total rate (bit/s/Hz)": rates.sum(),
            "total rate with even powers": self.game.utilities(self.game.space.start()).sum(),
            "lowest rate": rates.min(),
            "most that a link could still gain": max(gains_by_reply.max(), 0.0),
            "equilibrium": self._uniqueness(),
            CO_COERCIVE: self._co_coercivity(),
        }
        tables = {"links": self._links_table(powers, rates), "powers": self._powers_table(powers, floors)}
        return Findings(facts, tables)

    def _links_table(self, powers: Floats, rates: Floats) -> "pd.DataFrame":
        import pandas as pd

        used = powers > USED_SHARE * self.budgets[:, None]
        columns = {"link": self.game.names, "rate": rates, "budget": self.budgets, "channels used": used.sum(axis=1)}
        return pd.DataFrame(columns)

    def _powers_table(self, powers: Floats, floors: Floats) -> "pd.DataFrame":
        import pandas as pd

        link, channel = np.indices(powers.shape).reshape(2, -1)
        columns = {
            "link": np.array(self.game.names)[link],
            "channel": channel + 1,
            "power": powers.ravel(),
            "signal to interference and noise": (powers / floors).ravel(),
        }
        return pd.DataFrame(columns)

    def _uniqueness(self) -> str:
        """Best replies are projections of minus the floors, so they contract if the coupling does."""
        if len(self.budgets) > MAX_CHECKED_LINKS:
            return "there may be several; the network is too large to check"
        worst_coupling = self.game.coupling.max(axis=0)
        radius = abs(np.linalg.eigvals(worst_coupling)).max()
        answer = "unique (proved)" if radius < 1 - RADIUS_ROUNDING else "there may be several"
        return f"{answer}: the relative interference has spectral radius {radius:.3g}, and below 1 suffices"

    def _co_coercivity(self) -> str:
        from nashlearn.analysis.certification.certify import certify

        if self.game.dimension <= MAX_CERTIFIED_COORDINATES and certify(self.game).verdict == Verdict.REFUTED:
            return say_refuted("no bound on learning applies, unless certify finds weights", witness=True)
        return say_unproved("rate games in general are not, so no bound on learning is claimed")

    def draw(self, ax: "Axes", actions: Floats) -> bool:
        """The share of each link's power on each channel."""
        shares = self.powers(actions) / self.budgets[:, None]
        links, channels = shares.shape
        extent = (0.5, channels + 0.5, links + 0.5, 0.5)  # both count from 1
        image = ax.imshow(shares, cmap="Blues", vmin=0, aspect="auto", extent=extent, interpolation="nearest")
        ax.figure.colorbar(image, ax=ax, label="share of the link's power")
        ax.grid(False)
        ax.set(xlabel="channel", ylabel="link")
        ax.locator_params(integer=True, min_n_ticks=1)
        if links <= MAX_NAMED_LINKS:
            named_rates = zip(self.game.names or (), self.game.utilities(actions), strict=True)
            labels = [f"{literal(name, SHORT_LABEL)} ({rate:.3g})" for name, rate in named_rates]
            ax.set_yticks(range(1, links + 1), labels)
            ax.set_ylabel("link (rate in bit/s/Hz)")
        return True


def _rates(powers: Floats, floors: Floats) -> Floats:
    """Each link's rate, from arrays of shape (links, channels)."""
    return np.log1p(powers / floors).sum(axis=1) / np.log(2)
