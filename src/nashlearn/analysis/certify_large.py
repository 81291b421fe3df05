"""The test of one Jacobian J that is too large to form, from products alone. H is -(J + J')/2."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from nashlearn.analysis.certify_linear import MONOTONE, NOT_MONOTONE, STRONG, Slope
from nashlearn.analysis.jacobian import Operator, Product
from nashlearn.analysis.lanczos import Spectrum, spectrum
from nashlearn.core.checks import Floats
from nashlearn.games.players import Players
from nashlearn.games.scales import length

ROUNDING = 1e-12
ACCURACY = 1e-9


def examine_large(jacobian: Any, work: float, units: Operator | None = None, along: Product | None = None) -> Slope:
    """`work` limits the multiplications of one pass. `along` projects onto the directions that count.

    In good `units` W, the matrix W' H W is near the identity, and its sign shows after a few products.
    """
    size = jacobian.shape[0]
    steps = int(np.clip(work / (getattr(jacobian, "nnz", 6 * size) + 6 * size), 8, 1500))
    transposed, probe = jacobian.T, np.random.default_rng(1).standard_normal(size)
    image = jacobian @ probe
    symmetric = bool(abs(image - transposed @ probe).max() <= ROUNDING * abs(image).max())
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
        return found.floor > found.low / 2 or found.low - found.floor < noise(found) / 10

    curvatures = spectrum(functools.partial(margin, 0.0), size, steps, settled)
    zero = noise(curvatures)
    weakest = functools.cache(lambda: plain(curvatures.vector(0)))
    monotonicity = NOT_MONOTONE if curvatures.low < -zero else STRONG if curvatures.floor > zero else MONOTONE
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
    )
    if slope.fails or not typical:
        return dataclasses.replace(slope, assured=None if slope.fails else math.inf)
    if symmetric and not along:
        top = spectrum(lambda u: -(jacobian @ u), size, steps, tight) if units else curvatures
        assured = 1 / top.ceiling if curvatures.floor >= -zero else None
        return dataclasses.replace(slope, constant=1 / top.high, tightest=lambda: top.vector(-1), assured=assured)
    if curvatures.low <= zero and _leaks(jacobian, weakest(), typical):
        return dataclasses.replace(slope, fails=True)

    constant, tightest = _least_ratio(jacobian, margin, plain, plain(probe), steps)
    if not math.isfinite(constant):
        return dataclasses.replace(slope, assured=math.inf)
    room = max(curvatures.floor, 0.0)
    check = spectrum(functools.partial(margin, constant), size, steps, lambda s: s.floor >= -ACCURACY * room - zero)
    # If the margin is at least -d and H at least room, then (1 + d / room) H is at least constant J' J.
    short = max(-check.floor - zero, 0.0)
    assured = constant if not short else constant * room / (room + short) or None
    return dataclasses.replace(slope, constant=constant, tightest=lambda: tightest, assured=assured)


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


def examine_sparse(A: Any, work: float) -> Slope:
    """`examine_large`, with what the entries themselves prove."""
    own, magnitudes = -A.diagonal(), abs(A)
    rows, columns = magnitudes.sum(axis=1), magnitudes.sum(axis=0)
    slope = examine_large(A, work, _diagonal_units(own) if own.min() < own.max() else None)
    if not slope.fails and (lacking := np.flatnonzero((own <= 0) & (columns > 0))).size:
        worst = lacking[own[lacking].argmin()]
        monotonicity = NOT_MONOTONE if own[worst] < 0 else MONOTONE
        move = np.eye(1, len(own), worst)[0]
        return dataclasses.replace(slope, weakest=lambda: move, fails=True, monotonicity=monotonicity, assured=None)
    spare = (2 * own - np.maximum(rows, columns)) / np.where(own > 0, own, 1.0)
    if slope.fails or not own.any() or spare.min() < -ROUNDING:
        return slope
    # The diagonal dominates rows and columns, so I + 2 constant A has norm at most 1 for this constant.
    dominant = 1 / rows.max() if slope.symmetric else 1 / (2 * own.max())
    return dataclasses.replace(
        slope,
        assured=max(float(dominant), slope.assured or 0.0),
        monotonicity=STRONG if spare.min() > ROUNDING else slope.monotonicity,
    )


def aggregative_units(jacobian: Any, players: Players) -> Operator | None:
    """The units in which each player's own curvature is the identity. H then differs from it in few directions."""
    count, size = len(players), players.dimension // len(players)
    if count < 2 or size > 100:
        return None
    signs = np.resize([1.0, -1.0], count)
    signs -= signs.mean()  # moves that leave the total alone show only the own blocks
    blocks = [(jacobian @ np.outer(signs, slot).ravel()).reshape(count, size) for slot in np.eye(size)]
    own = np.stack(blocks, axis=1) / -signs[:, None, None]
    diagonal = np.diagonal(own, axis1=1, axis2=2)
    if diagonal.min() <= ROUNDING * abs(jacobian @ np.ones(players.dimension)).max():
        return None
    if (abs(own).sum(axis=2) <= (1 + 1e-6) * diagonal).all():
        return _diagonal_units(diagonal.ravel())
    try:
        inverse = np.linalg.inv(np.linalg.cholesky((own + own.transpose(0, 2, 1)) / 2))
    except np.linalg.LinAlgError:
        return None
    return Operator(
        jacobian.shape,
        lambda u: (u.reshape(count, 1, size) @ inverse).ravel(),
        lambda w: (inverse @ w.reshape(count, size, 1)).ravel(),
    )


def _diagonal_units(own: Floats) -> Operator | None:
    if own.min() <= 0:
        return None
    scaled = functools.partial(np.multiply, 1 / np.sqrt(own))
    return Operator((len(own), len(own)), scaled, scaled)


def dominant_zeros(A: Any, b: Floats) -> tuple[bool, int] | None:
    """Whether A x + b has zeros, and their dimension, if -A's diagonal dominates rows and columns, as a Laplacian's does.

    A connected part is singular if no row has room to spare and its coordinates can be given signs that cancel every
    link. It is then two mirrored parts of the graph that has each coordinate once with each sign.
    """
    import scipy.sparse as sp
    from scipy.sparse.csgraph import connected_components

    own, size = -A.diagonal(), len(b)
    spare = 2 * own - np.stack([abs(A).sum(axis=0), abs(A).sum(axis=1)])
    if (spare < -ROUNDING * own).any():
        return None
    links = A + sp.diags_array(own)
    same, opposite = links > 0, links < 0
    count, parts = connected_components(sp.block_array([[same, opposite], [opposite, same]]), directed=False)
    plus, minus = parts[:size], parts[size:]
    part, sign = np.minimum(plus, minus), np.sign(minus - plus)
    regular = np.bincount(part, (sign == 0) | (spare > ROUNDING * own).any(axis=0), count) > 0
    singular = ~regular & (np.bincount(part, minlength=count) > 0)
    balanced = abs(np.bincount(part, sign * b, count)) <= 1e-10 * np.bincount(part, abs(b), count)
    return bool(balanced[singular].all()), int(singular.sum())
