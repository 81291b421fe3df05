"""The five outcomes, defined once for every model and kind of feedback."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from nashlearn.core.types import Floats, Integers
from nashlearn.games.players import Players

ARRIVED = 0.01  # of a player's own scale
# A gain is negligible below ARRIVED**2 of the player's stake: what being that far from the top of a parabola loses.
NEGLIGIBLE_SAVING = 0.002  # of a player's cost, in a model that knows that cost
LARGE_LOSS = 0.05  # of a player's stake: with a loss beyond this it has not arrived, however near it is
LIMIT_KEPT = 0.001  # of a shared limit's size

EXPLANATIONS = {
    "diverged": "diverged in round {round:,}: the action of {player} passed 1e100",
    "undefined": "became undefined (NaN) in round {round:,}, first for {player}",
    "moving away": "is moving away from equilibrium at round {round:,}, {player} most of all",
}


class Outcome(StrEnum):
    CONVERGED = "converged"  # every player has arrived, and every shared limit holds
    CONVERGING = "converging"  # all who have not are approaching, at a pace that would get there
    LEVELLED_OFF = "levelled off"  # no such approach is seen, and noise can explain what is left
    NOT_CONVERGING = "not converging"  # a cycle, a stuck player or a drift
    FAILED = "failed"  # some replica diverged, became undefined or is moving away

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    distance: Floats  # (replicas,): from the last iterate to the nearest equilibrium found
    explanation: str  # who is off, by how much, what to try, and what the outcome rests on


@dataclass(frozen=True)
class Failure:
    replica: int
    kind: str
    round: int
    player: int
    label: str

    def __str__(self) -> str:
        return f"replica {self.replica} {EXPLANATIONS[self.kind].format(round=self.round, player=self.label)}"


def list_failures(status: NDArray[np.str_], rounds: Integers, owners: Integers, players: Players) -> list[Failure]:
    """One entry for each replica that is not "ok". An owner past the last player stands for the prices."""

    def label(owner: int) -> str:
        return players.label(owner) if owner < len(players) else "the prices of the shared limits"

    failed = np.flatnonzero(status != "ok").tolist()
    return [Failure(i, str(status[i]), int(rounds[i]), int(owners[i]), label(owners[i])) for i in failed]
