"""Choose the learner and the settings that the user left out, and say why."""

from dataclasses import replace

import numpy as np

from nashlearn.core.checks import Floats
from nashlearn.engine.defaults.payoff import choose_payoff
from nashlearn.engine.defaults.survey import Survey, survey
from nashlearn.engine.defaults.tuning import best_of, families, optimistic_move
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.learners.learner import Learner
from nashlearn.learners.optimistic import Optimistic
from nashlearn.learners.sgd import SGD, plain_steps


def choose(
    game: Game, learner: Learner | None, noise: Feedback, x0: Floats, rounds: int, replicas: int, seed: int
) -> tuple[Learner, list[str]]:
    """A complete learner, and notes that say what was chosen and why. The number of replicas plays no part."""
    if noise.kind == "payoff":
        return choose_payoff(game, learner, noise, x0, rounds, seed)
    game.require_gradient()
    if learner is not None and not learner.missing:
        return learner, []
    with np.errstate(all="ignore"):  # trials that overflow are passed over
        found = survey(game, noise, x0, rounds)
        if learner is not None:
            chosen, reason = learner.complete(found.scales), "its usual rule, applied to the estimates"
        elif found.variance or (found.scales.growth and not found.exact):
            chosen, reason = _under_noise(found)
        else:
            chosen, reason = _without_noise(found, priced=game.original is not game)
    return chosen, [f"Chose {chosen}: {reason}.", _basis(found, rounds)]


def _under_noise(found: Survey) -> tuple[Learner, str]:
    ranked = [(family, *best_of(family, found)) for family in families(found)]
    ranked.sort(key=lambda entry: entry[0].handicap * entry[2])
    scores = ", ".join(f"{family.name} {score:.2g}" for family, _, score in ranked)
    return ranked[0][1], f"it suits the game's linearisation best (rough forecasts of the squared residual: {scores})"


def _without_noise(found: Survey, priced: bool) -> tuple[Learner, str]:
    """Constant steps, plain or optimistic, whichever shrinks the slowest mode faster."""
    scales, rates = replace(found.scales, variance=0, growth=0), found.modes.rates[found.modes.rates != 0]
    swell = scales.relative * abs(rates) ** 2 + found.scales.growth  # noise's share of a step's factor, over step^2
    ahead = 0.4 * scales.brisk
    optimistic = (abs(1 + optimistic_move(ahead * rates)) ** 2 + ahead**2 * swell).max(initial=0)
    # A step beyond the constant is safe only where the modes are the whole game.
    steps = scales.stable * (scales.leeway if found.exact else 1) * 0.8 ** np.arange(100)[:, None]
    plain = (abs(1 + steps * rates) ** 2 + steps**2 * swell).max(axis=1, initial=0)
    if priced or (found.rotates and not found.exact) or optimistic < plain.min():
        return Optimistic().complete(scales), "no noise lasts, and optimism damps the rotation that the game has"
    # Where no step damps the slowest mode, a tiny one would only hide that.
    step = steps[np.argmin(plain), 0] if plain.min() < 1 else scales.stable
    chosen = SGD(plain_steps(scales, float(step), scales.rounds))
    return chosen, "no noise lasts and little rotates, so plain steps are fastest"


def _basis(found: Survey, rounds: int) -> str:
    scales, share = found.scales, (found.pilot_rounds + found.probes) / rounds
    return (
        f"This rests on estimates: constant {scales.constant:.3g}, distance {scales.distance:.3g}, noise variance "
        f"{scales.variance:.3g}. They come from a pilot run of {found.pilot_rounds:,} rounds without the run's noise "
        f"and {found.probes:,} probes where it ended, {share:.2%} of one replica's rounds."
        + (f" The way there is {0.5 / scales.opening:.3g} times as steep as its end." if scales.opening < 1 else "")
        + ("" if found.monotone else " The game is not monotone there, so play may not converge.")
    )
