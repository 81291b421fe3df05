"""Prove the constants of an aggregative or separable game, in time linear in the number of players.

Such a game's gradient is one formula in a player's own coordinate and a total. The range of the total is cut into
slabs, and in each slab every player's range is cut into cells. Each total, such as that of one hour, is proved apart.
"""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import jax
import numpy as np
from jax import Array

from nashlearn.analysis.certificate import Region
from nashlearn.analysis.certification.domain import MOST_COORDINATES
from nashlearn.analysis.certification.proof import NoProof, Proof
from nashlearn.compiler.entrywise import Entrywise, entrywise
from nashlearn.compiler.symbolic.graph import Unsupported
from nashlearn.core.inheritance import behaves_as, is_built_in
from nashlearn.core.types import Floats, Integers
from nashlearn.games.game import Game, UtilityGame
from nashlearn.games.rescaled import RescaledGame
from nashlearn.numerics.enclosures import forms
from nashlearn.numerics.enclosures.definite import MARGIN, Constants
from nashlearn.numerics.enclosures.enclosure import Enclosure
from nashlearn.numerics.enclosures.rank_one import Corners, has_constant, has_modulus

# Work is counted in terms of a sum for one cell, which is about 5 ns.
STRUCTURE_WORK = 1.2e9
SMALL_GAME_WORK = 2e8  # where the general proof can still be tried
CALL_CELLS = 2500  # what a call costs, whatever its size
TEST_TERMS = 150  # what testing a cell costs
CALLS_AHEAD = 4  # that a slab takes if it fails, which the aim allows for
MOST_CELLS = 500_000  # in one call, for the sake of memory

AIMS = ((0.9, 0.5), (0.8, 0.3), (0.5, 0.15), (0.1, 0.0))
"""Of the least constants seen: the shares to aim at, each while more than this part of the budget is left."""
FIRST_CELLS = 4  # for each player
LOWERING = 0.97  # the constants at a point are found to within this factor
MOST_LOWERINGS = 1024  # beyond which they are lost in rounding

# The corners of a cell: its two ends, each with the least and the greatest d.
SIDES = np.array([-1.0, -1.0, 1.0, 1.0])
ERRORS = np.array([-1.0, 1.0, -1.0, 1.0])

Test = Callable[[list[Corners], float], bool]
TESTS: tuple[Test, Test] = (has_constant, has_modulus)


@np.errstate(all="ignore")
def prove_from_structure(game: Game, region: Region) -> Proof | NoProof | None:
    """Constants that hold on the whole box of the region. None if the game is not seen to have the structure."""
    actions = np.ones(game.dimension)
    gradients = np.ones(game.dimension)
    if game.overrides_field or not all(is_built_in(type(group.sets)) for group in game.space.groups):
        return None
    game = game.mean or game
    if isinstance(game, RescaledGame):
        actions = game.action_scales
        gradients = game.gradient_scales
        game = game.game
    if game.random or game.black_box:
        return None
    try:
        found = entrywise(_own_derivatives if _has_one_payoff_each(game) else _field, game, game.dimension)
        start = game.space.start()
        example = np.array([start[0], start[found.groups == found.groups[0]].sum(), *found.constants[:, 0]])
        enclosure = Enclosure(lambda _, inputs: found.formula(inputs), None, example, order=1, among=2)
    except (Unsupported, TypeError):  # JAX has no forward derivative of a custom_vjp
        return None
    return _Prover(found, enclosure, Region(region.lower / actions, region.upper / actions), actions, gradients).prove()


def _has_one_payoff_each(game: Game) -> bool:
    """Its own gradient would differentiate once for each player, which hides the structure."""
    return behaves_as(game, UtilityGame, "field", "draw_field") and game.players.common_size == 1


def _own_derivatives(game: Game, x: Array, direction: Array) -> Array:
    return jax.jvp(lambda x: game.draw_payoffs(x, None), (x,), (direction,))[1]


def _field(game: Game, x: Array, _: Array) -> Array:
    return game.field(x)


class _Slab(NamedTuple):
    """The actions of some coordinates whose total is between two numbers, and the cells for each coordinate."""

    members: Integers
    low: float
    high: float
    cells: int

    @property
    def middle(self) -> "_Slab":
        """One total. An infinite side is cut ever farther out."""
        total = float(_edges(np.array([self.low]), np.array([self.high]), 2)[0, 1])
        return self._replace(low=total, high=total)


class _Prover:
    """It works in the game's own units, and `actions` and `gradients` give those of the constants."""

    def __init__(
        self, found: Entrywise, enclosure: Enclosure, region: Region, actions: Floats, gradients: Floats
    ) -> None:
        self.found = found
        self.enclosure = enclosure
        self.region = region
        self.actions = actions
        self.gradients = gradients
        self.least = Constants(math.inf, math.inf)
        self.work = STRUCTURE_WORK if len(actions) > MOST_COORDINATES else SMALL_GAME_WORK
        self.budget = self.work
        self.boxes = 0
        self.may_jump = False

    def prove(self) -> Proof | NoProof:
        groups = self.found.groups
        pending = deque(self._whole(members) for members in np.argsort(groups).reshape(groups.max() + 1, -1))
        ends = (slab._replace(low=end, high=end) for slab in pending for end in (slab.low, slab.high))
        if not all(
            self._look_at(slab) for slab in [*ends, *(slab.middle for slab in pending)] if math.isfinite(slab.low)
        ):
            return self._no_constants()

        share = AIMS[0][0]
        while pending:
            slab = pending.popleft()
            if self.budget <= 0 or len(slab.members) * slab.cells > MOST_CELLS:
                return self._stopped("it would take too many boxes")
            if self._passes(slab, share):
                continue
            if self._affordable_share(slab) < share:
                share = next(lower for lower, _ in AIMS if lower < share)
                pending.appendleft(slab._replace(cells=FIRST_CELLS))
                continue
            middle = slab.middle
            if not self._passes(middle, math.sqrt(share)):
                if not self._look_at(middle):
                    return self._no_constants()
                if not self._passes(middle, math.sqrt(share)):
                    pending.append(slab._replace(cells=2 * slab.cells))
                    continue
            pending += [slab._replace(high=middle.low), slab._replace(low=middle.low)]
        return Proof(*self.least.times(share), self.boxes)  # neither factor ever rises, so the last aim is the lowest

    def _affordable_share(self, slab: _Slab) -> float:
        spare = self.budget - CALLS_AHEAD * self._call_work(len(slab.members) * slab.cells)
        return next((share for share, left in AIMS if spare > left * self.work), AIMS[-1][0])

    def _call_work(self, cells: int) -> float:
        return (cells + CALL_CELLS) * (self.enclosure.work + TEST_TERMS)

    def _no_constants(self) -> NoProof:
        return self._stopped("at some points the game's structure shows no modulus, or its slope may be undefined")

    def _stopped(self, reason: str) -> NoProof:
        return NoProof("the gradient may jump" if self.may_jump else reason)

    def _whole(self, members: Integers) -> _Slab:
        lower, upper = (side[members] for side in self.region)
        return _Slab(members, -float(_sum_up(-lower)), float(_sum_up(upper)), FIRST_CELLS)

    def _passes(self, slab: _Slab, share: float) -> bool:
        edges = self._cell_edges(slab)
        ends = self._corners(slab, edges[:, :-1], edges[:, 1:])
        return all(test(ends, aim) for test, aim in zip(TESTS, self.least.times(share), strict=True))

    def _look_at(self, slab: _Slab) -> bool:
        """Lower the least constants to what the test gives on points at one total. False if it gives none."""
        edges = self._cell_edges(slab)
        points = np.where(np.isfinite(edges), edges, edges[:, [slab.cells // 2]])
        [end] = self._corners(slab, points, points)
        ceilings = np.minimum(self.least, [1 / end.d.max(), end.d.min()])
        self.least = Constants(*(_largest(test, end, top) for test, top in zip(TESTS, ceilings.tolist(), strict=True)))
        return min(self.least) > 0

    def _cell_edges(self, slab: _Slab) -> Floats:
        """Over what each coordinate can be while the others make up the total."""
        lower, upper = (side[slab.members] for side in self.region)
        most = np.fmin(upper, _added_up(slab.high, _sum_up(-lower), lower))
        least = np.fmax(lower, -_added_up(-slab.low, _sum_up(upper), -upper))
        return _edges(np.minimum(least, upper), np.maximum(most, lower), slab.cells)

    def _corners(self, slab: _Slab, lower: Floats, upper: Floats) -> list[Corners]:
        """At each end of the slab, for cells with a row for each coordinate."""
        self.boxes += lower.size
        self.budget -= self._call_work(lower.size)
        inputs = forms.coordinates(
            np.array([lower.ravel(), np.full(lower.size, slab.low)]),
            np.array([upper.ravel(), np.full(lower.size, slab.high)]),
            self.enclosure.switches,
        )
        constants = np.repeat(self.found.constants[:, slab.members], lower.shape[1], axis=1)
        enclosed = self.enclosure.on_forms(inputs + [forms.exact(row, like=inputs[0]) for row in constants])

        self.may_jump = bool(enclosed.may_jump.any())

        def by_corner(values: Floats) -> Floats:
            """From a row of four for each cell."""
            return np.broadcast_to(values, (lower.size, len(SIDES))).reshape(len(lower), -1)

        actions = self.actions[slab.members, None]
        gradients = self.gradients[slab.members, None]
        along_own, along_total = enclosed.slopes[..., None]
        sizes = abs(enclosed.centre) + abs(enclosed.slopes).sum(axis=0) + enclosed.error
        d_error, r_error = (enclosed.error + MARGIN * sizes)[..., None]
        x = by_corner(np.where(SIDES < 0, lower.reshape(-1, 1), upper.reshape(-1, 1)))

        def at(total: float, place: float) -> Corners:
            in_own, in_total = enclosed.centre[..., None] + place * along_total + SIDES * along_own
            d = gradients / actions * by_corner(ERRORS * d_error - in_own)
            return Corners(total, x, d, -gradients * by_corner(in_total), gradients * by_corner(r_error), 1 / actions)

        if slab.low == slab.high:
            return [at(slab.low, 0.0)]
        return [at(slab.low, -1.0), at(slab.high, 1.0)]


def _largest(test: Test, end: Corners, ceiling: float) -> float:
    """About the largest number up to the ceiling that passes, or 0."""

    def passes(lowerings: int) -> bool:
        return test([end], ceiling * LOWERING**lowerings)

    if not 0 < ceiling < math.inf:
        return 0.0
    failing = -1
    passing = 0
    while not passes(passing):
        if passing >= MOST_LOWERINGS:
            return 0.0
        failing = passing
        passing = 2 * passing or 1
    while passing - failing > 1:
        middle = (failing + passing) // 2
        if passes(middle):
            passing = middle
        else:
            failing = middle
    return ceiling * LOWERING**passing


def _sum_up(values: Floats) -> float:
    """At least their sum."""
    return float(values.sum() + MARGIN * abs(values).sum())


def _added_up(first: float, second: float, third: Floats) -> Floats:
    """At least their sum, or NaN."""
    return first + second + third + MARGIN * (abs(first) + abs(second) + abs(third))


def _edges(lower: Floats, upper: Floats, cells: int) -> Floats:
    """A row of rising edges for each range. They crowd at its ends, where most players are at an extreme total."""
    shares = np.sin(np.linspace(0, np.pi / 2, cells + 1)) ** 2
    lower = lower[:, None]
    upper = upper[:, None]
    outwards = shares / (1 - shares)
    edges = np.select(
        [np.isfinite(upper - lower), np.isfinite(lower), np.isfinite(upper)],
        [
            lower + shares * (upper - lower),
            lower + outwards * np.maximum(abs(lower), 1),
            upper - outwards[::-1] * np.maximum(abs(upper), 1),
        ],
        outwards - outwards[::-1],
    )
    edges[:, :1] = lower
    edges[:, -1:] = upper
    return np.maximum.accumulate(np.minimum(edges, upper), axis=1)
