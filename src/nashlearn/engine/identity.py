"""What makes two runs the same, so that saved work is never reused for another."""

import hashlib
import json
from typing import Any

import jax
import numpy as np

from nashlearn.core import netcdf
from nashlearn.core.pytree import fingerprint, in_float64
from nashlearn.core.shipping import pack
from nashlearn.engine.job import Job
from nashlearn.engine.outcome import describe
from nashlearn.engine.simulation import job_profile
from nashlearn.learners.learner import Learner
from nashlearn.learners.steps import Steps

PROBED_STEPS = 2**16


@in_float64
def identity(job: Job, rounds: int) -> dict[str, Any]:
    """All that decides the first `rounds` rounds, as JSON.

    "code" digests traced functions, whose form may change with a library. "gradient" samples the game, and stays
    comparable across versions.
    """
    setup, described = job.setup, describe(job)
    settings = {key: described[key] for key in ("game", "learner", "noise", "replicas", "seed", "noise_on_device")}
    settings |= {"records": sorted(setup.records), "x0": fingerprint([job.x0])}
    settings |= {"action sets": fingerprint(list(setup.game.space.bounds())), "steps": _steps(job, rounds)}
    parts = {"game": setup.game, "noise": setup.feedback, "learner": setup.learner, "records": setup.records}
    code = {name: fingerprint(part) for name, part in parts.items()}
    code["steps"] = fingerprint(_schedules(setup.learner))
    code["learner or game"] = job_profile(job).digest
    return {"settings": settings, "code": code, "versions": netcdf.versions(), "gradient": _gradient(job)}


def differences(saved: dict[str, Any], ours: dict[str, Any]) -> list[str]:
    found = {}
    for key, value in ours["settings"].items():
        if (before := saved["settings"][key]) != value:
            digest = key in ("x0", "action sets", "steps")
            found[key] = f"the {key}" if digest else f"{key} (there {before}, here {value})"
    if "game" not in found and not np.allclose(saved["gradient"], ours["gradient"], rtol=1e-9, atol=0):
        found["game"] = "the game's gradient"
    if not found and saved["versions"] == ours["versions"]:
        changed = [key for key, value in ours["code"].items() if saved["code"][key] != value]
        return [f"the definition of the {changed[0]}"] if changed else []
    return list(found.values())


def label(job: Job) -> str:
    """A name for the whole run's result."""
    whole = identity(job, job.rounds)
    game = job.setup.game.original
    text = json.dumps([whole["settings"], whole["code"], game.names, fingerprint([job.at])])
    untraced = pack(game) if game.black_box else b""  # its code, and the variables that it reads
    return hashlib.sha256(text.encode() + untraced).hexdigest()[:24]


def _steps(job: Job, rounds: int) -> str:
    count = max(2, PROBED_STEPS // sum(np.size(rate) for rate in [1, *jax.tree.leaves(job.first_rates)]))
    probed = np.union1d(np.arange(min(rounds, count)), np.linspace(0, max(rounds - 1, 0), min(rounds, count)))
    rates = jax.tree.leaves(job.setup.learner.schedule(probed.astype(np.int64)))
    return fingerprint([np.asarray(rate, np.float32) for rate in rates])  # the last bits differ between processors


def _schedules(learner: Any) -> list[Any]:
    """The numbers behind the steps, which are no leaves of their learner."""
    inner = [getattr(learner, name) for name in learner.field_names()]
    nested = [_schedules(each) for each in inner if isinstance(each, Learner)]
    return [*jax.tree.leaves([each for each in inner if isinstance(each, Steps)]), *nested]


def _gradient(job: Job) -> list[float]:
    game = job.setup.game
    sample = game.utilities if game.black_box else game.gradient
    if game.black_box and (sample(job.x0) != sample(job.x0)).any():
        return [0.0, 0.0]  # it has randomness of its own
    generator = np.random.default_rng(0)
    points = job.x0 + (1 + abs(job.x0)) * generator.uniform(-0.5, 0.5, (2, game.dimension))
    values = [np.nan_to_num(sample(game.space.nearest(x)), posinf=0, neginf=0) for x in points]
    return [float((abs(v) * generator.random(len(v))).sum()) for v in values]
