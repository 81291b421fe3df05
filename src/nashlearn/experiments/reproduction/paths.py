"""Theorem 1: each path converges, to an equilibrium of its own."""

import numpy as np

from nashlearn.drawing.style import COLOURS
from nashlearn.experiments.reproduction.claims import STANDARD_ERRORS, Section, observed
from nashlearn.experiments.reproduction.setting import Size, line, panels, paper_learner
from nashlearn.games.noise import AbsoluteNoise

RISK = 1e-5  # that the farthest of the paths passes its predicted limit by chance


def check(size: Size) -> Section:
    problem, learner = line(), paper_learner(0.8)
    result = problem.run(learner, AbsoluteNoise(2**0.5), size, record="path")  # variance 1 in every direction
    steps, path = learner.steps(np.arange(size.rounds)), result.path - problem.equilibrium
    across, along = (path @ np.array([1, sign]) / 2**0.5 for sign in (1, -1))

    # Along the line the path is a sum of steps times noise. Across it, each round also shrinks it by 1 - step.
    late = np.searchsorted(result.rounds, size.rounds // 10)
    kept = np.append(np.cumprod(1 - steps[::-1])[::-1], 1)
    spread = np.linalg.norm(steps * kept[1:])
    farthest = abs(across[0, 0]) * kept[0] + spread * np.sqrt(2 * np.log(2 * size.replicas / RISK))
    claims = [
        observed(
            "Theorem 1", "paths reach the equilibria: largest distance", abs(across[:, -1]).max(), "at most", farthest
        )
    ]
    for claim, since in (
        ("paths settle: mean squared move in the last decade", late),
        ("their limits differ: variance", 0),
    ):
        measured, variance = ((along[:, -1] - along[:, since]) ** 2).mean(), (steps[result.rounds[since] :] ** 2).sum()
        tolerance = STANDARD_ERRORS * variance * np.sqrt(2 / size.replicas)
        claims.append(observed("Theorem 1", claim, measured, "equal to", variance, tolerance))

    figure, (plane, position, distance) = panels(1, 3)
    plane.axline((0, 1), (1, 0), color="black", linewidth=1, label="equilibria")
    for index, colour in enumerate(COLOURS[:6]):
        plane.plot(*result.path[index].T, color=colour, linewidth=0.8, marker="o", markevery=[-1])
        position.semilogx(result.rounds[1:], along[index, 1:], color=colour, linewidth=1)
        distance.loglog(result.rounds[1:], abs(across[index, 1:]), color=colour, linewidth=0.7)
    plane.set(xlabel="first player's action", ylabel="second player's action")
    plane.legend(frameon=False, fontsize="small")
    position.set(xlabel="round", ylabel="position along the line")
    distance.set(xlabel="round", ylabel="distance to the line")
    caption = "Six paths from one start, with exponent 0.8 and absolute noise. The equilibria form a line."
    return Section("paths", "Paths converge, to different equilibria", caption, claims, figure)
