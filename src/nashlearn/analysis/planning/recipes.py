"""The kinds of learner that a plan chooses among, each with the factors that tune it."""

from collections.abc import Callable
from dataclasses import replace

from nashlearn.analysis.planning.search import Recipe
from nashlearn.games.scales import Scales
from nashlearn.learners.extragradient import Extragradient
from nashlearn.learners.learner import Learner
from nashlearn.learners.moving_anchor import MovingAnchor, geometric_schedule
from nashlearn.learners.normal_map import NormalMap
from nashlearn.learners.sgd import SGD
from nashlearn.learners.steps import PowerSteps, Steps, plain_steps


def recipes(scales: Scales, *, constrained: bool, cocoercive: bool, provable: bool = False) -> list[Recipe]:
    """With `provable`, only learners that have a bound."""

    def plain(updates: int, factor: float) -> Steps:
        # Scaling the distance scales the steps, provided that the noise does not grow with it.
        scaled = replace(
            scales, distance=scales.distance * factor, variance=scales.largest_variance, growth=0.0, rounds=updates
        )
        return plain_steps(scaled, scales.stable_step * factor, updates)

    def gradient_play(rounds: int, factor: float) -> Learner:
        return SGD(plain(rounds, factor))

    def anchor(rounds: int, early: float, late: float) -> Learner:
        usual = MovingAnchor().complete(replace(scales, rounds=rounds)).steps
        first = early * float(usual(0))
        return MovingAnchor(*geometric_schedule(first, min(late * float(usual(rounds)), first / 2), rounds))

    def geometric(rounds: int, early: float, late: float) -> Learner:
        return SGD(anchor(rounds, early, late).steps)

    def harmonic(rounds: int, first: float, scale: float) -> Learner:  # suits games with no nearly flat direction
        return SGD(PowerSteps(scale * scales.constant, 1.0, scale * scales.constant / (first * scales.stable_step)))

    def extragradient(rounds: int, factor: float, ahead: float) -> Learner:
        return Extragradient(plain((rounds + 1) // 2, factor / 2), exploration=ahead * scales.stable_step / 2)

    def in_normal_map(make: Callable[..., Learner]) -> Callable[..., Learner]:
        return lambda *settings: NormalMap(learner=make(*settings), constant=scales.constant)

    found = [Recipe(gradient_play, 1), Recipe(anchor, 2)]
    if scales.largest_variance and not provable:
        found += [Recipe(geometric, 2), Recipe(harmonic, 2)]
    if constrained:
        found = [found[0], *(Recipe(in_normal_map(make), knobs) for make, knobs in found)]
    return found if cocoercive else [*found, Recipe(extragradient, 2)]
