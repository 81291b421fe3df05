"""A learner as the [learner] table of an experiment file, so that a plan can be run from the command line."""

import json
from typing import Any

from nashlearn.core import registry
from nashlearn.engine.player_file import encode
from nashlearn.learners.learner import Learner
from nashlearn.learners.steps import Steps

FAMILIES: dict[str, type[registry.Named]] = {"method": Learner, "kind": Steps}
HEADS = {cls.__name__: {key: word} for key, base in FAMILIES.items() for word, cls in registry.members(base).items()}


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
