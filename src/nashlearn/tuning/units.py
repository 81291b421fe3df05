"""Each player's own units, and each shared limit's, from the game's slopes at one point.

A block's stiffness is the inverse of its step. Every rule here scales as a slope does, so when a player's action or
utility is rescaled, its step follows exactly.
"""

import numpy as np
from numpy.typing import NDArray

from nashlearn.core.types import Floats
from nashlearn.games.priced import PricedGame, spectral_norm
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.numerics.vectors import length
from nashlearn.tuning.blocks import Blocks, first_known, geometric_mean
from nashlearn.tuning.oracle import Oracle, Units
from nashlearn.tuning.slopes import CLASS_PROBES, CLASS_WIDTH, POWER_STEPS, Prober, Slopes

ALIKE = 4.0  # steps within this factor of each other become one, to which the proved bounds apply
MOST_BLOCKS = 100  # that are probed one by one
LOUDEST = 1.0  # one round's noise, in a step of 1 / stiffness, moves a block by at most this many times its size
SUSPECT = 30.0  # a curvature this many times the last one measured is checked
LUCKIEST = 5.0  # a set's width raises a block's size by at most this factor, as the set may be far too wide
TIGHTER = 10.0  # limits are held to 0.1%, and actions to 1%
QUIET = 1000.0  # noise this many times smaller than a charge keeps a limit to 0.1% as it is
AT_REST = 1e-6  # of the terms of a gradient: a block with less is at its best reply, and shows no one how far to go
THROWN = 100.0  # noise that moves a block by this many times its size may find steeper ground
FLAT_TOP_TRIES = 8
BALANCING_PASSES = 24
SIZE_WEIGHT = 0.01  # of a block's size in its length, against 1 for a coupling as strong as its own curvature


class Ruler:
    """Measures units wherever it is asked to, with about `calls` gradients each time."""

    def __init__(self, oracle: Oracle, x0: Floats, calls: int) -> None:
        self.oracle = oracle
        self.x0 = x0
        space = oracle.game.original.space
        self.count = space.players.dimension
        most = min(max(calls, CLASS_PROBES), MOST_BLOCKS)
        self.blocks = Blocks(space, split=True)
        if self.blocks.count > most:
            self.blocks = Blocks(space, split=False)
        self.one_by_one = self.blocks.count <= most
        probes = self.blocks.count if self.one_by_one else 2 + CLASS_PROBES
        self._last_own = np.full(self.blocks.count, np.inf)
        self._flat_tops = np.zeros(self.blocks.count)
        self.cost = (1 + probes + POWER_STEPS) * oracle.price

    def units(self, x: Floats, v: Floats, travel: Floats) -> Units:
        """At x, where the gradient is v. `travel` is the farthest that each coordinate has been from the start."""
        blocks = self.blocks
        prober = Prober(self.oracle, blocks, x, v)
        travelled = blocks.rms(travel[: self.count])
        guess = first_known(travelled, blocks.widths, blocks.rms(x[: self.count]), 1.0)
        slopes = self._slopes(prober, guess)
        charge = self._charge(x)
        push = blocks.push(v[: self.count] + charge)
        sizes = slopes.sizes
        if self.one_by_one:
            to_go = _way_to_go(slopes, blocks.push(v[: self.count]), blocks.rms(x[: self.count]))
            to_go = first_known(np.minimum(to_go, blocks.widths), 0.0)
            sizes = first_known(np.maximum(travelled, to_go), sizes)

        bounded = np.isfinite(blocks.widths)  # then a short way is likely to be chance
        sizes = np.where(bounded, np.clip(blocks.widths / 4, sizes, LUCKIEST * sizes), sizes)
        if self.one_by_one and not isinstance(self.oracle.game.original, QuadraticGame):
            if not travel.any():
                self._flat_tops = self._around_flat_tops(prober, slopes.own, push, sizes)
            slopes = slopes._replace(own=np.maximum(slopes.own, self._flat_tops))
        alone = _stiffness(slopes, sizes)
        flat = alone == 0
        alone = first_known(alone, push / sizes, geometric_mean(alone * sizes**2) / sizes**2)
        lengths = _balanced(slopes, alone, sizes)
        sizes = np.maximum(sizes, lengths)
        noise = np.sqrt(blocks.mean(self.oracle.variances(x, 0 * v)[: self.count]))
        if self.oracle.is_sampled:  # it may fade as play settles, so it steers only blocks that nothing else does
            noise *= flat
        together = alone * prober.crowding(alone, lengths)
        floors = [
            together * (~flat | (push > 0) | (noise == 0)),
            first_known(push / blocks.widths, 0.0),  # a step need not cross the whole set
            _against_prices(blocks.push(charge) / sizes, together * ~flat, noise / sizes),
            noise / (LOUDEST * sizes),
            self._against_relative_noise(slopes, alone),
        ]
        stiffness = np.max(floors, axis=0)
        if isinstance(self.oracle.game, PricedGame):
            return _with_prices(self.oracle.game, stiffness[blocks.of], sizes[blocks.of], travel)
        lengths = _balanced(slopes, stiffness, sizes)
        return Units(1 / stiffness[blocks.of], lengths[blocks.of], sizes[blocks.of])

    def _slopes(self, prober: Prober, sizes: Floats) -> Slopes:
        prober.step_aside(sizes)
        if not self.one_by_one:
            return prober.by_class(sizes)
        slopes = prober.one_by_one(sizes)
        if (slopes.own > SUSPECT * self._last_own).any():  # a probe may have crossed a jump, so try beside it
            prober.step_aside(10 * sizes)
            again = prober.one_by_one(sizes)
            assert slopes.cross is not None and again.cross is not None
            slopes = Slopes(np.minimum(slopes.own, again.own), np.minimum(slopes.cross, again.cross), sizes)
        self._last_own = slopes.own
        return slopes

    def _around_flat_tops(self, prober: Prober, own: Floats, push: Floats, sizes: Floats) -> Floats:
        """The slope that each block meets if it starts on a flat top and is pushed off; 0 for the others.

        Noise that lasts is seen to elsewhere. Relative noise is loudest at the start, and gone where play ends.
        """
        blocks = self.blocks
        kicks = np.sqrt(blocks.mean(self.oracle.noise_terms()[1][: self.count])) * length(prober.v[: self.count])
        slopes = np.zeros(blocks.count)
        for block in np.flatnonzero((push == 0) & (blocks.widths > 0)).tolist():
            slopes[block] = prober.secant(block, sizes[block] / 4)
        for block in np.flatnonzero((own > 0) & (kicks > THROWN * own * sizes)).tolist():
            slope = max(own[block], slopes[block])
            for _ in range(FLAT_TOP_TRIES):
                if prober.secant(block, kicks[block] / slope) <= 2 * slope:
                    break
                slope *= 10
                slopes[block] = slope
        return slopes

    def _charge(self, x: Floats) -> Floats:
        game = self.oracle.game
        if not isinstance(game, PricedGame):
            return np.zeros(self.count)
        return game.limits.A.array.T @ game.prices(x)

    def _against_relative_noise(self, slopes: Slopes, stiffness: Floats) -> Floats:
        """Noise moves a block, which raises everyone's gradient, which raises the noise. That loop must fade."""
        shares = self.blocks.mean(self.oracle.noise_terms()[1][: self.count]) * self.count
        if slopes.cross is None:
            return np.zeros(len(stiffness))
        return shares / (1 + shares.mean()) * (slopes.cross**2).sum(axis=0) / stiffness


def _against_prices(charge: Floats, curvature: Floats, noise: Floats) -> Floats:
    """Prices and actions should take equally long to get where they go. All three are per unit of a block's size.

    Where only prices hold a block, its noise shows in the use of the limits. Those must be kept more exactly than
    actions, so its step is shorter still, and the prices' steps are longer.
    """
    flatness = np.minimum(first_known(charge / curvature, TIGHTER), TIGHTER)
    return np.maximum(charge, np.minimum(flatness * charge, QUIET * noise))


def _way_to_go(slopes: Slopes, push: Floats, actions: Floats) -> Floats:
    """The shortest move of each block that could cancel a gradient: its own, or another's."""
    assert slopes.cross is not None
    answers = slopes.cross + np.diag(slopes.own)
    push = push * (push > AT_REST * (answers @ actions))
    return first_known(push[:, None] / answers, np.inf).min(axis=0)


def _stiffness(slopes: Slopes, sizes: Floats) -> Floats:
    """A block's own curvature, or more where it answers another block that answers back.

    Such a pair needs the product of its stiffnesses to reach that of its slopes. Where curvature does not see to
    that, as in a zero-sum game, the two share the burden by their sizes.
    """
    if slopes.cross is None:
        return slopes.own
    by_size = slopes.cross * sizes / sizes[:, None]
    by_curvature = np.where(slopes.own > 0, slopes.cross * slopes.cross.T / slopes.own, np.inf)
    stiffness = np.maximum(slopes.own, np.minimum(by_size, by_curvature).max(axis=1))
    return first_known(stiffness, by_size.max(axis=1))


def _balanced(slopes: Slopes, stiffness: Floats, sizes: Floats) -> Floats:
    """Lengths in which each block pushes as hard as it is pushed (Osborne, 1960). Loose blocks keep their sizes.

    In them a potential game is symmetric and a zero-sum game a rotation, whatever the units of the utilities.
    """
    if slopes.cross is None:
        return sizes
    coupling = (slopes.cross * sizes / (stiffness * sizes)[:, None]) ** 2
    squares = np.ones(len(sizes))  # of length / size
    for _ in range(BALANCING_PASSES):
        pushed = coupling @ squares + SIZE_WEIGHT
        pushing = (1 / squares) @ coupling + SIZE_WEIGHT
        squares = np.sqrt(squares * np.sqrt(pushed / pushing))
    return sizes * np.sqrt(squares / max(1.0, float(squares.min())))


def _with_prices(game: PricedGame, stiffness: Floats, sizes: Floats, travel: Floats) -> Units:
    """Each price gets the step at which it turns half as fast as the stiffest players move.

    Common prices make all utilities comparable, so lengths follow from the steps. A monotone game then stays so.
    """
    A = game.limits.A.array
    answers = (A * A) @ (1 / stiffness)  # of each limit's use to its price
    answers = first_known(answers, 1.0)
    overlap = spectral_norm(A, 1 / np.sqrt(answers), 1 / np.sqrt(stiffness))
    steps = np.append(1 / stiffness, 1 / (answers * (2 * overlap * game.units) ** 2))
    lengths = np.sqrt(steps)
    return Units(steps, lengths, np.append(sizes, travel[len(sizes) :]))


def plain_units(x0: Floats) -> Units:
    """The user's own, for a run too short to measure any."""
    ones = np.ones(len(x0))
    return Units(ones, ones, ones * (abs(x0).max() or 1.0))


def simplified(units: Units, movable: NDArray[np.bool_]) -> Units:
    """With the shortest step as 1, and the same step or length for all where they are alike."""
    factors = _relative(units.factors, movable)
    lengths = _relative(units.lengths, movable)
    if factors.max() <= ALIKE:
        lengths = lengths / np.sqrt(factors)  # which keeps a symmetric game symmetric
        factors = np.ones(len(factors))
        if lengths.max() <= CLASS_WIDTH * lengths.min():
            lengths = factors
    return Units(factors, lengths, units.sizes * movable if movable.any() else units.sizes)


def _relative(values: Floats, movable: NDArray[np.bool_]) -> Floats:
    least = values.min(where=movable, initial=np.inf)
    return np.where(movable, values / least, 1.0)
