"""Exact projections of 1000 players with 24 coordinates each, against Optax's simplex projection."""

import jax
import numpy as np
import optax

import nashlearn as nl
from benchmarks._timing import first_and_warm, print_table
from nashlearn.compiler.xla import CPU_OPTIONS
from nashlearn.games.players import Players
from nashlearn.games.space import ActionSpace

PLAYERS, SIZE, CALLS = 1000, 24, 200


def nanoseconds(project, *arguments):
    """For each coordinate, once compiled."""
    arguments = jax.device_put(arguments)
    warm = first_and_warm(lambda: [project(*arguments).block_until_ready().size for _ in range(CALLS)])[1]
    return 1e9 * warm / (CALLS * PLAYERS * SIZE)


def main():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(PLAYERS, SIZE))
    caps = rng.uniform(0.3, 1, (PLAYERS, 1)) * (rng.random(points.shape) < 0.5)
    sets = {
        "Simplex": nl.Simplex(),
        "Budget, the same simplex": nl.Budget(0, None, 1),
        "Budget, with caps and closed slots": nl.Budget(0, caps, caps.sum(axis=1) * rng.uniform(0.1, 0.9, PLAYERS)),
    }
    spaces = {name: ActionSpace.of(Players([SIZE] * PLAYERS), each) for name, each in sets.items()}
    with jax.enable_x64(True):
        functions = jax.vmap(optax.projections.projection_simplex), ActionSpace.project
        theirs, ours = (jax.jit(each, compiler_options=CPU_OPTIONS) for each in functions)  # as the engine compiles
        for space in list(spaces.values())[:2]:
            np.testing.assert_allclose(space.nearest(points.ravel()), np.ravel(theirs(points)), atol=1e-12)
        times = {"Optax, simplex": nanoseconds(theirs, points)}
        times |= {name: nanoseconds(ours, space, points.ravel()) for name, space in spaces.items()}
    print_table(
        {"Projection": name, "ns a coordinate": time, "Times as fast as Optax": times["Optax, simplex"] / time}
        for name, time in times.items()
    )


if __name__ == "__main__":
    main()
