"""`nl.bound`: for a given game, or for every game with given constants."""

from typing import Unpack

from numpy.typing import ArrayLike

from nashlearn.analysis import bounds
from nashlearn.analysis.bounds import Facts, Method
from nashlearn.analysis.certificate import Certificate
from nashlearn.analysis.verdicts import By
from nashlearn.core.errors import InputError
from nashlearn.games.game import Playable
from nashlearn.games.noise import Feedback
from nashlearn.learners.learner import Learner

QUESTIONS = ("residual_step", "failure_probability", "theta", "kappa", "window")  # facts that claim nothing of a game


def bound(
    learner: Learner,
    noise: Feedback | None = None,
    *,
    rounds: int,
    game: Playable | None = None,
    x0: ArrayLike | None = None,
    by: By | str = By.RESIDUAL,
    constant: float | Certificate | None = None,
    distance: float | None = None,
    equilibrium_norm: float | None = None,
    method: Method | str = Method.BEST,
    **facts: Unpack[Facts],
) -> float:
    r"""A proved upper bound on the mean squared residual $E|v(x_t)|^2$ after $t$ rounds.

    With `game`, it is the best bound that is proved for that game. For `SGD` in a game that `certify` proves to be
    strongly monotone, that is often within a few percent of what happens, and `by="distance"` bounds the distance to
    the equilibrium instead. `Coverage` also gives lower limits, and bounds whose basis is weaker than a proof. The
    game may need weights, and each player's steps may be its own multiple of one schedule.

    With `constant` and `distance`, it holds in every game that meets these assumptions:

    1. The game is $\lambda$-co-coercive: $\langle v(x) - v(y), x - y \rangle \le -\lambda |v(x) - v(y)|^2$.
    2. It has an equilibrium $x^*$, with $|x_0 - x^*|^2 \le D_0$.
    3. Players see $v(x_k) + M_{k+1}$, where $M_{k+1}$ has mean zero given the past, and the variance of `noise`.
    4. All players share steps $\beta_k < 2 \lambda$ that are fixed in advance.

    For `SGD`, Theorem 4 then gives, for any $\theta > 0$,

    $$E|v(x_t)|^2 \le (1 + \theta) \Big[ \frac{D_0}{W_0} + \sum_{k<t} \frac{\beta_k^2 E|M_{k+1}|^2}{W_{k+1}} \Big],
    \qquad W_k = \theta \lambda^2 + \sum_{k \le j < t} \beta_j (2 \lambda - \beta_j).$$

    `Method` lists the other theorems. Under constraints they bound the natural residual. Most games are far easier than
    the worst one, so give the game where you have it.

    Args:
        learner: `SGD` or `MovingAnchor`, alone or in a `NormalMap`, and not a subclass. Settings that are left out are
            chosen from the other arguments; with `game`, as `learn` chooses them.
        noise: All the noise that players see. For a random game that includes its own: see `estimate_noise`.
        game: The game, in place of `constant`, `distance` and `equilibrium_norm`.
        x0: The start in that game. By default that of `learn`.
        by: `"residual"`, or `"distance"` for the root mean square distance to the equilibrium, which needs `game`.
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
        InputError: If an assumption fails, or is not proved for `game`. It says which.

    Examples:
        >>> learner = nl.SGD(nl.PowerSteps(1, 2 / 3, 4))
        >>> known = {"noise": nl.AbsoluteNoise(1), "constant": 1, "distance": 1, "rounds": 1000}
        >>> round(nl.bound(learner, **known), 4)
        0.0985
        >>> round(nl.bound(learner, **known, quadratic=True), 4)
        0.0319

        One of those games:

        >>> game = nl.QuadraticGame([[-1]], [1])
        >>> round(nl.bound(learner, nl.AbsoluteNoise(1), game=game, rounds=1000), 4)
        0.0052
        >>> round(nl.bound(learner, nl.AbsoluteNoise(1), game=game, rounds=1000, by="distance"), 3)
        0.072
    """
    by = By.read(by)
    if game is not None:
        claims = {"constant": constant, "distance": distance, "equilibrium_norm": equilibrium_norm, **facts}
        _require_no_claims(claims)
        return _for_game(learner, noise, game, x0, rounds, method, by, facts)
    if x0 is not None or by == By.DISTANCE:
        raise InputError('x0 and by="distance" need the game itself. Give game=.')
    if distance is None:
        raise InputError("A bound needs game=, or else constant= and distance=.")
    return bounds.bound(
        learner,
        noise,
        constant=constant,
        distance=distance,
        rounds=rounds,
        equilibrium_norm=equilibrium_norm,
        method=method,
        **facts,
    )


def _require_no_claims(keywords: dict[str, object]) -> None:
    claims = [name for name, value in keywords.items() if value is not None and name not in QUESTIONS]
    if claims:
        raise InputError(f"With game=, a bound finds its own constants and takes no {claims[0]}. Leave one out.")


def _for_game(
    learner: Learner,
    noise: Feedback | None,
    game: Playable,
    x0: ArrayLike | None,
    rounds: int,
    method: Method | str,
    by: By,
    facts: Facts,
) -> float:
    from nashlearn.analysis.coverage import Coverage  # a bound from constants needs neither a solver nor the engine
    from nashlearn.analysis.weighted.coverage import covering
    from nashlearn.engine.prepare import prepare

    coverage = Coverage(game, noise, x0)
    if isinstance(learner, Learner) and learner.missing and not coverage.why_out_of_scope:
        learner = prepare(coverage.game, learner, noise, x0, rounds).setup.learner
    coverage = covering(coverage, learner)
    coverage.require_proof()
    if method in (Method.POTENTIAL, Method.QUADRATIC) and method not in coverage.bounds(learner, rounds, **facts):
        raise InputError(f'Method "{method}" is not proved to apply to this game and learner. Use method="best".')
    return coverage.bound(learner, rounds, method, by=by, **facts)
