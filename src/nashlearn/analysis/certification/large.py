"""The test of one Jacobian J that is too large to form, from products alone. H is -(J + J')/2."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nashlearn.analysis.certification.lanczos import Spectrum, spectrum
from nashlearn.core.types import Floats
from nashlearn.numerics.operators import Operator, Product
from nashlearn.numerics.slopes import MONOTONE, NOT_MONOTONE, STRONG, Slope
from nashlearn.numerics.vectors import length

ROUNDING = 1e-12
ACCURACY = 1e-9


def examine_large(
    jacobian: Any,
    work: float,
    units: Operator | None = None,
    along: Product | None = None,
    least: float = -math.inf,
    prove: bool = True,
) -> Slope:
    """`work` limits the multiplications of one pass. `along` projects onto the directions that count.

    In good `units` W, the matrix W' H W is near the identity, and its sign shows after a few products. `least`
    is a known bound on H's eigenvalues. Without `prove`, an estimate of the constant is enough.
    """
    size = jacobian.shape[0]
    cost = size * size / 4 if isinstance(jacobian, np.ndarray) else getattr(jacobian, "nnz", 6 * size)
    steps = int(np.clip(work / (cost + 6 * size), 8, 1500 if prove else 48))
    transposed, probe = jacobian.T, np.random.default_rng(1).standard_normal(size)
    image = jacobian @ probe
    symmetric = _is_symmetric(jacobian, units, probe)
    typical = length(image) / length(probe)
    if along:
        units = Operator(jacobian.shape, along, along)

    def plain(u: Floats) -> Floats:
        return units @ u if units else u

    def margin(constant: float, u: Floats) -> Floats:
        """W' (H - constant J' J) W u. The constant holds if this has no negative eigenvalue."""
        move = plain(u)
        change = jacobian @ move
        out = -change if symmetric and not constant else (change + transposed @ (move + 2 * constant * change)) / -2
        out = units.T @ out if units else out
        return out + typical * (u - move) if along else out

    def tight(found: Spectrum) -> bool:
        return found.ceiling - found.high <= ACCURACY * abs(found.high)

    def noise(found: Spectrum) -> float:
        return ROUNDING * max(found.high, -found.low, typical if along or not units else 1.0)

    def settled(found: Spectrum) -> bool:
        if found.low < -noise(found):
            return found.floor > 2 * found.low
        if symmetric and not units and not tight(found):
            return False
        return least >= 0 or found.floor > found.low / 2 or found.low - found.floor < noise(found) / 10

    curvatures = spectrum(functools.partial(margin, 0.0), size, steps, settled)
    zero, floor = noise(curvatures), max(curvatures.floor, least)
    weakest = functools.cache(lambda: plain(curvatures.vector(0)))
    monotonicity = NOT_MONOTONE if curvatures.low < -zero else STRONG if floor > zero else MONOTONE
    slope = Slope(
        constant=math.inf,
        tightest=weakest,
        curvature=curvatures.low * ROUNDING / (zero or 1.0),
        weakest=weakest,
        fails=monotonicity == NOT_MONOTONE,
        monotonicity=monotonicity,
        symmetric=symmetric,
        convex=monotonicity == NOT_MONOTONE and (curvatures.high <= zero or (bool(along) and probe @ image > 0)),
        assured=None,
        randomised=True,
    )
    if slope.fails or not typical:
        return dataclasses.replace(slope, assured=None if slope.fails else math.inf, randomised=False)
    if symmetric and not along:
        top = spectrum(lambda u: -(jacobian @ u), size, steps, tight) if units else curvatures
        assured = 1 / top.ceiling if floor >= -zero else None
        return dataclasses.replace(slope, constant=1 / top.high, tightest=lambda: top.vector(-1), assured=assured)
    if curvatures.low <= zero and _leaks(jacobian, weakest(), typical):
        return dataclasses.replace(slope, fails=True)

    constant, tightest = _least_ratio(jacobian, margin, plain, plain(probe), steps)
    if not math.isfinite(constant):
        return dataclasses.replace(slope, assured=math.inf)
    slope = dataclasses.replace(slope, constant=constant, tightest=lambda: tightest)
    if not prove:
        return slope
    room = max(floor, 0.0)
    check = spectrum(functools.partial(margin, constant), size, steps, lambda s: s.floor >= -ACCURACY * room - zero)
    # If the margin is at least -d and H at least room, then (1 + d / room) H is at least constant J' J.
    short = max(-check.floor - zero, 0.0)
    assured = constant if not short else constant * room / (room + short) or None
    return dataclasses.replace(slope, assured=assured)


def _is_symmetric(jacobian: Any, units: Operator | None, probe: Floats) -> bool:
    """Judged in `units`, so that large entries do not hide a difference between small ones."""
    move = units @ probe if units else probe
    image, mirrored = (units.T @ (each @ move) if units else each @ move for each in (jacobian, jacobian.T))
    return bool(abs(image - mirrored).max() <= ROUNDING * abs(image).max())


def _leaks(jacobian: Any, u: Floats, typical: float) -> bool:
    change = jacobian @ u
    return length(change) > 1e-3 * typical * length(u) and -(change @ u) <= 1e-10 * length(change) * length(u)


def _least_ratio(
    jacobian: Any, margin: Callable[[float, Floats], Floats], plain: Product, u: Floats, steps: int
) -> tuple[float, Floats]:
    """The least <H u, u> / |J u|^2, by Dinkelbach's method: each ratio's margin shows where a smaller one lies."""

    def ratio(u: Floats) -> float:
        change = jacobian @ u
        return float(-(change @ u) / (change @ change)) if change.any() else math.inf

    best = ratio(u)
    for _ in range(int(np.clip(steps // 12, 2, 8)) if math.isfinite(best) else 0):
        found = spectrum(
            functools.partial(margin, best), len(u), max(steps // 4, 8), lambda s: s.low - s.floor < 1e-2 * abs(s.low)
        )
        trial = plain(found.vector(0))
        if not 0 < (new := ratio(trial)) < best:
            break
        best, u, settled = new, trial, new > best * (1 - 1e-6)
        if settled:
            break
    return best, u
