"""A run with every setting decided, and how far it has come."""

from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np

from nashlearn.core.types import Floats, Integers
from nashlearn.engine.loop import Setup
from nashlearn.engine.trail import Trail


@dataclass(frozen=True)
class Job:
    setup: Setup
    x0: Floats
    at: Integers  # the recorded rounds, from 0 to the last
    replicas: int
    seed: int
    noise_on_device: bool = False
    notes: list[str] = field(default_factory=list)
    landmarks: Integers = field(default_factory=lambda: np.zeros(0, np.int64))  # the rounds that leave a trail
    inherited: bool = False  # whether the learner was read from a checkpoint, which shows its steps to six digits

    @property
    def rounds(self) -> int:
        return int(self.at[-1])

    def until(self, end: int) -> "Job":
        """The same run, ending with a record at round `end`."""
        return replace(self, at=np.append(self.at[self.at < end], end))

    @property
    def first_rates(self) -> Any:
        return jax.tree.map(lambda rate: rate[0], self.setup.learner.schedule(np.arange(1)))


@dataclass(frozen=True)
class Snapshot:
    """Some replicas at one round. Every array has the replicas on its first axis."""

    at: Integers  # the rounds recorded so far; the last is the present one
    records: dict[str, Floats]
    actions: Floats
    failures: Integers  # for each replica the round, the coordinate, and 1 if it was NaN; or -1 three times
    carry: list[Any]
    trail: Trail = field(default_factory=dict)

    @property
    def round(self) -> int:
        return int(self.at[-1])

    def of(self, replicas: range) -> "Snapshot":
        rows = slice(replicas.start, replicas.stop)
        records = {name: values[rows] for name, values in self.records.items()}
        carry = [leaf[rows] for leaf in self.carry]
        trail = {k: iterates[rows] for k, iterates in self.trail.items()}
        return Snapshot(self.at, records, self.actions[rows], self.failures[rows], carry, trail)

    @staticmethod
    def join(parts: "list[Snapshot]") -> "Snapshot":
        return Snapshot(
            parts[0].at,
            {name: np.concatenate([part.records[name] for part in parts]) for name in parts[0].records},
            np.concatenate([part.actions for part in parts]),
            np.concatenate([part.failures for part in parts]),
            [np.concatenate(leaves) for leaves in zip(*(part.carry for part in parts), strict=True)],
            {k: np.concatenate([part.trail[k] for part in parts]) for k in parts[0].trail},
        )
