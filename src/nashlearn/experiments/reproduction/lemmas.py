"""Lemmas 1 to 5: the proof's own quantities, rebuilt from every round of simulated paths."""

from typing import NamedTuple

import jax
import numpy as np
from matplotlib.axes import Axes

from nashlearn.analysis.bounds.arguments import read_assumptions
from nashlearn.analysis.bounds.blocks import Grid, suffix_sums
from nashlearn.analysis.bounds.paper import averaged_noise, limits
from nashlearn.analysis.bounds.sequences import Sequences
from nashlearn.core.arrays import in_float64
from nashlearn.core.types import Floats, Integers
from nashlearn.drawing.style import BLUE, RED
from nashlearn.engine.records import recorded_rounds
from nashlearn.experiments.reproduction.claims import Claim, Relation, observed, simulated
from nashlearn.experiments.reproduction.section import Section, label_panels, panels
from nashlearn.experiments.reproduction.setting import PAPER_NOISE, Problem, Size, paper_learner, potential
from nashlearn.games.game import Game
from nashlearn.games.noise import totals

# Every round of every path is held in memory.
ROUNDS_IN_MEMORY = 5_000
REPLICAS_IN_MEMORY = 256
RATIO_ROUNDING = 1e-6  # in a ratio of two small differences
LOG_SCALE_FALL = 10  # a bound that falls by more than this factor is drawn on a log scale


class Paths(NamedTuple):
    """The proof's quantities. All but the steps have shape (replicas, rounds, n)."""

    steps: Floats
    x: Floats  # the iterate
    v: Floats  # v(x)
    U: Floats  # the averaged noise
    z: Floats  # the shifted iterate x - U
    vz: Floats  # v(z)


class Inequality(NamedTuple):
    """The mean of `measured` is at most that of `limit`. Both broadcast to (replicas, rounds)."""

    source: str
    claim: str
    measured: Floats
    limit: Floats


def check(size: Size) -> Section:
    size = Size(min(size.rounds, ROUNDS_IN_MEMORY), min(size.replicas, REPLICAS_IN_MEMORY), size.seed)
    problem = potential()
    paths = _simulate(problem, size)
    rounds = recorded_rounds(None, size.rounds)[1:-1]

    figure, axes = panels(2, 3, sharex=True)
    claims = []
    for (source, claim, *sides), ax in zip(_inequalities(problem, paths), axes, strict=True):
        measured, limit = (np.broadcast_to(side, paths.x.shape[:2])[:, rounds] for side in sides)
        claims.append(simulated(source, claim, measured, Relation.AT_MOST, limit))
        _draw(ax, f"{source}\n{claim}", rounds, measured, limit)
    claims.append(_shifted_iterate_has_no_noise(paths))
    label_panels(figure)
    caption = f"The potential game for {size.rounds:,} rounds, with exponent 2/3 and affine noise."
    return Section("lemmas", "The steps of the proof", caption, claims, figure)


def _simulate(problem: Problem, size: Size) -> Paths:
    learner = paper_learner()
    steps = learner.steps(np.arange(size.rounds + 1))
    x = problem.run(learner, PAPER_NOISE, size, record="path", at=np.arange(size.rounds)).path
    v = _gradients(problem.game, x)
    U = np.zeros_like(x)
    for k, step in enumerate(steps[:-1]):
        step_times_noise = x[:, k + 1] - x[:, k] - step * v[:, k]
        U[:, k + 1] = (1 - step) * U[:, k] + step_times_noise
    z = x - U
    return Paths(steps, x, v, U, z, _gradients(problem.game, z))


def _theory(problem: Problem, rounds: int) -> Sequences:
    """The quantities from which the bounds are made, with every round as a block of its own."""
    assumptions = read_assumptions(paper_learner(), PAPER_NOISE, **problem.bound_inputs(rounds), facts={})
    return Sequences(assumptions, rounds, Grid(rounds, rounds))


def _inequalities(problem: Problem, paths: Paths) -> list[Inequality]:
    steps = paths.steps
    theory = _theory(problem, len(steps) - 1)
    averaged = averaged_noise(theory)
    noise_limit = np.full(len(steps), 2 * limits(theory).variance)
    floor, growth, _ = totals(PAPER_NOISE)

    moment = _squares(paths.x - problem.equilibrium)
    weighted_residuals = _sums_before(steps * (2 - steps) * _squares(paths.v))
    added_by_noise = _sums_before(steps**2 * (floor + growth * _squares(paths.x)))
    noise = _squares(paths.U)
    shifted = _squares(paths.vz)
    shifted_limit = shifted + suffix_sums(averaged.h)
    return [
        Inequality(
            "Lemma 1", "one-step inequalities, summed", moment + weighted_residuals, moment[:, :1] + added_by_noise
        ),
        Inequality("Lemma 2", "second moment of x - x*", moment, theory.D),
        Inequality("Lemma 3", "weighted sum of residuals", weighted_residuals, theory.D),
        Inequality("Lemma 4", "averaged noise: |U|^2", noise, averaged.u),
        Inequality("Lemma 4", "|U|^2 / step stays bounded", noise / steps, noise_limit),
        Inequality("Lemma 5", "last |v(z)|^2, from each earlier one", shifted[:, -1:], shifted_limit),
    ]


def _shifted_iterate_has_no_noise(paths: Paths) -> Claim:
    """On every path, z takes a step along v(z) with an error of at most step |U|. In round 0 both are 0."""
    errors = paths.z[:, 1:] - paths.z[:, :-1] - paths.steps[:-1, None] * paths.vz[:, :-1]
    allowed = paths.steps**2 * _squares(paths.U)
    largest = np.sqrt((_squares(errors)[:, 1:] / allowed[:, 1:-1]).max())
    claim = "z = x - U moves without noise: error / (step |U|)"
    return observed("Lemma 5", claim, largest, Relation.AT_MOST, 1, RATIO_ROUNDING)


def _draw(ax: Axes, title: str, rounds: Integers, measured: Floats, limit: Floats) -> None:
    mean_limit = limit.mean(axis=0)
    ax.semilogx(rounds, measured.mean(axis=0), color=BLUE, label="simulated mean")
    ax.semilogx(rounds, mean_limit, color=RED, linestyle="--", label="bound")
    if limit[0, 0] > LOG_SCALE_FALL * limit[0, -1]:
        ax.set_yscale("log")
    else:
        ax.set_ylim(0, 1.1 * mean_limit.max())
    ax.set_title(title, fontsize="medium")


def _squares(vectors: Floats) -> Floats:
    return np.einsum("...i,...i", vectors, vectors)


def _sums_before(terms: Floats) -> Floats:
    """For each round, the sum over the earlier ones."""
    return np.cumsum(terms, axis=1) - terms


@in_float64
def _gradients(game: Game, paths: Floats) -> Floats:
    return np.array(_along_paths(game, paths.copy()))


@jax.jit
def _along_paths(game: Game, paths: jax.Array) -> jax.Array:
    return jax.lax.map(jax.vmap(game.field), paths)
