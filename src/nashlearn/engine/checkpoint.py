"""A run's progress on disk, from which the same call resumes bit for bit."""

import glob
import os
import time
import warnings
from pathlib import Path

import numpy as np

from nashlearn.core import netcdf
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.engine.identity import Identity
from nashlearn.engine.job import Job, Snapshot

INTERVAL_SECONDS = 2.0
COST_SHARE = 0.05  # a large state is saved less often, so that saving takes at most this share of the time


class Checkpoint:
    def __init__(self, path: PathLike, job: Job) -> None:
        self.path = Path(path)
        self.job = job
        self.next_save = time.monotonic() + INTERVAL_SECONDS
        folder = next(parent for parent in self.path.absolute().parents if parent.exists())
        if self.path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"Cannot write the checkpoint {path}. Give the name of a file in a writable folder.")
        self.identity = Identity(job)  # now, before the run can change anything that the game reads

    @property
    def due(self) -> bool:
        return time.monotonic() >= self.next_save

    def load(self) -> Snapshot | None:
        """The saved progress, if there is any. A file that belongs to another run is refused, and left as it is."""
        for draft in self.path.parent.glob(f".{glob.escape(self.path.name)}.*.part"):  # left by a killed run
            draft.unlink()
        if not self.path.exists():
            if self.identity.unreadable:
                warnings.warn(self._unreadable(), stacklevel=2)
            return None
        data, header = netcdf.read(self.path, "checkpoint")
        at, job = data["round"].values, self.job
        if self.identity.unreadable:
            raise InputError(f"{self._unreadable()} Then remove the checkpoint, or use another file.")
        if found := self.identity.differences(header["identity"], int(at[-1])):
            horizon = header["rounds"] != job.rounds and "the steps" in found
            hint = " Steps that depend on the number of rounds, as chosen ones do, cannot be extended." * horizon
            raise self._refusal(f"comes from another run. It differs in: {'; '.join(found)}.{hint}")
        if at[-1] > job.rounds:
            raise self._refusal(f"is at round {at[-1]:,}, past the {job.rounds:,} rounds asked for.")
        if (missing := np.setdiff1d(job.at[job.at <= at[-1]], at)).size:
            raise self._refusal(f"did not record round {missing[0]:,}, which at= asks for.")
        snapshot = Snapshot(
            at,
            {name: data[f"record_{name}"].values for name in job.setup.records},
            data["actions"].values,
            data["failures"].values,
            [data[f"state_{index}"].values for index in range(header["states"])],
            dict(zip(data["landmark"].values.tolist(), data["trail"].values, strict=True)) if "trail" in data else {},
        )
        if not self.identity.accounts_for(snapshot, header["identity"]):
            raise self._refusal("comes from another run. It holds results that this game and learner do not give.")
        return snapshot

    def _unreadable(self) -> str:
        return (
            f"The checkpoint {self.path} cannot be resumed: this run's Python code uses a {self.identity.unreadable}, "
            "which cannot be compared from run to run. Make that object inside the function that uses it."
        )

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"The checkpoint {self.path} {reason} Repeat its settings, remove it, or use another file.")

    def save(self, snapshot: Snapshot) -> None:
        """If the disk is full the last checkpoint stands, and the run goes on."""
        began = time.monotonic()
        arrays = {"actions": snapshot.actions, "failures": snapshot.failures}
        arrays |= {f"record_{name}": values for name, values in snapshot.records.items()}
        arrays |= {f"state_{index}": values for index, values in enumerate(snapshot.carry)}
        variables = {
            name: (("replica", *(f"{name}_axis{axis}" for axis in range(1, values.ndim))), values)
            for name, values in arrays.items()
        }
        coordinates = {"round": ("round", snapshot.at)}
        if snapshot.trail:
            variables["trail"] = ("landmark", "watched", "actions_axis1"), np.array(list(snapshot.trail.values()))
            coordinates["landmark"] = "landmark", np.array(list(snapshot.trail))
        header = {
            "identity": self.identity.written(snapshot.round),
            "rounds": self.job.rounds,
            "inherited": self.job.inherited,
            "states": len(snapshot.carry),
        }
        try:
            netcdf.write(self.path, variables, coordinates, netcdf.attributes("checkpoint", header))
        except OSError as error:
            warnings.warn(f"Could not save the checkpoint {self.path}: {error.strerror}.", stacklevel=2)
        self.next_save = time.monotonic() + max(INTERVAL_SECONDS, (time.monotonic() - began) / COST_SHARE)
