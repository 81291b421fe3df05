"""Stepsizes. They are computed in NumPy, a block of rounds at a time, so changing them never recompiles."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from nashlearn.core.checks import number, whole
from nashlearn.core.errors import InputError
from nashlearn.core.inheritance import is_built_in
from nashlearn.core.pytree import Pytree
from nashlearn.core.registry import Named
from nashlearn.core.types import Floats, Integers
from nashlearn.games.game import Game
from nashlearn.games.scales import Scales

LARGEST_LOGARITHM = 700  # of a double, nearly
SETTLED = 1e-13  # a logarithm that moves by less has stopped, but for rounding


class Steps(Named, Pytree):
    """The step of each round k = 0, 1, ..."""

    name_suffix: ClassVar[str] = "Steps"

    def __init_subclass__(cls, name: str | None = None, listed: bool = True) -> None:
        """A user's own schedule has each of its steps checked."""
        super().__init_subclass__(name, listed)
        if "__call__" in vars(cls) and not is_built_in(cls):
            cls.__call__ = _checking(cls.__call__)  # type: ignore[assignment, method-assign]

    def __call__(self, k: Any) -> Any:
        raise InputError(f"{type(self).__name__} gives no steps. Define __call__(k), or use a function of k.")

    def placed(self, game: Game) -> "Steps":
        return self

    @property
    def by_player(self) -> bool:
        """Whether a round has more than one step."""
        return False


def _checking(call: Callable[[Steps, Any], Any]) -> Callable[[Steps, Any], Any]:
    @functools.wraps(call)
    def checked(self: Steps, k: Any) -> Any:
        name = type(self).__name__
        try:
            steps = np.asarray(call(self, k), dtype=float)
        except (TypeError, ValueError, ArithmeticError) as error:
            raise InputError(f"{name} failed on an array of rounds: {type(error).__name__}: {error}") from error
        if not steps.ndim:
            steps = np.full(np.shape(k), steps)
        if steps.shape[: np.ndim(k)] != np.shape(k):
            raise InputError(f"{name} gives steps of shape {steps.shape} for rounds of shape {np.shape(k)}.")
        return _usable(steps, k, name)[()]

    return checked


def _usable(steps: Floats, k: Any, source: str) -> Floats:
    for place in map(tuple, np.argwhere(~((steps >= 0) & (steps < np.inf)))):
        at = np.asarray(k)[place[: np.ndim(k)]]
        raise InputError(f"{source} gives {steps[place]} at k = {at}. Steps must be finite and >= 0.")
    return steps


class ConstantSteps(Steps, listed=False):
    size: float

    def __post_init__(self) -> None:
        self.assign(size=number(self.size, "The step", above=0))

    def __call__(self, k: Any) -> Any:
        return np.full(np.shape(k), self.size)[()]

    def __repr__(self) -> str:
        return f"{self.size:.6g}"


class PowerSteps(Steps):
    """scale / (k + offset)**exponent. The paper's analysis takes an exponent between 1/2 and 1."""

    scale: float = 1.0
    exponent: float = 2 / 3
    offset: float = 1.0

    def __post_init__(self) -> None:
        self.assign(
            scale=number(self.scale, "PowerSteps scale", above=0),
            exponent=number(self.exponent, "PowerSteps exponent", at_least=0),
            offset=number(self.offset, "PowerSteps offset (the first round is k = 0)", above=0),
        )
        if not math.log(self.scale) - self.exponent * math.log(self.offset) < LARGEST_LOGARITHM:
            raise InputError(f"The first step of {self} overflows. Raise the offset, or lower the exponent.")

    def __call__(self, k: Any) -> Any:
        return self.scale * np.power(np.add(k, self.offset), -self.exponent)

    def __repr__(self) -> str:
        return f"PowerSteps({self.scale:.6g}, {self.exponent:.6g}, {self.offset:.6g})"


class LinearDecay(Steps, name="linear"):
    """first * (1 - k / horizon), and zero from the horizon on."""

    first: float
    horizon: int

    def __post_init__(self) -> None:
        self.assign(
            first=number(self.first, "LinearDecay first", above=0),
            horizon=whole(self.horizon, "LinearDecay horizon", at_least=1),
        )

    def __call__(self, k: Any) -> Any:
        return self.first * np.maximum(1 - np.divide(k, self.horizon), 0.0)


class GeometricSteps(Steps):
    """first * exp(-rate * k). A negative rate makes it grow."""

    first: float
    rate: float

    def __post_init__(self) -> None:
        self.assign(
            first=number(self.first, "GeometricSteps first", above=0), rate=number(self.rate, "GeometricSteps rate")
        )

    def __call__(self, k: Any) -> Any:
        with np.errstate(over="ignore"):  # the run then fails, and says so
            return self.first * np.exp(np.multiply(k, -self.rate))


class WarmUp(Steps):
    """`steps`, held below first * exp(rate * k) while play leaves a steep start."""

    steps: Any
    first: float
    rate: float

    def __post_init__(self) -> None:
        if self.steps is None:
            raise InputError("WarmUp needs the steps to warm up to: a number, a function of k or a schedule.")
        self.assign(
            steps=as_steps(self.steps),
            first=number(self.first, "WarmUp first", above=0),
            rate=number(self.rate, "WarmUp rate", at_least=0),
        )

    def placed(self, game: Game) -> Steps:
        return self.replace(steps=self.steps.placed(game))

    @property
    def by_player(self) -> bool:
        return bool(self.steps.by_player)

    def __call__(self, k: Any) -> Any:
        ceiling = self.first * np.exp(np.minimum(np.multiply(k, self.rate), 200))
        return np.minimum(np.transpose(self.steps(k)), ceiling).T  # steps by player have a second axis


def eased(steps: Steps, largest: float, scales: Scales) -> Steps:
    """`steps` with a warm-up if they need one, for a method whose safe step near the equilibrium is `largest`."""
    first = scales.warm_up_share * largest
    return WarmUp(steps, first, min(scales.warm_up_rate * largest, 0.2)) if steps(0) > 1.001 * first else steps


class FunctionSteps(Steps, listed=False):
    """A user's function of k. It gets an array of rounds if it can take one, and otherwise one round at a time."""

    function: Callable[[Any], Any]
    static: ClassVar = ("function",)

    def __call__(self, k: Any) -> Any:
        rounds = np.atleast_1d(k)
        steps = self._at_once(rounds)
        if steps is None:
            steps = np.array([self._at(each) for each in rounds.tolist()])
        return _usable(steps, rounds, "The step function").reshape(np.shape(k))[()]

    def _at_once(self, rounds: Integers) -> Floats | None:
        try:
            with np.errstate(all="ignore"):  # floats, because k**2 would overflow integers silently
                steps = np.array(self.function(rounds.astype(float)), dtype=float)
        except Exception:  # written for one number, with `if` or `math`
            return None
        if steps.shape == rounds.shape:
            return steps
        # One number for many rounds is a constant step, or else the function has reduced them, as np.max(k) does.
        constant = steps.size == 1 and all(self._at(int(k)) == steps for k in (*rounds[:1], *rounds[-1:]))
        return np.full(rounds.shape, steps.item()) if constant else None

    def _at(self, k: int) -> float:
        try:
            return float(self.function(k))
        except Exception as error:
            raise InputError(f"The step function failed at k = {k}: {type(error).__name__}: {error}") from error

    def __repr__(self) -> str:
        return f"<function {getattr(self.function, '__name__', type(self.function).__name__)}>"


class PlayerSteps(Steps, listed=False):
    """Different steps for each player. Once placed in a game, it gives a step for each coordinate."""

    each: list[Any]
    owners: Integers | None = None

    def __post_init__(self) -> None:
        self.assign(each=[one_schedule(each, "The entry for each player") for each in self.each])

    @property
    def by_player(self) -> bool:
        return True

    def placed(self, game: Game) -> Steps:
        if len(self.each) != (count := len(game.original.players)):
            raise InputError(f"steps lists {len(self.each)} entries for {count} players. Give one, or one for each.")
        return self.replace(owners=game.players.owners)

    def __call__(self, k: Any) -> Any:
        steps = np.stack([each(k) for each in self.each], axis=-1)
        if self.owners is None:
            return steps
        return np.append(steps, steps.min(axis=-1, keepdims=True), axis=-1)[..., self.owners]  # prices take the least

    def __repr__(self) -> str:
        return repr(self.each) if len(self.each) <= 6 else f"[{self.each[0]}, ... for {len(self.each):,} players]"


def as_steps(steps: Any) -> Steps | None:
    """Steps from what a user may give: a `Steps`, a number, a function of k, a list by player, or None."""
    if steps is None or isinstance(steps, Steps):
        return steps
    if isinstance(steps, list | tuple) or getattr(steps, "ndim", 0) > 0:
        return PlayerSteps(list(steps))
    return FunctionSteps(steps) if callable(steps) else ConstantSteps(steps)


def one_schedule(given: Any, name: str) -> Steps:
    """`as_steps`, where there must be one step for each round."""
    steps = as_steps(given)
    if steps is None or steps.by_player:
        raise InputError(f"{name} must be a number, a function or a schedule, with one step for each round.")
    return steps


def smallest_offset(constant: float, scale: float = 1.0, exponent: float = 2 / 3, kappa: float = 1.0) -> float:
    """The least offset for which PowerSteps(scale, exponent, offset) meets the paper's conditions.

    They are step(0) <= min(constant, 1 / kappa) and step(k) - step(k + 1) <= kappa step(k)^2 / 2 for every k.
    The paper has scale = kappa = 1.
    """
    constant, scale = number(constant, "constant", above=0), number(scale, "scale", above=0)
    b, kappa = number(exponent, "exponent"), number(kappa, "kappa", above=0)
    if not 0.5 < b < 1:
        raise InputError(f"The paper's exponent lies strictly between 1/2 and 1, not at {b:g}.")
    least = math.log(scale * max(1 / constant, kappa)) / b

    # At t = k + offset the second condition is t^(1 - b) >= 2 q(t) / (scale kappa), and q(t) = t (1 - (1 + 1 / t)^-b)
    # rises to b. So solving it for t, starting from q = b, falls to the last t at which it is tight.
    def enough(q: float) -> float:  # log t
        return math.log(2 * q / (scale * kappa)) / (1 - b)

    log_t = enough(b)
    if max(least, log_t) > LARGEST_LOGARITHM:
        raise InputError(
            "The smallest offset is beyond 1e300. Lower the exponent, or choose a scale near the constant."
        )
    while log_t > least:
        t = math.exp(log_t)
        lower = enough(-t * math.expm1(-b * math.log1p(1 / t)))
        if lower > log_t - SETTLED:
            break
        log_t = lower
    return math.exp(max(least, log_t)) * (1 + 1e-12)  # rounding must not put the first step above its limit
