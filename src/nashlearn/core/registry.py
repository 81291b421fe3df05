"""Find learners, steps, action sets, noise models and ready models by the names that files use for them.

A family is the subclasses of one base, such as `Learner`, which inherits from `Named`. No list of them is kept by hand.
A user's class is known once it is defined. One of ours is known by its line in `nashlearn/__init__.pyi`, and is
imported when its name is first asked for.

Two rules settle a name that several classes have. Ours always keeps it, and among a user's the latest definition has
it, so that a class can be redefined in a notebook.
"""

import ast
import functools
import importlib
import inspect
import re
from collections.abc import Iterable
from pathlib import Path
from typing import ClassVar, TypeVar

from nashlearn.core.errors import InputError
from nashlearn.core.inheritance import is_built_in
from nashlearn.core.spelling import canonical, one_of

EXPORTS = Path(__file__).parents[1] / "__init__.pyi"
WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")  # Moving|Anchor, SGD|Variant
VALID_NAME = re.compile(r"[^\W_][\w-]*")

_defined: list[type["Named"]] = []  # oldest first


class Named:
    """Gives each subclass a stable name, by which experiment files and saved files refer to it.

    The name is the class name in lower case, with hyphens between its words and without the family's suffix:
    `MovingAnchor` is "moving-anchor" and `PowerSteps` is "power". Two class keywords, which are not inherited, change
    that:

    - `class Momentum(Learner, name="heavy-ball")` declares another name.
    - `class Base(Learner, listed=False)` is an abstract or inner class, which experiment files cannot name.

    Put `Named` before `Pytree` among the bases of a family.
    """

    name_suffix: ClassVar[str] = ""

    def __init_subclass__(cls, name: str | None = None, listed: bool = True) -> None:
        if name is not None and not (isinstance(name, str) and VALID_NAME.fullmatch(name)):
            raise InputError(f'{cls.__name__} needs a name of letters, digits and hyphens, as in name="my-rule".')
        super().__init_subclass__()
        # Kept on the class, since one that is sent to a worker is made again there without its keywords.
        if name is not None:
            cls._declared_name = name  # type: ignore[attr-defined]
        if not listed:
            cls._unlisted = True  # type: ignore[attr-defined]
        if Named not in cls.__bases__:  # the base of a family is not a member of it
            _defined.append(cls)


N = TypeVar("N", bound=Named)


def name_of(cls: type[Named]) -> str:
    """The stable name of a class."""
    if "_declared_name" in vars(cls):
        return str(vars(cls)["_declared_name"])
    stem = cls.__name__.removesuffix(cls.name_suffix).strip("_") or cls.__name__
    return WORD_BOUNDARY.sub("-", stem).replace("_", "-").lower()


def is_listed(cls: type[Named]) -> bool:
    """Whether experiment files can name the class, and messages offer it."""
    return not ("_unlisted" in vars(cls) or cls.__name__.startswith("_") or inspect.isabstract(cls))


def find(base: type[N], word: object, what: str, also_offer: Iterable[str] = ()) -> type[N]:
    """The listed subclass of `base` that a word in an experiment file names.

    Raises:
        InputError: If there is none. The message calls the word `what`, such as "method", and offers the known names,
            and the words in `also_offer` that the caller deals with itself.
    """
    found = _listed(base, word)
    if found is not None:
        return found
    listed = members(base)
    return listed[one_of(word, [*listed, *also_offer], what)]


def shadowed_by(cls: type[Named]) -> type[Named] | None:
    """The class of ours that keeps the name which this user's class would have in experiment files, if there is one."""
    if is_built_in(cls) or not is_listed(cls):
        return None
    base: type[Named] = next(each for each in cls.__mro__ if Named in each.__bases__)
    found = _listed(base, name_of(cls))
    return found if found is not None and is_built_in(found) else None


def built_in(base: type[N], word: object) -> type[N] | None:
    """Our subclass of `base` with this name or class name, listed or not."""
    _import_exports(base, containing=canonical(word))
    return _latest([cls for cls in defined(base) if is_built_in(cls)], word)


def users_own(base: type[N], word: object) -> type[N] | None:
    """The latest of the user's subclasses of `base` with this name or class name, listed or not."""
    return _latest([cls for cls in defined(base) if not is_built_in(cls)], word)


def members(base: type[N]) -> dict[str, type[N]]:
    """Every listed subclass of `base` by its name: ours in alphabetical order, then the user's. It imports all ours."""
    _import_exports(base, containing="")
    listed = [cls for cls in defined(base) if is_listed(cls)]
    ours = {name_of(cls): cls for cls in sorted(listed, key=name_of) if is_built_in(cls)}
    theirs = {name_of(cls): cls for cls in listed if name_of(cls) not in ours}
    return ours | theirs


def defined(base: type[N]) -> list[type[N]]:
    """The subclasses of `base` that have been defined so far, oldest first. It imports nothing."""
    return [cls for cls in _defined if issubclass(cls, base)]


def _listed(base: type[N], word: object) -> type[N] | None:
    """Ours of this name, or else the user's, if it is listed."""
    for found in (built_in(base, word), users_own(base, word)):
        if found is not None and is_listed(found):
            return found
    return None


def _latest(classes: list[type[N]], word: object) -> type[N] | None:
    wanted = canonical(word)
    by_name = [cls for cls in classes if canonical(name_of(cls)) == wanted]
    by_class_name = [cls for cls in classes if canonical(cls.__name__) == wanted]
    matches = by_name or by_class_name
    return matches[-1] if matches else None


def _import_exports(base: type, containing: str) -> None:
    """Import the exported classes that lie in the same layer as `base` and have this text in their class names.

    The name of each of ours is part of its class name, as "cournot" is of `CournotMarket`. So only the model in use is
    imported.
    """
    layer = base.__module__.split(".")[:2]
    for class_name, module in _exported_classes().items():
        if module.split(".")[:2] == layer and containing in canonical(class_name):
            importlib.import_module(module)


@functools.cache
def _exported_classes() -> dict[str, str]:
    """The module of each public class."""
    statements = ast.parse(EXPORTS.read_text(encoding="utf-8")).body
    imports = [statement for statement in statements if isinstance(statement, ast.ImportFrom)]
    return {
        alias.name: f"nashlearn.{line.module}" for line in imports for alias in line.names if alias.name[0].isupper()
    }
