"""A learner as the [learner] table of an experiment file, so that a plan can be run from the command line."""

import json

import numpy as np

from nashlearn.core import registry
from nashlearn.core.pytree import arguments_of
from nashlearn.learners.learner import Learner
from nashlearn.learners.steps import ConstantSteps, PlayerSteps, Steps


class _NotInFiles(Exception):
    """Experiment files have no way to write this value."""


def learner_table(learner: Learner) -> str | None:
    """The table as TOML, or None if files have no name for some part of the learner."""
    try:
        return "\n".join(["[learner]", *_entries(learner)])
    except _NotInFiles:
        return None


def _entries(value: Learner | Steps) -> list[str]:
    if not registry.is_listed(type(value)):
        raise _NotInFiles
    name_key = "method" if isinstance(value, Learner) else "kind"
    entries = {name_key: registry.name_of(type(value)), **arguments_of(value)}
    return [f"{key} = {_toml(each)}" for key, each in entries.items() if each is not None]


def _toml(value: object) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return _toml(value.tolist())
    if isinstance(value, int | float | str):
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(_toml(each) for each in value)}]"
    if isinstance(value, ConstantSteps):
        return _toml(value.size)
    if isinstance(value, PlayerSteps):
        return _toml(value.each)
    if isinstance(value, Learner | Steps):
        return f"{{ {', '.join(_entries(value))} }}"
    raise _NotInFiles
