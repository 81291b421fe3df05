"""Where the replicas ended: as columns, as a picture of their spread, and over the vector field."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from nashlearn.core.text import counted, literal, shown
from nashlearn.core.types import Floats
from nashlearn.engine.result import Result
from nashlearn.games.game import Game
from nashlearn.reports.plots import COLOURS, FAILED, new_axes, quick_axes

MAX_NAMED, MAX_DOTS, MAX_RANKS, MAX_PATHS, GRID = 16, 300, 500, 6, 17


def action_columns(result: Result) -> dict[str, Any]:
    """One row for each coordinate. "action" is the mean over the replicas that stayed finite."""
    players, ends = result.players, result.actions[result.survivors]
    columns: dict[str, Any] = {
        "player": np.array(players.names, object)[players.owners] if players.names else players.owners
    }
    if players.dimension > len(players):
        columns["coordinate"] = np.arange(players.dimension) - players.starts[players.owners]
    columns["action"] = ends.mean(axis=0) if len(ends) else np.full(players.dimension, np.nan)
    if len(ends) > 1:
        columns |= {
            "standard deviation": ends.std(axis=0, ddof=1),
            "lowest": ends.min(axis=0),
            "highest": ends.max(axis=0),
        }
    if result.failures:
        columns["failed replicas"] = np.full(players.dimension, len(result.failures))
    return columns


def plot_spread(result: Result) -> tuple[Axes, str]:
    """The survivors' last actions, with a caption."""
    ends = result.actions[result.survivors]
    return _named_spread(result, ends) if ends.shape[1] <= MAX_NAMED else _ranked_spread(ends)


def _named_spread(result: Result, ends: Floats) -> tuple[Axes, str]:
    rows, mean = np.arange(ends.shape[1]), ends.mean(axis=0)
    names = [literal(result.players.coordinate_name(row), 22) for row in range(len(rows))]
    ax = new_axes(5.8, 1.0 + 0.3 * len(rows))
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=6)
    if (ends == ends[0]).all():
        ax.plot(mean, rows, "o")
        ax.set_yticks(rows, names)
        ax.set_xlabel("last action")
        return ax, "The last action" + (
            ", which is the same in every replica." if len(ends) > 1 else " of one replica."
        )
    # Players differ far more than replicas do, so each row is centred on its own mean.
    dots = ends[:MAX_DOTS] - mean
    heights = rows + np.linspace(-0.28, 0.28, len(dots))[:, None]
    ax.plot(dots.ravel(), heights.ravel(), "o", markersize=2.5 if len(dots) > 30 else 4, alpha=0.5, markeredgewidth=0)
    ax.set_yticks(rows, [f"{name}: {shown(value)}" for name, value in zip(names, mean, strict=True)])
    ax.set_xlabel("last action, less its mean")
    some = f" for the first {len(dots)} of {len(ends):,}" if len(dots) < len(ends) else ""
    return ax, f"One dot for each replica{some}. Each row is labelled with its mean, and centred on it."


def _ranked_spread(ends: Floats) -> tuple[Axes, str]:
    mean, ax = ends.mean(axis=0), quick_axes(height=3.2)
    ranks = np.unique(np.linspace(0, len(mean) - 1, MAX_RANKS).round().astype(int))
    chosen, share = np.argsort(mean)[ranks], 100 * ranks / (len(mean) - 1)
    ax.plot(share, mean[chosen], marker="o" if len(ranks) <= 60 else None, markersize=3)
    ax.set(xlabel="coordinates in order of size (%)", ylabel="last action")
    caption = f"The {counted(len(mean), 'coordinate')} of the last action, from the smallest to the largest."
    if len(ends) > 1:
        ax.fill_between(share, *np.quantile(ends[:, chosen], (0.1, 0.9), axis=0), alpha=0.25, linewidth=0)
        caption += " The line is the mean over replicas, and the band holds the middle 80% of them."
    return ax, caption


def plot_trajectories(game: Game, result: Result) -> tuple[Axes, str]:
    """A few recorded paths of a game with two coordinates, over the direction of its gradient, with a caption."""
    ax, ok = quick_axes(height=4.6), result.status == "ok"
    # Failed paths would shrink the rest to a point, so only their first steps are sure to be in view.
    seen = np.concatenate([result.path[ok][:MAX_PATHS].reshape(-1, 2), result.actions[ok]])
    seen = seen if ok.any() else result.path[:MAX_PATHS, :4].reshape(-1, 2)
    low, high = np.nanmin(seen, axis=0), np.nanmax(seen, axis=0)
    margin = 0.12 * np.where(high > low, high - low, (high - low).max() or abs(high).max() or 1.0)
    low, high = low - margin, high + margin
    _draw_field(ax, game, low, high)
    for index, path in enumerate(result.path[ok][:MAX_PATHS]):
        ax.plot(*path.T, ".-", color=COLOURS[0], lw=0.8, ms=2.5, alpha=0.7, label=None if index else "paths")
    for index, path in enumerate(result.path[~ok][:MAX_PATHS]):
        path = path[(abs(path - low) < 1e4 * (high - low)).all(axis=1)]
        ax.plot(*path.T, ".-", color=FAILED, lw=0.8, ms=2.5, label=None if index else "failed replicas")
    ax.plot(*result.path[0, 0], "s", color="black", label="start")
    if ok.any():
        ax.plot(*result.actions[ok][:MAX_DOTS].T, "o", color=COLOURS[1], markersize=3.5, label="last actions")
    names = [literal(result.players.coordinate_name(index)) for index in (0, 1)]
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel=names[0], ylabel=names[1])
    ax.grid(False)
    return ax, (
        "Arrows give the direction of the gradient, without noise or prices, at allowed actions. "
        "Straight lines join the recorded rounds, which grow further apart as the run goes on."
    )


def _draw_field(ax: Axes, game: Game, low: Floats, high: Floats) -> None:
    points = np.stack(np.meshgrid(*np.linspace(low, high, GRID + 2)[1:-1].T), axis=-1).reshape(-1, 2)
    points = points[[np.allclose(game.space.nearest(x), x, rtol=1e-9, atol=0) for x in points]]
    if len(points):
        with np.errstate(all="ignore"):  # where the gradient is 0 or undefined there is no arrow
            v = np.array([game.gradient(x) for x in points]) / (high - low)
            v *= 0.7 / GRID * (high - low) / np.hypot(*v.T)[:, None]
        ax.quiver(*points.T, *v.T, color="#b4bcc3", angles="xy", scale_units="xy", scale=1, pivot="mid", width=0.003)
    if game.shared is not None:
        for index, bound in enumerate(game.shared.b[:MAX_NAMED]):
            if (row := game.shared.A.array.T @ (np.arange(len(game.shared.b)) == index)).any():
                on = row * bound / (row @ row)
                along = on + np.array([-row[1], row[0]]) / np.hypot(*row) * np.hypot(*(high - low))
                ax.axline(
                    tuple(on), tuple(along), color="black", lw=1, ls="--", label=None if index else "shared limit"
                )
