"""What the structure of a large matrix proves: a dominant diagonal, or players who meet only through a total."""

import dataclasses
import functools
from typing import Any

import numpy as np

from nashlearn.analysis.certification.large import ROUNDING, examine_large
from nashlearn.core.types import Floats
from nashlearn.games.players import Players
from nashlearn.numerics.operators import Operator
from nashlearn.numerics.slopes import MONOTONE, NOT_MONOTONE, STRONG, Slope


def examine_sparse(A: Any, work: float) -> Slope:
    """`examine_large`, with what the entries themselves prove."""
    own, (rows, columns) = -A.diagonal(), _line_sums(A)
    spare = (2 * own - np.maximum(rows, columns)) / np.where(own > 0, own, 1e-300)
    if spare.min() >= -ROUNDING and own.any():
        # The diagonal dominates rows and columns, so I + A / max(own) has norm at most 1.
        slope = examine_large(A, work, least=float((spare * own).min().clip(0)))
        dominant = 1 / float(rows.max() if slope.symmetric else 2 * own.max())
        monotonicity = STRONG if spare.min() > ROUNDING else slope.monotonicity
        if slope.assured and slope.assured > dominant:
            return dataclasses.replace(slope, monotonicity=monotonicity)
        return dataclasses.replace(slope, assured=dominant, monotonicity=monotonicity, randomised=False)
    slope = examine_large(A, work, _diagonal_units(_curvature_scales(A)) if own.min() < own.max() else None)
    if not slope.fails and (lacking := np.flatnonzero((own <= 0) & (columns > 0))).size:
        worst = lacking[own[lacking].argmin()]
        monotonicity = NOT_MONOTONE if own[worst] < 0 else MONOTONE
        move = np.eye(1, len(own), worst)[0]
        return dataclasses.replace(slope, weakest=lambda: move, fails=True, monotonicity=monotonicity, assured=None)
    return slope


def _curvature_scales(A: Any) -> Floats:
    """Each coordinate's own curvature or, where it has none, the one that would match its links to the others."""
    own = abs(A.diagonal())
    units = np.divide(1, np.sqrt(own), out=np.zeros_like(own), where=own > 0)
    linked = ((abs(A) + abs(A.T)) @ units) ** 2
    return np.select([own > 0, linked > 0], [own, linked], own.max())


def _line_sums(A: Any) -> Floats:
    magnitudes = abs(A)
    return np.stack([magnitudes.sum(axis=1), magnitudes.sum(axis=0)])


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
    """Whether A x + b has zeros, and their dimension, if the diagonal dominates, as a Laplacian's does.

    A connected part is singular if no row has room to spare and its coordinates can be given signs that cancel every
    link. It is then two mirrored parts of the graph that has each coordinate once with each sign.
    """
    import scipy.sparse as sp
    from scipy.sparse.csgraph import connected_components

    own, size = -A.diagonal(), len(b)
    spare = 2 * own - _line_sums(A)
    if (spare < -ROUNDING * own).any():
        return None
    links = sp.csr_array(A) + sp.diags_array(own)
    same, opposite = links > 0, links < 0
    count, parts = connected_components(sp.block_array([[same, opposite], [opposite, same]]), directed=False)
    plus, minus = parts[:size], parts[size:]
    part, sign = np.minimum(plus, minus), np.sign(minus - plus)
    regular = np.bincount(part, (sign == 0) | (spare > ROUNDING * own).any(axis=0), count) > 0
    singular = ~regular & (np.bincount(part, minlength=count) > 0)
    balanced = abs(np.bincount(part, sign * b, count)) <= 1e-10 * np.bincount(part, abs(b), count)
    return bool(balanced[singular].all()), int(singular.sum())
