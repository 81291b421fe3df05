"""Check that an action set is a closed convex set, and that all it says of itself agrees with its projection."""

import jax
import numpy as np
from jax import Array

from nashlearn.compiler.vectorise import across_replicas
from nashlearn.contracts.promises import Broken, promise
from nashlearn.core.arrays import in_float64
from nashlearn.core.checks import whole
from nashlearn.core.errors import InputError
from nashlearn.core.types import Booleans, Floats
from nashlearn.games.players import Players
from nashlearn.games.probes import probe
from nashlearn.games.sets.action_set import ActionSet
from nashlearn.games.sets.budget import Budget
from nashlearn.games.space import ActionSpace

DISTANCES = (0.01, 0.3, 1.0, 3.0, 100.0)  # of the trial points from the set, in multiples of its size
POINTS = 8  # at each distance
TOLERANCE = 1e-8  # of a point's size: far above rounding, and below what a solver or a run would notice
DIFFERENCE_TOLERANCE = 1e-4  # for what is measured by differences or by bisection
PROBE_RADII = (1e-3, 10.0)  # in multiples of the set's size: one that fits, and one that must be narrowed


@in_float64
def check_action_set(action_set: ActionSet, size: int, *, players: int | None = None, seed: int = 0) -> None:
    r"""Check that a set keeps the promises of `ActionSet`. Run it on a subclass of your own.

    It projects random points, near and far, and takes a few seconds. The promises are:

    1. `stack` gives each field one row for each player.
    2. `project` compiles, and gives finite float64 points of the same shape.
    3. A projected point stays where it is.
    4. $\langle y - \Pi(y), x - \Pi(y) \rangle \le 0$ for feasible $x$: it is the nearest point of a convex set.
    5. Each row is projected alone, and a NaN is not hidden.
    6. The engine's compiled form of the projection gives the same points.
    7. Every other method and flag, from `inside` to `fit_probes`, agrees with the projection.

    Args:
        action_set: The set, with values for its fields.
        size: A player's number of coordinates.
        players: How many share the set. Give it if a field has one value for each. The default differs from `size`,
            which exposes a field that is broadcast along the wrong axis.
        seed: Of the points.

    Raises:
        ContractError: For the first promise that is broken. The message names it, and shows the point.
        InputError: If the set is empty, or its fields do not fit the size.

    Examples:
        >>> class Shares(nl.ActionSet):
        ...     def project(self, points):
        ...         positive = jnp.maximum(points, 1e-12)
        ...         return positive / positive.sum(axis=1, keepdims=True)
        >>> nl.check_action_set(Shares(), size=3)  # doctest: +ELLIPSIS
        Traceback (most recent call last):
        nashlearn.core.errors.ContractError: Shares breaks the promise that project gives the nearest point ...
    """
    if not isinstance(action_set, ActionSet):
        raise InputError(f"check_action_set takes an action set, such as Ball(1), not {action_set!r}.")
    size = whole(size, "size", at_least=1)
    if players is None:
        players = 2 if size == 3 else 3
    rows = whole(players, "players", at_least=1)
    sets = action_set.stack(rows, size)
    sets.check(lambda row: f"player {row}")

    with promise(action_set, "stack gives each field one row for each player"):
        _check_rows_of_fields(sets, rows)
    with promise(action_set, "project compiles, and gives finite points of the same shape"):
        trial = _Trial(action_set, sets, (rows, size), np.random.default_rng(seed))
    for wording, check in PROMISES.items():
        with promise(action_set, wording), np.errstate(invalid="ignore"):  # bounds and reaches may be infinite
            check(trial)


class _Trial:
    """Points around the stacked sets, and their projections. Both have shape (count, rows, size)."""

    def __init__(self, given: ActionSet, sets: ActionSet, shape: tuple[int, int], random: np.random.Generator) -> None:
        self.given = given
        self.sets = sets
        self.random = random
        self.rows, self.size = shape
        result = jax.eval_shape(lambda sets, points: sets.project(points), sets, np.zeros(shape))
        if result.shape != shape or result.dtype != np.float64:
            raise Broken(f"for shape {shape} it gives {result.dtype} of shape {result.shape}.")

        origin = sets.nearest(np.zeros(shape))
        _require(np.isfinite(origin), "it projects {} to {}", np.zeros(shape), origin)
        outline = sets.outline(self.size)
        widths = np.nan_to_num(outline.upper - outline.lower, posinf=0.0)
        self.scale = float(max(widths.max(), abs(origin).max())) or 1.0
        distances = self.scale * np.repeat(DISTANCES, POINTS)[:, None, None]
        self.points = origin + distances * random.standard_normal((len(distances), *shape))
        self.nearest = sets.nearest(self.points)
        _require(np.isfinite(self.nearest), "it projects {} to {}", self.points, self.nearest)

    @property
    def representatives(self) -> range:
        """The index of one point at each distance."""
        return range(0, len(self.points), POINTS)

    def space(self) -> ActionSpace:
        """The sets as a game holds them."""
        return ActionSpace.of(Players([self.size] * self.rows), self.given)

    def slack(self, points: Floats) -> Floats:
        """How far rounding may move each of these points."""
        return TOLERANCE * np.maximum(abs(points).max(axis=-1, keepdims=True), self.scale)

    def require_feasible(self, points: Floats, what: str) -> None:
        points = np.broadcast_to(points, (*np.shape(points)[:-2], self.rows, self.size))
        nearest = self.sets.nearest(points)
        _require(abs(nearest - points) <= self.slack(points), what + " {} is projected to {}", points, nearest)

    def require_projections(self, others: Floats, how: str) -> None:
        """Whether another way to project the points gives the same."""
        same = abs(others - self.nearest) <= self.slack(self.points)
        _require(same, "{} is projected to {}, but " + how + " to {}", self.points, self.nearest, others)


def _require(holds: Booleans, case: str, *arrays: Floats) -> None:
    """Raise the first case that does not hold. The last axis runs over what is shown of each array."""
    if holds.all():
        return
    index = tuple(np.argwhere(~holds)[0][:-1])
    shown = [np.broadcast_to(array, (*holds.shape[:-1], array.shape[-1]))[index] for array in arrays]
    texts = [np.array2string(each.squeeze(), precision=6, threshold=12, separator=", ") for each in shown]
    raise Broken(case.format(*texts) + ".")


def _check_rows_of_fields(sets: ActionSet, rows: int) -> None:
    for leaf in jax.tree.leaves(sets):
        if np.shape(leaf)[:1] != (rows,):
            raise Broken(f"for {rows} players, a field has shape {np.shape(leaf)}.")


def _check_idempotent(trial: _Trial) -> None:
    trial.require_feasible(trial.nearest, "the projected point")


def _check_nearest(trial: _Trial) -> None:
    normals = trial.points - trial.nearest
    for feasible in trial.nearest:
        moves = feasible - trial.nearest
        products = (normals * moves).sum(axis=-1, keepdims=True)
        lengths = (abs(normals) + abs(moves)).sum(axis=-1, keepdims=True)
        case = "{} is projected to {}, but comes nearer on the way from there to the feasible {}"
        _require(products <= trial.slack(trial.points) * lengths, case, trial.points, trial.nearest, feasible)


def _check_rows(trial: _Trial) -> None:
    last_row = jax.tree.map(lambda field: field[-1:], trial.sets)
    others = trial.nearest.copy()
    others[:, -1:] = last_row.nearest(trial.points[:, -1:])
    trial.require_projections(others, "alone")


def _check_nan(trial: _Trial) -> None:
    points = trial.points.copy()
    points[:, 0, 0] = np.nan
    nearest = trial.sets.nearest(points)
    shows = np.asarray(np.isnan(nearest[:, :1]).any(axis=-1, keepdims=True))
    _require(shows, "it projects {} to {}", points[:, :1], nearest[:, :1])
    nearest[:, 0] = trial.nearest[:, 0]
    trial.require_projections(nearest, "beside another player's NaN")


@jax.jit
def _project_as_engine(space: ActionSpace, columns: Array) -> Array:
    return across_replicas(ActionSpace.project, space, columns)


def _check_engine(trial: _Trial) -> None:
    columns = trial.points.reshape(len(trial.points), -1).T.copy()
    projected = np.asarray(_project_as_engine(trial.space(), columns))
    trial.require_projections(projected.T.reshape(trial.points.shape), "in a run")


def _check_inside(trial: _Trial) -> None:
    trial.require_feasible(trial.sets.inside(trial.size), "its point")


def _check_bounds(trial: _Trial) -> None:
    slack = trial.slack(trial.points)
    for lower, upper in (trial.sets.bounds(trial.size), trial.sets.limits(trial.size)):
        within = (lower - slack <= trial.nearest) & (trial.nearest <= upper + slack)
        _require(within, "the feasible {} is not between {} and {}", trial.nearest, lower, upper)


def _check_flags(trial: _Trial) -> None:
    sets = trial.sets
    if sets.is_box:
        trial.require_projections(np.clip(trial.points, *sets.bounds(trial.size)), "as a box")
    if sets.fixed_total:
        budget = Budget(*sets.limits(trial.size), total=trial.nearest[0].sum(axis=1))
        trial.require_projections(budget.nearest(trial.points), "under its limits and a total")
    if sets.strictly_convex:
        for first, second in zip(trial.nearest, trial.nearest[::-1], strict=True):
            is_deep = sets.depth((first + second) / 2)[:, None] > 0
            coincide = (abs(first - second) <= DIFFERENCE_TOLERANCE * trial.scale).all(axis=1, keepdims=True)
            _require(is_deep | coincide, "midway between {} and {} its depth is not positive", first, second)


def _check_depth(trial: _Trial) -> None:
    for index in trial.representatives:
        points = trial.points[index]
        depth = trial.sets.depth(points)[:, None]
        distance = np.linalg.norm(points - trial.nearest[index], axis=1, keepdims=True)
        agrees = abs(np.minimum(depth, 0) + distance) <= trial.slack(points)
        _require(agrees, "{} is {} from the set, and has depth {}", points, distance, depth)
        direction = trial.random.standard_normal(points.shape)
        direction /= np.linalg.norm(direction, axis=1, keepdims=True)
        trial.require_feasible(trial.nearest[index] + np.maximum(depth, 0) * direction, "within the depth, the point")


def _check_tangent(trial: _Trial) -> None:
    vectors = trial.random.standard_normal(trial.points.shape)
    given = trial.sets.tangent(trial.size)(vectors)
    measured = ActionSet.tangent(trial.sets, trial.size)(vectors)
    agrees = abs(given - measured) <= DIFFERENCE_TOLERANCE
    _require(agrees, "it takes {} to {}, and the projection shows {}", vectors, given, measured)
    is_flat = trial.sets.is_flat(trial.size)
    if is_flat != ActionSet.is_flat(trial.sets, trial.size):
        raise Broken(f"is_flat gives {is_flat}.")


def _check_derivative(trial: _Trial) -> None:
    for index in trial.representatives:
        points = trial.points[index]
        vectors = trial.random.standard_normal(points.shape)
        given = trial.sets.derivative(points, trial.nearest[index])(vectors)
        measured = ActionSet.derivative(trial.sets, points, trial.nearest[index])(vectors)
        agrees = abs(given - measured) <= DIFFERENCE_TOLERANCE
        _require(agrees, "at {} it takes {} to {}, and differences give {}", points, vectors, given, measured)


def _check_reach(trial: _Trial) -> None:
    middle = trial.nearest.mean(axis=0)
    directions = trial.sets.tangent(trial.size)(trial.random.standard_normal((POINTS, trial.rows, trial.size)))
    for direction in directions:
        given = trial.sets.reach(middle, direction)[:, None]
        measured = ActionSet.reach(trial.sets, middle, direction)[:, None]
        agrees = np.isclose(given, measured, rtol=DIFFERENCE_TOLERANCE, atol=TOLERANCE * trial.scale)
        _require(agrees, "from {} along {} it gives {}, and bisection {}", middle, direction, given, measured)


@jax.jit
def _linear_maxima(sets: ActionSet, directions: Array) -> Array:
    return jax.lax.map(sets.linear_maximum, directions)


def _check_linear_maximum(trial: _Trial) -> None:
    """A projected point maximises the direction from which it came."""
    normals = trial.points - trial.nearest
    normals[abs(normals) <= trial.slack(trial.points)] = 0.0
    given = np.asarray(_linear_maxima(trial.sets, normals))[..., None]
    expected = (normals * trial.nearest).sum(axis=-1, keepdims=True)
    sizes = abs(normals).sum(axis=-1, keepdims=True) * (abs(trial.nearest).max(axis=-1, keepdims=True) + trial.scale)
    agrees = abs(given - expected) <= DIFFERENCE_TOLERANCE * sizes
    if not np.isfinite(trial.sets.outline(trial.size).upper).all():
        agrees |= given == np.inf  # rounding may tilt a normal towards a ray of the set
    _require(agrees, "along {} it gives {}, but the best point {} gives {}", normals, given, trial.nearest, expected)


def _check_samples(trial: _Trial) -> None:
    samples = np.array([trial.sets.sample(trial.random, trial.rows, trial.size) for _ in trial.points])
    trial.require_feasible(samples, "the sample")


def _check_within(trial: _Trial) -> None:
    corners = trial.nearest[[POINTS, 2 * POINTS]]
    lower = corners.min(axis=0)
    upper = corners.max(axis=0)
    part = trial.sets.within(lower, upper)
    if part is None:
        return
    nearest = part.nearest(trial.points)
    trial.require_feasible(nearest, "its point")
    slack = trial.slack(trial.points)
    in_box = (lower - slack <= nearest) & (nearest <= upper + slack)
    _require(in_box, "its point {} is not between {} and {}", nearest, lower, upper)


@jax.jit
def _plays(space: ActionSpace, actions: Array, radius: float, signs: Array) -> Array:
    def play(action_and_signs: tuple[Array, Array]) -> Array:
        x, own_signs = action_and_signs
        centre, move, _ = probe(space, x, radius, own_signs)
        return centre + move

    return jax.lax.map(play, (actions, signs))


def _check_probes(trial: _Trial) -> None:
    space = trial.space()
    actions = trial.nearest.reshape(len(trial.nearest), -1)
    signs = trial.random.choice([-1.0, 1.0], actions.shape)
    for radius in PROBE_RADII:
        plays = np.asarray(_plays(space, actions, radius * trial.scale, signs))
        trial.require_feasible(plays.reshape(trial.nearest.shape), "the probe")


PROMISES = {
    "a projected point stays where it is": _check_idempotent,
    "project gives the nearest point of a convex set": _check_nearest,
    "each row is projected alone": _check_rows,
    "a NaN stays one, in its own row": _check_nan,
    "inside is feasible": _check_inside,
    "bounds and limits hold every feasible point": _check_bounds,
    "is_box, fixed_total and strictly_convex describe it": _check_flags,
    "the engine projects as project does": _check_engine,
    "depth agrees with project": _check_depth,
    "tangent and is_flat agree with project": _check_tangent,
    "derivative agrees with project": _check_derivative,
    "reach agrees with project": _check_reach,
    "linear_maximum agrees with project": _check_linear_maximum,
    "samples are feasible": _check_samples,
    "within gives a part of the set in the box": _check_within,
    "probes are feasible": _check_probes,
}
"""In an order in which each check relies only on the promises before it."""
