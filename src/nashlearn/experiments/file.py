"""Read an experiment file: a game, its noise, a learner and the size of the run."""

import contextlib
import importlib
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

from nashlearn.applications.model import Model
from nashlearn.core import registry
from nashlearn.core.checks import whole
from nashlearn.core.errors import InputError
from nashlearn.core.files import PathLike
from nashlearn.core.schema import MAX_DEPTH, Section, build, construct, split_class, split_kind, split_word
from nashlearn.core.spelling import canonical, one_of
from nashlearn.experiments.kinds import KINDS
from nashlearn.games.game import Game
from nashlearn.games.noise import Feedback
from nashlearn.learners.learner import Learner
from nashlearn.learners.steps import Steps

MAX_BYTES = 10_000_000
# The parser's time and memory grow with the square of a dotted key's length, so such keys are found before it runs.
DEEP_KEY = re.compile(rf"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.){{0,999}}+"|'[^'\n]*+')[ \t]*+){{{MAX_DEPTH}}}""")
TOO_DEEP = f"its keys, arrays or tables are nested too deeply. The limit is {MAX_DEPTH} levels."
TOO_LONG = "it holds a whole number of more than 64 bits. Write it with an exponent, as in 1e30."


class RunSection(Section):
    rounds: Any = 10_000
    replicas: Any = 1
    seed: Any = 0
    x0: Any = None
    record: list[str] = pydantic.Field(default_factory=list)

    @pydantic.field_validator("rounds", "replicas", "seed")
    @classmethod
    def _whole(cls, value: Any, info: pydantic.ValidationInfo) -> int:
        return whole(value, "it", at_least=int(info.field_name != "seed"), at_most=2**64 - 1)


class Document(Section):
    game: dict[str, Any]
    noise: dict[str, Any] | None = None
    learner: dict[str, Any] | None = None
    run: dict[str, Any] = pydantic.Field(default_factory=dict)
    compare: list[dict[str, Any]] = pydantic.Field(default_factory=list)  # learner tables, for `nashlearn compare`
    sweep: dict[str, Any] = pydantic.Field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    path: Path
    document: Document
    model: Model
    noise: Feedback | None
    learner: Learner | None
    run: RunSection

    @property
    def game(self) -> Game:
        return self.model.game

    @property
    def name(self) -> str:
        return experiment_name(self.path)

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of `learn`, apart from the game."""
        return {"learner": self.learner, "noise": self.noise, **dict(self.run)}


def experiment_name(path: Path) -> str:
    return path.resolve().parent.name if path.stem == "experiment" else path.stem


@contextlib.contextmanager
def within(place: object) -> Iterator[None]:
    """Put the file or table in front of any message about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error.__cause__


def read_document(path: Path) -> Document:
    if not path.is_file():
        raise InputError(f"There is no experiment file {path}. `nashlearn examples` copies one out to start from.")
    with within(path):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than {MAX_BYTES // 10**6} MB. Put large matrices in files of their own.")
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("it is not UTF-8 text. Save it as UTF-8.") from None
        if DEEP_KEY.search(text):
            raise InputError(TOO_DEEP)
        try:
            tables = tomllib.loads(text)
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"it is not valid TOML: {error}.") from None
        except RecursionError:
            raise InputError(TOO_DEEP) from None
        except ValueError:  # Python reads no integer of thousands of digits
            raise InputError(TOO_LONG) from None
        _check_limits(tables)
        return Document.parse(tables)


def _check_limits(nested: dict[str, Any] | list[Any], depth: int = 1) -> None:
    if depth > MAX_DEPTH:
        raise InputError(TOO_DEEP)
    for value in nested.values() if isinstance(nested, dict) else nested:
        if isinstance(value, dict | list):
            _check_limits(value, depth + 1)
        elif isinstance(value, int) and value.bit_length() > 64:
            raise InputError(TOO_LONG)


def read_experiment(path: PathLike, **overrides: Any) -> Experiment:
    """Load and check an experiment. `overrides` replace keys of [run], unless they are None."""
    return assemble(Path(path), read_document(Path(path)), **overrides)


def assemble(path: Path, document: Document, model: Model | None = None, **overrides: Any) -> Experiment:
    with within(f"{path}, [noise]"):
        noise = build_noise(document.noise)
    with within(f"{path}, [learner]"):
        learner = build_learner(document.learner)
    with within(f"{path}, [run]"):
        run = RunSection.parse(document.run)
    with within(f"{path}, [game]"):
        model = model or build_model(document.game, path.parent)
    usual = {"replicas": min(64, max(1, 2**18 // model.game.dimension))}  # a large game averages over its players
    chosen = {key: value for key, value in overrides.items() if value is not None}
    run = RunSection.parse(usual | model.defaults | run.model_dump(exclude_unset=True) | chosen)
    return Experiment(path, document, model, noise, learner, run)


def build_model(table: Mapping[str, Any], folder: Path) -> Model:
    kind, rest = split_kind(table, "kind", KINDS)
    return (
        importlib.import_module(f"nashlearn.experiments.kinds.{kind.replace('-', '_')}").Kind.parse(rest).model(folder)
    )


def build_noise(table: Mapping[str, Any] | None) -> Feedback | None:
    if table is None:
        return None
    kind, rest = split_word(table, "kind", lambda: [*registry.members(Feedback), "none"])
    kind = one_of(kind, [*registry.members(Feedback), "none"], "kind")
    if kind == "none" and rest:
        raise InputError(f"the kind 'none' takes no other key, but {next(iter(rest))!r} is given.")
    return None if kind == "none" else construct(registry.find(Feedback, kind, "kind"), rest)


def build_learner(table: Mapping[str, Any] | None) -> Learner | None:
    """A learner from `method` and its class's arguments. An inner table is steps or, under `learner`, a learner."""
    if not table:
        return None
    method, rest = split_class(table, "method", Learner, "sgd")

    def argument(key: str, value: Any) -> Any:
        if isinstance(value, list):
            return [argument(key, each) for each in value]
        if not isinstance(value, Mapping):
            return value
        with within(key):
            if canonical(key) == "learner":
                return build_learner(value)
            return build({name: argument(name, each) for name, each in value.items()}, Steps, "power")

    return construct(method, {key: argument(key, value) for key, value in rest.items()})
