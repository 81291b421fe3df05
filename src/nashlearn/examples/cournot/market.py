import jax.numpy as jnp
import numpy as np

import nashlearn as nl

unit_cost = np.array([10.0, 8.0, 6.0, 4.0, 2.0])
elasticity = np.array([1.2, 1.1, 1.0, 0.9, 0.8])  # of each firm's supply


def profits(output: jnp.ndarray) -> jnp.ndarray:
    price = (5000 / jnp.sum(output)) ** (1 / 1.1)
    rising_cost = elasticity / (1 + elasticity) * 5 ** (-1 / elasticity) * output ** (1 + 1 / elasticity)
    return output * (price - unit_cost) - rising_cost


game = nl.Game.from_utilities(
    profits, sizes=[1] * 5, actions=nl.Box(10, 100), names=[f"firm {number}" for number in range(1, 6)]
)
