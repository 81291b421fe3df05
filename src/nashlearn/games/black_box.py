"""Games whose payoffs come from plain Python, such as a simulator. Compiled code calls back to it."""

import itertools
import pickle
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Unpack

import cloudpickle
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from nashlearn.compiler.tracing import takes_key
from nashlearn.core.checks import vector
from nashlearn.core.errors import InputError
from nashlearn.core.pytree import Pytree
from nashlearn.core.types import Floats
from nashlearn.games.game import Game, Options
from nashlearn.games.probes import probe

NARROW, WIDE = 1e-5, 0.05  # the radius of a difference, as a share of the action's size; rough payoffs need WIDE
NO_GRADIENT = "A black box has payoffs but no gradient. Use learn(game, PayoffLearner()), or write it with jax.numpy."

_one_at_a_time = threading.RLock()  # a simulator is seldom safe in threads
_callers: "weakref.WeakValueDictionary[int, Caller]" = weakref.WeakValueDictionary()
_ticket_numbers = itertools.count()


class Caller:
    """Calls the user's function. An exception cannot pass through compiled code, so it waits here."""

    def __init__(self, functions: Sequence[Callable[..., Any]], count: int) -> None:
        self.functions, self.count = functions, count
        self.seeded = [takes_key(function, "A payoff function", 1) for function in functions]
        self.pending: BaseException | None = None

    def __repr__(self) -> str:
        return ", ".join(getattr(each, "__qualname__", type(each).__qualname__) for each in self.functions)

    def __reduce__(self) -> tuple[Any, ...]:
        return Caller, (self.functions, self.count)

    def __call__(self, halves: Any, seeds: Any) -> Any:
        """Numbers travel as pairs of 32-bit words, which JAX leaves alone in a thread that is in 32-bit mode."""
        shape, words = halves.shape[:-2], np.asarray(seeds).reshape(-1, 2)
        actions = np.array(halves, order="C").view(np.float64).reshape(len(words), -1)
        payoffs = np.full((len(actions), self.count), np.nan)
        with _one_at_a_time:
            for row in np.flatnonzero(np.isfinite(actions).all(axis=1)) if self.pending is None else ():
                try:
                    payoffs[row] = self.payoffs(actions[row], words[row])
                except BaseException as error:  # Ctrl-C too
                    self.pending = error
                    break
        return payoffs.view(np.uint32).reshape(*shape, self.count, 2)

    def payoffs(self, x: Floats, seed: Any) -> Floats:
        generator = np.random.default_rng(seed) if any(self.seeded) else None
        try:
            given = [
                function(x.copy(), generator) if seeded else function(x.copy())
                for function, seeded in zip(self.functions, self.seeded, strict=True)
            ]
        except Exception as error:
            shown = np.array2string(x, threshold=10, separator=", ")
            raise InputError(f"The payoff function failed at x = {shown}: {type(error).__name__}: {error}") from error
        try:
            values = np.array(given)
        except ValueError:  # ragged
            values = np.array(None)
        if values.size != self.count or values.dtype.kind not in "fiub":
            raise InputError(f"The payoff function must give {self.count} numbers, one for each player: got {given}.")
        return values.ravel()


class Handle(Pytree):
    """Stands for a caller in compiled code, which can then serve every black box of the same sizes."""

    number: Any
    holder: Caller | None  # keeps the caller alive
    host: ClassVar = ("holder",)

    @property
    def caller(self) -> Caller:
        return _callers[int(self.number)]

    def __reduce__(self) -> tuple[Any, ...]:
        return _new_ticket, (self.caller,)  # a number means nothing in another process


def _new_ticket(caller: Caller) -> Handle:
    number = next(_ticket_numbers)
    _callers[number] = caller
    return Handle(np.uint32(number), caller)


def _call(numbers: Any, halves: Any, seeds: Any) -> Any:
    return _callers[int(np.asarray(numbers).flat[0])](halves, seeds)


class BlackBoxGame(Game):
    """Its `field` is a finite difference of feasible payoffs, and serves only to report a residual."""

    ticket: Handle
    reason: str  # why there is no gradient, and the remedy
    least_size: float  # of an action, for differences near zero
    static: ClassVar = ("random", "reason")
    black_box: ClassVar = True

    def __init__(self, payoffs: Any, sizes: Any, reason: str = NO_GRADIENT, **options: Unpack[Options]) -> None:
        super().__init__(sizes, **options)
        functions = list(payoffs) if isinstance(payoffs, Sequence) else [payoffs]
        if isinstance(payoffs, Sequence) and len(functions) != len(self.players):
            raise InputError(f"There are {len(functions)} functions for {len(self.players)} players. Give one each.")
        if self.shared is not None:
            raise InputError(f"Prices for shared limits need gradients. {reason}")
        lower, upper = self.space.bounds()
        self.assign(ticket=_new_ticket(Caller(functions, len(self.players))), reason=reason)
        self.assign(least_size=min(1.0, float((upper - lower).max()) or 1.0))

    @property
    def caller(self) -> Caller:
        return self.ticket.caller

    def require_gradient(self) -> None:
        raise InputError(self.reason)

    @property
    def payoffs_only(self) -> bool:
        return self.reason == NO_GRADIENT

    def raise_pending(self) -> None:
        error, self.caller.pending = self.caller.pending, None
        if error is not None:
            raise error

    def caveats(self) -> list[str]:
        return [
            "The game is a black box, so its residual is only an estimate, by finite differences of feasible payoffs. "
            f"Each recorded round takes {2 * self.dimension + 4:,} more calls for each replica; at=[] records only the "
            "ends. Random or rounded payoffs put a floor under that estimate.",
            *([] if self.reason == NO_GRADIENT else [f"Why it is a black box: {self.reason}"]),
        ]

    def draw_field(self, x: Array, key: Array | None) -> Array:
        raise InputError(self.reason)

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        """Here `key` is two 32-bit words, which seed the function's generator."""
        bits = lax.bitcast_convert_type(x, jnp.uint64)
        halves = jax.pure_callback(
            _call,
            jax.ShapeDtypeStruct((len(self.players), 2), jnp.uint32),
            self.ticket.number,
            jnp.stack([bits & 0xFFFFFFFF, bits >> 32], axis=1).astype(jnp.uint32),
            jnp.zeros(2, jnp.uint32) if key is None else key,
            vmap_method="broadcast_all",
        ).astype(jnp.uint64)
        return lax.bitcast_convert_type(halves[:, 0] | halves[:, 1] << 32, jnp.float64)

    def field(self, x: Array) -> Array:
        differences = jax.custom_jvp(BlackBoxGame._differences)
        differences.defjvp(self._no_derivative)
        return differences(self, x)

    def _no_derivative(self, *_: Any) -> tuple[Array, Array]:
        raise InputError(self.reason)

    def _differences(self, x: Array) -> Array:
        def play(point: Array, call: Any) -> Array:
            return self.draw_payoffs(point, jnp.stack([call, 0]).astype(jnp.uint32))

        def term(call: Array) -> Array:
            coordinate, sign = call >> 1, 1.0 - 2 * (call & 1)
            centre, move, weight = probe(self.space, x, radius, sign * (jnp.arange(len(x)) == coordinate))
            payoffs = play(centre + move, call + 4)
            return jnp.stack([payoffs[jnp.asarray(self.players.owners)[coordinate]], weight[coordinate]])

        size = jnp.maximum(jnp.sqrt((x * x).mean()), self.least_size)
        centre, move, _ = probe(self.space, x, NARROW * size, jnp.cos(jnp.arange(len(x))))
        line = lax.map(lambda call: play(centre + (call / 1.5 - 1) * move, call), jnp.arange(4))
        radius = size * jnp.where(_is_smooth(line), NARROW, WIDE)
        payoffs, weights = lax.map(term, jnp.arange(2 * len(x))).T
        return (payoffs[::2] - payoffs[1::2]) * weights[::2] / 2

    def gradient(self, x: Any) -> Floats:
        """An estimate of v(x) by finite differences."""
        estimate = super().gradient(x)
        self.raise_pending()
        return estimate

    def utilities(self, x: Any) -> Floats:
        return self._calls(vector(x, "x", self.dimension), 1)[0]

    def frozen(self) -> "BlackBoxGame":
        """A copy that later changes to the function's variables do not reach; itself if it cannot be copied."""
        try:
            ticket = pickle.loads(cloudpickle.dumps(self.ticket))
        except Exception:  # a user's object may refuse in any way
            return self
        return self.replace(ticket=ticket)

    def play(self, x: Floats, seed: int) -> Floats:
        """The payoffs at x, with the draws that this seed gives."""
        with _one_at_a_time:
            return self.caller.payoffs(x, seed).astype(float)

    def own_variances(self, x: Floats) -> Floats:
        """Of each player's payoff at x, from a few calls."""
        payoffs = self._calls(x, 8)
        return np.nan_to_num((payoffs - payoffs[0]).var(axis=0, ddof=1))

    def _calls(self, x: Floats, count: int) -> Floats:
        with _one_at_a_time:
            return np.array([self.caller.payoffs(x, seed) for seed in range(count)], dtype=float)


def _is_smooth(line: Array) -> Array:
    """Whether the payoffs at four close, evenly spaced points change, and lie on a parabola."""
    change = jnp.ptp(line, axis=0)
    return (change > 0).any() & (abs(jnp.diff(line, 3, axis=0)) <= 1e-3 * change + 1e-14 * abs(line[0])).all()
