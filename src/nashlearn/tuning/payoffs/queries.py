"""Plays of a game that show nothing but payoffs, with random numbers that no run shares."""

import numpy as np

from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.games.probes import cycle_length
from nashlearn.numerics.vectors import rms
from nashlearn.tuning.budget import ROUNDS_PER_QUERY
from nashlearn.tuning.feasible import FeasibleSet
from nashlearn.tuning.payoffs.pairs import Estimate, OppositePlays
from nashlearn.tuning.units import Units

# How the budget is cut into estimates of the gradient; by trial.
ESTIMATES = 48  # if the budget allows
FEWEST_ESTIMATES = 6  # with fewer there is no pilot
RANDOM_ESTIMATES = 10  # where the budget has no room for orthogonal cycles
LONGEST_ESTIMATE = 512  # an estimate need not take more plays than this, or than one cycle


class CountedPlays:
    """A game with a budget of plays.

    Attributes:
        budget: The plays that may be spent in all.
        spent: Those that have been.
        orthogonal: Whether estimates take orthogonal cycles of probes, and not random ones.
        least_batch: The fewest plays in an estimate of the gradient.
        noisy_batch: The plays in an estimate under noise.
        random: The source of all random numbers of the pilot.
    """

    def __init__(self, game: Game, feedback: Feedback, rounds: int, seed: int) -> None:
        self.game = game
        self.feasible = FeasibleSet(game.space)

        cycle = cycle_length(game.dimension)
        self.budget = min(rounds // ROUNDS_PER_QUERY, ESTIMATES * max(cycle, LONGEST_ESTIMATE))
        self.spent = 0
        self.orthogonal = self.budget >= FEWEST_ESTIMATES * cycle
        random_pairs = max(1, self.budget // (2 * RANDOM_ESTIMATES))
        self.least_batch = cycle if self.orthogonal else 2 * random_pairs
        self.noisy_batch = self.least_batch * max(1, self.budget // (ESTIMATES * self.least_batch))

        self.random = np.random.default_rng(seed)
        self._pairs = OppositePlays(game, feedback, self.random, orthogonal=self.orthogonal)

    @property
    def left(self) -> int:
        return self.budget - self.spent

    def estimate(self, x: Floats, radii: Floats, plays: int) -> Estimate:
        """From opposite probes around x, with a radius for each coordinate."""
        return self._play(x, radii, np.zeros(len(x)), plays)

    def pair(self, x: Floats, move: Floats) -> Estimate:
        """From one play each of x + move and x - move, which must be feasible."""
        return self._play(x, np.zeros(len(x)), move, plays=2)

    def repeat(self, x: Floats, plays: int = 2) -> Estimate:
        """From plays of x itself."""
        return self.estimate(x, np.zeros(len(x)), plays)

    def require_finite(self, estimate: Estimate, where: str) -> None:
        undefined = np.flatnonzero(~np.isfinite(estimate.level))
        if undefined.size:
            player = self.game.players.label(int(undefined[0]))
            raise InputError(
                f"The payoff of {player} is not a finite number {where}. Choose an x0, "
                "or action sets, where every payoff is defined."
            )

    def _play(self, x: Floats, radii: Floats, offset: Floats, plays: int) -> Estimate:
        self.spent += plays
        return self._pairs.play(x, radii, offset, plays // 2)


class RescaledPlays:
    """Plays in coordinates y = x / lengths, with payoffs in which one step and one radius suit all players.

    Attributes:
        batch: The plays in each estimate.
        size: That of a typical coordinate.
        payoff_scale: What multiplies each player's payoff.
    """

    def __init__(self, plays: CountedPlays, units: Units, batch: int) -> None:
        self.plays = plays
        self.units = units
        self.batch = batch
        self.size = rms(units.sizes / units.lengths)
        self.payoff_scale = (units.steps / units.lengths**2)[plays.game.players.starts]

    def project(self, y: Floats) -> Floats:
        return self.plays.feasible.project(y * self.units.lengths) / self.units.lengths

    def estimate(self, y: Floats, radius: float) -> Estimate:
        lengths = self.units.lengths
        found = self.plays.estimate(y * lengths, radius * lengths, self.batch)
        return Estimate(
            centre=found.centre / lengths,
            gradient=found.gradient * self.units.steps / lengths,
            change=found.change * self.payoff_scale,
            level=found.level * self.payoff_scale,
        )
