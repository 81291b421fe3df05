"""Sets and noise as a user would write them: only fields, and the one method that defines each."""

import jax
import jax.numpy as jnp

import nashlearn as nl


class Ellipsoid(nl.ActionSet):
    """|x / axes| <= 1. The projection bisects for its multiplier, so JAX's derivative of it is wrong."""

    axes: list[float]

    def project(self, points):
        squares = self.axes**2

        def pulled_in(multiplier):
            return points * squares / (squares + multiplier[:, None])

        def halve(_, bracket):
            low, high = bracket
            middle = (low + high) / 2
            outside = (pulled_in(middle) ** 2 / squares).sum(axis=1) > 1
            return jnp.where(outside, middle, low), jnp.where(outside, high, middle)

        enough = jnp.linalg.norm(points * self.axes, axis=1)
        low, _ = jax.lax.fori_loop(0, 56, halve, (0 * enough, enough))
        return pulled_in(low)


class HalfSpace(nl.ActionSet, name="half-space"):
    """normal . x <= offset."""

    normal: list[float]
    offset: float

    def project(self, points):
        excess = jnp.maximum((points * self.normal).sum(axis=1) - self.offset, 0)
        return points - (excess / (self.normal**2).sum(axis=1))[:, None] * self.normal


class Disc(nl.ActionSet):
    """Length at most 1, and coordinates that add up to 0: a set with no inside, and no fields."""

    def project(self, points):
        centred = points - points.mean(axis=1, keepdims=True)
        return centred / jnp.maximum(jnp.linalg.norm(centred, axis=1, keepdims=True), 1)


class Polytope(nl.ActionSet):
    """A x <= b, by Hildreth's iteration. The farther away a point is, the more passes it needs."""

    A: list[list[float]]
    b: list[float]

    def project(self, points):
        def one_pass(_, x_and_prices):
            x, prices = x_and_prices
            for side in range(self.b.shape[1]):
                normal = self.A[:, side]
                excess = ((normal * x).sum(axis=1) - self.b[:, side]) / (normal**2).sum(axis=1)
                change = jnp.maximum(excess, -prices[:, side])
                x = x - change[:, None] * normal
                prices = prices.at[:, side].add(change)
            return x, prices

        return jax.lax.fori_loop(0, 300, one_pass, (points, jnp.zeros_like(self.b)))[0]


class DoublyStochastic(nl.ActionSet):
    """3 x 3 matrices whose rows and columns add up to 1, by Dykstra's iteration. It is flat only to its tolerance."""

    def project(self, points):
        def one_pass(carry):
            x, correction, _, passes = carry
            balanced = x - x.mean(1, keepdims=True) - x.mean(2, keepdims=True) + x.mean((1, 2), keepdims=True) + 1 / 3
            clipped = jnp.maximum(balanced + correction, 0)
            change = jnp.nanmax(abs(clipped - balanced) + abs(clipped - x))
            return clipped, correction + balanced - clipped, change, passes + 1

        def unfinished(carry):
            _, _, change, passes = carry
            return (change > 1e-10) & (passes < 100_000)

        matrices = points.reshape(-1, 3, 3)
        return jax.lax.while_loop(unfinished, one_pass, (matrices, 0 * matrices, jnp.inf, 0))[0].reshape(points.shape)


class Shifted(nl.Ball):
    """None of the ball's closed forms holds for it."""

    centre: list[float]

    def project(self, points):
        return self.centre + super().project(points - self.centre)


class CommonShock(nl.Feedback):
    """One shock strikes every coordinate alike."""

    sigma: float

    def draws(self, game):
        return 1

    def observe(self, game, x, normals, key):
        return game.draw_field(x, key) + self.sigma * normals[0]

    def variance(self, game, x, v):
        return game.dimension * self.sigma**2


class MeterNoise(nl.GradientNoise):
    floor: float
    share: float

    def terms(self):
        return self.floor**2, None, self.share**2
