"""The ways in which one replica can fail."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nashlearn.core.text import Word
from nashlearn.core.types import Integers
from nashlearn.games.players import Players


class Status(Word):
    """How one replica ended. Each member equals its word in `Result.status`.

    Attributes:
        OK: It did not fail.
        DIVERGED: An action passed 1e100.
        UNDEFINED: An action or a gradient became NaN.
        MOVING_AWAY: Its residual ends above all of the run's first half, by more than noise explains.
    """

    OK = "ok"
    DIVERGED = "diverged"
    UNDEFINED = "undefined"
    MOVING_AWAY = "moving away"


EXPLANATIONS = {
    Status.DIVERGED: "diverged in round {round:,}: the action of {player} passed 1e100",
    Status.UNDEFINED: "became undefined (NaN) in round {round:,}, first for {player}",
    Status.MOVING_AWAY: "is moving away from equilibrium at round {round:,}, {player} most of all",
}


@dataclass(frozen=True)
class Failure:
    """One replica that failed. It prints as a sentence.

    Attributes:
        replica: Its index.
        kind: How it failed.
        round: When.
        player: The index of the player at fault. One past the last player stands for the prices of shared limits.
        label: That player as messages name it.
    """

    replica: int
    kind: Status
    round: int
    player: int
    label: str

    def __str__(self) -> str:
        explanation = EXPLANATIONS[self.kind].format(round=self.round, player=self.label)
        return f"replica {self.replica} {explanation}"


def list_failures(status: NDArray[np.str_], rounds: Integers, owners: Integers, players: Players) -> list[Failure]:
    """One entry for each replica whose status is not OK. `rounds` and `owners` say when, and who was at fault."""
    failures = []
    for replica in np.flatnonzero(status != Status.OK).tolist():
        player = int(owners[replica])
        label = players.label(player) if player < len(players) else "the prices of the shared limits"
        failures.append(Failure(replica, Status(status[replica]), int(rounds[replica]), player, label))
    return failures
