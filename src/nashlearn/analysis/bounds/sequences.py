"""The sequences that the theorems share, in the notation of the theory page.

gamma_k = beta_k (2 lambda - beta_k)      Gamma(s, t) = the sum of gamma_k      B(s, t) = the sum of beta_k
q_k = beta_k^2 S_k                        D_{k+1} = D_k + q_k
"""

import math
from functools import cached_property

import numpy as np

from nashlearn.analysis.bounds.assumptions import Assumptions, Variance
from nashlearn.analysis.bounds.blocks import Grid, cut, schedule_range, suffix_sums
from nashlearn.analysis.bounds.facts import BEST_WINDOW, Window
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats

STEP_ROUNDING = 1 + 1e-12  # a step that equals its limit on paper may pass it in floating point


class Sequences:
    """A run up to one horizon t, in blocks of rounds. Every entry errs on the side of a larger bound.

    Attributes:
        edges: The first round of each block, and then t.
        lengths: The number of rounds in each block.
        low: The least step in each block.
        high: The greatest.
    """

    def __init__(self, assumptions: Assumptions, rounds: int, grid: Grid) -> None:
        self.assumptions = assumptions
        self.constant = assumptions.constant
        self.facts = assumptions.facts
        self.steps = assumptions.learner.steps
        self.rounds = rounds
        self.edges = cut(rounds, grid)
        window = self.facts.get("window")
        if isinstance(window, int):
            if window >= rounds:
                raise InputError(f"window is the first round of the window, so it must be below {rounds:,}.")
            self.edges = np.union1d(self.edges, window)
        self.lengths = np.diff(self.edges).astype(float)
        self.low, self.high, _ = schedule_range(self.steps, self.edges)
        self.largest_step = float(self.high.max())

    def steps_within(self, limit: float) -> bool:
        return self.largest_step <= limit * STEP_ROUNDING

    def require_steps(self, limit: float, name: str, *, strictly: bool = False) -> None:
        allowed = self.largest_step < limit if strictly else self.steps_within(limit)
        if not allowed:
            relation = "below" if strictly else "at most"
            raise InputError(
                f"The steps are too large: they reach {self.largest_step:.6g}, and must be "
                f"{relation} {name} = {limit:.6g}. Make them smaller."
            )

    def least(self, a: float, b: float) -> Floats:
        """The least beta (a - b beta) in each block. It is concave in beta, so the least or greatest step gives it."""
        return np.minimum(self.low * (a - b * self.low), self.high * (a - b * self.high))

    def in_window(self, values: Floats, default: Window) -> float:
        """From a bound for the window that starts at each block, the one asked for."""
        window = self.facts.get("window")
        if window is None:
            window = default
        if window == BEST_WINDOW:
            return float(np.fmin.reduce(values))
        return float(values[np.searchsorted(self.edges, window)])

    @cached_property
    def gamma(self) -> Floats:
        """The sum of gamma_k over each block."""
        return self.lengths * self.least(2 * self.constant, 1)

    @cached_property
    def gamma_left(self) -> Floats:
        """Gamma(k, t) at each edge k."""
        return suffix_sums(self.gamma)

    @cached_property
    def beta_left(self) -> Floats:
        """B(k, t) at each edge k."""
        return suffix_sums(self.lengths * self.low)

    @property
    def absorbs_noise(self) -> bool:
        """Whether the noise is relative, and so small that by Lemma 1 the mean squared distance never grows."""
        tau = self.assumptions.relative
        return tau is not None and self.largest_step < 2 * self.constant / (1 + tau)

    @cached_property
    def variance(self) -> Variance:
        """S_k, as a function of the root of D_k."""
        variance = self.assumptions.variance
        if self.absorbs_noise:
            return Variance(floor=variance.at(self.assumptions.distance), growth=0.0, offset=0.0)
        return variance

    @cached_property
    def q(self) -> Floats:
        """The sum of q_k over each block: what its noise adds to the mean squared distance."""
        variance = self.variance
        squared_steps = self.high**2
        if not variance.growth:
            return self.lengths * squared_steps * variance.floor

        sums = []
        moment = self.assumptions.distance**2
        for length, squared_step in zip(self.lengths.tolist(), squared_steps.tolist(), strict=True):
            distance = math.sqrt(moment) if length == 1 else variance.farthest(moment, (length - 1) * squared_step)
            added = length * squared_step * variance.at(distance)
            sums.append(added)
            moment += added
        return np.array(sums)

    @cached_property
    def increments(self) -> Floats:
        """D_0, and then `q`: one for each edge."""
        return np.append(self.assumptions.distance**2, self.q)

    @cached_property
    def D(self) -> Floats:
        """D_k at each edge k. It bounds E|x_k - x*|^2 plus the weighted residuals so far (Lemmas 2 and 3)."""
        return np.cumsum(self.increments)
