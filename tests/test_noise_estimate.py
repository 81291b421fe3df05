import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nashlearn as nl
from nashlearn.analysis.noise_estimate import estimate_noise


def one_noisy_direction(scale=1.0):
    """E|M|^2 = scale^2 (1 + 4 x[0]^2) in 25 dimensions, where a random direction sees a 25th of the growth."""

    def gradient(x, key):
        z = jax.random.normal(key, (26,))
        return scale * (1 - x + z[1:] / 5 + 2 * z[0] * x * (np.arange(25) == 0))

    return nl.Game.from_gradient(gradient, 25, mean=nl.QuadraticGame(-scale * np.eye(25), scale))


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_it_finds_the_noisiest_direction(scale):
    found = estimate_noise(one_noisy_direction(scale))
    # A squared normal has a relative standard error of sqrt(2 / 2000); the estimate adds three, and may be three off.
    assert 4 <= (found.noise.sigma1 / scale) ** 2 <= 4 * (1 + 6 * np.sqrt(2 / 2000))
    assert 1 <= (found.noise.sigma0 / scale) ** 2 <= 2
    assert found.basis == "sampled"
    assert "sampled" in repr(found)


def test_steady_noise_has_no_growth_and_added_noise_counts():
    game = nl.Game.from_gradient(lambda x, key: 3 - x + jax.random.normal(key, (4,)), 4, actions=nl.Box(0, 1))
    alone, together = estimate_noise(game), estimate_noise(game, nl.AffineNoise(3, 0.5))
    assert alone.noise.sigma1 == 0
    assert 4 <= alone.noise.sigma0**2 <= 4 + 6 * np.sqrt(8 / 2000)
    assert together.noise.sigma0**2 == pytest.approx(alone.noise.sigma0**2 + 9)
    assert together.noise.sigma1 == pytest.approx(0.5)
    assert ((alone.points >= 0) & (alone.points <= 1)).all()
    assert estimate_noise(game).noise.sigma0 == alone.noise.sigma0 != estimate_noise(game, seed=1).noise.sigma0


def test_its_bound_lies_above_a_run():
    game, learner = one_noisy_direction(), nl.SGD(nl.PowerSteps(0.1, 2 / 3, 4))
    noise = estimate_noise(game).noise
    limit = nl.bound(learner, noise, constant=1, distance=5, equilibrium_norm=5, rounds=2000)
    assert nl.learn(game, learner, rounds=2000, replicas=8).mean().high[-1] < limit < 25


def test_refusals():
    with pytest.raises(nl.InputError, match="random game"):
        estimate_noise(nl.QuadraticGame([[-1]], [0]))
    game = nl.Game.from_gradient(lambda x, key: jax.random.normal(key) - jnp.log(x), 1)
    with pytest.raises(nl.InputError, match="smaller radius"):
        estimate_noise(game, x0=2, radius=5)
    with pytest.raises(nl.InputError, match="samples"):
        estimate_noise(game, x0=2, samples=1)
