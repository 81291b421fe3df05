"""On the rotation ladder the paper's exponent 2/3 really gives t^(-1/3), and an exponent near 1/2 does better."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from nashlearn.analysis.bounds.blocks import Grid, cut, decay
from nashlearn.analysis.predict import predict
from nashlearn.core.types import Floats
from nashlearn.drawing.curves import draw_mean
from nashlearn.drawing.style import BLUE, GREY, RED
from nashlearn.engine.result import Result
from nashlearn.experiments.reproduction.claims import Claim, Relation, computed, simulated
from nashlearn.experiments.reproduction.section import Section, panels
from nashlearn.experiments.reproduction.setting import PAPER_EXPONENT, RUNGS, Size, ladder, paper_learner, rungs
from nashlearn.games.noise import AbsoluteNoise
from nashlearn.learners.steps import Steps

SOURCE = "Ladder"
BETTER_EXPONENT = 0.51
NOISE_SIZE = 0.2  # quiet enough for the better exponent to be ahead within a simulation
HORIZONS = 10 ** np.arange(13)
TALL_RUNGS = 30  # that keep the ladder hard up to the last horizon
BLOCKS = Grid(1_000, 200)
BLOCK_TOLERANCE = 1e-3  # relative: what holding the step fixed within such blocks may cost
RATE_TOLERANCE = 0.01  # what the noise's term still adds to the slope at the last horizon


class Curves(NamedTuple):
    """The mean squared residual under one exponent, found in several ways."""

    label: str
    simulation: Result
    exact: Floats  # at the simulation's rounds
    by_blocks: float  # at its last round
    tall: Floats  # on the tall ladder, at HORIZONS

    @property
    def last_slope(self) -> float:
        """Over the last two decades of the tall ladder."""
        return np.log10(self.tall[-1] / self.tall[-3]) / 2


def check(size: Size) -> Section:
    paper = _curves("b = 2/3", PAPER_EXPONENT, size)
    better = _curves("b = 0.51", BETTER_EXPONENT, size)
    claims = [*_methods_agree(paper), *_methods_agree(better), *_rates(paper, better), *_ranking(paper, better)]
    caption = f"The rotation ladder with {AbsoluteNoise(NOISE_SIZE)}. The dashed lines are the slopes -1/3 and -1/2."
    return Section("exponents", "Which exponent is best?", caption, claims, _draw(paper, better))


def ladder_residual(steps: Steps, sigma: float, rounds: int, count: int) -> float:
    """E|v|^2 on a ladder of `count` rungs under absolute noise, with each block of rounds at its middle step."""
    edges = cut(rounds, BLOCKS)
    lengths = np.diff(edges)[:, None]
    step = steps((edges[:-1] + edges[1:] - 1) / 2)[:, None]
    s = rungs(count)
    kept, spread = decay(step * (2 - step) * s, lengths)
    kept_to_end = np.cumprod(np.vstack([kept, np.ones(count)])[::-1], axis=0)[::-1]
    from_start = kept_to_end[0]
    from_noise = ((sigma * step) ** 2 * spread * kept_to_end[1:]).sum(axis=0)
    return float((s * (from_start + from_noise)).mean())


def _curves(label: str, exponent: float, size: Size) -> Curves:
    problem = ladder()
    learner = paper_learner(exponent)
    noise = AbsoluteNoise(NOISE_SIZE)
    return Curves(
        label=label,
        simulation=problem.run(learner, noise, size),
        exact=predict(problem.game, learner, noise, problem.start, size.rounds).mean_squared_residual,
        by_blocks=ladder_residual(learner.steps, NOISE_SIZE, size.rounds, RUNGS),
        tall=np.array([ladder_residual(learner.steps, NOISE_SIZE, t, TALL_RUNGS) for t in HORIZONS.tolist()]),
    )


def _methods_agree(curves: Curves) -> list[Claim]:
    samples = curves.simulation.squared_residual
    last = curves.exact[-1]
    by_simulation = f"simulation gives the exact curve, {curves.label}"
    by_blocks = f"so does the block formula, {curves.label}"
    return [
        simulated(SOURCE, by_simulation, samples, Relation.EQUAL_TO, curves.exact),
        computed(SOURCE, by_blocks, curves.by_blocks, Relation.EQUAL_TO, last, BLOCK_TOLERANCE * last),
    ]


def _rates(paper: Curves, better: Curves) -> list[Claim]:
    logarithm = 1 / np.log(HORIZONS[-2])  # what the factor log t in the noise's term can add to a slope
    of_paper = "slope from 1e10 to 1e12 rounds, b = 2/3"
    of_better = "the same for b = 0.51, up to a logarithm"
    return [
        computed(SOURCE, of_paper, paper.last_slope, Relation.EQUAL_TO, -1 / 3, RATE_TOLERANCE),
        computed(SOURCE, of_better, better.last_slope, Relation.EQUAL_TO, BETTER_EXPONENT - 1, logarithm),
    ]


def _ranking(paper: Curves, better: Curves) -> list[Claim]:
    claim = "b = 0.51 ends below b = 2/3"
    better_ends = better.simulation.squared_residual[:, -1]
    paper_ends = paper.simulation.squared_residual[:, -1]
    return [
        simulated(SOURCE, claim, better_ends, Relation.AT_MOST, paper_ends),
        computed(SOURCE, f"{claim} at 1e12 rounds", better.tall[-1], Relation.AT_MOST, paper.tall[-1]),
    ]


def _draw(paper: Curves, better: Curves) -> Figure:
    figure, (near, far, slopes) = panels(1, 3)
    for curves, colour in ((paper, BLUE), (better, RED)):
        draw_mean(near, curves.simulation, "squared_residual", curves.label, colour)
        near.loglog(curves.simulation.rounds[1:], curves.exact[1:], color="black", linewidth=0.6)
        far.loglog(HORIZONS, curves.tall, color=colour)
        slopes.semilogx(HORIZONS[1:], np.diff(np.log10(curves.tall)), color=colour, marker=".")
    for slope in (-1 / 3, -1 / 2):
        slopes.axhline(slope, color=GREY, linewidth=0.8, linestyle="--")
    near.set(xlabel="round", ylabel="mean squared residual", title=f"simulated and exact, {RUNGS} rungs")
    near.legend(frameon=False, fontsize="small")
    far.set(xlabel="round", title=f"computed, {TALL_RUNGS} rungs")
    slopes.set(xlabel="end of the decade", title="slope over each decade")
    return figure
