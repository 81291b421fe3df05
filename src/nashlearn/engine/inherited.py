"""A run that another version began goes on with the learner which that version chose."""

import ast
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

import nashlearn
from nashlearn.core import netcdf
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.engine.job import Job
from nashlearn.learners.learner import Learner
from nashlearn.learners.steps import GeometricSteps, Steps, WarmUp

UNLISTED = {"GeometricSteps": GeometricSteps, "WarmUp": WarmUp}  # that only the defaults use


def with_inherited_learner(job: Job, given: Learner | None, checkpoint: PathLike) -> Job:
    """The job as it is, unless settings were left out and the checkpoint holds another version's choice of them."""
    if (given is not None and not given.missing) or not Path(checkpoint).is_file():
        return job
    header = netcdf.read(checkpoint, "checkpoint")[1]
    same_version = header["identity"]["versions"]["nashlearn"] == netcdf.versions()["nashlearn"]
    if same_version and header.get("inherited") is False:
        return job
    try:
        learner = _built(ast.parse(header["identity"]["settings"]["learner"], mode="eval").body)
    except (SyntaxError, ValueError, TypeError, InputError):  # the checkpoint then says how the learners differ
        return job
    if not isinstance(learner, Learner) or learner.missing or not _completes(given, learner):
        return job
    learner = learner.placed(job.setup.game)
    if header["rounds"] != job.rounds and not _steady(learner, header["rounds"]):
        return job
    notes = [note for note in job.notes if not note.startswith(("Chose ", "This rests on estimates"))]
    notes.append(f"Went on with {learner}, which an earlier version chose for the checkpoint.")
    return replace(job, setup=job.setup.replace(learner=learner), notes=notes, inherited=True)


def _built(node: ast.expr) -> object:
    """A learner or its steps from how they are shown. Nothing else is called."""
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return ast.literal_eval(node)
    kind = UNLISTED.get(node.func.id) or getattr(nashlearn, node.func.id, None)
    if not (isinstance(kind, type) and issubclass(kind, Learner | Steps)):
        raise ValueError(node.func.id)
    return kind(*map(_built, node.args), **{str(each.arg): _built(each.value) for each in node.keywords})


def _completes(given: object, chosen: object) -> bool:
    """Whether `chosen` has every setting that the user gave."""
    if not isinstance(given, Learner):
        return given is None or repr(given) == repr(chosen)
    names = given.field_names()
    return type(given) is type(chosen) and all(_completes(getattr(given, n), getattr(chosen, n)) for n in names)


def _steady(learner: Learner, horizon: int) -> bool:
    """Whether the steps had stopped changing, so that they were not made for this horizon alone."""
    rates = jax.tree.leaves(learner.schedule(np.array([horizon, 2 * horizon])))
    return all(np.array_equal(rate[0], rate[1]) and np.any(rate[0]) for rate in rates)
