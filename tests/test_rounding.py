"""Predictions against the same moments in 150 digits, and plans against runs."""

import decimal

import numpy as np
import pytest

import nashlearn as nl

exactly = np.vectorize(lambda value: decimal.Decimal(float(value)), otypes=[object])
UNITS = np.array([1.0, 1e6, 1e-3])
COUPLED = np.array([[-1, 0.6, 0.1], [-0.3, -0.8, 0.2], [0.1, -0.4, -0.5]])
SINGULAR = np.array([[-1, 1.5, 0], [1, -2.5, 1], [0, 1, -1]])


def written_out(learner, k):
    """For the state (x, y): the part that is played, and the weights of x, y and the feedback in the next state."""
    if isinstance(learner, nl.MovingAnchor):
        step, pull, follow = (exactly(each)[0] for each in learner.schedule(np.array([k])))
        x = np.array([1 - step * pull, step * pull, step])
        return 0, [x, follow * x + [0, 1 - follow, 0]]
    step = exactly(learner.steps(np.array([k // 2 if isinstance(learner, nl.Extragradient) else k])))[0]
    if isinstance(learner, nl.Extragradient):
        return 1, [[1, 0, step * (k % 2)], [1, 0, step]]
    if isinstance(learner, nl.Optimistic):
        return 0, [[1, -step * (k > 0), step * (1 + (k > 0))], [0, 0, 1]]
    weight = exactly(1 / (k + 2))[()] * isinstance(learner, nl.Halpern)
    return 0, [[1 - weight, weight, step], [0, 1, 0]]


def in_many_digits(game, learner, noise, x0, rounds):
    size = game.dimension
    with decimal.localcontext(prec=150):
        A, b, identity = exactly(game.A), exactly(game.b), exactly(np.eye(size))
        sizes = [exactly(term or 0.0)[()] / size for term in (noise.terms() if noise else [0, 0, 0])]
        mean = exactly(np.tile(np.full(size, x0), 2))
        covariance = exactly(np.zeros((2 * size, 2 * size)))

        def mean_square(matrix, offset):
            return ((matrix @ mean + offset) ** 2).sum() + (matrix @ covariance * matrix).sum()

        parts = np.split(exactly(np.eye(2 * size)), 2)
        values = [mean_square(A @ parts[0], b)]
        for k in range(rounds):
            played, weights = written_out(learner, k)
            gains = np.vstack([identity * row[2] for row in weights])
            update = np.block([[identity * row[0], identity * row[1]] for row in weights]) + gains @ A @ parts[played]
            variance = np.dot(sizes, [1, mean_square(parts[played], 0), mean_square(A @ parts[played], b)])
            mean = update @ mean + gains @ b
            covariance = update @ covariance @ update.T + gains @ gains.T * variance
            values.append(mean_square(A @ parts[0], b))
    return np.array(values, float)


def unstable_anchor(first):
    return nl.MovingAnchor(nl.GeometricSteps(first, 0.03), nl.GeometricSteps(0.06 / first, -0.03))


NOISE = nl.AbsoluteNoise(1)
CASES = {
    "unstable early steps": (-np.eye(2), 1, unstable_anchor(5), NOISE, 0, 250),
    "unstable and not normal": (COUPLED, 1, unstable_anchor(4), NOISE, 0, 200),
    "unstable and turning": ([[-1, 0.5], [-0.5, -1]], 1, unstable_anchor(3.5), nl.RelativeNoise(0.1), 0, 200),
    "far equilibrium": (COUPLED, 1e13, nl.Extragradient(0.5), nl.AbsoluteNoise(1e-6), 0, 500),
    "far start": (COUPLED, 1, nl.Optimistic(0.3), nl.AffineNoise(1e-3, 1e-3), 1e14, 400),
    "start at a far equilibrium": ([[-3, 1], [1, -2]], 1e9, nl.Halpern(0.2), None, [6e8 + 1e-6, 8e8], 50),
    "no noise": ([[-3, 1], [1, -2]], [0.1, 0.7], nl.SGD(0.3), None, 0, 300),
    "relative noise": (COUPLED, [1, 2, 3], nl.SGD(0.5), nl.RelativeNoise(0.2), 0, 400),
    "mixed units": (COUPLED / np.outer(UNITS, UNITS), 1 / UNITS, nl.SGD(list(UNITS**2 / 2)), None, 0, 300),
    "a flat direction": (-np.diag([1, 1e-15]), 1, nl.SGD(0.5), nl.AffineNoise(0.1, 0.1), 0, 100),
    "far along the equilibria": (SINGULAR, 0, nl.SGD(0.3), nl.AbsoluteNoise(1e-9), [1.5e9 + 1, 1e9, 1e9], 200),
    "a step that lands": (-np.eye(2), 1, nl.SGD(1.0), None, 0, 5),
}


@pytest.mark.parametrize("case", CASES)
def test_a_prediction_keeps_its_digits(case):
    A, b, *settings = CASES[case]
    game = nl.QuadraticGame(A, b)
    found = nl.predict(game, *settings)
    assert found.basis == "exact"
    np.testing.assert_allclose(found.mean_squared_residual, in_many_digits(game, *settings)[found.rounds], rtol=1e-4)


def test_figures_that_lost_their_digits_are_not_called_exact():
    game, settings = nl.QuadraticGame(SINGULAR, 0), (nl.SGD(0.4), None, [0.3, 0.7, 1.1], 400)
    found = nl.predict(game, *settings)
    truth = in_many_digits(game, *settings)[found.rounds]
    kept = found.rounding_error <= 1e-4 * found.mean_squared_residual
    assert found.basis == "rounded" and "Rounding" in found.notes[0] and kept[:20].all() and not kept[-1]
    np.testing.assert_allclose(found.mean_squared_residual[kept], truth[kept], rtol=1e-2)


def drawn_problem(seed):
    generator = np.random.default_rng(seed)
    size = 2
    factor, turn = generator.normal(size=(2, size, size))
    A = -(factor @ factor.T + np.eye(size) + (turn - turn.T) * generator.integers(2)) * 10 ** generator.uniform(-4, 4)
    game = nl.QuadraticGame(A, generator.normal(size=size) * 10 ** generator.uniform(-3, 3))
    x0 = np.linalg.solve(A, -game.b) * (1 + generator.normal(size=size) * 10 ** generator.uniform(0, 5))
    sigma = np.linalg.norm(game.b) * 10 ** generator.uniform(-3, 0)
    noise = nl.AbsoluteNoise(sigma) if seed % 2 else nl.AffineNoise(sigma, 0.01 * abs(A).max())
    return game, noise, x0, (sigma**2 + (seed % 2 == 0) * 1e-4 * game.b @ game.b) * 10 ** generator.uniform(-2.5, -1)


@pytest.mark.parametrize("seed", range(6))
def test_a_plans_value_agrees_with_a_simulation(seed):
    game, noise, x0, target = drawn_problem(seed)
    plan = nl.plan(game, noise, x0, target)
    run = nl.learn(game, plan.learner, noise, x0, plan.rounds, replicas=4000, seed=seed).mean()
    assert plan.basis == "exact" and plan.value <= target
    assert abs(run.mean[-1] - plan.value) < 4 * run.standard_error[-1]
    assert run.mean.max() < 1e5 * max(run.mean[0], target)


def test_a_plan_takes_no_unstable_steps():
    game = nl.QuadraticGame(-np.eye(3), [1, -2, 0.5])
    plan = nl.plan(game, NOISE, target=2e-3)
    run = nl.learn(game, plan.learner, NOISE, rounds=plan.rounds, replicas=4000).mean()
    assert abs(run.mean[-1] - plan.value) < 4 * run.standard_error[-1] and run.mean.max() < 1e5


def test_a_target_that_a_run_cannot_reach_for_rounding_is_refused():
    """The actions drift along the equilibria's line at 1e12, where their last digit is 1e-4."""
    game = nl.QuadraticGame([[-1, 1], [1, -1]], [0.3, -0.3])
    with pytest.raises(nl.InputError, match="round"):
        nl.plan(game, x0=[1e12, 1e12 + 1], target=1e-12, max_rounds=1000)
