"""How much a search tries. It is set by counts of operations, because a clock would not repeat."""

from typing import NamedTuple

from nashlearn.equilibria.jacobian import Derivatives, effort

FEWEST_POINTS = 5
MOST_DENSE_POINTS = 320
MOST_LARGE_POINTS = 16  # each takes several runs of Lanczos's method
MOST_DESCENTS = 4

# Each of these keeps one part of a search to roughly a second.
DECOMPOSITION_WORK = 5e7  # over size^2.7, about how the time of LAPACK grows at these sizes
DIFFERENTIATION_WORK = 1e7  # over the entries of a Jacobian
GRADIENT_WORK = 3e5  # over the coordinates of a large game
LANCZOS_WORK = 2.5e8  # multiplications for one run of Lanczos's method at every point


class SearchSize(NamedTuple):
    """Every stage grows with the number of points, so that none costs much more than they do."""

    points: int  # corners and random points
    product_work: float  # for one run of Lanczos's method at one point of a large game
    fewest_samples: int  # even after a witness is found, to see whether the game is symmetric
    descents: int  # from the worst points, for each objective
    descent_steps: int
    trials_per_step: int
    segments: int  # between points, to be halved
    poles: int  # undefined points, from which segments are tried
    lone_moves: int  # of single small players

    @classmethod
    def of(cls, derivatives: Derivatives) -> "SearchSize":
        size = derivatives.game.dimension
        cost = effort(derivatives.game)
        if derivatives.dense:
            affordable = min(DECOMPOSITION_WORK / size**2.7, DIFFERENTIATION_WORK / size**2 / cost, MOST_DENSE_POINTS)
        else:
            affordable = min(GRADIENT_WORK / size / cost, MOST_LARGE_POINTS)
        points = max(int(affordable), FEWEST_POINTS)
        return cls(
            points,
            product_work=LANCZOS_WORK / points / cost,
            fewest_samples=points // 20,
            descents=min(max(points // 40, 1), MOST_DESCENTS),
            descent_steps=max(points // 16, 1),
            trials_per_step=points // 4,
            segments=points // 40 + 1,
            poles=points // 5,
            lone_moves=points // 40,
        )
