"""Search an area for the worst Jacobian: corners and random points, then descent, then the segments between them."""

import itertools
import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from nashlearn.analysis.certification.pairs import WITNESS_SHARES, Pair
from nashlearn.analysis.certification.region import Area, tangent_units
from nashlearn.analysis.certification.search_size import FEWEST_POINTS, SearchSize
from nashlearn.analysis.certification.segments import Segments
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.equilibria.jacobian import Derivatives
from nashlearn.numerics.balancing import balance
from nashlearn.numerics.cocoercivity.dense import examine, examine_along
from nashlearn.numerics.cocoercivity.examination import Examination, Monotonicity
from nashlearn.numerics.cocoercivity.matrix_free import examine_large
from nashlearn.numerics.operators import LinearMap, is_finite

DERIVATIVE_PRECISION = 1e-11  # derivatives of a user's function may lose a few digits
NUDGE = 1e-13  # of the way to the middle: just off a pole on the boundary
MOST_CONFIRMATIONS = 40  # of Jacobians that fail; rounding may make many do so, and each costs dozens of gradients

FAR = 100  # widths of the area: a point this far out projects to a vertex or an edge
TIE_BREAK = 0.1  # of a width, so that a corner does not project to the middle of a face

LONGEST_STRIDE = 0.25  # of the area's width
STRIDE_FACTORS = (4.0, 1.0, 1 / 4, 1 / 16, 1 / 64)  # tried in turn on the last stride that helped
LEAST_DECREASE = 1e-9  # of the objective: a smaller one is rounding
DIFFERENCE_SHARE = 1e-6  # of a chord, for a finite difference of Jacobians


class Objective(Enum):
    """What a descent lowers."""

    CONSTANT = auto()
    CURVATURE = auto()  # it falls through zero where the game stops being monotone


@dataclass(frozen=True)
class Sample:
    """An action, its gradient, and the test of the Jacobian there."""

    x: Floats
    v: Floats
    jacobian: Examination

    def score(self, objective: Objective) -> float:
        if objective is Objective.CONSTANT:
            return self.jacobian.constant
        return self.jacobian.curvature


class Search:
    """A finished search, which began at the landmarks.

    Attributes:
        samples: The points that were examined, in order.
        undefined: Those at or beside which the gradient or its Jacobian is not finite.
        witness: Two actions that refute every constant, if any were found.
        segments: What lies between the samples.
    """

    def __init__(self, derivatives: Derivatives, area: Area, landmarks: list[Floats]) -> None:
        self.derivatives = derivatives
        self.area = area
        self.size = SearchSize.of(derivatives)
        self.samples: list[Sample] = []
        self.undefined: list[Floats] = []
        self.witness: Pair | None = None
        self.segments = Segments(derivatives, area, self.size)
        self._confirmations = 0
        self._run(landmarks if derivatives.dense else [])

    @property
    def constant(self) -> float:
        """The least that was seen."""
        return min(self._worst.jacobian.constant, self.segments.constant)

    @property
    def modulus(self) -> float:
        """The least that was seen."""
        return min(sample.jacobian.modulus() for sample in self.samples)

    @property
    def monotonicity(self) -> Monotonicity:
        if self.witness and self.witness.push > 0:
            return Monotonicity.NOT_MONOTONE
        if all(sample.jacobian.monotonicity == Monotonicity.STRONG for sample in self.samples):
            return Monotonicity.STRONG
        return Monotonicity.MONOTONE

    def against(self, constant: float) -> Pair | None:
        """Two actions that refute this constant."""
        if self.segments.worst and self.segments.worst.breaks(constant):
            return self.segments.worst
        worst = self._worst
        if worst.jacobian.constant < constant:
            return self._confirm(worst.x, worst.jacobian.tightest(), constant)
        return None

    def follow_up(self, x: Floats) -> None:
        """Add a feasible point that something else found suspect. Outside the area it counts only with a witness."""
        lower, upper = self.area.region
        sample = self._visit(x)
        if sample and not self.witness and ((x < lower) | (x > upper)).any():
            self.samples.pop()

    def examine(self, x: Floats) -> Sample | None:
        """None where the gradient or its Jacobian is not finite."""
        v, jacobian = self.derivatives.at(x)
        if not (np.isfinite(v).all() and is_finite(jacobian)):
            return None
        return Sample(x, v, self._examine_jacobian(jacobian))

    def _examine_jacobian(self, jacobian: LinearMap) -> Examination:
        geometry = self.area.geometry
        if not isinstance(jacobian, np.ndarray):
            along = geometry.along if geometry.flat else None
            return examine_large(jacobian, self.size.product_work, along=along, prove=False)

        # Measured in widths of the area, an entry that is only rounding stays small, and balancing does not inflate it.
        widths = self.area.widths
        widths = np.where(widths > 0, widths, widths.max() or 1.0)
        magnitudes = abs(jacobian) * widths * widths[:, None]
        units = widths * balance(np.maximum(magnitudes, DERIVATIVE_PRECISION * magnitudes.max()))
        if geometry.flat:
            return examine_along(jacobian, geometry.tangents, tangent_units(geometry, units), DERIVATIVE_PRECISION)
        return examine(jacobian, units, DERIVATIVE_PRECISION)

    @property
    def _worst(self) -> Sample:
        return min(self.samples, key=lambda sample: sample.jacobian.constant)

    def _run(self, landmarks: list[Floats]) -> None:
        for x in [*map(self.area.project, landmarks), *spread_points(self.area, self.size.points)]:
            self._visit(x)
            if self.witness and len(self.samples) >= self.size.fewest_samples:
                return
        if not self.samples:
            raise InputError("The gradient is not finite anywhere that was tried. Give a region where it is defined.")

        self._descend_from_worst(Objective.CONSTANT)
        if self.size.points > FEWEST_POINTS:
            self._descend_from_worst(Objective.CURVATURE)
        if not self.witness:
            ends = self.samples[: self.size.points]
            self.witness = self.segments.search([end.x for end in ends], [end.v for end in ends], self.undefined)

    def _visit(self, x: Floats) -> Sample | None:
        """Examine x or a point just beside it, keep the sample, and look for a witness if its Jacobian fails."""
        sample = self.examine(x)
        if not sample:
            sample = self.examine(x + NUDGE * (self.area.middle - x))
            self.undefined.append(sample.x if sample else x)
        if not sample:
            return None
        self.samples.append(sample)
        if sample.jacobian.fails and self._would_add(sample) and self._confirmations < MOST_CONFIRMATIONS:
            self.witness = self._confirm(sample.x, sample.jacobian.weakest()) or self.witness
            self._confirmations += 1
        return sample

    def _would_add(self, sample: Sample) -> bool:
        """Whether a witness here would be the first, or the first to show that the game is not even monotone."""
        if not self.witness:
            return True
        return sample.jacobian.monotonicity == Monotonicity.NOT_MONOTONE and self.witness.push <= 0

    def _confirm(self, x: Floats, direction: Floats, constant: float = 0.0) -> Pair | None:
        """Two actions near x whose own gradients break the constant, as the Jacobian suggests that they will."""
        chord = self.area.chord(direction)
        for share in WITNESS_SHARES:
            pair = Pair.between(self.derivatives.gradient, *self.area.across(x, chord, share))
            if pair.breaks(constant):
                return pair
        return None

    def _descend_from_worst(self, objective: Objective) -> None:
        ranked = sorted(self.samples, key=lambda sample: sample.score(objective))
        for sample in ranked[: self.size.descents]:
            self._descend(sample, objective)

    def _descend(self, sample: Sample, objective: Objective) -> None:
        stride = LONGEST_STRIDE
        for _ in range(self.size.descent_steps):
            if self.witness or not math.isfinite(sample.score(objective)):
                return
            step = self._step(sample, objective, stride)
            if step is None:
                return
            sample, factor = step
            stride = min(stride * factor, LONGEST_STRIDE)

    def _step(self, sample: Sample, objective: Objective, stride: float) -> tuple[Sample, float] | None:
        """A sample with a lower score, and the factor by which the stride should change."""
        direction = self._steepest_descent(sample, objective)
        if not np.isfinite(direction).all() or not direction.any():
            return None
        to_corner = np.sign(direction)
        usual_move = direction / abs(direction).max() * stride
        moves = [(to_corner, max(STRIDE_FACTORS)), *((usual_move * factor, factor) for factor in STRIDE_FACTORS)]

        score = sample.score(objective)
        for move, factor in moves[: self.size.trials_per_step]:
            trial = self._visit(self.area.project(sample.x + move * self.area.widths))
            if trial and trial.score(objective) < score - LEAST_DECREASE * abs(score):
                return trial, factor
        return None

    def _steepest_descent(self, sample: Sample, objective: Objective) -> Floats:
        """The move, in widths of the area, that lowers the score fastest: the derivative of <w, J u> in x.

        Second derivatives commute, so that is the derivative of J' w along u, which takes only two Jacobians.
        """
        area = self.area
        of_constant = objective is Objective.CONSTANT
        u = sample.jacobian.tightest() if of_constant else sample.jacobian.weakest()
        ends = area.across(sample.x, area.chord(u), DIFFERENCE_SHARE)
        before, after = (self.derivatives.at(x)[1] for x in ends)
        w = u
        if of_constant:
            w = u + 2 * sample.jacobian.constant * (before @ u)
        direction = area.geometry.along(after.T @ w - before.T @ w) * area.widths
        blocked = np.where(direction > 0, sample.x >= area.region.upper, sample.x <= area.region.lower)
        return np.where(blocked, 0.0, direction)


def spread_points(area: Area, count: int) -> list[Floats]:
    """The middle, random points, and corners for up to half of the count."""
    random = np.random.default_rng(0)
    size = len(area.middle)
    if size <= math.log2(count / 2):
        corners = np.array(list(itertools.product([0.0, 1.0], repeat=size)))
    else:
        corners = np.vstack([np.zeros(size), np.ones(size), random.integers(2, size=(count // 2 - 1, size))])
    inner = random.random((count - len(corners) - 1, size))
    shares = np.vstack([inner, corners])
    if area.geometry.budgets:  # a fixed total would bring most corners of the box to the middle of a face
        jittered = shares[::2] + TIE_BREAK * random.random(shares[::2].shape)
        shares[::2] = 0.5 + (jittered - 0.5) * FAR
    return [area.middle, *(area.project(area.region.lower + share * area.widths) for share in shares)]
