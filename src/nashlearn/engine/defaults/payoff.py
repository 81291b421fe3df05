"""Choose the settings of a payoff learner, from payoffs alone."""

import math

import jax
import numpy as np

from nashlearn.core.checks import Floats
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import in_float64
from nashlearn.engine.defaults.payoff_pilot import Findings, Pilot, rms
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.games.probes import cycle_length, probe
from nashlearn.games.space import ActionSpace
from nashlearn.learners.imperfect import Intermittent
from nashlearn.learners.learner import Learner
from nashlearn.learners.payoff import PayoffLearner
from nashlearn.learners.steps import ConstantSteps, GeometricSteps, LinearDecay, Steps
from nashlearn.learners.wrapper import Wrapper

PILOT_SHARE = 5  # a pilot plays at most once for this many rounds
FEWEST_CYCLES = 40
RADII = np.geomspace(1e-4, 0.25, 35)  # as shares of the action's size


@in_float64
def choose_payoff(
    game: Game, learner: Learner | None, noise: Feedback, x0: Floats, rounds: int, seed: int, *, gaps: bool = False
) -> tuple[Learner, list[str]]:
    """A complete learner, and notes that say what was chosen and why. `gaps` says that players miss rounds."""
    learner = learner or PayoffLearner()
    if learner.feedback != "payoff" or noise.kind != "payoff":
        game.require_gradient()
    if noise.kind != "payoff":
        raise InputError(f"{learner} learns from payoffs, but noise {noise} gives gradients. Use PayoffNoise(sigma).")
    if learner.feedback != "payoff":
        raise InputError(f"{learner} learns from gradients, but noise {noise} gives payoffs. Use PayoffLearner().")
    if isinstance(learner, Wrapper):
        gaps = gaps or isinstance(learner, Intermittent)
        inner, notes = choose_payoff(game, learner.learner, noise, x0, rounds, seed, gaps=gaps)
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

    pilot = Pilot(game, noise, x0, rounds // PILOT_SHARE, seed)
    found = pilot.explore()
    if found is None:
        learner = _blind(learner, pilot.size(x0), rounds)
        cause = "found no change in the payoffs" if pilot.plays else "would be too short"
        return learner, [*notes, f"A pilot {cause} ({pilot.plays:,} plays), so {learner} is only a guess."]
    learner = _tuned(learner, game, found, rounds)
    return learner, [
        *notes,
        f"Chose {learner} from a pilot of {pilot.plays:,} plays with noise of its own, which estimated: co-coercivity "
        f"constant {found.constant:.3g}, payoff noise {found.noise or found.roughness:.3g}, "
        f"size of an action {found.size:.3g}.",
    ]


def _blind(learner: PayoffLearner, size: float, rounds: int) -> PayoffLearner:
    """With the payoffs' units unknown, the limit on a move keeps the run in bounds."""
    if learner.steps is None:
        learner = learner.replace(steps=LinearDecay(1.0, rounds), longest_move=learner.longest_move or 0.05 * size)
    return learner.replace(radius=learner.radius or ConstantSteps(0.05 * size))


def _tuned(learner: PayoffLearner, game: Game, found: Findings, rounds: int) -> PayoffLearner:
    orthogonal = learner.probes == "orthogonal"
    updates = max(1, rounds // cycle_length(game.dimension)) if orthogonal else rounds
    # What does not cancel from a payoff acts as noise on it.
    noise = {"residual": math.sqrt(2) * found.noise, "one-point": math.hypot(found.noise, found.level)}.get(
        str(learner.probes), found.noise
    )
    radius = float(np.mean(learner.radius(np.int64(rounds // 2)))) if learner.radius else 0.0
    # Noise averages out over the last part of the run. Roughness comes back with every cycle.
    radius = radius or _best_radius(game.space, found, math.hypot(noise / math.sqrt(rounds / 4), found.roughness / 2))
    error = math.hypot(noise / radius, 0.0 if orthogonal else math.sqrt(2) * found.response)  # of one play's estimate
    if learner.steps is None:
        first = found.constant
        if error:  # over the run, noise should not carry the action much farther than it has to go
            first = min(first, 10 * found.size * math.sqrt(rounds) / (error * updates))
        if learner.probes == "residual" and found.response:
            first = min(first, (radius if learner.radius else RADII[-1] * found.size) / (3 * found.response))
        last = min(first / 10, 10 * found.constant / updates)
        steps = _falling(first, last, rounds) if error else LinearDecay(first, rounds)
        reach = 0.25 * found.size * math.sqrt(game.players.sizes.max())
        learner = learner.replace(steps=steps, longest_move=learner.longest_move or reach)
    if learner.radius is None:
        wide = narrow = radius
        if learner.probes == "residual":  # a step changes the next payoff too, and must stay small beside the probe
            ends = (3 * found.response * float(np.max(learner.steps(np.int64(k)))) for k in (0, rounds - 1))
            wide, narrow = (max(radius, min(end, RADII[-1] * found.size)) for end in ends)
        learner = learner.replace(radius=_falling(wide, narrow, rounds))
    return learner


def _falling(first: float, last: float, rounds: int) -> Steps:
    return GeometricSteps(first, math.log(first / last) / rounds) if last < first else ConstantSteps(first)


def _best_radius(space: ActionSpace, found: Findings, noise: float) -> float:
    """The radius with the least error in the gradient: from noise, from curvature, and from keeping off a boundary."""

    def error(radius: float) -> float:
        shift = rms(np.array(_centre(space, found.x, radius)) - found.x)
        return math.hypot(noise / radius, found.bend * radius**2 + 0.5 * found.slope * shift)

    return min((RADII * found.size).tolist(), key=error)


_centre = jax.jit(lambda space, x, radius: probe(space, x, radius, jax.numpy.zeros_like(x)).centre)
