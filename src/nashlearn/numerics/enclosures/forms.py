"""Affine arithmetic: a value as an affine function of the place in a box, with a bounded remainder.

The remainder shrinks with the square of the box's width, where a plain interval's excess shrinks only with the width.
On wide boxes the plain interval is often the better, so each form carries one too, and each tightens the other.
"""

import functools
from dataclasses import dataclass, replace

import numpy as np

from nashlearn.core.types import Booleans, Floats
from nashlearn.numerics.enclosures import intervals
from nashlearn.numerics.enclosures.functions import Smooth
from nashlearn.numerics.enclosures.intervals import LIBRARY_ERROR, ROUNDING, UNDERFLOW, Interval


@dataclass(frozen=True)
class Form:
    """At the place e in [-1, 1]^n of a box, the value is within `error` of `centre + slopes . e`, and in `range`.

    Where the range is unknown, the rest means nothing.

    Attributes:
        slopes: One row for each axis of the box.
        spread: The sum of their sizes.
        blame: Roughly how much of the error is due to each axis, and then to each undecided switch. It guides the
            splitting of boxes, and no limit depends on it.
    """

    centre: Floats
    slopes: Floats
    spread: Floats
    error: Floats
    range: Interval
    blame: Floats

    @functools.cached_property
    def radius(self) -> Floats:
        return self.spread + self.error

    @functools.cached_property
    def size(self) -> Floats:
        return abs(self.centre) + self.radius

    @functools.cached_property
    def causes(self) -> Floats:
        """As `blame`, for the whole radius."""
        return _causes(self.slopes, self.blame)

    def within(self, limits: Interval) -> "Form":
        """For the places at which the value is known to lie within these limits."""
        low = np.maximum(self.range.low, limits.low)
        high = np.minimum(self.range.high, limits.high)
        return replace(self, range=Interval.checked(low, high))

    def only(self, defined: Booleans) -> "Form":
        """Unknown elsewhere."""
        return replace(self, range=self.range.only(defined))


def _causes(slopes: Floats, blame: Floats) -> Floats:
    causes = blame.copy()
    causes[: len(slopes)] += abs(slopes)
    return causes


def coordinates(lower: Floats, upper: Floats, switches: int) -> list[Form]:
    """The coordinates of boxes, whose bounds have one row for each axis."""
    axes, count = lower.shape
    found = []
    for axis, (low, high) in enumerate(zip(lower, upper, strict=True)):
        slopes = np.zeros((axes, count))
        slopes[axis] = high / 2 - low / 2
        limits = Interval(low, high)
        blame = np.zeros((axes + switches, count))
        found.append(_rounded(low / 2 + high / 2, slopes, ROUNDING * limits.magnitude, limits, blame))
    return found


def constant(value: float, like: Form) -> Form:
    """A number that may have been rounded once. One that is not finite is unknown."""
    centre = np.full_like(like.centre, value if np.isfinite(value) else np.nan)
    limits = Interval.outward(centre, centre) if value else Interval(centre, centre)
    zero = np.zeros_like(centre)
    return Form(centre, np.zeros_like(like.slopes), zero, ROUNDING * abs(centre), limits, np.zeros_like(like.blame))


def exact(values: Floats, like: Form) -> Form:
    """One finite number for each box."""
    zero = np.zeros_like(values)
    limits = Interval(values, values).only(np.isfinite(values))
    return Form(values, np.zeros_like(like.slopes), zero, zero, limits, np.zeros_like(like.blame))


def weighted_sum(weights: Floats, terms: list[Form], offset: float) -> Form:
    """The weights, which are not zero, and the offset may each have been rounded once."""
    pairs = list(zip(weights.tolist(), terms, strict=True))
    centre = _total([weight * term.centre for weight, term in pairs]) + offset
    slopes = _total([weight * term.slopes for weight, term in pairs])
    blame = _total([abs(weight) * term.blame for weight, term in pairs])
    rounding = ROUNDING * len(terms)
    error = _total([abs(weight) * (term.error + rounding * term.size) for weight, term in pairs])
    limits = intervals.weighted_sum(weights, [term.range for term in terms], offset)
    return _rounded(centre, slopes, error + rounding * abs(offset), limits, blame)


def _total(arrays: list[Floats]) -> Floats:
    """It overwrites the first."""
    total, *others = arrays
    for other in others:
        total += other
    return total


def product(left: Form, right: Form) -> Form:
    squares = left.slopes * right.slopes  # each is multiplied by a square, which lies in [0, 1] and not in [-1, 1]
    centre = left.centre * right.centre + squares.sum(axis=0) / 2
    slopes = left.centre * right.slopes + right.centre * left.slopes
    carried = abs(left.centre) * right.error + abs(right.centre) * left.error
    remainder = product_remainder(left, right) - abs(squares).sum(axis=0) / 2
    rounding = ROUNDING * (1 + len(slopes)) * left.size * right.size

    blame = abs(left.centre) * right.blame + abs(right.centre) * left.blame
    blame += left.radius / 2 * right.causes + right.radius / 2 * left.causes
    return _rounded(centre, slopes, carried + remainder + rounding, left.range * right.range, blame)


def product_remainder(left: Form, right: Form) -> Floats:
    return left.radius * right.radius


def applied(function: Smooth, argument: Form) -> Form:
    """The function is replaced by its chord over the argument's range."""
    low = argument.range.low
    width = argument.range.high - low
    first = function.value(low)
    last = function.value(argument.range.high)
    slope = np.where(width > 0, (last - first) / width, 0.0)
    gap = chord_remainder(function, argument.range)

    centre = first + slope * (argument.centre - low) + (gap.low + gap.high) / 2
    remainder = (gap.high - gap.low) / 2
    rounding = 2 * LIBRARY_ERROR * (abs(first) + abs(last) + remainder) + UNDERFLOW * width
    carried = abs(slope) * (argument.error + ROUNDING * (argument.size + abs(low)))
    blame = abs(slope) * argument.blame + remainder / (argument.radius + UNDERFLOW) * argument.causes
    error = carried + remainder + rounding
    return _rounded(centre, slope * argument.slopes, error, function.image(argument.range), blame)


def chord_remainder(function: Smooth, t: Interval) -> Interval:
    """The function less its chord is -f'' (t - low) (high - t) / 2, with f'' taken somewhere between the ends."""
    width = t.high - t.low
    curvature = function.curvature(t)
    return Interval(
        -np.maximum(curvature.high, 0) * width * width / 8, -np.minimum(curvature.low, 0) * width * width / 8
    )


def hull(pieces: list[Form], possible: list[Booleans], cause: int) -> Form:
    """A form that holds each piece in the boxes where it is possible. Their differences are blamed on this cause."""
    pairs = list(zip(pieces, possible, strict=True))
    count = np.sum(possible, axis=0)
    centre = _total([np.where(taken, piece.centre, 0.0) for piece, taken in pairs]) / count
    slopes = _total([np.where(taken, piece.slopes, 0.0) for piece, taken in pairs]) / count
    blame = _total([np.where(taken, piece.blame, 0.0) for piece, taken in pairs]) / count

    distance = np.zeros_like(centre)
    error = np.zeros_like(centre)
    for piece, taken in pairs:
        apart = abs(piece.centre - centre) + abs(piece.slopes - slopes).sum(axis=0)
        distance = np.maximum(distance, np.where(taken, apart, 0.0))
        error = np.maximum(error, np.where(taken, apart + piece.error, 0.0))
    blame[cause] += distance

    low = np.min([np.where(taken, piece.range.low, np.inf) for piece, taken in pairs], axis=0)
    high = np.max([np.where(taken, piece.range.high, -np.inf) for piece, taken in pairs], axis=0)
    return _rounded(centre, slopes, error, Interval.checked(low, high), blame)


def _rounded(centre: Floats, slopes: Floats, error: Floats, limits: Interval, blame: Floats) -> Form:
    """Round the error up, fall back on the plain interval where that is narrower, and tighten it elsewhere."""
    growth = 1 + ROUNDING * (1 + len(slopes))
    spread = abs(slopes).sum(axis=0) * growth
    error = error * growth + UNDERFLOW
    half_width = limits.high / 2 - limits.low / 2
    useless = ~((error < half_width) & np.isfinite(centre + spread))
    if useless.any():
        causes = _causes(slopes, blame)
        blame = np.where(useless, causes * (half_width / (causes.sum(axis=0) + UNDERFLOW)), blame)
        middle = np.where(np.isinf(half_width), 0.0, limits.low / 2 + limits.high / 2)
        centre = np.where(useless, middle, centre)
        slopes = np.where(useless, 0.0, slopes)
        spread = np.where(useless, 0.0, spread)
        error = np.where(useless, half_width + ROUNDING * limits.magnitude + UNDERFLOW, error)
    radius = (spread + error) * growth + ROUNDING * abs(centre)
    limits = Interval(np.maximum(limits.low, centre - radius), np.minimum(limits.high, centre + radius))
    return Form(centre, slopes, spread, error, limits, blame)
