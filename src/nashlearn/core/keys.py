"""JAX's random keys, always of one kind, so that the host program's default kind does not change a result."""

import jax
from jax.typing import ArrayLike

KEY_KIND = "threefry2x32"


def seeded_key(seed: ArrayLike) -> jax.Array:
    """The key of a whole number."""
    return jax.random.key(seed, impl=KEY_KIND)


def keys_from_words(words: jax.Array) -> jax.Array:
    """A key for each pair of 32-bit words on the last axis."""
    return jax.random.wrap_key_data(words, impl=KEY_KIND)


def is_key(value: object) -> bool:
    """Whether it is a JAX random key, or the type of one."""
    return hasattr(value, "dtype") and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
