"""Verdicts, bases and methods are enums that users meet as plain words, and a prover is one function."""

import json
from dataclasses import replace

import jax.numpy as jnp

import nashlearn as nl
from nashlearn.analysis.bounds import bounds
from nashlearn.analysis.bounds.theorems import THEOREMS
from nashlearn.analysis.certification import certify


def test_results_hold_enums_that_print_as_their_words():
    certificate = nl.certify(nl.QuadraticGame([[-1]], 1))
    assert certificate.verdict is nl.Verdict.PROVED and certificate.monotonicity is nl.Monotonicity.STRONG
    found = bounds(nl.SGD(0.1), constant=certificate, distance=1, rounds=10)
    assert all(isinstance(method, nl.Method) for method in found)
    assert repr(found) == repr(json.loads(json.dumps(found)))
    assert "basis='proved'" in repr(nl.Prescription(basis=nl.Basis.PROVED))


def test_every_method_has_a_theorem_or_combines_them():
    assert set(nl.Method) - set(THEOREMS) == {"best", "high-probability", "strongly-monotone"}


def test_a_new_prover_decides_what_the_others_leave(monkeypatch):
    answer = nl.Certificate(nl.Verdict.PROVED, 1.0, "the slope of tanh is at most 1", nl.Monotonicity.MONOTONE)
    monkeypatch.setattr(certify, "PROVERS", (*certify.PROVERS, lambda query: answer))
    assert nl.certify(nl.Game.from_gradient(lambda x: -jnp.tanh(x), 1, actions=nl.Box(0, 1))) == replace(
        answer, constrained=True
    )
    assert nl.certify(nl.QuadraticGame([[-2]], 1)).quadratic
