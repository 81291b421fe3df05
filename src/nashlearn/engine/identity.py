"""What makes two runs the same, so that saved work is never reused for another."""

import dataclasses
import functools
import hashlib
import json
import sys
import uuid
import warnings
from typing import Any

import jax
import numpy as np

from nashlearn.core import netcdf
from nashlearn.core.contents import contents, files_read
from nashlearn.core.pytree import fingerprint, in_float64
from nashlearn.core.types import Integers
from nashlearn.engine.conclusion import describe
from nashlearn.engine.job import Job, Snapshot
from nashlearn.engine.simulation import Simulation, job_profile, simulate
from nashlearn.engine.tiles import Tiling
from nashlearn.games.black_box import BlackBoxGame, Handle
from nashlearn.learners.learner import Learner

PROBED_STEPS = 2**16
REPLAYED_ROUNDS = 256  # few enough that rounding, which differs between versions, has not yet grown
AGREEMENT = 1e-4  # of replayed residuals; the noise is drawn in float32, and rounds by processor
UNCHECKED = (
    "This checkpoint comes from another version, and the game draws random numbers of its own, so it cannot be checked "
    "that the game is the same. If the game has been edited, remove the checkpoint."
)


class Identity:
    """All that decides a run, as it stands before the run starts.

    Its parts last for different times. The settings, as they are shown, and samples of the game's gradient can always
    be compared. The digest of the Python that the game calls as it is played holds for one version of Python. The
    digests of the definition, which is the traced code, its data and the steps, also need the same nashlearn and JAX.
    """

    @in_float64
    def __init__(self, job: Job) -> None:
        self.job = job
        setup = job.setup
        programs = job_profile(job).programs
        self.callbacks = [callback for program in programs for callback in program.callbacks]
        if isinstance(setup.game, BlackBoxGame):
            self.callbacks += setup.game.caller.functions

        with files_read(bool(self.callbacks)) as first_files:
            self.gradient = _gradient(job)
        called = contents(self.callbacks)  # after a call, so that what the first one sets up is in place
        with files_read(bool(self.callbacks)) as second_files:
            self.repeats = not self.callbacks or _gradient(job) == self.gradient
        # What a game changes by being called is no part of it, unless that shows in its answers.
        lasting = called.lasting(contents(self.callbacks), scratch=self.repeats)
        self.python = {"game": fingerprint([], f"{lasting} {sorted(first_files & second_files)}")}
        self.state = called.digest

        steps = contents(_schedules(setup.learner))
        parts = {"game": setup.game, "noise": setup.feedback, "learner": setup.learner, "records": setup.records}
        self.definition = {name: fingerprint(_data(part)) for name, part in parts.items()}
        self.definition["steps"] = steps.digest
        self.definition["game, noise, learner or records"] = " ".join(program.digest for program in programs)
        self.unreadable = called.unreadable or steps.unreadable

    @in_float64
    def written(self, rounds: int) -> dict[str, Any]:
        """All that decides the first `rounds` rounds, as JSON."""
        job = self.job
        described = describe(job)
        settings = {key: described[key] for key in ("game", "learner", "noise", "replicas", "seed", "noise_on_device")}
        settings |= {"records": sorted(job.setup.records), "x0": fingerprint([job.x0])}
        settings |= {"action sets": fingerprint(list(job.setup.game.space.bounds())), "steps": _steps(job, rounds)}
        return {
            "settings": settings,
            "definition": self.definition,
            "python": self.python,
            "versions": netcdf.versions() | {"python": sys.implementation.cache_tag},
            "gradient": self.gradient if self.repeats else [0.0, 0.0],
        }

    def differences(self, saved: dict[str, Any], rounds: int) -> list[str]:
        ours = self.written(rounds)
        found = {}
        for key, value in ours["settings"].items():
            if (before := saved["settings"][key]) != value and not (key == "steps" and self.job.inherited):
                digest = key in ("x0", "action sets", "steps")
                found[key] = f"the {key}" if digest else f"{key} (there {before}, here {value})"
        if "game" not in found and not np.allclose(saved["gradient"], ours["gradient"], rtol=1e-9, atol=0):
            found["game"] = "the game's gradient"
        if found:
            return list(found.values())
        for part, makers in (("python", ["python"]), ("definition", ["python", "nashlearn", "jax"])):
            if part in saved and all(saved["versions"][name] == ours["versions"][name] for name in makers):
                for key in ours[part]:
                    if saved[part][key] != ours[part][key]:
                        return [f"the definition of the {key}"]
        return []

    def accounts_for(self, snapshot: Snapshot, saved: dict[str, Any]) -> bool:
        """Where digests cannot settle it: whether this run gives the saved residuals, at the end and at the start."""
        same_definition = saved.get("definition") == self.definition
        if same_definition and not self.callbacks:
            return True
        if not self.repeats:
            if saved.get("python") != self.python:
                warnings.warn(UNCHECKED, stacklevel=2)
            return True
        job = dataclasses.replace(self.job, at=snapshot.at)
        replicas = range(min(job.replicas, Tiling.of(job, job_profile(job)).width))
        snapshot = snapshot.of(replicas)
        if not _agree(Simulation(job, replicas, snapshot).snapshot(), snapshot):
            return False
        early = dataclasses.replace(job, at=job.at[job.at <= REPLAYED_ROUNDS])
        return same_definition or _agree(simulate(early, replicas), snapshot)


def label(job: Job) -> str:
    """A name for the whole run's result. A run that cannot be known in full gets a new name each time."""
    identity = Identity(job)
    if identity.unreadable:
        return uuid.uuid4().hex[:24]
    written = identity.written(job.rounds)
    known = [written[part] for part in ("settings", "definition", "python")]
    if identity.callbacks:  # what it reads may lie beyond Python's sight
        known += [written["gradient"], None if identity.repeats else identity.state]
    text = json.dumps([known, job.setup.game.original.names, fingerprint([job.at])])
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _data(part: Any) -> list[Any]:
    leaves = jax.tree.leaves(part, is_leaf=lambda each: isinstance(each, Handle))
    return [leaf for leaf in leaves if not isinstance(leaf, Handle)]


def _agree(ours: Snapshot, saved: Snapshot) -> bool:
    """Whether the residuals are the same, in the rounds that ours has and before any failure."""
    residuals = np.sqrt(ours.records["squared_residual"])
    expected = np.sqrt(saved.records["squared_residual"][:, : len(ours.at)])
    rounding = AGREEMENT**2 * np.nan_to_num(expected[:, :1], posinf=0)
    close = np.isclose(residuals, expected, rtol=AGREEMENT, atol=rounding, equal_nan=True)
    failures = saved.failures[:, :1]
    return bool((close | ((failures >= 0) & (ours.at >= failures))).all())


def _steps(job: Job, rounds: int) -> str:
    count = max(2, PROBED_STEPS // sum(np.size(rate) for rate in [1, *jax.tree.leaves(job.first_rates)]))
    rates = jax.tree.leaves(job.setup.learner.schedule(_probed_rounds(rounds, min(rounds, count)).copy()))
    return fingerprint([np.asarray(rate, np.float32) for rate in rates])  # the last bits differ between processors


@functools.lru_cache(maxsize=4)  # the cells of a sweep ask for the same ones
def _probed_rounds(rounds: int, count: int) -> Integers:
    """The first rounds, and as many spread over the whole run."""
    return np.union1d(np.arange(count), np.linspace(0, max(rounds - 1, 0), count)).astype(np.int64)


def _schedules(learner: Learner) -> list[Any]:
    """All that is behind the steps, which never reaches traced code."""
    fields = [getattr(learner, name) for name in learner.field_names()]
    nested = [_schedules(each) for each in fields if isinstance(each, Learner)]
    return [type(learner).schedule, *(getattr(learner, name) for name in learner.host), *nested]


def _gradient(job: Job) -> list[float]:
    game = job.setup.game
    sample = game.utilities if game.black_box else game.gradient
    generator = np.random.default_rng(0)
    points = job.x0 + (1 + abs(job.x0)) * generator.uniform(-0.5, 0.5, (2, game.dimension))
    values = [np.nan_to_num(sample(game.space.nearest(x)), posinf=0, neginf=0) for x in points]
    return [float((abs(v) * generator.random(len(v))).sum()) for v in values]
