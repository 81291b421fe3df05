"""The power method and Arnoldi's, against dense linear algebra."""

import numpy as np
import pytest
import scipy.sparse

from nashlearn.numerics.krylov import KrylovBasis, arnoldi, power_method, response, spectral_norm
from nashlearn.numerics.vectors import length

RANDOM = np.random.default_rng(0)
LOPSIDED = RANDOM.normal(size=(6, 6))


def assert_same_eigenvalues(found, matrix):
    np.testing.assert_allclose(np.poly(found), np.poly(matrix), atol=1e-9)


def test_the_power_method_approaches_the_norm_from_below():
    symmetric = LOPSIDED + LOPSIDED.T
    gains = [
        power_method(lambda direction: response(symmetric @ direction / length(direction)), np.ones(6), steps).gain
        for steps in (1, 5, 200)
    ]
    assert gains == sorted(gains)
    assert gains[-1] == pytest.approx(np.linalg.norm(symmetric, 2))


@pytest.mark.parametrize("factor", [0.0, np.inf, np.nan])
def test_the_power_method_stops_at_an_image_that_says_nothing(factor):
    calls = []

    def respond(direction):
        calls.append(direction)
        return response(factor * direction)

    assert power_method(respond, np.ones(3), 10).gain == 0
    assert len(calls) == 1


@pytest.mark.parametrize("form", [np.array, scipy.sparse.csr_array])
def test_the_norm_of_a_rescaled_matrix(form):
    A = abs(LOPSIDED[:4])
    rows = np.array([1, 10, 0.1, 3])
    columns = np.linspace(1, 2, 6)
    assert spectral_norm(form(A), rows, columns) == pytest.approx(np.linalg.norm(rows[:, None] * A * columns, 2))
    assert spectral_norm(form(0 * A), rows, columns) == 0


@pytest.mark.parametrize("matrix", [LOPSIDED, np.eye(6), np.zeros((6, 6))], ids=["lopsided", "identity", "zero"])
def test_arnoldi_spans_the_space_even_when_images_have_nothing_new(matrix):
    basis, share, spanned = arnoldi(matrix.dot, lambda vector: vector, 6, 6)
    assert spanned and share == 1
    np.testing.assert_allclose(basis.vectors @ basis.vectors.T, np.eye(6), atol=1e-12)
    assert_same_eigenvalues(basis.matrix(), matrix)
    assert basis.norm() == pytest.approx(np.linalg.norm(matrix, 2))


def test_arnoldi_keeps_to_a_subspace_and_to_its_steps():
    free = np.arange(6) < 4

    def product(vector):
        return free * (LOPSIDED @ vector)

    basis, share, spanned = arnoldi(product, free.__mul__, 6, 6)
    assert spanned and share == 4 / 6
    assert_same_eigenvalues(basis.matrix(), LOPSIDED[:4, :4])
    short = arnoldi(product, free.__mul__, 6, 2)
    assert short.basis.count == 2 and not short.spanned


def test_a_basis_takes_vectors_that_are_not_orthogonal():
    basis = KrylovBasis(6, 6)
    for vector in np.tril(np.ones((6, 6))):
        basis.extend(vector, LOPSIDED @ vector)
    assert_same_eigenvalues(basis.matrix(), LOPSIDED)
