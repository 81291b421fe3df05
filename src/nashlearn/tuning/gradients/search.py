"""Search the candidates' settings for the least forecast, on a coarse grid and then on finer ones."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nashlearn.learners.learner import Learner
from nashlearn.tuning.gradients.candidates import Candidate
from nashlearn.tuning.gradients.estimates import Estimates
from nashlearn.tuning.gradients.forecast import forecast
from nashlearn.tuning.gradients.modes import Modes

CLOSE_SCORES = (2.0, 1.25, 1.0)  # a candidate stays in while within these factors of the best, grid by grid; by trial
FEWEST_OWN_STEPS = 3  # a player whose run amounts to fewer of its own steps cannot be helped by a common one; by trial
SLOWER_COPIES = 3  # of the modes, which stand for the fastest player, the slowest and those between


class Best(NamedTuple):
    """A candidate's best learner on one grid."""

    candidate: Candidate
    learner: Learner
    score: float  # its forecast, times the candidate's handicap


def best_of(candidates: Sequence[Candidate], estimates: Estimates) -> Best:
    """The first of equals wins. Candidates that are far behind on a coarse grid get no finer one."""
    searches = [_refinements(candidate, estimates) for candidate in candidates]
    for margin in CLOSE_SCORES:
        leaders = [next(search) for search in searches]
        winner = min(leaders, key=lambda leader: leader.score)
        close = [leader.score <= margin * winner.score for leader in leaders]
        searches = list(itertools.compress(searches, close))
    return winner


def _refinements(candidate: Candidate, estimates: Estimates) -> Iterator[Best]:
    """The best on the candidate's grid, and then on grids of half the spacing around the best point."""
    least, greatest = np.log([(each.least, each.greatest) for each in candidate.ranges]).T
    counts = np.array([each.points for each in candidate.ranges])
    axes = list(map(np.linspace, least, greatest, counts))
    spacing = (greatest - least) / (counts - 1)
    while True:
        points = np.array(list(itertools.product(*axes)))
        learners = [candidate.build(*settings) for settings in np.exp(points)]
        forecasts = forecast(learners, candidate.recursion_of, estimates)
        best = int(np.argmin(forecasts))
        yield Best(candidate, learners[best], candidate.handicap * float(forecasts[best]))

        spacing = spacing / 2
        neighbours = np.clip(points[best] + np.outer([-1, 0, 1], spacing), least, greatest)
        axes = [np.unique(values) for values in neighbours.T]


def best_with_common_step(candidate: Candidate, estimates: Estimates) -> Learner:
    """The candidate's best learner if all must take one step. A player's modes are then slower by its own step."""
    steps = estimates.units.steps
    within_reach = steps[steps <= max(1.0, estimates.scales.rounds / FEWEST_OWN_STEPS)]
    slowdowns = np.geomspace(1, within_reach.max(), SLOWER_COPIES)[:, None]
    weights = np.ones_like(slowdowns) / SLOWER_COPIES
    modes = estimates.modes.merged()
    copies = Modes(
        rates=(modes.rates / slowdowns).ravel(),
        residuals=(modes.residuals * weights).ravel(),
        noise_shares=(modes.noise_shares * weights).ravel(),
    )
    return best_of([candidate], replace(estimates, modes=copies)).learner
