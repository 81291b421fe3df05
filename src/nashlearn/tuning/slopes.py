"""How strongly each block's gradient answers to each block's move, from finite differences."""

from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.tuning.blocks import Blocks, first_known
from nashlearn.tuning.oracle import Oracle

NUDGE = 1e-5  # of a block's size
ROUNDING = 1e-13  # a change below this share of a number is not believed
CLASS_PROBES = 8  # with fewer, one block in thousands would by chance seem far flatter than it is
CLASS_WIDTH = 30.0  # blocks whose sizes differ by less are probed together
PROBE_ERROR = 8.0  # slopes from probes of many blocks at once are good to this factor
POWER_STEPS = 3
ASIDE = 4.0  # nudges


class Slopes(NamedTuple):
    own: Floats  # |change in a block's gradient| / |its own move|
    cross: Floats | None  # the same for the row's gradient and the column's move; None in a large game
    sizes: Floats


class Prober:
    """Differences of the players' gradients around x. The prices of shared limits stay as they are."""

    def __init__(self, oracle: Oracle, blocks: Blocks, x: Floats, v: Floats) -> None:
        self.oracle = oracle
        self.blocks = blocks
        self.x = x
        self.v = v
        self.count = len(blocks.of)
        self.random = np.random.default_rng(0)

    def step_aside(self, sizes: Floats) -> None:
        """Move the point of the probes by a few nudges. Play often starts or ends on a kink, where no slope exists."""
        move, change = self.response(ASIDE * self._scattered(sizes))
        x = self.x.copy()
        x[: self.count] += move
        self.x = self.oracle.project(x)
        self.v = np.append(self.v[: self.count] + change, self.v[self.count :])

    def response(self, direction: Floats) -> tuple[Floats, Floats]:
        """A feasible nudge along or against `direction`, and the change in the gradient."""
        nudge = np.zeros(len(self.x))
        nudge[: self.count] = NUDGE * direction
        ahead = self.oracle.project(self.x + nudge)
        if self.oracle.game.space.constrained:
            behind = self.oracle.project(self.x - nudge)
            moved = [self.blocks.rms((end - self.x)[: self.count]) for end in (ahead, behind)]
            turn = np.flatnonzero((moved[1] > 2 * moved[0])[self.blocks.of])
            ahead[turn] = behind[turn]
            ahead = np.where(self._moving(nudge), ahead, self.x)  # projection rounds the others
        change = self.oracle.gradient(ahead) - self.v
        believed = np.isfinite(change) & (abs(change) > ROUNDING * abs(self.v))
        return (ahead - self.x)[: self.count], np.where(believed, change, 0.0)[: self.count]

    def _moving(self, nudge: Floats) -> Floats:
        moving = np.zeros(len(nudge), dtype=bool)
        moving[: self.count] = (self.blocks.rms(nudge[: self.count]) > 0)[self.blocks.of]
        return moving

    def _scattered(self, sizes: Floats) -> Floats:
        """A random direction in which each block moves by about its size, and by enough to show beside its action."""
        resolved = np.maximum(sizes, 1e-4 * self.blocks.rms(self.x[: self.count]) * (sizes > 0))
        signs = self.random.choice([-1.0, 1.0], self.count)
        return resolved[self.blocks.of] * signs * self.random.uniform(0.5, 1.5, self.count)

    def one_by_one(self, sizes: Floats) -> Slopes:
        """One probe for each block."""
        slopes = np.zeros((self.blocks.count, self.blocks.count))
        for block in np.flatnonzero(self.blocks.widths > 0):
            move, change = self.response(self._scattered(sizes * (np.arange(len(sizes)) == block)))
            moved = self.blocks.rms(move)[block]
            if moved > 0:
                slopes[:, block] = self.blocks.push(change) / moved
        own = slopes.diagonal().copy()
        return Slopes(own, slopes - np.diag(own), sizes)

    def secant(self, block: int, size: float) -> float:
        """A block's own slope over a move of this size, or 0 where that leaves the gradient's domain."""
        move, change = self.response(self._scattered(size / NUDGE * (np.arange(self.blocks.count) == block)))
        return float(first_known(self.blocks.push(change)[block] / self.blocks.rms(move)[block], 0.0))

    def by_class(self, sizes: Floats) -> Slopes:
        """Probes of all blocks of like size at once. A slope then includes the answer to the rest of the class."""
        sizes = classed(sizes)
        pushed = self._together(sizes, 2)
        game = self.oracle.game.original
        if isinstance(game, QuadraticGame) and (diagonal := game.A.diagonal()).all():
            own = self.blocks.rms(diagonal)
        else:
            own = evened(first_known(self._within(sizes, sizes), pushed / sizes, 0.0))
            unusual = (own != np.median(own)) & (own > 0)
            if unusual.any():  # the crowd's moves may have hidden their own curvature
                own = first_known(self._within(classed(first_known(own, 1.0)) * unusual, sizes), own, 0.0)
        # A block that by chance starts near its equilibrium is as large as the others' moves can push it.
        reach = first_known(pushed / own, 0.0)
        reach /= max(1.0, float(np.median(reach / sizes)))
        usual = evened(own) == np.median(own)
        return Slopes(own, None, classed(np.max([sizes, reach, np.median(sizes) * usual], axis=0)))

    def _within(self, classes: Floats, sizes: Floats) -> Floats:
        """Each block's slope when only the blocks of its own class move. Class 0 is left out."""
        slopes = np.zeros(len(sizes))
        for label in np.unique(classes[classes > 0]):
            members = classes == label
            slopes[members] = (self._together(sizes * members, CLASS_PROBES) / sizes)[members]
        return slopes

    def _together(self, sizes: Floats, probes: int) -> Floats:
        """The typical change in each block's gradient when all move by their sizes."""
        squares = np.zeros(len(sizes))
        for _ in range(probes):
            direction = self._scattered(sizes)
            squares += self.blocks.push(self.response(direction)[1]) ** 2
        return np.sqrt(squares / probes) / NUDGE

    def crowding(self, stiffness: Floats, lengths: Floats) -> float:
        """How many times stiffer the blocks are together than each is alone, by the power method."""
        lengths = lengths[self.blocks.of]
        direction = self.random.random(self.count) - 0.2  # off centre, as crowds are stiffest when all move together
        crowding = 1.0
        for _ in range(POWER_STEPS):
            move, change = self.response(lengths * direction / abs(direction).max())
            direction = change / (stiffness[self.blocks.of] * lengths)
            moved = self.blocks.rms(move / lengths)
            if not (moved.any() and direction.any()):
                break
            crowding = max(crowding, float(np.sqrt((self.blocks.push(direction) ** 2).sum() / (moved**2).sum())))
        return crowding


def evened(values: Floats) -> Floats:
    """With the median in place of all that differ from it by no more than the probes' error."""
    typical = np.median(values)
    return np.where((values < PROBE_ERROR * typical) & (values > typical / PROBE_ERROR), typical, values)


def classed(sizes: Floats) -> Floats:
    """Each size rounded to the median times a power of the class width."""
    typical = np.median(sizes)
    return typical * CLASS_WIDTH ** np.round(np.log(sizes / typical) / np.log(CLASS_WIDTH))
