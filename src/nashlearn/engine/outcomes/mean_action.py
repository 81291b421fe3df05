"""Whether the mean of the replicas' last actions may stand for them.

Outside monotone games the equilibria need not form a convex set, so a mean of them need not be one.
"""

from nashlearn.engine.outcomes.finished_run import FinishedRun
from nashlearn.engine.outcomes.outcome import ARRIVED

CURVATURE_MARGIN = 2  # where the gradient is linear, the mean's residual is at most the largest of the replicas'


def mean_misleads(run: FinishedRun) -> bool:
    """Whether some player is much further from equilibrium at the mean than in any replica, in its own units."""
    if run.game.black_box or run.game.shared is not None or (run.ends == run.ends[0]).all():
        return False
    at_mean = run.residuals(run.ends.mean(axis=0))
    negligible = ARRIVED * run.residuals(run.first_iterate)
    allowed = CURVATURE_MARGIN * run.last_residuals.max(axis=0) + negligible
    return not (at_mean <= allowed).all()  # the gradient may be NaN there
