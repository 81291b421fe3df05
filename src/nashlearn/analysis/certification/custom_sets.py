"""A verdict in a user's own class of set, of which only the projection and a box around it are known."""

import itertools
from dataclasses import replace

from nashlearn.analysis.certificate import Certificate
from nashlearn.analysis.certification.pairs import WITNESS_SHARES, Pair
from nashlearn.analysis.certification.query import declared_constant
from nashlearn.core.errors import InputError
from nashlearn.games.game import Game
from nashlearn.numerics.cocoercivity.examination import Monotonicity


def within_custom_sets(game: Game, in_box: Certificate) -> Certificate:
    """What holds in the box holds in the sets, but a witness must be moved into them. Equilibria are not judged."""
    found = replace(in_box, equilibrium_exists=None, equilibrium_dimension=None, constrained=True)
    if found.witness is None:
        return found

    first, second = found.witness
    half_chord = (second - first) / 2
    centres = [(first + second) / 2, game.space.start()]
    monotone = found.monotonicity != Monotonicity.NOT_MONOTONE
    declared = declared_constant(game) or 0.0
    for centre, share in itertools.product(centres, WITNESS_SHARES):
        x = game.space.nearest(centre - share * half_chord)
        y = game.space.nearest(centre + share * half_chord)
        pair = Pair.between(game.gradient, x, y)
        if pair.push > 0 or (monotone and pair.breaks(declared)):
            return replace(found, witness=(x, y))
    raise InputError(
        "The game is not co-coercive in the box around its action sets, but no two points of the sets themselves "
        "showed it. With sets of your own, that cannot be decided. Use the built-in sets, or give a region."
    )
