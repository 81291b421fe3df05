"""A short pilot that sees only payoffs, and measures what the settings of a payoff learner depend on."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.tuning.blocks import Blocks, first_known
from nashlearn.tuning.oracle import Units
from nashlearn.tuning.payoff_units import FAR, PROBE_SHARE, PayoffRuler, apparent_sizes
from nashlearn.tuning.plays import FEWEST_ESTIMATES, Estimate, Plays
from nashlearn.tuning.scout import is_uneven
from nashlearn.tuning.units import simplified

DIRECTIONS = 6  # along which the gradient's change is measured
LEG = 8  # moves between two measures of the units
MOST_LEGS = 16
SETTLED = 0.05
SLOW = 0.2
LEAST_COSINE = 0.05  # a rotation faster than this is taken for noise


@dataclass(frozen=True)
class Findings:
    """Estimates near the point that the pilot reached. Lengths and payoffs are root mean squares, free of units."""

    x: Floats
    units: Units
    uneven: bool  # whether the way there is on quite another scale
    slow: bool  # whether the pilot was still well on its way when its plays ran out
    size: float  # of a coordinate's way
    constant: float  # co-coercivity
    slope: float  # the most that the gradient changes for a unit move
    bend: float  # probes of radius r bias the gradient by bend * r^2
    noise: float  # of one payoff
    roughness: float  # the error of a payoff that is not random, such as rounding
    level: float  # of a payoff
    response: float  # a payoff changes by response * r when everyone probes with radius r


def rms(values: Floats) -> float:
    return math.sqrt(np.mean(np.square(values)))


class UnitFreePlays:
    """Plays in coordinates y = x / length, with payoffs in which one step and one radius suit all players."""

    def __init__(self, plays: Plays, units: Units, batch: int) -> None:
        self.plays = plays
        self.units = units
        self.batch = batch
        self.size = rms(units.sizes / units.lengths)
        self.per_payoff = (units.factors / units.lengths**2)[plays.game.players.starts]

    def nearest(self, y: Floats) -> Floats:
        return self.plays.nearest(y * self.units.lengths) / self.units.lengths

    def estimate(self, y: Floats, radius: float) -> Estimate:
        factors, lengths, _ = self.units
        found = self.plays.estimate(y * lengths, radius * lengths, self.batch)
        gradient = found.gradient * factors / lengths
        return Estimate(found.centre / lengths, gradient, found.change * self.per_payoff, found.level * self.per_payoff)


def explore(plays: Plays, x0: Floats, *, may_home: bool) -> Findings | None:
    """Approach an equilibrium, measuring the units on the way. None if the budget is too small, or nothing responds."""
    if plays.left < FEWEST_ESTIMATES * plays.batch:
        return None
    blocks = Blocks(plays.game.space, split=False)
    noise = plays.noise(x0)
    roughness = 0 * noise if noise.all() else plays.roughness(x0, apparent_sizes(blocks, x0)[blocks.of])
    error = np.hypot(noise, roughness)
    batch = plays.batch if noise.any() else plays.least
    directions = min(len(x0), DIRECTIONS, max(1, (plays.left // batch - 2) // 6))
    ruler = PayoffRuler(plays, error, local=may_home)
    reserve = (2 * directions + 3) * batch + ruler.cost

    x = x0
    travel = np.zeros(len(x0))
    units = ruler.units(x, travel)
    steps = [units.factors]
    pace = 0.0  # of the last leg, as a share of a player's size
    for _ in range(MOST_LEGS if plays.orthogonal else 0):
        free = UnitFreePlays(plays, units, plays.least * max(1, batch // (2 * plays.least)))
        moves = min(LEG, (plays.left - reserve) // free.batch - 1)
        if moves < 1:
            break
        before = x
        x = _approach(free, x / units.lengths, _share(free, error), moves) * units.lengths
        x = plays.nearest(x)
        travel = np.maximum(travel, abs(x - x0))
        units = ruler.units(x, travel)
        steps.append(units.factors)
        pace = float(first_known(blocks.rms(x - before) / blocks.rms(units.sizes), 0.0).max())
        if pace < SETTLED:
            break

    share = _share(UnitFreePlays(plays, units, batch), error)
    lower, upper = plays.bounds
    free = UnitFreePlays(plays, simplified(units, upper > lower), batch)
    step = float(units.factors.min(where=upper > lower, initial=units.factors.max()))
    found = _survey(free, x / free.units.lengths, share, directions, step, noise, roughness)
    uneven = is_uneven(np.array(steps)) or bool((abs(x - x0) > FAR * units.sizes).any())
    return found and replace(found, uneven=uneven, slow=pace > SLOW)


def _share(free: UnitFreePlays, error: Floats) -> float:
    """Of a player's size: probes just wide enough to stand out from the noise see the game most nearly as it is."""
    return float(np.clip(2 * math.sqrt(rms(error * free.per_payoff)), 1e-3, PROBE_SHARE))


def _approach(free: UnitFreePlays, y: Floats, share: float, moves: int) -> Floats:
    """Gradient play with the step of Barzilai and Borwein. It stalls where noise hides the gradient."""
    first = free.estimate(y, share)
    free.plays.require_finite(first, "near the start")
    start = y
    v = first.gradient
    step = 0.5
    for _ in range(moves):
        move = free.nearest(y + step * v) - y
        if abs(move).max() < 0.1 * share:
            break
        move *= min(1.0, max(1.0, rms(y - start)) / rms(move))
        following = free.estimate(y + move, share).gradient
        change = following - v
        if not np.isfinite(change).all():
            step /= 4
            continue
        step *= 3
        if change.any():
            cosine = -np.mean(change * move) / (rms(change) * rms(move))
            step = min(step, max(cosine, 0.1) * rms(move) / rms(change))
        y = y + move
        v = following
    return y


def _survey(
    free: UnitFreePlays, y: Floats, share: float, directions: int, step: float, noise: Floats, roughness: Floats
) -> Findings | None:
    """`step` is the one that the units suggest, for a game in which no slope shows."""
    size = free.size
    rates = _rates(free, y, share * size, directions)
    slope = float(abs(rates).max(initial=0)) or 1 / step
    rates = rates[abs(rates) > 0.1 * slope]
    cosines = np.maximum(abs(rates.real) / abs(rates), LEAST_COSINE)  # play leaves a mode that grows, at any step
    constant = (cosines / abs(rates)).min() if rates.size else step
    radius = (0.25 if noise.any() or roughness.any() else 0.02) * size
    wide = free.estimate(y, radius)
    narrow = free.estimate(wide.centre, radius / 2)
    # Directions that a total forbids carry no bias, and projection takes them out.
    ends = [free.nearest(wide.centre + 1e-3 * constant * np.nan_to_num(each.gradient)) for each in (wide, narrow)]
    bend = rms(ends[0] - ends[1]) / (1e-3 * constant * 0.75 * radius**2)
    if not np.isfinite([wide.level, narrow.level]).all():  # probes this wide leave the payoffs' domain
        bend = 10 * slope / size
        radius = 2 * share * size
        narrow = free.estimate(y, radius / 2)
        free.plays.require_finite(narrow, "near the start")
    if not rates.size and not narrow.gradient.any():
        return None
    spread = rms(noise * free.per_payoff)
    if spread and free.plays.left >= free.batch:  # it may depend on the action
        spread = float(np.nan_to_num(math.sqrt(2) * rms(free.estimate(y, 0.0).change), nan=spread))
    response = math.sqrt(max(rms(narrow.change) ** 2 - spread**2 / 2, 0.0)) / (radius / 2)
    return Findings(
        x=y * free.units.lengths,
        units=free.units,
        uneven=False,
        slow=False,
        size=size,
        constant=float(constant),
        slope=slope,
        bend=bend,
        noise=spread,
        roughness=rms(roughness * free.per_payoff),
        level=rms(narrow.level),
        response=max(response, slope * size / 2),  # on the way, a player's own probes count too
    )


def _rates(free: UnitFreePlays, y: Floats, radius: float, directions: int) -> np.ndarray:
    """The Jacobian's largest eigenvalues along feasible directions, by Arnoldi's method."""
    generator = free.plays.generator
    moves = np.zeros((len(y), 0))
    changes = np.zeros((len(y), 0))
    direction = 1 + generator.normal(size=len(y))  # players often interact most through their sum
    for _ in range(directions):
        reach = 2 * radius * direction / rms(direction)
        ahead, behind = (free.estimate(free.nearest(y + way * reach), radius) for way in (1, -1))
        move = ahead.centre - behind.centre
        change = ahead.gradient - behind.gradient
        direction = generator.normal(size=len(y))
        if np.isfinite(change).all() and rms(_apart(move, moves)) > 0.2 * radius:
            moves = np.column_stack([moves, move])
            changes = np.column_stack([changes, change])
            direction = change + 1e-3 * (rms(change) or 1.0) * direction
        direction = _apart(direction, moves)
    if not changes.any():
        return np.zeros(0)
    return np.linalg.eigvals(np.linalg.lstsq(moves, changes)[0])


def _apart(vector: Floats, columns: Floats) -> Floats:
    """The part of `vector` that is orthogonal to `columns`."""
    basis = np.linalg.qr(columns)[0]
    return vector - basis @ (basis.T @ vector)
