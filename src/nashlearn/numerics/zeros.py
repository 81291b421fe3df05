"""Whether A x + b has a zero, and how many."""

import math

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.balancing import balance
from nashlearn.numerics.dominance import SUM_ROUNDING, absolute_sums
from nashlearn.numerics.operators import FormedMatrix
from nashlearn.numerics.rounding import negligible_eigenvalue

# The part of b outside the range of A that passes for rounding, relative to b. A's condition decides between the two.
LEAST_INCONSISTENCY = 1e-12
MOST_INCONSISTENCY = 1e-6
CANCELLED_SUM = 1e-10  # of the sizes of its terms: a sum over a whole part of a graph that counts as zero


def zeros_of(A: Floats, b: Floats) -> tuple[bool, Floats]:
    """Whether A x + b has a zero, and an orthonormal basis, in columns, of the directions that keep it one."""
    units = balance(abs(A))
    left, values, right = np.linalg.svd(A * units * units[:, None])
    negligible = negligible_eigenvalue(len(b)) * values[0]
    null = values <= negligible
    unreachable = left[:, null]

    # A direction that is missing from the range is known only as well as the smallest one that is present allows.
    accuracy = negligible / values[~null].min(initial=math.inf)
    accuracy = min(max(LEAST_INCONSISTENCY, accuracy), MOST_INCONSISTENCY)
    scaled_b = b * units
    term_sizes = abs(scaled_b).max() * (abs(unreachable).T @ (b != 0))
    consistent = abs(scaled_b @ unreachable) <= accuracy * term_sizes

    null_basis, _ = np.linalg.qr((right[null] * units).T)
    return bool(consistent.all()), null_basis


def dominant_zeros(A: FormedMatrix, b: Floats) -> tuple[bool, int] | None:
    """Whether A x + b has zeros, and their dimension. None unless a negative diagonal dominates, as a Laplacian's does.

    A connected part is singular if no row has room to spare and its coordinates can be given signs that cancel every
    link. It is then two mirrored parts of the graph that has each coordinate once with each sign.
    """
    import scipy.sparse as sp
    from scipy.sparse.csgraph import connected_components

    diagonal = -A.diagonal()
    spare = 2 * diagonal - absolute_sums(A)
    if (spare < -SUM_ROUNDING * diagonal).any():
        return None

    links = sp.csr_array(A) + sp.diags_array(diagonal)
    same_sign = links > 0
    opposite_sign = links < 0
    signed_graph = sp.block_array([[same_sign, opposite_sign], [opposite_sign, same_sign]])
    count, signed_parts = connected_components(signed_graph, directed=False)
    with_plus, with_minus = np.split(signed_parts, 2)
    parts = np.minimum(with_plus, with_minus)
    signs = np.sign(with_minus - with_plus)  # 0 where no signs cancel the links

    has_room = (spare > SUM_ROUNDING * diagonal).any(axis=0)
    regular = np.bincount(parts, (signs == 0) | has_room, count) > 0
    occupied = np.bincount(parts, minlength=count) > 0
    singular = occupied & ~regular
    consistent = abs(np.bincount(parts, signs * b, count)) <= CANCELLED_SUM * np.bincount(parts, abs(b), count)
    return bool(consistent[singular].all()), int(singular.sum())
