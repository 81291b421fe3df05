"""All that is estimated from payoffs before the settings of a payoff learner are chosen."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.numerics.krylov import KrylovBasis, Rates
from nashlearn.numerics.vectors import rms
from nashlearn.tuning.blocks import Blocks
from nashlearn.tuning.payoffs.errors import PayoffErrors, measure_errors
from nashlearn.tuning.payoffs.pairs import Estimate
from nashlearn.tuning.payoffs.pilot import PilotEnd, least_clear_radius, run_pilot
from nashlearn.tuning.payoffs.queries import FEWEST_ESTIMATES, CountedPlays, RescaledPlays
from nashlearn.tuning.payoffs.units import UnitsFromPayoffs, apparent_sizes
from nashlearn.tuning.units import Units, simplified

LAST_ESTIMATES = 3  # two for the bias, and one for the noise

# The steepest modes; by trial.
MOST_DIRECTIONS = 6  # of Arnoldi's method; each takes two estimates
ESTIMATES_PER_DIRECTION = 6  # of the budget, so that the directions take a third of it
LEAST_NEW_MOVE = 0.2  # of the radius: a move with less that is new shows mostly noise
RANDOM_SHARE = 1e-3  # of each next direction, for when the last change has nothing new
LEAST_MODE = 0.1  # of the steepest: a slower mode is taken for noise
LEAST_MODE_COSINE = 0.05  # a mode's damping over its size: a faster rotation is taken for noise

# The bias of wide probes; by trial.
WIDEST_RADIUS = 0.25  # of a coordinate's size
EXACT_BIAS_RADIUS = 0.02  # of that size, which is wide enough to measure the bias of exact payoffs
PROJECTION_STEP = 1e-3  # of a stable step: so short that projection takes out only the directions that are forbidden
UNDEFINED_BIAS = 10.0  # in slopes over sizes: the bias that is assumed if wide probes leave the payoffs' domain


@dataclass(frozen=True)
class PayoffEstimates:
    """Near the pilot's end. Lengths and payoffs are root mean squares in rescaled coordinates.

    Attributes:
        end: Where the pilot stopped, and what it found of the path.
        units: What rescales each coordinate.
        size: How far a coordinate has to go.
        constant: Of co-coercivity.
        steepness: The most that the gradient changes for a unit move.
        bias: Probes of radius r bias the gradient by bias * r^2.
        noise: Of one payoff.
        roughness: The error of a payoff that is not random.
        level: The size of a payoff.
        response: A payoff changes by response * r when everyone probes with radius r.
    """

    end: PilotEnd
    units: Units
    size: float
    constant: float
    steepness: float
    bias: float
    noise: float
    roughness: float
    level: float
    response: float


class _BiasProbes(NamedTuple):
    bias: float
    narrow: Estimate  # the narrower of the probes
    radius: float  # of that one


def estimate_game(plays: CountedPlays, x0: Floats, *, may_home: bool) -> PayoffEstimates | None:
    """None if the budget is too small, or the payoffs do not respond. `may_home` is as for `UnitsFromPayoffs`."""
    if plays.left < FEWEST_ESTIMATES * plays.noisy_batch:
        return None
    blocks = Blocks(plays.game.space, split=False)
    errors = measure_errors(plays, x0, apparent_sizes(blocks, x0)[blocks.of])
    batch = plays.noisy_batch if errors.noise.any() else plays.least_batch
    affordable = (plays.left // batch - 2) // ESTIMATES_PER_DIRECTION
    directions = min(len(x0), MOST_DIRECTIONS, max(1, affordable))

    meter = UnitsFromPayoffs(plays, blocks, errors.total, may_home=may_home)
    reserve = (2 * directions + LAST_ESTIMATES) * batch + meter.cost
    end = run_pilot(meter, x0, batch, reserve)
    return _at_end(plays, end, errors, batch, directions)


def _at_end(
    plays: CountedPlays, end: PilotEnd, errors: PayoffErrors, batch: int, directions: int
) -> PayoffEstimates | None:
    movable = plays.feasible.movable
    rescaled = RescaledPlays(plays, simplified(end.units, movable), batch)
    y = end.x / rescaled.units.lengths
    radius = least_clear_radius(RescaledPlays(plays, end.units, batch), errors.total) * rescaled.size

    rates = _steepest_rates(rescaled, y, radius, directions)
    units_step = float(end.units.steps.min(where=movable, initial=end.units.steps.max()))  # for when no slope shows
    steepness = float(abs(rates).max(initial=0)) or 1 / units_step
    rates = rates[abs(rates) > LEAST_MODE * steepness]
    constant = _stable_step(rates) if rates.size else units_step

    probes = _probe_bias(rescaled, y, constant, exact=not errors.total.any())
    if probes is None:
        narrow = rescaled.estimate(y, radius)
        plays.require_finite(narrow, "near the start")
        probes = _BiasProbes(UNDEFINED_BIAS * steepness / rescaled.size, narrow, radius)
    if not rates.size and not probes.narrow.gradient.any():
        return None

    noise = _noise_at(rescaled, y, errors.noise)
    squared_change = max(rms(probes.narrow.change) ** 2 - noise**2 / 2, 0.0)
    response = math.sqrt(squared_change) / probes.radius
    return PayoffEstimates(
        end=end._replace(x=y * rescaled.units.lengths),
        units=rescaled.units,
        size=rescaled.size,
        constant=constant,
        steepness=steepness,
        bias=probes.bias,
        noise=noise,
        roughness=rms(errors.roughness * rescaled.payoff_scale),
        level=rms(probes.narrow.level),
        response=max(response, steepness * rescaled.size / 2),  # on the path, a player's own probes count too
    )


def _steepest_rates(rescaled: RescaledPlays, y: Floats, radius: float, directions: int) -> Rates:
    """The Jacobian's largest eigenvalues, by Arnoldi's method on what is feasible of each direction."""
    random = rescaled.plays.random
    basis = KrylovBasis(len(y), directions)
    direction = 1 + random.normal(size=len(y))  # off centre, as players often answer to their sum
    for _ in range(directions):
        reach = 2 * radius * direction / rms(direction)
        ahead = rescaled.estimate(rescaled.project(y + reach), radius)
        behind = rescaled.estimate(rescaled.project(y - reach), radius)
        move = ahead.centre - behind.centre
        change = ahead.gradient - behind.gradient
        direction = random.normal(size=len(y))
        if np.isfinite(change).all() and rms(basis.outside(move)) > LEAST_NEW_MOVE * radius:
            basis.extend(move, change)
            direction = change + RANDOM_SHARE * (rms(change) or 1.0) * direction
        direction = basis.outside(direction)
    return np.linalg.eigvals(basis.matrix())


def _stable_step(rates: Rates) -> float:
    """The least damping / |rate|^2. A mode that grows counts as damped, since play leaves it at any step."""
    cosines = np.maximum(abs(rates.real) / abs(rates), LEAST_MODE_COSINE)
    return float((cosines / abs(rates)).min())


def _probe_bias(rescaled: RescaledPlays, y: Floats, constant: float, *, exact: bool) -> _BiasProbes | None:
    """From the gradients that probes of two widths give. None if they leave the payoffs' domain."""
    radius = (EXACT_BIAS_RADIUS if exact else WIDEST_RADIUS) * rescaled.size
    wide = rescaled.estimate(y, radius)
    narrow = rescaled.estimate(wide.centre, radius / 2)
    if not np.isfinite([wide.level, narrow.level]).all():
        return None
    step = PROJECTION_STEP * constant  # directions that a total forbids carry no bias
    after_wide = rescaled.project(wide.centre + step * np.nan_to_num(wide.gradient))
    after_narrow = rescaled.project(wide.centre + step * np.nan_to_num(narrow.gradient))
    bias = rms(after_wide - after_narrow) / (step * (1 - 1 / 2**2) * radius**2)
    return _BiasProbes(bias, narrow, radius / 2)


def _noise_at(rescaled: RescaledPlays, y: Floats, at_start: Floats) -> float:
    """Noise may depend on the action, so it is measured again if the budget allows."""
    first = rms(at_start * rescaled.payoff_scale)
    if not first or rescaled.plays.left < rescaled.batch:
        return first
    again = math.sqrt(2) * rms(rescaled.estimate(y, 0.0).change)
    return float(np.nan_to_num(again, nan=first))
