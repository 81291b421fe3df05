"""Enclosures hold at every point of a box, by JAX's own values and by exact fractions."""

from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from nashlearn.compiler.symbolic.graph import Unsupported
from nashlearn.numerics.enclosures import forms
from nashlearn.numerics.enclosures.enclosure import Enclosure

MATRIX = np.array([[1.0, -2.0, 0.5], [0.3, 0.0, -1.0]])


def smooth(x):
    a, b, c = x
    positive = 1 + b**2
    return jnp.stack(
        [
            *(a * b / positive, positive**-0.3 * c**3, positive**a, jnp.sqrt(positive) * jax.lax.rsqrt(2 + c * c)),
            *(jnp.exp(a * b), jnp.expm1(c), jnp.exp2(a), jnp.log(positive), jnp.log1p(a * a), jnp.cbrt(positive)),
            *(jnp.sin(3 * a + b), jnp.cos(a * c), jnp.tan(jnp.sin(b)), jnp.arctan(a - c), jnp.sinh(a) * jnp.cosh(b)),
            *(jnp.tanh(2 * a), jax.nn.sigmoid(b * c), jax.nn.softplus(3 * c), jnp.logaddexp(a, b)),
            *(jax.scipy.special.erf(a + b), jax.scipy.special.erfc(c)),
        ]
    )


def kinked(x):
    a, b, c = x
    huber = jnp.where(abs(a) <= 0.5, a, 0.5 * jnp.sign(a))
    penalty = jax.grad(lambda x: jnp.maximum(x.sum() - 1, 0) ** 2 + jnp.clip(x[0], 0, None) ** 3)(x)
    parts = [huber, jnp.minimum(a * b, c), jnp.clip(b, -0.3, 0.7), abs(c) * a, jax.nn.elu(b), jax.nn.relu(c), x.max()]
    return jnp.concatenate([jnp.stack([*parts, jax.nn.logsumexp(x)]), penalty, jax.nn.softmax(x)])


def moved(x):
    y = jnp.sin(x)
    _, steps = jax.lax.scan(lambda total, t: (total * t + 1, total), 1.0, y, reverse=True)
    return jnp.concatenate(
        [
            *(MATRIX @ y, jnp.einsum("ij,ik,j->ki", jnp.outer(y, x), MATRIX.T, x).ravel(), y[np.array([2, 0, 2])]),
            *(jnp.roll(y, 1), y[::-1], jnp.pad(y, 1), jnp.tile(y, 2), jnp.cumsum(y), jnp.cumprod(y), steps),
            *(y.at[np.array([0, 0, 1])].add(x), y.at[1].set(x[0]), jnp.prod(y)[None], jnp.diag(y).T.sum(axis=0)),
            jax.lax.cond(x[0] > 0, lambda: x[0] * y, lambda: 0 * y),
        ]
    )


def enclosure(function, size=1, order=1):
    return Enclosure(lambda _, x: function(x), None, np.zeros(size), order)


def excess(function, order):
    """By how much the true values leave their enclosures, and the median error on the smallest boxes."""
    random = np.random.default_rng(0)
    middle = random.uniform(-1.5, 1.5, (3, 200))
    half = random.uniform(0.2, 1, (3, 200)) * np.geomspace(1e-4, 2, 200)
    found = enclosure(function, 3, order).on_boxes(middle - half, middle + half)
    for _ in range(order):
        function = jax.jacfwd(function)
    places = np.clip(random.uniform(-1.5, 1.5, (30, 3, 200)), -1, 1)
    with jax.enable_x64(True):
        true = np.array(jax.jit(jax.vmap(jax.vmap(function, 1, -1)))(middle + half * places))
    linear = found.centre + np.einsum("k...b,pkb->p...b", found.slopes, places)
    outside = np.max([abs(true - linear) - found.error, found.range.low - true, true - found.range.high], axis=0)
    assert found.range.known.mean() > 0.7
    return np.nanmax(outside / (1 + abs(true))), np.median(found.error[..., :20].reshape(-1, 20).max(axis=0))


@pytest.mark.parametrize(("function", "order"), [(smooth, 2), (kinked, 1), (moved, 1)])
def test_values_and_derivatives_stay_inside_and_the_remainder_is_of_second_order(function, order):
    outside, error = excess(function, order)
    assert outside < 1e-13
    assert error < 1e-4


@pytest.mark.parametrize("term", ["product_remainder", "chord_remainder"])
def test_a_dropped_remainder_is_noticed(monkeypatch, term):
    nothing = {"product_remainder": 0.0, "chord_remainder": forms.Interval(np.zeros(1), np.zeros(1))}[term]
    monkeypatch.setattr(forms, term, lambda *_: nothing)
    assert excess(lambda x: jnp.exp(x) * x[::-1], order=0)[0] > 0.01


def test_rounding_is_outward_by_exact_fractions():
    def cancelling(x):
        return (x[0] + 1e8) * (x[1] - 1e8) + 1e16 + x[0] ** 3 / x[1] - 0.1 * x[0]

    points = np.random.default_rng(1).uniform(0.1, 3, (2, 300))
    limits = enclosure(cancelling, 2, order=0).on_boxes(points, points).range
    for (a, b), low, high in zip(points.T.tolist(), limits.low.tolist(), limits.high.tolist(), strict=True):
        a, b = Fraction(a), Fraction(b)
        assert low <= (a + 10**8) * (b - 10**8) + 10**16 + a**3 / b - Fraction(0.1) * a <= high


def slope(function, lower, upper):
    limits = enclosure(function).on_boxes(np.array([[float(lower)]]), np.array([[float(upper)]])).range
    return limits.low.item(), limits.high.item()


@pytest.mark.parametrize(
    "function",
    [
        jnp.sign,
        lambda x: jnp.where(x > 0, x + 1e-12, x),
        lambda x: jnp.where(x == 0.25, 1.0, x),
        lambda x: (x > 0) * 1.0 - (x**3 > 0),  # two switches that meet
        lambda x: jnp.where((x > -0.5) & (x < 0.5), x, 0.5),
        lambda x: jnp.where(x == 0, 0.0, abs(x) / x),
        jax.grad(lambda x: abs(x).sum()),
        jax.grad(lambda x: jnp.maximum(x, 0).sum()),
        jax.grad(lambda x: jnp.where(x > 0, x**2.5, 0).sum()),  # JAX gives NaN below zero
        lambda x: 1 / x,
        lambda x: jnp.log(x + 1),
        lambda x: x + 0 * jnp.sqrt(x),
        lambda x: x + jnp.log(x) - jnp.log(x),
        lambda x: jnp.where(jnp.log(x) > 9, x, x),
        lambda x: jnp.exp(1e3 * x + 2e3),
        lambda x: x + jnp.nan,
    ],
)
def test_jumps_poles_and_overflow_are_unknown(function):
    assert np.isnan(slope(function, -1, 1)).all()


@jax.custom_jvp
def logaddexp(x, y):
    return 3 * x + y


logaddexp.defjvp(lambda primals, tangents: (logaddexp(*primals), -tangents[0]))


@pytest.mark.parametrize(
    ("function", "lower", "upper", "expected"),
    [
        (lambda x: 2 * jax.lax.stop_gradient(x), -1, 1, (2, 2)),
        (lambda x: logaddexp(x, x), -1, 1, (4, 4)),
        (jnp.abs, -1, 1, (-1, 1)),
        (jnp.sign, 1, 2, (0, 0)),
        (jax.grad(lambda x: abs(x).sum()), 0, 1, (0, 0)),
        (lambda x: jnp.where(x > 1, jnp.log(x), x - 1), -2, -1, (1, 1)),
        (lambda x: (x / 4) ** 1.5, 0, 4, (0, 0.375)),
        (jax.grad(lambda x: jax.nn.softplus(x).sum()), -np.inf, np.inf, (0, 0.25)),
        (jnp.sin, -np.inf, np.inf, (-1, 1)),
    ],
)
def test_slopes_are_the_true_ones(function, lower, upper, expected):
    low, high = slope(function, lower, upper)
    assert low <= expected[0] and expected[1] <= high
    assert (low, high) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    "function",
    [
        jnp.floor,
        jnp.sort,
        lambda x: x[jnp.argmax(x)],
        lambda x: x.astype(int) * 1.0,
        lambda x: x.astype(jnp.float32),
        lambda x: x * jax.pure_callback(lambda: np.float64(1), jax.ShapeDtypeStruct((), float)),
        lambda x: jax.lax.while_loop(lambda y: y.sum() < 9, lambda y: y + 1, x),
        lambda x: jnp.sin(jnp.outer(np.arange(1e5), x)).sum(axis=0),
    ],
)
def test_what_has_no_rule_is_refused(function):
    with pytest.raises(Unsupported):
        enclosure(function, size=2)
