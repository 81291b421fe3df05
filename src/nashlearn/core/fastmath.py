"""log and pow as arithmetic that vectorises. XLA on the CPU calls the C library once for each float64."""

import math

import jax
import jax.numpy as jnp
from jax import Array

_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_NEGLIGIBLE = 2.0**-60  # below this log1p(x) rounds to x, and half of x may underflow


def _split(x: Array) -> tuple[Array, Array]:
    """x = mantissa * 2**exponent, with the mantissa between sqrt(1/2) and sqrt(2)."""
    bits = jax.lax.bitcast_convert_type(x, jnp.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    return jax.lax.bitcast_convert_type(bits - (exponent << 52), jnp.float64), exponent.astype(jnp.int32)


def _log(x: Array, excess: Array, exponent: Array) -> Array:
    """log x, where x = (1 + excess) * 2**exponent, by the series of 2 artanh."""
    s = excess / (2 + excess)
    square, series = s * s, jnp.asarray(2 / 21)
    for order in range(19, 0, -2):
        series = series * square + 2 / order
    finite = exponent * math.log(2) + s * series
    return jnp.where(x > 0, jnp.where(x < jnp.inf, finite, jnp.inf), jnp.where(x == 0, -jnp.inf, jnp.nan))


def log(x: Array) -> Array:
    mantissa, exponent = _split(x)
    return _log(x, mantissa - 1, exponent)


def log1p(x: Array) -> Array:
    mantissa, exponent = _split(1 + x)
    return jnp.where(abs(x) < _NEGLIGIBLE, x, _log(1 + x, jnp.where(exponent == 0, x, mantissa - 1), exponent))


def power(x: Array, y: Array) -> Array:
    """x**y, with a relative error of about (2 + |y log x|) units in the last place.

    Whole powers of whole numbers are exact up to 1e13, so that 2**3 >= 8 holds.
    """
    size = jnp.where(abs(x) == 1, 1.0, jnp.exp(y * log(abs(x))))
    whole = jnp.floor(y) == y
    odd = whole & (jnp.floor(y / 2) * 2 != y)
    size = jnp.where(whole & (y > 0) & (jnp.floor(x) == x), jnp.floor(size + 0.5), size)
    signed = jnp.where(odd & jnp.signbit(x), -size, size)
    undefined = ((x < 0) & (x > -jnp.inf) & ~whole) | (jnp.isnan(y) & (x != 1))
    return jnp.where(y == 0, 1.0, jnp.where(undefined, jnp.nan, signed))
