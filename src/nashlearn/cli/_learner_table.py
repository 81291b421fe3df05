"""A learner as the [learner] table of an experiment file, so that a plan can be run from the command line."""

import json
from typing import Any

from nashlearn.core.schema import STEPS
from nashlearn.engine.player_file import encode
from nashlearn.experiments.file import LEARNERS
from nashlearn.learners.learner import Learner

HEADS = {name: {key: word} for key, kinds in (("method", LEARNERS), ("kind", STEPS)) for word, name in kinds.items()}


def learner_table(learner: Learner) -> str | None:
    """None if files have no name for some part of the learner."""
    try:
        return "\n".join(["[learner]", *_entries(encode(learner))])
    except KeyError:
        return None


def _entries(encoded: dict[str, Any]) -> list[str]:
    given = HEADS[encoded["class"]] | encoded["arguments"]
    return [f"{key} = {_value(value)}" for key, value in given.items() if value is not None]


def _value(encoded: Any) -> str:
    if isinstance(encoded, list):
        return f"[{', '.join(map(_value, encoded))}]"
    if not isinstance(encoded, dict):
        return json.dumps(encoded)
    if encoded["class"] == "ConstantSteps":
        return _value(encoded["arguments"]["size"])
    if encoded["class"] == "PlayerSteps":
        return _value(encoded["arguments"]["each"])
    return f"{{ {', '.join(_entries(encoded))} }}"
