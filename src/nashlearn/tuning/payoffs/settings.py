"""The radius, steps and longest move of a payoff learner, from the estimates. What the user set stays as it is."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.probes import cycle_length, probe
from nashlearn.games.space import ActionSpace
from nashlearn.learners.payoff import PayoffLearner, Probes
from nashlearn.learners.steps import ConstantSteps, GeometricSteps, LinearDecay, ScaledSteps, Steps
from nashlearn.tuning.payoffs.estimates import WIDEST_RADIUS, PayoffEstimates
from nashlearn.tuning.units import geometric_mean

# The radius; by trial.
RADII = np.geomspace(1e-4, WIDEST_RADIUS, 35)  # those that are tried, as shares of a coordinate's size
AVERAGING_PART = 4  # noise averages out over the last of this many parts of the run
ROUGHNESS_WEIGHT = 0.5  # roughness does not average out: it comes back with every cycle
SHIFT_WEIGHT = 0.5  # of the steepness: what the gradient loses when probes keep their centre off a boundary
RADIUS_OVER_MOVE = 3  # of residual probes: a step changes the next payoff too, and must stay small beside the probe

# Steps; by trial.
NOISE_TRAVEL = 10  # over the run, the first step's noise may carry an action this many times its size
LEAST_STEP_FALL = 10  # the first step over the last
LAST_STEP_TIME = 10  # a whole run of last steps amounts to at most this many stable steps
ACCEPTED_JITTER = 1e-3  # of a coordinate's size: an error from noise that is worth accepting in order to get farther
LONGEST_MOVE = 0.25  # of a player's size
GUESSED_SHARE = 0.05  # of a player's apparent size: the radius and the longest move where there was no pilot


def guessed(learner: PayoffLearner, size: float, rounds: int) -> PayoffLearner:
    """Without a pilot. The payoffs' units are unknown, so the limit on a move keeps the run in bounds."""
    if learner.steps is None:
        learner = learner.replace(steps=LinearDecay(1.0, rounds))
        if learner.longest_move is None:
            learner = learner.replace(longest_move=GUESSED_SHARE * size)
    if learner.radius is None:
        learner = learner.replace(radius=ConstantSteps(GUESSED_SHARE * size))
    return learner


def tuned(learner: PayoffLearner, game: Game, estimates: PayoffEstimates, rounds: int) -> PayoffLearner:
    """`learner`, whose kind of probes is set, with all else that it lacks."""
    units = estimates.units
    noise = _effective_noise(learner, estimates)
    if learner.radius is None:
        error = math.hypot(noise / math.sqrt(rounds / AVERAGING_PART), ROUGHNESS_WEIGHT * estimates.roughness)
        radius = _best_radius(game.space, estimates, error)
    else:
        radius = _typical(learner.radius, rounds // 2, game, units.lengths)

    if learner.steps is None:
        steps = _steps(learner, game, estimates, radius, rounds)
        learner = learner.replace(steps=_by_coordinate(steps, units.steps))
        if learner.longest_move is None:
            learner = learner.replace(longest_move=_longest_move(game, estimates))
    if learner.radius is None:
        radii = _radii(learner, game, estimates, radius, rounds)
        learner = learner.replace(radius=_by_coordinate(radii, units.lengths))
    return learner


def _effective_noise(learner: PayoffLearner, estimates: PayoffEstimates) -> float:
    """What does not cancel from a payoff acts as noise on it."""
    if learner.probes == Probes.RESIDUAL:
        return math.sqrt(2) * estimates.noise
    if learner.probes == Probes.ONE_POINT:
        return math.hypot(estimates.noise, estimates.level)
    return estimates.noise


def _best_radius(space: ActionSpace, estimates: PayoffEstimates, payoff_error: float) -> float:
    """The radius with the least error in the gradient: from noise, from bias, and from keeping off a boundary."""
    radii = RADII * estimates.size
    shifts = np.asarray(_shifts_of_centre(space, estimates.end.x, estimates.units.lengths, radii))
    systematic = estimates.bias * radii**2 + SHIFT_WEIGHT * estimates.steepness * shifts
    errors = np.hypot(payoff_error / radii, systematic)
    return float(radii[np.argmin(errors)])


@jax.jit
def _shifts_of_centre(space: ActionSpace, x: Array, lengths: Array, radii: Array) -> Array:
    """For each radius, how far probes move their centre from x in order to stay feasible, in rescaled coordinates."""

    def shift(radius: Array) -> Array:
        centre = probe(space, x, radius * lengths, jnp.zeros_like(x)).centre
        return jnp.sqrt(jnp.mean(((centre - x) / lengths) ** 2))

    return jax.lax.map(shift, radii)


def _steps(learner: PayoffLearner, game: Game, estimates: PayoffEstimates, radius: float, rounds: int) -> Steps:
    """In rescaled coordinates, for probes of this radius."""
    orthogonal = learner.probes == Probes.ORTHOGONAL
    error = _effective_noise(learner, estimates) / radius  # of one play's estimate of the gradient
    if orthogonal:
        updates = max(1, rounds // cycle_length(game.dimension))
    else:
        updates = rounds
        error = math.hypot(error, math.sqrt(2) * estimates.response)  # the others' probes do not cancel

    first = estimates.constant
    if not error:
        return LinearDecay(first, rounds)
    first = min(first, NOISE_TRAVEL * estimates.size * math.sqrt(rounds) / (error * updates))
    if learner.probes == Probes.RESIDUAL and estimates.response:
        widest = WIDEST_RADIUS * estimates.size if learner.radius is None else radius
        first = min(first, widest / (RADIUS_OVER_MOVE * estimates.response))

    jitter = first * error * math.sqrt(updates / rounds) / updates**0.25  # about what noise leaves of linear decay
    if orthogonal and estimates.end.slow and jitter < ACCEPTED_JITTER * estimates.size:
        return LinearDecay(first, rounds)
    last = min(first / LEAST_STEP_FALL, LAST_STEP_TIME * estimates.constant / updates)
    return _falling(first, last, rounds)


def _longest_move(game: Game, estimates: PayoffEstimates) -> Floats | float:
    lengths = estimates.units.lengths
    longest = LONGEST_MOVE * estimates.size * math.sqrt(game.players.sizes.max())
    return longest if (lengths == 1).all() else longest * lengths


def _radii(learner: PayoffLearner, game: Game, estimates: PayoffEstimates, radius: float, rounds: int) -> Steps:
    """In rescaled coordinates: `radius`, or more while the steps of residual probes are long."""
    if learner.probes != Probes.RESIDUAL:
        return ConstantSteps(radius)

    def radius_in_round(k: int) -> float:
        step = _typical(learner.steps, k, game, estimates.units.steps)
        wanted = RADIUS_OVER_MOVE * estimates.response * step
        return max(radius, min(wanted, WIDEST_RADIUS * estimates.size))

    return _falling(radius_in_round(0), radius_in_round(rounds - 1), rounds)


def _falling(first: float, last: float, rounds: int) -> Steps:
    if last < first:
        return GeometricSteps(first, math.log(first / last) / rounds)
    return ConstantSteps(first)


def _by_coordinate(steps: Steps, factors: Floats) -> Steps:
    return steps if (factors == 1).all() else ScaledSteps(steps, factors)


def _typical(steps: Steps, k: int, game: Game, units: Floats) -> float:
    """A schedule's value in round k, in rescaled coordinates."""
    return geometric_mean(steps.placed(game)(np.int64(k)) / units)
