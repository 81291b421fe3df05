"""Prove the constant and the modulus of a nonlinear game."""

from typing import NamedTuple

from nashlearn.analysis.certificate import Region
from nashlearn.core.types import Floats
from nashlearn.games.game import Game


class Scaling(NamedTuple):
    """New coordinates `actions * x` and `gradients * v`. The factors are positive, and equal within each player."""

    actions: Floats
    gradients: Floats


class Proof(NamedTuple):
    """Constants that hold between any two feasible actions of a region."""

    constant: float
    modulus: float
    boxes: int  # that were tested


class NoProof(NamedTuple):
    reason: str
    suspect: Floats | None = None  # an action at which the Jacobian seems to allow no constant


def prove(game: Game, region: Region | None = None, scaling: Scaling | None = None) -> Proof | NoProof:
    """Over the action sets, or their part in a region. With a scaling, the constants are for the new coordinates."""
    return NoProof("no enclosure is known")
