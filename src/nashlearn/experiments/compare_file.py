"""The learners that `nashlearn compare` runs for an experiment file."""

from collections.abc import Mapping, Sequence

from nashlearn.core import registry
from nashlearn.core.schema import split_word
from nashlearn.core.spelling import canonical
from nashlearn.core.types import Json
from nashlearn.experiments.compare import DEFAULT, default_labels, distinct, standard_learners
from nashlearn.experiments.file import Experiment, build_learner, within
from nashlearn.learners.learner import Learner


def learners_to_compare(experiment: Experiment, methods: Sequence[str]) -> dict[str, Learner | None]:
    """Those of --method; or else the [[compare]] tables; or else the file's learner and the standard ones."""
    if methods:
        with within("--method"):
            learners = [_learner({"method": method}) for method in methods]
        return _with_labels(learners, [""] * len(learners))

    tables = experiment.document.compare
    if tables:
        learners = []
        for number, table in enumerate(tables, start=1):
            with within(f"{experiment.path}, [[compare]] table {number}"):
                learners.append(_learner(table))
        return _with_labels(learners, [_label(table) for table in tables])

    standard = standard_learners(experiment.game, experiment.noise)
    if experiment.learner is None:
        return standard
    return {"the file's learner": experiment.learner, **standard}


def _learner(table: Mapping[str, Json]) -> Learner | None:
    """The learner of a table, which is None for the default choice."""
    settings = {key: value for key, value in table.items() if canonical(key) != "label"}
    method, arguments = split_word(settings, "method", lambda: [*registry.members(Learner), DEFAULT], "sgd")
    if canonical(method) != DEFAULT:
        registry.find(Learner, method, "method", also_offer=[DEFAULT])  # so that a message offers the default too
    elif not arguments:
        return None
    return build_learner(settings)


def _label(table: Mapping[str, Json]) -> str:
    """The label that a table gives, or the empty string."""
    labels = (str(value) for key, value in table.items() if canonical(key) == "label")
    return next(labels, "")


def _with_labels(learners: list[Learner | None], given: list[str]) -> dict[str, Learner | None]:
    labels = [label or default for label, default in zip(given, default_labels(learners), strict=True)]
    return dict(zip(distinct(labels), learners, strict=True))
