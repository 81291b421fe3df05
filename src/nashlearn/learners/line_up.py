"""The learners that `compare` runs when it is given none."""

from nashlearn.core import registry
from nashlearn.games.noise import FeedbackKind
from nashlearn.learners.learner import Learner


def line_up(feedback: FeedbackKind) -> dict[str, Learner]:
    """By label and in order, every learner for this kind of feedback whose class declares a `line_up` of its own."""
    places = {cls: vars(cls).get("line_up") for cls in registry.members(Learner).values()}
    entered = {cls: place for cls, place in places.items() if place is not None}
    learners: dict[str, Learner] = {}
    for cls in sorted(entered, key=lambda cls: entered[cls]):
        for label, learner in cls.variants().items():
            if learner.feedback == feedback:
                learners.setdefault(label, learner)
    return learners
