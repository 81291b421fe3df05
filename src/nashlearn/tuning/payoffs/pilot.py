"""A short run on gradients estimated from payoffs. It approaches an equilibrium, and measures units as it goes."""

import math
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.vectors import rms
from nashlearn.tuning.payoffs.lines import PROBE_SHARE
from nashlearn.tuning.payoffs.queries import RescaledPlays
from nashlearn.tuning.payoffs.units import LONGEST_PATH, UnitsFromPayoffs
from nashlearn.tuning.units import Units, changes_scale, first_known

# Legs; by trial.
LEG_MOVES = 8  # between two measures of the units
MOST_LEGS = 16
SETTLED_PACE = 0.05  # the pilot ends after a leg that moved no player by this share of its size
SLOW_PACE = 0.2  # a last leg that moved one by more was still well on the path

# Moves; by trial.
FIRST_LEG_STEP = 0.5  # of the step that the units suggest
STEP_GROWTH = 3  # after a move, at most
STEP_CUT = 4  # after a move to where the payoffs are undefined
LEAST_MOVE_COSINE = 0.1  # between a move and the fall in the gradient; so much is assumed, lest noise stall the step
LEAST_MOVE = 0.1  # of the radius: a shorter move ends a leg
LEAST_RADIUS = 1e-3  # of a player's size


class PilotEnd(NamedTuple):
    """Where the pilot stopped."""

    x: Floats
    units: Units  # there
    changes_scale: bool  # whether the path is on quite another scale than its end
    slow: bool  # whether it was still well on the path when its plays ran out


def run_pilot(meter: UnitsFromPayoffs, x0: Floats, batch: int, reserve: int) -> PilotEnd:
    """Run and measure in turn, with about half of `batch` plays for a gradient, until only `reserve` plays are left."""
    plays = meter.plays
    blocks = meter.blocks
    move_batch = plays.least_batch * max(1, batch // (2 * plays.least_batch))
    legs = MOST_LEGS if plays.orthogonal else 0  # with random probes the budget is too small to move

    x = x0
    travel = np.zeros(len(x0))
    measures = [meter.measure(x, travel)]
    pace = 0.0
    for _ in range(legs):
        moves = min(LEG_MOVES, (plays.left - reserve) // move_batch - 1)
        if moves < 1:
            break
        rescaled = RescaledPlays(plays, measures[-1], move_batch)
        lengths = measures[-1].lengths
        before = x
        y = _leg(rescaled, x / lengths, least_clear_radius(rescaled, meter.errors), moves)
        x = plays.feasible.project(y * lengths)
        travel = np.maximum(travel, abs(x - x0))
        measures.append(meter.measure(x, travel))
        paces = blocks.rms(x - before) / blocks.rms(measures[-1].sizes)
        pace = float(first_known(paces, 0.0).max())
        if pace < SETTLED_PACE:
            break

    units = measures[-1]
    far = bool((abs(x - x0) > LONGEST_PATH * units.sizes).any())
    return PilotEnd(x, units, changes_scale(measures) or far, slow=pace > SLOW_PACE)


def least_clear_radius(rescaled: RescaledPlays, errors: Floats) -> float:
    """As a share of a player's size. Probes that only just stand out from the errors have the least bias."""
    error = rms(errors * rescaled.payoff_scale)
    return float(np.clip(2 * math.sqrt(error), LEAST_RADIUS, PROBE_SHARE))


def _leg(rescaled: RescaledPlays, start: Floats, radius: float, moves: int) -> Floats:
    """Gradient play with the step of Barzilai and Borwein. It stalls where noise hides the gradient."""
    first = rescaled.estimate(start, radius)
    rescaled.plays.require_finite(first, "near the start")
    y = start
    v = first.gradient
    step = FIRST_LEG_STEP
    for _ in range(moves):
        move = rescaled.project(y + step * v) - y
        if abs(move).max() < LEAST_MOVE * radius:
            break
        longest = max(1.0, rms(y - start))  # one size, or as far as the leg has come
        move *= min(1.0, longest / rms(move))
        v_next = rescaled.estimate(y + move, radius).gradient
        change = v_next - v
        if not np.isfinite(change).all():
            step /= STEP_CUT
            continue
        step *= STEP_GROWTH
        if change.any():
            cosine = -np.mean(change * move) / (rms(change) * rms(move))
            step = min(step, max(cosine, LEAST_MOVE_COSINE) * rms(move) / rms(change))
        y = y + move
        v = v_next
    return y
