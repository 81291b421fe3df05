"""A game as one live player knows it."""

from nashlearn.core.errors import InputError
from nashlearn.games.game import Game
from nashlearn.games.sets.action_set import ActionSet


class PlayerView(Game):
    """One player's own action set and, if they were agreed, its place in the joint action. It has no gradient.

    Attributes:
        index: The place of the player's first coordinate in the joint action.
        joint_dimension: The number of coordinates of all players together.
    """

    index: int | None
    joint_dimension: int | None

    def __init__(self, size: int, actions: ActionSet | None, index: int | None, joint_dimension: int | None) -> None:
        super().__init__([size], actions=actions)
        self.assign(index=index, joint_dimension=joint_dimension)
        first = index or 0
        if joint_dimension is not None and first + size > joint_dimension:
            raise InputError(f"{size} coordinates from index {first} do not fit in dimension {joint_dimension}.")

    def agreed_index(self) -> int:
        """The index, for a learner that cannot do without it."""
        if self.index is None:
            raise InputError(
                "This learner needs index=, the place of this player's first coordinate in the joint action, counted "
                "from 0. It keeps players from probing or drawing alike, and a lone player cannot derive it."
            )
        return self.index
