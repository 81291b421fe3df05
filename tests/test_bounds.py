"""`bound` against reference values, its rates, its long horizons and its refusals."""

import math

import numpy as np
import pytest

import nashlearn as nl
from nashlearn.analysis.bounds import bound_curve, bounds
from nashlearn.analysis.bounds.arguments import read_assumptions
from nashlearn.analysis.bounds.blocks import COARSE, FINE, Grid, cut
from nashlearn.analysis.bounds.sequences import Sequences
from nashlearn.analysis.bounds.theorems import applicable
from nashlearn.learners.steps import GeometricSteps

# rounds, scale, exponent, offset, constant, squared distance, sigma0, sigma1, equilibrium norm
INPUTS = [
    (1000, 1, 2 / 3, 4, 1, 1, 1, 0, 0),
    (100_000, 0.5, 0.6, 10, 0.25, 4, 0.5, 0.2, 3),
    (1, 1, 0.75, 1, 2, 9, 1, 0.5, 1),
]
PAPER, UNIT = nl.SGD(nl.PowerSteps(1, 2 / 3, 4)), nl.AbsoluteNoise(1)


def reference(column):
    t, c, b, offset, constant, square, sigma0, sigma1, norm = INPUTS[column]
    given = {"constant": constant, "distance": math.sqrt(square), "rounds": t, "equilibrium_norm": norm}
    return nl.SGD(nl.PowerSteps(c, b, offset)), nl.AffineNoise(sigma0, sigma1), given


def unit(learner=PAPER, noise=UNIT, **changes):
    return nl.bound(learner, noise, **{"constant": 1, "distance": 1, "rounds": 1000} | changes)


@pytest.mark.parametrize("column", range(3))
@pytest.mark.parametrize(
    ("options", "values"),
    [
        ({"method": "time-average"}, (0.1346047, 0.1949179, 4.666667)),
        ({"method": "paper"}, (0.3577972, 0.7071256, 10.74713)),
        ({"method": "paper", "window": "best"}, (0.2605178, 0.3522762, 10.74713)),
        ({"method": "envelope", "theta": 1}, (0.1527802, 0.1816670, 5.071429)),
        ({"method": "closed-form"}, (1.192331, 1.074566, 402.8302)),
        ({"method": "potential", "theta": 1}, (0.07134075, 0.02514637, 15.7)),
        ({"method": "quadratic"}, (0.03193240, 0.03429741, 2.312825)),
        ({"method": "quadratic", "symmetric": True}, (0.006684758, 0.001569845, 2.077729)),
    ],
)
def test_reference_values(options, values, column):
    learner, noise, given = reference(column)
    assert nl.bound(learner, noise, **given, **options) == pytest.approx(values[column], rel=1e-6)


@pytest.mark.parametrize("column", range(3))
def test_reference_values_that_take_other_inputs(column):
    learner, noise, given = reference(column)
    assumptions = read_assumptions(learner, noise, **given, facts={})
    moment = Sequences(assumptions, given["rounds"], FINE).D[-1]
    assert moment == pytest.approx((2.673316, 4.867812, 14)[column], rel=1e-6)

    for method in ("envelope", "best"):
        assert float(f"{nl.bound(learner, noise, **given, method=method):.4g}") == (0.09846, 0.09817, 3.5)[column]

    tail = {"method": "high-probability", "theta": 1, "dimension": 4, "failure_probability": 0.05}
    found = nl.bound(learner, nl.AbsoluteNoise(noise.sigma0), **given, **tail)
    assert found == pytest.approx((0.6436648, 0.2453699, 6.853706)[column], rel=1e-6)

    found = nl.bound(learner, noise, **given, method="projected", gradient_norm=1, residual_step=2 * given["constant"])
    assert found == pytest.approx((1.278802, 2.289040, 18.99569)[column], rel=1e-6)


@pytest.mark.parametrize(("column", "value"), [(0, 0.2217178), (1, 0.01886254)])
def test_reference_values_of_the_default_moving_anchor(column, value):
    _, noise, given = reference(column)
    assert nl.bound(nl.MovingAnchor(), noise, **given, method="anchor") == pytest.approx(value, rel=1e-6)
    assert nl.bound(nl.MovingAnchor(), noise, **given) == pytest.approx(value, rel=1e-6)


def slope(learner, logarithms=0, **options):
    early, late = (unit(learner, rounds=t, **options) / math.log(t) ** logarithms for t in (10**13, 10**15))
    return math.log(early / late) / math.log(100)


@pytest.mark.parametrize(
    ("exponent", "options", "logarithms", "rate"),
    [
        (0.55, {"method": "paper"}, 0, 0.1),
        (2 / 3, {"method": "paper"}, 1, 1 / 3),
        (0.8, {"method": "paper"}, 0, 0.2),
        (0.55, {"method": "paper", "window": "best"}, 0, 0.275),
        (0.6, {"method": "time-average"}, 0, 0.4),
        (0.6, {"method": "envelope"}, 0, 0.4),
        (2 / 3, {"method": "potential"}, 1, 2 / 3),
        (2 / 3, {"method": "projected", "gradient_norm": 1}, 0, 1 / 3),
    ],
)
def test_rates(exponent, options, logarithms, rate):
    assert slope(nl.SGD(nl.PowerSteps(1, exponent, 4)), logarithms, **options) == pytest.approx(rate, abs=0.01)


def test_rates_with_a_known_horizon():
    assert unit(nl.SGD(), rounds=10**12) == pytest.approx(2e-6, rel=0.02)
    assert slope(nl.MovingAnchor(), logarithms=3) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("rounds", [2001, 2002, 200_001, 10**7, 10**15])
def test_blocks_cover_every_round_once(rounds):
    for edges in (cut(rounds, FINE), cut(rounds, COARSE)):
        assert (edges[0], edges[-1]) == (0, rounds)
        assert np.diff(edges).min() >= 1
        assert len(edges) < 250_000


@pytest.mark.parametrize("noise", [UNIT, nl.AffineNoise(1, 0.5), nl.RelativeNoise(0.5), nl.RelativeNoise(5), None])
@pytest.mark.parametrize(
    ("learner", "facts"),
    [
        (PAPER, {"potential": True, "quadratic": True}),
        (PAPER, {"quadratic": True, "window": 7777, "kappa": 3, "failure_probability": 0.1}),
        (PAPER, {"gradient_norm": 1}),
        (nl.SGD(lambda k: 1.9 / (k + 1) ** 0.7 * (1 + np.cos(k / 2000)) / 2.01), {"window": "best"}),
        (nl.SGD(nl.LinearDecay(0.01, 20_000)), {"potential": True}),
        (nl.MovingAnchor(GeometricSteps(0.02, 2e-4), GeometricSteps(0.02, -2e-4)), {}),
        (nl.MovingAnchor(0.01, lambda k: 0.01 + 1e-5 * k), {}),
    ],
)
def test_blocks_are_above_the_round_by_round_value_and_near_it(learner, facts, noise):
    assumptions = read_assumptions(learner, noise, 1, 1, 20_000, 2, facts)
    exact, near, rough = (applicable(Sequences(assumptions, 20_000, grid)) for grid in (FINE, COARSE, Grid(0, 3)))
    assert exact.keys() == near.keys() == rough.keys()
    for method, value in exact.items():
        assert value * (1 - 1e-6) <= near[method] <= value * 1.06, method
        assert value * (1 - 1e-6) <= rough[method], method


def test_a_function_gives_what_the_same_schedule_gives():
    for rounds in (50, 10**6):
        assert unit(nl.SGD(lambda k: (k + 4) ** (-2 / 3)), rounds=rounds) == pytest.approx(unit(rounds=rounds))


def test_one_large_step_within_a_block_is_seen():
    with pytest.raises(nl.InputError, match="they reach 3"):
        unit(nl.SGD(lambda k: np.where(k == 567_891, 3, 0.001)), rounds=10**6)


def test_zero_steps_after_the_horizon_change_nothing():
    learner = nl.SGD(nl.LinearDecay(0.05, 400))
    assert unit(learner, rounds=1000) == pytest.approx(unit(learner, rounds=400))
    assert unit(learner, rounds=10**12) == pytest.approx(unit(learner, rounds=400))
    assert unit(nl.SGD(lambda k: 0), distance=3) == pytest.approx(9)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_bounds_scale_with_the_utilities(scale):
    def scaled(s):
        learner, noise = nl.SGD(nl.PowerSteps(1 / s, 2 / 3, 4)), nl.AffineNoise(s, s / 3)
        given = {"constant": 1 / s, "distance": 2, "rounds": 500, "equilibrium_norm": 1}
        found = bounds(learner, noise, **given, potential=True, quadratic=True) | bounds(
            nl.MovingAnchor(), noise, **given
        )
        return {
            method: value / s**2 for method, value in (found | bounds(learner, noise, **given, gradient_norm=s)).items()
        }

    assert scaled(scale) == pytest.approx(scaled(1.0))


def test_best_uses_only_what_is_known():
    given = {"constant": 1, "distance": 1, "rounds": 1000}
    assert list(bounds(PAPER, UNIT, **given)) == ["paper", "time-average", "envelope", "closed-form"]
    assert unit() == unit(method="envelope") == unit(symmetric=True)
    assert unit(potential=True) == unit(method="potential") < unit()
    assert unit(quadratic=True) == unit(method="quadratic") > unit(quadratic=True, symmetric=True)
    assert unit(quadratic=True, constrained=True, gradient_norm=0) == unit(method="projected", gradient_norm=0)
    assert unit(nl.SGD(1.5), potential=True) == unit(nl.SGD(1.5), method="envelope")
    relative = bounds(nl.SGD(0.5), nl.RelativeNoise(1), **given)
    assert relative["time-average"] < relative["relative"] == unit(nl.SGD(0.5), nl.RelativeNoise(1))


def test_noise_by_coordinate_and_heavy_tails():
    assert unit(noise=nl.AbsoluteNoise([0.6, 0.8])) == pytest.approx(unit())
    assert unit(noise=nl.AbsoluteNoise(1, df=3)) == unit()
    risk = {"failure_probability": 0.001}
    even, lopsided = (unit(noise=nl.AbsoluteNoise(sigma), **risk) for sigma in ([0.5] * 4, [0.1, 0.1, 0.7, 0.7]))
    assert unit(dimension=4, **risk) == pytest.approx(even)
    assert even < lopsided
    assert even < unit(**risk) < unit() / 0.001 == unit(noise=nl.AbsoluteNoise(1, df=3), **risk)


def test_the_normal_map_pays_for_its_start_and_for_another_constant():
    assert unit(nl.NormalMap(PAPER), gradient_norm=0.5) == unit(distance=2)
    assert unit(nl.NormalMap(PAPER, 0.5), gradient_norm=1) == unit(constant=0.75, distance=2)
    assert unit(nl.NormalMap(PAPER), gradient_norm=0, quadratic=True, potential=True) == unit()
    assert unit(nl.NormalMap(nl.MovingAnchor()), gradient_norm=0) == unit(nl.MovingAnchor())


@pytest.mark.parametrize("rounds", [10**4, 10**12])
def test_overflow_is_infinity(rounds):
    wild = {"noise": nl.AffineNoise(1, 30), "equilibrium_norm": 1, "rounds": rounds}
    for method in ("best", "paper", "time-average", "potential", "quadratic"):
        assert unit(nl.SGD(0.9), **wild, method=method) == math.inf
    assert unit(nl.MovingAnchor(0.5, 0.01), **wild) == unit(**wild, method="closed-form") == math.inf


def test_a_curve_follows_one_schedule():
    given = {"constant": 1, "distance": 1, "rounds": 10**6}
    rounds, values = bound_curve(nl.SGD(), UNIT, **given)
    assert (rounds[0], rounds[-1], len(rounds)) == (1, 10**6, 30)
    for index in (0, 12, 29):
        single = unit(nl.SGD(nl.LinearDecay(1e-3, 10**6)), rounds=rounds[index])
        assert single * (1 - 1e-6) <= values[index] <= single * 1.02


def test_a_certificate_gives_its_constant_and_its_facts():
    certificate = nl.certify(nl.QuadraticGame([[-0.5]], [1]))
    assert unit(constant=certificate) == pytest.approx(unit(constant=2, quadratic=True, symmetric=True))
    assert unit(constant=certificate, method="paper") == pytest.approx(unit(constant=2, method="paper"))


@pytest.mark.parametrize(
    ("A", "b", "options", "reason"),
    [
        ([[-1, -10], [0, -1]], [0, 0], {}, "refuted"),
        ([[-1, 0], [0, 0]], [1, 1], {}, "no equilibrium"),
        ([[0]], [0], {}, "Every constant"),
        ([[-1]], [-5], {"actions": nl.Box(0, 1)}, "gradient_norm"),
        ([[-1]], [1], {"shared": nl.SharedLimits([[1]], [0.5])}, "shared limits"),
    ],
)
def test_a_certificate_can_rule_a_bound_out(A, b, options, reason):
    with pytest.raises(nl.InputError, match=reason):
        unit(constant=nl.certify(nl.QuadraticGame(A, b, **options)))


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"learner": nl.SGD(2)}, "too large.* below twice the constant = 2"),
        ({"learner": nl.SGD(1.5), "method": "potential"}, "too large.* at most the constant"),
        ({"learner": nl.SGD(1.5), "gradient_norm": 1}, "too large"),
        ({"learner": nl.SGD(1), "noise": nl.RelativeNoise(1), "method": "relative"}, "too large"),
        ({"learner": nl.MovingAnchor(1.5, 0.5)}, "too large"),
        ({"learner": nl.MovingAnchor(0.1, nl.PowerSteps())}, "never fall"),
        ({"learner": nl.MovingAnchor(0.1, lambda k: 0.1 + 0.01 * np.sin(k))}, "never fall"),
        ({"learner": nl.MovingAnchor(), "method": "paper"}, "not a bound on MovingAnchor"),
        ({"learner": nl.MovingAnchor(), "gradient_norm": 1}, "NormalMap"),
        ({"method": "anchor"}, "not a bound on SGD"),
        ({"learner": nl.Optimistic(0.1)}, "No bound is proved for Optimistic"),
        ({"learner": nl.SGD([0.1, 0.2])}, "differ by player"),
        ({"learner": nl.SGD(lambda k: 0.1), "rounds": 10**12}, "every round"),
        ({"learner": nl.SGD(nl.LinearDecay(0.1, 10)), "method": "time-average"}, "step is zero"),
        ({"learner": nl.NormalMap(PAPER)}, "gradient_norm"),
        ({"learner": nl.NormalMap(PAPER, 2), "gradient_norm": 0}, "NormalMap's constant"),
        ({"learner": nl.NormalMap(PAPER), "gradient_norm": 0, "method": "quadratic"}, "normal-map"),
        ({"learner": nl.SGD(), "distance": 0}, "distance 0"),
        ({"learner": None}, "learner must be"),
        ({"noise": nl.AffineNoise(1, 1)}, "equilibrium_norm"),
        ({"noise": 1.0}, "noise must be"),
        ({"noise": nl.RelativeNoise(1), "method": "relative"}, "constant, positive step"),
        ({"learner": nl.SGD(0.1), "method": "relative"}, "RelativeNoise"),
        ({"learner": nl.SGD(0.1), "method": "closed-form"}, "PowerSteps"),
        ({"constrained": True}, "gradient_norm"),
        ({"method": "projected"}, "gradient_norm"),
        ({"gradient_norm": 1, "method": "envelope"}, "not proved under projection"),
        ({"method": "high-probability"}, "failure_probability"),
        ({"failure_probability": 1}, "below 1"),
        ({"method": "tightest"}, "no method"),
        ({"convex": True}, "takes no 'convex'"),
        ({"potential": "no"}, "True or False"),
        ({"window": 1000}, "below 1,000"),
        ({"constant": None}, "not co-coercive"),
        ({"constant": 0}, "above 0"),
        ({"distance": math.nan}, "finite"),
        ({"rounds": 0}, "at least 1"),
        ({"rounds": 10**16}, "at most"),
    ],
)
def test_a_failed_assumption_gives_its_reason_and_no_number(changes, reason):
    with pytest.raises(nl.InputError, match=reason):
        unit(**changes)


def test_payoff_feedback_has_no_bound():
    with pytest.raises(nl.InputError, match="gradient feedback"):
        unit(noise=nl.PayoffNoise(1))
