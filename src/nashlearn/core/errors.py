"""The errors and warnings that users see."""


class InputError(ValueError):
    """Something given to nashlearn cannot be used. The message names the cause and the remedy."""


class Untraceable(InputError):
    """A user's function may well work, but JAX cannot follow it."""


class PrecisionWarning(UserWarning):
    """A user's function holds 32-bit numbers, which limit its accuracy to about seven digits."""


class ContractError(AssertionError):
    """A subclass breaks a promise of its base class. The message names the promise and shows the case that broke it."""
