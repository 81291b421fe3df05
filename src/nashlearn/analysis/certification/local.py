"""A proof on a ball about an equilibrium, for a game whose action sets are too much for one."""

import numpy as np

from nashlearn.analysis.certificate import LocalProof, Region
from nashlearn.analysis.certification.branching import Brancher, Failure
from nashlearn.analysis.certification.domain import Domain, enclosure_of
from nashlearn.analysis.certification.region import read_region
from nashlearn.compiler.symbolic.graph import Unsupported
from nashlearn.core.arrays import in_float64
from nashlearn.core.types import Floats
from nashlearn.equilibria.geometry import Geometry
from nashlearn.games.game import Game
from nashlearn.numerics.vectors import length

LOCAL_WORK = 2e8  # in the units of `branching`: about 0.4 s, since nobody asked for it
RADII = 0.5 ** np.arange(30)  # of the frame's diagonal
FIRST_TRIED = 10  # among the radii, where a kink at the centre lets no single box pass
SHARE = 0.7  # of the least constants seen in a ball
LEAST_SHARE = 0.2  # of the constants at the centre: a ball that keeps less is not worth its size


@in_float64
@np.errstate(all="ignore")
def prove_near(game: Game, centre: Floats, frame: Region) -> LocalProof | None:
    """The largest ball that a small budget proves, with radii up to the size of the frame."""
    try:
        enclosure = enclosure_of(game, order=1)
        domain = Domain(Geometry(game), read_region(game, None), frame, centre)
        brancher = Brancher(enclosure, domain, LOCAL_WORK)
        brancher.look_at(centre[:, None])
    except (Unsupported, Failure):
        return None

    at_centre = brancher.least
    radii = RADII * length(frame.upper - frame.lower)
    cells = domain.whole(radii, enclosure.switches)
    in_one_box = np.flatnonzero(brancher.passes(cells, at_centre.times(SHARE)))
    found = None
    if in_one_box.size:
        found = LocalProof(centre, float(radii[in_one_box[0]]), *at_centre.times(SHARE))
    first = in_one_box[0] - 1 if in_one_box.size else FIRST_TRIED
    for place in range(first, -1, -1):
        try:
            proved = brancher.prove(cells.of(slice(place, place + 1)), {SHARE: 1.0})
        except Failure:
            break
        if np.less(proved, at_centre.times(LEAST_SHARE)).any():
            break
        found = LocalProof(centre, float(radii[place]), *proved)
    return found
