"""What a bound is asked about, checked and reduced to the numbers that the theorems take."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, TypedDict

import numpy as np

from nashlearn.analysis.certificate import Certificate
from nashlearn.core.checks import number, whole
from nashlearn.core.errors import InputError
from nashlearn.games.noise import Feedback, GradientNoise, as_feedback, is_described, totals
from nashlearn.games.scales import Scales
from nashlearn.learners.learner import Learner
from nashlearn.learners.moving_anchor import MovingAnchor
from nashlearn.learners.normal_map import NormalMap
from nashlearn.learners.sgd import SGD

FROM_CERTIFICATE = ("potential", "quadratic", "symmetric", "constrained")


class Facts(TypedDict, total=False):
    """What is known to hold, what is asked, and free parameters to fix. None leaves any of them out."""

    potential: bool  # v is the gradient of one concave function
    quadratic: bool  # v(x) = A x + b
    symmetric: bool  # A is symmetric
    constrained: bool  # players have action sets
    gradient_norm: float | None  # at least |v(x*)|, which constraints can make positive
    residual_step: float | None  # the step in the natural residual; by default the constant
    failure_probability: float | None  # bound the squared residual with this risk, rather than its mean
    dimension: int | None  # the number of coordinates
    theta: float | None  # by default the best
    kappa: float | None  # by default 1 / constant
    window: int | str | None  # the window's first round, or "best"; by default 0 for "paper", "best" for "projected"


class Variance(NamedTuple):
    """E|M|^2 <= floor + growth (offset + r)^2, where r bounds the root mean square distance to the equilibrium."""

    floor: float
    growth: float
    offset: float

    def at(self, distance: float) -> float:
        return self.floor + self.growth * (self.offset + distance) * (self.offset + distance)

    def reach(self, square: float, weight: float, stretch: float = 1.0) -> float:
        """The least y with y^2 >= square + weight * at(stretch * y), which holds within a block by induction."""
        pull = weight * self.growth * stretch
        if not (room := 1 - pull * stretch) > 0:
            return math.inf
        shift = pull * self.offset
        return (shift + math.sqrt(shift * shift + room * (square + weight * self.at(0.0)))) / room


@dataclass(frozen=True)
class Case:
    learner: Any  # complete, and without its NormalMap
    constant: float  # of the field that the learner follows
    distance: float  # from the learner's first state to a zero of that field
    variance: Variance
    relative: float | None  # tau, if the noise is only relative to that field; 0 without noise
    gaussian: tuple[float, int] | None  # if the noise is absolute and Gaussian: the largest variance, and n
    normal_map: bool
    facts: dict[str, Any]

    @property
    def projected(self) -> bool:
        return self.facts.get("constrained", False) and not self.normal_map


def build_case(
    learner: Any, noise: Any, constant: Any, distance: Any, rounds: int, equilibrium_norm: Any, given: Facts
) -> Case:
    facts, noise = _checked(given), as_feedback(noise)
    if isinstance(constant, Certificate):
        constant, facts = _certified(constant), _established(constant) | facts
    if constant is None:
        raise InputError("constant is None, as for a game that is not co-coercive, so no bound holds. Try certify().")
    constant, distance = number(constant, "constant", above=0), number(distance, "distance", at_least=0)
    if not isinstance(learner, Learner):
        raise InputError(f"learner must be a learner such as SGD(0.1), not {learner!r}.")
    if not is_described(noise):
        raise InputError(
            f"The bounds need unbiased gradient feedback of known variance, and {noise} is not known to be that. "
            "Simulate with learn()."
        )
    normal_map = type(learner) is NormalMap
    constrained = normal_map or facts.get("constrained", False)
    if constrained and "gradient_norm" not in facts:
        raise InputError("With constraints a bound needs gradient_norm, at least |v(x*)|: 0 if no constraint binds.")
    push = facts["gradient_norm"] if constrained else 0.0
    floor, growth, relative = totals(noise)
    if equilibrium_norm is None and growth:
        raise InputError("Noise that grows with |x| needs equilibrium_norm, at least |x*|. |x0| + distance will do.")
    norm = 0.0 if equilibrium_norm is None else number(equilibrium_norm, "equilibrium_norm", at_least=0)

    _check_method(learner.learner if type(learner) is NormalMap else learner)
    if learner.missing:
        if not distance:
            raise InputError(f"At distance 0 the {' and '.join(learner.missing)} cannot be chosen. Give them.")
        start = Variance(floor, growth, norm).at(distance) - growth * distance**2  # so that the spread is S_0
        learner = learner.complete(Scales(constant, distance, start, growth, relative, rounds))
    if _by_player(learner):
        raise InputError("No bound is proved for steps that differ by player. Give all players the same steps.")
    # Relative noise is affine too, as |v(x)| <= |v(x*)| + |x - x*| / constant.
    offset = max(norm if growth else 0.0, constant * push if relative else 0.0)
    variance = Variance(floor, growth + relative / constant / constant, offset)
    if type(learner) is NormalMap:
        constant, distance = _normal_constant(learner.constant, constant), distance + 2 * learner.constant * push
        learner = learner.learner
    pure = relative if not (floor or growth or constrained) else None
    return Case(learner, constant, distance, variance, pure, _gaussian(noise, facts), normal_map, facts)


def _checked(given: Facts) -> dict[str, Any]:
    for name in given.keys() - Facts.__annotations__.keys():
        raise InputError(f"A bound takes no {name!r}. It takes {', '.join(Facts.__annotations__)}.")
    facts: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    for name, value in facts.items():
        if Facts.__annotations__[name] is bool:
            if not isinstance(value, bool | np.bool_):
                raise InputError(f"{name} must be True or False, not {value!r}.")
        elif name == "dimension":
            facts[name] = whole(value, name, at_least=1)
        elif name == "window":
            facts[name] = value if isinstance(value, str) and value == "best" else whole(value, 'window (or "best")')
        else:
            facts[name] = number(value, name, at_least=0) if name == "gradient_norm" else number(value, name, above=0)
    if facts.get("failure_probability", 0) >= 1:
        raise InputError(f"failure_probability must be below 1, not {facts['failure_probability']:g}.")
    if facts.get("gradient_norm"):  # only a constraint can hold the gradient away from zero
        facts["constrained"] = True
    return facts


def _certified(certificate: Certificate) -> float | None:
    if certificate.verdict == "refuted":
        raise InputError(f"The game is refuted, so no bound holds: {certificate.basis}.")
    if certificate.equilibrium_exists is False:
        raise InputError("The game has no equilibrium, so no bound holds.")
    if certificate.shared:
        raise InputError("With prices on its shared limits the game is in general not co-coercive, so no bound holds.")
    if certificate.constant == math.inf:
        raise InputError("Every constant holds for this game. Give one as a number, at least as large as the steps.")
    return certificate.constant


def _established(certificate: Certificate) -> dict[str, Any]:
    return {name: True for name in FROM_CERTIFICATE if getattr(certificate, name)}


def _normal_constant(own: float, constant: float) -> float:
    """The co-coercivity constant of the normal map that is built with the constant `own`."""
    if own >= 2 * constant:
        raise InputError(
            f"NormalMap's constant {own:g} is not below twice the game's, {constant:g}, so no bound holds. "
            "Make them equal."
        )
    return own * (2 - own / constant)


def _check_method(learner: Learner) -> None:
    if type(learner) not in (SGD, MovingAnchor):
        raise InputError(
            f"No bound is proved for {type(learner).__name__}, only for SGD and MovingAnchor, alone or in a NormalMap. "
            "Use predict() for a quadratic game, or simulate with learn()."
        )


def _by_player(learner: Learner) -> bool:
    if isinstance(learner, NormalMap):
        return np.ndim(learner.constant) > 0 or _by_player(learner.learner)
    return any(np.ndim(getattr(learner, name)(np.arange(1))) > 1 for name in learner.host)


def _gaussian(noise: Feedback, facts: dict[str, Any]) -> tuple[float, int] | None:
    if not isinstance(noise, GradientNoise):
        return 0.0, 1
    variance, *growing = noise.terms()
    if variance is None or noise.df is not None or any(term is not None for term in growing):
        return None
    if np.ndim(variance):
        return float(variance.max()), len(variance)
    dimension = facts.get("dimension", 1)  # all of the noise on one coordinate is the worst case
    return variance / dimension, dimension
