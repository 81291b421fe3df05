"""Which theorem applies to which case."""

import contextlib
import math
from collections.abc import Callable

import numpy as np

from nashlearn.analysis.bounds import paper, sharper
from nashlearn.analysis.bounds.anchor import anchor
from nashlearn.analysis.bounds.horizon import Horizon
from nashlearn.core.errors import InputError
from nashlearn.learners.moving_anchor import MovingAnchor

OF_THE_MEAN: dict[str, Callable[[Horizon], float]] = {
    "paper": paper.last_iterate,
    "time-average": paper.time_average,
    "envelope": sharper.envelope,
    "closed-form": sharper.closed_form,
    "potential": sharper.potential,
    "quadratic": sharper.quadratic,
    "projected": sharper.projected,
    "relative": sharper.relative,
    "anchor": anchor,
}
METHODS = (*OF_THE_MEAN, "high-probability", "best")


def evaluate(at: Horizon, method: str) -> float:
    if not (isinstance(method, str) and method in METHODS):
        raise InputError(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    if method == "high-probability" and "failure_probability" not in at.facts:
        raise InputError('Method "high-probability" needs a failure_probability, such as 0.05.')
    if method not in OF_THE_MEAN:
        return _least(applicable(at))
    try:
        return _by_markov(at, method)
    except InputError as error:
        raise InputError(f'Method "{method}" does not apply. {error}') from None


def applicable(at: Horizon) -> dict[str, float]:
    """Every bound whose assumptions are known to hold. Where there is none, the most general one says why."""
    facts, general = at.facts, _most_general(at)
    found = {general: _by_markov(at, general)}
    known = {
        "potential": facts.get("potential") or (facts.get("quadratic") and facts.get("symmetric")),
        "quadratic": facts.get("quadratic"),
        "projected": False,
        general: False,
    }
    for method in OF_THE_MEAN:
        if known.get(method, True):
            with contextlib.suppress(InputError):
                found[method] = _by_markov(at, method)
    if "failure_probability" in facts:
        gaussian = general == "envelope" and at.case.gaussian is not None
        found["high-probability"] = min(_least(found), _computed(sharper.gaussian_tail, at) if gaussian else math.inf)
    return {method: found[method] for method in METHODS if method in found}


def _least(found: dict[str, float]) -> float:
    return min(value for method, value in found.items() if method != "time-average")


def _most_general(at: Horizon) -> str:
    return "anchor" if isinstance(at.case.learner, MovingAnchor) else "projected" if at.case.projected else "envelope"


def _by_markov(at: Horizon, method: str) -> float:
    """A bound on the mean or, divided by the failure probability, on the squared residual itself."""
    general = _most_general(at)
    if (method == "anchor") != (general == "anchor"):
        raise InputError(f'It is not a bound on {type(at.case.learner).__name__}. Use method="{general}".')
    if at.case.projected and method != "projected":
        other = 'use method="projected"' if general == "projected" else "leave the constraints out"
        raise InputError(
            f"It is not proved under projection, but it is for a learner wrapped in NormalMap. Use that, or {other}."
        )
    if at.case.normal_map and method in ("potential", "quadratic", "projected"):
        raise InputError('It is not proved for the normal-map form. Use method="envelope".')
    if method not in ("anchor", "projected"):
        at.require_steps(2 * at.constant, "twice the constant", strictly=True)
    return _computed(OF_THE_MEAN[method], at) / at.facts.get("failure_probability", 1.0)


def _computed(theorem: Callable[[Horizon], float], at: Horizon) -> float:
    """Noise that grows with the action can overflow a bound. Infinity is then still true."""
    with np.errstate(all="ignore"):
        try:
            value = theorem(at)
        except OverflowError:
            return math.inf
    return math.inf if math.isnan(value) else value
