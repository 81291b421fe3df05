"""A short pilot run without noise. It finds where play is heading, how long that takes, and how steep the way is."""

import math
from dataclasses import dataclass

import jax
import numpy as np
from jax import Array

from nashlearn.core.checks import Floats
from nashlearn.games.game import Game
from nashlearn.games.scales import length

DRAWS = 32
NUDGE = 1e-6  # of the action's size, in finite differences
BOLDEST = 0.6  # step * slope, above which a trial move is taken back


class Oracle:
    """The game's gradient and projection in NumPy, counting the rounds' worth of feedback that they take.

    A random game with no known mean is replaced by the mean of a few fixed draws, which no run uses.
    """

    def __init__(self, game: Game) -> None:
        self.game = jax.device_put(game)
        self.bounds = game.space.bounds() if game.space.constrained and game.space.is_box else None
        self.price = DRAWS if game.sampled else 1
        self.spent = 0

    def gradient(self, x: Floats) -> Floats:
        if self.game.sampled:
            return self.draws(x).mean(axis=0)
        self.spent += 1
        return self.game.gradient(x)

    def draws(self, x: Floats) -> Floats:
        self.spent += DRAWS
        return np.asarray(_draws(self.game, x.copy()))

    def project(self, x: Floats) -> Floats:
        if self.bounds:
            return np.clip(x, *self.bounds)
        return self.game.space.nearest(x) if self.game.space.constrained else x


@jax.jit
def _draws(game: Game, x: Array) -> Array:
    keys = jax.random.split(jax.random.key(2, impl="threefry2x32"), DRAWS)
    return jax.lax.map(lambda key: game.draw_field(x, key), keys)


@dataclass(frozen=True)
class Pilot:
    """Time is the sum of the steps that gradient play would need to come as far."""

    start: Floats
    x: Floats  # the last action
    v: Floats  # the gradient there
    step: float
    times: Floats  # of the start and of each move's end
    residuals: Floats  # at those times
    slopes: Floats  # |change in v| / |change in x| along each move
    arrived: bool  # whether the residual fell to the goal
    rotates: bool  # whether some move met rotation that a plain step of its size would not have damped

    def decays(self, highest: float, lowest: float) -> list[tuple[float, float]]:
        """(rate, size) of exponentials that together cover the residual's fall, from the slowest to the fastest."""
        logs = np.log(np.maximum(np.maximum.accumulate(self.residuals[::-1])[::-1], lowest))
        found: list[tuple[float, float]] = []
        end, rate = len(self.times) - 1, 0.0
        while end:
            begin = int(np.searchsorted(self.times, self.times[end] / 2, side="right")) - 1
            rate = max(rate, (logs[begin] - logs[end]) / (self.times[end] - self.times[begin]), 0.5 / self.times[end])
            if (excess := logs[end] + rate * self.times[end] - math.log(highest)) >= 0:  # one covers all the rest
                fall = max(math.log(highest) - logs[end], 0.5)
                # After a plateau the fall is sudden, so coming a little short would lose nearly all of it.
                return [*found, ((min(fall, 3) if excess > fall / 2 else fall) / self.times[end], highest)]
            found.append((rate, math.exp(logs[end] + rate * self.times[end])))
            end = begin
        return found


def fly(oracle: Oracle, x: Floats, v: Floats, goal: float, budget: int) -> Pilot:
    """Extragradient with steps that follow the local slope, until the residual is `goal` or the budget is spent."""
    start, size = x, length(x) or 1.0
    step, growth, rotates = NUDGE * size / (length(v) or 1.0), 0.1 / NUDGE, False
    times, residuals, slopes = [0.0], [length(oracle.project(x + step * v) - x) / step], []
    goal, limit = max(goal, 1e-7 * residuals[0]), oracle.spent + budget - 2 * oracle.price
    while residuals[-1] > goal and oracle.spent <= limit and step * length(v) < 1e12 * size:
        ahead = oracle.project(x + step * v)
        seen = oracle.gradient(ahead)
        move, change = ahead - x, seen - v
        slope = length(change) / (length(move) or 1.0)
        if not step * slope <= BOLDEST:  # also where the gradient is undefined
            step = 0.8 * BOLDEST / slope if step * slope < 4 else step / 8
            continue
        after = oracle.project(x + step * seen)
        v_after = oracle.gradient(after)
        if not np.isfinite(v_after).all():
            step /= 8
            continue
        x, v = after, v_after
        damping = max(-float(np.einsum("i,i", change, move)), 0.0) / (length(move) or 1.0) ** 2
        rotates |= damping < step * slope**2 / 2 and step * slope > BOLDEST / 2
        times.append(times[-1] + step * (1 - 0.85 * step * damping))  # looking ahead slows a damped move this much
        residuals.append(length(oracle.project(x + step * v) - x) / step)
        slopes.append(slope)
        step, growth = min(growth * step, 0.8 * BOLDEST / slope if slope else math.inf), 2.0
    arrived = residuals[-1] <= goal
    return Pilot(start, x, v, step, np.array(times), np.array(residuals), np.array(slopes), arrived, rotates)
