"""Lemmas 1 to 5: the proof's own quantities, rebuilt from every round of simulated paths."""

from typing import Any

import jax
import numpy as np

from nashlearn.analysis.bounds.blocks import Grid, suffix_sums
from nashlearn.analysis.bounds.case import build_case
from nashlearn.analysis.bounds.horizon import Horizon
from nashlearn.analysis.bounds.paper import filtered, limits
from nashlearn.core.pytree import in_float64
from nashlearn.core.types import Floats
from nashlearn.drawing.style import COLOURS
from nashlearn.engine.records import recorded_rounds
from nashlearn.experiments.reproduction.claims import Section, observed, simulated
from nashlearn.experiments.reproduction.setting import PAPER_NOISE, Size, panels, paper_learner, potential
from nashlearn.games.game import Game
from nashlearn.games.noise import totals

MAX_ROUNDS, MAX_REPLICAS = 5_000, 256  # every round of every path is held in memory


def check(size: Size) -> Section:
    size = size._replace(rounds=min(size.rounds, MAX_ROUNDS), replicas=min(size.replicas, MAX_REPLICAS))
    problem, learner, t = potential(), paper_learner(2 / 3), size.rounds
    theory = Horizon(build_case(learner, PAPER_NOISE, **problem.inputs(t), given={}), t, Grid(t, t))
    steps, averaged = learner.steps(np.arange(t + 1)), filtered(theory)

    x = problem.run(learner, PAPER_NOISE, size, record="path", at=np.arange(t)).path
    v, U = _gradients(problem.game, x), np.zeros_like(x)
    for k, step in enumerate(steps[:-1]):
        U[:, k + 1] = (1 - step) * U[:, k] + (x[:, k + 1] - x[:, k] - step * v[:, k])
    z = x - U
    vz = _gradients(problem.game, z)

    floor, growth, _ = totals(PAPER_NOISE)
    moment, shifted = _squares(x - problem.equilibrium), _squares(vz)
    weighted = _before(steps * (2 - steps) * _squares(v))
    allowed = moment[:, :1] + _before(steps**2 * (floor + growth * _squares(x)))
    errors = _squares(z[:, 1:] - z[:, :-1] - steps[:-1, None] * vz[:, :-1])[:, 1:]
    largest = np.sqrt((errors / (steps**2 * _squares(U))[:, 1:-1]).max())
    inequalities: list[tuple[str, str, Floats, Floats]] = [
        ("Lemma 1", "one-step inequalities, summed", moment + weighted, allowed),
        ("Lemma 2", "second moment of x - x*", moment, theory.moments),
        ("Lemma 3", "weighted sum of residuals", weighted, theory.moments),
        ("Lemma 4", "averaged noise: |U|^2", _squares(U), averaged.noise),
        ("Lemma 4", "|U|^2 / step stays bounded", _squares(U) / steps, np.full(t + 1, 2 * limits(theory).variance)),
        (
            "Lemma 5",
            "last |v(z)|^2, from each earlier one",
            shifted[:, -1:],
            shifted + suffix_sums(averaged.rises),
        ),
    ]

    figure, axes = panels(2, 3, sharex=True)
    claims, rounds = [], recorded_rounds(None, t)[1:-1]
    for (source, claim, *sides), ax in zip(inequalities, axes.flat, strict=True):
        measured, limit = (np.broadcast_to(side, moment.shape)[:, rounds] for side in sides)
        claims.append(simulated(source, claim, measured, "at most", limit))
        ax.semilogx(rounds, measured.mean(axis=0), color=COLOURS[0], label="simulated mean")
        ax.semilogx(rounds, limit.mean(axis=0), color=COLOURS[1], linestyle="--", label="bound")
        ax.set(
            **{"yscale": "log"} if limit[0, 0] > 10 * limit[0, -1] else {"ylim": (0, 1.1 * limit.mean(axis=0).max())}
        )
        ax.set_title(f"{source}\n{claim}", fontsize="medium")
    claim = "z = x - U moves without noise: error / (step |U|)"
    claims.append(observed("Lemma 5", claim, largest, "at most", 1, 1e-6))
    figure.supxlabel("round", fontsize="medium")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    caption = f"The potential game for {t:,} rounds, with exponent 2/3 and affine noise."
    return Section("lemmas", "The steps of the proof", caption, claims, figure)


def _squares(vectors: Floats) -> Floats:
    return np.einsum("...i,...i", vectors, vectors)


def _before(terms: Floats) -> Floats:
    """For each round, the sum over the earlier ones."""
    return np.cumsum(terms, axis=1) - terms


@in_float64
def _gradients(game: Game, paths: Floats) -> Floats:
    return np.array(_along_paths(game, paths.copy()))


@jax.jit
def _along_paths(game: Game, paths: Any) -> Any:
    return jax.lax.map(jax.vmap(game.field), paths)
