"""What a comparison of learners found."""

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nashlearn.core.text import counted, printable
from nashlearn.core.types import Floats
from nashlearn.engine.result import Result
from nashlearn.engine.statistics import (
    FEW,
    ROUNDING,
    WITHHELD,
    contrast_allowance,
    standard_error,
    student_margin,
    tail_allowance,
)

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

NEGLIGIBLE = 1.01  # pairing can detect differences far too small to matter
PROPORTIONAL = 1e-12  # two runs whose paired error is below this differ by one factor in every replica


class Ratio(NamedTuple):
    value: float
    low: float
    high: float


class Standing(NamedTuple):
    """One learner's row. `mean` is the last squared residual over the replicas that stayed finite."""

    learner: str
    verdict: str  # "best", "tied", "worse", "undecided", "failed" or "refused"
    mean: float = math.nan
    mean_low: float = math.nan
    mean_high: float = math.nan
    ratio: float = math.nan  # of the mean to the best learner's
    ratio_low: float = math.nan
    ratio_high: float = math.nan
    slope: float = math.nan
    slope_low: float = math.nan
    slope_high: float = math.nan
    slope_from: float = math.nan  # the window of rounds
    slope_to: float = math.nan
    failures: int = 0
    outcome: str = "refused"
    details: str = ""  # the learner with all its settings, or why it was refused


def paired_ratio(values: Floats, others: Floats, level: float = 0.95) -> Ratio:
    """The ratio of two means. Its interval uses the pairing, so the noise that both met cancels.

    The interval reaches further on the side of the longer tail, and is NaN if either mean has no band.
    """
    with np.errstate(all="ignore"):
        ratio = values.mean() / others.mean()
        pulls = values / values.mean() - others / others.mean()
        margin = student_margin(pulls, level)
        if standard_error(pulls) <= PROPORTIONAL:
            return Ratio(float(ratio), float(ratio), float(ratio))
        own, other = tail_allowance(values), tail_allowance(others)
        below, above = contrast_allowance(other, own), contrast_allowance(own, other)
        if len(values) < FEW:  # too few to show which tail is the longer
            below = above = np.maximum(own, other)
        low = ratio * np.exp(-margin * below)
        high = ratio * np.exp(margin * above)
        return Ratio(float(ratio), float(low), float(high))


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    results: dict[str, Result]
    refused: dict[str, str]  # label: the reason

    def __getitem__(self, label: str) -> Result:
        return self.results[label]

    @property
    def best(self) -> str | None:
        """The lowest mean squared residual in the last round, among the learners with no failed replica."""
        sound = {label: _last(result).mean() for label, result in self.results.items() if not result.failures}
        return min(sound, key=sound.__getitem__, default=None)

    @functools.cached_property
    def standings(self) -> list[Standing]:
        """One for each learner: the best first, then those that failed, then those refused."""
        ran = [self._standing(label, result) for label, result in self.results.items()]
        ran.sort(key=lambda row: (row.failures, np.nan_to_num(row.mean)))
        return ran + [Standing(label, "refused", details=reason) for label, reason in self.refused.items()]

    @property
    def table(self) -> "pd.DataFrame":
        """The standings, indexed by learner."""
        import pandas as pd

        return pd.DataFrame(self.standings).set_index("learner")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Every learner's mean squared residual, with its 95% band."""
        from nashlearn.reports.plots import plot_results

        return plot_results(self.results, ax)

    def _standing(self, label: str, result: Result) -> Standing:
        last, rate = result.mean(survivors=True), result.last_rate
        verdict, ratio = self._against_best(label, result)
        slope = (rate.slope, rate.low, rate.high, *rate.window) if rate else ()
        figures: list[Any] = [*(float(each[-1]) for each in (last.mean, last.low, last.high)), *ratio, *slope]
        row = Standing(label, verdict, *figures)
        return row._replace(failures=len(result.failures), outcome=result.outcome, details=result.settings["learner"])

    def _against_best(self, label: str, result: Result) -> tuple[str, Ratio]:
        if result.failures or self.best is None:
            return "failed", Ratio(math.nan, math.nan, math.nan)
        if label == self.best:
            return "best", Ratio(1.0, 1.0, 1.0)
        own, best = _last(result), _last(self.results[self.best])
        if own.mean() <= max(best.mean(), ROUNDING * result.squared_residual[:, 0].mean()):
            return "tied", Ratio(1.0, math.nan, math.nan)
        # The best was picked from these same runs, so the intervals are widened to hold all at once (Bonferroni).
        rivals = sum(not each.failures for each in self.results.values()) - 1
        ratio = paired_ratio(own, best, 1 - 0.05 / rivals)
        if len(own) == 1 or _lacks_band(result) or _lacks_band(self.results[self.best]):
            return "undecided", Ratio(ratio.value, math.nan, math.nan)
        return "tied" if ratio.low <= NEGLIGIBLE else "worse", ratio

    def answer(self) -> str:
        """The finding in a few sentences."""
        run, top = next(iter(self.results.values())), self.standings[0]
        size = f"{counted(run.rounds[-1], 'round')} in {counted(len(run.status), 'replica')}"
        if self.best is None:
            sentences = [f"No learner got through {size} without a failure."]
        else:
            sentences = [f"After {size}, {top.learner} has the lowest mean squared residual, {top.mean:.3g}."]
            if top.outcome != "converged":
                sentences += [f"Its outcome is: {top.outcome}.", *self._converged_instead()]
        few = "this one replica, which is too few to rank them"
        if len(run.status) > 1:
            few = "these replicas, but rare paths carry the means, so they cannot be ranked"
        phrases = {
            "tied": "Not clearly worse",
            "worse": "Worse",
            "undecided": f"Higher in {few}",
            "failed": "With failed replicas",
            "refused": "Refused",
        }
        for verdict, phrase in phrases.items():
            if rows := [row for row in self.standings if row.verdict == verdict]:
                names = (row.learner + f" ({row.ratio:.3g} times)" * (verdict == "worse") for row in rows)
                sentences.append(f"{phrase}: {', '.join(names)}.")
        return " ".join(sentences)

    def _converged_instead(self) -> list[str]:
        converged = [row.learner for row in self.standings if row.outcome == "converged"]
        if not converged:
            return []
        return [
            f"Prefer a learner that converged: {', '.join(converged)}.",
            "The residual sums over players in their own units, so it can hide one that is far off.",
        ]

    def rows(self) -> list[dict[str, Any]]:
        """The standings of the learners that ran, as text for reading."""
        ran, count = self.standings[: len(self.results)], len(next(iter(self.results.values())).status)
        return [
            {
                "learner": row.learner,
                "verdict": row.verdict,
                "outcome": str(row.outcome),
                "last squared residual": _banded(row.mean, row.mean_low, row.mean_high, ".3g"),
                "times the best": _banded(
                    row.ratio, row.ratio_low, row.ratio_high, ".2f" if row.ratio < 100 else ".3g"
                ),
                "slope": _banded(row.slope, row.slope_low, row.slope_high, ".2f"),
                "failed": f"{row.failures:,} of {count:,}" if row.failures else "0",
            }
            for row in ran
        ]

    def key(self) -> str:
        """How to read the rows."""
        rate = next(filter(None, (result.last_rate for result in self.results.values())), None)
        window = f" Slopes are fitted over rounds {rate.window[0]:,} to {rate.window[1]:,}." if rate else ""
        failed = any(result.failures for result in self.results.values())
        return (
            "Simulated. Brackets give 95% intervals; those of the ratios are paired by replica and hold all at once."
            + window
            + " Means and slopes leave out replicas that did not stay finite." * failed
        )

    def remarks(self) -> dict[str, str]:
        """Why learners were refused, and which have no band or had pilot runs."""
        remarks = {f"{label} was refused": reason for label, reason in self.refused.items()}
        if bandless := [label for label, result in self.results.items() if _lacks_band(result)]:
            remarks[f"no band for {', '.join(bandless)}"] = WITHHELD
        if piloted := [label for label, result in self.results.items() if "pilot" in " ".join(result.notes)]:
            remarks["pilot runs"] = (
                f"Settings were chosen with feedback beyond the rounds compared for {', '.join(piloted)}. "
                "Their notes say how much."
            )
        return remarks

    def __repr__(self) -> str:
        rows = self.rows()
        lines = [list(rows[0]), *([printable(value) for value in row.values()] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        remarks = [printable(f"{label}: {text}") for label, text in self.remarks().items()]
        return "\n".join([*table, self.key(), *remarks])


def _last(result: Result) -> Floats:
    return result.squared_residual[:, -1]


def _lacks_band(result: Result) -> bool:
    return bool(result.mean(survivors=True).withheld[-1])


def _banded(value: float, low: float, high: float, form: str) -> str:
    if math.isnan(value):
        return "n/a"
    if math.isnan(low):
        return f"{value:{form}}"
    return f"{value:{form}}" + f" ({low:{form}} to {high:{form}})" * (f"{low:{form}}" != f"{high:{form}}")
