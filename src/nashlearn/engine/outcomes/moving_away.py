"""Find the replicas that stayed finite, but are leaving the equilibrium."""

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.engine.outcomes.finished_run import FinishedRun
from nashlearn.equilibria.nearest import NearestEquilibria, nearest_equilibria

NO_MOVE = 1e-9  # of an action: a smaller move is rounding
LEAST_RISE = 1.001  # of the squared residual, so that a closed orbit is not taken to grow
EXPLAINED_BY_NOISE = 10  # standard deviations of the noise, within which a growing gradient is no sign of failure


@np.errstate(all="ignore")  # the last actions may be huge
def moving_away(run: FinishedRun) -> dict[int, int]:
    """For each such replica, the player most at fault.

    Its residual grows, and some player is farther from the equilibrium than it began, if an equilibrium is found.
    """
    growing = _growing(run)
    if not growing:
        return growing
    nearest = nearest_equilibria(run.game, run.actions, run.start)
    if not isinstance(nearest, NearestEquilibria):
        return growing
    before = run.by_player(run.start - nearest.first.actions)
    after = run.by_player(run.actions - nearest.first.actions)
    return {replica: player for replica, player in growing.items() if (after[replica] > before).any()}


def _growing(run: FinishedRun) -> dict[int, int]:
    """The replicas whose residual ends above all of the run's first half, by more than noise explains.

    Every player's residual counts over its own largest in that half, so that its units do not matter.
    """
    moved = (abs(run.actions - run.start) > NO_MOVE * abs(run.start)).any(axis=1)
    if not moved.any() or run.game.black_box or run.geometry.bounded:
        return {}
    if (run.last_residuals <= run.residuals(run.trail[0, :1])).all():
        return {}
    early = run.residuals(run.trail[run.rounds <= run.rounds[-1] / 2])
    usual = np.fmax.reduce(early, axis=(0, 1))
    weights = np.divide(1.0, usual, out=np.zeros_like(usual), where=usual > 0)
    early_totals = ((early * weights) ** 2).sum(axis=2)
    threshold = LEAST_RISE * np.fmax.reduce(early_totals, axis=None)
    last = (run.last_residuals * weights) ** 2
    if not (last.sum(axis=1) > threshold).any():
        return {}
    explained = (EXPLAINED_BY_NOISE * _first_noise(run, usual) * weights) ** 2
    unexplained = np.maximum(last - explained, 0.0)
    replicas = np.flatnonzero(moved & (unexplained.sum(axis=1) > threshold))
    players = unexplained[replicas].argmax(axis=1)
    return dict(zip(replicas.tolist(), players.tolist(), strict=True))


def _first_noise(run: FinishedRun, usual_residuals: Floats) -> Floats:
    """Each player's noise as it was at the start, since noise that grows with the action would excuse any growth."""
    if not run.sees_gradients:  # the noise in a payoff is no measure of a gradient
        return usual_residuals
    return run.by_player(run.noise(run.first_iterate))
