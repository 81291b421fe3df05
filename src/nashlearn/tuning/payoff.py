"""Choose the settings of a payoff learner, from payoffs alone."""

import math

import jax
import numpy as np

from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64
from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.games.probes import cycle_length, probe
from nashlearn.games.space import ActionSpace
from nashlearn.learners.homing import Homing
from nashlearn.learners.learner import Learner
from nashlearn.learners.payoff import PayoffLearner
from nashlearn.learners.steps import ConstantSteps, GeometricSteps, LinearDecay, ScaledSteps, Steps
from nashlearn.learners.wrapper import Wrapper
from nashlearn.tuning.blocks import Blocks, geometric_mean
from nashlearn.tuning.payoff_pilot import Findings, explore, rms
from nashlearn.tuning.payoff_units import apparent_sizes
from nashlearn.tuning.plays import Plays
from nashlearn.tuning.survey import HOMING_ROUNDS

PILOT_SHARE = 5  # a pilot plays at most once for this many rounds
FEWEST_CYCLES = 40
TOLERANCE = 1e-3  # of an action's size: an error from noise that is worth accepting in order to get farther
HOMING_SHARE = 3  # an opening takes at most one round in this many
RADII = np.geomspace(1e-4, 0.25, 35)  # as shares of the action's size


@in_float64
def choose_payoff(
    game: Game,
    learner: Learner | None,
    noise: Feedback,
    x0: Floats,
    rounds: int,
    seed: int,
    *,
    gaps: bool = False,
    wrapped: bool = False,
) -> tuple[Learner, list[str]]:
    """A complete learner, and notes that say what was chosen and why. `gaps` says that players miss rounds."""
    may_home = learner is None or (isinstance(learner, PayoffLearner) and learner.steps is None and not wrapped)
    learner = learner or PayoffLearner()
    if learner.feedback != "payoff" or noise.kind != "payoff":
        game.require_gradient()
    if noise.kind != "payoff":
        raise InputError(f"{learner} learns from payoffs, but noise {noise} gives gradients. Use PayoffNoise(sigma).")
    if learner.feedback != "payoff":
        raise InputError(f"{learner} learns from gradients, but noise {noise} gives payoffs. Use PayoffLearner().")
    if isinstance(learner, Wrapper):
        gaps = gaps or learner.misses_rounds
        inner, notes = choose_payoff(game, learner.learner, noise, x0, rounds, seed, gaps=gaps, wrapped=True)
        return learner.replace(learner=inner), notes
    if not learner.missing or not isinstance(learner, PayoffLearner):
        return learner, []
    notes, cycle = [], cycle_length(game.dimension)
    if learner.probes is None:
        fits = cycle <= max(rounds / FEWEST_CYCLES, min(32, rounds / 4))
        learner = learner.replace(probes="orthogonal" if fits and not gaps else "residual")
        why = f"the run has room for {rounds // cycle:,} orthogonal cycles of {cycle:,} plays"
        notes.append(f"Chose {learner.probes} probes: {'players miss rounds' if gaps else why}.")
    if not learner.missing:
        return learner, notes

    homing = cycle * min(HOMING_ROUNDS, rounds // (HOMING_SHARE * cycle))
    may_home = may_home and learner.probes == "orthogonal" and game.space.is_box and homing > 0
    plays = Plays(game, noise, rounds // PILOT_SHARE, seed)
    with np.errstate(all="ignore"):
        found = explore(plays, x0, may_home=may_home)
    if found is None:
        blocks = Blocks(game.space, split=False)
        learner = _blind(learner, geometric_mean(apparent_sizes(blocks, x0)), rounds)
        cause = "found no change in the payoffs" if plays.spent else "would be too short"
        return learner, [*notes, f"A pilot {cause} ({plays.spent:,} plays), so {learner} is only a guess."]
    if may_home and found.uneven:
        learner = Homing(_tuned(learner, game, found, rounds - homing), homing)
    else:
        learner = _tuned(learner, game, found, rounds)
    return learner, [
        *notes,
        f"Chose {learner} from a pilot of {plays.spent:,} plays with noise of its own, which estimated each player's "
        "scale and noise, and how steep the game is.",
    ]


def _blind(learner: PayoffLearner, size: float, rounds: int) -> PayoffLearner:
    """With the payoffs' units unknown, the limit on a move keeps the run in bounds."""
    if learner.steps is None:
        learner = learner.replace(steps=LinearDecay(1.0, rounds))
        if learner.longest_move is None:
            learner = learner.replace(longest_move=0.05 * size)
    return learner.replace(radius=learner.radius or ConstantSteps(0.05 * size))


def _tuned(learner: PayoffLearner, game: Game, found: Findings, rounds: int) -> PayoffLearner:
    factors, lengths, _ = found.units
    orthogonal = learner.probes == "orthogonal"
    updates = max(1, rounds // cycle_length(game.dimension)) if orthogonal else rounds
    widest = RADII[-1] * found.size
    # What does not cancel from a payoff acts as noise on it.
    noises = {"residual": math.sqrt(2) * found.noise, "one-point": math.hypot(found.noise, found.level)}
    noise = noises.get(str(learner.probes), found.noise)
    if learner.radius:
        radius = _typical(learner.radius, rounds // 2, game, lengths)
    else:  # noise averages out over the last part of the run, and roughness comes back with every cycle
        radius = _best_radius(game.space, found, math.hypot(noise / math.sqrt(rounds / 4), found.roughness / 2))
    error = math.hypot(noise / radius, 0.0 if orthogonal else math.sqrt(2) * found.response)  # of one play's estimate
    if learner.steps is None:
        first = found.constant
        if error:  # over the run, noise should not carry the action much farther than it has to go
            first = min(first, 10 * found.size * math.sqrt(rounds) / (error * updates))
        if learner.probes == "residual" and found.response:
            first = min(first, (radius if learner.radius else widest) / (3 * found.response))
        last = min(first / 10, 10 * found.constant / updates)
        jitter = first * error * math.sqrt(updates / rounds) / updates**0.25  # about what noise leaves of linear decay
        hurried = found.slow and orthogonal and jitter < TOLERANCE * found.size
        steps = LinearDecay(first, rounds) if hurried or not error else _falling(first, last, rounds)
        learner = learner.replace(steps=_by_coordinate(steps, factors))
        if learner.longest_move is None:
            reach = 0.25 * found.size * math.sqrt(game.players.sizes.max())
            learner = learner.replace(longest_move=reach if (lengths == 1).all() else reach * lengths)
    if learner.radius is None:
        wide = narrow = radius
        if learner.probes == "residual":  # a step changes the next payoff too, and must stay small beside the probe
            ends = (3 * found.response * _typical(learner.steps, k, game, factors) for k in (0, rounds - 1))
            wide, narrow = (max(radius, min(end, widest)) for end in ends)
        learner = learner.replace(radius=_by_coordinate(_falling(wide, narrow, rounds), lengths))
    return learner


def _by_coordinate(steps: Steps, factors: Floats) -> Steps:
    return steps if (factors == 1).all() else ScaledSteps(steps, factors)


def _typical(steps: Steps, k: int, game: Game, units: Floats) -> float:
    """A schedule's value in round k, free of units."""
    return geometric_mean(steps.placed(game)(np.int64(k)) / units)


def _falling(first: float, last: float, rounds: int) -> Steps:
    return GeometricSteps(first, math.log(first / last) / rounds) if last < first else ConstantSteps(first)


def _best_radius(space: ActionSpace, found: Findings, noise: float) -> float:
    """The radius with the least error in the gradient: from noise, from curvature, and from keeping off a boundary."""
    lengths = found.units.lengths

    def error(radius: float) -> float:
        shift = rms((np.array(_centre(space, found.x, radius * lengths)) - found.x) / lengths)
        return math.hypot(noise / radius, found.bend * radius**2 + 0.5 * found.slope * shift)

    return min((RADII * found.size).tolist(), key=error)


_centre = jax.jit(lambda space, x, radii: probe(space, x, radii, jax.numpy.zeros_like(x)).centre)
