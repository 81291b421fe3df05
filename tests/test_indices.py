"""An index outside its array is refused in every form, unless the code says what it should give."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import nashlearn as nl

PLAYERS = np.arange(3)
X = np.array([1.0, 10.0, 100.0])


def counted(shift):
    return lambda x: lax.while_loop(lambda s: s[0] < 3, lambda s: (s[0] + 1, s[1] + x[s[0] + shift]), (0, x))[1]


def long_loop(shift):
    return lambda x: lax.fori_loop(0, 3000, lambda i, y: y + jnp.tile(x, 1000)[i + shift], x)


# Each is sound with a shift of 0, and one step too far with a shift of 1.
FORMS = {
    "number": lambda s: lambda x: x * x[2 + s],
    "negative": lambda s: lambda x: x * x[-3 - s],
    "array": lambda s: lambda x: x[PLAYERS + s],
    "negative array": lambda s: lambda x: x[-1 - PLAYERS - s],
    "computed": lambda s: lambda x: x[(2 * jnp.arange(3) + 1) // 2 + s],
    "sorted": lambda s: lambda x: x[jnp.argsort(-X) + s],
    "second axis": lambda s: lambda x: jnp.outer(x, x)[:, 2 + s],
    "two arrays": lambda s: lambda x: jnp.outer(x, x)[PLAYERS, PLAYERS + s],
    "take": lambda s: lambda x: jnp.take(x, PLAYERS + s),
    "take as a method": lambda s: lambda x: x.take(PLAYERS + s),
    "take_along_axis": lambda s: lambda x: jnp.take_along_axis(x, PLAYERS + s, 0),
    "get": lambda s: lambda x: x.at[PLAYERS + s].get(),
    "set": lambda s: lambda x: x.at[2 + s].set(0.0),
    "add": lambda s: lambda x: x.at[PLAYERS + s].add(x),
    "window": lambda s: lambda x: x * lax.dynamic_slice(x, (1 + s,), (2,)).sum(),
    "update": lambda s: lambda x: lax.dynamic_update_slice(x, x[:2], (1 + s,)),
    "jit": lambda s: lambda x: jax.jit(lambda x, i: x[i])(x, PLAYERS + s),
    "vmap": lambda s: lambda x: jax.vmap(lambda i: x[i + s])(PLAYERS),
    "vmap of jit": lambda s: lambda x: jax.vmap(jax.jit(lambda i: x[i + s]))(PLAYERS),
    "grad": lambda s: jax.grad(lambda x: x @ x[PLAYERS + s]),
    "checkpoint": lambda s: jax.checkpoint(lambda x: x[PLAYERS + s]),
    "map": lambda s: lambda x: lax.map(lambda i: x[i + s], PLAYERS),
    "fori_loop": lambda s: lambda x: lax.fori_loop(0, 3, lambda i, y: y + x[i + s], x),
    "long loop": long_loop,
    "while_loop": counted,
    "cond": lambda s: lambda x: lax.cond(x[0] > 0, lambda: x, lambda: x[PLAYERS + s]),
    "table": lambda s: lambda x: x * jnp.asarray(X)[PLAYERS + s],
    "past a kink": lambda s: lambda x: jnp.maximum(x[PLAYERS + s] - 5000, 0),
    "in a narrow domain": lambda s: lambda x: jnp.sqrt((x - 12) * (13 - x)) * x[2 + s],
    "in an endless search": lambda s: lambda x: lax.while_loop(lambda y: y[0] < 1, lambda y: 2 * y, x[PLAYERS + s]),
    "after a long chain": lambda s: lambda x: x * x[sum([jnp.asarray(0)] * 400, 2 + s)],
    "wrong mask": lambda s: lambda x: jnp.where(2 + s > PLAYERS, x[PLAYERS + 1], 0),
}


@pytest.mark.parametrize("form", FORMS)
def test_one_step_too_far_is_refused(form):
    nl.Game.from_gradient(FORMS[form](0), 3)
    with pytest.raises(nl.InputError, match=r"index (3|-4|3000) is out of range for (3|3000) entries"):
        nl.Game.from_gradient(FORMS[form](1), 3)


CLIP = {"mode": "clip"}
MEANT = [
    (lambda x: x.at[PLAYERS + 1].get(mode="clip"), [10, 100, 100]),
    (lambda x: x.at[PLAYERS + 1].get(mode="fill", fill_value=0), [10, 100, 0]),
    (lambda x: jnp.nan_to_num(jnp.take(x, PLAYERS + 1, mode="fill")), [10, 100, 0]),
    (lambda x: jnp.take(x, PLAYERS + 1, mode="wrap"), [10, 100, 1]),
    (lambda x: jnp.take(x, PLAYERS + 1, mode="clip"), [10, 100, 100]),
    (lambda x: jax.vmap(lambda i: x.at[i + 1].get(mode="clip"))(PLAYERS), [10, 100, 100]),
    (lambda x: lax.map(lambda i: x.at[i + 1].get(mode="clip"), PLAYERS), [10, 100, 100]),
    (lambda x: x.at[PLAYERS + 1].add(x, mode="drop"), [1, 11, 110]),
    (lambda x: jax.ops.segment_sum(x, PLAYERS + 1, 3), [0, 1, 10]),
    (lambda x: jnp.where(PLAYERS < 2, 2 * x[PLAYERS + 1], 0), [20, 200, 0]),
    (lambda x: jnp.where(PLAYERS < 2, jax.nn.softplus(9 * x[PLAYERS + 1]), 0), [90, 900, 0]),
    (lambda x: jnp.linalg.solve(np.eye(3)[::-1], x), [100, 10, 1]),
    (lambda x: (PLAYERS < 2) * x[PLAYERS + 1], [10, 100, 0]),
    (lambda x: lax.map(lambda i: lax.cond(i < 2, lambda: x[i + 1], lambda: 0.0), PLAYERS), [10, 100, 0]),
    (lambda x: x.at[PLAYERS + 1].get(**CLIP), [10, 100, 100]),
    (lambda x: x[PLAYERS + 1] @ np.diag([1, 1, 0]), [10, 100, 0]),
    (lambda x: x[PLAYERS + 1].at[-1].set(0), [10, 100, 0]),
    (lambda x: jnp.where((PLAYERS < 2) & (x[PLAYERS + 1] > 0), x, 0), [1, 10, 0]),
    (lambda x: jnp.where(PLAYERS < 2, jnp.outer(x, x)[PLAYERS + 1].sum(1), 0), [1110, 11100, 0]),
    (lambda x: jnp.append(lax.map(lambda i: x[i + 1], PLAYERS)[:-1], 0), [10, 100, 0]),
    (lambda x: lax.fori_loop(0, 3, lambda i, s: (s[0] + s[1], x[i + 1]), (x, x[0]))[0], [112, 121, 211]),
    (lambda x: (PLAYERS < 2) * jnp.log10(abs(x)[PLAYERS + 1]), [1, 2, 0]),
    (jax.grad(lambda x: (PLAYERS < 2) @ x[PLAYERS + 1] ** 2), [0, 20, 200]),
    (jax.grad(lambda x: lax.map(lambda i: jnp.where(i < 2, x[i + 1], 0), PLAYERS).sum()), [0, 1, 1]),
    (lambda x: jnp.stack([x[i + 1 :].sum() for i in range(3)]), [110, 100, 0]),
    (lambda x: jnp.repeat(x, np.array([2, 1, 0])) + jnp.interp(x, X, X) + jnp.roll(x, jnp.asarray(4)), [102, 12, 120]),
]


def test_what_is_meant_goes_on_working():
    game = nl.Game.from_gradient(lambda x: [function(x[:3]) for function, _ in MEANT], 3 * len(MEANT))
    np.testing.assert_allclose(game.gradient(np.tile(X, len(MEANT))), np.ravel([expected for _, expected in MEANT]))


def test_aggregative_games_and_records_are_checked_too():
    def hourly(hours):
        return nl.AggregativeGame(lambda own, total, hour: own.sum() - total[hour.astype(int)] ** 2, hours, size=2)

    hourly([0, 1, 1])
    with pytest.raises(nl.InputError, match="index 2 is out of range for 2"):
        hourly([0, 1, 2])
    with pytest.raises(nl.InputError, match="index 1 is out of range for 1"):
        nl.AggregativeGame(lambda own, total, row: own[np.array([0, 1])].sum(), [1, 2])
    with pytest.raises(nl.InputError, match="record 'last' uses an index"):
        nl.learn(nl.QuadraticGame(-np.eye(3), 1), nl.SGD(0.1), record={"last": lambda x: x[PLAYERS + 1]})
