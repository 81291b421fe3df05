"""The range and the curvature of each smooth function over an interval."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from nashlearn.compiler.symbolic.graph import Function
from nashlearn.core.types import Booleans, Floats
from nashlearn.numerics.enclosures.intervals import LIBRARY_ERROR, Interval

PointMap = Callable[[Floats], Floats]
IntervalMap = Callable[[Interval], Interval]


class Smooth(NamedTuple):
    value: PointMap  # to within LIBRARY_ERROR
    image: IntervalMap  # unknown unless the function is defined on the whole interval
    curvature: IntervalMap  # the range of the second derivative


def power(exponent: Fraction) -> Smooth:
    return Smooth(
        lambda t: t ** float(exponent),
        lambda t: _power(t, exponent),
        lambda t: _power(t, exponent - 2).affine(float(exponent * (exponent - 1))),
    )


def _power(t: Interval, exponent: Fraction | int) -> Interval:
    ends = np.array([t.low, t.high]) ** float(exponent)
    image = Interval.outward(ends.min(axis=0), ends.max(axis=0), LIBRARY_ERROR)
    if exponent.denominator != 1:
        return image.not_negative().only(t.low >= 0 if exponent > 0 else t.low > 0)
    holds_zero = (t.low <= 0) & (t.high >= 0)
    even = exponent.numerator % 2 == 0
    if exponent < 0:
        image = image.only(~holds_zero)
    elif even and exponent > 0:
        image = Interval(np.where(holds_zero, 0.0, image.low), image.high)
    return image.not_negative(even | (t.low >= 0))


def _rising(function: PointMap, t: Interval) -> Interval:
    return Interval.outward(function(t.low), function(t.high), LIBRARY_ERROR)


def _exp(t: Interval) -> Interval:
    return _rising(np.exp, t).not_negative()


def _softplus(t: Floats) -> Floats:
    return np.logaddexp(0.0, t)


def _logistic(t: Floats) -> Floats:
    small = np.exp(-abs(t))
    return np.where(t > 0, 1.0, small) / (1 + small)


def _logistic_slope(t: Interval) -> Interval:
    """It falls with the distance from zero."""
    distances = np.array([t.magnitude, np.maximum(np.maximum(t.low, -t.high), 0.0)])
    least, greatest = _logistic(distances) * _logistic(-distances)
    return Interval.outward(least, greatest, LIBRARY_ERROR).not_negative()


def _erf(t: Floats) -> Floats:
    import scipy.special

    return scipy.special.erf(t)


def _wave(function: PointMap, peak: float) -> Smooth:
    """A sine or a cosine, which is 1 at this share of its period."""

    def image(t: Interval) -> Interval:
        ends = function(np.array([t.low, t.high]))
        turns = t.affine(1 / math.tau)
        slack = LIBRARY_ERROR * (1 + turns.magnitude)

        def passes(phase: float) -> Booleans:
            return np.floor(turns.high - phase + slack) >= np.ceil(turns.low - phase - slack)

        low = np.where(passes(peak + 0.5), -1.0, ends.min(axis=0))
        high = np.where(passes(peak), 1.0, ends.max(axis=0))
        return Interval.outward(low, high, LIBRARY_ERROR)

    return Smooth(function, image, lambda t: -image(t))


SMOOTH = {
    Function.EXP: Smooth(np.exp, _exp, _exp),
    Function.LOG: Smooth(np.log, lambda t: _rising(np.log, t).only(t.low > 0), lambda t: -_power(t, -2)),
    Function.SOFTPLUS: Smooth(_softplus, lambda t: _rising(_softplus, t).not_negative(), _logistic_slope),
    Function.LOGISTIC: Smooth(
        _logistic,
        lambda t: _rising(_logistic, t).not_negative(),
        lambda t: _logistic_slope(t) * _rising(_logistic, t).affine(-2.0, 1.0),
    ),
    Function.SIN: _wave(np.sin, peak=0.25),
    Function.COS: _wave(np.cos, peak=0.0),
    Function.ERF: Smooth(
        _erf, lambda t: _rising(_erf, t), lambda t: (t * _exp(-_power(t, 2))).affine(-4 / math.sqrt(math.pi))
    ),
    Function.ATAN: Smooth(
        np.arctan,
        lambda t: _rising(np.arctan, t),
        lambda t: (t * _power(_power(t, 2).affine(1.0, 1.0), -2)).affine(-2.0),
    ),
}
