"""Affine noise includes relative noise, and is harder: it does not vanish at equilibrium."""

import numpy as np

from nashlearn.analysis.bounds import bound_curve
from nashlearn.drawing.curves import draw_mean
from nashlearn.drawing.style import COLOURS
from nashlearn.experiments.reproduction.claims import Section, simulated
from nashlearn.experiments.reproduction.setting import PAPER_NOISE, RUNGS, Size, ladder, panels, paper_learner, rungs
from nashlearn.games.noise import AffineNoise, RelativeNoise
from nashlearn.learners.sgd import SGD

MAX_ROUNDS = 20_000  # under a constant step, affine noise in the end feeds on itself
STEP, TAU, SIGMA = 0.25, 0.1, 0.05


def check(size: Size) -> Section:
    size, problem = size._replace(rounds=min(size.rounds, MAX_ROUNDS)), ladder()
    given = problem.inputs(size.rounds)
    fixed, falling = SGD(STEP), paper_learner(2 / 3)
    relative, affine = RelativeNoise(TAU), AffineNoise(SIGMA, SIGMA)
    covering = AffineNoise(0, np.sqrt(2 * TAU))  # 2 tau (|v(0)|^2 + |x|^2), and v(0) = 0
    theorem_10 = bound_curve(fixed, relative, method="relative", **given)
    rounds = theorem_10.rounds
    floor = np.full(len(rounds), (STEP * SIGMA) ** 2 * rungs(RUNGS).mean())  # what the last round's noise alone leaves
    covered, decaying = (
        bound_curve(falling, noise, method="paper", **given).values for noise in (covering, PAPER_NOISE)
    )
    runs = [
        (
            "Theorem 10, ours",
            "relative noise: a constant step converges",
            fixed,
            relative,
            "at most",
            theorem_10.values,
        ),
        ("Noise model", "affine noise: a constant step keeps a floor", fixed, affine, "at least", floor),
        ("Noise model", "relative noise obeys Theorem 3 for affine noise", falling, relative, "at most", covered),
        ("Theorem 3", "affine noise: falling steps converge", falling, PAPER_NOISE, "at most", decaying),
    ]

    figure, axes = panels(1, 2, width=5.2, height=3.8, sharey=True)
    claims = []
    for source, claim, learner, noise, relation, predicted in runs:
        result = problem.run(learner, noise, size, at=rounds)
        claims.append(simulated(source, claim, result.squared_residual[:, 1:], relation, predicted))
        ax, colour, name = axes[int(learner is falling)], COLOURS[noise is not relative], claim.split()[0]
        draw_mean(ax, result, "squared_residual", f"{name} noise", colour)
        ax.loglog(rounds, predicted, color=colour, linestyle="--", label="floor" if predicted is floor else "bound")
    for ax, title in zip(axes, (f"constant step {STEP}", "the paper's steps, b = 2/3"), strict=True):
        ax.set(xlabel="round", title=title)
        ax.legend(frameon=False, fontsize="small")
    axes[0].set_ylabel("mean squared residual")
    caption = f"The rotation ladder with {relative}, against {affine} on the left and {PAPER_NOISE} on the right."
    return Section("noise", "Affine against relative noise", caption, claims, figure)
