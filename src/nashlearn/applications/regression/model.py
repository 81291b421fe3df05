"""Distributed regression: each player fits the coefficients of its own features, and sees only minibatches."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Unpack

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from nashlearn.applications.model import Findings, Model
from nashlearn.applications.tables import Table, read_table
from nashlearn.core.checks import number, vector, whole
from nashlearn.core.errors import InputError
from nashlearn.core.types import Floats
from nashlearn.games.game import Game, Options
from nashlearn.games.quadratic import QuadraticGame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CURVATURES = {"squares": 1.0, "logistic": 0.25}  # the most that each loss bends in the prediction
MAX_FEATURES = 2000
INTERCEPT = "(intercept)"
DRAWN_FEATURES = 30


class LossGame(Game):
    """Every player's utility is minus the mean loss on `batch` rows drawn with replacement, or on all if it is None."""

    features: Floats
    target: Floats
    ridge: Floats
    loss: str
    batch: int | None
    static: ClassVar = ("random", "loss", "batch")

    def __init__(
        self, data: tuple[Floats, Floats, Floats], loss: str, batch: int | None, sizes: Any, **options: Unpack[Options]
    ) -> None:
        super().__init__(sizes, random=batch is not None, **options)
        self.assign(features=data[0], target=data[1], ridge=data[2], loss=loss, batch=batch)

    def _rows(self, key: Array | None) -> tuple[Any, Any]:
        if key is None or self.batch is None:
            return self.features, self.target
        rows = (jax.random.uniform(key, (self.batch,), float) * len(self.target)).astype(jnp.uint32)
        return jnp.asarray(self.features)[rows], jnp.asarray(self.target)[rows]

    def draw_field(self, x: Array, key: Array | None) -> Array:
        features, target = self._rows(key)
        score = jnp.matmul(features, x)
        error = target - (jax.nn.sigmoid(score) if self.loss == "logistic" else score)
        return jnp.matmul(error, features) / len(target) - self.ridge * x

    def draw_payoffs(self, x: Array, key: Array | None) -> Array:
        features, target = self._rows(key)
        losses = _losses(self.loss, jnp.matmul(features, x), target, jnp)
        return jnp.full(len(self.players), -losses.mean() - (self.ridge * x**2).sum() / 2)

    def payoffs(self, x: Array) -> Array:
        return self.draw_payoffs(x, None)


def _losses(loss: str, score: Any, target: Any, arrays: Any = np) -> Any:
    return arrays.logaddexp(0, score) - target * score if loss == "logistic" else (score - target) ** 2 / 2


class Regression(Model):
    """Players own blocks of features and share one loss. The equilibria are the best fits.

    The joint action holds the coefficients of the standardised features, player by player, and then the intercept,
    which is a player too. `coefficients` turns it into the data's own units.

    Args:
        data: A path, DataFrame or dictionary of columns.
        target: The column to predict.
        players: {player: its columns}, or a list of columns with one player each. By default every other column.
        loss: "squares" or "logistic". For that, the target is 0 or 1, or two labels of which one is `positive`.
        batch: Rows drawn in each round. None, or as many as the table has, means all rows and so no noise.
        ridge: Adds ridge / 2 times the squared actions, the intercept's aside, to the loss.
        standardise: Whether features are centred and scaled for learning, which their units otherwise slow down.
    """

    def __init__(
        self,
        data: Any,
        target: str,
        players: Mapping[str, Sequence[str]] | Sequence[str] | None = None,
        *,
        loss: str = "squares",
        batch: int | None = 32,
        ridge: float = 0.0,
        intercept: bool = True,
        standardise: bool = True,
        positive: str | None = None,
    ) -> None:
        if loss not in CURVATURES:
            raise InputError(f"loss must be 'squares' or 'logistic', not {loss!r}.")
        if positive is not None and loss != "logistic":
            raise InputError("positive names a class, so it needs the loss 'logistic'.")
        table, blocks = _read(data, str(target), players)
        self.loss, self.intercept = loss, bool(intercept)
        self.target = _classes(table, str(target), positive) if loss == "logistic" else table.numbers(str(target))
        self.columns = [column for block in blocks.values() for column in block]
        raw = np.column_stack([table.numbers(column) for column in self.columns])
        if len(raw) > 3 and self.target[-1] and _ends_in_totals(np.column_stack([self.target, raw])):
            raise table.error(len(raw) - 1, str(target), "this row holds the totals of the others. Remove it.")
        self.centres, self.scales = _standards(raw, intercept, standardise)
        self.features = (raw - self.centres) / self.scales
        self.ridge = np.full(len(self.columns), number(ridge, "ridge", at_least=0))
        if intercept:
            self.features, self.ridge = np.column_stack([self.features, np.ones(len(raw))]), np.append(self.ridge, 0)
            self.columns, blocks = [*self.columns, INTERCEPT], blocks | {INTERCEPT: [INTERCEPT]}
        batch = None if batch is None or whole(batch, "batch", at_least=1) >= len(raw) else int(batch)
        super().__init__(self._game(blocks, batch, table.name))

    def _game(self, blocks: dict[str, list[str]], batch: int | None, name: str) -> Game:
        """v is the gradient of a concave function, so the constant is 1 / its largest curvature."""
        with np.errstate(over="ignore", invalid="ignore"):
            hessian = CURVATURES[self.loss] * self.features.T @ self.features / len(self.target) + np.diag(self.ridge)
        if not np.isfinite(hessian).all() or not hessian.any():
            raise InputError(f"The features in {name} are all 0, or too large to square. Rescale them.")
        sizes, data = [len(block) for block in blocks.values()], (self.features, self.target, self.ridge)
        options = Options(names=list(blocks), constant=1 / np.linalg.eigvalsh(hessian)[-1])
        spread = np.sqrt(hessian.diagonal()) + (hessian.diagonal() == 0)  # so that the rank does not depend on units
        self.rank = int(np.linalg.matrix_rank(hessian / spread / spread[:, None], rtol=1e-12, hermitian=True))
        if self.loss == "squares":
            exact: Game = QuadraticGame(-hessian, self.target @ self.features / len(self.target), sizes, **options)
        else:
            exact = LossGame(data, self.loss, None, sizes, **options)
        return exact if batch is None else LossGame(data, self.loss, batch, sizes, **options | Options(mean=exact))

    def coefficients(self, actions: Any) -> dict[str, float]:
        """The fit in the data's own units."""
        x = vector(actions, "actions", len(self.columns))
        slopes = x[: len(x) - self.intercept] / self.scales
        values = np.append(slopes, x[-1] - np.sum(slopes * self.centres)) if self.intercept else slopes
        return dict(zip(self.columns, values.tolist(), strict=True))

    def findings(self, actions: Floats) -> Findings:
        import pandas as pd

        x = vector(actions, "actions", len(self.columns))
        score, free = self.features @ x, len(x) - self.rank
        loss = float(_losses(self.loss, score, self.target).mean())
        facts: dict[str, Any] = {"rows": len(score), "loss": loss}
        if self.centres.any() or (self.scales != 1).any():
            facts["actions"] = "they belong to standardised features; the coefficients are in the data's own units"
        if self.ridge.any():
            facts["loss with ridge"] = loss + float(self.ridge @ x**2) / 2
        if self.loss == "logistic":
            facts["share classified correctly"] = float(((score > 0) == self.target).mean())
        elif self.target.var():
            facts["share of variance explained"] = 1 - 2 * loss / float(self.target.var())
        if self.loss == "logistic" and not self.ridge.any() and (score * (2 * self.target - 1) > 0).all():
            facts["equilibria"] = "none: the classes are separable, so the coefficients grow without limit. Set ridge"
        elif free:
            facts["equilibria"] = (
                f"many: the features are collinear (rank {self.rank} of {len(x)}), so these coefficients are one of "
                "many sets that give the same predictions"
            )
        facts["co-coercive"] = f"yes, proved: a convex loss gives the constant {self.game.constant:.4g}"
        players = self.game.players
        table = {"player": [players.name(owner) for owner in players.owners], "feature": self.columns}
        numbers = {"coefficient": list(self.coefficients(x).values()), "action": x}
        return Findings(facts, {"coefficients": pd.DataFrame(table | numbers)})

    def draw(self, ax: "Axes", actions: Floats) -> bool:
        """The largest effects of one standard deviation of a feature, coloured by player."""
        from nashlearn.core.text import literal

        count, players = len(self.columns) - self.intercept, self.game.players
        effects = (actions * self.features.std(axis=0))[:count]
        drawn = np.sort(np.argsort(-abs(effects))[:DRAWN_FEATURES])
        owners, places = players.owners[drawn], np.arange(len(drawn))
        if len(set(owners)) <= 8 and len(players) - self.intercept < count:
            for owner in np.unique(owners):
                ax.barh(
                    places[owners == owner], effects[drawn[owners == owner]], label=literal(players.name(owner), 24)
                )
            ax.legend(frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), title="player")
        else:
            ax.barh(places, effects[drawn])
        ax.set_yticks(places, [literal(self.columns[feature], 24) for feature in drawn], fontsize="small")
        ax.set(xlabel="coefficient times the feature's standard deviation", ylim=(len(drawn) - 0.4, -0.6))
        ax.set_title(f"the largest {len(drawn)} of {count:,}" if len(drawn) < count else "", loc="left")
        ax.axvline(0, color="black", linewidth=0.8)
        ax.grid(False, axis="y")
        return True


def _read(data: Any, target: str, players: Any) -> tuple[Table, dict[str, list[str]]]:
    def listed(columns: Any) -> list[str]:
        return [
            str(column) for column in (columns if np.iterable(columns) and not isinstance(columns, str) else [columns])
        ]

    if players is None:
        table = read_table(data, [target], others=True)
        players = [column for column in table.columns if column != target]
    else:
        table = None
    pairs = players.items() if isinstance(players, Mapping) else zip(listed(players), listed(players), strict=True)
    blocks = [(str(player), listed(columns)) for player, columns in pairs]
    used = [target, *(column for _, block in blocks for column in block)]
    if not blocks or not all(block for _, block in blocks):
        raise InputError("There must be a player, and each player needs a column other than the target.")
    if len(used) > MAX_FEATURES + 1:
        raise InputError(f"There are {len(used) - 1:,} features, and the limit is {MAX_FEATURES:,}. Use fewer.")
    for column in (column for index, column in enumerate(used) if column in used[:index] or column == INTERCEPT):
        raise InputError(f"The column {column!r} is used twice. Each is the target or belongs to one player.")
    return table or read_table(data, used), dict(blocks)


def _ends_in_totals(values: Floats) -> bool:
    """A table of numbers alone has no cell in which to say so."""
    return np.allclose(values[-1], values[:-1].sum(axis=0), rtol=1e-6, atol=0)


def _standards(raw: Floats, centred: bool, wanted: bool) -> tuple[Floats, Floats]:
    """Centres and scales. A constant feature is centred exactly, since its rounding error would be scaled up to 1."""
    if not wanted:
        return np.zeros(raw.shape[1]), np.ones(raw.shape[1])
    centres = np.where(np.ptp(raw, axis=0) == 0, raw[0], raw.mean(axis=0)) * centred
    largest = abs(raw - centres).max(axis=0)
    largest[largest == 0] = 1
    scales = largest * np.sqrt((((raw - centres) / largest) ** 2).mean(axis=0))
    return centres, np.where(scales > 0, scales, 1.0)


def _classes(table: Table, column: str, positive: str | None) -> Floats:
    if positive is None:
        try:
            values = table.numbers(column)
        except InputError as error:
            raise InputError(f"{error} If the classes are words, name one of them as positive.") from None
        negative = -1 if (values == -1).any() else 0
        for row in np.flatnonzero((values != 1) & (values != negative)):
            raise table.error(row, column, f"a class must be {negative} or 1, not {values[row]:g}. Or set positive.")
        chosen = values == 1
    else:
        labels = [label.casefold() for label in table.texts(column)]
        for third in list(dict.fromkeys(labels))[2:]:
            raise table.error(labels.index(third), column, f"{third!r} is a third class. Use two.")
        chosen = np.array(labels) == str(positive).casefold()
    if chosen.all() or not chosen.any():
        rows = "every row" if chosen.all() else "no row"
        raise InputError(f"{table.name}, column {column!r}: {rows} has the class {positive or 1!r}. Give both classes.")
    return chosen.astype(float)
