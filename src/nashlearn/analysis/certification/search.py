"""Search a region for the worst Jacobian: corners, random points, then descent. It can refute, and never proves."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from nashlearn.analysis.certification.large import examine_large
from nashlearn.analysis.certification.region import Area, Pair, tangent_units
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.equilibria.jacobian import Derivatives, effort
from nashlearn.numerics.operators import is_finite
from nashlearn.numerics.slopes import MONOTONE, NOT_MONOTONE, STRONG, Slope, balance, examine
from nashlearn.numerics.vectors import length

NOISE = 1e-11  # derivatives of a user's function may lose a few digits
WORK = 2.5e8  # for one pass over all the Jacobians of a large game
HALVINGS = 36
VISIBLE = 1e-5  # of a gradient: a change that is far above even float32's rounding
FAINTEST = 1e-8  # of the largest gradient: a fainter coordinate may hold nothing but rounding
MASKED = 1e-2  # of the largest gradient or action: a move of all players hides what a smaller one does


@dataclass(frozen=True)
class Sample:
    x: Floats
    v: Floats
    slope: Slope


class Search:
    """After `run`, `constant` is the least that was seen, and `witness` refutes every constant if it is not None."""

    def __init__(self, derivatives: Derivatives, area: Area) -> None:
        self.derivatives, self.area = derivatives, area
        self.samples: list[Sample] = []
        self.undefined: list[Floats] = []
        self.witness: Pair | None = None
        self.least_pair: Pair | None = None
        self.steep, self.doubts = False, 0
        size, cost = len(area.middle), effort(derivatives.game)
        affordable = (
            min(5e7 / size**2.7, 1e7 / size**2 / cost, 320) if derivatives.dense else min(3e5 / size / cost, 16)
        )
        self.budget = max(int(affordable), 5)  # points before descent
        self.work = WORK / self.budget / cost

    def run(self, *landmarks: Floats) -> None:
        for x in itertools.chain(landmarks, self._points()):
            self.sample(x)
            if self.witness and len(self.samples) >= self.budget // 20:  # a few, to see whether it is symmetric
                return
        if not self.samples:
            raise InputError("The gradient is not finite anywhere that was tried. Give a region where it is defined.")
        starts = int(np.clip(self.budget // 40, 1, 4))
        for sample in sorted(self.samples, key=_constant)[:starts]:
            self._descend(sample, _constant)
        for sample in sorted(self.samples, key=_curvature)[: starts if self.budget > 5 else 0]:
            self._descend(sample, _curvature)
        self._look_between()

    @property
    def worst(self) -> Sample:
        return min(self.samples, key=_constant)

    @property
    def constant(self) -> float:
        return min(self.worst.slope.constant, self.least_pair.ratio if self.least_pair else math.inf)

    @property
    def monotonicity(self) -> str:
        if self.witness and self.witness.push > 0:
            return NOT_MONOTONE
        return STRONG if all(each.slope.monotonicity == STRONG for each in self.samples) else MONOTONE

    def examine(self, x: Floats) -> Sample | None:
        v, jacobian = self.derivatives.at(x)
        if not (np.isfinite(v).all() and is_finite(jacobian)):
            return None
        sets = self.area.sets
        if not self.derivatives.dense:
            return Sample(
                x, v, examine_large(jacobian, self.work, along=sets.along if sets.flat else None, prove=False)
            )
        widths = np.where(self.area.widths > 0, self.area.widths, self.area.widths.max() or 1.0)
        magnitudes = abs(jacobian) * widths * widths[:, None]
        units = widths * balance(np.maximum(magnitudes, NOISE * magnitudes.max()))
        if sets.flat:
            return Sample(x, v, examine(jacobian, sets.tangents, NOISE, tangent_units(sets, units)))
        return Sample(x, v, examine(jacobian, units, NOISE))

    def sample(self, x: Floats) -> Sample | None:
        found = self.examine(x)
        if not found:
            found = self.examine(x + 1e-13 * (self.area.middle - x))
            self.undefined.append(found.x if found else x)
        if found:
            self.samples.append(found)
            worse = found.slope.monotonicity == NOT_MONOTONE != self.monotonicity
            if found.slope.fails and (worse or not self.witness) and self.doubts < 40:
                self.witness = self.confirm(found.x, found.slope.weakest()) or self.witness
                self.doubts += 1
        return found

    def confirm(self, x: Floats, direction: Floats, constant: float = 0.0) -> Pair | None:
        """Two points near x whose own gradients show what the Jacobian suggests."""
        chord = self.area.chord(direction)
        for share in 0.25 ** np.arange(14):
            if (pair := self._pair(*self.area.across(x, chord, share))).breaks(constant):
                return pair
        return None

    def against(self, constant: float) -> Pair | None:
        """Two points that refute this constant."""
        if self.least_pair and self.least_pair.breaks(constant):
            return self.least_pair
        worst = self.worst
        return self.confirm(worst.x, worst.slope.tightest(), constant) if worst.slope.constant < constant else None

    def _pair(self, x: Floats, y: Floats) -> Pair:
        return Pair(x, y, self.derivatives.gradient(x), self.derivatives.gradient(y))

    def _points(self) -> list[Floats]:
        area, random, size = self.area, np.random.default_rng(0), len(self.area.middle)
        if size < 20 and 2**size <= self.budget / 2:
            corners = np.array(list(itertools.product([0.0, 1.0], repeat=size)))
        else:
            corners = np.vstack([np.zeros(size), np.ones(size), random.integers(2, size=(self.budget // 2 - 1, size))])
        shares = np.vstack([random.random((self.budget - len(corners) - 1, size)), corners])
        if area.sets.budgets:  # far points project to vertices and edges
            shares[::2] = 0.5 + (shares[::2] + 0.1 * random.random(shares[::2].shape) - 0.5) * 100
        return [area.middle, *(area.project(area.region.lower + share * area.widths) for share in shares)]

    def _descend(self, sample: Sample, score: Callable[[Sample], float]) -> None:
        stride = 0.25
        for _ in range(max(self.budget // 16, 1)):
            if self.witness or not math.isfinite(score(sample)):
                return
            uphill = self._worsening(sample, score is _constant)
            if not np.isfinite(uphill).all() or not uphill.any():
                return
            moves = [np.sign(uphill), *(uphill / abs(uphill).max() * stride * 4.0**-k for k in range(-1, 4))]
            for index, move in enumerate(moves[: self.budget // 4]):
                trial = self.sample(self.area.project(sample.x + move * self.area.widths))
                if trial and score(trial) < score(sample) - 1e-9 * abs(score(sample)):
                    sample, stride = trial, min(stride * 4.0 ** (2 - max(index, 1)), 0.25)
                    break
            else:
                return

    def _worsening(self, sample: Sample, of_constant: bool) -> Floats:
        """The move, in shares of the region, that lowers the score fastest: the derivative of <w, J u> in x."""
        u = sample.slope.tightest() if of_constant else sample.slope.weakest()
        first, second = (self.derivatives.at(x)[1] for x in self.area.across(sample.x, self.area.chord(u), 1e-6))
        w = u + 2 * sample.slope.constant * (first @ u) if of_constant else u
        uphill = self.area.sets.along(second.T @ w - first.T @ w) * self.area.widths
        blocked = np.where(uphill > 0, sample.x >= self.area.region.upper, sample.x <= self.area.region.lower)
        return np.where(blocked, 0.0, uphill)

    def _look_between(self) -> None:
        """Jacobians miss jumps, poles and narrow bumps. Halving the worst segments finds them."""
        ends = self.samples[: self.budget]
        pairs = sorted((Pair(a.x, b.x, a.v, b.v) for a, b in itertools.pairwise(ends)), key=lambda pair: pair.ratio)
        poles = [self._pair(x, ends[0].x) for x in self.undefined[: self.budget // 5]]
        poles = sorted(poles, key=lambda pair: pair.ratio)[:3]
        sizes = np.max([abs(sample.v) for sample in ends], axis=0)
        for pair in [*poles, *pairs[: self.budget // 40 + 1]]:
            if not self.witness:
                self._halve(pair, VISIBLE * max(length(pair.vx), length(pair.vy)))
        for pair in self._lone_moves(sizes):
            if not self.witness:
                self._halve(pair, VISIBLE * np.maximum(sizes, FAINTEST * sizes.max()))

    def _lone_moves(self, sizes: Floats) -> Iterator[Pair]:
        """Moves across the area by single players, whose gradients or actions are too small to show beside others'."""
        area, players = self.area, self.derivatives.game.players
        shares = np.ones(len(players))
        for values in (sizes, area.widths):
            own = np.maximum.reduceat(values, players.starts)
            shares = np.minimum(shares, own / (own.max() or 1.0))
        if shares.min() >= MASKED:
            return
        for player in np.argsort(shares)[: self.budget // 40]:
            moving = players.owners == player
            yield self._pair(*(area.project(np.where(moving, side, area.middle)) for side in area.region))

    def _halve(self, pair: Pair, visible: Floats | float) -> None:
        """`visible` is the least change that counts: in any coordinate of the gradient, or in each."""
        ratios: list[float] = []
        while math.isfinite(pair.ratio) and (abs(pair.vx - pair.vy) > visible).any() and len(ratios) < HALVINGS:
            ratios.append(pair.ratio)
            if pair.breaks():
                self.witness = pair
                return
            if not self.least_pair or pair.ratio < self.least_pair.ratio:
                self.least_pair = pair
            last, middle = pair, (pair.x + pair.y) / 2
            v = self.derivatives.gradient(middle)
            pair = min(Pair(pair.x, middle, pair.vx, v), Pair(middle, pair.y, v, pair.vy), key=lambda half: half.ratio)
        if len(ratios) >= 28 and ratios[-1] < ratios[-7] / 4:
            self.witness, self.steep = last, True


def _constant(sample: Sample) -> float:
    return sample.slope.constant


def _curvature(sample: Sample) -> float:
    return sample.slope.curvature
