"""Choose the learner and the settings that the user left out, and say why."""

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.learners.adaptive import Adaptive
from nashlearn.learners.homing import Homing
from nashlearn.learners.learner import Learner
from nashlearn.learners.optimistic import Optimistic
from nashlearn.learners.sgd import SGD
from nashlearn.learners.steps import CubicDecay, LinearDecay, ScaledSteps, eased
from nashlearn.tuning.families import Family, best_in_common, best_of, families, fastest_constant
from nashlearn.tuning.payoff import choose_payoff
from nashlearn.tuning.survey import Survey, survey


def choose(
    game: Game, learner: Learner | None, noise: Feedback, x0: Floats, rounds: int, seed: int
) -> tuple[Learner, list[str]]:
    """A complete learner, and notes that say what was chosen and why. The number of replicas plays no part."""
    if noise.kind == "payoff":
        return choose_payoff(game, learner, noise, x0, rounds, seed)
    game.require_gradient()
    if learner is not None and not learner.missing:
        return learner, []
    with np.errstate(all="ignore"):  # trials that overflow are passed over
        found = survey(game, noise, x0, rounds, may_home=learner is None)
        if learner is None:
            chosen, reason, family = _best(found, priced=game.original is not game)
        else:
            chosen = learner.complete(found.scales)
            reason = "its usual rule, applied to the estimates"
            family = None
        if not (found.units.common or chosen.unit_free):
            common = best_in_common(family, found) if family else chosen
            chosen = _with_common(chosen.scaled(found.units.factors, learner), common)
    if found.homing:
        chosen = Homing(chosen, found.homing)
        reason = f"the start is on another scale than the equilibrium, so signs lead there first; then {reason}"
    return chosen, [f"Chose {chosen}: {reason}.", _basis(found, rounds)]


def _best(found: Survey, *, priced: bool) -> tuple[Learner, str, Family | None]:
    """The learner, the reason, and its family if a search found it."""
    scales = found.scales
    if found.stranded and not found.variance:
        reason = "the way is far flatter than its end, so each player's step has to follow its gradient"
        return Adaptive(LinearDecay(1.0, scales.rounds)), reason, None
    rotates = priced or (found.rotates and not found.exact)
    if found.kinked and not found.variance:
        first = 0.4 * scales.lipschitz_step if rotates else scales.stable_step
        steps = eased(CubicDecay(first, scales.rounds), first, scales)
        reason = "the gradient jumps, so only steps that shrink come to rest"
        return (Optimistic if rotates else SGD)(steps), reason, None
    if found.variance or (scales.growth and not found.exact):
        candidates = families(found)
        family, learner = best_of(candidates, found)
        return (
            learner,
            f"of {len(candidates)} kinds of learner, {family.name} suits the game's linearisation best",
            family,
        )
    return *fastest_constant(found, rotates=rotates), None


def _with_common(learner: Learner, common: Learner) -> Learner:
    """With the schedules of `common` for live players that do not know their place."""
    for name in learner.host:
        steps = getattr(learner, name)
        if isinstance(steps, ScaledSteps) and steps is not getattr(common, name):
            learner = learner.replace(**{name: steps.replace(common=getattr(common, name))})
    return learner


def _basis(found: Survey, rounds: int) -> str:
    sentences = [
        f"This rests on estimates from a pilot run without the run's noise and probes where it ended, which took "
        f"{found.spent:,} gradients: {found.spent / rounds:.2%} of one replica's rounds."
    ]
    if not found.units.common:
        sentences.append(
            f"The players' scales differ, so their steps do too, by up to {found.units.factors.max():.3g} times."
        )
    if found.scales.warm_up_share < 1:
        sentences.append(f"The way is {0.5 / found.scales.warm_up_share:.3g} times as steep as its end.")
    if not found.monotone:
        sentences.append("The game is not monotone there, so play may not converge.")
    return " ".join(sentences)
