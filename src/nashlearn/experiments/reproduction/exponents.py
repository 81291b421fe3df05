"""On the rotation ladder the paper's exponent 2/3 really gives t^(-1/3), and an exponent near 1/2 does better."""

import numpy as np

from nashlearn.analysis.bounds.blocks import Grid, cut, decay
from nashlearn.analysis.predict import predict
from nashlearn.drawing.curves import draw_mean
from nashlearn.drawing.style import COLOURS
from nashlearn.experiments.reproduction.claims import Section, computed, simulated
from nashlearn.experiments.reproduction.setting import RUNGS, Size, ladder, panels, paper_learner, rungs
from nashlearn.games.noise import AbsoluteNoise
from nashlearn.learners.steps import Steps

EXPONENTS = {"2/3": 2 / 3, "0.51": 0.51}
TALL = 30  # rungs that keep the ladder hard up to the last horizon
SIGMA = 0.2
HORIZONS = 10 ** np.arange(13)


def ladder_residual(steps: Steps, sigma: float, rounds: int, count: int) -> float:
    """E|v|^2 on a ladder of `count` rungs under absolute noise, with each block of rounds at its middle step."""
    edges, s = cut(rounds, Grid(1_000, 200)), rungs(count)
    middle = steps((edges[:-1] + edges[1:] - 1) / 2)[:, None]
    kept, spread = decay(middle * (2 - middle) * s, np.diff(edges)[:, None])
    later = np.cumprod(np.vstack([kept, np.ones(count)])[::-1], axis=0)[::-1]
    return float((s * (later[0] + ((sigma * middle) ** 2 * spread * later[1:]).sum(axis=0))).mean())


def check(size: Size) -> Section:
    problem, noise = ladder(), AbsoluteNoise(SIGMA)
    figure, (near, far, local) = panels(1, 3)
    claims, tall, last = [], {}, {}
    for (name, exponent), colour in zip(EXPONENTS.items(), COLOURS, strict=False):
        learner, label = paper_learner(exponent), f"b = {name}"
        result = problem.run(learner, noise, size)
        exact = predict(problem.game, learner, noise, problem.start, size.rounds).mean_squared_residual
        blocks = ladder_residual(learner.steps, SIGMA, size.rounds, RUNGS)
        claims += [
            simulated(
                "Ladder", f"simulation gives the exact curve, {label}", result.squared_residual, "equal to", exact
            ),
            computed("Ladder", f"so does the block formula, {label}", blocks, "equal to", exact[-1], 1e-3 * exact[-1]),
        ]
        last[name] = result.squared_residual[:, -1]
        tall[name] = np.array([ladder_residual(learner.steps, SIGMA, t, TALL) for t in HORIZONS.tolist()])
        draw_mean(near, result, "squared_residual", label, colour)
        near.loglog(result.rounds[1:], exact[1:], color="black", linewidth=0.6)
        far.loglog(HORIZONS, tall[name], color=colour)
        local.semilogx(HORIZONS[1:], np.diff(np.log10(tall[name])), color=colour, marker=".")

    slope = {name: np.log10(values[-1] / values[-3]) / 2 for name, values in tall.items()}
    logarithm = 1 / np.log(HORIZONS[-2])  # what the factor log t in the noise's term can add to a slope
    claims += [
        computed("Ladder", "slope from 1e10 to 1e12 rounds, b = 2/3", slope["2/3"], "equal to", -1 / 3, 0.01),
        computed("Ladder", "the same for b = 0.51, up to a logarithm", slope["0.51"], "equal to", -0.49, logarithm),
        simulated("Ladder", "b = 0.51 ends below b = 2/3", last["0.51"], "at most", last["2/3"]),
        computed("Ladder", "b = 0.51 ends below b = 2/3 at 1e12 rounds", tall["0.51"][-1], "at most", tall["2/3"][-1]),
    ]
    for level in (-1 / 3, -1 / 2):
        local.axhline(level, color=COLOURS[-1], linewidth=0.8, linestyle="--")
    near.set(xlabel="round", ylabel="mean squared residual", title=f"simulated and exact, {RUNGS} rungs")
    far.set(xlabel="round", title=f"computed, {TALL} rungs")
    local.set(xlabel="end of the decade", title="slope over each decade")
    near.legend(frameon=False, fontsize="small")
    caption = f"The rotation ladder with {noise}. The dashed lines are the slopes -1/3 and -1/2."
    return Section("exponents", "Which exponent is best?", caption, claims, figure)
