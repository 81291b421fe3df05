"""A case at one horizon: its steps in blocks, and the sequences that the theorems share (see docs/theory.md)."""

import math
from functools import cached_property

import numpy as np

from nashlearn.analysis.bounds.blocks import Grid, cut, over, suffix_sums
from nashlearn.analysis.bounds.case import Case, Variance
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats

ROUNDING = 1 + 1e-12  # a step that equals its limit on paper may pass it in floating point


class Horizon:
    """Arrays have an entry for each block, or for each edge. Every one errs on the side of a larger bound."""

    def __init__(self, case: Case, rounds: int, grid: Grid) -> None:
        self.case, self.rounds, self.constant, self.facts = case, rounds, case.constant, case.facts
        edges = cut(rounds, grid)
        if isinstance(window := case.facts.get("window"), int):
            if window >= rounds:
                raise InputError(f"window is the first round of the window, so it must be below {rounds:,}.")
            edges = np.union1d(edges, window)
        self.steps = over(case.learner.steps, edges)
        self.count, self.low, self.high = np.diff(edges).astype(float), self.steps.low, self.steps.high
        self.largest = float(self.high.max())

    def steps_within(self, limit: float) -> bool:
        return self.largest <= limit * ROUNDING

    def require_steps(self, limit: float, name: str, *, strictly: bool = False) -> None:
        if not self.steps_within(limit) or (strictly and self.largest >= limit):
            raise InputError(
                f"The steps are too large: they reach {self.largest:.6g}, and must be "
                f"{'below' if strictly else 'at most'} {name} = {limit:.6g}. Make them smaller."
            )

    def least(self, a: float, b: float) -> Floats:
        """The least of step * (a - b * step) in each block. It is concave, so one of the ends has it."""
        return np.minimum(self.low * (a - b * self.low), self.high * (a - b * self.high))

    def in_window(self, values: Floats, default: int | str) -> float:
        """From a bound for the window that starts at each block, the one asked for."""
        window = self.facts.get("window", default)
        return float(np.fmin.reduce(values) if window == "best" else values[np.searchsorted(self.steps.edges, window)])

    @cached_property
    def gains(self) -> Floats:
        """The sum of gamma_k over each block."""
        return self.count * self.least(2 * self.constant, 1)

    @cached_property
    def gains_left(self) -> Floats:
        """Gamma(k, t) at each edge."""
        return suffix_sums(self.gains)

    @cached_property
    def steps_left(self) -> Floats:
        """B(k, t) at each edge."""
        return suffix_sums(self.count * self.low)

    @property
    def absorbs_noise(self) -> bool:
        """Whether the noise is relative, and so small that the mean squared distance never grows."""
        return self.case.relative is not None and self.largest < 2 * self.constant / (1 + self.case.relative)

    @cached_property
    def variance(self) -> Variance:
        variance = self.case.variance
        return Variance(variance.at(self.case.distance), 0.0, 0.0) if self.absorbs_noise else variance

    @cached_property
    def kicks(self) -> Floats:
        """The sum of q_k over each block."""
        squares = self.high**2
        if not self.variance.growth:
            return self.count * squares * self.variance.floor
        at, reach, moment, kicks = self.variance.at, self.variance.reach, self.case.distance**2, []
        for count, square in zip(self.count.tolist(), squares.tolist(), strict=True):
            farthest = math.sqrt(moment) if count == 1 else reach(moment, (count - 1) * square)
            kicks.append(kick := count * square * at(farthest))
            moment += kick
        return np.array(kicks)

    @cached_property
    def moments(self) -> Floats:
        """D_k at each edge: it bounds E|x_k - x*|^2 plus the weighted residuals so far (Lemmas 1 to 3)."""
        return np.cumsum(np.append(self.case.distance**2, self.kicks))
