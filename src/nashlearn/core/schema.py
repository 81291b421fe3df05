"""The building blocks of experiment files, and messages that name the key at fault."""

import difflib
import inspect
from collections.abc import Iterable, Mapping
from typing import Any, Self

import pydantic

import nashlearn
from nashlearn.core.errors import InputError

MAX_DEPTH = 32  # of tables within tables, and of the parts of a key
STEPS = {
    "power": "PowerSteps",
    "linear": "LinearDecay",
    "geometric": "GeometricSteps",
    "warm-up": "WarmUp",
    "scaled": "ScaledSteps",
}
SETS = {"box": "Box", "simplex": "Simplex", "budget": "Budget", "ball": "Ball"}


def canonical(word: Any) -> str:
    """Letter case, and the choice between space, - and _, do not matter in keys and kinds."""
    return "".join(character for character in str(word).lower() if character not in " -_")


def one_of(word: Any, known: Iterable[str], what: str) -> str:
    """The entry of `known` that `word` spells."""
    spellings = {canonical(each): each for each in known}
    if canonical(word) not in spellings:
        close = difflib.get_close_matches(canonical(word), spellings, n=1)
        hint = f"Did you mean {spellings[close[0]]!r}?" if close else f"Choose from: {', '.join(spellings.values())}."
        raise InputError(f"unknown {what} {str(word)[:80]!r}. {hint}")
    return spellings[canonical(word)]


def with_known_keys(table: Mapping[str, Any], known: Iterable[str]) -> dict[str, Any]:
    known, spelt = list(known), {}
    for key, value in table.items():
        if (name := key if key in known else one_of(key, known, "key")) in spelt:
            raise InputError(f"the key {name!r} is given twice. Remove one.")
        spelt[name] = value
    return spelt


def split_kind(table: Any, key: str, kinds: Iterable[str], default: str | None = None) -> tuple[str, dict[str, Any]]:
    """The kind that a table names under `key`, and its other entries."""
    if not isinstance(table, Mapping):
        raise InputError(f'expected a table such as {{ {key} = "{next(iter(kinds))}", ... }}, not {table!r}.')
    named = [value for name, value in table.items() if canonical(name) == key]
    if len(named) > 1 or not (named or default):
        raise InputError(f"give the key {key!r} once. Choose from: {', '.join(kinds)}.")
    rest = {name: value for name, value in table.items() if canonical(name) != key}
    return one_of(named[0] if named else default, kinds, key), rest


def construct(name: str, arguments: Mapping[str, Any]) -> Any:
    """Call the public class `name` with a table's entries, so that files and Python share names and checks."""
    target = getattr(nashlearn, name)
    parameters = inspect.signature(target).parameters
    given = with_known_keys(arguments, parameters)
    for key in (key for key, each in parameters.items() if each.default is each.empty and key not in given):
        raise InputError(f"the key {key!r} is missing.")
    return target(**given)


def build(table: Any, kinds: Mapping[str, str], default: str | None = None) -> Any:
    kind, rest = split_kind(table, "kind", kinds, default)
    return construct(kinds[kind], rest)


class Section(pydantic.BaseModel):
    """A table with fixed keys."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _spell_keys(cls, table: Any) -> Any:
        return with_known_keys(table, cls.model_fields) if isinstance(table, Mapping) else table

    @classmethod
    def parse(cls, table: Any) -> Self:
        try:
            return cls.model_validate(table)
        except pydantic.ValidationError as error:
            raise InputError(_explain(error.errors()[0])) from None


def _explain(problem: Any) -> str:
    key = ".".join(part for part in map(str, problem["loc"]) if part.replace("_", "").isalnum())
    if problem["type"] == "missing":
        return f"the key {key!r} is missing."
    if problem["type"] == "value_error":
        return f"{key + ': ' if key else ''}{problem['ctx']['error']}"
    return f"{key or 'the value'} is {str(problem['input'])[:60]!r}. {problem['msg']}."
