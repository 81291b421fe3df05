"""Find the players' units where play is heading. The start may say little of them, so fly and measure in turn."""

from typing import NamedTuple

import numpy as np

from nashlearn.core.checks import Floats
from nashlearn.engine.defaults.oracle import Oracle, UnitFree, Units
from nashlearn.engine.defaults.pilot import Pilot
from nashlearn.engine.defaults.units import Ruler, plain_units, simplified
from nashlearn.games.scales import length

FIRST_LEG = 30  # gradients; each leg is half as long again as the one before
MEASURES = 6  # the budget should allow this many
SETTLED = 1e-3  # play has arrived when no player's step is more than this share of its way so far


class Scouted(NamedTuple):
    units: Units
    x: Floats  # where the scout ended
    arrived: bool


def scout(oracle: Oracle, x0: Floats, v0: Floats, budget: int) -> Scouted:
    """It takes at most `budget` rounds' worth of feedback."""
    limit = oracle.spent + budget
    ruler = Ruler(oracle, x0, budget // (MEASURES * oracle.price))
    if ruler.cost > budget:
        return Scouted(plain_units(x0), x0, False)
    x = x0
    v = v0
    travel = np.zeros(len(x0))
    units = ruler.units(x, v, travel)
    leg = FIRST_LEG * oracle.price
    arrived = False
    while not arrived and (left := limit - oracle.spent - ruler.cost) >= FIRST_LEG * oracle.price / 3:
        game = UnitFree(oracle, x0, units)
        pilot = Pilot(game, (x - x0) / game.lengths, game.gains * v)
        pilot.fly(SETTLED**2 * pilot.residuals[0], min(leg, left))
        if pilot.ran_off or not pilot.moves:
            break
        x = game.action(pilot.x)
        v = pilot.v / game.gains
        travel = np.maximum(travel, pilot.travel * game.lengths)
        units = ruler.units(x, v, travel)
        step = oracle.project(x + units.factors * v) - x
        arrived = length(step / np.maximum(units.sizes, 1e-150)) <= SETTLED
        leg += leg // 2
    lower, upper = oracle.bounds
    return Scouted(simplified(units, upper > lower), x, arrived)
