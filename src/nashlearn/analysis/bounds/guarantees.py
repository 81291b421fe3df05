"""The entry points: one bound, every bound that applies, and a bound along a run."""

from typing import NamedTuple, Unpack

import numpy as np

from nashlearn.analysis.bounds.arguments import read_assumptions
from nashlearn.analysis.bounds.blocks import COARSE, FINE
from nashlearn.analysis.bounds.facts import Facts
from nashlearn.analysis.bounds.method import Method
from nashlearn.analysis.bounds.sequences import Sequences
from nashlearn.analysis.bounds.theorems import applicable, evaluate
from nashlearn.analysis.certificate import Certificate
from nashlearn.core.checks import MAX_ROUNDS, whole
from nashlearn.core.types import Floats, Integers
from nashlearn.games.noise import Feedback
from nashlearn.learners.learner import Learner

USUAL_POINTS = 30  # enough for a smooth curve on logarithmic axes
MOST_POINTS = 10_000  # each is a bound of its own, which takes milliseconds


def bound(
    learner: Learner,
    noise: Feedback | None = None,
    *,
    constant: float | Certificate | None,
    distance: float,
    rounds: int,
    equilibrium_norm: float | None = None,
    method: Method | str = Method.BEST,
    **facts: Unpack[Facts],
) -> float:
    r"""A proved upper bound on the mean squared residual $E|v(x_t)|^2$ after $t$ rounds.

    It holds in every game that meets these assumptions:

    1. The game is $\lambda$-co-coercive: $\langle v(x) - v(y), x - y \rangle \le -\lambda |v(x) - v(y)|^2$.
    2. It has an equilibrium $x^*$, with $|x_0 - x^*|^2 \le D_0$.
    3. Players see $v(x_k) + M_{k+1}$, where $M_{k+1}$ has mean zero given the past, and the variance of `noise`.
    4. All players share steps $\beta_k < 2 \lambda$ that are fixed in advance.

    For `SGD`, Theorem 4 then gives, for any $\theta > 0$,

    $$E|v(x_t)|^2 \le (1 + \theta) \Big[ \frac{D_0}{W_0} + \sum_{k<t} \frac{\beta_k^2 E|M_{k+1}|^2}{W_{k+1}} \Big],
    \qquad W_k = \theta \lambda^2 + \sum_{k \le j < t} \beta_j (2 \lambda - \beta_j).$$

    `Method` lists the other theorems. Under constraints they bound the natural residual. Most games are far easier than
    the worst one: for a quadratic game `predict` gives the exact value. `Coverage` finds the arguments for a game.

    Args:
        learner: `SGD` or `MovingAnchor`, alone or in a `NormalMap`, and not a subclass. Settings that are left out are
            chosen from the other arguments.
        noise: All the noise that players see. For a random game that includes its own: see `estimate_noise`.
        constant: $\lambda$, or the certificate from `certify`, whose facts then count too.
        distance: At least $|x_0 - x^*|$, not squared.
        rounds: $t$, up to $10^{15}$.
        equilibrium_norm: At least $|x^*|$, for the same $x^*$. Only `AffineNoise` needs it.
        method: The theorem. `"best"` is the least bound on the last iterate that the facts establish. To name
            `"potential"` or `"quadratic"` is to state that the game is of that kind.
        **facts: See `Facts`. With `failure_probability`, any method bounds $|v(x_t)|^2$ itself, with that risk.

    Returns:
        The bound, which is infinite if it overflows.

    Raises:
        InputError: If an assumption fails. It says which.

    Examples:
        >>> learner = nl.SGD(nl.PowerSteps(1, 2 / 3, 4))
        >>> known = {"noise": nl.AbsoluteNoise(1), "constant": 1, "distance": 1, "rounds": 1000}
        >>> round(nl.bound(learner, **known), 4)
        0.0985
        >>> round(nl.bound(learner, **known, quadratic=True), 4)
        0.0319
    """
    rounds = _checked_rounds(rounds)
    assumptions = read_assumptions(learner, noise, constant, distance, rounds, equilibrium_norm, facts)
    return evaluate(Sequences(assumptions, rounds, FINE), method)


def bounds(
    learner: Learner,
    noise: Feedback | None = None,
    *,
    constant: float | Certificate | None,
    distance: float,
    rounds: int,
    equilibrium_norm: float | None = None,
    **facts: Unpack[Facts],
) -> dict[Method, float]:
    """Every `bound` that the facts establish, by method. All but `"time-average"` are on the last iterate.

    Examples:
        >>> from nashlearn.analysis.bounds import bounds
        >>> list(bounds(nl.SGD(0.1), nl.AbsoluteNoise(1), constant=1, distance=1, rounds=100, potential=True))
        ['paper', 'time-average', 'envelope', 'potential']
    """
    rounds = _checked_rounds(rounds)
    assumptions = read_assumptions(learner, noise, constant, distance, rounds, equilibrium_norm, facts)
    return applicable(Sequences(assumptions, rounds, FINE))


class Curve(NamedTuple):
    """A mean squared residual or its bound along a run, as `Result.plot(bounds={label: curve})` takes it.

    Attributes:
        rounds: The horizons, rising.
        values: The value at each.
    """

    rounds: Integers
    values: Floats


def bound_curve(
    learner: Learner,
    noise: Feedback | None = None,
    *,
    constant: float | Certificate | None,
    distance: float,
    rounds: int,
    equilibrium_norm: float | None = None,
    method: Method | str = Method.BEST,
    points: int = USUAL_POINTS,
    **facts: Unpack[Facts],
) -> Curve:
    """`bound` along one run of `rounds` rounds, at up to `points` horizons that are evenly spaced in logarithm.

    For speed it takes coarser blocks of rounds, so it may lie a few percent above `bound`.

    Examples:
        >>> from nashlearn.analysis.bounds import bound_curve
        >>> bound_curve(nl.SGD(0.1), constant=1, distance=1, rounds=1000, points=4).rounds.tolist()
        [1, 10, 100, 1000]
    """
    rounds = _checked_rounds(rounds)
    points = whole(points, "points", at_least=1, at_most=MOST_POINTS)
    assumptions = read_assumptions(learner, noise, constant, distance, rounds, equilibrium_norm, facts)
    horizons = np.unique(np.rint(np.geomspace(rounds, 1, points)).astype(np.int64))
    longest_first = horizons[::-1].tolist()  # it is the first to be refused
    values = [evaluate(Sequences(assumptions, horizon, COARSE), method) for horizon in longest_first]
    return Curve(horizons, np.array(values[::-1]))


def _checked_rounds(rounds: int) -> int:
    return whole(rounds, "rounds", at_least=1, at_most=MAX_ROUNDS)
