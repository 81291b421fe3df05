"""The errors and warnings that users see."""


class InputError(ValueError):
    """Something given to nashlearn cannot be used. The message names the cause and the remedy.

    Examples:
        >>> nl.QuadraticGame([[-1]], [1], actions=nl.Box(2, 1))
        Traceback (most recent call last):
        nashlearn.core.errors.InputError: The action set of player 0 is empty: ...
    """


class Untraceable(InputError):
    """A user's function may well work, but JAX cannot follow it."""


class PrecisionWarning(UserWarning):
    """A user's function holds 32-bit numbers, which limit its accuracy to about seven digits.

    Make its constants with NumPy, and not with `jax.numpy`.
    """


class ContractError(AssertionError):
    """A subclass breaks a promise of its base class. The message names the promise and shows the case that broke it."""
