"""The exact mean and covariance of a linear learner's state in a quadratic game, and how far rounding has moved them.

A round maps the state s to F s + f + G M, so the covariance C goes to F (F C)* + G Cov(M) G*. F is never written down:
it is the learner's own `ask` and `tell`, with A in place of the game.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from nashlearn.analysis.moments.frames import EPSILON, Frame, Problem, accurate_gradient, square
from nashlearn.analysis.moments.spreads import Certain, Covariance, Linear, Parts, Root, Spread
from nashlearn.core.errors import InputError
from nashlearn.core.inheritance import behaves_as, is_built_in
from nashlearn.core.pytree import in_float64
from nashlearn.core.types import Floats, Integers
from nashlearn.games.noise import Feedback
from nashlearn.games.quadratic import QuadraticGame
from nashlearn.games.space import ActionSpace
from nashlearn.learners.learner import Learner, Turn

MAX_DIMENSION = 4000
BLOCK = 4096
ACCURACY = 1e-4  # a figure is called exact if its estimated rounding error is at most this share of it
SAFE = 1e-10  # a figure that is at least this share of every term behind it keeps six of a double's sixteen digits
GROWTH = 1e4  # a residual that grows by more than this shows steps that are unstable
UNDERFLOW = 1e-290
JITTER_SCALE = 1.2345678901234567  # any factor that changes every bit of a product
OLDER_EMITTER = {"xla_cpu_use_fusion_emitters": False}  # XLA's, which compiles these loops sooner and better


class Residuals(NamedTuple):
    """E|v(x)|^2 at some rounds. Overflow gives infinity."""

    values: Floats
    averages: Floats  # over all earlier rounds
    errors: Floats  # estimates of the rounding error in `values`; infinite if none was made
    peak: float  # over all rounds

    @property
    def exact(self) -> NDArray[np.bool_]:
        return self.errors <= ACCURACY * self.values + UNDERFLOW


def is_linear(learner: Learner) -> bool:
    """Whether it is a linear learner of this library, or a subclass of one that changes only its steps."""
    parent = next(cls for cls in type(learner).__mro__ if is_built_in(cls))
    fields = (getattr(learner, name) for name in learner.field_names())
    return (
        learner.linear
        and behaves_as(learner, parent, "linear", "draws", "init", "iterate", "ask", "tell")
        and all(is_linear(inner) for inner in fields if isinstance(inner, Learner))
    )


class Frames:
    """A problem's two frames, each made when it is first needed."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @functools.cached_property
    def plain(self) -> Frame:
        return self.problem.in_coordinates()

    @functools.cached_property
    def modes(self) -> Frame | None:
        return self.problem.in_eigenbasis()

    def of(self, learner: Learner) -> Frame:
        """Settings that differ by player mix the eigenvectors."""
        rates = [rate[0] for rate in jax.tree.leaves(learner.schedule(np.arange(1)))]
        alike = not any(np.ndim(each) for each in [*rates, *jax.tree.leaves(learner)])
        return (self.modes if alike else None) or self.plain


class Moments:
    """One unconstrained quadratic game with its noise and start, ready for any linear learner."""

    def __init__(self, game: QuadraticGame, noise: Feedback, x0: Floats) -> None:
        A = game.A if isinstance(game.A, np.ndarray) else game.A.toarray()
        n = len(x0)
        shares = tuple(
            None if term is None else np.full(n, term if np.ndim(term) else term / n) for term in noise.terms()
        )
        self.space = game.space
        self.problem = Problem(A, game.b, x0, accurate_gradient(A, game.b, x0), shares)
        self.frames = Frames(self.problem)
        noisy = any(share is not None for share in shares)
        self.forms: list[type[Spread]] = [Covariance, Root] if noisy else [Certain]  # the quickest first

    @functools.cached_property
    def _jittered(self) -> Frames:
        return Frames(self.problem.jittered(JITTER_SCALE))

    def is_stable(self, peak: float) -> bool:
        """Whether stable steps can explain a squared residual this large."""
        return peak <= self._usual_peak or peak <= self._usual_peak * self._transient_growth

    @functools.cached_property
    def _usual_peak(self) -> float:
        x0, v0 = self.problem.x0, self.problem.v0
        sizes = zip(self.problem.shares, (1.0, x0 @ x0 + self._reach**2, v0 @ v0), strict=True)
        return float(GROWTH * (v0 @ v0 + sum(share.sum() * size for share, size in sizes if share is not None)))

    @functools.cached_property
    def _transient_growth(self) -> float:
        """What a matrix that is not normal may add."""
        if self.frames.modes:
            return 1.0
        A = self.problem.A
        with np.errstate(all="ignore"):
            return float((np.linalg.norm(A, 2) / abs(np.linalg.eigvals(A)).max()) ** 2)

    @property
    def _reach(self) -> float:
        """How far from zero play ends."""
        return float(np.linalg.norm((self.frames.modes or self.frames.plain).origin))

    @property
    def floor(self) -> float:
        """Roughly the least squared residual that a run can show, as its actions are rounded too."""
        return float(EPSILON * self._reach * abs(self.problem.A).max()) ** 2

    @in_float64
    def work(self, learner: Learner) -> float:
        """The cost of one round, in units of very roughly a nanosecond."""
        frame = self.frames.of(learner)
        n = len(frame.x0)
        parts = len(jax.tree.leaves(learner.init(jnp.asarray(self.problem.x0), self.space)))
        each = n * (6 if np.iscomplexobj(frame.A) else 1) if frame.diagonal else n * n * (3 + n / 40)
        return parts**2 * (200 + each)

    def residuals(self, learner: Learner, at: Integers) -> Residuals:
        """At the increasing rounds `at`, in the quickest form that keeps their digits.

        Where digits may have been lost, a second pass that is rounded differently shows how many.
        """
        for form in self.forms:
            found = self._follow(self.frames, form, learner, at)
            if not np.isfinite(found.errors).all():
                found = found._replace(errors=self._errors(found, form, learner, at))
            if found.exact.all():
                break
        return found

    def _errors(self, found: Residuals, form: type[Spread], learner: Learner, at: Integers) -> Floats:
        """By a second pass. It ends at the first of the figures that have underflowed for good."""
        count = np.flatnonzero(abs(found.values) > UNDERFLOW).max(initial=0) + 2
        others = self._follow(self._jittered, form, learner, at[:count]).values / JITTER_SCALE**2
        errors = _disagreement(found.values[:count], others, found.peak)
        return np.pad(errors, (0, len(at) - len(errors)), mode="edge")

    def unchecked(self, learner: Learner, at: Integers) -> Residuals:
        """One pass in the quick form, for searches whose result is checked."""
        return self._follow(self.frames, self.forms[0], learner, at)

    def last(self, learner: Learner, rounds: int) -> float:
        """NaN if it has lost its digits."""
        found = self.residuals(learner, np.array([rounds]))
        return float(found.values[0]) if found.exact[0] else np.nan

    @in_float64
    def _follow(self, frames: Frames, form: type[Spread], learner: Learner, at: Integers) -> Residuals:
        frame = frames.of(learner)
        mean = [np.array(part) for part in jax.tree.leaves(learner.init(frame.x0, self.space))]
        if any(part.shape != frame.x0.shape for part in mean):
            raise InputError(f"{learner} keeps more than vectors, so its moments are not followed. Simulate it.")
        state = [part.astype(frame.A.dtype) for part in mean], form.zero(frame, len(mean))
        last = int(at[-1])
        values = np.full(len(at), np.inf)
        sums = np.full(len(at), np.inf)
        total = peak = largest = 0.0
        safe = True
        size = int(np.clip(2e8 // self.work(learner), 1, BLOCK))  # short enough for Ctrl-C to be heard
        for first in range(0, last + 1, size):
            rates = learner.schedule(np.minimum(first + np.arange(size), max(last - 1, 0)))
            count = min(size, last + 1 - first)
            state, readings = _advance(frame, learner, self.space, state, rates, first, count)
            block, terms = np.nan_to_num(np.asarray(readings)[:count].T, nan=np.inf, posinf=np.inf, neginf=np.inf)
            here = slice(*np.searchsorted(at, [first, first + count]))
            with np.errstate(over="ignore"):
                running = np.append(total, total + np.cumsum(block))
            values[here] = block[at[here] - first]
            sums[here] = running[at[here] - first]
            total = running[-1]
            peak = max(peak, block.max())
            behind = np.maximum(np.maximum.accumulate(terms), largest)
            safe = safe and bool((block >= SAFE * behind).all())
            largest = behind[-1]
            if block[-1] == np.inf:
                break
        # Unstable steps also amplify errors in directions that nothing else excites, which no size of a term shows.
        safe = safe and peak < np.inf and self.is_stable(peak)
        errors = EPSILON / SAFE * values if safe else np.full(len(at), np.inf)
        return Residuals(values, np.where(at > 0, sums / np.maximum(at, 1), values), errors, float(peak))


def _disagreement(values: Floats, others: Floats, peak: float) -> Floats:
    """A step that lands on the equilibrium gives exactly 0, which the jitter turns into a trace."""
    landed = (values == 0) & (abs(others) <= (100 * EPSILON) ** 2 * peak)
    overflowed = np.minimum(values, others) > 1e300
    with np.errstate(invalid="ignore"):
        return np.where(landed | overflowed, 0.0, np.minimum(abs(values - others), np.finfo(float).max))


@functools.partial(jax.jit, compiler_options=OLDER_EMITTER)
def _advance(
    frame: Frame, learner: Learner, space: ActionSpace, state: Any, rates: Any, first: Array, count: Array
) -> tuple[Any, Array]:
    """The moments after `count` rounds and, before each, the mean squared residual and the size of its terms."""
    pack = functools.partial(jax.tree.unflatten, jax.tree.structure(learner.init(frame.x0, space)))

    def one_round(index: Array, carry: tuple[tuple[Parts, Spread], Array]) -> tuple[Any, Array]:
        (mean, spread), readings = carry
        place = index.astype(jnp.uint32)
        turn = Turn(first + index, jax.tree.map(lambda rate: rate[place], rates), space, jnp.zeros(0))

        def iterate(parts: Parts) -> Parts:
            return [learner.iterate(pack(parts), space)]

        def ask(parts: Parts) -> Parts:
            return [learner.ask(pack(parts), turn)]

        def tell(parts: Parts, feedback: Array) -> Parts:
            return jax.tree.leaves(learner.tell(pack(parts), feedback, turn))

        def play(parts: Parts, offset: Any = 0.0) -> Parts:
            return tell(parts, frame.times(*ask(parts)) + offset)

        def moments(linear: Linear) -> tuple[Array, Spread]:
            return linear(mean)[0], spread.mapped(frame, linear)

        variances = _noise_variances(frame, *moments(ask))
        gains = tell([jnp.zeros_like(part) for part in mean], jnp.ones_like(mean[0]))
        following = play(mean, frame.b), spread.mapped(frame, play).with_noise(frame, gains, variances)
        return following, lax.dynamic_update_index_in_dim(readings, _reading(frame, *moments(iterate)), place, 0)

    return lax.fori_loop(0, count, one_round, (state, jnp.zeros((len(jax.tree.leaves(rates)[0]), 2))))


def _noise_variances(frame: Frame, mean: Array, spread: Spread) -> Array:
    squared_action = square(frame.origin + mean) + spread.of_action(frame)
    squared_residual = square(frame.times(mean) + frame.b) + spread.of_residual(frame)
    sizes = zip(frame.shares, (jnp.ones(()), squared_action, squared_residual), strict=True)
    return sum((size.sum() * share for share, size in sizes if share is not None), jnp.zeros(len(mean)))


def _reading(frame: Frame, mean: Array, spread: Spread) -> Array:
    """The mean loses digits as a length does, not as its square, so its terms may be larger by 1 / SAFE."""
    bias = square(frame.times(mean) + frame.b)
    terms = bias if frame.diagonal else square(abs(frame.A) @ abs(mean) + abs(frame.b))
    return jnp.stack([bias + spread.of_residual(frame), SAFE * terms + spread.terms_of_residual(frame)]).sum(axis=1)
