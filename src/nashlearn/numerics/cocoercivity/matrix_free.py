"""The co-coercivity of a matrix that is too large to decompose, from its products alone."""

import functools
import math
from dataclasses import replace

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.cocoercivity.examination import Examination, Monotonicity
from nashlearn.numerics.lanczos import Spectrum, enclose_spectrum
from nashlearn.numerics.operators import LinearMap, Operator, Product
from nashlearn.numerics.vectors import length

PRODUCT_ROUNDING = 1e-12  # of a product's size: what rounding may leave in it
ACCURACY = 1e-9  # the relative gap between an estimate and its proved limit at which Lanczos's method stops
WITHIN_ROUNDING = 0.1  # of the rounding error: at this gap it stops although the least curvature may be zero

FEWEST_PRODUCTS = 8  # in one run of Lanczos's method, however much they cost
MOST_PRODUCTS_TO_PROVE = 1500
MOST_PRODUCTS_TO_ESTIMATE = 48
VECTOR_WORK = 6  # multiplications for each coordinate, in a step of Lanczos's method or a product with an Operator

VISIBLE_LEAK = 1e-3  # of a typical product: a change along a flat direction that the direction's own error cannot make
RIGHT_ANGLE = 1e-10  # a cosine this small is rounding

DINKELBACH_PASSES = (2, 8)  # the fewest and the most
PRODUCTS_PER_PASS = 12  # it makes one pass for this many products that a run may take
ROUGH_ACCURACY = 1e-2  # a pass only needs a direction that lowers the ratio
STALLED = 1e-6  # a pass that lowers the ratio by a smaller share is the last


def examine_large(
    matrix: LinearMap,
    work: float,
    units: Operator | None = None,
    *,
    along: Product | None = None,
    least_curvature: float = -math.inf,
    prove: bool = True,
) -> Examination:
    """Test a matrix by Lanczos's method. A matrix too near the edge neither fails nor gets a proved constant.

    Args:
        matrix: J.
        work: The multiplications that one run of Lanczos's method may take.
        units: W. The nearer W' H W is to the identity, the fewer products show its sign.
        along: Projects onto the directions that count. It takes the place of `units`.
        least_curvature: A lower limit on the eigenvalues of H that is known already.
        prove: Without it, an estimate of the constant is enough.
    """
    test = _Test(matrix, _affordable_products(matrix, work, prove), units, along)
    curvatures = test.curvatures(least_curvature)
    zero = test.rounding_in(curvatures)
    floor = max(curvatures.floor, least_curvature)
    found = test.by_sign(curvatures, floor)
    if found.fails:
        return replace(found, randomised=False)
    if not test.typical_stretch:  # the matrix is zero
        return replace(found, proved_constant=math.inf, randomised=False)

    if not units and floor > zero:
        found = replace(found, modulus=lambda: floor - zero)
    if test.symmetric and not along:  # the constant is then 1 / the greatest curvature
        top = test.greatest_curvature() if units else curvatures
        proved = 1 / top.ceiling if floor >= -zero else None
        return replace(found, constant=1 / top.high, tightest=top.high_vector, proved_constant=proved)
    if curvatures.low <= zero and test.leaks_along(found.weakest()):
        return replace(found, fails=True)

    constant, tightest = test.least_ratio()
    if not math.isfinite(constant):
        return replace(found, proved_constant=math.inf)
    proved = test.proved_part(constant, max(floor, 0.0), zero) if prove else None
    return replace(found, constant=constant, tightest=lambda: tightest, proved_constant=proved)


def _affordable_products(matrix: LinearMap, work: float, prove: bool) -> int:
    size = matrix.shape[0]
    if isinstance(matrix, np.ndarray):
        product_work = size * size / 4  # BLAS does several at once
    elif isinstance(matrix, Operator):
        product_work = VECTOR_WORK * size
    else:
        product_work = matrix.nnz
    most = MOST_PRODUCTS_TO_PROVE if prove else MOST_PRODUCTS_TO_ESTIMATE
    return int(np.clip(work / (product_work + VECTOR_WORK * size), FEWEST_PRODUCTS, most))


class _Test:
    """The steps of the test of one matrix, each of which takes at most `steps` products."""

    def __init__(self, matrix: LinearMap, steps: int, units: Operator | None, along: Product | None) -> None:
        self.matrix = matrix
        self.transposed = matrix.T
        self.size = matrix.shape[0]
        self.steps = steps
        self.probe: Floats = np.random.default_rng(1).standard_normal((self.size,))
        self.probe_image = matrix @ self.probe
        self.typical_stretch = length(self.probe_image) / length(self.probe)
        self.symmetric = self._is_symmetric(units)
        self.restricted = along is not None
        self.units = Operator((self.size, self.size), along, along) if along else units

    def _is_symmetric(self, units: Operator | None) -> bool:
        """Judged in `units`, so that large entries do not hide a difference between small ones."""
        if units:
            move = units @ self.probe
            image = units.T @ (self.matrix @ move)
            mirrored = units.T @ (self.transposed @ move)
        else:
            image = self.probe_image
            mirrored = self.transposed @ self.probe
        return bool(abs(image - mirrored).max() <= PRODUCT_ROUNDING * abs(image).max())

    def _move(self, u: Floats) -> Floats:
        """W u: a direction in the matrix's own units."""
        return self.units @ u if self.units else u

    def _margin(self, constant: float, u: Floats) -> Floats:
        """W' (H - constant J' J) W u. The constant holds if this matrix has no negative eigenvalue."""
        move = self._move(u)
        change = self.matrix @ move
        if self.symmetric and not constant:
            margin = -change
        else:
            margin = (change + self.transposed @ (move + 2 * constant * change)) / -2
        if self.units:
            margin = self.units.T @ margin
        if self.restricted:  # the directions that do not count must not pass for flat ones
            margin = margin + self.typical_stretch * (u - move)
        return margin

    def rounding_in(self, curvatures: Spectrum) -> float:
        """The largest curvature that rounding explains."""
        balanced = self.units is not None and not self.restricted
        typical = 1.0 if balanced else self.typical_stretch
        return PRODUCT_ROUNDING * max(curvatures.high, -curvatures.low, typical)

    def curvatures(self, least_curvature: float) -> Spectrum:
        """The spectrum of W' H W, until its sign is clear."""

        def sign_is_clear(found: Spectrum) -> bool:
            zero = self.rounding_in(found)
            if found.low < -zero:
                return found.floor > 2 * found.low
            if self.symmetric and not self.units and not _top_is_tight(found):  # this run also gives the constant
                return False
            clearly_positive = found.floor > found.low / 2
            exact = found.low - found.floor < WITHIN_ROUNDING * zero
            return least_curvature >= 0 or clearly_positive or exact

        return enclose_spectrum(functools.partial(self._margin, 0.0), self.size, self.steps, sign_is_clear)

    def by_sign(self, curvatures: Spectrum, floor: float) -> Examination:
        """What the curvatures alone show. It has no constant yet."""
        zero = self.rounding_in(curvatures)
        fails = curvatures.low < -zero
        if fails:
            monotonicity = Monotonicity.NOT_MONOTONE
        elif floor > zero:
            monotonicity = Monotonicity.STRONG
        else:
            monotonicity = Monotonicity.MONOTONE
        # In a restricted test the directions that do not count have positive curvature, so the probe decides.
        convex = curvatures.high <= zero or (self.restricted and float(self.probe @ self.probe_image) > 0)
        weakest = functools.cache(lambda: self._move(curvatures.low_vector()))
        return Examination(
            fails=fails,
            constant=math.inf,
            proved_constant=None,
            tightest=weakest,
            curvature=curvatures.low * PRODUCT_ROUNDING / (zero or 1.0),
            weakest=weakest,
            monotonicity=monotonicity,
            symmetric=self.symmetric,
            convex=fails and convex,
            randomised=True,
        )

    def greatest_curvature(self) -> Spectrum:
        """The spectrum of a symmetric matrix in its own units, until its top is tight."""
        return enclose_spectrum(lambda u: -(self.matrix @ u), self.size, self.steps, _top_is_tight)

    def leaks_along(self, u: Floats) -> bool:
        """Whether J u is clearly not zero, although there is no curvature along u."""
        change = self.matrix @ u
        changes = length(change) > VISIBLE_LEAK * self.typical_stretch * length(u)
        return changes and float(-(change @ u)) <= RIGHT_ANGLE * length(change) * length(u)

    def _ratio(self, u: Floats) -> float:
        """<H u, u> / |J u|^2: the largest constant that u allows."""
        change = self.matrix @ u
        if not change.any():
            return math.inf
        return float(-(change @ u) / (change @ change))

    def least_ratio(self) -> tuple[float, Floats]:
        """With its direction, by Dinkelbach's method: the margin of each ratio shows where a smaller one lies."""
        direction = self._move(self.probe)
        least = self._ratio(direction)
        if not math.isfinite(least):
            return least, direction
        steps = max(self.steps // 4, FEWEST_PRODUCTS)
        for _ in range(int(np.clip(self.steps // PRODUCTS_PER_PASS, *DINKELBACH_PASSES))):
            margins = enclose_spectrum(functools.partial(self._margin, least), self.size, steps, _bottom_is_rough)
            trial = self._move(margins.low_vector())
            ratio = self._ratio(trial)
            if not 0 < ratio < least:
                break
            stalled = ratio > least * (1 - STALLED)
            least = ratio
            direction = trial
            if stalled:
                break
        return least, direction

    def proved_part(self, constant: float, least_curvature: float, zero: float) -> float | None:
        """As much of an estimated constant as is proved.

        If its margin is at least -d and H is at least c, then (1 + d / c) H is at least constant J' J.
        """
        harmless = -ACCURACY * least_curvature - zero
        margin = functools.partial(self._margin, constant)
        margins = enclose_spectrum(margin, self.size, self.steps, lambda found: found.floor >= harmless)
        shortfall = max(-margins.floor - zero, 0.0)
        if not shortfall:
            return constant
        return constant * least_curvature / (least_curvature + shortfall) or None


def _top_is_tight(found: Spectrum) -> bool:
    return found.ceiling - found.high <= ACCURACY * abs(found.high)


def _bottom_is_rough(found: Spectrum) -> bool:
    return found.low - found.floor < ROUGH_ACCURACY * abs(found.low)
