"""What a run found, and how it is saved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nashlearn.core import netcdf
from nashlearn.core.checks import floats
from nashlearn.core.deferred import Deferred
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.core.types import Floats, Integers
from nashlearn.engine.outcomes.failures import Failure, list_failures
from nashlearn.engine.outcomes.outcome import Diagnosis, Outcome
from nashlearn.engine.statistics import WITHHELD, Estimate, Rate, estimate, estimate_curve, fit_rate, local_rates
from nashlearn.games.players import Players
from nashlearn.learners.learner import Learner

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.axes import Axes

BY_COORDINATE = ("path", "average_action")
SQUARES = ("squared_residual", "time_average", "average_residual")


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """The replicas of one run. A replica that broke holds NaN from then on."""

    rounds: Integers  # the recorded rounds
    records: dict[str, Floats]  # each (replicas, recorded, ...)
    actions: Floats  # (replicas, n): the last iterate
    survivors: NDArray[np.bool_]  # which replicas stayed finite
    players: Players
    settings: dict[str, Any]  # with the seed and the versions
    find_failures: Deferred[list[Failure]]
    find_diagnosis: Deferred[Diagnosis]
    notes: list[str] = field(default_factory=list)  # what was chosen and why, and what limits the result
    learner: Learner | None = None  # with every setting filled in; a loaded result has only its text in `settings`

    def __getitem__(self, name: str) -> Floats:
        """A record, or "actions"."""
        known = {**self.records, "actions": self.actions}
        if name not in known:
            raise InputError(
                f"{name!r} was not recorded. Ask for it with learn(record=...); there are {', '.join(known)}."
            )
        return known[name]

    @property
    def squared_residual(self) -> Floats:
        """(replicas, recorded): |v(x)|^2 without noise; the natural residual under constraints."""
        return self["squared_residual"]

    @property
    def time_average(self) -> Floats:
        """(replicas, recorded): the mean squared residual over every earlier round."""
        return self["time_average"]

    @property
    def path(self) -> Floats:
        """(replicas, recorded, n)."""
        return self["path"]

    @property
    def prices(self) -> Floats:
        """(replicas, limits): the last price of each shared limit. `result["prices"]` has them along the way."""
        if "prices" not in self.records:
            raise InputError("Only a game with shared limits has prices.")
        return self.records["prices"][:, -1]

    @property
    def failures(self) -> list[Failure]:
        """The replica, kind, round and player of each failure."""
        return self.find_failures()

    @property
    def status(self) -> NDArray[np.str_]:
        """For each replica "ok", "diverged", "undefined" or "moving away"."""
        status = np.full(len(self.survivors), "ok", "U16")
        for failure in self.failures:
            status[failure.replica] = failure.kind
        return status

    @property
    def outcome(self) -> Outcome:
        """One of "converged", "converging", "levelled off", "not converging" and "failed"."""
        return self.find_diagnosis().outcome

    @property
    def explanation(self) -> str:
        """Which player or limit is off, by how much, what to try, and what the outcome rests on."""
        return self.find_diagnosis().explanation

    @property
    def distance(self) -> Floats:
        """(replicas,): from the last iterate to the nearest equilibrium found; NaN where none is."""
        return self.find_diagnosis().distance

    def _values(self, name: str, survivors: bool) -> Floats:
        return self[name][self.survivors] if survivors else self[name]

    def mean(self, name: str = "squared_residual", *, level: float = 0.95, survivors: bool = False) -> Estimate:
        """The mean over replicas, with its band. It is NaN once any replica has broken, unless `survivors` is set."""
        values = self._values(name, survivors)
        if name == "actions" or values.ndim != 2:
            return estimate(values, level)
        found = estimate_curve(values, level)
        return found.without_band(found.standard_error > 0) if self._lacks_variance(name) else found

    def _lacks_variance(self, name: str) -> bool:
        """No sample can be relied on to show this, so it is taken from the noise model."""
        return name in SQUARES and self.settings.get("heavy_tails", False)

    def quantiles(self, q: Any = (0.1, 0.5, 0.9), name: str = "squared_residual", *, survivors: bool = False) -> Floats:
        """Quantiles over replicas, on the first axis. Broken replicas count as in `mean`."""
        levels, values = floats(q, "q"), self._values(name, survivors)
        if ((levels < 0) | (levels > 1)).any():
            raise InputError("Quantiles q must lie between 0 and 1.")
        return np.quantile(values if len(values) else self[name], levels, axis=0)

    def rate(
        self, name: str = "squared_residual", *, window: Any = None, level: float = 0.95, survivors: bool = False
    ) -> Rate:
        """The fitted exponent of the mean's decay over `window`, by default the last decade of rounds."""
        rate = fit_rate(self.rounds, self._curves(name, survivors), window, level)
        return rate.without_interval() if self._lacks_variance(name) else rate

    def local_rates(
        self, name: str = "squared_residual", *, level: float = 0.95, survivors: bool = False
    ) -> list[Rate]:
        """The exponent over each half decade."""
        rates = local_rates(self.rounds, self._curves(name, survivors), level)
        return [rate.without_interval() for rate in rates] if self._lacks_variance(name) else rates

    @property
    def last_rate(self) -> Rate | None:
        """The survivors' rate over the last decade, where there is one."""
        if (self.rounds >= max(self.rounds[-1] / 10, 1)).sum() < 2:
            return None
        rate = self.rate(survivors=True)
        return None if np.isnan(rate.slope) else rate

    def _curves(self, name: str, survivors: bool) -> Floats:
        if name == "actions" or self[name].ndim != 2:
            raise InputError(f"A rate needs one number for each recorded round, and {name!r} is not such a record.")
        return self._values(name, survivors)

    def plot(self, name: str = "squared_residual", *, ax: "Axes | None" = None, bounds: Any = None) -> "Axes":
        """Draw a record against the rounds. `bounds` maps labels to (rounds, values) to draw over it."""
        from nashlearn.reports.plots import plot_result

        return plot_result(self, name, ax=ax, bounds=bounds)

    def variables(self) -> dict[str, tuple[tuple[str, ...], Any]]:
        """Every array with the names of its dimensions."""

        def dimensions(name: str) -> tuple[str, ...]:
            own = [f"{name}_{axis}" for axis in range(self[name].ndim - 2)]
            return ("replica", "round", *(["coordinate"] if name in BY_COORDINATE else own))

        where = np.full((2, len(self.status)), -1)
        for failure in self.failures:
            where[:, failure.replica] = failure.round, failure.player
        by_replica = {"status": self.status, "failed_round": where[0], "failed_player": where[1]}
        by_replica["final_distance"] = self.distance
        return {
            **{name: (dimensions(name), values) for name, values in self.records.items()},
            "actions": (("replica", "coordinate"), self.actions),
            **{name: (("replica",), values) for name, values in by_replica.items()},
        }

    def coordinates(self) -> dict[str, tuple[str, Any]]:
        known: dict[str, tuple[str, Any]] = {
            "round": ("round", self.rounds),
            "replica": ("replica", np.arange(len(self.status))),
        }
        known["owner"] = "coordinate", self.players.owners
        return known | ({"name": ("player", np.array(self.players.names, dtype=object))} if self.players.names else {})

    def header(self) -> dict[str, Any]:
        verdict = {"outcome": self.outcome, "explanation": self.explanation}
        return {"settings": self.settings, **verdict, "notes": self.notes, "records": [*self.records]}

    def to_xarray(self) -> "xr.Dataset":
        import xarray as xr

        return xr.Dataset(self.variables(), self.coordinates(), netcdf.attributes("result", self.header()))

    def save(self, path: PathLike) -> None:
        """Write a netCDF file, atomically. `nashlearn.load` and xarray both open it."""
        netcdf.write(path, self.variables(), self.coordinates(), netcdf.attributes("result", self.header()))

    def summary(self) -> dict[str, str]:
        """The result in a few labelled lines."""
        settings, last = self.settings, self.mean(survivors=True)
        lines = {"game": settings["game"], "learner": settings["learner"], "noise": settings["noise"]}
        lines["run"] = f"{self.rounds[-1]:,} rounds, {len(self.status):,} replicas, seed {settings['seed']}"
        lines["outcome"] = str(self.outcome)
        if self.failures:
            lines["outcome"] = f"{len(self.failures):,} of {len(self.status):,} replicas FAILED"
        if self.explanation:
            lines["why"] = self.explanation
        if (known := self.distance[np.isfinite(self.distance)]).size:
            over = f" (root mean square over {len(known):,} replicas)" if len(known) > 1 else ""
            lines["distance"] = f"{np.hypot.reduce(known) / len(known) ** 0.5:.3g} to the nearest equilibrium{over}"
        if count := int(self.survivors.sum()):
            over = "" if count == len(self.status) else f", over the {count:,} survivors only"
            band = f" (95%: {last.low[-1]:.3g} to {last.high[-1]:.3g})" if last.high[-1] > last.low[-1] else ""
            lines["squared residual"] = f"{last.mean[0]:.3g} at the start, {last.mean[-1]:.3g}{band} at the end{over}"
            if last.withheld[-1]:
                lines["band"] = WITHHELD
            if rate := self.last_rate:
                lines["slope"] = str(rate)
            mean = self.actions[self.survivors].mean(axis=0)
            lines["mean action"] = (
                np.array2string(mean, threshold=10, max_line_width=999, formatter={"all": "{:.5g}".format}) + over
            )
        return lines

    def __repr__(self) -> str:
        lines = [f"  {label}: {text}" for label, text in [*self.summary().items(), *(("note", n) for n in self.notes)]]
        return "\n".join(["Result", *lines])


def load(path: PathLike) -> Result:
    """Open a saved result."""
    data, header = netcdf.read(path, "result")
    return from_arrays({str(name): variable.values for name, variable in data.variables.items()}, header)


def from_arrays(arrays: Mapping[str, Any], header: dict[str, Any]) -> Result:
    """A result from its variables, coordinates and header."""
    players = Players(np.bincount(arrays["owner"]), arrays.get("name"))
    status = arrays["status"].astype(str)
    failures = list_failures(status, arrays["failed_round"], arrays["failed_player"], players)
    # Files of release 0.1 hold neither an explanation nor a distance.
    distance = arrays["final_distance"] if "explanation" in header else np.full(len(status), np.nan)
    diagnosis = Diagnosis(Outcome(header["outcome"]), distance, header.get("explanation", ""))
    return Result(
        rounds=arrays["round"],
        records={name: arrays[name] for name in header["records"]},
        actions=arrays["actions"],
        survivors=np.isin(status, ("ok", "moving away")),
        players=players,
        find_failures=Deferred.known(failures),
        find_diagnosis=Deferred.known(diagnosis),
        settings=header["settings"],
        notes=header["notes"],
    )
