"""Published games with their equilibria. Each takes a factor for its utilities, which must not move the equilibrium."""

import jax.numpy as jnp
import numpy as np

import nashlearn as nl

# Murphy, Sherali and Soyster (1982)
COURNOT = np.array([36.932511, 41.818142, 43.706579, 42.659240, 39.178953])
# Contreras, Klusch and Krawczyk (2004)
ELECTRICITY = np.array([46.661622, 32.154030, 15.003129, 22.107190, 12.339587, 12.339587])
# Krawczyk and Uryasev (2000)
RIVER_BASIN, RIVER_PRICES = np.array([21.144796, 16.027853, 2.725963]), np.array([0.574360, 0.0])
# Harker (1991)
HARKER = np.array([5.0, 9.0])
# Ballester, Calvó-Armengol and Zenou (2006)
NETWORK = np.array([75, 82.5, 70, 70, 70, 82.5, 82.5, 70, 70, 70, 82.5]) / 9
# Braess (1968): the flow on each path
BRAESS = np.full(3, 2.0)
# Calvano, Calzolari, Denicolò and Pastorello (2020)
LOGIT = np.full(2, 1.472927)
# Facchinei and Kanzow's problem A.3, which is not monotone
A3 = np.array([-0.380466, -0.122670, -0.993228, 0.390348, 1.163854, 0.050395, 0.017577])


def cournot_profits(q):
    c, b = np.array([10.0, 8, 6, 4, 2]), np.array([1.2, 1.1, 1, 0.9, 0.8])
    return q * (5000 / q.sum()) ** (1 / 1.1) - c * q - b / (1 + b) * 5 ** (-1 / b) * q ** (1 + 1 / b)


def cournot(scale=1.0, lower=0.0, upper=None):
    return nl.Game.from_utilities(lambda q: scale * cournot_profits(q), 5, actions=nl.Box(lower, upper))


def electricity(scale=1.0):
    linear, quadratic = np.array([2, 1.75, 1, 3.25, 3, 3]), np.array([0.02, 0.0175, 0.0625, 0.0083, 0.025, 0.025])
    owns = np.repeat(np.eye(3), [1, 2, 3], axis=1)
    return nl.Game.from_utilities(
        lambda x: scale * jnp.matmul(owns, x * (378.4 - 2 * x.sum() - linear - quadratic * x)),
        [1, 2, 3],
        actions=nl.Box(0, [80, 80, 50, 55, 30, 40]),
    )


def river_basin(scale=1.0):
    c1, c2 = np.array([0.10, 0.12, 0.15]), np.array([0.01, 0.05, 0.01])
    limits = nl.SharedLimits([[3.25, 1.25, 4.125], [2.2915, 1.5625, 2.8125]], [100, 100])
    return nl.Game.from_utilities(
        lambda x: scale * x * (3 - 0.01 * x.sum() - c1 - c2 * x), 3, actions=nl.Box(0), shared=limits
    )


def harker(scale=1.0):
    utilities = [
        lambda x: scale * x[0] * (34 - x[0] - 8 / 3 * x[1]),
        lambda x: scale * x[1] * (24.25 - x[1] - 5 / 4 * x[0]),
    ]
    return nl.Game.from_utilities(utilities, 2, actions=nl.Box(0, 10), shared=nl.SharedLimits([[1, 1]], [15]))


def network_links():
    links = np.zeros((11, 11))
    links[1:6, 1:6] = links[6:, 6:] = links[0, [1, 5, 6, 10]] = links[[1, 5, 6, 10], 0] = 1
    np.fill_diagonal(links, 0)
    return links


def network(scale=1.0):
    links = network_links()
    return nl.Game.from_utilities(lambda x: scale * x * (1 - x / 2 + 0.2 * jnp.matmul(links, x)), 11, actions=nl.Box(0))


def braess(scale=1.0):
    uses = np.array([[1.0, 0, 1, 0, 0], [0, 1, 0, 1, 0], [1, 0, 0, 1, 1]])  # links 1-3, 1-4, 3-2, 4-2, 3-4
    free, slope = np.array([0.0, 50, 50, 0, 10]), np.array([10.0, 1, 1, 10, 1])
    return nl.QuadraticGame(-scale * uses * slope @ uses.T, -scale * uses @ free, [3], actions=nl.Simplex(6))


def logit(scale=1.0, lower=1.0, upper=None):
    def profits(p):
        weight = jnp.exp((2 - p) / 0.25)
        return scale * (p - 1) * weight / (1 + weight.sum())

    return nl.Game.from_utilities(profits, 2, actions=nl.Box(lower, upper))


def a3(scale=1.0):
    M = np.array(
        [
            [20, 5, 3, -6, 10, 11, 20],
            [5, 5, -5, 10, -4, -17, 9],
            [3, -5, 15, 15, 8, -22, 21],
            [20, 1, -3, 11, -1, 12, 1],
            [10, -4, 8, -1, 9, 16, 21],
            [10, -2, 22, 12, 16, 48, 39],
            [9, 19, 21, -4, 20, 39, 53],
        ]
    )
    return nl.QuadraticGame(-scale * M, -scale * np.array([1, -1, 1, 1, 0, -1, 2]), [3, 2, 2], actions=nl.Box(-10, 10))
