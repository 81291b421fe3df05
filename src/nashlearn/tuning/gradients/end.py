"""Run the pilot to the end of the path, and find how steep the game is there."""

import math

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.scales import SLOPE_NUDGE
from nashlearn.numerics.krylov import Response, power_method, random_start, response
from nashlearn.numerics.vectors import length
from nashlearn.tuning.gradients.linearisation import Linearisation, linearise
from nashlearn.tuning.gradients.pilot import Pilot
from nashlearn.tuning.gradients.queries import CountedGame, RescaledGame

# The pilot, and the probes of the linearisation; by trial.
PILOT_GOAL = 1e-6  # of the first residual
PILOT_PERCENT = 40  # of the budget, at most, for one run
FEWEST_PROBES = 4
MOST_PROBES = 200  # up to so many coordinates, the whole Jacobian is wanted
LARGE_GAME_PROBES = 24
MOST_BASIS_NUMBERS = 4_000_000  # 32 MB for the basis, and as much for its images
LATER_PROBES = 60  # gradients kept for the steepness and the bias around the end

# Unstable points; by trial.
ESCAPES = 3
ESCAPE_MOVE = 0.05  # of the size of the path
ESCAPE_TIME = 3.0  # noise is taken to need this many e-folds of growth to make that move

# Steepness; by trial.
INWARD_REACH = 1e-3  # of the size of the path: the length of a probe into the action sets
FEWEST_INWARD_PROBES = 3
MOST_INWARD_PROBES = 8
STEEPENING = 1.1  # a last slope this many times the one before means that the path is getting steeper
STEP_BEYOND_PILOT = 16.0  # if it is not, steps may be this many times the pilot's last
FEWEST_STEPS_UNSEEN = 4.0  # a path of which the pilot saw almost nothing takes at least so many steps
NOISE_REACH = 4.0  # standard deviations of one round's noise, within which a step must be safe
NOISE_REACH_TRIES = 20
SAFE_SLOPE = 1.5  # times the steepness; a step of 1 / steepness is stable up to 2
STEEPNESS_GROWTH = 3.0  # after each try that finds steeper ground


def run_to_end(game: RescaledGame, v0: Floats, noise_floor: float) -> tuple[Pilot, Linearisation]:
    """Run from the origin, and linearise at the end. Like noisy play, the pilot does not stay at an unstable point."""
    counted = game.counted
    wanted_probes = _wanted_probes(len(v0))
    pilot = Pilot(game, np.zeros(len(v0)), v0)
    goal = max(noise_floor, PILOT_GOAL * pilot.residuals[0])
    escapes_left = ESCAPES
    if counted.is_quadratic and not game.constrained:  # there is nowhere else to end
        escapes_left = 0

    while True:
        pilot.run(goal, _pilot_budget(counted, wanted_probes))
        affordable = min(counted.gradients_left // 2, wanted_probes)
        probes = min(len(v0), max(affordable, FEWEST_PROBES))
        step = min(pilot.step, game.size / (length(pilot.v) or 1.0))
        local = linearise(game, pilot.y, pilot.v, step, probes)

        instability = local.instability()
        may_escape = pilot.arrived and escapes_left and counted.gradients_left > 2 * probes + LATER_PROBES
        if instability is None or not may_escape:
            return pilot, local
        pilot.displace(ESCAPE_MOVE * game.size * instability.direction, ESCAPE_TIME / instability.rate)
        goal = min(goal, pilot.residuals[-1] / 2) or PILOT_GOAL * pilot.residuals[-1]
        escapes_left -= 1


def _wanted_probes(dimension: int) -> int:
    if dimension <= MOST_PROBES:
        return dimension
    return min(LARGE_GAME_PROBES, MOST_BASIS_NUMBERS // dimension)


def _pilot_budget(counted: CountedGame, probes: int) -> int:
    """What the probes do not need, but at least a third of what is left."""
    left = counted.gradients_left
    gradients = max(left - probes - LATER_PROBES, left // 3)
    return min(counted.gradient_cost * gradients, counted.part_of_budget(PILOT_PERCENT))


def steepness_at_end(pilot: Pilot, local: Linearisation) -> float:
    """The steepest slope that was seen where the pilot ended."""
    game = pilot.game
    steepness = max([local.steepness, *pilot.slopes[-1:]])
    inward = _inward_steepness(game, local) if game.constrained else 0.0
    # A flat game takes the slope that would bring v to zero within the size of the path, which has the right units.
    if_flat = max(length(pilot.v), pilot.residuals[0]) / game.size
    if pilot.squared_jump:  # a probe inwards may have crossed the jump
        return max(steepness, if_flat)
    return float(max(steepness, inward) or max(pilot.slopes, default=0) or if_flat or 1.0)


def _inward_steepness(game: RescaledGame, local: Linearisation) -> float:
    """The steepest slope into the action sets, by the power method. Noise moves play off limits that bind."""

    def respond(direction: Floats) -> Response | None:
        reach = INWARD_REACH * game.size / length(direction)
        move = max(_opposite_moves(game, local.y, reach * direction), key=length)
        change = game.gradient(local.y + move) - local.v
        if not length(move) > SLOPE_NUDGE * game.size:
            return None
        return response(change, length(move))

    probes = min(max(game.counted.gradients_left // 2, FEWEST_INWARD_PROBES), MOST_INWARD_PROBES)
    start = random_start(np.random.default_rng(1), len(local.y))
    return power_method(respond, start, probes).gain


def with_margin(steepness: float, pilot: Pilot, local: Linearisation, variance: float) -> float:
    """`steepness`, raised for ground that the pilot has not seen: the rest of the path, and where noise leads."""
    if not pilot.arrived and not pilot.squared_jump:
        steepness = max(steepness, 1 / _trusted_step(pilot))
    if variance:
        kick = NOISE_REACH * math.sqrt(variance + pilot.squared_jump)
        steepness = _steepness_within_reach(pilot.game, local, steepness, kick)
    return steepness


def _trusted_step(pilot: Pilot) -> float:
    """How long a step may be when the pilot stopped short of the end."""
    slopes = pilot.slopes
    if len(slopes) < 2:
        return pilot.game.size / pilot.residuals[-1] / FEWEST_STEPS_UNSEEN
    if slopes[-1] > STEEPENING * slopes[-2]:
        return pilot.step
    return pilot.step * STEP_BEYOND_PILOT


def _steepness_within_reach(game: RescaledGame, local: Linearisation, steepness: float, kick: float) -> float:
    """`steepness`, raised until a step of its inverse is also safe where an error of length `kick` leads."""
    random = np.random.default_rng(3)
    dimension = len(local.y)

    def is_safe(move: Floats) -> bool:
        change = game.gradient(local.y + move) - local.v
        return length(change) <= SAFE_SLOPE * steepness * length(move)

    for _ in range(min(game.counted.gradients_left // 2, NOISE_REACH_TRIES)):
        wanted = random.choice([-kick, kick], dimension) / (steepness * math.sqrt(dimension))
        if all(map(is_safe, _opposite_moves(game, local.y, wanted))):
            break
        steepness *= STEEPNESS_GROWTH
    return steepness


def _opposite_moves(game: RescaledGame, y: Floats, move: Floats) -> list[Floats]:
    """What is feasible of `move` from y, and of its opposite."""
    return [game.project(y + move) - y, game.project(y - move) - y]
