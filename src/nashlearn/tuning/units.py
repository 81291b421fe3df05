"""Units that make players comparable, and the rules for them that gradient and payoff feedback share.

A measure of units may have gaps: a flat player shows no slope, and an unbounded one no width. An entry that is zero or
not finite stands for "unknown", and `first_known` falls back on the next best guess.
"""

from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Booleans, Floats

EVALUATION_ERROR = 1e-13  # of a gradient or payoff, about 500 roundings: a smaller change is not believed
ALIKE_STEPS = 4.0  # steps within this factor become one, to which the proved bounds apply; by trial
ALIKE_SIZES = 30.0  # sizes within this factor form one class, and share one length; by trial
JOINT_PROBE_ERROR = 8.0  # the factor by which a probe of many blocks at once may misjudge one of them; by trial
FLATTEST_PATH = 300.0  # a path this much flatter than its end takes too many rounds; by trial
STEEPEST_PATH = 1e4  # and one this much steeper is beyond a warm-up; by trial


class Units(NamedTuple):
    """For each coordinate, what makes it comparable with the others."""

    steps: Floats  # a safe step; once `simplified`, as a multiple of the shortest
    lengths: Floats  # a move that counts as 1
    sizes: Floats  # how far it has to go

    @property
    def common_step(self) -> bool:
        """Whether one step suits all players."""
        return bool((self.steps == 1).all())


def users_units(x0: Floats) -> Units:
    """The user's own units, for a run too short to measure any."""
    ones = np.ones(len(x0))
    size = abs(x0).max() or 1.0
    return Units(steps=ones, lengths=ones, sizes=ones * size)


def simplified(units: Units, movable: Booleans) -> Units:
    """With the shortest step and length as 1, and the same step or length for all where they are alike."""
    steps = _over_least(units.steps, movable)
    lengths = _over_least(units.lengths, movable)
    if steps.max() <= ALIKE_STEPS:
        lengths = lengths / np.sqrt(steps)  # which keeps a symmetric game symmetric
        steps = np.ones(len(steps))
        if lengths.max() <= ALIKE_SIZES * lengths.min():
            lengths = np.ones(len(lengths))
    sizes = units.sizes * movable if movable.any() else units.sizes
    return Units(steps, lengths, sizes)


def _over_least(values: Floats, movable: Booleans) -> Floats:
    least = values.min(where=movable, initial=np.inf)
    return np.where(movable, values / least, 1.0)


def changes_scale(measures: list[Units]) -> bool:
    """Whether a path is on quite another scale than its end, from the units measured along it."""
    steps = np.array([units.steps for units in measures])
    flatter = steps > FLATTEST_PATH * steps[-1]
    steeper = steps < steps[-1] / STEEPEST_PATH
    return bool(flatter.any() or steeper.any())


def size_classes(sizes: Floats) -> Floats:
    """Each size rounded to the median times a power of `ALIKE_SIZES`."""
    typical = np.median(sizes)
    powers = np.round(np.log(sizes / typical) / np.log(ALIKE_SIZES))
    return typical * ALIKE_SIZES**powers


def snapped_to_median(values: Floats) -> Floats:
    """With the median in place of all that differ from it by no more than the error of a joint probe."""
    typical = np.median(values)
    near = (values < JOINT_PROBE_ERROR * typical) & (values > typical / JOINT_PROBE_ERROR)
    return np.where(near, typical, values)


def first_known(*candidates: Floats | float) -> Floats:
    """For each entry, the first candidate that is positive and finite, or else the last."""
    known = np.asarray(candidates[-1], dtype=float)
    for candidate in reversed(candidates[:-1]):
        known = np.where(np.greater(candidate, 0) & np.isfinite(candidate), candidate, known)
    return known


def geometric_mean(values: Floats) -> float:
    """Of the entries that are positive and finite, or 1 if there are none."""
    known = values[(values > 0) & np.isfinite(values)]
    if not known.size:
        return 1.0
    return float(np.exp(np.log(known).mean()))


def typical_stiffness(stiffness: Floats, sizes: Floats) -> Floats:
    """For blocks whose own is unknown: that at which a move by its size changes a utility as much as the others'."""
    return geometric_mean(stiffness * sizes**2) / sizes**2
