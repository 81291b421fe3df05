"""The optional keywords of a bound, and their checks."""

import functools
from collections.abc import Callable
from typing import Literal, TypedDict, cast

import numpy as np

from nashlearn.core.checks import number, whole
from nashlearn.core.errors import InputError

BEST_WINDOW: Literal["best"] = "best"
Window = int | Literal["best"]


class Facts(TypedDict, total=False):
    r"""What is known to hold, what is asked, and free parameters to fix. `None` leaves any of them out.

    Attributes:
        potential: $v$ is the gradient of one concave function.
        quadratic: $v(x) = Ax + b$.
        symmetric: That $A$ is symmetric.
        constrained: Players have action sets. A plain number as the constant does not show that.
        gradient_norm: At least $|v(x^*)|$, which constraints can make positive.
        residual_step: $\eta$ in the natural residual; by default $\lambda$. The bound holds for any larger one too.
        failure_probability: Bound the squared residual with this risk, rather than its mean.
        dimension: The number of coordinates, which sharpens Theorem 7.
        theta: $\theta$ in Theorems 4, 5 and 7. By default the best.
        kappa: $\kappa$ in Theorem 3. By default $1 / \lambda$.
        window: The first round $s$ of the window, or `"best"`. By default 0 in Theorem 3, and the best in Theorem 8.
    """

    potential: bool
    quadratic: bool
    symmetric: bool
    constrained: bool
    gradient_norm: float | None
    residual_step: float | None
    failure_probability: float | None
    dimension: int | None
    theta: float | None
    kappa: float | None
    window: Window | None


def checked_facts(given: Facts) -> Facts:
    """A copy with plain values, and without those that are None."""
    unknown = [name for name in given if name not in _CHECKS]
    if unknown:
        raise InputError(f"A bound takes no {unknown[0]!r}. It takes {', '.join(_CHECKS)}.")
    values: dict[str, object] = {name: _CHECKS[name](value, name) for name, value in given.items() if value is not None}
    facts = cast(Facts, values)

    risk = facts.get("failure_probability")
    if risk and risk >= 1:
        raise InputError(f"failure_probability must be below 1, not {risk:g}.")
    if facts.get("gradient_norm"):  # only a constraint can hold the gradient away from zero
        facts["constrained"] = True
    return facts


def _flag(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def _window(value: object, name: str) -> Window:
    if isinstance(value, str) and value == BEST_WINDOW:
        return BEST_WINDOW
    return whole(value, f'{name} (or "{BEST_WINDOW}")')


_positive = functools.partial(number, above=0)

_CHECKS: dict[str, Callable[[object, str], object]] = {
    "potential": _flag,
    "quadratic": _flag,
    "symmetric": _flag,
    "constrained": _flag,
    "gradient_norm": functools.partial(number, at_least=0),
    "residual_step": _positive,
    "failure_probability": _positive,
    "dimension": functools.partial(whole, at_least=1),
    "theta": _positive,
    "kappa": _positive,
    "window": _window,
}
