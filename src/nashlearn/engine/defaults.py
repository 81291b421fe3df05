"""Choose the learner and the settings that the user left out."""

from nashlearn.core.checks import Floats
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.games.scales import estimate_scales
from nashlearn.learners.learner import Learner
from nashlearn.learners.sgd import SGD


def choose(
    game: Game, learner: Learner | None, noise: Feedback, x0: Floats, rounds: int, replicas: int, seed: int
) -> tuple[Learner, list[str]]:
    """A complete learner, and notes that say what was chosen and why."""
    learner = learner or SGD()
    if not learner.missing:
        return learner, []
    scales = estimate_scales(game, noise, x0, max(rounds, 1))
    chosen = learner.complete(scales)
    return chosen, [
        f"Chose {chosen} from estimates at the start: co-coercivity constant {scales.constant:.3g}, "
        f"distance {scales.distance:.3g}, noise variance {scales.variance:.3g}."
    ]
