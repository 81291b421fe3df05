"""Theorem 1: each path converges, to an equilibrium of its own.

Along the line of equilibria, a path is a sum of steps times noise. Across it, each round also shrinks it by 1 - step.
"""

import numpy as np
from matplotlib.figure import Figure

from nashlearn.core.types import Floats
from nashlearn.drawing.style import COLOURS
from nashlearn.engine.result import Result
from nashlearn.experiments.reproduction.claims import STANDARD_ERRORS, Claim, Relation, observed
from nashlearn.experiments.reproduction.section import Section, panels
from nashlearn.experiments.reproduction.setting import Size, line, paper_learner
from nashlearn.games.noise import AbsoluteNoise

EXPONENT = 0.8  # the steps fall fast enough for paths to settle within the run
NOISE = AbsoluteNoise(2**0.5)  # variance 1 in every direction
CHANCE_EXCESS = 1e-5  # that the farthest of the paths passes its predicted limit by chance
DRAWN_PATHS = 6
CAPTION = "Six paths from one start, with exponent 0.8 and absolute noise. The equilibria form a line."


def check(size: Size) -> Section:
    problem = line()
    learner = paper_learner(EXPONENT)
    result = problem.run(learner, NOISE, size, record="path")
    steps = learner.steps(np.arange(size.rounds))
    offsets = result.path - problem.equilibrium
    across = offsets @ np.array([1, 1]) / 2**0.5
    along = offsets @ np.array([1, -1]) / 2**0.5

    last_decade = np.searchsorted(result.rounds, size.rounds // 10)
    late_moves = along[:, -1] - along[:, last_decade]
    late_steps = steps[result.rounds[last_decade] :]
    claims = [
        _reach_the_line(across, steps),
        _move_as_predicted("paths settle: mean squared move in the last decade", late_moves, late_steps),
        _move_as_predicted("their limits differ: variance", along[:, -1] - along[:, 0], steps),
    ]
    figure = _draw(result, along, across)
    return Section("paths", "Paths converge, to different equilibria", CAPTION, claims, figure)


def _reach_the_line(across: Floats, steps: Floats) -> Claim:
    """The last distance is Gaussian, so a union bound over the replicas limits the largest."""
    kept = np.append(np.cumprod(1 - steps[::-1])[::-1], 1)  # from each round to the end
    deviation = np.linalg.norm(steps * kept[1:])
    deviations = np.sqrt(2 * np.log(2 * len(across) / CHANCE_EXCESS))
    limit = abs(across[0, 0]) * kept[0] + deviation * deviations
    farthest = abs(across[:, -1]).max()
    return observed("Theorem 1", "paths reach the equilibria: largest distance", farthest, Relation.AT_MOST, limit)


def _move_as_predicted(claim: str, moves: Floats, steps: Floats) -> Claim:
    """Moves along the line are Gaussian, with the sum of the squared steps as their variance."""
    variance = (steps**2).sum()
    tolerance = STANDARD_ERRORS * variance * np.sqrt(2 / len(moves))
    return observed("Theorem 1", claim, (moves**2).mean(), Relation.EQUAL_TO, variance, tolerance)


def _draw(result: Result, along: Floats, across: Floats) -> Figure:
    figure, (plane, position, distance) = panels(1, 3)
    plane.axline((0, 1), (1, 0), color="black", linewidth=1, label="equilibria")
    for replica, colour in enumerate(COLOURS[:DRAWN_PATHS]):
        plane.plot(*result.path[replica].T, color=colour, linewidth=0.8, marker="o", markevery=[-1])
        position.semilogx(result.rounds[1:], along[replica, 1:], color=colour, linewidth=1)
        distance.loglog(result.rounds[1:], abs(across[replica, 1:]), color=colour, linewidth=0.7)
    plane.set(xlabel="first player's action", ylabel="second player's action")
    plane.legend(frameon=False, fontsize="small")
    position.set(xlabel="round", ylabel="position along the line")
    distance.set(xlabel="round", ylabel="distance to the line")
    return figure
