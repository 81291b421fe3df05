"""The equilibrium nearest to the end of each replica."""

import functools
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.equilibria.jacobian import effort, require_derivatives
from nashlearn.equilibria.newton import WORK
from nashlearn.equilibria.quadratic import EquilibriumSet
from nashlearn.equilibria.search import EquilibriumSearch, Found
from nashlearn.equilibria.solution import Solution, as_solution, solved_from
from nashlearn.games.game import MEAN_SAMPLES, Game
from nashlearn.numerics.sizes import DENSE_JACOBIAN_LIMIT

TOLERANCE = 1e-6  # far below what an outcome asks, and within reach of a game that computes in float32
LARGEST = 200_000  # coordinates, times the effort of a gradient, up to which an equilibrium is sought
SAME = 1e-4  # of each player's scale: two equilibria that are closer are one
MOST_SOLVES = 64
SOLVED_NUMBERS = 20_000  # coordinates, over all further solves
REPEATS = 2  # further solves that find nothing new, after which it stops
RESAMPLED = 64  # times the usual sample, from which the mean of a random game is corrected


@dataclass(frozen=True)
class Unsolved:
    reason: str
    hopeless: bool = False  # no equilibrium exists, or the actions run away


class Nearest:
    """Equilibria found from the start and from the replicas' last actions, and which each replica is nearest to."""

    def __init__(self, solver: EquilibriumSearch, solution: Solution, ends: Floats) -> None:
        self.solver = solver
        self.solution = solution
        self.ends = ends
        self.equilibria = [solution.found]
        self.choice = np.zeros(len(ends), int)
        self.settled = np.ones(len(ends), bool)  # false for a replica that may have a nearer one, which was not sought

    @property
    def first(self) -> Found:
        return self.equilibria[0]

    def look_for_others(self, scale: Floats) -> None:
        """Solve again from the replica that is farthest from all equilibria so far, until nothing new turns up."""
        if self._known and not self._known.dimension:
            return
        game = self.solver.game
        affordable = int(SOLVED_NUMBERS / (game.dimension * effort(game)))
        repeats_left = REPEATS if game.dimension <= DENSE_JACOBIAN_LIMIT else 1
        least = np.linalg.norm((self.ends - self.first.actions) / scale, axis=1)
        tried = least <= SAME
        for _ in range(int(np.clip(affordable, REPEATS, MOST_SOLVES))):
            if tried.all() or not repeats_left:
                break
            end = self.ends[np.where(tried, 0.0, least).argmax()]
            tried |= (self.ends == end).all(axis=1)
            found = self._new_equilibrium(end, scale)
            if found is None:
                repeats_left -= 1
                continue
            distances = np.linalg.norm((self.ends - found.actions) / scale, axis=1)
            self.choice[distances < least] = len(self.equilibria)
            self.equilibria.append(found)
            least = np.minimum(least, distances)
            tried |= least <= SAME
        else:
            self.settled = tried if repeats_left else self.settled
        chosen, self.choice = np.unique(self.choice, return_inverse=True)
        self.equilibria = [self.equilibria[each] for each in chosen]

    def _new_equilibrium(self, start: Floats, scale: Floats) -> Found | None:
        known = np.array([each.actions for each in self.equilibria])

        def is_known(x: Floats) -> bool:
            return bool((abs(x - known) <= SAME * scale).all(axis=1).any())

        try:
            found = self.solver.once(start, unless=is_known)
        except InputError:
            return None
        return None if found is None or found.reason else found

    @functools.cached_property
    def targets(self) -> Floats:
        """One row for each equilibrium."""
        actions = np.array([found.actions for found in self.equilibria])
        return actions + self._sampling_error if self.solver.game.sampled else actions

    @functools.cached_property
    def form_a_continuum(self) -> bool:
        if self._known:
            return self._known.dimension > 0
        return self.solver.has_neighbour(self.first)

    def distances(self) -> Floats:
        """In the game's own units."""
        found = np.linalg.norm(self.ends - self.targets[self.choice], axis=1)
        known = self._known if found.max() > 0 else None
        if not known or not known.dimension:
            return found
        count = len(found) if known.is_flat else MOST_SOLVES
        found[:count] = np.minimum(found[:count], [np.linalg.norm(x - known.nearest(x)) for x in self.ends[:count]])
        return found

    @property
    def _known(self) -> EquilibriumSet | None:
        return self.solution.equilibria if self.solver.game.dimension <= DENSE_JACOBIAN_LIMIT else None

    @property
    def _sampling_error(self) -> Floats:
        """A long run sees more samples than stand in for the mean, so those are corrected by a larger sample."""
        game, x = self.solver.game, self.first.actions
        corrected = _Tilted(game, sampling_tilt(game, x))
        better = EquilibriumSearch(corrected, TOLERANCE).stationary_near(x)
        return np.zeros_like(x) if better is None else better - x


def nearest_equilibria(game: Game, ends: Floats, start: Floats) -> Nearest | Unsolved:
    if game.black_box:
        return Unsolved("A black box cannot be solved.")
    if game.dimension * effort(game) > LARGEST:
        return Unsolved("The game is too large to solve on the side.")
    try:
        require_derivatives(game)
        solver = EquilibriumSearch(game, TOLERANCE, WORK / 4)
        solution = solved_from(game, start)
        if not solution.converged and not game.sampled:
            solution = as_solution(game, solver.run(ends[0]), TOLERANCE)
    except InputError:
        return Unsolved("The game has no derivatives to solve it with.")
    if solution.converged:
        return Nearest(solver, solution, ends)
    if solution.found.hopeless:
        return Unsolved(str(solution.reason), hopeless=True)
    return Unsolved("No equilibrium was found.")


def sampling_tilt(game: Game, x: Floats) -> Floats:
    """What a far larger sample adds to the gradient of a random game that has no mean."""
    return np.asarray(_resampled(game, x)) - game.gradient(x)


class _Tilted(Game):
    """A game with a constant added to its expected gradient."""

    game: Game
    tilt: Floats

    def __init__(self, game: Game, tilt: Floats) -> None:
        self.assign(game=game, tilt=tilt, space=game.space, shared=game.shared, constant=None, mean=None, random=False)

    def draw_field(self, x: Array, key: Array | None) -> Array:
        return self.game.field(x) + self.tilt


@jax.jit
def _resampled(game: Game, x: Array) -> Array:
    keys = jax.random.split(jax.random.key(2, impl="threefry2x32"), (MEAN_SAMPLES, RESAMPLED))
    draw = jax.vmap(game.draw_field, in_axes=(None, 0))
    total, _ = jax.lax.scan(lambda total, some: (total + draw(x, some).mean(axis=0), None), jnp.zeros_like(x), keys)
    return total / len(keys)
