"""Branch and bound: halve the cells of a domain until the enclosure of the Jacobian proves the constants on each."""

import math

import numpy as np

from nashlearn.analysis.certification.domain import Cells, Domain, joined
from nashlearn.core.types import Booleans, Floats
from nashlearn.numerics.enclosures.definite import MOST_VERTEX_AXES, Constants, Matrices, best_constants, holds
from nashlearn.numerics.enclosures.enclosure import Enclosed, Enclosure, Sign

Aims = dict[float, float]
AIMS: Aims = {0.95: 0.05, 0.82: 0.6, 0.5: 0.6, 0.1: 0.6}
"""Of the least constants seen: the shares to aim at in turn, each with the part of the budget that it is worth."""
NEW_LOW = 0.99  # of the least constants seen: a middle below this lowers the aim
POPULATION = 192  # of the cells that a forecast follows
OVERRUN = 1.3  # times a forecast, after which another is made
SLOPE_BLAME = 0.02  # of the slopes' size: with the vertices tested they hardly count, but no axis is left unsplit
WIDTH_BLAME = 0.003  # of the diagonal, for a side as wide as the region: it counts where little else is to blame
BATCH = 2048  # cells at once: more would leave the processor's cache

# Work is counted in terms of a sum, for one cell and one axis. That is about 2 ns.
CALL_WORK = 4000  # for a term in each batch, whatever its size
FIXED_AXES = 6  # the work on a term's centre, error and range, in axes
TEST_TERMS = 150  # what the rest of a batch costs, apart from the vertices

NEEDS_MODULUS = "one needs strong monotonicity, which fails at some points"


class Failure(Exception):
    """Why there is no proof."""


class Brancher:
    """Proves constants on cells, within a budget of work.

    Args:
        enclosure: Of the Jacobian.
        domain: The feasible actions.
        budget: For all calls together.

    Attributes:
        least: The least constants that were seen at points.
        worst: The point with the least constant.
        boxes: How many cells were tested.
    """

    def __init__(self, enclosure: Enclosure, domain: Domain, budget: float) -> None:
        self.enclosure = enclosure
        self.domain = domain
        self.budget = budget
        self.least = Constants(math.inf, math.inf)
        self.worst: Floats | None = None
        self.boxes = 0
        self._obstacle = ""

    def look_at(self, points: Floats) -> None:
        """Lower the least constants to those at these feasible points, in columns.

        Raises:
            Failure: If there is no modulus at one of them.
        """
        jacobians = self.enclosure.at_points(points)
        finite = np.isfinite(jacobians).all(axis=(0, 1))
        if not finite.all():
            raise Failure("the gradient or its slope is not finite at some points")
        if math.isfinite(self.least.constant):
            matrices = Matrices(jacobians, np.zeros((0, *jacobians.shape)), np.zeros_like(jacobians))
            lower = ~holds(matrices, self.least.times(NEW_LOW), self.domain.tangents)
            points = points[:, lower]
            jacobians = jacobians[..., lower]
        if not points.size:
            return
        constants, moduli = best_constants(jacobians, self.domain.tangents)
        if constants.min() < self.least.constant:
            self.worst = points[:, constants.argmin()]
        self.least = Constants(*np.minimum(self.least, [constants.min(), moduli.min()]).tolist())
        if not min(self.least) > 0:
            raise Failure(NEEDS_MODULUS)

    def prove(self, cells: Cells, aims: Aims = AIMS) -> Constants:
        """Constants that hold on all the cells. Some point must have been looked at.

        Raises:
            Failure: If the budget is too small, or a point has no modulus.
        """
        forecast_below = math.inf
        while cells.number:
            if cells.number > POPULATION and self.budget < forecast_below:
                aims, work = self._forecast(cells, aims)
                forecast_below = self.budget - OVERRUN * work
            batches = [cells.of(slice(start, start + BATCH)) for start in range(0, cells.number, BATCH)]
            cells = joined([self._halve_failures(batch, max(aims)) for batch in batches])
        return self.least.times(max(aims))  # neither factor ever rises, so the last aim is the lowest

    def passes(self, cells: Cells, aim: Constants) -> Booleans:
        """Which cells need no halving."""
        enclosed, occupied = self.domain.enclose(self.enclosure, cells)
        matrices, _ = self._matrices(enclosed)
        return ~occupied | self._holds(enclosed, matrices, aim)

    def _holds(self, enclosed: Enclosed, matrices: Matrices, aim: Constants) -> Booleans:
        """Where an entry changes manyfold in a cell, its plain range keeps the sign that its affine form loses."""
        tangents = self.domain.tangents
        return holds(matrices, aim, tangents) | holds(Matrices.within(enclosed.range), aim, tangents)

    def _forecast(self, cells: Cells, aims: Aims) -> tuple[Aims, float]:
        """The aims that the budget allows, and the work for the highest of them.

        A sample of the cells is halved, and sampled again, until none fails (Knuth's estimate of a tree's size).
        """
        random = np.random.default_rng(0)
        for share, worth in aims.items():
            work = self._sampled_work(cells, share, worth * self.budget, random)
            if work is not None:
                return {lower: aims[lower] for lower in aims if lower <= share}, work
        raise self._out_of_budget()

    def _sampled_work(self, cells: Cells, share: float, limit: float, random: np.random.Generator) -> float | None:
        work = 0.0
        weight = 1.0
        while cells.number:
            number = weight * cells.number
            work += self._work(number)
            if work > limit:
                return None
            cells = cells.of(random.permutation(cells.number)[:POPULATION])
            weight = number / cells.number
            cells = self._halve_failures(cells, share)
        return work

    def _work(self, cells: float) -> float:
        axes = len(self.domain.axes)
        rows = self.enclosure.shape[0]
        terms = self.enclosure.work + TEST_TERMS
        vertices = 2**axes if axes <= MOST_VERTEX_AXES else 1
        for_each = terms * (FIXED_AXES + axes + self.enclosure.switches / 2) + vertices * rows**3 / 2
        return math.ceil(cells / BATCH) * terms * CALL_WORK + cells * for_each

    def _out_of_budget(self) -> Failure:
        return Failure(self._obstacle or "it would take too many boxes")

    def _halve_failures(self, cells: Cells, share: float) -> Cells:
        self.budget -= self._work(cells.number)
        if self.budget < 0:
            raise self._out_of_budget()
        self.boxes += cells.number

        enclosed, occupied = self.domain.enclose(self.enclosure, cells)
        matrices, blame = self._matrices(enclosed)
        fails = occupied & ~self._holds(enclosed, matrices, self.least.times(share))
        if fails.any():
            self._obstacle = _obstacle(cells.of(fails), enclosed, fails)
            self.look_at(self.domain.middles(cells.of(fails)))
        # Each sign of a cell may be possible although no point has them all. Only a smaller box can show that.
        has_signs = (cells.signs != Sign.ANY).any(axis=0)
        blame[: len(self.domain.axes)] += WIDTH_BLAME * has_signs * self.domain.relative_widths(cells)
        return self.domain.halved(cells, enclosed, blame).of(np.tile(fails, 2))

    def _matrices(self, enclosed: Enclosed) -> tuple[Matrices, Floats]:
        """With the blame for each axis and switch, summed over the entries in balanced units."""
        matrices = Matrices(enclosed.centre, enclosed.slopes, enclosed.error)
        units = matrices.units
        weights = units * units[:, None]
        blame = np.einsum("kijb,ijb->kb", enclosed.blame, weights)
        slopes = np.einsum("kijb,ijb->kb", abs(enclosed.slopes), weights)
        if len(slopes) <= MOST_VERTEX_AXES:
            blame[: len(slopes)] += SLOPE_BLAME * slopes
            return matrices, blame
        blame[: len(slopes)] += slopes
        return matrices.without_slopes(), blame


def _obstacle(cells: Cells, enclosed: Enclosed, fails: Booleans) -> str:
    """What is wrong with most of the cells that fail, other than their size."""
    if 2 * enclosed.may_jump[fails].sum() > cells.number:
        return "the gradient may jump, at a where, a sign or a kink of a utility"
    if 2 * np.isinf(cells.upper - cells.lower).any(axis=0).sum() > cells.number:
        return "the action sets have no end"
    if 2 * np.isnan(enclosed.centre[0, 0, fails]).sum() > cells.number:
        return "the gradient or its slope may be undefined at some points"
    return ""
