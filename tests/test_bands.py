import numpy as np
import pytest
from scipy import stats

import nashlearn as nl
from nashlearn.engine.statistics import estimate, estimate_curve, fit_rate, paired_ratio

GAME = nl.QuadraticGame([[-1, 1], [-1, -1]], 0)
TRIALS = 1000


def misses_rarely(low, high, truth):
    """A band that is withheld does not miss. The misses must be compatible with a rate of 8%."""
    misses = int(((truth < low) | (truth > high)).sum())
    return stats.binomtest(misses, len(low), 0.08, alternative="greater").pvalue > 1e-3


@pytest.mark.parametrize("replicas", [8, 64, 512])
@pytest.mark.parametrize("spread", [0.3, 1, 2, 3, 6])
def test_a_band_covers_a_lognormal_mean_or_is_withheld(spread, replicas):
    values = np.exp(spread * np.random.default_rng(0).normal(size=(replicas, TRIALS)) - spread**2 / 2)
    band = estimate(values)
    assert misses_rarely(band.low, band.high, 1)
    mirrored = estimate(-values)
    assert replicas < 16 or misses_rarely(mirrored.low, mirrored.high, -1)


@pytest.mark.parametrize("replicas", [64, 100, 1000])
@pytest.mark.parametrize("coordinates", [1, 2, 30])
def test_squares_of_gaussians_keep_a_narrow_band(coordinates, replicas):
    band = estimate(np.random.default_rng(0).chisquare(coordinates, (replicas, TRIALS)))
    assert band.withheld.sum() <= 2 and misses_rarely(band.low, band.high, coordinates)
    assert np.nanmedian((band.high - band.low) / band.standard_error) < 1.4 * 2 * 1.96


def test_replicas_that_rest_on_a_limit_leave_the_band():
    band = estimate(np.maximum(np.random.default_rng(0).normal(size=(256, TRIALS)) - 1, 0) ** 2)
    assert band.withheld.mean() < 0.02 and misses_rarely(band.low, band.high, 2 * stats.norm.sf(1) - stats.norm.pdf(1))


@pytest.mark.parametrize("rounds", [30, 150, 1000])
def test_intervals_under_relative_noise_against_exact_moments(rounds):
    settings = {"noise": nl.RelativeNoise(1), "x0": 1, "rounds": rounds}
    steps = 0.1, 0.05
    own, other = (nl.learn(GAME, nl.SGD(step), **settings, replicas=64 * 200) for step in steps)
    shrink, rival = ((1 - step) ** 2 + 3 * step**2 for step in steps)
    exact = 4 * shrink**own.rounds
    runs, rivals = (each.squared_residual.reshape(200, 64, -1) for each in (own, other))
    bands = np.array([estimate_curve(run) for run in runs])
    assert misses_rarely(bands[:, 1, -1], bands[:, 2, -1], exact[-1])
    slopes = np.array([(rate.low, rate.high) for rate in (fit_rate(own.rounds, run) for run in runs)])
    assert misses_rarely(*slopes.T, fit_rate(own.rounds, exact[None]).slope)
    ratios = np.array([paired_ratio(a[:, -1], b[:, -1]) for a, b in zip(runs, rivals, strict=True)])
    assert misses_rarely(ratios[:, 1], ratios[:, 2], (shrink / rival) ** rounds)
    assert rounds > 30 or not np.isnan(bands[:, 2, -1]).any()


@pytest.mark.parametrize("noise", [nl.RelativeNoise(2), nl.AbsoluteNoise(1, df=3)])
def test_a_withheld_band_is_explained_and_ranks_nothing(noise, tmp_path):
    found = nl.compare(GAME, {"long": nl.SGD(0.1), "short": nl.SGD(0.05)}, noise, x0=1, rounds=200)
    found["long"].save(tmp_path / "long.nc")
    for result in (found["long"], nl.load(tmp_path / "long.nc")):
        assert np.isnan([result.mean().low[-1], result.mean().high[-1], result.rate().high]).all()
        assert "Rare paths" in result.summary()["band"]
    assert sorted(found.table.verdict) == ["best", "undecided"] and "Rare paths" in repr(found)
    assert "nan" not in repr(found)


def test_replicas_that_all_reach_rounding_error_do_not_get_their_band_back():
    game = nl.QuadraticGame([[-1]], 1)  # the mean square stays as it is, while almost every path reaches x = 1
    result = nl.learn(game, nl.SGD(0.5), nl.RelativeNoise(3), rounds=1000, replicas=64)
    assert not result.squared_residual[:, -1].any() and result.mean().withheld[-1]
