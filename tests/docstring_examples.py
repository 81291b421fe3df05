"""A class of ours needs no entry in the contract tests: they take the object from the example in its docstring."""

import doctest
from unittest import mock

import jax.numpy as jnp
import numpy as np

import nashlearn as nl

NAMES = {"nl": nl, "np": np, "jnp": jnp}  # that every example may use


def first_call(cls, method):
    """The arguments of the first call of this method in the class's example, with the object itself first."""
    with mock.patch.object(cls, method, autospec=True, side_effect=getattr(cls, method)) as spy:
        names = dict(NAMES)
        for example in doctest.DocTestParser().get_examples(cls.__doc__ or ""):
            exec(example.source, names)
    assert spy.called, f"Give {cls.__name__} a docstring with an example that uses it. Its contract is checked on that."
    return spy.call_args_list[0].args
