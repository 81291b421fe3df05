"""How far the gradient can be from its linearisation."""

import numpy as np

from nashlearn.core.types import Floats
from nashlearn.games.game import Game


def remainder_constants(game: Game, centre: Floats, radii: Floats) -> Floats:
    r"""For each radius a proved $K$, or infinity.

    For all feasible $x$ and $y$ within that radius of the centre, $|v(x) - v(y) - J(y)(x - y)| \le K |x - y|^2$. So the
    centre need only be near the equilibrium $y$.
    """
    return np.full(len(radii), np.inf)
