r"""Prove constants for the matrices $J = -\mathrm{diag}(d) - r q^T$ of an aggregative game, in linear time.

Each $d_i$ and $r_i$ depends on the coordinate $x_i$ and on the total $S$. For a direction $u$ with $q^T u = 1$, the
constant $\lambda$ and the modulus $\mu$ ask that $\sum_i (d_i u_i^2 + r_i u_i)$ is at least
$\sum_i \lambda (d_i u_i + r_i)^2$, and at least $\sum_i \mu u_i^2$. A multiplier $t$ for $q^T u = 1$ lets each $u_i$ be
minimised alone, and leaves

$$\sum_i f_i < t, \qquad f_i = A_i (B_i - t q_i)^2 + C_i,$$

with $A_i = 1 / (4 d_i (1 - \lambda d_i))$, $B_i = r_i (1 - 2 \lambda d_i)$ and $C_i = \lambda r_i^2$ for the constant,
and $A_i = 1 / (4 (d_i - \mu))$, $B_i = r_i$ and $C_i = 0$ for the modulus. Every $A_i$ must be positive, which also
settles the directions with $q^T u = 0$. A price $p$ for $\sum_i x_i = S$ then lets each $x_i$ be maximised alone.

Each $f_i$ is convex in $(d_i, r_i, t)$. So with affine enclosures, and $t$ and $p$ affine in $S$, only the corners of
the cells need testing. Any multipliers give a proof; the searches for them only make it succeed more often.
"""

from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.enclosures.definite import MARGIN

MULTIPLIER_ROUNDS = 5  # each finds the price for a multiplier, and then the multiplier for the worst actions
PRICE_ROUNDS = 8  # of Kelley's method, whose gap closes about as fast as bisection's
LARGEST_SHARE = 0.999  # of 1 / d, for the constant: `MARGIN` then covers the cancellation in 1 - constant d
CLOSE_ENOUGH = 0.01  # of the multiplier: the gap at which a price is kept


class Corners(NamedTuple):
    """The corners of all players' cells at one total, with a row for each player, in which x rises.

    Every true (x, d, r) lies in the convex hull of its row, to within `r_error` in r.
    """

    total: float
    x: Floats
    d: Floats
    r: Floats
    r_error: Floats
    q: Floats


class _Terms(NamedTuple):
    """f is at most A (|B - t q| + B_error)^2 + C."""

    A: Floats
    B: Floats
    B_error: Floats
    C: Floats


def has_constant(ends: list[Corners], constant: float) -> bool:
    """Whether it is proved at one total, or at all between two."""
    return _passes(ends, [_constant_terms(end, constant) for end in ends])


def has_modulus(ends: list[Corners], modulus: float) -> bool:
    """As `has_constant`."""
    return _passes(ends, [_modulus_terms(end, modulus) for end in ends])


def _constant_terms(end: Corners, constant: float) -> _Terms | None:
    shares = constant * end.d
    if not (shares.min() > 0 and shares.max() < LARGEST_SHARE):
        return None
    factor = 1 - 2 * shares
    size = abs(end.r) + end.r_error
    error = end.r_error * abs(factor) + MARGIN * size
    return _Terms(1 / (4 * end.d * (1 - shares)), end.r * factor, error, constant * size * size)


def _modulus_terms(end: Corners, modulus: float) -> _Terms | None:
    room = end.d - modulus
    if not room.min() > 0:
        return None
    return _Terms(1 / (4 * room), end.r, end.r_error, np.zeros_like(room))


def _passes(ends: list[Corners], terms: list[_Terms | None]) -> bool:
    searches = [_Search(end, each) for end, each in zip(ends, terms, strict=True) if each is not None]
    if len(searches) < len(ends):
        return False
    first = searches[0]
    last = searches[-1]
    for _ in range(MULTIPLIER_ROUNDS):
        for search in searches:
            search.improve()
        # The product of the price and the total is the one term that may be concave between the ends.
        bulge = 0.0
        if first.price != last.price:
            bulge = max((first.price - last.price) * (last.end.total - first.end.total), 0.0) / 4 * (1 + MARGIN)
        if all(search.excess + bulge < 0 for search in searches):
            return True
    return False


class _Worst(NamedTuple):
    """The actions that are worst at a price, as a line in the price.

    Attributes:
        excess: At least the sum of the f, less t, for every feasible action. It is a proof if negative.
        slope: What the actions leave of the total.
        multiplier: The t that would suit them best.
    """

    price: float
    excess: float
    slope: float
    multiplier: float


class _Search:
    """Multipliers for one total. `excess` is the least so far, and `price` is its price."""

    def __init__(self, end: Corners, terms: _Terms) -> None:
        self.end = end
        self.terms = terms
        self.excess = np.inf
        self.price = 0.0
        self._too_low = -np.inf
        self._too_high = np.inf
        self._rows = np.arange(len(end.x))
        self._can_price = bool(np.isfinite(end.total + end.x.sum()))
        self._multiplier = self._best_multiplier(self._even_shares())

    def _even_shares(self) -> Floats:
        """Weights on the corners with which every player is equally far along its range."""
        x = self.end.x
        if not self._can_price:
            return np.full(x.shape, 1 / x.shape[1])
        room = (x[:, -1] - x[:, 0]).sum()
        share = np.clip((self.end.total - x[:, 0].sum()) / room, 0, 1) if room else 0.0
        weights = np.zeros(x.shape)
        weights[:, 0] = 1 - share
        weights[:, -1] += share
        return weights

    def _best_multiplier(self, weights: Floats) -> float:
        pulls = weights * self.terms.A * self.end.q
        return float(((pulls * self.terms.B).sum() + 1 / 2) / (pulls * self.end.q).sum())

    def improve(self) -> None:
        A, B, B_error, C = self.terms
        t = self._multiplier
        target = t * self.end.q
        f = A * (abs(B - target) + B_error + MARGIN * abs(target)) ** 2 + C
        worst = self._at_best_price(f, t)
        if worst.excess < self.excess:
            self.excess = worst.excess
            self.price = worst.price
        self._multiplier = self._next_multiplier(t, worst.multiplier)

    def _next_multiplier(self, t: float, suggested: float) -> float:
        """The worst actions move with t, so the best one lies between t and what they suggest."""
        if suggested > t:
            self._too_low = t
        else:
            self._too_high = t
        if self._too_low < suggested < self._too_high:
            return suggested
        return (self._too_low + self._too_high) / 2 if suggested != t else t

    def _at_best_price(self, f: Floats, t: float) -> _Worst:
        """The excess is convex and piecewise linear in the price."""
        free = self._at(0.0, f, t)
        if not self._can_price or not free.slope or free.excess < -abs(t) / 4 or not np.isfinite(free.excess):
            return free
        slopes = np.diff(f, axis=1) / np.diff(self.end.x, axis=1)
        steepest = abs(slopes[np.isfinite(slopes)]).max(initial=0.0)
        near = free
        far = self._at(-2 * np.sign(free.slope) * steepest, f, t)
        for _ in range(PRICE_ROUNDS):
            if near.slope * far.slope > 0:
                break
            gap = far.excess - near.excess - far.slope * (far.price - near.price)
            step = gap / (near.slope - far.slope)
            found = self._at(near.price + step, f, t)
            is_close = found.excess - (near.excess + near.slope * step) < CLOSE_ENOUGH * abs(t)
            if found.slope * free.slope > 0:
                near = found
            else:
                far = found
            if is_close:
                break
        share = np.clip(near.slope / (near.slope - far.slope), 0, 1) if near.slope != far.slope else 0.0
        best = min(near, far, key=lambda worst: worst.excess)
        return best._replace(multiplier=near.multiplier + share * (far.multiplier - near.multiplier))

    def _at(self, price: float, f: Floats, t: float) -> _Worst:
        chosen = self._rows, (f - price * self.end.x if price else f).argmax(axis=1)
        x = self.end.x[chosen]
        slope = self.end.total - x.sum()
        total = f[chosen].sum()
        excess = total - t + MARGIN * (total + abs(t))
        if price:
            excess += price * slope + MARGIN * abs(price) * (abs(self.end.total) + abs(x).sum())
        pulls = self.terms.A[chosen] * self.end.q[:, 0]
        multiplier = (pulls @ self.terms.B[chosen] + 1 / 2) / (pulls @ self.end.q[:, 0])
        return _Worst(price, float(excess), float(slope), float(multiplier))
