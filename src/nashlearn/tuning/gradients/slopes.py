"""How strongly each block's gradient answers to each block's move, from finite differences."""

from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.numerics.krylov import Response, power_method, random_start
from nashlearn.numerics.vectors import uneven_signs
from nashlearn.tuning.blocks import Blocks
from nashlearn.tuning.gradients.queries import CountedGame
from nashlearn.tuning.units import EVALUATION_ERROR, first_known, size_classes, snapped_to_median

BLOCK_NUDGE = 1e-5  # of a block's size: a change over it keeps eight digits, and bends hardly show
LEAST_PROBED_SIZE = 1e-4  # of a block's action, so that a nudge shows beside it: 1e-9 of it at least
NUDGES_ASIDE = 4.0  # enough that the next nudge, of random length, cannot cross the same kink
JOINT_PROBES = 2  # of all blocks at once, for how far they push each other; by trial
CLASS_PROBES = 8  # with fewer, one block in thousands would by chance seem far flatter than it is
CROWDING_STEPS = 3  # of the power method; by trial
CROWDING_SHIFT = 0.2  # of its start, which is well off centre: crowds are stiffest when all move together


class Slopes(NamedTuple):
    """The sizes of the Jacobian's entries, by block."""

    own: Floats  # |change in a block's gradient| / |its own move|
    cross: Floats | None  # the same for the row's gradient and the column's move; None in a large game
    sizes: Floats  # of the blocks, as far as the probes tell


class Difference(NamedTuple):
    """A move of the players' actions, and what it does to their gradients."""

    move: Floats
    change: Floats


class SlopeProbes:
    """Finite differences around x, where the gradient is v. The prices of shared limits stay as they are."""

    def __init__(self, counted: CountedGame, blocks: Blocks, x: Floats, v: Floats) -> None:
        self.counted = counted
        self.blocks = blocks
        self.x = x
        self.v = v
        self._dimension = len(blocks.of)
        self._actions = slice(self._dimension)  # the prices follow them
        self._random = np.random.default_rng(0)

    def step_aside(self, sizes: Floats) -> None:
        """Move the point of the probes by a few nudges. Play often starts or ends on a kink, where no slope exists."""
        move, change = self._difference(NUDGES_ASIDE * self._random_direction(sizes))
        x = self.x.copy()
        x[self._actions] += move
        self.x = self.counted.feasible.project(x)
        self.v = self.v.copy()
        self.v[self._actions] += change

    def one_by_one(self, sizes: Floats) -> Slopes:
        """All slopes, from one probe for each block."""
        slopes = np.zeros((self.blocks.count, self.blocks.count))
        for block in np.flatnonzero(self.blocks.widths > 0).tolist():
            move, change = self._difference_in(block, sizes[block])
            moved = self.blocks.rms(move)[block]
            if moved > 0:
                slopes[:, block] = self.blocks.push(change) / moved
        own = slopes.diagonal().copy()
        return Slopes(own, slopes - np.diag(own), sizes)

    def secant(self, block: int, distance: float) -> float:
        """A block's own slope over a move of this length, or 0 where that leaves the gradient's domain."""
        move, change = self._difference_in(block, distance / BLOCK_NUDGE)
        slope = self.blocks.push(change)[block] / self.blocks.rms(move)[block]
        return float(first_known(slope, 0.0))

    def by_class(self, sizes: Floats) -> Slopes:
        """Own slopes, from probes of all blocks of like size at once. They include the answer to those others."""
        sizes = size_classes(sizes)
        pushed = self._joint_change(sizes, JOINT_PROBES)
        own = self._known_own_slopes()
        if own is None:
            own = self._probed_own_slopes(sizes, pushed)

        # A block that by chance starts near its equilibrium is as large as the others' moves can push it.
        reach = first_known(pushed / own, 0.0)
        reach /= max(1.0, float(np.median(reach / sizes)))
        usual = snapped_to_median(own) == np.median(own)
        sizes = np.max([sizes, reach, np.median(sizes) * usual], axis=0)
        return Slopes(own, None, size_classes(sizes))

    def crowding(self, stiffness: Floats, lengths: Floats) -> float:
        """How many times stiffer the blocks are together than each is alone, by the power method."""
        stiffness = stiffness[self.blocks.of]
        lengths = lengths[self.blocks.of]

        def respond(direction: Floats) -> Response | None:
            move, change = self._difference(lengths * direction / abs(direction).max())
            image = change / (stiffness * lengths)
            moved = self.blocks.rms(move / lengths)
            if not (moved.any() and image.any()):
                return None
            squared_gain = (self.blocks.push(image) ** 2).sum() / (moved**2).sum()
            return Response(image, float(np.sqrt(squared_gain)))

        start = random_start(self._random, self._dimension, CROWDING_SHIFT)
        return max(1.0, power_method(respond, start, CROWDING_STEPS).gain)

    def _known_own_slopes(self) -> Floats | None:
        """From a quadratic game's diagonal, if that has no zero."""
        game = self.counted.game.original
        if not isinstance(game, QuadraticGame):
            return None
        diagonal = game.A.diagonal()
        return self.blocks.rms(diagonal) if diagonal.all() else None

    def _probed_own_slopes(self, sizes: Floats, pushed: Floats) -> Floats:
        own = first_known(self._within_classes(sizes, sizes), pushed / sizes, 0.0)
        own = snapped_to_median(own)
        unusual = (own != np.median(own)) & (own > 0)
        if not unusual.any():
            return own
        # The crowd's moves may have hidden their own curvature, so probe them without it.
        classes = size_classes(first_known(own, 1.0)) * unusual
        return first_known(self._within_classes(classes, sizes), own, 0.0)

    def _within_classes(self, classes: Floats, sizes: Floats) -> Floats:
        """Each block's slope when only the blocks of its own class move. Class 0 is left out."""
        slopes = np.zeros(len(sizes))
        for label in np.unique(classes[classes > 0]):
            members = classes == label
            changes = self._joint_change(sizes * members, CLASS_PROBES)
            slopes[members] = (changes / sizes)[members]
        return slopes

    def _joint_change(self, sizes: Floats, probes: int) -> Floats:
        """The typical change in each block's gradient when all move by their sizes."""
        squares = np.zeros(len(sizes))
        for _ in range(probes):
            change = self._difference(self._random_direction(sizes)).change
            squares += self.blocks.push(change) ** 2
        return np.sqrt(squares / probes) / BLOCK_NUDGE

    def _random_direction(self, sizes: Floats) -> Floats:
        """One in which each block moves by about its size, and by enough to show beside its action."""
        least = LEAST_PROBED_SIZE * self.blocks.rms(self.x[self._actions]) * (sizes > 0)
        sizes = np.maximum(sizes, least)
        return sizes[self.blocks.of] * uneven_signs(self._random, self._dimension)

    def _difference_in(self, block: int, size: float) -> Difference:
        """From a nudge of one block alone."""
        sizes = size * (np.arange(self.blocks.count) == block)
        return self._difference(self._random_direction(sizes))

    def _difference(self, direction: Floats) -> Difference:
        """From a feasible nudge along or against `direction`. A change that may be rounding counts as none."""
        nudge = np.zeros(len(self.x))
        nudge[self._actions] = BLOCK_NUDGE * direction
        nudged = self._feasible_end(nudge)
        change = self.counted.gradient(nudged) - self.v
        believed = np.isfinite(change) & (abs(change) > EVALUATION_ERROR * abs(self.v))
        change = np.where(believed, change, 0.0)
        return Difference((nudged - self.x)[self._actions], change[self._actions])

    def _feasible_end(self, nudge: Floats) -> Floats:
        """x + nudge, but x - nudge for the blocks that have much more room on that side."""
        feasible = self.counted.feasible
        ahead = feasible.project(self.x + nudge)
        if not feasible.constrained:
            return ahead
        behind = feasible.project(self.x - nudge)
        turned = self._block_sizes(behind - self.x) > 2 * self._block_sizes(ahead - self.x)
        moving = self._block_sizes(nudge) > 0  # projection rounds the others
        actions = np.where(turned, behind[self._actions], ahead[self._actions])
        end = self.x.copy()
        end[self._actions] = np.where(moving, actions, self.x[self._actions])
        return end

    def _block_sizes(self, move: Floats) -> Floats:
        """For each coordinate of an action, how far its block moves."""
        return self.blocks.rms(move[self._actions])[self.blocks.of]
