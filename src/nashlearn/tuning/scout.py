"""Find the players' units where play is heading. The start may say little of them, so fly and measure in turn."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.priced import PricedGame
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.learners.homing import first_stride, players_coordinates, stride_on
from nashlearn.tuning.oracle import Oracle, UnitFree, Units
from nashlearn.tuning.pilot import Pilot
from nashlearn.tuning.slopes import ROUNDING
from nashlearn.tuning.units import Ruler, plain_units, simplified

FIRST_LEG = 30  # gradients; each leg is half as long again as the one before
ALWAYS_AFFORDABLE = 8  # gradients: one measure of four players
MEASURES = 6  # the budget should allow this many
AGREE = 1.5  # steps from two measures that are within this factor
FLATTER = 300.0  # a way this much flatter than its end takes too many rounds
STEEPER = 1e4  # and one this much steeper cannot be warmed up to
FARTHER = 300.0  # a start this much farther from a bound than the end is counts as on another scale
PINNED = 1e-10  # of its way: a coordinate this near a bound is on it
RESTART = 0.3  # of each action's scale: how far off the opening is taken to end
SETTLED = 1e-2  # play has arrived when no player's step is more than this share of its way so far


class Scouted(NamedTuple):
    units: Units
    x: Floats  # where the scout ended
    arrived: bool
    uneven: bool = False  # whether the way is on quite another scale than its end
    jumped: bool = False  # whether the gradient jumps on the way


def scout(oracle: Oracle, x0: Floats, v0: Floats, budget: int) -> Scouted:
    """It takes about `budget` rounds' worth of feedback at most."""
    limit = oracle.spent + budget
    ruler = Ruler(oracle, x0, budget // (MEASURES * oracle.price))
    if ruler.cost > max(budget, ALWAYS_AFFORDABLE):
        return Scouted(plain_units(x0), x0, False)
    x = x0
    v = v0
    travel = np.zeros(len(x0))
    units = ruler.units(x, v, travel)
    steps = [units.factors]
    leg = FIRST_LEG * oracle.price
    arrived = False
    jumped = False
    while not arrived and (left := limit - oracle.spent - ruler.cost) >= FIRST_LEG * oracle.price / 3:
        game = UnitFree(oracle, x0, units)
        pilot = Pilot(game, (x - x0) / game.lengths, game.gains * v)
        pilot.fly(SETTLED**3 * pilot.residuals[0], min(leg, left))
        if pilot.ran_off or not pilot.moves:
            break
        jumped |= pilot.jumped
        x = game.action(pilot.x)
        v = pilot.v / game.gains
        travel = np.maximum(travel, pilot.travel * game.lengths)
        units = ruler.units(x, v, travel)
        steps.append(units.factors)
        step = oracle.project(x + units.factors * v) - x
        scale = np.minimum(units.sizes, room_at(x, oracle.bounds))  # a long way does not make its end coarse
        arrived = bool((abs(step) <= SETTLED * scale + ROUNDING * (units.sizes + abs(x))).all())
        arrived = arrived and _prices_settled(oracle.game, x)
        if isinstance(oracle.game, QuadraticGame) and abs(np.log(steps[-1] / steps[-2])).max() < math.log(AGREE):
            break  # its slopes are the same everywhere
        leg += leg // 2
    uneven = is_uneven(np.array(steps))
    if not (arrived or uneven) and len(steps) > 2:  # the last point is no better than those before it
        safest = np.min(steps[-3:], axis=0)
        units = units._replace(factors=safest, lengths=units.lengths * np.sqrt(safest / units.factors))
    lower, upper = oracle.bounds
    return Scouted(simplified(units, upper > lower), x, arrived, uneven, jumped)


def _prices_settled(game: Game, z: Floats) -> bool:
    """Whether each limit that has a price is about met. A price that has wound up falls too slowly to show it."""
    if not isinstance(game, PricedGame):
        return True
    A = game.limits.A.array
    x = z[: game.original.dimension]
    slack = game.limits.b - A @ x
    return bool((slack <= 0.1 * (abs(A) @ abs(x)))[game.prices(z) > 0].all())


def is_uneven(steps: Floats) -> bool:
    """From each coordinate's safe step at points along the way, one row for each."""
    return bool((steps > FLATTER * steps[-1]).any() or (steps < steps[-1] / STEEPER).any())


def room_at(x: Floats, bounds: tuple[Floats, Floats]) -> Floats:
    """Each coordinate's distance from its nearer bound."""
    room = np.minimum(x - bounds[0], bounds[1] - x)
    return np.where(room > PINNED * abs(x), room, 0.0)  # less is rounding


def restarted(oracle: Oracle, x0: Floats, first: Scouted, rounds: int, budget: int) -> tuple[Floats, Scouted] | None:
    """Where an opening by `Homing` leaves play, and the scout from there, if the rest of the way is then easier."""
    x = _after_homing(oracle, x0, rounds)
    if x is None or not np.isfinite(v := oracle.gradient(x)).all():
        return None
    room = room_at(x, oracle.bounds)
    far = (room > 0) & (abs(x - x0) > FARTHER * room)
    wound_up = not _prices_settled(oracle.game, first.x)
    if not (first.uneven or wound_up or far.any()):
        return None
    second = scout(oracle, x, v, budget)
    easier = second.arrived or (first.uneven and not second.uneven and _prices_settled(oracle.game, second.x))
    return (x, second) if easier else None


def _after_homing(oracle: Oracle, x0: Floats, rounds: int) -> Floats | None:
    """About where an opening of `Homing` leaves play, or None if it breaks. Noise keeps it from coming very near."""
    x = x0
    stride = first_stride(x0, np)
    before = np.zeros(len(x0))
    moving = players_coordinates(oracle.game)
    for _ in range(rounds):
        heading = moving * np.sign(oracle.gradient(x))
        x, stride = stride_on(x, stride, before, heading, oracle.project, np)
        before = np.where(heading == 0, before, heading)
        if not np.isfinite(x).all():
            return None
    room = room_at(x, oracle.bounds)
    scale = np.where(np.isfinite(room), room, np.minimum(abs(x), abs(x - x0)))
    pinned = room < PINNED * abs(x - x0)
    nearer_bound = np.where(x - oracle.bounds[0] < oracle.bounds[1] - x, *oracle.bounds)
    return np.where(pinned, nearer_bound, x + RESTART * scale * np.sign(x0 - x))
